"""The error functions, the gamma functions and the dilogarithm for the ball machine.

Equation numbers are those of the NIST Digital Library of Mathematical Functions (DLMF).
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from qsymb.codegen.tables.algebraic import (
    NAN,
    UNKNOWN,
    absolute,
    case,
    count_down,
    is_whole,
    is_within,
    is_zero,
    larger,
    parity,
    reciprocal,
    smaller,
    sqrt,
    whole_power,
)
from qsymb.codegen.tables.assembler import Assembler, Operand, Value, shared
from qsymb.codegen.tables.elementary import exp, log, log1p, n_terms, pi, sin

# The gamma functions stop at this accuracy, as the cost of Bernoulli numbers grows fast.
MOST_GAMMA_BITS = 2560
BITS_PER_BERNOULLI = 8
N_BERNOULLI = 160
# Whole numbers up to 2 to this power have exact factorials, and may be orders of polygamma.
MOST_FACTORIAL = 12
MOST_NEWTON_STEPS = 24


def _is_narrow(x: Value) -> Value:
    """Whether the radius is below 1, so that the midpoint tells how long a series will be."""
    return is_within(x - x.mid(), 0)


def _side(x: Value) -> Value:
    return x.mid().choose(1, -1)


@shared
def _erf_slope(x: Value) -> Value:
    return exp(-(x * x)) * reciprocal(sqrt(pi(x.assembler))) * 2


@shared
def _near_erf(x: Value) -> Value:
    """Return erf x = erf′(x) x Σ_j (2x²)ʲ/(2j + 1)!!, whose terms are positive: DLMF 7.6.2."""
    asm, ratio = x.assembler, x * x * 2
    result = asm.variable(x + UNKNOWN)
    with asm.if_positive(_is_narrow(x)):
        # The term and the total share their denominator.
        term, total, bottom, odd = (asm.variable(1) for _ in range(4))
        with asm.loop() as end:
            odd.set(odd + 2)
            term.set(term * ratio)
            bottom.set(bottom * odd)
            total.set(total * odd + term)
            with asm.unless_positive(term.size() + asm.bits - total.size()):
                asm.jump(end, (odd - ratio * 2).sign())
        result.set(_erf_slope(x) * x * total.widen(term) * reciprocal(bottom))
    return result


def _is_far(x: Value) -> Value:
    """Whether e^(−x²), and so the least term of the asymptotic series, is below rounding."""
    return x * x - x.assembler.bits * math.log(2)


@shared
def _far_erfc(x: Value) -> Value:
    """Return erfc x for a large x; the series errs by less than its next term: DLMF 7.12.1."""
    asm, inverse = x.assembler, reciprocal(x)
    result = asm.variable(x + UNKNOWN)
    with asm.if_positive(inverse.sign()):
        ratio, last = inverse * inverse * -0.5, smaller(x.mid() * x.mid() * 2, asm.bits * 2)
        term, total, odd = asm.variable(1), asm.variable(0), asm.variable(1)
        with asm.while_positive(lambda: term.size() + asm.bits) as end:
            total.set(total + term)
            term.set(term * ratio * odd)
            odd.set(odd + 2)
            asm.jump(end, odd - last.mid())
        result.set(_erf_slope(x) * inverse * total.widen(term) * 0.5)
    return result


@shared
def erf(x: Value) -> Value:
    result = x.assembler.variable(0)
    with x.assembler.block() as end:
        with case(_is_far(x), end):
            result.set((1 - _far_erfc(absolute(x))) * _side(x))
        result.set(_near_erf(x))
    return result


@shared
def erfc(x: Value) -> Value:
    asm = x.assembler
    result, cancelling = asm.variable(0), asm.variable(0)
    with asm.block() as end:
        with asm.if_positive(x):
            with case(_is_far(x), end):
                result.set(_far_erfc(x))
            cancelling.set((x * x * (1 / math.log(2))).floor())
        with asm.more_bits(cancelling):
            result.set(1 - erf(x))
    return result


@shared
def erfinv(y: Value) -> Value:
    """Return the inverse of erf by Newton's method, whose last step bounds its error."""
    asm, height = y.assembler, absolute(y)
    gap = 1 - height
    result, is_tail = asm.variable(gap.choose(UNKNOWN, NAN)), height - 0.5
    with asm.if_positive(gap.sign()):
        x, step = asm.variable(0), asm.variable(0)
        with asm.if_positive(is_tail):
            depth = -log(gap.mid())
            x.set(sqrt(depth - log1p(depth * math.pi) * 0.5).mid())
        with asm.block() as end, count_down(asm, asm.value(MOST_NEWTON_STEPS)):
            x.set((x + step).mid())
            with asm.block() as found:
                with case(is_tail, found):
                    step.set(erfc(x) - gap)
                step.set(height - erf(x))
            step.set(step * reciprocal(_erf_slope(x)))
            with asm.unless_positive(absolute(step.sign())):
                asm.jump(end)
        # The slope then changes by less than a factor 2 within two steps.
        with asm.if_positive(is_within(step * (absolute(x) + 1), -3)):
            result.set(x.widen(step * 2) * _side(y))
    return result


