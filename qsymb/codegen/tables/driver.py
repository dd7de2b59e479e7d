"""A program as a table for the ball machine, inside the loops that `settling.py` describes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction

from qsymb.codegen.accuracy import settling
from qsymb.codegen.accuracy.balls import Balls
from qsymb.codegen.accuracy.extremes import gaps, saturating
from qsymb.codegen.accuracy.settling import (
    DOUBLE_RANGE,
    FIRST_BITS,
    MOST_BITS,
    SAMPLE_BITS,
    WANTED_BITS,
)
from qsymb.codegen.graph.functions import FUNCTIONS, in_primitives
from qsymb.codegen.graph.nodes import Node, rewrite
from qsymb.codegen.program import Program
from qsymb.codegen.tables.algebraic import (
    NAN,
    UNKNOWN,
    absolute,
    case,
    is_not_finite,
    is_within,
    is_zero,
    larger,
    reciprocal,
    smaller,
)
from qsymb.codegen.tables.assembler import Array, Assembler, Value, shared
from qsymb.codegen.tables.registers import Label
from qsymb.codegen.tables.table import GUARD_BITS, SIZE_OF_UNKNOWN, Table
from qsymb.codegen.tables.translation import (
    INFINITE_EXPONENT,
    is_nan,
    is_nonzero,
    lacking_in_library,
    span,
    tied,
    translate,
)
from qsymb.core import InvalidInput


def _is_unknown(x: Value) -> Value:
    return is_zero(x.size() - SIZE_OF_UNKNOWN)


def _is_infinite(x: Value) -> Value:
    return is_not_finite(x).choose(0, x.size() - INFINITE_EXPONENT // 2)


@shared
def _is_small(error: Value, value: Value, scale: Value, tolerance: Value) -> Value:
    """Return whether an error is certainly within a tolerance of a value or of its scale."""
    asm = error.assembler
    result = asm.variable(1)
    with asm.block() as end:
        asm.jump(end, is_zero(error))
        for size in (absolute(value), scale):
            asm.jump(end, (size * tolerance).widen(error).sign())
        result.set(0)
    return result


@shared
def _settled(ball: Value, scale: Value, tolerance: Value) -> Value:
    """Return the number that a ball settles on, or else NaN or unknown."""
    asm = ball.assembler
    result = asm.variable(ball)
    with asm.block() as end:
        asm.jump(end, is_not_finite(ball))
        result.set(0)
        with asm.if_positive(is_nonzero(ball)):
            result.set(ball.mid())
            asm.jump(end, _is_infinite(ball))
        asm.jump(end, is_within(ball, -DOUBLE_RANGE - WANTED_BITS))
        asm.jump(end, _is_small(ball - ball.mid(), ball, scale, tolerance))
        result.set(UNKNOWN)
    return result


@shared
def _diverges(first: Value, second: Value, third: Value) -> Value:
    """Return whether three samples run off to ±∞."""
    step, asm = second - first, first.assembler
    result = asm.variable(0)
    with asm.if_positive((third - second - step * settling.LEAST_GROWTH) * step):
        pace = absolute(third) * first * first * settling.MOST_SLOWING
        result.set(pace - absolute(second) * second * second)
    return result


class _Driver:
    """The registers of the loops, which have one entry for each argument or output."""

    def __init__(
        self, outputs: Sequence[Node], scales: Sequence[Node], signs: Sequence[int]
    ) -> None:
        self.outputs, self.scale_nodes, self.signs = outputs, scales, signs
        n_args = len(signs)
        self.asm = asm = Assembler(n_args, len(outputs), reciprocal)
        # The point is the arguments, moved some distance along a direction.
        self.point, self.direction = asm.array(n_args), asm.array(n_args)
        self.distance = asm.lasting("distance")
        # The outputs that have no value at the point, and those that a run has to settle.
        self.missing, self.wanted = self._array(), self._array()
        self.samples, self.scales = self._array(), self._array()
        # Along one direction: the two samples before the last, and the scale of the later one.
        self.oldest, self.older, self.older_scales = self._array(), self._array(), self._array()
        self.uses_scales = asm.lasting("uses scales")

    def _array(self) -> Array:
        return self.asm.array(len(self.outputs))

    @contextmanager
    def _each(self, flags: Array) -> Iterator[Value]:
        with self.asm.count(len(flags)) as n, self.asm.if_positive(flags[n]):
            yield n

    def _run(self) -> None:
        """Compute the balls of the samples and of their scales, at the point."""
        tied(self.asm).set(0)
        values = translate(self.asm, [*self.outputs, *self.scale_nodes], self.point.items)
        for register, value in zip([*self.samples.items, *self.scales.items], values, strict=True):
            register.set(value)

    def _refine(self, tolerance: Value) -> None:
        """Double the bits until each wanted sample at the point is settled or NaN."""
        asm = self.asm
        with asm.loop() as end:
            with asm.count(len(self.point)) as k:
                self.point[k] = asm.args[k] + self.direction[k] * self.distance
            asm.call(self._run)
            is_done = asm.variable(1)
            with self._each(self.wanted) as n:
                scale = self.scales[n]
                self.scales[n] = scale = is_not_finite(scale).choose(0, scale) * self.uses_scales
                self.samples[n] = sample = _settled(self.samples[n], scale, tolerance)
                is_done.set(_is_unknown(sample).choose(0, is_done))
            asm.jump(end, is_done)
            asm.jump(end, asm.bits - (MOST_BITS - 1))
            asm.set_bits(smaller(asm.bits * 2, MOST_BITS))

    def table(self, gaps: Sequence[Node]) -> Table:
        asm = self.asm
        asm.set_bits(FIRST_BITS)
        self.uses_scales.set(1)
        with asm.count(len(self.outputs)) as n:
            self.wanted[n] = 1
        asm.call(self._refine, asm.value(2.0**-WANTED_BITS))
        needs_limits = asm.variable(0)
        with self._each(self.wanted) as n:
            asm.outputs[n] = sample = self.samples[n]
            self.missing[n] = is_missing = tied(asm).choose(is_nan(sample), is_not_finite(sample))
            needs_limits.set(larger(needs_limits, is_missing))
        if len(self.point):
            with asm.if_positive(needs_limits):
                if any(gap.varies for gap in gaps):
                    for k, in_gap in enumerate(translate(asm, gaps, asm.args.items)):
                        self.missing[k] = in_gap.choose(0, self.missing[k])
                self._take_limits()
        return asm.table()

    def _span(self) -> Value:
        asm = self.asm
        total = asm.variable(span(asm) + settling.span_of_constants(self.outputs))
        with asm.count(len(self.point)) as k, asm.if_positive(is_nonzero(asm.args[k])):
            total.set(total + absolute(asm.args[k].size()))
        return smaller(total, DOUBLE_RANGE)

    def _take_limits(self) -> None:
        """Fill in the missing outputs. One is NaN until a direction has given it a limit."""
        asm, n_args = self.asm, len(self.point)
        directions, extent = settling.directions(n_args), self._span()
        steps = [step for direction in directions for step in direction]
        weights, lags = asm.array(len(steps) + n_args), asm.array(len(steps) + n_args)
        for position, step in enumerate(steps):
            weights[position], lags[position] = step
        if any(self.signs):
            # One more direction, after the others in the arrays but tried before them.
            at_zero = [is_zero(asm.args[k]).choose(s, 0) for k, s in enumerate(self.signs)]
            for position, side in enumerate(at_zero, len(steps)):
                weights[position], lags[position] = side * settling.OWN_SIDE, 0
            with asm.if_positive(is_zero(sum((x * x for x in at_zero), asm.value(-1)))):
                asm.call(self._along, weights, lags, extent, *map(asm.value, (len(steps), 1)))
                with self._each(self.missing) as n:
                    self.missing[n] = is_not_finite(asm.outputs[n])
        asm.call(self._along, weights, lags, extent, *map(asm.value, (0, len(directions))))

    def _along(
        self, weights: Array, lags: Array, extent: Value, start: Value, count: Value
    ) -> None:
        """Take limits along `count` directions, whose steps are in the arrays from `start` on."""
        asm, n_args = self.asm, len(self.point)
        self.uses_scales.set(1)
        with asm.loop() as end:
            with self._each(self.missing) as n:
                asm.outputs[n] = NAN
            with asm.block() as unsteady:
                with asm.count(count) as line:
                    with asm.count(n_args) as k:
                        position = start + line * n_args + k
                        lag = lags[position] * smaller(extent, settling.MOST_LAG)
                        self.direction[k] = weights[position] * (-lag.floor()).power2()
                    self._approach(extent + (WANTED_BITS + 2 * SAMPLE_BITS), unsteady)
                asm.jump(end)
            self.uses_scales.set(0)

    def _approach(self, first_depth: Value, unsteady: Label) -> None:
        """Sample along the direction, or leave for a label if a scale grows on the way."""
        asm = self.asm
        with asm.count(len(self.outputs)) as n:
            self.wanted[n] = _is_unknown(asm.outputs[n]).choose(0, self.missing[n])
        asm.set_bits(2 * FIRST_BITS)
        self.distance.set((-first_depth).power2())
        with asm.block() as end, asm.count(settling.MOST_SAMPLES) as count:
            is_done = asm.variable(1)
            with self._each(self.wanted):
                is_done.set(0)
            asm.jump(end, is_done)
            asm.call(self._refine, asm.value(2.0 ** -(WANTED_BITS + SAMPLE_BITS)))
            with self._each(self.wanted) as n:
                growth = self.scales[n] - self.older_scales[n] * settling.STEADY_SCALE
                asm.jump(unsteady, growth.sign() * count)
                self._judge(n, count)
            self.distance.set(self.distance * self.distance)

    def _judge(self, n: Value, count: Value) -> None:
        """Take in an output's newest sample, which has `count` before it along this direction."""
        asm = self.asm
        sample, older, oldest, scale = (
            array[n] for array in (self.samples, self.older, self.oldest, self.scales)
        )
        self.oldest[n], self.older[n], self.older_scales[n] = older, sample, scale
        tolerance, known = asm.value(2.0**-WANTED_BITS), asm.outputs[n]
        limit = asm.variable(UNKNOWN)
        self.wanted[n] = 0
        with asm.block() as end:
            asm.jump(end, is_nan(sample))
            with asm.unless_positive(count):
                # One sample is enough to confirm what other directions have found.
                asm.jump(end, _is_small(sample - known, known, scale * 0, tolerance))
            with asm.block() as found:
                asm.jump(found, is_not_finite(sample))
                change = sample - older
                with (
                    asm.if_positive(count),
                    case(_is_small(change, sample, scale, tolerance), found),
                ):
                    limit.set((absolute(sample) - absolute(change)).mid().choose(sample, 0))
                with asm.if_positive(count - 1):
                    with case(_diverges(oldest, older, sample), found):
                        limit.set(change.mid().sign() * asm.value(INFINITE_EXPONENT).power2())
                    inverses = (reciprocal(absolute(x)) for x in (oldest, older, sample))
                    with case(_diverges(*inverses), found):
                        limit.set(0)
                with case(settling.MOST_SAMPLES - 1 - count, end):
                    self.wanted[n] = 1
            with case(is_nan(known), end):
                asm.outputs[n] = limit
            asm.jump(end, _is_infinite(known).choose(_is_infinite(limit), 0))
            asm.jump(end, _is_small(limit - known, known, scale, tolerance * 2))
            asm.outputs[n] = UNKNOWN


