"""The text being read: its size limits, its grammar, and errors that point into it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn

from qsymb.core import InvalidInput, NoClosedForm, ParseError, TooLarge, check_size

MAX_CHARACTERS = 20_000
MAX_DEPTH = 40
_SHOWN = 36
_REFUSALS = (
    InvalidInput, NoClosedForm, ArithmeticError, TypeError, ValueError, NotImplementedError,
)  # fmt: skip


@dataclass(frozen=True)
class Source:
    """A formula as the user gave it. Every position is an offset into `text`."""

    text: str

    def __post_init__(self) -> None:
        check_size("The formula", len(self.text), MAX_CHARACTERS, "characters", "Split it up.")
        depth = 0
        for bracket in re.findall(r"[][(){}]", self.text):
            depth = depth + 1 if bracket in "([{" else max(depth - 1, 0)
            check_depth(depth)

    def fail(self, position: int, message: str) -> NoReturn:
        """Raise a `ParseError` that shows the text with a caret under `position`."""
        start = max(position - _SHOWN, 0)
        excerpt = re.sub(r"\s", " ", self.text[start : position + _SHOWN])
        pointer = " " * (position - start) + "^"
        raise ParseError(f"{message}\n    {excerpt}\n    {pointer}", self.text, position) from None

    def hesitate(self, position: int, first: str, second: str, remedy: str = "") -> NoReturn:
        """Refuse text that has two readings, naming both."""
        remedy = remedy or "Write the one that you mean."
        self.fail(position, f"Ambiguous: this could be {first} or {second}. {remedy}")

    @contextmanager
    def at(self, position: int) -> Iterator[None]:
        """Point at `position` if SymPy or an algebra refuses the operation inside the block."""
        try:
            yield
        except ParseError:
            raise
        except RecursionError:
            raise TooLarge("The formula is nested too deeply. Split it up.") from None
        except _REFUSALS as error:
            self.fail(position, str(error).strip() or "This has no value.")


def check_depth(depth: int) -> None:
    """Refuse nesting past the limit."""
    check_size("The formula", depth, MAX_DEPTH, "levels of nesting", "Split it up.")


@cache
def _parser(grammar: str) -> Any:
    import lark

    class Prepared(lark.lexer.Lexer):
        """Hands on tokens that were made beforehand, with knowledge of the user's names."""

        def __init__(self, configuration: Any) -> None: ...

        def lex(self, tokens: Any) -> Any:  # type: ignore[override]
            return iter(tokens)

    lexer: Any = Prepared if grammar == "written" else "basic"
    return lark.Lark.open(f"{grammar}.lark", rel_to=__file__, parser="lalr", lexer=lexer)


def syntax_tree(source: Source, grammar: str, tokens: Any) -> Any:
    """Parse by one of the grammars in this folder."""
    import lark

    try:
        return _parser(grammar).parse(tokens)
    except lark.UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            source.fail(len(source.text.rstrip()), "The formula ends too early.")
        source.fail(error.pos_in_stream or 0, "This is not expected here.")


def is_token(node: Any, *types: str) -> bool:
    """Say whether a node of the syntax tree is a token of one of these types."""
    return isinstance(node, str) and node.type in types  # type: ignore[attr-defined]


def is_tree(node: Any, *rules: str) -> bool:
    """Say whether a node of the syntax tree comes from one of these rules."""
    return getattr(node, "data", None) in rules


def start_of(node: Any) -> int:
    """Return the offset of a node's first token."""
    while not isinstance(node, str):
        node = node.children[0]
    return node.start_pos  # type: ignore[attr-defined]


def end_of(node: Any) -> int:
    """Return the offset just past a node's last token."""
    while not isinstance(node, str):
        node = node.children[-1]
    return node.end_pos  # type: ignore[attr-defined]
