"""From the graph to rows of the ball machine.

A condition is the ball 1 or 0, or unknown where it is undecided, or NaN if an operand is.
"""

import operator
from collections.abc import Callable, Iterable, Sequence

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import Node, ancestry, rewrite
from qsymb.codegen.graph.schedule import conditions_of, schedule
from qsymb.codegen.tables import library
from qsymb.codegen.tables.algebraic import (
    NAN,
    SIZE_LIMIT,
    UNKNOWN,
    absolute,
    is_not_finite,
    is_zero,
    larger,
    reciprocal,
)
from qsymb.codegen.tables.assembler import Assembler, Value, Variable, shared
from qsymb.codegen.tables.registers import Label
from qsymb.codegen.tables.table import SIZE_OF_UNKNOWN

# The machine has no ∞. A wide ball around 2 to this power stands for it: ∞ − ∞ never settles.
INFINITE_EXPONENT = 2**40


def tied(asm: Assembler) -> Variable:
    """Return the flag that a run sets when it cannot tell on which side of a jump it is."""
    return asm.lasting("tied")


def span(asm: Assembler) -> Variable:
    """Return the largest |binary exponent| among the values of functions so far."""
    return asm.lasting("span")


def is_nan(x: Value) -> Value:
    return x.size() - SIZE_OF_UNKNOWN


def is_nonzero(x: Value) -> Value:
    """Return 1 if x is certainly not 0, and else something that `jump` does not take."""
    sign = x.sign()
    return sign * sign


@shared
def _measure(x: Value) -> None:
    asm = x.assembler
    with asm.if_positive(is_nonzero(x)):
        span(asm).set(larger(span(asm), absolute(x.size())))


@shared
def _either(test: Value, first: Value, second: Value) -> Value:
    """Return a ball that holds both sides of a select whose test is not finite."""
    asm, gap = test.assembler, second - first
    result = asm.variable(test)
    with asm.unless_positive(is_nan(test)):
        result.set(is_not_finite(gap).choose(UNKNOWN, first.widen(gap)))
        tied(asm).set(is_not_finite(gap).choose(1, tied(asm)))
        with asm.if_positive(is_nonzero(gap)):
            tied(asm).set(1)
    return result


OPERATIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "reciprocal": reciprocal,
    "abs": absolute,
    # An estimate only chooses between equal forms, so a NaN in it must not spread.
    "estimate": lambda a: (a.size() - SIZE_OF_UNKNOWN).choose(0, a.mid()),
    "lt": lambda a, b: (b - a).choose(1, 0),
    "le": lambda a, b: (a - b).choose(0, 1),
    "eq": lambda a, b: 1 - is_nonzero(a - b),
    "not": lambda a: 1 - a,
    "certainly": lambda a: is_zero(1 - a).choose(1, 0),
    "and": lambda a, b: is_zero(b).choose(0, a.choose(b, 0)),
    "or": lambda a, b: is_zero(1 - b).choose(1, a.choose(1, b)),
}
LEAVES: dict[str, Callable[[Assembler], Value]] = {
    "true": lambda asm: asm.value(1),
    "false": lambda asm: asm.value(0),
    "nan": lambda asm: asm.value(NAN),
    "inf": lambda asm: asm.value(1).widen(0.25) * asm.value(INFINITE_EXPONENT).power2(),
    "pi": library.pi,
}


def lacking_in_library(outputs: Sequence[Node]) -> list[str]:
    used = {node.op for node in ancestry(outputs)} & FUNCTIONS.keys()
    return sorted(used - library.FUNCTIONS.keys() - OPERATIONS.keys())


def _with_reciprocals(outputs: Sequence[Node]) -> list[Node]:
    """Invert each divisor once."""

    def rule(node: Node, *args: Node) -> Node | None:
        if node.op != "div":
            return None
        inverse = args[1].call("reciprocal")
        return inverse if args[0] is node.graph.one else node.graph.make("mul", args[0], inverse)

    return rewrite(outputs, rule)


class _Translation:
    def __init__(self, asm: Assembler, outputs: Sequence[Node], args: Sequence[Value]) -> None:
        self.asm = asm
        nodes = ancestry(outputs)
        self.conditions = conditions_of(outputs, nodes)
        self.values = {node: self._leaf(node, args) for node in nodes if not node.args}
        for block in schedule(outputs)[0]:
            with asm.block() as end:
                self._skip_if_idle(block.when, end)
                for node in block.nodes:
                    self.values[node] = self._operation(node, *(self.values[x] for x in node.args))

    def _leaf(self, node: Node, args: Sequence[Value]) -> Value:
        if node.op == "arg":
            return args[node.detail]
        return self.asm.value(node.detail) if node.op == "number" else LEAVES[node.op](self.asm)

    def _skip_if_idle(self, when: Iterable[tuple[Node, bool]], end: Label) -> None:
        for test, wanted in sorted(when, key=lambda pair: (pair[0].index, pair[1])):
            self.asm.jump(end, 1 - self.values[test] if wanted else self.values[test])

    def _operation(self, node: Node, *operands: Value) -> Value:
        asm = self.asm
        if node.op in OPERATIONS:
            return OPERATIONS[node.op](*operands)
        if node.op == "select":
            result = asm.variable(operands[0].choose(*operands[1:]))
            with asm.block() as end:
                asm.jump(end, SIZE_LIMIT - operands[0].size())
                self._skip_if_idle(self.conditions[node], end)
                result.set(_either(*operands))
            return result
        if node.op in library.FUNCTIONS:
            value = library.FUNCTIONS[node.op](node.detail, *operands)
        else:
            value = asm.special(node.op, *operands)
        if node.op == "floor":
            tied(asm).set(is_not_finite(value).choose(1, tied(asm)))
        elif node.op != "sqrt":
            _measure(value)
        return value


def translate(asm: Assembler, outputs: Sequence[Node], args: Sequence[Value]) -> list[Value]:
    """Write the rows that compute outputs in primitives, and return their values."""
    outputs = _with_reciprocals(outputs)
    values = _Translation(asm, outputs, args).values
    return [values[node] for node in outputs]
