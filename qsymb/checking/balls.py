"""Evaluation in ball arithmetic: each value comes with a proven bound on its error.

Rational steps stay exact, so that a point on the edge of a domain is seen to be on it. Functions
take SymPy's principal values. An undefined value is a ball that is not finite, and a condition
is True, False, or None where the balls cannot tell.
"""

import math
import operator
import time
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import flint
import sympy as sp
from flint import acb, arb, fmpq

from qsymb.scalars import AtanhTail, LogMean

Point = dict[Any, Any]
UNDEFINED = acb(arb.nan(), arb.nan())
MAX_EXACT_BITS = 20_000


class Unsupported(Exception):
    """The expression holds something that has no ball arithmetic."""


class OutOfTime(Exception):
    """The time for a verdict has run out."""


class Clock:
    def __init__(self, seconds: float) -> None:
        self.end = time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self.end:
            raise OutOfTime


class Provided(sp.Function):
    """The first argument where the second is positive; elsewhere a sum or integral diverges."""

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return Provided(self.args[0].diff(symbol), self.args[1])


def is_defined(value: Any) -> bool:
    return isinstance(value, fmpq) or value.is_finite()


def is_real(value: Any) -> bool:
    return isinstance(value, fmpq) or value.imag.is_zero()


def sign_of(value: Any) -> int | None:
    """Return the sign of a real value, or None if its ball does not show one."""
    if not is_real(value):
        return None
    real = value if isinstance(value, fmpq) else value.real
    return 1 if real > 0 else -1 if real < 0 else 0 if real == 0 else None


def midpoint(value: Any) -> fmpq:
    """Return a rational inside the real part of a finite value."""
    if isinstance(value, fmpq):
        return value
    mantissa, exponent = value.real.mid().man_exp()
    return fmpq(mantissa) * fmpq(2) ** max(min(int(exponent), 4000), -40_000)


def _method(name: str) -> Callable[[Any], Any]:
    """Return a function that keeps a real value exactly real, which branch cuts rely on."""
    on_reals, on_complex = getattr(arb, name, None), getattr(acb, name)

    def function(value: Any) -> Any:
        value = acb(value)
        if on_reals and value.imag.is_zero() and (result := on_reals(value.real)).is_finite():
            return acb(result)
        return on_complex(value)

    return function


def _power(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, fmpq) or not is_defined(base):
        return acb(base) ** exponent if is_defined(base) else UNDEFINED
    if isinstance(base, fmpq):
        if exponent.q == 1 and base.height_bits() * abs(exponent.p) < MAX_EXACT_BITS:
            return base**exponent.p
        if exponent.q == 2 and base >= 0 and base.p.is_square() and base.q.is_square():
            return _power(fmpq(base.p.isqrt(), base.q.isqrt()), fmpq(exponent.p))
    if exponent.q <= 2:
        return (acb(base).sqrt() if exponent.q == 2 else acb(base)) ** exponent.p
    return acb(base) ** acb(exponent)


def _sign(value: Any) -> Any:
    sign = sign_of(value)
    return acb(value).sgn() if sign is None else fmpq(sign)


def _floor(value: Any) -> Any:
    if isinstance(value, fmpq):
        return fmpq(value.floor())
    return acb(value.real.floor(), value.imag.floor())


def _larger(a: Any, b: Any) -> Any:
    if not (is_real(a) and is_real(b)):
        return UNDEFINED
    sign = sign_of(a - b)
    return acb(acb(a).real.max(acb(b).real)) if sign is None else a if sign > 0 else b


def _gamma(value: Any) -> Any:
    if isinstance(value, fmpq) and value.q == 1 and 0 < value <= 1000:
        return fmpq(flint.fmpz.fac_ui(int(value.p) - 1))
    return acb(value).gamma()


def _binomial(n: Any, k: Any) -> Any:
    if isinstance(n, fmpq) and isinstance(k, fmpq) and k.q == 1 and 0 <= k <= 1000:
        return math.prod(((n - j) / (j + 1) for j in range(int(k.p))), start=fmpq(1))
    return _gamma(n + 1) * acb(k + 1).rgamma() * acb(n - k + 1).rgamma()


def _double_factorial(n: Any) -> Any:
    is_small = isinstance(n, fmpq) and n.q == 1 and -1 <= n <= 2000
    return fmpq(math.prod(range(int(n.p), 0, -2))) if is_small else UNDEFINED


def _moderate(function: Callable[..., Any]) -> Callable[..., Any]:
    """Leave a special function undefined at orders for which it would take too long."""
    return lambda order, x: function(acb(x), order) if abs(acb(order)) < 1000 else UNDEFINED


def _comparison(holds: Callable[[int, int], bool]) -> Callable[[Any, Any], bool | None]:
    return lambda a, b: None if (sign := sign_of(a - b)) is None else holds(sign, 0)


def _equal(a: Any, b: Any) -> bool | None:
    difference = acb(a - b)
    return True if difference.is_zero() else None if difference.contains(0) else False


def _negation(value: bool | None) -> bool | None:
    return None if value is None else not value


def _conjunction(*values: bool | None) -> bool | None:
    return False if False in values else None if None in values else True


def _piecewise(*cases: tuple[Any, bool | None]) -> Any:
    first = next((case for case in cases if case[1] is not False), (None, None))
    return first[0] if first[1] else UNDEFINED


