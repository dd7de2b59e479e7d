"""Carrying out the derivatives, sums and integrals in a claim, by rules that are always valid.

What has no rule here stays as it is, and is later evaluated numerically. SymPy's `integrate` is
not used: its time has no bound, and its answers are not proofs.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp

from qsymb.checking.balls import Clock, Provided
from qsymb.scalars.reading import as_real

MAX_TERMS = 200
MAX_DEGREE = 24
_OPERATORS = (sp.Derivative, sp.Subs, sp.Integral, sp.Sum, sp.Product)
_NOT_ANALYTIC = (sp.Abs, sp.sign, sp.conjugate, sp.re, sp.im, sp.arg)


def carried_out(expr: sp.Expr, clock: Clock) -> sp.Expr:
    """Return `expr` with its operators applied, from the inside out.

    >>> x, k = sp.symbols("x k")
    >>> carried_out(sp.Sum(x**k, (k, 0, sp.oo)), Clock(1))
    Provided(-1/(x - 1), 1 - Abs(x)**2)
    """
    if not expr.has(*_OPERATORS):
        return expr
    clock.check()
    if isinstance(expr, sp.Derivative):
        result = carried_out(expr.expr, clock)
        for variable, order in expr.variable_count:
            if not order.is_Integer:
                return expr
            for _ in range(order):
                clock.check()
                result = _derivative(result, variable)
        # Differentiating under an integral sign leaves a new integral.
        return (
            carried_out(result, clock)
            if result.has(sp.Integral) and not result.has(sp.Derivative)
            else result
        )
    if isinstance(expr, sp.Subs):
        pairs = zip(expr.variables, (carried_out(p, clock) for p in expr.point), strict=True)
        return carried_out(expr.expr, clock).subs(list(pairs))
    if isinstance(expr, _OPERATORS):
        result = carried_out(expr.function, clock)
        for limits in expr.limits:
            limits = [carried_out(limit, clock) for limit in limits]
            closed = _RULES[expr.func](result, *limits) if len(limits) == 3 else None
            result = expr.func(result, tuple(limits)) if closed is None else closed
        return result
    return expr.func(*[carried_out(argument, clock) for argument in expr.args])


def _derivative(expr: sp.Expr, variable: sp.Expr) -> sp.Expr:
    if not expr.has(*_NOT_ANALYTIC):
        return expr.diff(variable)
    return as_real(lambda pair: pair[0].diff(pair[1]), sp.Tuple(expr, variable))


def _expanded_size(expr: sp.Expr) -> float:
    """Return a bound on the number of terms that `expand` could make."""
    sizes = [_expanded_size(argument) for argument in expr.args]
    if expr.is_Pow:
        power = abs(expr.exp.as_coeff_Add()[0])
        return 1e9 if power > MAX_DEGREE else min(max(sizes[0] ** int(power), *sizes), 1e9)
    if expr.is_Mul:
        return min(sp.prod(sizes), 1e9)
    return sum(sizes) if expr.is_Add else max(sizes, default=1)


def _terms(expr: sp.Expr, x: sp.Symbol) -> list[tuple[Any, int, list[Any]]] | None:
    """Write `expr` as a sum of terms c·xᵐ·(other factors in x)."""
    if _expanded_size(expr) > 25 * MAX_TERMS or _is_provided(expr, x):
        return None
    if expr.is_Add:
        parts = [_terms(term, x) for term in expr.args]
        return None if None in parts else [term for part in parts for term in part or ()]
    constant, rest = expr.as_independent(x, as_Add=False)
    terms: list[tuple[sp.Expr, int, list[sp.Expr]]] = [(constant, 0, [])]
    for factor in sp.Mul.make_args(rest) if expr.has(x) else ():
        base, power = factor.as_base_exp()
        if not (power.is_Integer and power > 0 and (base.is_Add or base == x)):
            terms = [(c, m, [*others, factor]) for c, m, others in terms]
            continue
        addends: Any = [(sp.S.One, 1, [])] if base == x else _terms(base, x)
        for _ in range(power):
            if addends is None or len(terms) * len(addends) > MAX_TERMS:
                return None
            terms = [(c * d, m + n, [*a, *b]) for c, m, a in terms for d, n, b in addends]
    return terms if all(m <= MAX_DEGREE for _, m, _ in terms) else None


def _is_provided(expr: sp.Expr, x: sp.Symbol) -> bool:
    return any(part.has(x) for part in expr.atoms(Provided))


def _coefficients(expr: sp.Expr, x: sp.Symbol, degree: int) -> list[sp.Expr] | None:
    """Return the coefficients of a polynomial of at most this degree, from the constant up."""
    terms = _terms(expr, x)
    if terms is None or any(others or m > degree for _, m, others in terms):
        return None
    return [sp.Add(*[c for c, m, _ in terms if m == k]) for k in range(degree + 1)]


def _with_exponentials(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    waves = [wave for wave in expr.atoms(sp.sin, sp.cos, sp.sinh, sp.cosh) if wave.has(x)]
    return expr.xreplace({wave: wave.rewrite(sp.exp, deep=False) for wave in waves})


def _termwise(expr: sp.Expr, x: sp.Symbol, rule: Callable[..., Any]) -> sp.Expr | None:
    terms = _terms(_with_exponentials(expr, x), x)
    values = [rule(m, others) for _, m, others in terms or ()]
    if terms is None or any(value is None for value in values):
        return None
    return sp.Add(*[c * value for (c, _, _), value in zip(terms, values, strict=True)])


def _unless_whole_zero(value: sp.Expr, rate: sp.Expr, at_zero: sp.Expr, *counts: Any) -> sp.Expr:
    """A real rate that vanishes is covered by continuity; an integer one needs its own case."""
    if any(s.is_integer or any(count.has(s) for count in counts) for s in rate.free_symbols):
        return sp.Piecewise((at_zero, sp.Eq(rate, 0)), (value, True))
    return value


def _integral(body: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> sp.Expr | None:
    """Integrate polynomials times exp(quadratic), and simple rational functions."""
    k = sp.Dummy()

    def term(m: int, others: list[Any]) -> sp.Expr | None:
        pairs = [factor.as_base_exp() for factor in others]
        if any(base.has(x) for base, _ in pairs):
            return None
        exponent = _coefficients(sp.Add(*[power * sp.log(base) for base, power in pairs]), x, 2)
        if exponent is None:
            return None
        constant, rate, curvature = exponent
        if curvature != 0:
            if (lower, upper) == (-sp.oo, sp.oo):
                moments = sp.sqrt(sp.pi) / sp.sqrt(-curvature) * sp.exp(-(k**2) / (4 * curvature))
                value = moments.diff(k, m).subs(k, rate)
            elif (lower, upper, rate) == (0, sp.oo, 0):
                value = sp.gamma(sp.Rational(m + 1, 2)) / (2 * sp.sqrt(-curvature) ** (m + 1))
            else:
                return None
            return Provided(sp.exp(constant) * value, sp.re(-curvature, evaluate=False))
        plain = (upper ** (m + 1) - lower ** (m + 1)) / (m + 1)
        if rate == 0:
            return None if upper.is_infinite or lower.is_infinite else sp.exp(constant) * plain

        def primitive(end: sp.Expr) -> sp.Expr:
            if end.is_infinite:
                return Provided(0, -sp.sign(end) * sp.re(rate, evaluate=False))
            return (sp.exp(k * end) / k).diff(k, m).subs(k, rate)

        value = primitive(upper) - primitive(lower)
        return sp.exp(constant) * (
            value if value.has(Provided) else _unless_whole_zero(value, rate, plain)
        )

    if any(end.is_infinite and end not in (sp.oo, -sp.oo) for end in (lower, upper)):
        return None
    closed = _termwise(body, x, term)
    return _rational_integral(body, x, lower, upper) if closed is None else closed


def _rational_integral(body: sp.Expr, x: sp.Symbol, lower: Any, upper: Any) -> sp.Expr | None:
    """Integrate by partial fractions, if the poles are real or come from a·x² + b."""
    symbols = body.free_symbols
    if _expanded_size(body) > 12 or len(symbols) > 4 or body.atoms(sp.Function) or body.has(sp.I):
        return None
    if not body.is_rational_function(*symbols) or lower.is_infinite or upper == -sp.oo:
        return None
    top, bottom = (sp.Poly(part, x) for part in body.as_numer_denom())
    if bottom.degree() > 6 or (upper.is_infinite and top.degree() > bottom.degree() - 2):
        return None
    if any(symbol.is_integer for symbol in symbols) or not bottom.domain.get_field().is_Field:
        return None
    parts = []
    for fraction in sp.Add.make_args(sp.apart(body, x)):
        constant, rest = fraction.as_independent(x, as_Add=False)
        base, power = rest.as_base_exp()
        if power > 0:
            part = _integral(rest, x, lower, upper) if rest.is_polynomial(x) else None
        else:
            part = _pole_integral(_coefficients(base, x, 2), -power, lower, upper)
        if part is None:
            return None
        parts.append(constant * part)
    return sp.Add(*parts)


def _pole_integral(coefficients: Any, order: Any, lower: Any, upper: Any) -> sp.Expr | None:
    if coefficients is None:
        return None
    constant, slope, curvature = coefficients
    if curvature != 0:
        if slope != 0 or order != 1:
            return None
        scale = sp.sqrt(curvature / constant)
        top = sp.pi / 2 if upper.is_infinite else sp.atan(scale * upper)
        return Provided((top - sp.atan(scale * lower)) / (constant * scale), curvature / constant)
    start, end = lower + constant / slope, upper + constant / slope
    if order > 1:
        value = (0 if upper.is_infinite else end ** (1 - order)) - start ** (1 - order)
        value /= 1 - order
    else:
        # At infinity the logarithms cancel, since the whole integrand falls faster than 1/x.
        value = -sp.log(start) if upper.is_infinite else sp.log(end / start)
    return Provided(value / slope**order, start if upper.is_infinite else start * end)


def _written_out(body: sp.Expr, index: sp.Symbol, lower: Any, upper: Any) -> list[Any] | None:
    if not (lower.is_Integer and upper.is_Integer and -1 <= upper - lower <= MAX_TERMS):
        return None
    # SymPy would compute a tower such as k^k^k exactly.
    if max(abs(lower), abs(upper)) > 2 * MAX_TERMS or any(
        not (power.exp.is_polynomial(index) and _coefficients(power.exp, index, 1))
        or max(map(abs, power.exp.atoms(sp.Rational)), default=0) > MAX_DEGREE
        for power in body.atoms(sp.Pow)
    ):
        return None
    counts = body.atoms(sp.factorial, sp.gamma, sp.binomial, sp.factorial2)
    if not all(_coefficients(a, index, 1) for count in counts for a in count.args):
        return None
    return [body.subs(index, value) for value in range(lower, upper + 1)]


def _product(body: sp.Expr, index: sp.Symbol, lower: Any, upper: Any) -> sp.Expr | None:
    factors = _written_out(body, index, lower, upper)
    return None if factors is None else sp.Mul(*factors)


def _sum(body: sp.Expr, n: sp.Symbol, lower: Any, upper: Any) -> sp.Expr | None:
    """Sum polynomials times powers, with or without 1/n!, and hypergeometric series."""
    if (terms := _written_out(body, n, lower, upper)) is not None:
        return sp.Add(*terms)
    if lower.is_infinite or upper == -sp.oo or (upper.is_Integer and abs(upper) > 10_000):
        return None
    z = sp.Dummy()

    def term(m: int, others: list[Any]) -> sp.Expr | None:
        is_poisson = 1 / sp.factorial(n) in others and (lower, upper) == (0, sp.oo)
        if is_poisson:
            others.remove(1 / sp.factorial(n))
        if len(others) == 1 and upper == sp.oo and not m and not is_poisson:
            base, power = others[0].as_base_exp()
            if power.is_Integer and power < -1 and (line := _coefficients(base, n, 1)):
                start = lower + line[0] / line[1]
                return Provided(line[1] ** power * sp.zeta(-power, start), start)
        scale = ratio = sp.S.One
        for base, power in (factor.as_base_exp() for factor in others):
            line = None if base.has(n) else _coefficients(power, n, 1)
            if line is None:
                return None
            scale, ratio = scale * base ** line[0], ratio * base ** line[1]
        plain = (
            (sp.bernoulli(m + 1, upper + 1) - sp.bernoulli(m + 1, lower)) / (m + 1)
            if upper != sp.oo
            else None
        )
        if ratio == 1 and not is_poisson:
            return None if plain is None else scale * plain
        last = 0 if upper == sp.oo else z ** (upper + 1)
        value = sp.exp(z) if is_poisson else (last - z**lower) / (z - 1)
        for _ in range(m):
            value = z * value.diff(z)
        value = value.subs(z, ratio)
        if plain is not None:
            return scale * _unless_whole_zero(value, ratio - 1, plain, lower, upper)
        return scale * (
            value if is_poisson else Provided(value, 1 - sp.Abs(ratio, evaluate=False) ** 2)
        )

    closed = _termwise(body, n, term)
    return _hypergeometric(body, n, lower) if closed is None and upper == sp.oo else closed


def _hypergeometric(body: sp.Expr, n: sp.Symbol, lower: Any) -> sp.Expr | None:
    """Write a series whose terms have a rational ratio as its first term times a pFq."""
    if not lower.is_Integer or abs(lower) > MAX_DEGREE or _expanded_size(body) > 30:
        return None
    shifted = body.subs(n, n + lower)
    ratio, first = sp.hypersimp(shifted, n), shifted.subs(n, 0)
    if ratio is None or first == 0 or first.has(sp.nan, sp.zoo):
        return None
    top, bottom = (sp.Poly(part, n) for part in sp.cancel(ratio * (n + 1)).as_numer_denom())
    if max(top.degree(), bottom.degree()) > 4 or top.degree() > bottom.degree() + 1:
        return None
    above, below = ([-root for root in sp.roots(poly, multiple=True)] for poly in (top, bottom))
    if (len(above), len(below)) != (top.degree(), bottom.degree()):
        return None
    if any(shift.is_integer and not shift.is_positive for shift in above + below):
        return None
    z = top.LC() / bottom.LC()
    value = first * sp.hyper(above, below, z)
    if len(above) <= len(below):
        return value
    return Provided(
        value, sum(below) - sum(above) if z in (1, -1) else 1 - sp.Abs(z, evaluate=False) ** 2
    )


_RULES = {sp.Integral: _integral, sp.Sum: _sum, sp.Product: _product}
