"""The smooth functions and their derivatives of any order, in elementary operations and in balls.

Each is a polynomial where its closed form cancels, and the closed form elsewhere.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from math import comb, factorial, perm

import numpy as np
import sympy as sp
from flint import arb

from qsymb.codegen.graph.nodes import Node, Operand

NEGLIGIBLE = 2.0**-56
# The function "exptail" is called on smaller arguments only.
EXP_TAIL_RADIUS = Fraction(1, 64)


def polynomial(coefficients: Sequence[Operand], x: Node) -> Node:
    """Return Σ c_n xⁿ. A long one is split into even and odd powers, which run side by side."""
    if len(coefficients) > 8:
        return _horner(coefficients[::2], x * x) + x * _horner(coefficients[1::2], x * x)
    return _horner(coefficients, x)


def _horner(coefficients: Sequence[Operand], x: Node) -> Node:
    total = x.graph.zero
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def economised(term: Callable[[int], Fraction], radius: float) -> list[float]:
    """Return a short polynomial that is Σ term(n) xⁿ to rounding error on |x| ≤ radius."""
    series = np.array([float(term(n)) for n in range(100)])
    powers = radius ** np.arange(len(series))
    sizes = np.abs(series * powers)
    # The function can be far below its first term at one end, so leave two bits to spare.
    small = NEGLIGIBLE * sizes[sizes > 0][0] / 4
    length = np.flatnonzero(sizes > small / 16)[-1] + 1
    chebyshev = np.polynomial.chebyshev.poly2cheb((series * powers)[:length])
    kept = np.flatnonzero(np.abs(chebyshev) > small)[-1] + 1
    chebyshev[:kept] = 0
    dropped = np.zeros(length)
    tail = np.polynomial.chebyshev.cheb2poly(chebyshev)
    dropped[1 : len(tail)] = tail[1:]
    return (series[:kept] - dropped[:kept] / powers[:kept]).tolist()


@lru_cache(maxsize=64)
def weight_polynomial(i: int, j: int) -> tuple[int, ...]:
    """Return the coefficients of P(s) = s(s−1)…(s−i+1) · (1−s)(−s)…(2−s−j), lowest first."""
    s = sp.Dummy()
    product = sp.prod([s - n for n in range(i)] + [1 - s - n for n in range(j)])
    return tuple(int(c) for c in reversed(sp.Poly(product, s).all_coeffs()))


@lru_cache(maxsize=64)
def _weight_series(weight: tuple[int, ...], radius: int) -> list[float]:
    """Return ∫₀¹ P(s) e^(sl) ds as a polynomial in l."""
    return economised(
        lambda n: (
            sum(Fraction(c, (n + k + 1) * factorial(n)) for k, c in enumerate(weight)) + Fraction(0)
        ),
        radius,
    )


def log_mean_partials(value: Node, a: Node, b: Node) -> tuple[Node, Node]:
    i, j = value.detail
    return a.call("logmean", b, detail=(i + 1, j)), a.call("logmean", b, detail=(i, j + 1))


def _log_ratio(a: Node, b: Node) -> Node:
    """Return log(a/b) to full relative accuracy, for a and b of equal sign."""
    grows = abs(b) <= abs(a)
    excess = abs(a - b) / grows.select(abs(b), abs(a))
    size = excess.call("log1p")
    overflowed = abs(a).call("log") - abs(b).call("log")
    value = (excess < 1e300).select(grows.select(size, -size), overflowed)
    if a.graph.nonnegative.issuperset((a, b)):
        return value
    return (((a < 0) & (b > 0)) | ((a > 0) & (b < 0))).select(a.graph.nan, value)


def _ends(weight: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return the derivatives of P at 0 and at 1, which integration by parts leaves."""
    at_one = [sum(c * perm(n, k) for n, c in enumerate(weight)) for k in range(len(weight))]
    return [c * factorial(k) for k, c in enumerate(weight)], at_one


def by_parts(weight: Sequence[int], a: Node, b: Node, log: Node) -> Node:
    """Return ∫₀¹ P(s) aˢ b¹⁻ˢ ds from log = log(a/b)."""
    (at_zero, at_one), step = _ends(weight), 1 / log
    return (a * _horner(at_one, -step) - b * _horner(at_zero, -step)) * step


def _over_powers(order: tuple[int, int], a: Node, b: Node, integral: Node) -> Node:
    for operand, count in zip((a, b), order, strict=True):
        for _ in range(count):
            integral = integral * (1 / operand)
    return integral


def log_mean(order: tuple[int, int], a: Node, b: Node) -> Node:
    """Return ∂_aⁱ ∂_bʲ of the log mean: a⁻ⁱ b⁻ʲ ∫₀¹ P(s) aˢ b¹⁻ˢ ds, P a `weight_polynomial`."""
    i, j = order
    log = _log_ratio(a, b)
    if order == (0, 0):
        return a.equals(b).select(a, (a - b) / log)
    # All orders with the same P up to its sign share one integral.
    sign = 1 if weight_polynomial(i, j)[-1] > 0 else -1
    weight = tuple(sign * c for c in weight_polynomial(i, j))
    radius = 1 if i + j == 1 else 2 if i + j <= 3 else 4
    near = b * polynomial(_weight_series(weight, radius), log)
    value = _over_powers(order, a, b, (abs(log) < radius).select(near, by_parts(weight, a, b, log)))
    at_zero, at_one = _ends(weight)
    for count, vanishing, other, ends, side in ((i, a, b, at_zero, 1), (j, b, a, at_one, -1)):
        if count:
            # The first term of the integral that is left decides the sign of the infinity.
            power = next(k for k, end in enumerate(ends) if end)
            direction = 1 if ends[power] * side**power > 0 else -1
            pole = direction * a.graph.infinity * other.call("sign") ** (i + j + 1)
            value = vanishing.equals(0).select(pole, value)
    return sign * value


