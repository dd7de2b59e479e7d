"""A program as a table of three instructions, which costs a compiler next to nothing.

A row (instruction, target, a, b, c) names registers. The first registers hold the arguments, any
special calls' values, a run's settings, and the constants.

One table runs in floats and says whether a point is in doubt. The other then runs in many digits.
Each such run has more digits than the last, and moves the point by a tiny `shift` in a direction
that its `slant` sets. When two in a row agree, the result depends on neither rounding nor
direction, so it is the value, or the limit at a 0/0.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from fractions import Fraction

from qsymb.codegen.algebraic import algebraic, is_special
from qsymb.codegen.elementary import elementary
from qsymb.codegen.graph import Node, ancestry, rewrite

# a·b + c; b if a < 0, else c; and 1/√a.
MULTIPLY_ADD, SELECT, INVERSE_ROOT = range(3)
# A digit lies within half of this, so that a sum of products of digits is exact in a double.
DIGIT_BITS = 23
# Each run has so many digits, and then the settings that a table takes: shift, slant and grain.
RUNS = tuple(
    (digits, 2.0**-shift, slant, 2.0 ** (2 - DIGIT_BITS * (digits - 1) // 4))
    for digits, shift, slant in [
        *((8, 52, 1.03), (12, 60, 1.07), (20, 68, 0.95)),
        *((40, 80, 1.11), (80, 100, 0.91), (104, 108, 1.05)),
    ]
)
SETTINGS = 3
# A smaller argument moves as 0 does, since its powers could need more digits than there are.
NEGLIGIBLE = Fraction(1, 2**133)
_CHUNK = 2**52

Value = tuple[str, float]


@dataclass(frozen=True)
class Table:
    constants: list[float]
    rows: list[tuple[int, ...]]
    results: list[int]
    registers: int


@dataclass(frozen=True)
class Tape:
    """`doubt` gives a number that is negative where floats will not do.

    `wide` gives the outputs, and then a size below which they need no relative accuracy. `specials`
    are the calls, such as erf(x), whose values in floats both tables take after the arguments.
    """

    specials: list[Node]
    doubt: Table
    wide: Table

    @property
    def agreement(self) -> float:
        """How close two runs must be. The specials' last bits count for more near a boundary."""
        return 1e-9 if self.specials else 1e-12


