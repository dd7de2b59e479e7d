"""The arithmetic of `tables/table.py` in TensorFlow operations, on several points at once.

A midpoint is Σ digits[k]·BASE^(exponent − k). Digits are signed and at most about BASE/2, so no
carry runs far and the first digit has the sign of the whole (Avizienis's signed digits). Radii are
kept as logarithms to base 2, rounded up. Each tensor has one row, or *lane*, for each point.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from qsymb.codegen.tables.table import MOST_EXPONENT, SIZE_OF_NAN, SIZE_OF_UNKNOWN, SIZE_OF_ZERO

# With this many bits, 500 products of two digits have an exact sum in a double.
DIGIT_BITS = 23
BASE = 2.0**DIGIT_BITS
# Places before a result for its carries, and after it for what cancellation brings up.
MARGIN = 2
# The digits that a double can span, and those of a factor that one round of a product takes.
DOUBLE_DIGITS, BLOCK = 4, 8
# Stand-ins for log 0 and for the radii of unknown and NaN. In a sum, each outweighs those before.
LOG_ZERO, UNKNOWN, NAN = -(2.0**60), 2.0**64, 2.0**80
# The layout of a double.
FRACTION_BITS, LEAST_POWER, INFINITE_FIELD = 52, -1074, 2047


class Ball(NamedTuple):
    """`lead` is the midpoint over BASE^exponent, and `size` bounds its logarithm from above.

    All digits from `length` on are 0. Each field but `digits` is one column.
    """

    exponent: tf.Tensor
    lead: tf.Tensor
    size: tf.Tensor
    length: tf.Tensor
    radius: tf.Tensor
    digits: tf.Tensor

    @staticmethod
    def of(register: tf.Tensor) -> Ball:
        return Ball(*tf.split(register, [1, 1, 1, 1, 1, -1], axis=1))

    def register(self) -> tf.Tensor:
        return tf.concat(list(self), 1)


class Raw(NamedTuple):
    """A result before its carries. Its radius is the sum of those in the columns of `radii`."""

    exponent: tf.Tensor
    radii: tf.Tensor
    digits: tf.Tensor


class Number(NamedTuple):
    """A ball around value·2^power, for a value that is whole and below 2^53."""

    value: tf.Tensor
    power: tf.Tensor
    radius: tf.Tensor


def zero_register(n_digits: int) -> np.ndarray:
    return np.array([LOG_ZERO, 0, LOG_ZERO, 0, LOG_ZERO, *[0] * n_digits])


def digits_for(bits: tf.Tensor | int) -> tf.Tensor | float:
    """Return the places that a product needs, to be exact whenever it fits the bits."""
    return (bits + 0.5) // DIGIT_BITS + 4


def _where(test: tf.Tensor, a: tf.Tensor | float, b: tf.Tensor | float) -> tf.Tensor:
    return tf.where(test, tf.convert_to_tensor(a, tf.float64), tf.convert_to_tensor(b, tf.float64))


def _places(digits: tf.Tensor) -> np.ndarray:
    return np.arange(float(digits.shape[1]))


def _power_of_two(whole: tf.Tensor) -> tf.Tensor:
    field = tf.cast(tf.clip_by_value(whole, -1000, 1000), tf.int64) + INFINITE_FIELD // 2
    return tf.bitcast(field * 2**FRACTION_BITS, tf.float64)


def _slack(logarithm: tf.Tensor) -> tf.Tensor:
    """Return more than the rounding error of a logarithm."""
    return tf.abs(logarithm) * 2.0**-50 + 2.0**-36


def _log_of_sum(logarithms: tf.Tensor) -> tf.Tensor:
    """Return a radius that is at least the sum of those in some columns."""
    terms = tf.split(logarithms, logarithms.shape[1], axis=1)
    most = reduce(tf.maximum, terms)
    shares = (tf.exp(tf.maximum(term - most, -64.0) * math.log(2)) for term in terms)
    total = most + tf.math.log(reduce(tf.add, shares)) / math.log(2) + _slack(most)
    finite = _where(most < LOG_ZERO / 2, LOG_ZERO, tf.maximum(total, -MOST_EXPONENT))
    return _where(most > NAN / 2, NAN, _where(most > 2 * MOST_EXPONENT, UNKNOWN, finite))


def _shifted(digits: tf.Tensor, by: tf.Tensor, count: int) -> tf.Tensor:
    """Return `count` digits, from `by` places before the first of these."""
    lanes, length = digits.shape
    places = np.arange(count, dtype=np.int32) - tf.cast(tf.minimum(by, count), tf.int32)
    starts = np.arange(lanes, dtype=np.int32)[:, None] * length
    found = tf.gather(tf.reshape(digits, [-1]), starts + tf.clip_by_value(places, 0, length - 1))
    return _where((places >= 0) & (places < length), found, 0)


def _first(test: tf.Tensor, values: tf.Tensor | np.ndarray, otherwise: float) -> tf.Tensor:
    """Return the least of the values at which a test holds."""
    return tf.reduce_min(_where(test, values, otherwise), 1, keepdims=True)


def normalised(raw: Raw) -> Ball:
    digits, places = raw.digits, _places(raw.digits)
    width, count = len(places), len(places) - 2 * MARGIN
    # Two rounds leave a digit only just over half the base, which does no harm.
    for _ in range(2):
        carries = tf.floor(digits / BASE + 0.5)
        digits = (digits - carries * BASE) + tf.pad(carries[:, 1:], [[0, 0], [0, 1]])
    first = _first(digits != 0, places, width)
    length = 1 - _first(digits != 0, -places, 0) - first
    exponent = raw.exponent - first
    top = exponent * DIGIT_BITS
    is_zero, is_far = length < 0, tf.abs(top) > MOST_EXPONENT + 2 * DIGIT_BITS
    lost = _where(length > count, top - (count - 1) * DIGIT_BITS, LOG_ZERO)
    lost = _where(is_far & ~is_zero, _where(top > 0, UNKNOWN, -MOST_EXPONENT), lost)
    is_zero |= is_far
    digits = _shifted(digits, _where(is_zero, count, -first), count)
    d0, d1, d2, d3 = tf.split(digits[:, :DOUBLE_DIGITS], DOUBLE_DIGITS, axis=1)
    lead = (d0 + d1 / BASE) + (d2 + d3 / BASE) / BASE**2
    size = top + tf.math.log(tf.abs(lead)) / math.log(2) + _slack(top)
    return Ball(
        _where(is_zero, LOG_ZERO, exponent),
        lead,
        _where(is_zero, LOG_ZERO, size),
        _where(is_zero, 0, tf.minimum(length, count)),
        _log_of_sum(tf.concat([raw.radii, lost], 1)),
        digits,
    )


def _raw(exponent: tf.Tensor, digits: tf.Tensor, *radii: tf.Tensor) -> Raw:
    """All branches of a switch must give one shape, so there are always four radii."""
    unused = [tf.zeros_like(exponent) + LOG_ZERO] * (4 - len(radii))
    return Raw(exponent, tf.concat([*radii, *unused], 1), digits)


def _width(ball: Ball) -> int:
    return ball.digits.shape[1] + 2 * MARGIN


def add(a: Ball, b: Ball, subtracts: tf.Tensor) -> Raw:
    top, width = tf.maximum(a.exponent, b.exponent) + MARGIN, _width(a)
    first, second = (_shifted(x.digits, top - x.exponent, width) for x in (a, b))
    a_is_cut, b_is_cut = ((x.length > 0) & (top - x.exponent + x.length > width) for x in (a, b))
    lost = _where(a_is_cut | b_is_cut, (top - (width - 1)) * DIGIT_BITS, LOG_ZERO)
    return _raw(top, first + _where(subtracts, -1, 1) * second, a.radius, b.radius, lost)


def multiply(a: Ball, b: Ball, bits: tf.Tensor) -> Raw:
    """Return a product by long multiplication, of as many columns as the bits need."""
    width, places = _width(a), digits_for(bits)
    padded = tf.pad(a.digits, [[0, 0], [MARGIN + BLOCK, MARGIN]])
    factors = tf.pad(b.digits, [[0, 0], [0, BLOCK]])

    def block(start: tf.Tensor, moved: tf.Tensor, total: tf.Tensor) -> list[tf.Tensor]:
        some = tf.gather(factors, start + tf.range(BLOCK), axis=1)
        for k in range(BLOCK):
            total += some[:, k : k + 1] * moved[:, BLOCK - k : BLOCK - k + width]
        return [start + BLOCK, tf.pad(moved[:, :-BLOCK], [[0, 0], [BLOCK, 0]]), total]

    stop = tf.cast(tf.reduce_max(tf.minimum(b.length, places)), tf.int32)
    start = [0, padded, tf.zeros_like(padded[:, BLOCK:])]
    *_, total = tf.while_loop(lambda k, *_: k < stop, block, start)
    top = a.exponent + b.exponent
    # A column has fewer than `width` products, each about BASE²/4 at most.
    lost = (top - places + 2) * DIGIT_BITS + math.log2(width)
    lost = _where(a.length + b.length - 1 > places, lost, LOG_ZERO)
    spread = a.size + b.radius, a.radius + b.size, a.radius + b.radius
    return _raw(top + MARGIN, total, *spread, lost)


def floor(a: Ball) -> Raw:
    top = tf.maximum(a.exponent, 0) + MARGIN
    digits, places = _shifted(a.digits, top - a.exponent, _width(a)), _places(a.digits)
    # The fraction has the sign of its first digit that is not 0.
    in_fraction = places > a.exponent
    up, down = (_first(in_fraction & (s * a.digits > 0), places, len(places)) for s in (1, -1))
    borrow = _where((_places(digits) == top) & (down < up), 1, 0)
    whole = _where(_places(digits) <= top, digits, 0) - borrow
    return _raw(top, whole, _unless_finite(a))


def number(x: Number, like: Ball) -> Raw:
    value, power, radius = x
    exponent = tf.floor((power + 0.5) / DIGIT_BITS)
    scaled = value * _power_of_two(power - exponent * DIGIT_BITS)
    above = tf.floor(scaled * BASE ** np.arange(-DOUBLE_DIGITS, 1.0))
    digits = above - tf.pad(above[:, :-1], [[0, 0], [1, 0]]) * BASE
    digits = tf.pad(digits, [[0, 0], [0, _width(like) - digits.shape[1]]])
    return _raw(exponent + DOUBLE_DIGITS, digits, radius)


def from_double(x: tf.Tensor) -> Number:
    """Read the bits, since TensorFlow's arithmetic takes a subnormal number for 0."""
    bits = tf.bitcast(x, tf.int64)
    field = tf.cast(tf.bitwise.right_shift(bits, FRACTION_BITS) & INFINITE_FIELD, tf.float64)
    fraction = tf.cast(bits & 2**FRACTION_BITS - 1, tf.float64)
    value = fraction + _where(field > 0, 2.0**FRACTION_BITS, 0)
    radius = _where(field < INFINITE_FIELD, LOG_ZERO, _where(fraction > 0, NAN, UNKNOWN))
    return Number(_where(bits < 0, -value, value), tf.maximum(field, 1) + (LEAST_POWER - 1), radius)


