"""The ball machine, which gives more digits to targets that have no FLINT.

A *table* is a program for it, written with `assembler.py`. This is the specification that each
interpreter follows; `interpreter.py` is the one in Python.

A register holds a ball: a binary floating midpoint with an exponent of up to ±2^48, and an upper
bound on its radius, of low precision and the same range. A ball is finite, or *unknown* (its
radius is infinite: more digits may help), or *NaN* (exactly x/0, or certainly not real). In
arithmetic NaN dominates, and unknown absorbs all else, even a factor 0.

A run starts at row 0 with 64 working bits, the arguments exactly in the first registers, and 0 in
the others. It ends when it reaches the row after the last. The outputs are then the registers after
the arguments: each midpoint rounded to a double (overflow gives ±∞, underflow 0 or a subnormal),
or NaN for an unknown or NaN.

A row is (op, d, a, b, c), and fields that it does not use are 0. The result goes to register d,
which may be an operand too. Operands may hold more than the working bits.

CONSTANT d, a       The double `constants[a]`, exactly; +∞ means unknown, and NaN means NaN.
ADD, SUB, MUL d, a, b
                    Ball arithmetic that keeps at least the working bits; rounding goes into the
                    radius. A result of exact operands that fits the working bits has radius 0.
                    An exponent above 2^48 gives unknown; one below −2^48, a ball around 0.
MID d, a            The midpoint, with radius 0. Unknown gives 0; NaN stays.
WIDEN d, a, b       a, with an upper bound of |b| added to its radius.
SIGN d, a           Exactly −1, 0 or 1 if that is certain, else unknown. NaN stays.
CHOOSE d, a, b, c   A copy of b if a is certainly > 0, or of c if a is certainly ≤ 0; NaN if a is
                    NaN; else unknown. The register not chosen has no effect.
FLOOR d, a          The floor of the midpoint, with radius 0. Unknown and NaN stay.
SIZE d, a           An exact whole e with |mid| + radius < 2^e, at most 2 above the least such;
                    −2^50 for an exact 0, 2^50 for unknown, 2^51 for NaN.
POWER2 d, a         2^mid, for a whole midpoint; outside ±2^48 as for MUL. Unknown and NaN stay.
INVERSE d, a        A number with radius 0 within a relative 2^−40 of 1/mid, to start Newton's
                    method; 0 if the midpoint is 0 or a is not finite.
INVERSE_ROOT d, a   The same for 1/√|mid|.
JUMP a, b           Go to row b if a is finite and its midpoint is > 0.
LOAD d, a, b        R[d] = R[b + mid(a)].
STORE d, a, b       R[b + mid(a)] = R[d].
DIGITS a            Set the working bits to mid(a), from LEAST_BITS to MOST_BITS + GUARD_BITS.
                    Registers keep their values.
CALL d, a, b        In Python only: the special function `calls[b]` of the registers from a on.
"""

from dataclasses import dataclass
from enum import IntEnum

LEAST_BITS = 64
# What the library's functions may add to the working bits while they run.
GUARD_BITS = 512

MOST_EXPONENT = 2**48
SIZE_OF_ZERO = -(2**50)
SIZE_OF_UNKNOWN = 2**50
SIZE_OF_NAN = 2**51


class Op(IntEnum):
    CONSTANT = 0
    ADD = 1
    SUB = 2
    MUL = 3
    MID = 4
    WIDEN = 5
    SIGN = 6
    CHOOSE = 7
    FLOOR = 8
    SIZE = 9
    POWER2 = 10
    INVERSE = 11
    INVERSE_ROOT = 12
    JUMP = 13
    LOAD = 14
    STORE = 15
    DIGITS = 16
    CALL = 17


Row = tuple[int, int, int, int, int]


@dataclass(frozen=True)
class Table:
    """A program for the ball machine. `calls` has each special function's name and arity."""

    code: tuple[Row, ...]
    constants: tuple[float, ...]
    n_registers: int
    n_args: int
    n_outputs: int
    calls: tuple[tuple[str, int], ...] = ()
