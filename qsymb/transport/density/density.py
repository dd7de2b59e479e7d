"""A density on an interval, and the places where its formula changes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import sympy as sp

from qsymb.core import InvalidInput, as_expr

KINKS = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.Piecewise)


@dataclass(frozen=True)
class Density:
    """`pdf` as a function of `x` between `lower` and `upper`, which may be infinite."""

    pdf: sp.Expr
    x: sp.Symbol
    lower: sp.Expr
    upper: sp.Expr

    @classmethod
    def read(cls, pdf: Any, interval: Any, name: str) -> Density:
        is_triple = isinstance(interval, (tuple, list, sp.Tuple)) and len(interval) == 3
        if not is_triple or not isinstance(interval[0], sp.Symbol):
            raise InvalidInput(f"The interval must be (x, lower, upper), not {interval!r}.")
        x, lower, upper = interval[0], _end(interval[1]), _end(interval[2])
        if lower.has(x) or upper.has(x) or (upper - lower).is_extended_positive is False:
            raise InvalidInput(f"The interval from {lower} to {upper} is empty or depends on {x}.")
        return cls(as_expr(pdf, name), x, lower, upper)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return sp.Tuple(self.pdf, self.lower, self.upper).free_symbols - {self.x}

    def subs(self, values: dict[sp.Symbol, sp.Expr]) -> Density:
        pdf, lower, upper = (part.subs(values) for part in (self.pdf, self.lower, self.upper))
        return Density(pdf, self.x, lower, upper)

    @cached_property
    def kinks(self) -> list[sp.Expr]:
        """The values of x at which `pdf` may switch from one formula to another."""
        switches = [relation.lhs - relation.rhs for relation in self.pdf.atoms(sp.Rel)]
        switches += [call.args[0] for call in self.pdf.atoms(sp.Abs, sp.sign, sp.Heaviside)]
        for call in self.pdf.atoms(sp.Max, sp.Min):
            switches += [a - b for a, b in product(call.args, repeat=2)]
        return self._zeros(case for switch in switches for case in _without_bars(switch))

    @cached_property
    def landmarks(self) -> list[sp.Expr]:
        """The kinks, and the centres about which `pdf` is written: a narrow peak lies at one."""
        sums = [part for part in self.pdf.atoms(sp.Add) if not part.diff(self.x).has(self.x)]
        return list(dict.fromkeys([*self.kinks, *self._zeros(sums), sp.S.Zero]))

    def _zeros(self, exprs: Any) -> list[sp.Expr]:
        zeros = set()
        for expr in exprs:
            for factor in sp.Mul.make_args(sp.factor(sp.numer(sp.together(expr)))):
                base = factor.as_base_exp()[0]
                slope = base.diff(self.x)
                if slope != 0 and not slope.has(self.x):
                    zeros.add(-base.subs(self.x, 0) / slope)
        return sorted(zeros, key=sp.default_sort_key)


def _end(value: Any) -> sp.Expr:
    is_infinite = isinstance(value, float) and abs(value) == float("inf")
    return (sp.oo if value > 0 else -sp.oo) if is_infinite else as_expr(value, "an end")


def _without_bars(expr: sp.Expr) -> list[sp.Expr]:
    """Return `expr` for each choice of signs of its absolute values."""
    for bar in expr.atoms(sp.Abs):
        cases = (expr.xreplace({bar: sign * bar.args[0]}) for sign in (1, -1))
        return [plain for case in cases for plain in _without_bars(case)]
    return [expr]