@shared
def _bernoulli(asm: Assembler, n: Value) -> Value:
    """Return b_n = B_2n/(2n)!, from Euler's identity (2n + 1) b_n = −Σ b_k b_(n−k)."""
    numbers = asm.array(N_BERNOULLI + 1)
    known, known_bits = asm.lasting("Bernoulli numbers"), asm.lasting("bits of Bernoulli numbers")
    with asm.if_positive(asm.bits - known_bits):
        known_bits.set(asm.bits)
        known.set(1)
        numbers[1] = reciprocal(asm.value(12))
    # A number made now would spoil those that have more bits.
    more = known_bits - asm.bits
    with asm.if_positive(n - known), asm.more_bits(more), count_down(asm, n - known):
        total, following = asm.variable(0), known + 1
        with count_down(asm, known) as k:
            total.set(total - numbers[k] * numbers[following - k])
        numbers[following] = total * reciprocal(following * 2 + 1)
        known.set(following)
    return numbers[n]


@shared
def _stirling_series(order: Value, inverse: Value) -> Value:
    """Return Σ_k b_k (2k + order − 1)!/((order + 1)! z^(2k − 2)) from k = 1, given 1/z > 0.

    It errs by less than its next term, for log Γ (order −1; DLMF 5.11.1) and for each of its
    derivatives, as the remainder in the Euler–Maclaurin formula keeps its sign.
    """
    asm, square = order.assembler, inverse * inverse
    last = smaller((asm.bits * (1 / BITS_PER_BERNOULLI)).floor(), N_BERNOULLI)
    total = asm.variable(asm.value(0).widen(_bernoulli(asm, last)))
    with count_down(asm, last - 1) as k:
        factor = k * 2 + order
        total.set(total * square * (factor * (factor + 1)) + _bernoulli(asm, k))
    return total


@contextmanager
def _gamma_bits(asm: Assembler) -> Iterator[None]:
    with asm.more_bits(smaller(MOST_GAMMA_BITS - asm.bits, 0)):
        yield


def _shift(x: Value, beyond: Operand) -> Value:
    """Return how many steps take x to where Stirling's series has the working bits."""
    bits = x.assembler.bits
    # Once the Bernoulli numbers have run out, only a larger argument gives more bits.
    shortage = larger((bits * (1 / (BITS_PER_BERNOULLI * N_BERNOULLI))).mid(), 1)
    return larger((bits * 0.25 * shortage * shortage * shortage + beyond - x).floor(), 0)


@shared
def _factorial(n: Value) -> Value:
    product = n.assembler.variable(1)
    with n.assembler.if_positive(n), count_down(n.assembler, n) as k:
        product.set(product * k)
    return product


def _is_small_whole(x: Value) -> Value:
    return is_within(x, MOST_FACTORIAL).choose(is_whole(x), 0)


@shared
def _gamma_parts(x: Value) -> tuple[Value, Value, Value]:
    """Return (l, a, b) with Γ(x) = eˡ a/b, for a midpoint > −1."""
    asm = x.assembler
    exponent, top, bottom = asm.variable(0), asm.variable(1), asm.variable(1)
    with asm.block() as end:
        with asm.if_positive(x), case(_is_small_whole(x), end):
            top.set(_factorial(x - 1))
        with _gamma_bits(asm):
            z = asm.variable(x)
            with asm.if_positive(steps := _shift(x, 0)), count_down(asm, steps):
                bottom.set(bottom * z)
                z.set(z + 1)
            inverse = reciprocal(z)
            series = _stirling_series(asm.value(-1), inverse) * inverse
            exponent.set((z - 0.5) * log(z) - z + log(pi(asm) * 2) * 0.5 + series)
    return exponent, top, bottom


