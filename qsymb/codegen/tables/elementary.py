"""The exponential, the logarithm and the circular functions for the ball machine.

Each series is summed backwards as one fraction, so that it needs one division. It starts from a
ball that holds all the later terms, so its truncation is in the radius however many terms it has.
"""

import math
import operator
from fractions import Fraction
from functools import reduce

from flint import arb, ctx

from qsymb.codegen.accuracy.settling import MOST_BITS
from qsymb.codegen.tables.algebraic import (
    NAN,
    UNKNOWN,
    absolute,
    case,
    count_down,
    floor,
    is_not_finite,
    is_whole,
    is_within,
    is_zero,
    larger,
    parity,
    reciprocal,
    sqrt,
    whole_power,
)
from qsymb.codegen.tables.assembler import DOUBLE_BITS, Assembler, Value, shared
from qsymb.codegen.tables.table import MOST_EXPONENT

# An argument is halved until it is below 2^−h, with h this many times the root of the working bits.
HALVINGS = 0.6
# Below 2 to these powers a series is quicker than the general way, which would also lose bits.
SMALL_LOGARITHM, SMALL_ANGLE, SMALL_TAIL = -8, -4, -4
# Up to 2 to this power, a double of 1/π tells how many half turns an angle has.
MODERATE_ANGLE = 40
# Every whole double is below 2 to this power.
LARGEST_WHOLE_POWER = 1030
SEED_TERMS = 6
PI_DOUBLES = 6


def _halvings(x: Value) -> Value:
    bits = x.assembler.bits
    return larger(x.size() + (bits * bits.inverse_root() * HALVINGS).floor(), 0)


def n_terms(bits_per_term: Value) -> Value:
    return (bits_per_term.assembler.bits * bits_per_term.inverse()).floor() + 1


@shared
def _factorial_series(x: Value, first: int, step: int) -> Value:
    """Return Σ_j xʲ first!/(first + step·j)!, for |x| ≤ 1 and a step of 1 or 2."""
    asm = x.assembler
    top, bottom = asm.variable(asm.value(1).widen(x)), asm.variable(1)
    # The factorials gain about two bits for each of their factors.
    with count_down(asm, n_terms(2 * step - x.size()) * step, step) as k:
        for offset in range(first, first - step, -1):
            bottom.set(bottom * (k + offset if offset else k))
        top.set(bottom + top * x)
    return top * reciprocal(bottom)


def exp_tail(order: int, x: Value) -> Value:
    """Return Σ_j xʲ/(j + order)!, for a small x."""
    asm = x.assembler
    result = asm.variable(x + UNKNOWN)
    with asm.if_positive(is_within(x, 0)):
        result.set(_factorial_series(x, order, 1) * Fraction(1, math.factorial(order)))
    return result


@shared
def _small_expm1(x: Value) -> Value:
    """Return eˣ − 1 for |x| < 1, by the doubling t → t(t + 2)."""
    asm, halvings = x.assembler, _halvings(x)
    small = x * (-halvings).power2()
    result = asm.variable(small * _factorial_series(small, 1, 1))
    with asm.if_positive(halvings), count_down(asm, halvings):
        result.set(result * (result + 2))
    return result


@shared
def exp(x: Value) -> Value:
    asm, squarings = x.assembler, larger(x.size(), 0)
    result = asm.variable(0)
    with asm.block() as end:
        with case(squarings - (MOST_EXPONENT.bit_length() + 3), end):
            result.set((x + MOST_EXPONENT).choose(UNKNOWN, asm.value(-2 * MOST_EXPONENT).power2()))
        result.set(1 + _small_expm1(x * (-squarings).power2()))
        with asm.if_positive(squarings), count_down(asm, squarings):
            result.set(result * result)
    return result


@shared
def expm1(x: Value) -> Value:
    result = x.assembler.variable(0)
    with x.assembler.block() as end:
        with case(is_within(x, 0), end):
            result.set(_small_expm1(x))
        result.set(exp(x) - 1)
    return result


