"""Removing typography from a formula: its wrapper, line breaks, alignment and plain bars."""

import re
from itertools import pairwise
from typing import Any

from qsymb.checking.reading.source import Source, check_depth

_WRAPPED = re.compile(
    r"\s*(?:(\$\$?)(?P<a>.*?)\1|\\\[(?P<b>.*)\\\]|\\\((?P<c>.*)\\\))[\s.,]*(?:\([\w.]+\)\s*)?",
    re.DOTALL,
)
_CLOSING_STOP = re.compile(
    r"(?<![.\\])(?<!\\right)[.,;]"
    r"(?=(?:\s|\\[,; ]|\\\\|\\end\{[a-z*]+\}|\\(?:label|tag)\{[^{}]*\})*\Z)"
)
_INFIX = ("SIGN", "TIMES", "OVER", "KRON", "RELATION", "COMMA")
_OPERAND_ENDS = ("NUMBER", "NAME", "CLOSE", "END", "MARK", "SUBSCRIPT")
_OPERAND_STARTS = ("NUMBER", "NAME", "OPEN", "FUNCTION", "UNARY", "BINARY")


def formula_span(source: Source) -> tuple[int, int]:
    """Return where the formula lies, inside its dollars and before its closing full stop."""
    text = source.text
    wrapped = _WRAPPED.fullmatch(text)
    start, end = wrapped.span(wrapped.lastgroup or 0) if wrapped else (0, len(text))
    if stop := _CLOSING_STOP.search(text, start, end):
        tail = text[stop.end() : end]
        end = end if "matrix" in tail or "cases" in tail or "array" in tail else stop.start()
    label = re.compile(r"(?<=[\w)}\]])(\s\(\d+\.\d+\)|\s\s\(\d+\))\s*\Z").search(text, start, end)
    if label:
        source.hesitate(label.start() + 1, "a factor", "the number of the equation")
    return start, end


def arranged(source: Source, tokens: list[Any]) -> list[Any]:
    """Return the tokens as the grammar wants them."""
    tokens = _without_gaps(_paired(source, tokens))
    return _without_idle_braces(_joined_lines(source, tokens))


def _paired(source: Source, tokens: list[Any]) -> list[Any]:
    """Match the brackets, decide which bars open, and mark the cells of tables."""
    opened: list[Any] = []
    result: list[Any] = []
    could_have_opened = False
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        inner = opened[-1] if opened else None
        after_operand = bool(result) and result[-1].type in _OPERAND_ENDS
        if token.type == "BAR":
            if inner is not None and inner == "|" and after_operand:
                token.type = "CLOSE"
                could_have_opened |= following is not None and following.type in _OPERAND_STARTS
            else:
                token.type = "OPEN"
                if could_have_opened and after_operand:
                    remedy = r"Use \left| and \right|, or abs()."
                    source.hesitate(token.start_pos, "an opening bar", "a closing one", remedy)
        elif token.type == "RELATION":
            could_have_opened = False
        if token.type in ("OPEN", "BEGIN"):
            opened.append(token)
            check_depth(len(opened))
        elif token.type in ("CLOSE", "END"):
            if inner is None:
                source.fail(token.start_pos, "This bracket was never opened.")
            if inner != token and not _is_interval(result, inner, token):
                source.fail(inner.start_pos, "This bracket is never closed.")
            opened.pop()
            if result[-1].type == "_NEWLINE":
                result.pop()
        elif inner is not None and inner.type == "BEGIN":
            ends_cell = following is not None and (following.type == "BREAK" or following == "&")
            if "cases" in inner and (token.type == "IF" or (token == "," and ends_cell)):
                continue
            token.type = {"&": "_CELL", "\\\\": "_NEWLINE"}.get(token, token.type)
        result.append(token)
    if opened:
        source.fail(opened[-1].start_pos, "This bracket is never closed.")
    doubled = {a.type: a for a, b in pairwise(result) if a == b == "|" and a.type == b.type}
    if len(doubled) == 2 and "||" in source.text:
        source.hesitate(doubled["OPEN"].start_pos, "a norm", "two absolute values", "Use abs().")
    return result


def _is_interval(tokens: list[Any], opening: Any, closing: Any) -> bool:
    follows_in = any(a == "in" and b is opening for a, b in pairwise(tokens))
    return follows_in and {str(opening), str(closing)} == {"(", "["}


def _without_gaps(tokens: list[Any]) -> list[Any]:
    r"""Drop `&` and `\quad` beside an operator; elsewhere they part two things, like a new line."""
    result: list[Any] = []
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type == "GAP":
            if not result or result[-1].type in (*_INFIX, "BREAK", "OPEN", "_CELL", "_NEWLINE"):
                continue
            if following is None or following.type in ("RELATION", "COMMA", "CLOSE", "GAP"):
                continue
            token.type = "BREAK"
        result.append(token)
    return result


def _joined_lines(source: Source, tokens: list[Any]) -> list[Any]:
    """Join a line to the one before if it continues it, and else start a new statement."""
    result: list[Any] = []
    has_relation = False
    for index, token in enumerate(tokens):
        if token.type != "BREAK":
            if token.type == "COMMA" and result and result[-1].type == "COMMA" and token == "and":
                continue
            has_relation |= token.type == "RELATION"
            result.append(token)
            continue
        line = []
        for later in tokens[index + 1 :]:
            if later.type == "BREAK":
                break
            line.append(later)
        if not line or not result or result[-1].type == "OPEN" or line[0].type == "CLOSE":
            continue
        if result[-1].type in _INFIX:
            if result[-1].type == line[0].type == "SIGN":
                source.hesitate(line[0].start_pos, "a sign repeated after the break", "a new one")
            continue
        relation = next((later for later in line if later.type == "RELATION"), None)
        is_new = has_relation and relation is not None
        if line[0].type in _INFIX and not (line[0].type == "SIGN" and is_new):
            continue
        is_aligned = is_new and source.text[: relation.start_pos].rstrip().endswith("&")  # type: ignore[union-attr]
        if not is_new or (line[0].type == "SIGN" and not is_aligned):
            source.hesitate(line[0].start_pos, "more of the same formula", "a new one")
        token.type = "COMMA"
        result.append(token)
    return result


def _without_idle_braces(tokens: list[Any]) -> list[Any]:
    r"""Drop the braces of `{\theta}_1`, which hold one name and are no command's argument."""
    result: list[Any] = []
    for token in tokens:
        result.append(token)
        if token.type == "CLOSE" and token == "{":
            start = len(result) - 2
            while result[start].type in ("SUBSCRIPT", "MARK"):
                start -= 1
            if result[start].type != "NAME" or result[start - 1] != "{":
                continue
            before = result[start - 2].type if start > 1 else "SIGN"
            if result[start - 1].type == "OPEN" and before in (*_INFIX, "OPEN", "NAME"):
                is_argument = start > 2 and result[start - 3].type in ("CARET", "BINARY")
                if not (is_argument and before in ("SIGN", "NAME")):
                    del result[-1], result[start - 1]
    return result
