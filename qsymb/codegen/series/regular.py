"""Formulas with their removable singularities taken out."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import sympy as sp

from qsymb.codegen.series.cancelling import without_singularities
from qsymb.codegen.series.tails import is_root
from qsymb.scalars import AtanhTail, LogMean

MAX_SUBEXPRESSIONS = 4000
MAX_DEPTH = 60
SERIES = (AtanhTail, LogMean, sp.atanh, sp.acoth, sp.log, sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh)

Parts = tuple[tuple[sp.Symbol, sp.Expr], ...]


def depths(entries: Iterable[sp.Basic], parts: Parts) -> dict[Any, int]:
    """Return each distinct subexpression with its depth of nesting, the parts written out."""
    definitions = dict(parts)
    found: dict[Any, int] = {}
    pending = list(entries)
    while pending:
        expr = pending[-1]
        below = [definitions[expr]] if expr.is_Symbol and expr in definitions else expr.args
        if missing := [arg for arg in below if arg not in found]:
            pending += missing
        else:
            found[pending.pop()] = 1 + max((found[arg] for arg in below), default=0)
    return found


@lru_cache(maxsize=64)
def regularised(
    entries: tuple[sp.Basic, ...], parts: Parts, exact: bool
) -> tuple[sp.Basic, ...] | None:
    """Return better entries that need no parts, or None if there are none to be had."""
    found = depths(entries, parts)
    if len(found) > MAX_SUBEXPRESSIONS or max(found.values(), default=0) > MAX_DEPTH:
        return None
    divides = any(is_root(e) or (e.is_Pow and e.exp.is_negative) for e in found)
    is_candidate = divides and any(isinstance(e, SERIES) for e in found)
    is_program = bool(parts) and any(isinstance(e, sp.Piecewise) for e in found)
    if is_program or not (is_candidate or any(isinstance(e, sp.sinc) for e in found)):
        return None
    full: dict[sp.Symbol, sp.Expr] = {}
    for name, definition in parts:
        full[name] = definition.xreplace(full)
    expanded = [entry.xreplace(full) for entry in entries] if parts else list(entries)
    better = without_singularities(expanded, exact)
    return None if better == expanded else tuple(better)