@shared
def _gamma_fraction(x: Value) -> tuple[Value, Value, Value]:
    """Return the same for any x, by Γ(x) Γ(1 − x) = π/sin πx. At a pole b is exactly 0."""
    asm = x.assembler
    is_reflected = -0.5 - x
    argument = asm.variable(x)
    with asm.if_positive(is_reflected):
        argument.set(1 - x)
    exponent, top, bottom = map(asm.variable, _gamma_parts(argument))
    with asm.if_positive(is_reflected):
        # A huge x is whole already, and adding ½ would round it.
        nearest = is_whole(x).choose(x, (x + 0.5).floor())
        below = top * sin(pi(asm) * (x - nearest)) * parity(nearest)
        exponent.set(is_zero(below).choose(0, -exponent))
        top.set(bottom * pi(asm))
        bottom.set(below)
    return exponent, top, bottom


def gamma(x: Value) -> Value:
    exponent, top, bottom = _gamma_fraction(x)
    return exp(exponent) * top * reciprocal(bottom)


def rgamma(x: Value) -> Value:
    exponent, top, bottom = _gamma_fraction(x)
    return exp(-exponent) * bottom * reciprocal(top)


@shared
def loggamma(x: Value) -> Value:
    result = x.assembler.variable(x.choose(0, NAN))
    with x.assembler.if_positive(x.sign()):
        exponent, top, bottom = _gamma_parts(x)
        result.set(exponent + log(top * reciprocal(bottom)))
    return result


@shared
def _hurwitz(n: Value, x: Value) -> Value:
    """Return (−1)ⁿ⁺¹ ψ⁽ⁿ⁾(x) = n! Σ_j (x + j)^(−n−1), for a midpoint > −1: DLMF 5.15.8."""
    asm = x.assembler
    with _gamma_bits(asm):
        z, top, bottom, power = asm.variable(x), asm.variable(0), asm.variable(1), n + 1
        with asm.if_positive(steps := _shift(x, n * 3)), count_down(asm, steps):
            term = whole_power(z, power)
            top.set(top * term + bottom)
            bottom.set(bottom * term)
            z.set(z + 1)
        inverse = reciprocal(z) * z.choose(1, UNKNOWN)
        series = (_stirling_series(n, inverse) * inverse * power + 0.5) * inverse
        integral = asm.variable(0)
        with asm.block() as end:
            with case(n, end):
                integral.set(reciprocal(n))
            integral.set(-log(z))
        total = top * reciprocal(bottom) + (integral + series) * whole_power(inverse, n)
    return total * _factorial(n)


@shared
def polygamma(n: Value, x: Value) -> Value:
    """Return ψ⁽ⁿ⁾(x). By DLMF 5.15.6, ψ⁽ⁿ⁾(x) − (−1)ⁿ ψ⁽ⁿ⁾(1 − x) has the period 1."""
    asm = x.assembler
    result = asm.variable(n + x + UNKNOWN)
    with asm.block() as end, asm.if_positive(_is_small_whole(n)), asm.if_positive(n + 1):
        sign, whole = parity(n), x.floor()
        with case(x + 0.5, end):
            result.set(_hurwitz(n, x) * -sign)
        mirrored = _hurwitz(n, whole + 1 - x) - _hurwitz(n, 1 - x)
        result.set(mirrored - _hurwitz(n, x - whole) * sign)
    return result


@shared
def _dilog_series(x: Value) -> Value:
    """Return Σ xⁿ/n², for |x| up to about ½."""
    asm = x.assembler
    top, bottom = asm.variable(asm.value(0).widen(1)), asm.variable(1)
    with count_down(asm, n_terms(larger(-x.size(), 1))) as n:
        square = n * n
        top.set(bottom + top * x * square)
        bottom.set(bottom * square)
    return (1 - x * x).choose(x * top * reciprocal(bottom), UNKNOWN)


@shared
def dilog(x: Value) -> Value:
    """Return Li₂(x) for x ≤ 1, through x/(x − 1) and 1 − x: DLMF 25.12.3 and 25.12.6."""
    asm, is_negative = x.assembler, -x
    y, gap, result = asm.variable(x), asm.variable(1 - x), asm.variable(0)
    with asm.if_positive(is_negative):
        gap.set(reciprocal(gap))
        y.set(is_negative * gap)
    with asm.block() as end:
        with case(y - 0.5, end):
            logs = is_zero(gap).choose(0, log(y) * log(gap))
            result.set(pi(asm) * pi(asm) * reciprocal(asm.value(6)) - logs - _dilog_series(gap))
        result.set(_dilog_series(y))
    with asm.if_positive(is_negative):
        logarithm = log1p(is_negative)
        result.set(logarithm * logarithm * -0.5 - result)
    return result
