"""A bound on rounding errors, built as more nodes of the same graph."""

from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph.nodes import Node
from qsymb.codegen.program import Program


def checked(program: Program) -> list[Node]:
    """Return the outputs in floats, and last a condition that holds where they need more digits."""
    graph = program.outputs[0].graph
    is_finite = graph.sum(map(abs, program.outputs)) < graph.infinity
    return in_floats([*program.outputs, ~is_finite])
