"""The functions that `lambdify` returns, for NumPy, Numba and mpmath."""

import math
import numbers
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import arb, fmpq

from qsymb.codegen.accuracy.balls import Balls
from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph.functions import require
from qsymb.codegen.machine.evaluator import Evaluator
from qsymb.codegen.program import USUAL, Form
from qsymb.codegen.tasks import Task, count_operations
from qsymb.core import InvalidInput, as_array


class Compiled:
    """A numeric function of `args`. Its result has their broadcast shape, followed by `shape`."""

    backend: str
    form = USUAL

    def __init__(self, task: Task) -> None:
        self._task = task
        self._program = task.program(self.form)
        self.args = self._program.args
        self.shape = self._program.shape

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._task,)

    def __repr__(self) -> str:
        names = ", ".join(arg.name for arg in self.args)
        return (
            f"<{self.backend} function of ({names}): "
            f"shape {self.shape}, {self.operations} operations>"
        )

    @property
    def source(self) -> str:
        """The generated code."""
        raise NotImplementedError

    @cached_property
    def operations(self) -> int:
        """The floating-point operations for one point, with both sides of each branch counted."""
        return count_operations(in_floats(self._program.outputs))

    def __call__(self, *values: Any) -> Any:
        if len(values) != len(self.args):
            names = ", ".join(arg.name for arg in self.args)
            raise InvalidInput(
                f"This function takes {len(self.args)} arguments ({names}), not {len(values)}."
            )
        return self._evaluate(values)

    def _evaluate(self, values: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def _broadcast(self, arrays: list[np.ndarray]) -> tuple[int, ...]:
        shapes = {array.shape for array in arrays}
        try:
            return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        except ValueError:
            found = ", ".join(f"{x} {a.shape}" for x, a in zip(self.args, arrays, strict=True))
            raise InvalidInput(f"The arguments' shapes do not broadcast: {found}.") from None


class NumpyFunction(Compiled):
    backend = "numpy"
    is_eager = False

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._evaluator = Evaluator(self._program, self.is_eager)

    @property
    def source(self) -> str:
        return self._evaluator.source

    def _evaluate(self, values: tuple[Any, ...]) -> Any:
        shape: tuple[int, ...]
        if all(isinstance(value, float) for value in values):
            shape, out = (), self._evaluator.at_points(np.array([values]))
        else:
            arrays = list(map(_real_array, values, self.args))
            shape = self._broadcast(arrays)
            count = math.prod(shape)
            if count <= 1024:
                points = np.empty((*shape, len(arrays)))
                for position, array in enumerate(arrays):
                    points[..., position] = array
                out = self._evaluator.at_points(points.reshape(count, len(arrays)))
            else:
                out = self._evaluator.for_batches.at_arrays(arrays, count)
        return (out.view(complex) if self._program.is_complex else out).reshape(shape + self.shape)[
            ()
        ]


def _real_array(value: Any, symbol: sp.Symbol) -> np.ndarray:
    is_real = isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "fiub"
    if is_real or isinstance(value, float):
        return np.asarray(value)
    return as_array(value, symbol.name)


class NumbaFunction(NumpyFunction):
    """Machine code from the second call on. Code under `numba.njit` may call it, on scalars."""

    backend = "numba"
    is_eager = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        require(in_floats(self._program.outputs), "c", "The numba backend")

    @cached_property
    def _jitted(self) -> Any:
        from qsymb.codegen.targets.numba import jitted

        return jitted(self._evaluator.with_cold)

    @property
    def _numba_type_(self) -> Any:
        return self._jitted._numba_type_


class MpmathFunction(Compiled):
    """Values correct to `mpmath.mp.prec`, however much the formula cancels."""

    backend = "mpmath"
    # Ball arithmetic takes limits itself, and series would cap its precision.
    form = Form(exact=True)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._balls = Balls(self._program.outputs, len(self.args), self._program.scales)
        is_cold = self._program.is_cold
        self._is_cold = is_cold and Balls([is_cold.select(1, 0)], len(self.args))

    @cached_property
    def _cold_balls(self) -> Balls:
        program = self._program.with_cold
        return Balls(program.outputs, len(self.args), program.scales)

    @property
    def source(self) -> str:
        return self._balls.source

    def _evaluate(self, values: tuple[Any, ...]) -> Any:
        arrays = [np.array(value, dtype=object) for value in values]
        shape = self._broadcast(arrays)
        arrays = [np.broadcast_to(array, shape) for array in arrays]
        results: list[Any] = []
        for index in np.ndindex(shape):
            point = [_exact(array[index], x) for array, x in zip(arrays, self.args, strict=True)]
            is_cold = self._is_cold and self._is_cold(point, 1, limits=False) == [1]
            balls = self._cold_balls if is_cold else self._balls
            results += map(_mpf, balls(point, mpmath.mp.prec + 4))
        if self._program.is_complex:
            results = list(map(mpmath.mpc, results[::2], results[1::2]))
        return np.array(results, dtype=object).reshape(shape + self.shape)[()]


def _exact(value: Any, symbol: sp.Symbol) -> fmpq:
    """Return a rational as it is, and any other number as mpmath reads it."""
    if isinstance(value, numbers.Rational):
        return fmpq(int(value.numerator), int(value.denominator))
    if isinstance(value, sp.Expr):
        value = value.evalf(mpmath.mp.dps + 10)
    try:
        number = mpmath.mpmathify(value)
    except (TypeError, ValueError, AttributeError):
        number = mpmath.nan
    if not mpmath.isfinite(number) or number.imag:
        raise InvalidInput(f"{symbol} must be a finite real number, not {value!r}.")
    return fmpq(*map(int, mpmath.libmp.to_rational(number.real._mpf_)))


def _mpf(ball: arb) -> Any:
    if not ball.is_finite():
        return mpmath.mpf(float(ball))
    return mpmath.mpf(tuple(map(int, ball.mid().man_exp())))
