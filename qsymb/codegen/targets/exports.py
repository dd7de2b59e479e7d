"""What the standalone exports share."""

import re

from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.graph.nodes import Node
from qsymb.codegen.program import Program
from qsymb.core import InvalidInput


def check_identifier(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)):
        raise InvalidInput(
            f"name is {name!r}, but must be an ASCII identifier that starts with a letter."
        )


def name_in_use(name: str, language: str) -> InvalidInput:
    return InvalidInput(f"name is {name!r}, which {language} source already uses. Choose another.")


def checked_extension(program: Program) -> list[Node] | None:
    """Return `checked` for a program's extended form, if that is another."""
    return None if program.extended.length == program.length else checked(program.extended)
