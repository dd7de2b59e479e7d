"""The expression graph that every backend is printed from.

Nodes are real or boolean, and equal nodes are one object, so subexpressions are shared as they
are built. Nothing here recurses: a node's index is larger than those of its operands.
"""

import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from fractions import Fraction
from typing import Any

from qsymb.core import check_size

MAX_NODES = 2_000_000
ODD, EVEN = frozenset({"sin", "sinh"}), frozenset({"cos", "cosh"})
BOOLEAN = frozenset({"lt", "le", "eq", "and", "or", "not", "true", "false", "certainly"})


class Node:
    """One operation. `detail` is a number's value, an argument's position or a function's order."""

    __slots__ = ("args", "detail", "graph", "index", "op", "varies")

    def __init__(self, graph: Graph, op: str, args: tuple[Node, ...], detail: Any) -> None:
        self.graph = graph
        self.op = op
        self.args = args
        self.detail = detail
        self.index = next(graph.counter)
        self.varies: bool = op == "arg" or any(arg.varies for arg in args)

    def __add__(self, other: Operand) -> Node:
        return self.graph.add(self, self.graph.node(other))

    def __sub__(self, other: Operand) -> Node:
        return self.graph.add(self, -self.graph.node(other))

    def __rsub__(self, other: Operand) -> Node:
        return -self + other

    def __mul__(self, other: Operand) -> Node:
        return self.graph.multiply(self, self.graph.node(other))

    def __truediv__(self, other: Operand) -> Node:
        return self.graph.divide(self, self.graph.node(other))

    def __rtruediv__(self, other: Operand) -> Node:
        return self.graph.divide(self.graph.node(other), self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Node:
        if self.op == "number":
            return self.graph.node(-self.detail)
        return self.args[0] if self.op == "neg" else self.graph.make("neg", self)

    def __abs__(self) -> Node:
        if self.op == "number":
            return self.graph.node(abs(self.detail))
        if self.op == "neg":
            return abs(self.args[0])
        return self if self in self.graph.nonnegative else self.graph.make("abs", self)

    def __pow__(self, exponent: int) -> Node:
        if exponent < 0:
            return 1 / self**-exponent
        result = self.graph.one
        for bit in f"{exponent:b}":
            result = result * result * self if bit == "1" else result * result
        return result

    def __lt__(self, other: Operand) -> Node:
        return self.graph.make("lt", self, self.graph.node(other))

    def __le__(self, other: Operand) -> Node:
        return self.graph.make("le", self, self.graph.node(other))

    def __gt__(self, other: Operand) -> Node:
        return self.graph.make("lt", self.graph.node(other), self)

    def __and__(self, other: Node) -> Node:
        return self.graph.connect("and", self, other)

    def __or__(self, other: Node) -> Node:
        return self.graph.connect("or", self, other)

    def __invert__(self) -> Node:
        if self.op in ("true", "false"):
            return self.graph.false if self.op == "true" else self.graph.true
        return self.args[0] if self.op == "not" else self.graph.make("not", self)

    def equals(self, other: Operand) -> Node:
        return self.graph.make("eq", self, self.graph.node(other))

    def call(self, function: str, *others: Operand, detail: Any = None) -> Node:
        """Return `function(self, *others)`, for a name in `functions.FUNCTIONS`."""
        if self.op == "neg" and function in ODD | EVEN:
            # So that e^(ix) + e^(−ix) has no imaginary part left, not even a rounded one.
            value = self.args[0].call(function)
            return -value if function in ODD else value
        return self.graph.make(function, self, *map(self.graph.node, others), detail=detail)

    def select(self, if_true: Operand, if_false: Operand) -> Node:
        """Return one of two values by this condition. The other may be NaN, and has no effect."""
        if self.op == "not":
            return self.args[0].select(if_false, if_true)
        first, second = self.graph.node(if_true), self.graph.node(if_false)
        if first is second or self.op == "true":
            return first
        return second if self.op == "false" else self.graph.make("select", self, first, second)


Operand = Node | int | float | Fraction


class Graph:
    """The table of nodes, with the identities that hold exactly in floating point.

    >>> graph = Graph()
    >>> x, y = graph.argument(0), graph.argument(1)
    >>> x * y - 1 * y * x is graph.zero
    True
    """

    def __init__(self) -> None:
        self.counter = itertools.count()
        self._size = 0
        self._uncounted: list[None] = []
        self.table: dict[tuple[Any, ...], Node] = {}
        self.nonnegative: set[Node] = set()
        self.numbers: dict[Any, Node] = {}
        self.zero, self.one = self.node(0), self.node(1)
        self.true, self.false = self.make("true"), self.make("false")
        self.infinity, self.nan = self.make("inf"), self.make("nan")

    def make(self, op: str, *args: Node, detail: Any = None) -> Node:
        key = (op, args, detail)
        node = self.table.get(key)
        if node is None:
            node = Node(self, op, args, detail)
            self._size += not self._uncounted
            if self._size > MAX_NODES:
                check_size("The program", self._size, MAX_NODES, "operations", "Fix some symbols.")
            if self._has_no_sign(node):
                self.nonnegative.add(node)
            node = self.table.setdefault(key, node)
        return node

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """Leave out of MAX_NODES what only spells a program out, or checks it, in linear size."""
        self._uncounted.append(None)
        try:
            yield
        finally:
            self._uncounted.pop()

    def _has_no_sign(self, node: Node) -> bool:
        if node.op in ("add", "mul", "div", "max", "logmean"):
            is_square = node.op == "mul" and node.args[0] is node.args[1]
            signed = node.op == "logmean" and node.detail != (0, 0)
            return is_square or (self.nonnegative.issuperset(node.args) and not signed)
        if node.op == "number":
            return bool(node.detail >= 0)
        return node.op in ("abs", "sqrt", "exp", "cosh", "pi", "atanhtail")

    def argument(self, position: int) -> Node:
        return self.make("arg", detail=position)

    def node(self, value: Operand) -> Node:
        if isinstance(value, Node):
            return value
        if value not in self.numbers:
            self.numbers[value] = self.make("number", detail=Fraction(value))
        return self.numbers[value]

    def add(self, a: Node, b: Node) -> Node:
        if a is self.zero or b is self.zero:
            return b if a is self.zero else a
        if a.op == b.op == "number":
            return self.node(a.detail + b.detail)
        if a is b:
            return 2 * a
        (a, a_negated), (b, b_negated) = _unsigned(a), _unsigned(b)
        if a_negated == b_negated:
            total = self.make("add", *_in_order(a, b))
            return -total if a_negated else total
        if a_negated:
            a, b = b, a
        if a is b:
            return self.zero
        if a.op == "exp" and b is self.one:
            return a.args[0].call("expm1")
        if b.op == "exp" and a is self.one:
            return -b.args[0].call("expm1")
        return self.make("sub", a, b)

    def multiply(self, a: Node, b: Node) -> Node:
        if b.op == "number":
            a, b = b, a
        if a is self.zero:
            return a
        if b.op == "number":
            return self.node(a.detail * b.detail)
        (a, a_negated), (b, b_negated) = _unsigned(a), _unsigned(b)
        if a is self.one:
            product = b
        elif a.op != "number":
            product = self.make("mul", *_in_order(a, b))
        elif b.op == "mul" and b.args[0].op == "number":
            product = (a * b.args[0]) * b.args[1]
        else:
            product = self.make("mul", a, b)
        return -product if a_negated != b_negated else product

    def divide(self, a: Node, b: Node) -> Node:
        if b.op == "number" and b is not self.zero:
            return a * (1 / b.detail)
        if a is self.zero and b is not self.zero:
            return a
        (a, a_negated), (b, b_negated) = _unsigned(a), _unsigned(b)
        quotient = self.make("div", a, b)
        return -quotient if a_negated != b_negated else quotient

    def copies(self, outputs: Sequence[Node]) -> list[Node]:
        """Return another graph's nodes in this one."""
        new: dict[Node, Node] = {}
        for node in ancestry(outputs):
            new[node] = self.make(node.op, *map(new.__getitem__, node.args), detail=node.detail)
        return [new[node] for node in outputs]

    def connect(self, op: str, a: Node, b: Node) -> Node:
        neutral = self.true if op == "and" else self.false
        if a is neutral or a is b:
            return b
        if b is neutral:
            return a
        return ~neutral if ~neutral in (a, b) else self.make(op, *_in_order(a, b))

    def sum(self, terms: Iterable[Node]) -> Node:
        """Add in pairs, which keeps rounding errors and chains of dependence short."""
        level = [term for term in terms if term is not self.zero] or [self.zero]
        while len(level) > 1:
            odd = level[-1:] if len(level) % 2 else []
            level = [a + b for a, b in zip(level[::2], level[1::2], strict=False)] + odd
        return level[0]


def _unsigned(node: Node) -> tuple[Node, bool]:
    if node.op == "neg" or (node.op == "number" and node.detail.numerator < 0):
        return -node, True
    return node, False


def _in_order(a: Node, b: Node) -> tuple[Node, Node]:
    return (a, b) if a.index <= b.index else (b, a)


def ancestry(outputs: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """Return the outputs and all that they are computed from, operands first, up to the `known`."""
    seen = {node for node in outputs if node not in known}
    pending = list(seen)
    while pending:
        for arg in pending.pop().args:
            if arg not in seen and arg not in known:
                seen.add(arg)
                pending.append(arg)
    return sorted(seen, key=lambda node: node.index)


def rewrite(outputs: Sequence[Node], rule: Callable[..., Node | None]) -> list[Node]:
    """Rebuild the outputs, replacing a node where `rule(node, *new_operands)` gives another."""
    new: dict[Node, Node] = {}
    with outputs[0].graph.uncounted() if outputs else nullcontext():
        for node in ancestry(outputs):
            args = tuple(new[arg] for arg in node.args)
            new[node] = rule(node, *args) or _with_operands(node, args)
    return [new[node] for node in outputs]


def _with_operands(node: Node, args: tuple[Node, ...]) -> Node:
    if args == node.args:
        return node
    if node.op == "select":
        return args[0].select(*args[1:])
    return node.graph.make(node.op, *args, detail=node.detail)
