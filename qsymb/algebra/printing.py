"""Elements as text and as LaTeX."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy as sp

if TYPE_CHECKING:
    from qsymb.algebra.element import Element


def _term(coefficient: sp.Expr, name: str, printer: Any, latex: bool) -> str:
    text = printer._print(coefficient)
    if not name:
        return text
    if coefficient == 1:
        return name
    if latex:
        return rf"\left({text}\right) {name}" if coefficient.is_Add else rf"{text} \, {name}"
    is_fraction = sp.fraction(coefficient)[1] != 1
    return f"({text})*{name}" if coefficient.is_Add or is_fraction else f"{text}*{name}"


def written(element: Element, printer: Any, latex: bool) -> str:
    """Return the sum of the terms in the order of the basis, or else the matrix."""
    algebra, text = element.algebra, ""
    if algebra.symbol(0, latex) is None:
        return printer._print(sp.Matrix(element.to_matrix()))
    for key in sorted(element.coefficients, key=algebra.order):
        coefficient = element.shown(element.coefficients[key])
        negative = not coefficient.is_Add and coefficient.could_extract_minus_sign()
        name = algebra.symbol(key, latex) or ""
        text += (" - " if negative else " + ") if text else ("-" if negative else "")
        text += _term(-coefficient if negative else coefficient, name, printer, latex)
    return text or "0"
