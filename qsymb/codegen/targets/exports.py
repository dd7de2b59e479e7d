"""What the standalone exports share."""

import re
from dataclasses import replace

from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.graph.nodes import Node, rewrite
from qsymb.codegen.program import Program
from qsymb.core import InvalidInput


def check_identifier(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)):
        raise InvalidInput(
            f"name is {name!r}, but must be an ASCII identifier that starts with a letter."
        )


def name_in_use(name: str, language: str) -> InvalidInput:
    return InvalidInput(f"name is {name!r}, which {language} source already uses. Choose another.")


def checked_if_cold(program: Program) -> list[Node] | None:
    """Return `checked` for a program's cold form alone, which holds everywhere, if it has one."""
    both = program.with_cold
    outputs, scales = (
        rewrite(
            nodes, lambda node, *_: both.outputs[0].graph.true if node is both.is_cold else None
        )
        for nodes in (both.outputs, both.scales)
    )
    if outputs == list(both.outputs):
        return None
    return checked(replace(both, outputs=outputs, scales=scales))
