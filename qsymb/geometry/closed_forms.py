"""The closed forms that follow from a metric: connection, equations of motion, curvature."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb.core import InvalidInput, as_expr, as_symbols
from qsymb.geometry.equations import Equations, Rate
from qsymb.geometry.sources import assumed_margins
from qsymb.geometry.tensors import Tensors, dot, invariant_to_sympy, to_sympy
from qsymb.scalars import Formula, readable, smooth, to_scalar

_SHORT_METRIC = 200


def _fresh(choices: Iterable[str], taken: set[str]) -> str:
    """Return the first free name among `choices`, or else a numbered one, and mark it taken."""
    choices = list(choices)
    numbered = (f"{choices[0]}_{number}" for number in count(1))
    name = next(name for name in chain(choices, numbered) if name not in taken)
    taken.add(name)
    return name


class ClosedForms:
    """The symbolic half of `Metric`."""

    coordinates: tuple[sp.Symbol, ...]
    _closed: Any

    @cached_property
    def _tensors(self) -> Tensors:
        return Tensors(self._closed.rows, self.coordinates)

    @cached_property
    def _names(self) -> tuple[sp.Symbol, tuple[sp.Expr, ...], tuple[sp.Symbol, ...]]:
        calls = {call.name for call in self._closed.matrix.atoms(AppliedUndef)}
        taken = calls | {s.name for s in (*self._closed.free_symbols, *self.coordinates)}
        time = sp.Symbol(_fresh(["t", "s", "tau"], taken))
        names = [_fresh([x.name], calls) for x in self.coordinates]
        taken.update(names)
        momenta = [_fresh([f"p_{{{n}}}" if "\\" in n else f"p_{n}"], taken) for n in names]
        return time, tuple(sp.Function(n)(time) for n in names), tuple(map(sp.Symbol, momenta))

    @property
    def time(self) -> sp.Symbol:
        """The independent variable of the equations: t, unless the metric uses that name."""
        return self._names[0]

    @property
    def functions(self) -> tuple[sp.Expr, ...]:
        """The coordinates as functions of `time`."""
        return self._names[1]

    @property
    def momenta(self) -> tuple[sp.Symbol, ...]:
        """The symbols for the momenta in `hamiltonian`."""
        return self._names[2]

    @property
    def momentum_functions(self) -> tuple[sp.Expr, ...]:
        """The momenta as functions of `time`, as in `hamilton_equations`."""
        return tuple(sp.Function(momentum.name)(self.time) for momentum in self.momenta)

    def _at(self, point: Iterable[sp.Expr], expr: sp.Expr) -> sp.Expr:
        values = dict(zip(self.coordinates, point, strict=True))
        if not expr.has(sp.Derivative, sp.Integral):
            return expr.xreplace(values)
        # Going through dummies keeps a coordinate that is also the time from being put in twice.
        dummies = {x: sp.Dummy(x.name) for x in values}
        return expr.xreplace(dummies).subs({dummies[x]: value for x, value in values.items()})

    def christoffel(self) -> sp.ImmutableDenseNDimArray:
        """Return Γ^k_ij = G^kl (∂_i G_lj + ∂_j G_li − ∂_l G_ij)/2, indexed [k, i, j].

        >>> from qsymb import Metric
        >>> r, phi = sp.symbols("r phi")
        >>> Metric(sp.diag(1, r**2), [r, phi]).christoffel()
        [[[0, 0], [0, -r]], [[0, 1/r], [1/r, 0]]]
        """
        return to_sympy(self._tensors.christoffel)

    def geodesic_equations(self) -> list[sp.Eq]:
        """Return the Euler-Lagrange equations x″^k = −Γ^k_ij x′^i x′^j.

        >>> from qsymb import Metric
        >>> x = sp.Symbol("x")
        >>> Metric([[x**2]], [x]).geodesic_equations()
        [Eq(Derivative(x(t), (t, 2)), -Derivative(x(t), t)**2/x(t))]
        """
        return Equations(self._geodesic_equations(self.functions, self.time), self._readable_motion)

    def _readable_motion(self) -> tuple[list[sp.Symbol], Formula]:
        pairs, v = self._tensors.pairs, [Rate(f"{x.name}'") for x in self.coordinates]
        formula = readable(
            [[-g[i, j] * (2 - (i == j)) for i, j in pairs] for g in self._tensors.christoffel]
        )
        sums = formula.value * sp.Matrix([v[i] * v[j] for i, j in pairs])
        return [Rate(f"{x.name}'") for x in v], Formula(
            sums.applyfunc(sp.factor_terms), formula.parts
        )

    def _geodesic_equations(self, functions: tuple[sp.Expr, ...], time: sp.Symbol) -> list[sp.Eq]:
        tensors, velocities = self._tensors, [sp.Dummy() for _ in functions]
        rates = {v: x.diff(time) for v, x in zip(velocities, functions, strict=True)}
        sides = (tensors.quadratic_form(gamma, velocities, -1) for gamma in tensors.christoffel)
        return [
            sp.Eq(x.diff(time, 2), self._at(functions, side).xreplace(rates), evaluate=False)
            for x, side in zip(functions, sides, strict=True)
        ]

    def hamiltonian(self) -> sp.Expr:
        """Return H = p·G⁻¹·p / 2, whose flow is the geodesic flow.

        >>> from qsymb import Metric
        >>> x = sp.Symbol("x")
        >>> Metric([[x**2]], [x]).hamiltonian()
        p_x**2/(2*x**2)
        """
        return self._tensors.quadratic_form(self._tensors.inverse, self.momenta, sp.S.Half)

    def hamilton_equations(self) -> list[sp.Eq]:
        """Return x′ = ∂H/∂p for each coordinate, and then p′ = −∂H/∂x for each.

        >>> from qsymb import Metric
        >>> x = sp.Symbol("x")
        >>> Metric([[1 / x]], [x]).hamilton_equations()
        [Eq(Derivative(x(t), t), p_x(t)*x(t)), Eq(Derivative(p_x(t), t), -p_x(t)**2/2)]
        """
        tensors, momenta = self._tensors, self.momentum_functions
        sides = [
            sp.Add(*map(sp.Mul, map(to_sympy, row), momenta, strict=True))
            for row in tensors.inverse
        ]
        sides += [
            tensors.quadratic_form(tensors.inverse_slope(x), momenta, -sp.S.Half)
            for x in self.coordinates
        ]
        return [
            sp.Eq(unknown.diff(self.time), self._at(self.functions, side), evaluate=False)
            for unknown, side in zip(self.functions + momenta, sides, strict=True)
        ]

    def riemann(self) -> sp.ImmutableDenseNDimArray:
        """Return R^a_bcd = ∂_c Γ^a_db − ∂_d Γ^a_cb + Γ^a_ce Γ^e_db − Γ^a_de Γ^e_cb as [a, b, c, d].

        >>> from qsymb import Metric
        >>> x, y = sp.symbols("x y")
        >>> Metric(sp.eye(2) / y**2, [x, y]).riemann()[0, 1, 0, 1]
        -1/y**2
        """
        return to_sympy(self._tensors.riemann)

    def ricci(self) -> sp.ImmutableMatrix:
        """Return the matrix R_bd = R^a_bad.

        >>> from qsymb import Metric
        >>> x, y = sp.symbols("x y")
        >>> Metric(sp.eye(2) / y**2, [x, y]).ricci().diagonal()
        Matrix([[-1/y**2, -1/y**2]])
        """
        return sp.ImmutableMatrix(to_sympy(self._tensors.ricci).tolist())

    def scalar_curvature(self) -> sp.Expr:
        """Return G^bd R_bd, which is positive on spheres.

        >>> from qsymb import Metric
        >>> theta, phi = sp.symbols("theta phi")
        >>> Metric(sp.diag(1, sp.sin(theta) ** 2), [theta, phi]).scalar_curvature()
        2
        """
        return invariant_to_sympy(self._tensors.scalar_curvature)

    @cached_property
    def curvature_formula(self) -> Formula | None:
        """The scalar curvature for generated code, if the metric is so short that it is at hand."""
        entries = [entry for row in self._closed.rows for entry in row if entry]
        if len(self.coordinates) > 4 or sum(entry.weight for entry in entries) > _SHORT_METRIC:
            return None
        return smooth([[self._tensors.scalar_curvature]])

    def natural_gradient(self, objective: Any) -> sp.ImmutableMatrix:
        """Return the column +G⁻¹∇R for an objective R; the gradient flow is its negative.

        >>> from qsymb import Metric
        >>> x = sp.Symbol("x")
        >>> Metric([[1 / x]], [x]).natural_gradient(x**2)
        Matrix([[2*x**2]])
        """
        scalar = to_scalar(self._objective(objective))
        gradient = [scalar.diff(x) for x in self.coordinates]
        return sp.ImmutableMatrix([to_sympy(dot(row, gradient)) for row in self._tensors.inverse])

    def _objective(self, objective: Any) -> sp.Expr:
        """Return an objective as an expression, refusing a look-alike of a coordinate."""
        if getattr(objective, "shape", None) == (1, 1):
            objective = objective[0, 0]
        expr = as_expr(objective, "objective")
        names = {x.name for x in self.coordinates}
        for symbol in expr.free_symbols - set(self.coordinates):
            if symbol.name in names:
                raise InvalidInput(
                    f"objective has a symbol {symbol} that is not the coordinate of that name: "
                    "their assumptions differ. Take the symbol from metric.coordinates."
                )
        return expr

    def verify_geodesic(self, curve: Any, t: sp.Symbol, where: Any = None) -> Any:
        """Return the `Verdict` on whether `curve` solves the geodesic equations.

        `curve` lists the coordinates as expressions or text in `t`, which ranges over (0, 1)
        unless `where` bounds it. The check covers the values for which the curve is in the domain.
        A geodesic has constant speed, so the same track at another pace is refuted.

        >>> from qsymb import Metric
        >>> x, t = sp.symbols("x t")
        >>> ray = Metric([[1 / x**2]], [x], x > 0)
        >>> ray.verify_geodesic([sp.exp(3 * t)], t).status, ray.verify_geodesic([1 + t], t).status
        ('proved', 'refuted')
        """
        from qsymb.checking import parse, verify_solution

        (t,) = as_symbols([t], "t")
        constants = self._closed.free_symbols - set(self.coordinates)
        if t in constants:
            raise InvalidInput(
                f"{t} is a constant of the metric. Write the curve in another symbol."
            )
        entries = list(curve) if np.iterable(curve) and not isinstance(curve, str) else [curve]
        if len(entries) != len(self.coordinates):
            raise InvalidInput(
                f"curve must have an entry for each of {self.coordinates}, but has {len(entries)}."
            )
        entries = [
            as_expr(parse(e, [t, *constants]) if isinstance(e, str) else e, "curve")
            for e in entries
        ]
        if any(s != t and s.name == t.name for entry in entries for s in entry.free_symbols):
            raise InvalidInput(f"curve uses a symbol {t} whose assumptions differ from those of t.")
        used = set().union(*(entry.free_symbols for entry in entries))
        if t not in used and used - constants:
            raise InvalidInput(f"curve does not depend on {t}, but on {sorted(map(str, used))}.")
        point = dict(zip(self.coordinates, entries, strict=True))
        signs = [rel.func(point[x], 0) for x in point for rel in assumed_margins(x)]
        conditions = [where, self._closed.domain.xreplace(point), *signs]
        if not _bounds(where, t):
            conditions.append({t: (0, 1)})
        functions = tuple(x.func(t) for x in self.functions)
        return verify_solution(
            self._geodesic_equations(functions, t),
            dict(zip(functions, entries, strict=True)),
            [condition for condition in conditions if condition is not None],
        )


def _bounds(where: Any, t: sp.Symbol) -> bool:
    """Say whether `where`, in any form that `verify` takes, speaks of `t`."""
    if isinstance(where, (Mapping, list, tuple)):
        return any(_bounds(part, t) for part in where)
    if isinstance(where, str):
        names = "|".join(map(re.escape, (t.name, sp.pretty(t, use_unicode=True))))
        return bool(re.search(rf"(?<![^\W\d])({names})(?![^\W])", where))
    return t in getattr(where, "free_symbols", ())
