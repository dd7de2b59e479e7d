"""Comparisons and floors, rewritten so that ball arithmetic can recognise a tie.

No number of digits shows that a rounded ball is exactly 0. Sums, products and whole powers of
doubles are exact once there are enough digits; quotients, roots and logarithms are not. So each
decision is taken on a stand-in: a value of the same sign that does without those where it can.
"""

from functools import reduce
from operator import and_, mul

from qsymb.codegen.graph.angles import in_steps
from qsymb.codegen.graph.nodes import Node, ancestry, rewrite

POLYNOMIAL = frozenset({"add", "sub", "mul", "neg"})
LOGS = frozenset({"log", "log1p"})
# Functions of one operand that `_Fractions` leaves as they are.
KEPT = LOGS | {"sqrt", "floor", "estimate"}
# Limits on the work for one decision. Beyond them a tie stays undecided, which is never wrong.
MAX_POLYNOMIAL_NODES = 200
MAX_ELIMINATIONS = 4
MAX_POWER = 4096
MAX_ROOT = 12

Pair = tuple[Node, Node]


def with_exact_ties(outputs: list[Node]) -> list[Node]:
    """Return the same outputs, with each comparison and floor decided on a stand-in.

    >>> from qsymb.codegen.graph.nodes import Graph
    >>> x = Graph().argument(0)
    >>> with_exact_ties([x / 3 < 1]) == [x - 3 < 0]
    True
    """
    stand_in = _StandIns()

    def decided(node: Node, *args: Node) -> Node | None:
        if node.op not in ("lt", "le", "eq", "floor") or any(a.op == "estimate" for a in args):
            return None
        is_floor = node.op == "floor"
        other = _nearest_whole(args[0]) if is_floor else args[1]
        difference = args[0] - other
        better = stand_in(difference)
        if better is difference or node.graph.infinity in ancestry(args):
            return None
        if is_floor:
            return better.equals(0).select(other, args[0].call("floor"))
        return node.graph.make(node.op, better, node.graph.zero)

    return rewrite(outputs, decided)


def _nearest_whole(x: Node) -> Node:
    return (x + 0.5).call("estimate").call("floor")


def _is_root(node: Node) -> bool:
    if node.op == "pow" and node.args[1].op == "number":
        power, degree = node.args[1].detail.as_integer_ratio()
        return bool(1 < degree <= MAX_ROOT and abs(power) <= MAX_POWER)
    return node.op == "sqrt"


class _Fractions:
    """Gives each node as a numerator and a denominator, which hold only dyadic numbers."""

    def __init__(self) -> None:
        self._known: dict[Node, Pair] = {}

    def __call__(self, node: Node) -> Pair:
        pending = [node]
        while pending:
            current = pending[-1]
            if missing := [arg for arg in current.args if arg not in self._known]:
                pending += missing
            elif pending.pop() not in self._known:
                self._known[current] = self._of(current)
        return self._known[node]

    def _of(self, node: Node) -> Pair:
        graph, pairs = node.graph, [self._known[arg] for arg in node.args]
        if node.op == "number" and node.detail.denominator.bit_count() > 1:
            return graph.node(node.detail.numerator), graph.node(node.detail.denominator)
        if node.op == "pow":
            return self._power(node, *pairs[0])
        if node.op != "div" and all(
            pair == (arg, graph.one) for arg, pair in zip(node.args, pairs, strict=True)
        ):
            return node, graph.one
        (a, b), (c, d) = pairs[-2:] if len(pairs) > 1 else pairs * 2
        match node.op:
            case "add" | "sub":
                c = c if node.op == "add" else -c
                return (a + c, b) if b is d else (a * d + c * b, b * d)
            case "mul":
                return a * c, b * d
            case "div":
                return a * d, b * c
            case "neg":
                return -a, b
            case "abs":
                return abs(a), abs(b)
            case "select":
                return node.args[0].select(a, c), node.args[0].select(b, d)
            case "max":
                return (a * b * d * d).call("max", c * d * b * b), (b * d) ** 2
        if len(pairs) == 1 and node.op not in KEPT | {"not"}:
            # Over one denominator the operand can be exactly 0, where most functions are exact.
            return graph.make(node.op, a / b, detail=node.detail), graph.one
        return node, graph.one

    @staticmethod
    def _power(node: Node, above: Node, below: Node) -> Pair:
        graph, exponent = node.graph, node.args[1]
        if _is_root(node) or below not in graph.nonnegative:
            return node, graph.one
        inverts = exponent.call("estimate") < 0
        size = inverts.select(-exponent, exponent)
        a, b = (x if x is graph.one else x.call("pow", size) for x in (above, below))
        return inverts.select(b, a), inverts.select(a, b)


def _leaves(polynomial: Node) -> list[Node]:
    """Return what sums and products join, the latest first; nothing if there is too much of it."""
    seen, pending = {polynomial}, [polynomial]
    while pending:
        node = pending.pop()
        if node.op in POLYNOMIAL:
            pending += set(node.args) - seen
            seen.update(node.args)
        if len(seen) > MAX_POLYNOMIAL_NODES:
            return []
    return sorted((n for n in seen if n.op not in POLYNOMIAL), key=lambda n: -n.index)