class _Recorder:
    """Records each step once. A value is ("input", n), ("constant", x) or ("step", n)."""

    def __init__(self, grain: Value) -> None:
        self.steps: dict[tuple[int, Value, Value, Value], Value] = {}
        self.zero, self.one, self.minus = (("constant", x) for x in (0.0, 1.0, -1.0))
        square = self.product(grain, grain)
        self.noise = self.product(square, square)

    def nearly(self, unit: Value) -> Value:
        """Return ±1 with noise in its last digit.

        Sums take their terms times this. Otherwise two runs could both round a small term away,
        cancel what is left exactly, and agree.
        """
        return self.product(self.noise, ("constant", 1.0 + len(self.steps) % 7), unit)

    def step(self, instruction: int, a: Value, b: Value, c: Value) -> Value:
        return self.steps.setdefault((instruction, a, b, c), ("step", len(self.steps)))

    def product(self, a: Value, b: Value, plus: Value | None = None) -> Value:
        if plus is None and self.one in (a, b):
            return b if a == self.one else a
        return self.step(MULTIPLY_ADD, a, b, plus or self.zero)

    def inverse_root(self, a: Value) -> Value:
        return self.step(INVERSE_ROOT, a, a, a)

    def reciprocal(self, a: Value) -> Value:
        inverse_size = self.inverse_root(self.product(a, a))
        return self.product(a, self.product(inverse_size, inverse_size))

    def integer(self, n: int) -> Value:
        value = ("constant", 0.0)
        for shift in reversed(range(0, n.bit_length(), 52)):
            digit = ("constant", float((abs(n) >> shift) % _CHUNK * (1 if n > 0 else -1)))
            is_first = value == self.zero
            value = digit if is_first else self.product(value, ("constant", float(_CHUNK)), digit)
        return value

    def number(self, x: Fraction) -> Value:
        if x.numerator.bit_length() < 900 > x.denominator.bit_length() and float(x) == x:
            return "constant", float(x)
        root = self.inverse_root(self.integer(x.denominator))
        return self.product(self.integer(x.numerator), self.product(root, root))

    def operation(self, node: Node, *args: Value) -> Value:
        """A condition is a number that is negative if it holds."""
        yes, no = self.minus, self.one
        a, b, c = (*args, no, no, no)[:3]
        match node.op:
            case "number":
                return self.number(node.detail)
            case "arg":
                return "input", node.detail
            case "true" | "false":
                return yes if node.op == "true" else no
            case "add":
                return self.product(a, self.nearly(self.one), b)
            case "sub":
                return self.product(b, self.nearly(self.minus), a)
            case "lt":
                return self.product(b, self.minus, a)
            case "mul":
                return self.product(a, b)
            case "div":
                return self.product(a, self.reciprocal(b))
            case "neg":
                return self.product(a, self.minus)
            case "abs":
                return self.step(SELECT, a, self.product(a, self.minus), a)
            case "sqrt":
                root, is_not_zero = self.inverse_root(a), self.product(a, self.product(a, yes))
                return self.step(SELECT, is_not_zero, self.product(a, root), a)
            case "le" | "eq":
                gap = self.product(a, self.minus, b)
                fails = gap if node.op == "le" else self.product(gap, self.product(gap, self.minus))
                # The last operand is NaN if the gap is, and no condition that is NaN holds.
                return self.step(SELECT, fails, no, self.product(gap, self.zero, yes))
            case "not":
                return self.step(SELECT, a, no, yes)
            case "and":
                return self.step(SELECT, a, b, no)
            case "or":
                return self.step(SELECT, a, yes, b)
            case "select":
                return self.step(SELECT, a, b, c)
        assert node.op in ("inf", "nan")
        pole = self.inverse_root(self.zero)
        return pole if node.op == "inf" else self.product(pole, self.zero)

    def record(self, outputs: Sequence[Node]) -> list[Value]:
        values: dict[Node, Value] = {}
        for node in ancestry(outputs):
            values[node] = self.operation(node, *(values[arg] for arg in node.args))
        return [values[node] for node in outputs]


def _table(outputs: Sequence[Node], n_inputs: int) -> Table:
    recorder = _Recorder(("input", n_inputs - 1))
    results = recorder.record(algebraic(outputs))
    last_read = {value: n for n, step in enumerate(recorder.steps) for value in step[1:]}
    last_read |= dict.fromkeys(results, len(recorder.steps))
    constants = [value for value in last_read if value[0] == "constant"]
    inputs = [("input", n) for n in range(n_inputs)]
    places: dict[Value, int] = {value: n for n, value in enumerate([*inputs, *constants])}
    rows, free, count = [], list[int](), len(places)
    for n, ((instruction, *operands), value) in enumerate(recorder.steps.items()):
        free += [places[x] for x in dict.fromkeys(operands) if last_read[x] == n]
        places[value], count = (free.pop(), count) if free else (count, count + 1)
        rows.append((instruction, places[value], *(places[x] for x in operands)))
    return Table([x for _, x in constants], rows, [places[x] for x in results], count)


def record(outputs: Sequence[Node], doubt: Node, n_args: int, moving: Container[Node]) -> Tape:
    """Return the tape of some outputs, whose wide runs move the arguments in `moving`."""
    graph, (doubt,) = doubt.graph, elementary([doubt])
    specials = [node for node in ancestry([*outputs, doubt]) if is_special(node)]
    inputs = {node: graph.argument(n_args + n) for n, node in enumerate(specials)}
    count = n_args + len(specials) + SETTINGS
    shift, slant = graph.argument(count - 3), graph.argument(count - 2)
    moved, weight = {}, graph.one
    for node in [*(node for node in ancestry(outputs) if node in moving), *specials]:
        x, weight = inputs.get(node, node), weight * slant
        # A special call is known to its last bit only, so no result may hang on that bit.
        relative = weight / 2**52 if node in inputs else weight * shift
        moved[node] = x + (abs(x) < NEGLIGIBLE).select(weight * shift, relative * x)
    test = rewrite([doubt], lambda node, *_: inputs.get(node))
    wide = rewrite(outputs, lambda node, *_: moved.get(node))
    return Tape(specials, _table(test, count), _table(wide, count))
