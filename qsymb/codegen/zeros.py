"""Whether a denominator, or the quantity under a root, can vanish inside a formula's domain."""

from collections.abc import Callable, Sequence

import numpy as np

from qsymb.codegen.derivatives import jacobian
from qsymb.codegen.elementary import elementary
from qsymb.codegen.functions import FUNCTIONS, lacking
from qsymb.codegen.graph import Node, ancestry
from qsymb.codegen.numpy_source import numpy_kernel
from qsymb.codegen.printing import define

ROOTS = ("sqrt", "abs", "pow")
STARTS, STEPS = 6, 45
# A zero this far from the edge of the domain is inside it.
CLEARANCE = 1e-4

Evaluation = Callable[[np.ndarray], np.ndarray]


def _factors(nodes: Sequence[Node], definite: set[Node]) -> list[Node]:
    """Return the factors of some nodes that are not plainly clear of zero."""
    found, pending = {}, list(nodes)
    while pending:
        node = pending.pop()
        if node.varies and node not in definite and node not in found:
            found[node] = node.op not in ("mul", "div", "neg", "sqrt", "abs", "logmean")
            pending += [] if found[node] or node.op == "logmean" else node.args
    return [node for node, is_factor in found.items() if is_factor]


def suspects(outputs: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """Return the factors of denominators, and those under roots, that may have zeros."""
    nodes = [node for node in ancestry(outputs) if node.varies or node.op == "number"]
    positive: set[Node] = set()
    for node in nodes:
        signless = [arg in positive or arg in node.graph.nonnegative for arg in node.args]
        strict = [arg in positive or not arg.varies for arg in node.args]
        if (
            node.op in ("exp", "cosh", "atanhtail")
            or (node.op == "logmean" and node.detail == (0, 0))
            or (node.op in ("mul", "div", "sqrt") and all(signless) and all(strict))
            or (node.op == "add" and all(signless) and any(strict))
        ):
            positive.add(node)
    divisors = [node.args[1] for node in nodes if node.op == "div"]
    radicands = [node.args[0] for node in nodes if node.op in ROOTS]
    return _factors(divisors, positive), _factors(radicands, positive)


def evaluate(outputs: Sequence[Node], n_args: int) -> Evaluation:
    """Return a function from points (n, arguments) to the outputs in plain floats."""
    kernel = define(numpy_kernel(elementary(outputs), [f"x{n}" for n in range(n_args)]), "kernel")

    @np.errstate(all="ignore")
    def run(points: np.ndarray) -> np.ndarray:
        out = np.empty((len(points), len(outputs)))
        kernel(*points.T, out)
        return out

    return run


def scattered(random: np.random.Generator, n_args: int) -> np.ndarray:
    points = random.uniform(-1, 1, (1200, n_args)) * np.repeat([0.1, 0.4, 1, 4], 300)[:, None]
    points[::2] = np.abs(points[::2])
    return points


@np.errstate(all="ignore")
def can_vanish(outputs: Sequence[Node], arguments: Sequence[Node]) -> bool:
    """Search for such a zero by Newton's method, from points where the formula is real.

    The formula is taken to be smooth there. So a reduced rational function has no zero to find, and
    a root whose operand turns negative marks the edge, while one of a sum of squares is a kink.
    """
    divisors, radicands = suspects(outputs)
    nodes = [node for node in ancestry(outputs) if node.varies and node.op in FUNCTIONS]
    edges = [node for node in nodes if FUNCTIONS[node.op].margin]
    if not radicands and not (divisors and edges):
        return False
    if any(node.op == "abs" for node in nodes) or lacking(elementary(outputs), "numpy"):
        return True
    margins = [margin for node in edges for margin in _margins(node)]
    count = len(arguments)
    random = np.random.default_rng(0)
    points = scattered(random, count)
    values = evaluate([*radicands, *margins], count)(points)
    if not (values[:, : len(radicands)] < 0).any(axis=0).all():
        return True
    inside = points[(values[:, len(radicands) :] > CLEARANCE).all(axis=1)]
    if not len(inside) or not divisors:
        return bool(divisors)
    slopes = [node for row in jacobian(divisors, arguments) for node in row]
    run = evaluate([*margins, *divisors, *slopes], count)
    points = np.tile(inside[random.integers(len(inside), size=STARTS)], (len(divisors), 1))
    rows, own = np.arange(len(points)), np.repeat(np.arange(len(divisors)), STARTS)
    for _ in range(STEPS):
        values = run(points)
        jet = values[:, len(margins) :].reshape(len(points), count + 1, -1)[rows, :, own]
        step = jet[:, :1] * jet[:, 1:] / (jet[:, 1:] ** 2).sum(axis=1, keepdims=True)
        is_inside = (values[:, : len(margins)] > CLEARANCE).all(axis=1)
        if (is_inside & ((jet[:, 0] == 0) | (np.abs(step).max(axis=1) < 1e-7))).any():
            return True
        if not is_inside.any():
            break
        points = points - step
    return False


def _margins(node: Node) -> list[Node]:
    """Return quantities that are positive inside the domain of a function and 0 at its edge."""
    if node.op == "logmean":
        a, b = node.args
        return [a * b / (a * a + b * b), abs(a) + abs(b)]
    return [FUNCTIONS[node.op].margin(*node.args)]  # type: ignore[misc]