def _linear(polynomial: Node, leaf: Node, square: Node | None = None) -> Pair | None:
    """Return A and B in polynomial = A + B·leaf, or None if that takes an unknown `square`."""
    zero = leaf.graph.zero
    known: dict[Node, Pair | None] = {leaf: (zero, leaf.graph.one)}

    def split(node: Node) -> Pair | None:
        if node not in known:
            known[node] = combined(node) if node.op in POLYNOMIAL else (node, zero)
        return known[node]

    def combined(node: Node) -> Pair | None:
        first, second = split(node.args[0]), split(node.args[-1])
        if first is None or second is None:
            return None
        (a, b), (c, d) = first, second
        if node.op == "neg":
            return -a, -b
        if node.op != "mul":
            return (a + c, b + d) if node.op == "add" else (a - c, b - d)
        if b * d is zero:
            return a * c, a * d + b * c
        return None if square is None else (a * c + b * d * square, a * d + b * c)

    return split(polynomial)


class _StandIns:
    """Gives for each node one with the same sign, which is exactly 0 at more of its zeros."""

    def __init__(self) -> None:
        self._fraction = _Fractions()

    def __call__(self, node: Node, depth: int = 0) -> Node:
        above, below = self._fraction(node)
        above = self._of_polynomial(above, depth) if depth < MAX_ELIMINATIONS else above
        # An exact 0 stays one when it is divided by a ball, and a pole stays a pole.
        return above if below.op == "number" and below.detail > 0 else above / below

    def _of_polynomial(self, node: Node, depth: int) -> Node:
        leaves = _leaves(node)
        if not leaves:
            return node
        if node.op == "neg":
            return -self._of_polynomial(node.args[0], depth)
        if node.op == "mul":
            return reduce(mul, (self._of_polynomial(factor, depth) for factor in node.args))
        for eliminate in (self._without_logs, self._without_root, self._without_pi):
            if (better := eliminate(node, leaves, depth + 1)) is not None:
                return better
        witness = self._witness(node)
        return node if witness is None else self(witness, depth + 1).equals(0).select(0, node)

    def _without_logs(self, node: Node, leaves: list[Node], depth: int) -> Node | None:
        """Σ c log u has the sign of Π uᶜ − 1."""
        graph, rest = node.graph, node
        product, conditions = graph.one, []
        for log in (leaf for leaf in leaves if leaf.op in LOGS):
            if (pair := _linear(rest, log)) is None:
                return None
            (rest, weight), base = pair, log.args[0] + int(log.op == "log1p")
            if any(leaf.op in LOGS for leaf in _leaves(weight)):
                return None
            is_small = weight.op == "number" and abs(weight.detail) <= MAX_POWER
            if is_small and weight.detail.denominator == 1:
                product = product * base ** int(weight.detail)
            else:
                product = product * base.call("pow", weight)
                conditions.append(abs(weight).call("estimate") < MAX_POWER)
            conditions.append(self(base, depth) > 0)
        if rest is not graph.zero or not conditions:
            return None
        return reduce(and_, conditions).select(self(product - 1, depth), node)

    def _without_root(self, node: Node, leaves: list[Node], depth: int) -> Node | None:
        """A + B·r^(p/q) has the sign of ±|A|^q ± |B|^q·rᵖ, with the signs of A and B."""
        root = next(filter(_is_root, leaves), None)
        if root is None:
            return None
        power, degree = (1, 2) if root.op == "sqrt" else root.args[1].detail.as_integer_ratio()
        radicand = root.args[0]
        pair = _linear(node, root, radicand**power if degree == 2 else None)
        if pair is None:
            return None

        def raised(x: Node) -> Node:
            if degree % 2:
                return x**degree
            if any(map(_is_root, _leaves(x))):
                # An absolute value would hide the roots that are left.
                return x**degree * (self(x, depth) < 0).select(-1, 1)
            return x ** (degree - 1) * abs(x)

        better = self(raised(pair[0]) + raised(pair[1]) * radicand**power, depth)
        if radicand in node.graph.nonnegative:
            return better
        return (self(radicand, depth) < 0).select(node, better)

    def _without_pi(self, node: Node, leaves: list[Node], depth: int) -> Node | None:
        multiple = _multiple_of_pi(node) or in_steps(node, lambda x: self(x, depth).equals(0))
        return None if multiple is None else self(multiple, depth)

    def _witness(self, node: Node) -> Node | None:
        """Return a value whose being 0 proves that the node is: for f(a) − f(b), sin πu, cos πu."""
        if node.op == "sub":
            a, b = node.args
            is_call = len(a.args) == 1 and a.op not in ("abs", "floor")
            return (
                a.args[0] - b.args[0] if is_call and (a.op, a.detail) == (b.op, b.detail) else None
            )
        if node.op in ("sin", "cos", "tan"):
            above, below = self._fraction(node.args[0])
            if (multiple := _multiple_of_pi(above)) is not None:
                half_turns = multiple / below + (0.5 if node.op == "cos" else 0)
                return half_turns - _nearest_whole(half_turns)
        return None


def _multiple_of_pi(polynomial: Node) -> Node | None:
    pi = polynomial.graph.make("pi")
    pair = _linear(polynomial, pi) if pi in _leaves(polynomial) else None
    return pair[1] if pair is not None and pair[0] is pi.graph.zero else None