def sign(a: Ball) -> Number:
    radius = _where(_has_sign(a), LOG_ZERO, tf.maximum(a.radius, UNKNOWN))
    return Number(tf.sign(a.lead), tf.zeros_like(radius), radius)


def size(a: Ball) -> Number:
    bound = _magnitude(a)
    finite = _where(bound > LOG_ZERO, tf.floor(bound) + 1, SIZE_OF_ZERO)
    value = _where(bound < UNKNOWN, finite, _where(bound < NAN, SIZE_OF_UNKNOWN, SIZE_OF_NAN))
    return Number(value, tf.zeros_like(value), tf.zeros_like(value) + LOG_ZERO)


def power2(a: Ball) -> Number:
    power = tf.clip_by_value(whole(a), -2.0 * MOST_EXPONENT, 2.0 * MOST_EXPONENT)
    return Number(tf.ones_like(power), power, _unless_finite(a))


def inverse(a: Ball, of_root: tf.Tensor) -> Number:
    """Return about 1/a or 1/√|a|; exactly, if that is a power of 2."""
    power = a.exponent * DIGIT_BITS
    half = tf.floor(power / 2)
    root = tf.sqrt(tf.abs(a.lead) * (1 + (power - 2 * half)))
    value, place, _ = from_double(1 / _where(of_root, root, a.lead))
    is_regular = is_finite(a) & (a.length > 0)
    place = _where(is_regular, place - _where(of_root, half, power), 0)
    return Number(_where(is_regular, value, 0), place, tf.zeros_like(value) + LOG_ZERO)


