"""The mpmath backend, which works in FLINT's balls."""

import numbers
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import arb, fmpq

from qsymb.codegen.accuracy.balls import Balls
from qsymb.codegen.program import Form
from qsymb.codegen.targets.compiled import Compiled
from qsymb.codegen.tasks import Task
from qsymb.core import InvalidInput


class MpmathFunction(Compiled):
    """Values correct to `mpmath.mp.prec`, however much the formula cancels."""

    backend = "mpmath"
    # Ball arithmetic takes limits itself, and series would cap its precision.
    form = Form(exact=True)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._balls = Balls(self._program.outputs, self._program.signs, self._program.scales)
        is_beyond = self._program.is_beyond
        self._is_beyond = is_beyond and Balls([is_beyond.select(1, 0)], self._program.signs)

    @cached_property
    def _extended_balls(self) -> Balls:
        program = self._program.extended
        return Balls(program.outputs, program.signs, program.scales)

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
            is_beyond = self._is_beyond and self._is_beyond(point, 1, limits=False) == [1]
            balls = self._extended_balls if is_beyond else self._balls
            results += map(_mpf, balls(point, mpmath.mp.prec + 4))
        if self._program.is_complex:
            results = list(map(mpmath.mpc, results[::2], results[1::2], strict=True))
        return np.array(results, dtype=object).reshape(shape + self.shape)[()]


def _exact(value: Any, symbol: sp.Symbol) -> fmpq:
    """Return a rational as it is, and any other number as mpmath reads it."""
    if isinstance(value, numbers.Rational):
        return fmpq(int(value.numerator), int(value.denominator))
    if isinstance(value, sp.Expr):
        value = value.evalf(mpmath.mp.dps + 10)
    try:
        number = mpmath.mpmathify(value)
    except TypeError, ValueError, AttributeError:
        number = mpmath.nan
    if not mpmath.isfinite(number) or number.imag:
        raise InvalidInput(f"{symbol} must be a finite real number, not {value!r}.")
    return fmpq(*map(int, mpmath.libmp.to_rational(number.real._mpf_)))


def _mpf(ball: arb) -> Any:
    if not ball.is_finite():
        return mpmath.mpf(float(ball))
    return mpmath.mpf(tuple(map(int, ball.mid().man_exp())))
