"""Evaluation in ball arithmetic: to any precision, and as a limit where the formula is 0/0."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from flint import arb

from qsymb.codegen.graph.functions import FUNCTIONS, in_primitives
from qsymb.codegen.graph.nodes import Node
from qsymb.codegen.graph.printing import ATOM, PRODUCT, Printer, Text, define, indented
from qsymb.core import precision

# A ball around 0 that is this many bits below the wanted accuracy is 0: no double is so small.
ZERO_BITS = 1080


class BallPrinter(Printer):
    spellings: ClassVar = {
        "lt": "{}.mid() < {}.mid()",
        "le": "{}.mid() <= {}.mid()",
        "eq": "{}.mid() == {}.mid()",
        "and": "{} and {}",
        "or": "{} or {}",
        "not": "not {}",
        "select": "{1} if {0} else {2}",
        "true": "True",
        "false": "False",
        "pi": "arb.pi()",
        "inf": "arb.pos_inf()",
        "nan": "arb.nan()",
    }

    def function(self, node: Node) -> str:
        return node.op if node.detail is None else f"partial({node.op}, {node.detail})"

    def number(self, node: Node) -> Text:
        top, bottom = (hex(n) if abs(n) > 2**999 else n for n in node.detail.as_integer_ratio())
        return (f"arb({top})", ATOM) if bottom == 1 else (f"arb({top})/{bottom}", PRODUCT)

    def source(self) -> str:
        lines = []
        for block in self.blocks:
            body = self.assignments(block)
            if block.when:
                lines.append(" = ".join([*map(self.text, block.results), "idle"]))
                body = [f"if {self.when(block, ' and ', 'not ')}:", *indented(body)]
            lines += body
        lines.append(f"return [{', '.join(map(self.text, self.outputs))}]")
        return "\n".join([f"def balls({', '.join(self.names)}):", *indented(lines), ""])


class Balls:
    """The outputs at single points, each to a given number of bits."""

    def __init__(self, outputs: Sequence[Node], n_args: int, scales: Sequence[Node] = ()) -> None:
        self.source = BallPrinter(in_primitives(outputs), [f"x{n}" for n in range(n_args)]).source()
        functions = {name: function.ball for name, function in FUNCTIONS.items()}
        self._run: Any = define(
            self.source, "balls", arb=arb, partial=partial, idle=arb(0), **functions
        )
        self._size = len(outputs)
        self._norms: list[range] = []

    def __call__(self, point: Sequence[Any], bits: int, limits: bool = True) -> list[arb]:
        """Return exact balls: a value, else its limit, else ±∞ at a pole, else NaN.

        `point` holds floats or FLINT numbers.
        """
        values = self._refined(lambda: [arb(x) for x in point], bits, bits + 75)
        missing = [position for position, value in enumerate(values) if value is None]
        found = self._limits(point, bits, missing) if missing and limits else {}
        return [found.get(n, arb.nan()) if v is None else v for n, v in enumerate(values)]

    def _refined(self, point: Callable[[], list[arb]], bits: int, start: int) -> list[Any]:
        """Return the outputs that enough precision settles, and None for the others."""
        settled: list[Any] = [None] * self._size
        for factor in (1, 4, 16, 64):
            with precision(start * factor):
                values = self._run(*point())
                for n, value in enumerate(values):
                    if value.is_finite() and value.rel_accuracy_bits() > bits:
                        settled[n] = value.mid()
                if all(value is not None for value in settled):
                    break
                noise = [arb(2) ** -(bits + ZERO_BITS)] * self._size
                for group in self._norms:
                    size = sum(abs(settled[n]) for n in group if settled[n] is not None)
                    for n in group:
                        noise[n] = noise[n].max(size * arb(2) ** -(2 * bits))
                for n, value in enumerate(values):
                    if settled[n] is None and value.is_finite() and value.rad() < noise[n]:
                        settled[n] = arb(0) if value.contains(0) else value.mid()
            if all(value is not None for value in settled):
                break
        return settled

    def _limits(self, point: Sequence[Any], bits: int, missing: list[int]) -> dict[int, arb]:
        """Approach the point along a few lines, none special, and keep what they agree on."""
        with precision(64):
            sizes = [abs(arb(x)) for x in point if x]
            shift = max([0, *(-int(size.log().mid().floor().unique_fmpz()) for size in sizes)])
        depth = 2 * bits + 40 + 2 * shift
        found: dict[int, list[arb]] = {n: [] for n in missing}
        for direction in _directions(len(point)):
            samples: list[list[Any]] = []
            for scale in (depth, 2 * depth, 4 * depth):

                def nearby(scale: int = scale, direction: list[int] = direction) -> list[arb]:
                    step = arb(2) ** -scale
                    return [arb(x) + d * step for x, d in zip(point, direction, strict=True)]

                samples.append(self._refined(nearby, bits + 8, 3 * scale))
                trends = {n: _trend([sample[n] for sample in samples], bits) for n in missing}
                if all(trends[n] is not None or samples[-1][n] is None for n in missing):
                    break
            for n in missing:
                if samples[-1][n] is not None:
                    found[n].append(arb.nan() if trends[n] is None else trends[n])
        return {n: _agreed(values, bits) for n, values in found.items() if values}


def _directions(dimension: int) -> list[list[int]]:
    rising = [1009 + 373 * n + 61 * n * n for n in range(dimension)]
    mixed = [(-1) ** n * size for n, size in enumerate(reversed(rising))]
    lines = [rising, mixed][:dimension]
    return [[sign * size for size in line] for line in lines for sign in (1, -1)]


def _close(a: arb, b: arb, bits: int) -> bool:
    with precision(2 * bits):
        return bool(abs(a - b) <= abs(b) * arb(2) ** -bits)


def _trend(samples: list[Any], bits: int) -> arb | None:
    """Return the limit that ever closer samples show, or None if they show none yet."""
    if len(samples) < 2 or any(sample is None for sample in samples):
        return None
    if _close(samples[-2], samples[-1], bits):
        return samples[-1]
    if len(samples) == 3:
        first, second, third = samples
        if second / first > 1.05 and third / second > 1.05:
            return arb.pos_inf() if third > 0 else arb.neg_inf()
        # A logarithm halves the value at each step; anything faster does far more.
        ratios = [abs(second / first), 0 if third == 0 else abs(third / second)]
        if all(r < 1e-3 for r in ratios) or (ratios[1] < 0.9 and _close(ratios[0], ratios[1], 4)):
            return arb(0)
    return None


def _agreed(limits: list[arb], bits: int) -> arb:
    if any(limit.is_nan() for limit in limits):
        return arb.nan()
    if not any(limit.is_finite() for limit in limits):
        return limits[0]
    return limits[0] if all(_close(limit, limits[0], bits - 1) for limit in limits) else arb.nan()