def is_finite(a: Ball) -> tf.Tensor:
    return a.radius < UNKNOWN


def _unless_finite(a: Ball) -> tf.Tensor:
    """Return the radius 0, unless the ball is unknown or NaN."""
    return _where(is_finite(a), LOG_ZERO, a.radius)


def _has_sign(a: Ball) -> tf.Tensor:
    return (a.radius == LOG_ZERO) | (a.size - 3 * _slack(a.size) > a.radius)


def _magnitude(a: Ball) -> tf.Tensor:
    return _log_of_sum(tf.concat([a.size, a.radius], 1))


def whole(a: Ball) -> tf.Tensor:
    """Return a whole midpoint as a double; exactly, if it is below 2^53."""
    return a.lead * _power_of_two(tf.minimum(a.exponent, DOUBLE_DIGITS) * DIGIT_BITS)


def _void(radius: tf.Tensor, like: Ball) -> Ball:
    zero = tf.tile(zero_register(like.digits.shape[1])[None], [radius.shape[0], 1])
    return Ball.of(zero)._replace(radius=radius)


def mid(a: Ball) -> tf.Tensor:
    radius = _where(a.radius < NAN, LOG_ZERO, NAN)
    return tf.where(is_finite(a), a._replace(radius=radius).register(), _void(radius, a).register())