def _angle(y: Any, x: Any) -> Any:
    is_proper = is_real(x) and is_real(y) and not (sign_of(x) == 0 and sign_of(y) == 0)
    return acb(arb.atan2(acb(y).real, acb(x).real)) if is_proper else UNDEFINED


DIRECT = "sin cos tan cot sec csc sinh cosh tanh coth sech csch exp log erf erfc erfi digamma"
_INVERSES = {"acot": "atan", "asec": "acos", "acsc": "asin"}
OPERATIONS: dict[Any, Callable[..., Any]] = {
    getattr(sp, name): _method(name)
    for name in [*DIRECT.split(), *_INVERSES.values(), "asinh", "acosh", "atanh"]
}
OPERATIONS |= {
    getattr(sp, name + h): partial(lambda f, x: f(1 / x), _method(inner + h))
    for name, inner in _INVERSES.items()
    for h in ("", "h")
}
OPERATIONS |= {
    sp.Add: lambda *terms: reduce(operator.add, terms),
    sp.Mul: lambda *factors: reduce(operator.mul, factors),
    sp.Pow: _power,
    sp.Abs: lambda x: abs(x) if isinstance(x, fmpq) else acb(abs(x)),
    sp.sign: _sign,
    sp.Heaviside: lambda x, half: {1: fmpq(1), -1: fmpq(0), 0: half, None: UNDEFINED}[sign_of(x)],
    sp.DiracDelta: lambda x, *order: fmpq(0) if sign_of(x) else UNDEFINED,
    sp.floor: _floor,
    sp.ceiling: lambda x: -_floor(-x),
    sp.Max: lambda *values: reduce(_larger, values),
    sp.Min: lambda *values: -reduce(_larger, (-value for value in values)),
    sp.re: lambda x: x if is_real(x) else acb(x.real),
    sp.im: lambda x: fmpq(0) if is_real(x) else acb(x.imag),
    sp.conjugate: lambda x: x if is_real(x) else x.conjugate(),
    sp.arg: lambda x: _angle(acb(acb(x).imag), acb(acb(x).real)),
    sp.atan2: _angle,
    sp.KroneckerDelta: lambda a, b: {True: fmpq(1), False: fmpq(0), None: UNDEFINED}[_equal(a, b)],
    sp.gamma: _gamma,
    sp.factorial: lambda x: _gamma(x + 1),
    sp.factorial2: _double_factorial,
    sp.binomial: _binomial,
    sp.RisingFactorial: lambda x, k: acb(x).rising(k),
    sp.loggamma: _method("lgamma"),
    sp.zeta: lambda s, *a: acb(s).zeta(*a) if abs(acb(s)) < 1000 else UNDEFINED,
    sp.sinc: _method("sinc"),
    sp.LambertW: lambda x, k=0: acb(x).lambertw(int(midpoint(fmpq(k)).p)),
    sp.Ei: _method("ei"), sp.Si: _method("si"), sp.Ci: _method("ci"),
    sp.elliptic_k: _method("elliptic_k"),
    sp.elliptic_e: lambda m, *more: UNDEFINED if more else acb(m).elliptic_e(),
    sp.polylog: _moderate(acb.polylog), sp.polygamma: _moderate(acb.polygamma),
    sp.besselj: _moderate(acb.bessel_j), sp.besseli: _moderate(acb.bessel_i),
    sp.bessely: _moderate(acb.bessel_y), sp.besselk: _moderate(acb.bessel_k),
    sp.laguerre: _moderate(acb.laguerre_l), sp.hermite: _moderate(acb.hermite_h),
    sp.legendre: _moderate(acb.legendre_p),
    sp.hyper: lambda above, below, z: acb(z).hypgeom(list(above), list(below)),
    Provided: lambda value, margin: value if sign_of(margin) == 1 else UNDEFINED,
    LogMean: lambda a, b: b * acb(a / b).log().hypgeom_1f1(1, 2),
    AtanhTail: lambda k, u: acb(u).hypgeom_2f1(1, k + fmpq(1, 2), k + fmpq(3, 2)) / (2 * k + 1),
    sp.Gt: _comparison(operator.gt), sp.Ge: _comparison(operator.ge),
    sp.Lt: _comparison(operator.lt), sp.Le: _comparison(operator.le),
    sp.Eq: _equal, sp.Ne: lambda a, b: _negation(_equal(a, b)),
    sp.And: _conjunction, sp.Not: _negation,
    sp.Or: lambda *values: _negation(_conjunction(*map(_negation, values))),
    sp.Piecewise: _piecewise,
}  # fmt: skip
CONSTANTS: dict[Any, Callable[[], Any]] = {
    sp.pi: acb.pi, sp.E: lambda: acb(arb.const_e()), sp.I: lambda: acb(0, 1),
    sp.EulerGamma: lambda: acb(arb.const_euler()), sp.Catalan: lambda: acb(arb.const_catalan()),
    sp.GoldenRatio: lambda: (1 + acb(5).sqrt()) / 2, sp.true: lambda: True, sp.false: lambda: False,
    sp.nan: lambda: UNDEFINED, sp.zoo: lambda: UNDEFINED,
}  # fmt: skip
