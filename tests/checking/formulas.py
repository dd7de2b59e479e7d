"""Random formulas, and their values by mpmath, which shares no code with qsymb."""

import mpmath
import sympy as sp
from hypothesis import strategies as st

x, y = sp.symbols("x y")
SYMBOLS = (x, y, *sp.symbols("theta phi_1 N alpha2 lambda"))
RATIONALS = st.builds(sp.Rational, st.integers(-12, 12), st.integers(1, 5))
FUNCTIONS = [
    sp.sin, sp.cos, sp.tan, sp.cot, sp.sinh, sp.cosh, sp.tanh, sp.sech, sp.exp, sp.log, sp.sqrt,
    sp.atanh, sp.asin, sp.acos, sp.atan, sp.asinh, sp.Abs, sp.erf, sp.conjugate,
    lambda u: sp.polylog(2, u, evaluate=False),
]  # fmt: skip


def combinations(parts, functions, exponents):
    return st.one_of(
        st.builds(sp.Add, parts, parts),
        st.builds(lambda a, b: a - b, parts, parts),
        st.builds(sp.Mul, parts, parts),
        st.builds(sp.Mul, parts, parts, parts),
        st.builds(sp.Pow, parts, st.sampled_from(exponents)),
        st.builds(lambda f, u: f(u), st.sampled_from(functions), parts),
    )


def is_finite(expr):
    return not expr.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.AccumBounds)


def printable(parts):
    parts = parts.filter(is_finite)
    exponents = [2, 3, -1, -2, 12, sp.S.Half, -sp.S.Half, sp.Rational(1, 3), sp.Rational(-3, 2)]
    return st.one_of(
        combinations(parts, FUNCTIONS, exponents),
        st.builds(lambda a, b: a / b, parts, parts),
        st.builds(sp.Pow, parts, parts.filter(lambda u: u.free_symbols)),
    )


# Anything that a printer may be given.
EXPRESSIONS = st.recursive(
    st.sampled_from([*SYMBOLS, *SYMBOLS, sp.pi, sp.E, sp.I]) | RATIONALS, printable, max_leaves=10
).filter(is_finite)

# Formulas that are real and finite throughout BOX.
BOX = {x: (-1, 1), y: (0, 3)}
TOTAL = [
    sp.sin, sp.cos, sp.atan, sp.Abs, sp.tanh, sp.asinh, lambda u: sp.exp(sp.sin(u)),
    lambda u: sp.log(1 + u**2), lambda u: sp.sqrt(2 + u**2), lambda u: 1 / (1 + u**2),
]  # fmt: skip
REAL = st.recursive(
    st.sampled_from([x, y, x, y, sp.atanh(x), sp.log(y), sp.sqrt(1 - x), sp.exp(x)]) | RATIONALS,
    lambda parts: combinations(parts, TOTAL, [2, 3]),
    max_leaves=5,
)
LAWS = [
    lambda u, v: ((u + v) ** 2, u**2 + 2 * u * v + v**2),
    lambda u, v: (u * v + v, sp.expand(u * v + v)),
    lambda u, v: (u + v / (1 + u**2), sp.together(u + v / (1 + u**2))),
    lambda u, v: (sp.sin(u + v), sp.sin(u) * sp.cos(v) + sp.cos(u) * sp.sin(v)),
    lambda u, v: (v * sp.cosh(2 * u), v + 2 * v * sp.sinh(u) ** 2),
    lambda u, v: (sp.log((1 + u**2) * (2 + v**2)), sp.log(1 + u**2) + sp.log(2 + v**2)),
    lambda u, v: (sp.sqrt(u**2 * (1 + v**2)), sp.Abs(u) * sp.sqrt(1 + v**2)),
    lambda u, v: (sp.asinh(u) + v, sp.log(u + sp.sqrt(u**2 + 1)) + v),
    lambda u, v: (2 * v * sp.atanh(x), v * sp.log((1 + x) / (1 - x))),
    lambda u, v: (v * sp.cos(2 * sp.atan(u)), v * (1 - u**2) / (1 + u**2)),
    lambda u, v: (sp.Abs(u + sp.I * v) ** 2, u**2 + v**2),
    lambda u, v: (y ** sp.sin(u) * v, sp.exp(sp.sin(u) * sp.log(y)) * v),
]
IDENTITIES = st.builds(lambda law, u, v: law(u, v), st.sampled_from(LAWS), REAL, REAL)

