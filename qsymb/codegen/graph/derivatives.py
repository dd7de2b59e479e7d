"""Differentiation of the graph."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import BOOLEAN, Node, ancestry
from qsymb.core import InvalidInput


def partials(node: Node) -> tuple[Any, ...]:
    """Return the derivatives of a function's node in each operand; None where there is none."""
    return FUNCTIONS[node.op].partials(node, *node.args)


def _chain(node: Node, tangent: Callable[[Node], Node]) -> Node:
    """Return the tangent of a node from those of its operands."""
    graph = node.graph
    if node.op == "select":
        # Selecting between tangents, not weighting them, keeps the idle branch's NaN out.
        return node.args[0].select(tangent(node.args[1]), tangent(node.args[2]))
    tangents = [tangent(arg) for arg in node.args]
    if all(t is graph.zero for t in tangents):
        return graph.zero
    a, b, da, db = node.args[0], node.args[-1], tangents[0], tangents[-1]
    match node.op:
        case "add":
            return da + db
        case "sub":
            return da - db
        case "neg":
            return -da
        case "mul":
            return da * (2 * a) if a is b else da * b + a * db
        case "div":
            return (da - node * db) * (1 / b)
    total = graph.zero
    for position, (slope, t) in enumerate(zip(partials(node), tangents, strict=True)):
        if t is not graph.zero:
            if slope is None:
                raise InvalidInput(f"{node.op} has no derivative in its argument {position + 1}.")
            total = total + t * slope
    return total


def jacobian(outputs: Sequence[Node], variables: Sequence[Node]) -> list[list[Node]]:
    """Return, for each variable, the derivatives of all outputs.

    A node that depends on the variables through one earlier node alone, as a function of r² does,
    is differentiated once in that node, its hub, rather than once in each variable.

    >>> from qsymb.codegen.graph.nodes import Graph
    >>> x = Graph().argument(0)
    >>> jacobian([x.call("sin")], [x]) == [[x.call("cos")]]
    True
    """
    if not outputs:
        return [[] for _ in variables]
    graph = outputs[0].graph
    hubs = {variable: variable for variable in variables}
    slopes = dict.fromkeys(variables, graph.one)
    junctions = []
    for node in ancestry(outputs):
        if node.op in BOOLEAN:
            continue
        sources = {hubs[arg] for arg in node.args if arg in hubs}
        if len(sources) == 1 and node.op != "select":
            hubs[node] = sources.pop()
            slopes[node] = _chain(node, lambda arg: slopes.get(arg, graph.zero))
        elif sources:
            hubs[node], slopes[node] = node, graph.one
            junctions.append(node)

    def derivatives(variable: Node) -> list[Node]:
        tangents = {variable: graph.one}

        def tangent(node: Node) -> Node:
            at_hub = tangents.get(hubs.get(node, node), graph.zero)
            return at_hub if at_hub is graph.zero else slopes[node] * at_hub

        for junction in junctions:
            tangents[junction] = _chain(junction, tangent)
        return [tangent(node) for node in outputs]

    return [derivatives(variable) for variable in variables]


def derivatives(values: Sequence[Node], variables: Sequence[Node], order: int) -> list[list[Node]]:
    """Return the flat arrays of derivatives of order 0 to `order`, with the new indices first."""
    count = len(variables)
    level: dict[tuple[int, ...], Sequence[Node]] = {(): values}
    result = [list(values)]
    for rank in range(1, order + 1):
        rows = jacobian([node for row in level.values() for node in row], variables)
        level = {
            (k, *index): rows[k][n * len(values) : (n + 1) * len(values)]
            for n, index in enumerate(level)
            for k in range(index[0] + 1 if index else count)
        }
        indices = product(range(count), repeat=rank)
        result.append([node for index in indices for node in level[tuple(sorted(index))]])
    return result
