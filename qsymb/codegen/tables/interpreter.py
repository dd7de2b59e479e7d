"""The ball machine of `table.py` on Python's integers.

Python exports hold a copy of this source, so it is ASCII and needs only the standard library.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

# A finite ball (m, e, r) is (m +- r) 2^e. Unpacking either of the others raises TypeError.
Ball = Any
UNKNOWN, NAN = None, math.nan
ZERO, ONE, MINUS_ONE = (0, 0, 0), (1, 0, 0), (-1, 0, 0)

CONSTANT, ADD, SUB, MUL, MID, WIDEN, SIGN, CHOOSE, FLOOR, SIZE, POWER2 = range(11)
INVERSE, INVERSE_ROOT, JUMP, LOAD, STORE, DIGITS, CALL = range(11, 18)
MOST_EXPONENT = 2**48
# The radius counts in units of the midpoint's last bit; these bits make up for so coarse a unit.
SPARE_BITS = 8


def from_float(x: float) -> Ball:
    if not math.isfinite(x):
        return NAN if math.isnan(x) else UNKNOWN
    top, bottom = x.as_integer_ratio()
    return top, 1 - bottom.bit_length(), 0


def to_float(ball: Ball) -> float:
    if ball is UNKNOWN or ball is NAN:
        return math.nan
    m, e, _ = ball
    if m == 0 or m.bit_length() + e < -1100:
        return 0.0
    try:
        return float(m << min(e, 1100)) if e >= 0 else m / (1 << -e)
    except OverflowError:
        return math.inf if m > 0 else -math.inf


def whole(ball: Ball) -> int:
    """Return the floor of the midpoint."""
    m, e, _ = ball
    return m << e if e >= 0 else m >> -e


def out_of_range(exponent: int) -> Ball:
    return UNKNOWN if exponent > 0 else (0, -MOST_EXPONENT, 1)


def unary(op: int, ball: Ball) -> Ball:
    if ball is UNKNOWN or ball is NAN:
        if op == SIZE:
            return 1, 51 if ball is NAN else 50, 0
        return ZERO if op >= INVERSE or (op == MID and ball is UNKNOWN) else ball
    m, e, r = ball
    if op == SIZE:
        return ((abs(m) + r).bit_length() + e, 0, 0) if m or r else (-1, 50, 0)
    if op == MID:
        return m, e, 0
    if op == SIGN:
        return ONE if m > r else MINUS_ONE if -m > r else UNKNOWN if r else ZERO
    if op == FLOOR:
        return (m, e, 0) if e >= 0 else (m >> -e, 0, 0)
    if op == POWER2:
        exponent = whole((m, min(e, 64), 0))
        return (1, exponent, 0) if abs(exponent) <= MOST_EXPONENT else out_of_range(exponent)
    if m == 0:
        return ZERO
    length = m.bit_length()
    if op == INVERSE:
        return (1 << length + 60) // m, -e - length - 60, 0
    shift = length + 120 + (length + e) % 2
    return math.isqrt((1 << shift) // abs(m)), -(shift + e) // 2, 0


class BallMachine:
    """A table, as a function from a point to its outputs.

    `special(name, balls, bits)` is the CALL instruction.
    """

    def __init__(
        self,
        code: Sequence[Sequence[int]],
        constants: Sequence[float],
        n_registers: int,
        n_args: int,
        n_outputs: int,
        calls: Sequence[tuple[str, int]] = (),
        special: Callable[[str, list[Ball], int], Ball] = lambda *_: UNKNOWN,
    ) -> None:
        self.code = [tuple(row) for row in code]
        self.constants = [from_float(x) for x in constants]
        self.blank = [ZERO] * (n_registers - n_args)
        self.outputs = slice(n_args, n_args + n_outputs)
        self.calls, self.special = calls, special

    def __call__(self, point: Sequence[float]) -> list[float]:
        return [to_float(ball) for ball in self.run([from_float(float(x)) for x in point])]

    def run(self, point: list[Ball]) -> list[Ball]:
        """Return the outputs as balls. Arithmetic is written out here, as calls are slow."""
        code, registers = self.code, point + self.blank
        row, end, bits = 0, len(code), 64 + SPARE_BITS
        while row < end:
            op, d, a, b, c = code[row]
            row += 1
            if CONSTANT < op <= MUL or op == WIDEN:
                try:
                    m, e, r = registers[a]
                    n, f, s = registers[b]
                except TypeError:
                    registers[d] = NAN if registers[a] is NAN or registers[b] is NAN else UNKNOWN
                    continue
                if op == MUL:
                    if r or s:
                        r = abs(m) * s + (abs(n) + s) * r
                    m *= n
                    e += f
                    if not -MOST_EXPONENT < e < MOST_EXPONENT:
                        registers[d] = out_of_range(e) if m or r else ZERO
                        continue
                else:
                    if op == SUB:
                        n = -n
                    elif op == WIDEN:
                        n, s = 0, abs(n) + s
                    if e < f:
                        m, e, r, n, f, s = n, f, s, m, e, r
                    gap = e - f
                    if gap <= bits or gap <= bits + (abs(n) + s).bit_length():
                        m, e, r = (m << gap) + n, f, (r << gap) + s
                    elif not (m or r):
                        m, e, r = n, f, s
                    elif n or s:
                        m, e, r = m << bits, e - bits, (r << bits) + 1
                excess = (m if m > r or -m > r else r).bit_length() - bits
                if excess > 0:
                    kept = m >> excess
                    r = (r >> excess) + 2 if r else 0 if kept << excess == m else 1
                    registers[d] = kept, e + excess, r
                else:
                    registers[d] = m, e, r
            elif op == JUMP:
                ball = registers[a]
                if ball is not UNKNOWN and ball is not NAN and ball[0] > 0:
                    row = b
            elif op == CHOOSE:
                ball = registers[a]
                if ball is not UNKNOWN and ball is not NAN:
                    m, _, r = ball
                    ball = registers[b] if m > r else registers[c] if m <= -r else UNKNOWN
                registers[d] = ball
            elif op == CONSTANT:
                registers[d] = self.constants[a]
            elif op < JUMP:
                registers[d] = unary(op, registers[a])
            elif op == LOAD:
                registers[d] = registers[b + whole(registers[a])]
            elif op == STORE:
                registers[b + whole(registers[a])] = registers[d]
            elif op == DIGITS:
                bits = whole(registers[a]) + SPARE_BITS
            else:
                name, arity = self.calls[b]
                registers[d] = self.special(name, registers[a : a + arity], bits)
        return registers[self.outputs]
