"""`parse`: choosing the notation of a text, and handing it to that reader."""

import re
from typing import Any

import numpy as np

from qsymb.checking.reading.mathematica import HEADS, MathematicaReader
from qsymb.checking.reading.scope import Scope
from qsymb.checking.reading.source import Source
from qsymb.checking.reading.written import Reader
from qsymb.core import InvalidInput

_SYNTAXES = ("latex", "text", "mathematica")
_LATEX = re.compile(r"\\(?!\[[A-Z][A-Za-z]+\])|\$|[\^_]\s*\{")
_MATHEMATICA = re.compile(
    rf"\\\[[A-Z]|\b(?:{'|'.join(sorted(HEADS))}|[A-Z][a-z]\w+)\[|\*\^|`|&&|'\[|\(\*"
    r"|\{\s*\{.*,|^\s*\{[^{}]*,[^{}]*\}",
    re.DOTALL,
)


def _syntax_of(text: str, has_algebra: bool) -> str:
    if _LATEX.search(text):
        return "latex"
    match = _MATHEMATICA.search(text)
    is_anticommutator = match and has_algebra and re.fullmatch(r"\s*\{[^{}]*\}", match[0])
    return "mathematica" if match and not is_anticommutator else "text"


def read(
    text: str, symbols: Any, algebra: Any, syntax: str | None = None, size: int | None = None
) -> tuple[list[Any], list[Any]]:
    """Return the statements of a text, and those among them that define a name for later ones.

    `size` is that of the identity matrix, where the caller knows it.
    """
    if not isinstance(text, str):
        raise InvalidInput(f"text must be a string, not {type(text).__name__}.")
    if syntax is not None and syntax not in _SYNTAXES:
        raise InvalidInput(f"syntax must be one of {_SYNTAXES}, not {syntax!r}.")
    if algebra is not None and not hasattr(algebra, "one"):
        raise InvalidInput(f"algebra must be an algebra such as Clifford(2), not {algebra!r}.")
    source = Source(text)
    if control := re.search("[\a\b\f\v]|\t(?=[a-z]{2})|\r(?=[a-z])", text):
        source.fail(
            control.start(), 'Python has turned a backslash into a control code. Use r"...".'
        )
    is_many = np.iterable(symbols) and not isinstance(symbols, str)
    scope = Scope(source, tuple(symbols) if is_many else (symbols,), algebra, size)
    syntax = syntax or _syntax_of(text, algebra is not None)
    with source.at(0):
        if syntax == "mathematica":
            return MathematicaReader(scope).statements(), []
        reader = Reader(scope, syntax == "latex")
        return reader.statements(), reader.defining


def parse(text: str, symbols: Any = (), algebra: Any = None, syntax: str | None = None) -> Any:
    r"""Read LaTeX, typed text or Mathematica input, all of it, or raise `ParseError`.

    The result is an exact SymPy expression, matrix or condition, an `Element` of `algebra`, a
    tuple, an `Eq`, or a `Chain` of longer equations; several statements give a list. Names bind
    to `symbols`, which may hold functions such as `f` or `x(t)`; other names become plain
    symbols. The notation is detected unless `syntax` is "latex", "text" or "mathematica".

    >>> parse(r"\frac{\operatorname{artanh}(\theta)}{\theta}")
    atanh(theta)/theta
    >>> parse("θ/(1−θ²)"), parse("Log[2, x] E^-t")
    (theta/(1 - theta**2), exp(-t)*log(x)/log(2))
    >>> parse("1/2x")
    Traceback (most recent call last):
    ...
    qsymb.core.errors.ParseError: Ambiguous: this could be a/(b c) or (a/b) c. Add brackets or a *.
        1/2x
           ^
    """
    statements, _ = read(text, symbols, algebra, syntax)
    return statements[0] if len(statements) == 1 else statements
