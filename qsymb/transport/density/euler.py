"""Integrals over 0 < y < 1 or 0 < y < ∞ that reduce to Euler's gamma and beta integrals.

An integrand is expanded into terms c · y^s · exp(E) · Π (1 + b y^n)^d, times whole powers of
the logarithms of y and of the binomial. Those come from differentiating in s and d. Unlike a
general integrator this always ends soon, with a value or with `NoClosedForm`.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import sympy as sp

from qsymb.core import NoClosedForm
from qsymb.transport.density.region import Region

MAX_TERMS = 400
y = sp.Dummy("y", positive=True)

# A monomial is its pairs (base, exponent); the base of exp(E) is Euler's number.
Monomial = frozenset[tuple[sp.Expr, sp.Expr]]
Terms = dict[Monomial, sp.Expr]


def _monomial(powers: Iterable[tuple[sp.Expr, sp.Expr]]) -> Monomial:
    exponents: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for base, exponent in powers:
        exponents[base] += exponent
    return frozenset((base, n) for base, e in exponents.items() if (n := sp.expand(e)) != 0)


def _collect(terms: Iterable[tuple[Monomial, sp.Expr]]) -> Terms:
    sums: Terms = defaultdict(lambda: sp.S.Zero)
    for monomial, coefficient in terms:
        sums[monomial] += coefficient
    return {m: c for m, total in sums.items() if (c := sp.factor(total)) != 0}


def _times(a: Terms, b: Terms) -> Terms:
    if len(a) * len(b) > MAX_TERMS:
        raise NoClosedForm("The integrand has too many terms.")
    return _collect((_monomial([*m, *n]), a[m] * b[n]) for m, n in product(a, b))


def _is_root(expr: sp.Expr) -> bool:
    return bool(expr.is_Pow and not expr.exp.is_Integer and expr.base.free_symbols)


def _tilted_gaussian(slope: sp.Expr, order: sp.Expr) -> sp.Expr:
    """Return ∫ u^order exp(−u² + slope·u) du over u > 0."""
    c = sp.Dummy()
    plain = sp.sqrt(sp.pi) / 2 * sp.exp(c**2 / 4) * (1 + sp.erf(c / 2))
    return plain.diff(c, order).xreplace({c: slope})


def to_expr(terms: Terms) -> sp.Expr:
    return sp.Add(*(c * sp.Mul(*(base**n for base, n in m)) for m, c in terms.items()))


def power_law(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return b and n for an expression b·y^n."""
    b, n = sp.powsimp(sp.factor_terms(expr)).as_coeff_exponent(y)
    if b.has(y) or n == 0:
        raise NoClosedForm(f"{expr} is not a power.")
    return b, n