@shared
def _odd_series(u: Value, k: int, m: int) -> Value:
    """Return Σ_n C(n + m, m) uⁿ/(2n + 2m + 2k + 1), or unknown unless |u| < ¼."""
    asm = u.assembler
    result = asm.variable(u + UNKNOWN)
    with asm.if_positive(is_within(u, -2)):
        # After m terms each is below half the one before.
        top, bottom = asm.variable(asm.value(0).widen(1)), asm.variable(1)
        with count_down(asm, (n_terms(-u.size()) + m) * 2, 2) as twice:
            odd = twice + (2 * (m + k) - 1)
            if m:
                top.set(top * (twice + 2 * m))
                bottom.set(bottom * twice)
            top.set(bottom + top * u * odd)
            bottom.set(bottom * odd)
        result.set(top * reciprocal(bottom))
    return result


def _rough_odd_series(u: Value) -> Value:
    total = u.assembler.value(1 / (2 * SEED_TERMS - 1))
    for n in reversed(range(SEED_TERMS - 1)):
        total = total * u + 1 / (2 * n + 1)
    return total


@shared
def _log(x: Value, excess: Value) -> Value:
    """Return log x = y + 2 atanh((x − eʸ)/(x + eʸ)) for a rough y, given x − 1 as well."""
    asm = x.assembler
    result = asm.variable(x.choose(0, NAN))
    with asm.if_positive(x.sign()):
        top, bottom = asm.variable(excess), asm.variable(x + 1)
        with asm.unless_positive(is_within(excess, SMALL_LOGARITHM)):
            size = x.mid().size()
            scaled = x * (-size).power2() * math.sqrt(2)
            z = (scaled - 1) * (scaled + 1).inverse()
            result.set(((size - 0.5) * math.log(2) + z * _rough_odd_series(z * z) * 2).mid())
            power = exp(result)
            top.set(x - power)
            bottom.set(x + power)
        z = top * reciprocal(bottom)
        result.set(result + z * _odd_series(z * z, 0, 0) * 2)
    return result


def log(x: Value) -> Value:
    return _log(x, x - 1)


def log1p(x: Value) -> Value:
    return _log(x + 1, x)


@shared
def power(base: Value, exponent: Value) -> Value:
    asm = base.assembler
    a, b, result = asm.variable(base), asm.variable(exponent), asm.variable(0)
    with asm.unless_positive(is_whole(b)), asm.if_positive(is_whole(b * 2)):
        a.set(sqrt(a))
        b.set(b * 2)
    with asm.block() as end:
        with asm.if_positive(is_within(b, LARGEST_WHOLE_POWER)), case(is_whole(b), end):
            with asm.if_positive(-b):
                a.set(reciprocal(a))
            result.set(whole_power(a, absolute(b)))
        with case(is_zero(a), end):
            result.set(b.choose(0, NAN))
        with case(-a, end):
            # A power of a negative number is real if the exponent turns out to be whole.
            result.set((b - floor(b)).choose(a.choose(UNKNOWN, NAN), UNKNOWN))
        result.set(exp(b * log(a)))
    return result


def _small_sin(x: Value) -> Value:
    return x * _factorial_series(-(x * x), 1, 2)


@shared
def _squared_chord(angle: Value) -> Value:
    """Return w = 2 − 2 cos(angle) = 4 sin²(angle/2), by the doubling w → w(4 − w)."""
    asm, halvings = angle.assembler, _halvings(angle)
    sine = _small_sin(angle * (-1 - halvings).power2())
    result = asm.variable(sine * sine * 4)
    with asm.if_positive(halvings), count_down(asm, halvings):
        result.set(result * (4 - result))
    return result


@shared
def atan(x: Value) -> Value:
    """Return y + atan((x cos y − sin y)/(cos y + x sin y)), for a rough y."""
    asm = x.assembler
    result, z = asm.variable(0), asm.variable(x)
    with asm.unless_positive(is_within(x, SMALL_ANGLE)), asm.unless_positive(is_not_finite(x)):
        # Each step halves the angle of the point (across, x).
        height, across = x.mid(), asm.value(1)
        for _ in range(3):
            square = across * across + height * height
            across = across + square * square.inverse_root()
        slope = height * across.inverse()
        result.set((slope * _rough_odd_series(-(slope * slope)) * 8).mid())
        chord = _squared_chord(result)
        cosine, sine = 2 - chord, sqrt(chord * (4 - chord)) * result.sign()
        z.set((x * cosine - sine) * reciprocal(cosine + x * sine))
    return result + z * _odd_series(-(z * z), 0, 0)