# Each is not zero somewhere in BOX; some only in a sliver of it.
CUTS = st.builds(sp.Rational, st.integers(-999, 999), st.just(1000))
ERRORS = st.builds(
    lambda form, cut, digits: form(cut) / 10**digits,
    st.sampled_from([
        lambda c: sp.S.One, lambda c: x - c, lambda c: sp.sin(y),
        lambda c: sp.Abs(x - c) - (x - c), lambda c: sp.sqrt((x - c) ** 2) + (x - c),
        lambda c: sp.Abs((x - c) ** 2 - sp.Rational(1, 10**10)) - (x - c) ** 2 + sp.Rational(1, 10**10),
        lambda c: sp.Max(0, x + y - sp.Rational(399, 100)),
        lambda c: sp.Max(0, sp.Rational(1, 10**6) - (x - c) ** 2 - (y - 2 - c / 2) ** 2),
    ]),
    CUTS,
    st.sampled_from([0, 3, 12, 30, 70]),
)  # fmt: skip

# Laws that hold for some signs only.
TEMPTING = [
    lambda u, v: (sp.log(u * v), sp.log(u) + sp.log(v)),
    lambda u, v: (sp.log(u / v), sp.log(u) - sp.log(v)),
    lambda u, v: (sp.log(u**2), 2 * sp.log(u)),
    lambda u, v: (sp.sqrt(u * v), sp.sqrt(u) * sp.sqrt(v)),
    lambda u, v: (sp.sqrt(u / v), sp.sqrt(u) / sp.sqrt(v)),
    lambda u, v: (sp.sqrt(sp.expand(u**2) * v), u * sp.sqrt(v)),
    lambda u, v: (sp.Abs(u * v), u * v),
    lambda u, v: (sp.Abs(u) + sp.Abs(v), sp.Abs(u + v)),
    lambda u, v: (sp.Abs(sp.sqrt(u)), sp.sqrt(u)),
    lambda u, v: (sp.conjugate(sp.log(u)), sp.log(u)),
    lambda u, v: ((u**3) ** sp.Rational(1, 3), u),
    lambda u, v: ((u * v) ** y, u**y * v**y),
    lambda u, v: (sp.atan(u) + sp.atan(v), sp.atan((u + v) / (1 - u * v))),
    lambda u, v: (sp.asin(sp.sin(u)), u),
    lambda u, v: (sp.acos(sp.cos(u)), u),
    lambda u, v: (sp.acosh(sp.cosh(u)), u),
    lambda u, v: (sp.log(sp.exp(sp.I * u)), sp.I * u),
    lambda u, v: (sp.atanh(u), sp.log((1 + u) / (1 - u)) / 2),
    lambda u, v: (sp.sqrt(1 - sp.cos(u) ** 2), sp.sin(u)),
    lambda u, v: (sp.sqrt(u + v + 2 * sp.sqrt(u * v)), sp.sqrt(u) + sp.sqrt(v)),
    lambda u, v: (sp.sign(u), sp.S.One),
    lambda u, v: (sp.Max(u, v), u),
    lambda u, v: (sp.atan2(u, v), sp.atan(u / v)),
]
PLAIN = st.recursive(
    st.sampled_from([x, y, x, y, 1 - x, 1 + x, sp.sqrt(x), sp.log(y), sp.pi]) | RATIONALS,
    lambda parts: combinations(parts, [sp.exp, sp.sin, sp.cos, sp.sqrt, sp.atan], [2, -1]),
    max_leaves=3,
).filter(is_finite)
RANGES = st.lists(st.integers(-4, 7), min_size=2, max_size=2, unique=True).map(sorted)


def value(expr, point):
    """Return the value at a point, or None if there is none."""
    with mpmath.workdps(60):
        try:
            function = sp.lambdify(list(point), expr, "mpmath", dummify=True)
            result = mpmath.mpc(function(*[mpmath.mpf(v.p) / v.q for v in point.values()]))
        except ArithmeticError, TypeError, ValueError, MemoryError:
            return None
        return result if mpmath.isfinite(result) else None
