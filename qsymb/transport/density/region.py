"""Signs read off at one point, with the conditions under which they stay the same."""

from typing import Any

import sympy as sp

from qsymb.core import NoClosedForm
from qsymb.transport.density.density import KINKS


class Region:
    """The set around `witness` where all of `positive` are positive. Each decision narrows it."""

    def __init__(self, witness: dict[sp.Symbol, sp.Expr]) -> None:
        self.witness = witness
        self.positive: dict[sp.Expr, None] = {}

    def value(self, expr: sp.Expr) -> float:
        number = expr.xreplace(self.witness).evalf()
        if not number.is_extended_real:
            raise NoClosedForm(f"{expr} is not real.")
        return float(number)

    def require(self, expr: sp.Expr) -> None:
        """Keep to where `expr` is positive, whether or not it is so at the witness."""
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor(expr)))
        expr = sp.Mul(*(base ** (n % 2 if n.is_Integer else n) for base, n in powers))
        if expr.is_positive is False:
            raise NoClosedForm("The integral diverges.")
        if not expr.is_positive:
            self.positive[sp.expand_mul(expr.as_content_primitive()[1])] = None

    def condition(self) -> Any:
        """Return the region as inequalities, less those that plainly follow from the others."""
        signed = {p: sp.Dummy(positive=True) for p in self.positive if p.is_Symbol}
        kept = [p for p in self.positive if p.is_Symbol or not p.xreplace(signed).is_positive]
        return sp.And(*(p > 0 for p in kept if not any((p - q).is_positive for q in kept)))

    def factors(self, expr: sp.Expr) -> tuple[int, list[tuple[sp.Expr, sp.Expr]]]:
        """Return the sign of `expr`, and its modulus as powers of positive bases."""
        sign, powers = 1, []
        for factor in sp.Mul.make_args(sp.factor(expr)):
            base, exponent = factor.as_base_exp()
            if self.value(base) < 0:
                base, sign = -base, sign * (-1) ** exponent
            self.require(base)
            powers.append((base, exponent))
        if sign not in (1, -1):
            raise NoClosedForm(f"{expr} is not real.")
        return int(sign), powers

    def sign(self, expr: sp.Expr) -> int:
        return self.factors(expr)[0]

    def _bases(self, expr: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
        sign, powers = self.factors(expr)
        if sign < 0:
            raise NoClosedForm(f"{expr} is negative.")
        return powers

    def power(self, expr: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        if exponent.is_Integer:
            return expr**exponent
        return sp.Mul(*(base ** sp.expand(n * exponent) for base, n in self._bases(expr)))

    def log(self, expr: sp.Expr) -> sp.Expr:
        return sp.Add(*(n * sp.expand_log(sp.log(base)) for base, n in self._bases(expr)))

    def branch(self, expr: sp.Expr, x: sp.Symbol, inside: sp.Expr) -> sp.Expr:
        """Return the smooth formula that `expr` follows around x = `inside`."""

        def at(part: Any) -> Any:
            return part.xreplace({x: inside}).xreplace(self.witness)

        def sign(part: sp.Expr) -> int:
            return int(sp.sign(at(part))) if part.has(x) else self.sign(part)

        def chosen(call: Any) -> sp.Expr:
            if isinstance(call, sp.Piecewise):
                for relation in call.atoms(sp.Rel):
                    sign(relation.lhs - relation.rhs)
                return next((case for case, holds in call.args if at(holds)), sp.S.Zero)
            if isinstance(call, (sp.Max, sp.Min)):
                if not call.has(x):
                    return call
                return (max if isinstance(call, sp.Max) else min)(call.args, key=at)
            side = sp.Integer(sign(call.args[0]))
            if isinstance(call, sp.Abs):
                return side * call.args[0]
            return side if isinstance(call, sp.sign) else (1 + side) / 2

        return expr.replace(lambda part: isinstance(part, KINKS), chosen)
