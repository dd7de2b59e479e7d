"""The CALL instruction of `table.py`, from mpmath.

Python exports hold a copy of this source, after that of the interpreter, so it is ASCII.
"""

from collections.abc import Callable
from typing import Any

from qsymb.codegen.tables.interpreter import NAN, UNKNOWN, ZERO, Ball

MPMATH_NAMES = {
    "Ci": "ci",
    "Ei": "ei",
    "LambertW": "lambertw",
    "Si": "si",
    "elliptic_e": "ellipe",
    "elliptic_k": "ellipk",
    "uppergamma": "gammainc",
}
CHECK_BITS = 32
# Across an operand with this many good bits, a function is taken to be monotonic or flat.
NARROW_BITS = 32


def mpmath_function(context: Any, name: str) -> Callable[..., Any] | None:
    if name == "lowergamma":
        return lambda s, x: context.gammainc(s, 0, x)
    return getattr(context, MPMATH_NAMES.get(name, name), None)


class SpecialFunctions:
    """Balls from mpmath, which gives no bounds.

    The radius is twice the change of the value with more bits and at the ends of the operands.
    """

    def __init__(self) -> None:
        self.context: Any = None

    def _real(self, name: str, operands: list[tuple[int, int]], bits: int) -> Ball:
        """Return the value at operands m 2^e as one of mpmath's numbers, or NAN or UNKNOWN."""
        context = self.context
        context.prec = max(bits, *(m.bit_length() for m, _ in operands))
        function: Any = mpmath_function(context, name)
        try:
            value = function(*map(context.mpf, operands))
        except (ValueError, ZeroDivisionError) as error:
            return UNKNOWN if "converge" in str(error) else NAN
        except (OverflowError, context.NoConvergence):
            return UNKNOWN
        return value.real if context.isfinite(value) and not value.imag else NAN

    def __call__(self, name: str, balls: list[Ball], bits: int) -> Ball:
        if any(ball is UNKNOWN or ball is NAN for ball in balls):
            return NAN if any(ball is NAN for ball in balls) else UNKNOWN
        if any(r and r.bit_length() + NARROW_BITS > max(m.bit_length(), -e) for m, e, r in balls):
            return UNKNOWN
        if self.context is None:
            import mpmath

            self.context = mpmath.MPContext()
        middle = [(m, e) for m, e, _ in balls]
        ends = [
            [*middle[:k], (m + side, e), *middle[k + 1 :]]
            for k, (m, e, r) in enumerate(balls)
            for side in ((r, -r) if r else ())
        ]
        others = [self._real(name, operands, bits) for operands in [middle, *ends]]
        value = self._real(name, middle, bits + CHECK_BITS)
        if any(x is UNKNOWN or x is NAN for x in [value, *others]):
            return NAN if all(x is NAN for x in [value, *others]) else UNKNOWN
        error = 2 * self.context.fsum(abs(x - value) for x in others)
        if not (value or error):
            return ZERO
        unit = int(self.context.mag(abs(value) + error)) - bits
        m, r = (int(self.context.ldexp(x, -unit)) for x in (value, error))
        return m, unit, r + 4
