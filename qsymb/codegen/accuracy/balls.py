"""Evaluation in FLINT's ball arithmetic: to any precision, and as a limit where a formula is 0/0.

The rule is that of `settling.py`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from flint import arb, fmpq

from qsymb.codegen.accuracy import settling
from qsymb.codegen.accuracy.extremes import gaps
from qsymb.codegen.accuracy.flint_source import NAN, UNKNOWN, Run, in_flint
from qsymb.codegen.accuracy.settling import (
    DOUBLE_RANGE,
    FIRST_BITS,
    MOST_BITS,
    SAMPLE_BITS,
    WANTED_BITS,
    Step,
)
from qsymb.codegen.graph.functions import in_primitives
from qsymb.codegen.graph.nodes import Node
from qsymb.core import precision

type Number = float | fmpq | arb
ZERO, TWO = arb(0), arb(2)


@dataclass
class _Samples:
    """The outputs at one point, each settled, NAN or UNKNOWN, and the bits that this took."""

    values: dict[int, arb]
    scales: list[arb]
    run: Run
    working_bits: int


class _UnsteadyScaleError(Exception):
    """A scale has no finite limit at the point."""


def _is_small(error: arb, value: arb, scale: arb, bits: int) -> bool:
    """Return whether an error is certainly within 2^−bits of a value or of its scale."""
    excess = abs(error) * TWO**bits
    return bool(excess <= abs(value) or excess <= scale)


def _settled(ball: arb, scale: arb, bits: int, least: arb) -> arb:
    """Return the number that a ball settles on, or else NAN or UNKNOWN."""
    if ball.is_nan():
        return NAN
    if ball.rel_accuracy_bits() > bits and (ball.is_finite() or ball.is_exact()):
        return ball.mid()
    if ball.is_finite() and _is_small(ball.rad(), ball, scale, bits):
        return ZERO if ball.contains(0) else ball.mid()
    return ZERO if ball.contains(0) and abs(ball) < least else UNKNOWN


def _exponent(x: arb) -> int:
    """Return |log₂ x| roughly, or 0 for a ball that may be 0 or is not finite."""
    if x.contains(0) or not x.is_finite():
        return 0
    mantissa, exponent = x.mid().man_exp()
    return abs(int(mantissa.bit_length() + exponent))


def _diverges(first: arb, second: arb, third: arb) -> bool:
    """Return whether three samples run off to ±∞."""
    speeds_up = (third - second) / (second - first) > settling.LEAST_GROWTH
    return bool(speeds_up and abs(third) * first**2 * settling.MOST_SLOWING > abs(second) ** 3)


def _trend(samples: list[arb], scale: arb, bits: int) -> arb | None:
    """Return the limit that ever closer samples show, or None if they show none yet."""
    if len(samples) < 2:
        return None
    last, change = samples[-1], samples[-1] - samples[-2]
    if not change.is_finite():
        return last if last == samples[-2] else None
    if _is_small(change, last, scale, bits):
        return ZERO if abs(last) <= abs(change) else last
    if len(samples) > 2 and _diverges(*samples[-3:]):
        return arb.pos_inf() if change > 0 else arb.neg_inf()
    if len(samples) > 2 and _diverges(*(1 / abs(x) for x in samples[-3:])):
        return ZERO
    return None


def _agreed(known: arb, limit: arb, scale: arb, bits: int) -> arb:
    """Return the limit of the directions so far, given that of one more."""
    if limit is UNKNOWN or known is NAN:
        return limit
    if known.is_finite() and limit.is_finite():
        return known if _is_small(limit - known, known, scale, bits - 1) else UNKNOWN
    return UNKNOWN if known.is_finite() or limit.is_finite() else known


class Balls:
    """The outputs at single points, each to a given number of bits of its size or of its scale.

    `signs` has an entry for each argument, as in a `Program`.
    """

    def __init__(
        self, outputs: Sequence[Node], signs: Sequence[int] = (), scales: Sequence[Node] = ()
    ) -> None:
        self._outputs, self._width, self._signs = outputs, len(outputs), signs
        self._nodes = in_primitives([*outputs, *scales])
        self.source, self._function = in_flint(self._nodes, len(signs))

    def __call__(self, point: Sequence[Number], bits: int, limits: bool = True) -> list[arb]:
        """Return exact balls: a value, else its limit, else ±∞ at a pole, else NaN."""
        found = self._refined(point, [], range(self._width), bits, _first_bits(bits), True)
        values = found.values
        without = (NAN,) if found.run.tied else (NAN, UNKNOWN)
        missing = [n for n, value in values.items() if any(value is x for x in without)]
        if missing and limits and len(point):
            with precision(_first_bits(bits)):
                in_gap = self._gaps(Run(), *map(arb, point))
                missing = [n for n in missing if in_gap[n] == 0]
                span = self._span(point, found.run)
                for directions in self._approaches(point):
                    job = partial(self._limits, point, directions, missing, bits, span)
                    try:
                        values |= job(uses_scales=True)
                    except _UnsteadyScaleError:
                        values |= job(uses_scales=False)
                    missing = [n for n in missing if values[n] is NAN or values[n] is UNKNOWN]
        return [NAN if value is UNKNOWN else value for value in values.values()]

    def _approaches(self, point: Sequence[Number]) -> Iterator[list[list[Step]]]:
        """Yield sets of directions. The first set that gives an output a limit decides it."""
        sides = [sign if x == 0 else 0 for x, sign in zip(point, self._signs, strict=True)]
        if sum(map(abs, sides)) == 1:
            yield [[Step(side * settling.OWN_SIDE, 0.0) for side in sides]]
        yield settling.directions(len(point))

    def _refined(
        self,
        point: Sequence[Number],
        shifts: Sequence[arb],
        wanted: Sequence[int],
        bits: int,
        working_bits: int,
        uses_scales: bool,
    ) -> _Samples:
        """Double the working bits until each wanted output is settled or NaN."""
        most_bits = _first_bits(bits) * (MOST_BITS // FIRST_BITS)
        while True:
            with precision(working_bits):
                run, args = Run(), [arb(x) for x in point]
                if shifts:
                    args = [x + shift for x, shift in zip(args, shifts, strict=True)]
                balls = self._function(run, *args)
                scales = [x if x.is_finite() else ZERO for x in balls[self._width :]]
                if not (scales and uses_scales):
                    scales = [ZERO] * self._width
                # mpmath has numbers below all doubles, so those get a fair chance to settle.
                is_late = working_bits >= DOUBLE_RANGE
                least = TWO ** -(DOUBLE_RANGE + bits) if is_late else ZERO
                values = {n: _settled(balls[n], scales[n], bits, least) for n in wanted}
            if working_bits >= most_bits or all(x is not UNKNOWN for x in values.values()):
                return _Samples(values, scales, run, working_bits)
            working_bits *= 2

    @cached_property
    def _gaps(self) -> Callable[..., list[arb]]:
        return in_flint(in_primitives(gaps(self._outputs)), len(self._signs))[1]

    @cached_property
    def _span_of_constants(self) -> int:
        return settling.span_of_constants(self._nodes[: self._width])

    def _span(self, point: Sequence[Number], run: Run) -> int:
        of_functions = max(map(_exponent, run.function_values), default=0)
        of_arguments = sum(_exponent(arb(x)) for x in point)
        return min(self._span_of_constants + of_functions + of_arguments, DOUBLE_RANGE)

    def _limits(
        self,
        point: Sequence[Number],
        directions: list[list[Step]],
        missing: list[int],
        bits: int,
        span: int,
        uses_scales: bool,
    ) -> dict[int, arb]:
        """Return the limits of some outputs. One is NAN until a direction has given it a limit."""
        limits = dict.fromkeys(missing, NAN)
        for direction in directions:
            histories: dict[int, list[arb]] = {n: [] for n in missing if limits[n] is not UNKNOWN}
            depth, working_bits = span + bits + 2 * SAMPLE_BITS, 2 * _first_bits(bits)
            older_scales: list[arb] = []
            while histories:
                lag = min(span, settling.MOST_LAG)
                shifts = [step.weight * TWO ** -(depth + int(step.lag * lag)) for step in direction]
                found = self._refined(
                    point, shifts, list(histories), bits + SAMPLE_BITS, working_bits, uses_scales
                )
                for n, sample in found.values.items():
                    scale, history = found.scales[n], histories.pop(n)
                    if history and scale > older_scales[n] * settling.STEADY_SCALE:
                        raise _UnsteadyScaleError
                    # One sample is enough to confirm what other directions have found.
                    confirms = not history and _is_small(sample - limits[n], sample, ZERO, bits)
                    if sample is NAN or confirms:
                        continue
                    history.append(sample)
                    limit = UNKNOWN if sample is UNKNOWN else _trend(history, scale, bits)
                    if limit is None and len(history) < settling.MOST_SAMPLES:
                        histories[n] = history
                    else:
                        limit = UNKNOWN if limit is None else limit
                        limits[n] = _agreed(limits[n], limit, scale, bits)
                depth, working_bits, older_scales = 2 * depth, found.working_bits, found.scales
        return limits


def _first_bits(bits: int) -> int:
    return FIRST_BITS + max(bits - WANTED_BITS, 0)
