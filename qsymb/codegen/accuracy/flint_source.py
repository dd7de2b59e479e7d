"""Python source that evaluates a graph in FLINT's balls, as the ball machine would.

FLINT gives NaN both where there is no value and where bits are lacking. Here the second is a ball
of infinite radius, *unknown*. A condition is True, False, UNKNOWN or NAN.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import ClassVar

from flint import arb

from qsymb.codegen.graph.functions import FUNCTIONS, in_primitives
from qsymb.codegen.graph.nodes import Graph, Node
from qsymb.codegen.graph.printing import ATOM, PRODUCT, Printer, Text, define, indented
from qsymb.codegen.graph.schedule import Block

type Truth = bool | arb
NAN, UNKNOWN = arb.nan(), arb(0, arb.pos_inf())
_BALLS = {name: function.ball for name, function in FUNCTIONS.items() if function.ball}


@cache
def _margin(name: str, arity: int) -> Callable[..., list[arb]]:
    graph, margin = Graph(), FUNCTIONS[name].margin
    node = margin(*map(graph.argument, range(arity))) if margin else graph.one
    return in_flint(in_primitives([node]), arity)[1]


def _decided(holds: bool, fails: bool, a: arb, b: arb) -> Truth:
    if holds or fails:
        return holds
    return NAN if a.is_nan() or b.is_nan() else UNKNOWN


class Run:
    """One evaluation: the operations that can fail, and what they have met.

    It is `tied` if it could not tell on which side of a jump it was.
    """

    def __init__(self) -> None:
        self.tied = False
        self.function_values: list[arb] = []

    def divide(self, top: arb, bottom: arb) -> arb:
        quotient = top / bottom
        if not quotient.is_nan():
            return quotient
        return NAN if top.is_nan() or bottom.is_nan() or bottom.is_zero() else UNKNOWN

    def call(self, name: str, *operands: arb, detail: Hashable = None) -> arb:
        if any(map(arb.is_nan, operands)):
            return NAN
        if not all(x.is_finite() or x.is_exact() for x in operands):
            return UNKNOWN
        value = _BALLS[name](*operands) if detail is None else _BALLS[name](detail, *operands)
        if value.is_nan():
            return NAN if _margin(name, len(operands))(Run(), *operands)[0] <= 0 else UNKNOWN
        if name == "floor":
            self.tied |= not value.is_exact()
        elif name != "sqrt":
            self.function_values.append(value)
        return value

    def select(self, test: Truth, first: arb, second: arb) -> arb:
        if isinstance(test, bool):
            return first if test else second
        if test is NAN:
            return NAN
        is_finite = first.is_finite() and second.is_finite()
        self.tied |= not (is_finite and first.overlaps(second))
        return first.union(second) if is_finite else UNKNOWN

    def estimate(self, a: arb) -> arb:
        return arb(0) if a.is_nan() else a.mid()

    def less(self, a: arb, b: arb) -> Truth:
        return _decided(a < b, a >= b, a, b)

    def at_most(self, a: arb, b: arb) -> Truth:
        return _decided(a <= b, a > b, a, b)

    def equal(self, a: arb, b: arb) -> Truth:
        return _decided(a == b, a != b, a, b)

    def opposite(self, a: Truth) -> Truth:
        return not a if isinstance(a, bool) else a

    def both(self, a: Truth, b: Truth) -> Truth:
        return b if a is True or b is False else a

    def either(self, a: Truth, b: Truth) -> Truth:
        return b if a is False or b is True else a


class BallPrinter(Printer):
    """Prints `def balls(run, *args)`, which returns a list."""

    spellings: ClassVar = {
        "lt": "run.less({}, {})",
        "le": "run.at_most({}, {})",
        "eq": "run.equal({}, {})",
        "and": "run.both({}, {})",
        "or": "run.either({}, {})",
        "not": "run.opposite({})",
        "certainly": "{} is True",
        "select": "run.select({}, {}, {})",
        "abs": "abs({})",
        "estimate": "run.estimate({})",
        "true": "True",
        "false": "False",
        "pi": "arb.pi()",
        "inf": "arb.pos_inf()",
        "nan": "nan",
    }

    def expression(self, node: Node) -> Text:
        operands = ", ".join(map(self.text, node.args))
        if node.op == "div":
            return f"run.divide({operands})", ATOM
        if node.op in FUNCTIONS and node.op not in self.spellings:
            detail = "" if node.detail is None else f", detail={node.detail}"
            return f"run.call({node.op!r}, {operands}{detail})", ATOM
        return super().expression(node)

    def number(self, node: Node) -> Text:
        top, bottom = (hex(n) if abs(n) > 2**999 else n for n in node.detail.as_integer_ratio())
        return (f"arb({top})", ATOM) if bottom == 1 else (f"arb({top})/{bottom}", PRODUCT)

    def _may_be_used(self, block: Block) -> str:
        return " and ".join(f"{self.text(test)} is not {not wanted}" for test, wanted in block.when)

    def source(self) -> str:
        lines = []
        for block in self.blocks:
            body = self.assignments(block)
            if block.when:
                lines.append(" = ".join([*map(self.text, block.results), "nan"]))
                body = [f"if {self._may_be_used(block)}:", *indented(body)]
            lines += body
        lines.append(f"return [{', '.join(map(self.text, self.outputs))}]")
        return "\n".join([f"def balls({', '.join(['run', *self.names])}):", *indented(lines), ""])


def in_flint(outputs: Sequence[Node], n_args: int) -> tuple[str, Callable[..., list[arb]]]:
    """Return the source for outputs in primitives, and its function of a `Run` and a point."""
    source = BallPrinter(outputs, [f"x{n}" for n in range(n_args)]).source()
    return source, define(source, "balls", arb=arb, nan=NAN)
