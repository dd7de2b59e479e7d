"""Writing tables for the ball machine, by running Python code on stand-ins for its registers.

>>> asm = Assembler(n_args=1, n_outputs=1)
>>> factorial = asm.variable(1)
>>> with asm.count(asm.args[0]) as k:
...     factorial.set(factorial * (k + 1))
>>> asm.outputs[0] = factorial
>>> from qsymb.codegen.tables.interpreter import BallMachine
>>> BallMachine(**vars(asm.table()))([5.0])
[120.0]

A value made inside a branch or loop holds anything at all if its row did not run, so results leave
through a variable that was made before. A variable is read when it is used: `copy` keeps a state.
"""

import functools
import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import cast

from qsymb.codegen.accuracy.settling import MOST_BITS
from qsymb.codegen.tables.registers import Label, Line, Routine, Slot, link
from qsymb.codegen.tables.table import GUARD_BITS, LEAST_BITS, Op, Table

DOUBLE_BITS = 53
# Powers of two up to this are far from both ends of the range of doubles.
SAFE_EXPONENT = 900


class Value:
    """A ball in a register. Each method is the instruction of its name in `table.py`."""

    def __init__(self, assembler: Assembler, register: int | None = None) -> None:
        self.assembler = assembler
        self.slot = Slot(register)

    def __bool__(self) -> bool:
        raise TypeError("A register has no value until the table runs. Use if_positive.")

    def __add__(self, other: Operand) -> Value:
        return self.assembler.compute(Op.ADD, self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.assembler.compute(Op.SUB, self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.assembler.compute(Op.SUB, other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.assembler.compute(Op.MUL, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Value:
        return 0 - self

    def mid(self) -> Value:
        return self.assembler.compute(Op.MID, self)

    def widen(self, error: Operand) -> Value:
        return self.assembler.compute(Op.WIDEN, self, error)

    def sign(self) -> Value:
        return self.assembler.compute(Op.SIGN, self)

    def choose(self, if_positive: Operand, otherwise: Operand) -> Value:
        return self.assembler.compute(Op.CHOOSE, self, if_positive, otherwise)

    def floor(self) -> Value:
        return self.assembler.compute(Op.FLOOR, self)

    def size(self) -> Value:
        return self.assembler.compute(Op.SIZE, self)

    def power2(self) -> Value:
        return self.assembler.compute(Op.POWER2, self)

    def inverse(self) -> Value:
        return self.assembler.compute(Op.INVERSE, self)

    def inverse_root(self) -> Value:
        return self.assembler.compute(Op.INVERSE_ROOT, self)

    def copy(self) -> Value:
        return self.assembler.variable(self)


Operand = Value | int | float | Fraction
Returned = Value | tuple[Value, ...] | None


class Variable(Value):
    """A register that may be written again."""

    def set(self, value: Operand) -> None:
        source, one = self.assembler.value(value).slot, self.assembler.value(1).slot
        self.assembler.code.append(Line(Op.CHOOSE, [self.slot, one, source, source], is_copy=True))


class Array:
    """Registers in a row, which keep their values for a whole run. An index may be a register."""

    def __init__(self, assembler: Assembler, length: int) -> None:
        self.assembler, self.start = assembler, assembler.n_registers
        self.items = [Variable(assembler, self.start + n) for n in range(length)]
        assembler.n_registers += length

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int | Value) -> Value:
        if isinstance(index, int):
            return self.items[index]
        result = Value(self.assembler)
        self.assembler.emit(Op.LOAD, result, index, self.start)
        return result

    def __setitem__(self, index: int | Value, value: Operand) -> None:
        if isinstance(index, int):
            self.items[index].set(value)
        else:
            self.assembler.emit(Op.STORE, self.assembler.value(value), index, self.start)


@dataclass
class _Subroutine:
    parameters: list[Variable]
    caller: Variable
    entry: Label = field(default_factory=Label)
    code: Routine = field(default_factory=list)
    results: Value | tuple[Value, ...] | None = None
    returns: list[Label] = field(default_factory=list)


class Assembler:
    """A table in the making. `reciprocal` is needed only for fractions such as 1/3.

    `bits` holds the working bits; change them with `set_bits` or `more_bits`.
    """

    def __init__(
        self, n_args: int, n_outputs: int, reciprocal: Callable[[Value], Value] | None = None
    ) -> None:
        self.n_registers = 0
        self.args, self.outputs = Array(self, n_args), Array(self, n_outputs)
        self.code: Routine = []
        self._reciprocal = reciprocal
        self._constants: dict[str, tuple[float, Value]] = {}
        self._lasting: dict[Hashable, Variable] = {}
        self._subroutines: dict[Hashable, _Subroutine] = {}
        self._calls: dict[tuple[str, int], Array] = {}
        self.bits = self.lasting("bits")
        self.bits.set(LEAST_BITS)

    def emit(self, op: Op, *fields: Value | Label | int) -> None:
        self.code.append(Line(op, [f.slot if isinstance(f, Value) else f for f in fields]))

    def compute(self, op: Op, *operands: Operand) -> Value:
        result = Value(self)
        self.emit(op, result, *map(self.value, operands))
        return result

    def value(self, number: Operand) -> Value:
        """Return a number as a ball: exact if it is dyadic and fits the working bits.

        A double costs nothing where it is used. `math.inf` is unknown, and `math.nan` is NaN.
        """
        if isinstance(number, Value):
            return number
        if isinstance(number, float):
            key = (number + 0.0).hex()
            if key not in self._constants:
                self._constants[key] = number + 0.0, Array(self, 1)[0]
            return self._constants[key][1]
        top, bottom = number.as_integer_ratio()
        exponent = (bottom & -bottom).bit_length() - 1
        dyadic = self._dyadic(top, -exponent)
        if bottom >> exponent == 1:
            return dyadic
        if self._reciprocal is None:
            raise TypeError(f"{number} is not dyadic. Give the assembler a reciprocal.")
        return dyadic * self._reciprocal(self.value(bottom >> exponent))

    def _dyadic(self, whole: int, exponent: int) -> Value:
        zeros = max((whole & -whole).bit_length() - 1, 0)
        whole, exponent = whole >> zeros, exponent + zeros
        if abs(exponent) > SAFE_EXPONENT:
            return self._dyadic(whole, 0) * self.value(exponent).power2()
        if whole.bit_length() <= DOUBLE_BITS:
            return self.value(math.ldexp(whole, exponent))
        half = whole.bit_length() // 2
        high, low = divmod(whole, 1 << half)
        return self._dyadic(high, exponent + half) + self._dyadic(low, exponent)

    def variable(self, initial: Operand) -> Variable:
        variable = Variable(self)
        variable.set(initial)
        return variable

    def lasting(self, name: Hashable) -> Variable:
        """Return the variable of this name, which starts a run as 0 and outlasts every call."""
        if name not in self._lasting:
            self._lasting[name] = Array(self, 1).items[0]
        return self._lasting[name]

    def array(self, length: int) -> Array:
        return Array(self, length)

    def set_bits(self, bits: Operand) -> None:
        """Set the working bits to a whole number ≥ LEAST_BITS, or to the most that there are."""
        most = MOST_BITS + GUARD_BITS
        self.bits.set((self.value(bits) - most).choose(most, bits))
        self.emit(Op.DIGITS, 0, self.bits)

    @contextmanager
    def more_bits(self, extra: Operand) -> Iterator[None]:
        before = self.bits.copy()
        self.set_bits(before + extra)
        yield
        self.bits.set(before)
        self.emit(Op.DIGITS, 0, self.bits)

    def jump(self, label: Label, if_positive: Operand = 1) -> None:
        """Go to the end of a `block` or `loop`, if a ball is finite and its midpoint is > 0."""
        self.emit(Op.JUMP, 0, self.value(if_positive), label)

    @contextmanager
    def block(self) -> Iterator[Label]:
        """Run the body once; a `jump` to the label leaves it."""
        end = Label()
        yield end
        self.code.append(end)

    @contextmanager
    def loop(self) -> Iterator[Label]:
        """Repeat the body until a `jump` to the label leaves it."""
        top = Label()
        self.code.append(top)
        with self.block() as end:
            yield end
            self.jump(top)

    @contextmanager
    def unless_positive(self, test: Value) -> Iterator[None]:
        with self.block() as end:
            self.jump(end, test)
            yield

    @contextmanager
    def if_positive(self, test: Value) -> Iterator[None]:
        """Run the body if a ball is finite and its midpoint is > 0."""
        with self.block() as end:
            with self.unless_positive(test):
                self.jump(end)
            yield

    @contextmanager
    def while_positive(self, test: Callable[[], Value]) -> Iterator[Label]:
        with self.loop() as end:
            with self.unless_positive(test()):
                self.jump(end)
            yield end

    @contextmanager
    def count(self, stop: Operand) -> Iterator[Value]:
        """Run the body for 0, 1, … below `stop`."""
        index, limit = self.variable(0), self.value(stop)
        with self.while_positive(lambda: limit - index):
            yield index
            index.set(index + 1)

    def special(self, name: str, *operands: Operand) -> Value:
        """Return a special function that the interpreter computes itself: the CALL instruction."""
        key = name, len(operands)
        if key not in self._calls:
            self._calls[key] = Array(self, len(operands))
        for n, operand in enumerate(operands):
            self._calls[key][n] = operand
        result = Value(self)
        self.emit(Op.CALL, result, self._calls[key].start, list(self._calls).index(key))
        return result

    def call[Result: Returned](
        self, function: Callable[..., Result], *operands: Hashable
    ) -> Result:
        """Return `function(*operands)`, from rows that all such calls share. See `shared`."""
        key = (function, *(Value if isinstance(x, Value) else x for x in operands))
        values = [x for x in operands if isinstance(x, Value)]
        if key not in self._subroutines:
            new = _Subroutine([Variable(self) for _ in values], Variable(self))
            parameters = iter(new.parameters)
            outer, self.code = self.code, new.code
            self.code.append(new.entry)
            new.results = function(
                *(next(parameters) if isinstance(x, Value) else x for x in operands)
            )
            self.code, self._subroutines[key] = outer, new
        routine = self._subroutines[key]
        for parameter, value in zip(routine.parameters, values, strict=True):
            parameter.set(value)
        routine.caller.set(len(routine.returns))
        with self.block() as back:
            routine.returns.append(back)
            self.jump(routine.entry)
        if isinstance(routine.results, tuple):
            return cast(Result, tuple(result.copy() for result in routine.results))
        return cast(Result, None if routine.results is None else routine.results.copy())

    def _return(self, routine: _Subroutine, first: int, last: int) -> None:
        """Jump back to the caller, which bisection finds among those numbered first to last."""
        if first == last:
            self.jump(routine.returns[first])
            return
        middle = (first + last) // 2
        with self.unless_positive(routine.caller - middle if middle else routine.caller):
            self._return(routine, first, middle)
        self._return(routine, middle + 1, last)

    def table(self) -> Table:
        """Return the finished table. Nothing can be added afterwards."""
        start = Label()
        main = [start, *self.code]
        for routine in self._subroutines.values():
            self.code = routine.code
            self._return(routine, 0, len(routine.returns) - 1)
        self.code = []
        for n, (_, value) in enumerate(self._constants.values()):
            self.emit(Op.CONSTANT, value, n)
        self.jump(start)
        routines = [self.code, *(routine.code for routine in self._subroutines.values()), main]
        code, n_registers = link(routines, self.n_registers)
        constants = tuple(number for number, _ in self._constants.values())
        sizes = n_registers, len(self.args), len(self.outputs)
        return Table(code, constants, *sizes, tuple(self._calls))


def shared[**Parameters, Result: Returned](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Make a function a subroutine: its rows are in a table once, however often it is called.

    Its operands are positional, and one is a value or the assembler. Those that are not values
    are fixed: each choice of them has its own rows. It returns a value, a tuple of values or None,
    and cannot call itself. A call costs about six rows.
    """

    @functools.wraps(function)
    def calling(*operands: Hashable) -> Result:
        owners = (x.assembler if isinstance(x, Value) else x for x in operands)
        return next(x for x in owners if isinstance(x, Assembler)).call(function, *operands)

    return cast(Callable[Parameters, Result], calling)
