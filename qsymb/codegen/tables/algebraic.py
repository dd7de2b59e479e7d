"""Division, roots and whole powers for the ball machine, and the idioms that its library shares.

A result is exact wherever its true value is dyadic and short, because ties depend on that.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from qsymb.codegen.tables.assembler import Assembler, Operand, Value, shared
from qsymb.codegen.tables.registers import Label
from qsymb.codegen.tables.table import SIZE_OF_UNKNOWN

UNKNOWN, NAN = math.inf, math.nan
# The size of a finite ball other than an exact 0 lies between this and its negative.
SIZE_LIMIT = SIZE_OF_UNKNOWN // 2
SEED_BITS = 40


def is_not_finite(x: Value) -> Value:
    """Return a number that is positive if x is unknown or NaN. The other tests answer likewise."""
    return x.size() - SIZE_LIMIT


def is_zero(x: Value) -> Value:
    return -SIZE_LIMIT - x.size()


def is_whole(x: Value) -> Value:
    return is_zero(x - x.floor())


def is_within(x: Value, exponent: int) -> Value:
    """A yes proves |x| < 2^exponent. A ball within a quarter of that gets a yes."""
    return exponent + 1 - x.size()


def larger(a: Value, b: Operand) -> Value:
    """Return the larger of two exact numbers."""
    return (a - b).choose(a, b)


def smaller(a: Value, b: Operand) -> Value:
    return (a - b).choose(b, a)


def parity(whole: Value) -> Value:
    """Return (−1)^whole."""
    half = whole * 0.5
    return (half - half.floor()).choose(-1, 1)


@contextmanager
def count_down(asm: Assembler, start: Value, step: int = 1) -> Iterator[Value]:
    """Run the body for `start`, and then for each step down that is still positive."""
    counter, top = asm.variable(start), Label()
    asm.code.append(top)
    yield counter
    counter.set(counter - step)
    asm.jump(top, counter)


@contextmanager
def case(test: Value, end: Label) -> Iterator[None]:
    """Run the body if the test's midpoint is positive, and then leave the block of `end`."""
    with test.assembler.if_positive(test):
        yield
        test.assembler.jump(end)


def absolute(x: Value) -> Value:
    return x.mid().choose(x, -x)


def floor(x: Value) -> Value:
    whole = x.floor()
    return (x - whole).choose((whole + 1 - x).choose(whole, UNKNOWN), whole)


@shared
def reciprocal(x: Value) -> Value:
    """Return 1/x = y/(1 − e) = y (1 + e)(1 + e²)(1 + e⁴)…, for a seed y and e = 1 − xy."""
    asm = x.assembler
    result = asm.variable(x.inverse())
    error = asm.variable(1 - x * result)
    with asm.block() as end:
        with asm.unless_positive(is_within(error, -1)):
            result.set(absolute(x.sign()).choose(UNKNOWN, NAN))
            asm.jump(end)
        again = Label()
        asm.code.append(again)
        result.set(result + result * error)
        error.set(error * error)
        asm.jump(again, error.size() + asm.bits)
        result.set(result.widen(result * error * 2))
    return result


@shared
def sqrt(x: Value) -> Value:
    """Return √x, from a root s with half the bits, which is exact if x is a square.

    With u = x/s² − 1 ≥ −1, √x = s (1 + u/2) to within s u²/2.
    """
    asm = x.assembler
    sign = x.sign()
    result = asm.variable((sign + 1).choose(0, NAN))
    with asm.if_positive(sign):
        middle, half_bits = x.mid(), (asm.bits * 0.5).floor() + 4
        inverse, known = asm.variable(x.inverse_root()), asm.variable(SEED_BITS - 4)
        with asm.while_positive(lambda: half_bits - known):
            inverse.set((inverse * (1.5 - middle * inverse * inverse * 0.5)).mid())
            known.set(known * 2)
        rough = middle * inverse
        shift = half_bits - rough.size()
        root = ((rough * shift.power2() + 0.5).floor() * (-shift).power2()).mid()
        step = (x - root * root) * inverse
        relative_error = (1 - root * inverse).widen(step * inverse)
        result.set((root + step * 0.5).widen(step * relative_error))
    return result


@shared
def whole_power(x: Value, exponent: Value) -> Value:
    """Return a power with an exact whole exponent ≥ 0, by repeated squaring."""
    asm = x.assembler
    result, square, rest = asm.variable(x * 0 + 1), asm.variable(x), asm.variable(exponent)
    with asm.while_positive(lambda: rest):
        half = rest * 0.5
        rest.set(half.floor())
        with asm.if_positive(half - rest):
            result.set(result * square)
        square.set(square * square)
    return result