def widen(a: Ball, b: Ball) -> tf.Tensor:
    return a._replace(radius=_log_of_sum(tf.concat([a.radius, b.size, b.radius], 1))).register()


def choose(a: Ball, b: tf.Tensor, c: tf.Tensor) -> tf.Tensor:
    undecided = _void(tf.maximum(a.radius, UNKNOWN), a).register()
    return tf.where(_has_sign(a), tf.where(a.lead > 0, b, c), undecided)


def to_double(a: Ball) -> tf.Tensor:
    """Write the bits, so that a subnormal result is not flushed to 0."""
    value, power, _ = from_double(tf.abs(a.lead))
    steps = power + a.exponent * DIGIT_BITS - LEAST_POWER
    # The leading 1 of a normal number's value adds one to the field of the exponent.
    fraction = tf.cast(tf.round(value * _power_of_two(tf.minimum(steps, 0))), tf.int64)
    field = tf.cast(tf.clip_by_value(steps, 0, INFINITE_FIELD - 2), tf.int64)
    bits = field * 2**FRACTION_BITS + fraction
    bits = tf.where(steps > INFINITE_FIELD - 2, np.int64(INFINITE_FIELD << FRACTION_BITS), bits)
    bits = tf.where(a.lead < 0, bits | np.int64(-(2**63)), bits)
    return _where(is_finite(a), tf.bitcast(bits, tf.float64), math.nan)