class Integrator:
    """Expansion and integration, valid in a region that they narrow as they go."""

    def __init__(self, region: Region) -> None:
        self.region = region

    def expand(self, expr: sp.Expr) -> Terms:
        if not expr.has(y):
            roots = expr.replace(_is_root, lambda root: self.region.power(*root.args))
            return _collect([(frozenset(), roots)])
        if expr == y:
            return {_monomial([(y, sp.S.One)]): sp.S.One}
        if expr.is_Add:
            return _collect(term for part in expr.args for term in self.expand(part).items())
        if expr.is_Mul:
            return self._product(self.expand(part) for part in expr.args)
        if isinstance(expr, sp.log):
            coefficient, monomial = self._factored(expr.args[0])
            logs = (n if base is sp.E else None for base, n in monomial)
            return _collect(
                [
                    *self.expand(self.region.log(coefficient) + sum(filter(None, logs))).items(),
                    *((_monomial([(sp.log(b), sp.S.One)]), n) for b, n in monomial if b != sp.E),
                ]
            )
        base, exponent = expr.as_base_exp()
        if exponent.has(y):
            return self._exponential(self.expand(exponent * sp.log(base)))
        if exponent == 1:
            raise NoClosedForm(f"{expr} is outside the reach of Euler's integrals.")
        if exponent.is_Integer and 0 < exponent <= 12:
            return self._product([self.expand(base)] * int(exponent))
        coefficient, monomial = self._factored(base)
        raised = _monomial((b, n * exponent) for b, n in monomial)
        return {raised: self.region.power(coefficient, exponent)}

    def _product(self, factors: Iterable[Terms]) -> Terms:
        result: Terms = {frozenset(): sp.S.One}
        for factor in factors:
            result = _times(result, factor)
        return result

    def _exponential(self, exponent: Terms) -> Terms:
        constant, powers = sp.exp(sp.expand(exponent.pop(frozenset(), 0))), []
        for monomial, coefficient in exponent.items():
            part = to_expr({monomial: sp.S.One})
            is_log = isinstance(part, sp.log)
            powers.append((part.args[0], coefficient) if is_log else (sp.E, coefficient * part))
        return {_monomial(powers): constant}

    def _factored(self, expr: sp.Expr) -> tuple[sp.Expr, Monomial]:
        """Return `expr` as a single term."""
        terms = self.expand(expr)
        if len(terms) > 1:
            terms = self._product(map(self._binomial, sp.Mul.make_args(sp.factor(to_expr(terms)))))
        if len(terms) != 1:
            raise NoClosedForm(f"{expr} is not a product of binomials.")
        ((monomial, coefficient),) = terms.items()
        return coefficient, monomial

    def _binomial(self, factor: sp.Expr) -> Terms:
        base, power = factor.as_base_exp()
        terms = self.expand(base) if base.is_Add else {}
        if len(terms) != 2:
            return self.expand(factor)
        first, second = sorted(terms, key=lambda m: self.region.value(dict(m).get(y, sp.S.Zero)))
        ratio = _monomial([*second, *((b, -n) for b, n in first)])
        binomial = 1 + to_expr({ratio: sp.factor(terms[second] / terms[first])})
        raised = _monomial([(binomial, power), *((b, n * power) for b, n in first)])
        return {raised: self.region.power(terms[first], power)}

    def integral(self, expr: sp.Expr, end: sp.Expr) -> sp.Expr:
        """Return the integral of `expr` from 0 to `end`, which is 1 or ∞."""
        return sp.Add(*(c * self._term(dict(m), end) for m, c in self.expand(expr).items()))

    def _term(self, powers: dict[sp.Expr, sp.Expr], end: sp.Expr) -> sp.Expr:
        s, d = sp.Dummy(positive=True), sp.Dummy()
        logs = {b.args[0]: powers.pop(b) for b in list(powers) if isinstance(b, sp.log)}
        values = {s: powers.pop(y, sp.S.Zero) + 1}
        kernels = (set(powers) | set(logs)) - {y}
        if len(kernels) > 1 or not all(n.is_Integer and n > 0 for n in logs.values()):
            raise NoClosedForm("The integrand is not of Euler's type.")
        kernel = next(iter(kernels), None)
        if kernel is None and end == 1:
            self.region.require(values[s])
            value = 1 / s
        elif kernel is None:
            raise NoClosedForm("The integral diverges.")
        elif kernel is sp.E:
            slope, order = sp.expand((powers[sp.E] + y) / sp.sqrt(y)), 2 * values[s] - 1
            is_tilted = slope != 0 and not slope.has(y) and order.is_Integer and order >= 0
            if is_tilted and end != 1 and not logs:
                return 2 * _tilted_gaussian(slope, order)
            value = self._gamma(*power_law(-powers[sp.E]), s, values[s], end, bool(logs))
        else:
            values[d] = powers.get(kernel, sp.S.Zero)
            b, n = power_law(kernel - 1)
            if end == 1 and b != -1:
                return self._elementary(b, n, values[s], values[d], logs)
            value = self._beta(b, n, s, d, values, end)
        for base, order in logs.items():
            value = value.diff(s if base == y else d, order)
        return value.xreplace(values)

    def _gamma(
        self, b: sp.Expr, n: sp.Expr, s: sp.Symbol, at: sp.Expr, end: sp.Expr, has_logs: bool
    ) -> sp.Expr:
        """Return ∫ y^(s−1) exp(−b y^n) dy."""
        self.region.require(at / n)
        if end != 1:
            return self.region.power(b, -s / n) * sp.gamma(s / n) / (n * self.region.sign(n))
        if has_logs or not (at / n).is_Integer or not n.is_positive:
            raise NoClosedForm("The integral is an incomplete gamma function.")
        return sp.expand_func(sp.lowergamma(at / n, b)) / (n * b ** (at / n))

    def _beta(
        self, b: sp.Expr, n: sp.Expr, s: sp.Symbol, d: sp.Symbol, at: dict, end: sp.Expr
    ) -> sp.Expr:
        """Return ∫ y^(s−1) (1 + b y^n)^d dy, up to ∞ or to the binomial's zero."""
        other = d + 1 if end == 1 else -d - s / n
        self.region.require(at[s] / n)
        self.region.require(other.xreplace(at))
        scale = 1 if end == 1 else self.region.power(b, -s / n)
        beta = sp.gamma(s / n) * sp.gamma(other) / sp.gamma(s / n + other)
        return scale * beta / (n * self.region.sign(n))

    def _elementary(self, b: sp.Expr, n: sp.Expr, s: sp.Expr, d: sp.Expr, logs: dict) -> sp.Expr:
        """Return ∫₀¹ y^(s−1) (1 + b y^n)^d dy for a whole s/n, in the variable 1 + b y^n."""
        count = s / n
        if logs or not (count.is_Integer and 0 < count <= 24 and n.is_positive):
            raise NoClosedForm("The integral is an incomplete beta function.")
        total = sp.S.Zero
        for k in range(count):
            p = d + k + 1
            part = self.region.log(1 + b) if p == 0 else (self.region.power(1 + b, p) - 1) / p
            total += sp.binomial(count - 1, k) * (-1) ** (count - 1 - k) * part
        return total / (n * b**count)