def _pi_in_doubles() -> list[float]:
    """Return doubles whose sum is π, to within the last of them."""
    parts: list[float] = []
    with ctx.workprec(2 * DOUBLE_BITS * PI_DOUBLES):
        for _ in range(PI_DOUBLES + 1):
            parts.append(float(arb.pi() - sum(map(arb, parts))))
    return parts


@shared
def pi(asm: Assembler) -> Value:
    value, known_bits = asm.lasting("pi"), asm.lasting("bits of pi")
    with asm.block() as end, asm.if_positive(asm.bits - known_bits):
        known_bits.set(asm.bits)
        with case(asm.bits - DOUBLE_BITS * PI_DOUBLES, end):
            value.set(atan(asm.value(1)) * 4)
        *parts, rest = _pi_in_doubles()
        value.set(reduce(operator.add, map(asm.value, parts)).widen(2 * rest))
    return value


@shared
def _wave(x: Value, phase: Value) -> Value:
    """Return sin(x + π·phase), from the angle to the nearest zero."""
    asm = x.assembler
    result, sign, angle = asm.variable(x * 0), asm.variable(0), asm.variable(0)

    def take_out(half_turns: Value) -> None:
        whole = (half_turns + (phase + 0.5)).floor()
        sign.set(parity(whole))
        angle.set(x - (whole - phase) * pi(asm))

    with asm.block() as end:
        asm.jump(end, is_not_finite(x))
        result.set(result.widen(1))
        asm.jump(end, x.size() - MOST_BITS)
        with asm.block() as reduced:
            with case(is_within(x, MODERATE_ANGLE), reduced):
                take_out(x * (1 / math.pi))
            with asm.more_bits(x.size()):
                take_out(x * reciprocal(pi(asm)))
        with case(is_within(angle, SMALL_ANGLE), end):
            result.set(sign * _small_sin(angle))
        with asm.if_positive(is_within(angle, 3)):
            result.set(sign * (1 - _squared_chord(pi(asm) * 0.5 - angle) * 0.5))
    return result


def sin(x: Value) -> Value:
    return _wave(x, x.assembler.value(0))


def cos(x: Value) -> Value:
    return is_zero(x).choose(1, _wave(x, x.assembler.value(0.5)))


@shared
def _first_tail(u: Value) -> Value:
    """Return atanh(√u)/√u, which is atan(√−u)/√−u for a negative u."""
    asm, root = u.assembler, sqrt(absolute(u))
    angle = asm.variable(0)
    with asm.block() as end:
        with case(-u, end):
            angle.set(atan(root))
        angle.set(log((root + 1) * (root + 1) * reciprocal(1 - u)) * 0.5)
    return angle * reciprocal(root)


@shared
def atanh_tail(k: int, m: int, u: Value) -> Value:
    """Return the m-th derivative of T_k(u) = Σ_j uʲ/(2j + 2k + 1), for u < 1.

    Away from 0 it follows from T_0, by u T_(k+1) = T_k − 1/(2k + 1) and by
    2u T_k′ = 1/(1 − u) − (2k + 1) T_k.
    """
    asm = u.assembler
    result = asm.variable(0)
    with asm.block() as end:
        with case(is_within(u, SMALL_TAIL), end):
            result.set(_odd_series(u, k, m) * math.factorial(m))
        result.set(_first_tail(u))
        if k or m:
            inverse = reciprocal(u)
        for n in range(k):
            result.set((result - Fraction(1, 2 * n + 1)) * inverse)
        for n in range(m):
            if n == 0:
                pole = over_gap = reciprocal(1 - u)
            else:
                pole = pole * over_gap * n
            result.set((pole - result * (2 * (k + n) + 1)) * inverse * 0.5)
    return result