def _as_number(node: Node, *_: Node) -> Node | None:
    """Return a constant that the library lacks, such as ζ(3), to more bits than a table has."""
    if node.varies or node.op not in FUNCTIONS or node.op not in lacking_in_library([node]):
        return None
    (ball,) = Balls([node])([], MOST_BITS + GUARD_BITS, limits=False)
    if not ball.is_finite():
        return None
    digits, exponent = map(int, ball.man_exp())
    return node.graph.node(digits * Fraction(2) ** exponent)


def table_of(program: Program, user: str, calls: bool = False) -> Table:
    """Return the table that gives a program's outputs to a double's digits, at finite arguments.

    With `calls`, functions that the library lacks are left to the interpreter. Otherwise they are
    refused in the name of the `user`, such as "C".
    """
    exact, width = program.extended.exact, len(program.outputs)
    nodes = in_primitives([*saturating(exact.outputs), *exact.scales, *gaps(exact.outputs)])
    nodes = nodes if calls else rewrite(nodes, _as_number)
    if not calls and (missing := lacking_in_library(nodes)):
        raise InvalidInput(
            f"{user} has no function {', '.join(missing)}. Use the numpy or mpmath backend."
        )
    return _Driver(nodes[:width], nodes[width : 2 * width], program.signs).table(nodes[2 * width :])