def _integral_near(weight: Sequence[int], l: Node) -> Node:
    """Return ∫₀¹ P(s) e^(sl) ds, from the tails E_n(l) = Σ_j lʲ/(j + n)! of the exponential.

    With P(s) = Σ p_n (1 − s)ⁿ/n!, it is Σ p_n E_(n+1), and E_n = 1/n! + l·E_(n+1).
    """
    at_one = _ends(weight)[1]
    tail, total = l.call("exptail", detail=(len(at_one),)), l.graph.zero
    for n in reversed(range(len(at_one))):
        total, tail = total + (-1) ** n * at_one[n] * tail, Fraction(1, factorial(n)) + l * tail
    return total


def log_mean_exactly(order: tuple[int, int], a: Node, b: Node) -> Node:
    """Return what `log_mean` does, by identities alone. A pole is NaN, as any division by 0 is."""
    weight, log = weight_polynomial(*order), (a / b).call("log")
    is_near = abs(log).call("estimate") < EXP_TAIL_RADIUS
    integral = is_near.select(b * _integral_near(weight, log), by_parts(weight, a, b, log))
    return _over_powers(order, a, b, (a * b).equals(0).select(0, integral))


def exp_tail_ball(order: tuple[int], x: arb) -> arb:
    return x.hypgeom_1f1(1, order[0] + 1) / factorial(order[0])


def atanh_tail_partials(value: Node, u: Node) -> tuple[Node]:
    k, m = value.detail
    return (u.call("atanhtail", detail=(k, m + 1)),)


def tail_coefficient(order: tuple[int, int], n: int) -> Fraction:
    k, m = order
    return Fraction(perm(n + m, m), 2 * (n + m + k) + 1)


@lru_cache(maxsize=64)
def _tail_series(k: int, m: int, radius: float) -> list[float]:
    return economised(lambda n: tail_coefficient((k, m), n), radius)


def _tail_radius(order: tuple[int, int]) -> float:
    return 0.25 if sum(order) <= 2 else 0.5


def atanh_tail(order: tuple[int, int], u: Node) -> Node:
    """Return the m-th derivative of T_k(u) = Σ_j uʲ/(2j + 2k + 1), for any u ≤ 1."""
    k, m = order
    if u.op == "mul" and u.args[0] is u.args[1]:
        root = abs(u.args[0])
        gap = (1 - root) * (1 + root)
    else:
        root, gap = abs(u).call("sqrt"), 1 - u
    # (1 + r)/(1 − r) = (1 + r)²/(1 − u) keeps the rounding of the root away from the pole.
    far = ((1 + root) ** 2 / gap).call("log") * 0.5
    if u not in u.graph.nonnegative:
        far = (u < 0).select(root.call("atan"), far)
    far = far * root * abs(1 / u)
    for n in range(k):
        far = (far - Fraction(1, 2 * n + 1)) * (1 / u)
    for n in range(m):
        far = (factorial(n) * (1 / gap) ** (n + 1) - (2 * (k + n) + 1) * far) * (0.5 * (1 / u))
    if m:
        far = gap.equals(0).select(u.graph.infinity, far)
    radius = _tail_radius(order)
    return (abs(u) < radius).select(polynomial(_tail_series(k, m, radius), u), far)


def atanh_tail_ball(order: tuple[int, int], u: arb) -> arb:
    k, m = order
    half = arb(k + m + 0.5)
    if abs(u) < 0.125:
        return factorial(m) / (2 * half) * u.hypgeom_2f1(m + 1, half, half + 1)
    root = abs(u).sqrt()
    return tail_from_first(order, u, (root.atan() if u < 0 else root.atanh()) / root)


def tail_from_first[Real: (Node, arb)](
    order: tuple[int, int], u: Real, value: Real, inverse: Callable[[Real], Real] = lambda x: 1 / x
) -> Real:
    """Return the m-th derivative of T_k from the `value` of T_0, for balls or nodes."""
    k, m = order
    for n in range(k):
        value = ((2 * n + 1) * value - 1) * inverse(u) / (2 * n + 1)
    for n in range(m):
        pole = factorial(n) * inverse(1 - u) ** (n + 1)
        value = (pole - (2 * (k + n) + 1) * value) * inverse(u) / 2
    return value


def growth_of_error(node: Node) -> Node:
    """Return how many times its `roundings` a function may lose, since its closed form cancels."""
    graph = node.graph
    if node.op not in ("logmean", "atanhtail") or not any(node.detail):
        return graph.one
    order = sum(node.detail)
    if node.op == "logmean":
        return graph.node(max(3, 4 ** (order - 1)))
    # Each step from T_0 subtracts a first term and divides by u.
    radius = _tail_radius(node.detail)
    steps = 2 * (2 * order + 1) * comb(order, node.detail[1]) / radius**order
    return (abs(node.args[0]) < radius).select(2, steps)


def dilog(_: None, x: Node) -> Node:
    """Return Li₂(x) for x ≤ 1, by reflection to [−1, ½] and the Bernoulli series in log(1 − x)."""
    inverted, reflected = x < -1, x > 0.5
    z = -(-inverted.select(1 / x, reflected.select(1 - x, x))).call("log1p")
    odd = [float(sp.bernoulli(2 * n) / factorial(2 * n + 1)) for n in range(10)]
    series = z * (_horner(odd, z * z) - z / 4)
    zeta = np.pi**2 / 6
    logs = x.equals(1).select(0, z * (1 - x).call("log"))
    below = -zeta - (-x).call("log") ** 2 / 2 - series
    return inverted.select(below, reflected.select(zeta + logs - series, series))
