"""SymPy functions that stay smooth where their elementary forms are 0/0."""

from typing import Any

import mpmath
import sympy as sp


class LogMean(sp.Function):
    """(a − b)/log(a/b) for a and b of equal sign, and a where they meet."""

    nargs = 2

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        return a if a == b else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        own, other = self.args if argindex == 1 else self.args[::-1]
        return self * (own - self) / (own * (own - other))

    def _eval_mpmath(self) -> tuple[Any, Any]:
        return lambda a, b: b * mpmath.hyp1f1(1, 2, mpmath.log(a / b)), self.args


class AtanhTail(sp.Function):
    """T_k(u) = Σ_j u^j/(2j + 2k + 1), so that T_0(r²) = atanh(r)/r."""

    nargs = 2

    @classmethod
    def eval(cls, k: sp.Expr, u: sp.Expr) -> sp.Expr | None:
        return 1 / (2 * k + 1) if u.is_zero else None

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        k, u = self.args
        return (1 / (1 - u) - (2 * k + 1) * AtanhTail(k + 1, u)) / 2

    def _eval_mpmath(self) -> tuple[Any, Any]:
        return lambda k, u: mpmath.hyp2f1(1, k + 0.5, k + 1.5, u) / (2 * k + 1), self.args
