"""Whole expressions in ball arithmetic, with their sums and integrals."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import mpmath
import sympy as sp
from flint import acb, arb, fmpq

from qsymb.checking.balls import (
    CONSTANTS,
    DIRECT,
    OPERATIONS,
    UNDEFINED,
    Clock,
    OutOfTime,
    Point,
    Unsupported,
    is_real,
)
from qsymb.core import precision

MAX_SUM_TERMS = 20_000
QUADRATURE_BITS = 200
_MEROMORPHIC = {sp.Add, sp.Mul, sp.erf, sp.erfc, sp.erfi, sp.sinc, sp.gamma}
_MEROMORPHIC |= {getattr(sp, name) for name in DIRECT.split()[:13]}


def _margins(expr: sp.Expr) -> list[sp.Expr]:
    """Return values whose real parts, if positive, keep `expr` off every branch cut."""
    inner = [margin for argument in expr.args for margin in _margins(argument)]
    if expr.is_Atom or expr.func in _MEROMORPHIC or (expr.is_Pow and expr.exp.is_Integer):
        return inner
    argument = expr.args[0]
    if expr.is_Pow or expr.func is sp.log:
        return [*inner, argument]
    if expr.func in (sp.atanh, sp.asin, sp.acos):
        return [*inner, 1 - argument, 1 + argument]
    if expr.func in (sp.atan, sp.asinh):
        return [*inner, 1 - sp.I * argument, 1 + sp.I * argument]
    return [sp.S.NegativeOne]


class Program:
    """Evaluates several expressions at a point, each shared part once, at the current precision.

    `is_rigorous` says whether the last values were proven. An integral is only estimated if its
    integrand is singular, or if `estimates` is set to get more digits than could be proven.
    """

    def __init__(self, outputs: Iterable[Any], clock: Clock | None = None) -> None:
        self.clock = clock or Clock(math.inf)
        self.slots: dict[Any, int] = {}
        self.initial: list[Any] = []
        self.inputs: list[tuple[int, sp.Symbol]] = []
        self.steps: list[tuple[int, Callable[..., Any], list[int]]] = []
        self.is_rigorous, self.has_integrals, self.estimates = True, False, False
        self.outputs = [self._slot(output) for output in outputs]

    def _slot(self, expr: Any) -> int:
        if expr in self.slots:
            return self.slots[expr]
        function, arguments = self._operation(expr)
        operands = [self._slot(argument) for argument in arguments]
        slot = self.slots[expr] = len(self.initial)
        self.initial.append(fmpq(expr.p, expr.q) if getattr(expr, "is_Rational", False) else None)
        if function is not None:
            self.steps.append((slot, function, operands))
        elif expr.is_Symbol:
            self.inputs.append((slot, expr))
        return slot

    def _operation(self, expr: Any) -> tuple[Any, Any]:
        if isinstance(expr, sp.Tuple):
            return (lambda *items: items), expr.args
        if expr.func in OPERATIONS:
            return OPERATIONS[expr.func], expr.args
        if expr.is_Symbol or expr.is_Rational:
            return None, ()
        if expr in CONSTANTS:
            return CONSTANTS[expr], ()
        if not isinstance(expr, (sp.Integral, sp.Sum, sp.Product)) or len(expr.limits[-1]) != 3:
            raise Unsupported(f"{expr.func.__name__ if expr.args else expr} cannot be evaluated")
        variable, *ends = expr.limits[-1]
        body = expr.func(expr.function, *expr.limits[:-1]) if expr.limits[1:] else expr.function
        names = list(body.free_symbols - {variable})
        make = self._integral if isinstance(expr, sp.Integral) else self._series
        finite = [sp.S.Zero if end.is_infinite else end for end in ends]
        return make(expr, body, names), [*finite, *names]

    def _series(self, expr: Any, body: Any, names: list[Any]) -> Callable[..., Any]:
        index, *ends = expr.limits[-1]
        if any(end.is_infinite for end in ends):
            raise Unsupported("an infinite sum or product of this kind cannot be evaluated")
        term = Program([body], self.clock)

        def series(lower: Any, upper: Any, *values: Any) -> Any:
            are_whole = all(isinstance(end, fmpq) and end.q == 1 for end in (lower, upper))
            if not are_whole or not -1 <= upper - lower <= MAX_SUM_TERMS:
                return UNDEFINED
            point = dict(zip(names, values, strict=True))
            terms = []
            for k in range(int(lower.p), int(upper.p) + 1):
                terms.append(term({**point, index: fmpq(k)})[0])
                self.is_rigorous &= term.is_rigorous
            is_sum = isinstance(expr, sp.Sum)
            return sum(terms, fmpq(0)) if is_sum else math.prod(terms, start=fmpq(1))

        return series

    def _integral(self, expr: Any, body: Any, names: list[Any]) -> Callable[..., Any]:
        variable, *ends = expr.limits[-1]
        integrand = Program([body], self.clock)
        margins = Program([m for m in _margins(body) if m == -1 or m.has(variable)])
        self.has_integrals = True

        def integral(lower: Any, upper: Any, *values: Any) -> Any:
            point = dict(zip(names, values, strict=True))

            def at(x: acb, must_be_analytic: bool = False) -> acb:
                here = {**point, variable: x}
                if must_be_analytic and not all(acb(m).real > 0 for m in margins(here)):
                    return UNDEFINED
                return acb(integrand(here)[0])

            with precision(QUADRATURE_BITS):
                limits = [
                    e if e.is_infinite else v for e, v in zip(ends, (lower, upper), strict=True)
                ]
                result = UNDEFINED
                is_plain = not (any(end.is_infinite for end in ends) or integrand.has_integrals)
                if is_plain and not self.estimates:
                    result = self._proven_integral(at, lower, upper)
                if result.is_finite():
                    return result
            self.is_rigorous = False
            return _estimated_integral(at, limits)

        return integral

    def _proven_integral(self, at: Callable[..., acb], lower: Any, upper: Any) -> acb:
        def guarded(x: acb, must_be_analytic: bool) -> acb:
            # An exception cannot pass through FLINT's integrator.
            try:
                return at(x, must_be_analytic)
            except OutOfTime:
                return UNDEFINED

        if not (at(acb(lower)).is_finite() and at(acb(upper)).is_finite()):
            return UNDEFINED
        result = acb.integral(guarded, lower, upper, eval_limit=3000)
        self.clock.check()
        return result if result.rad() < 1e-6 * (1 + abs(result.mid())) else UNDEFINED

    def __call__(self, point: Point) -> list[Any]:
        self.clock.check()
        self.is_rigorous = True
        values = self.initial.copy()
        for slot, symbol in self.inputs:
            values[slot] = point[symbol]
        for slot, function, operands in self.steps:
            try:
                values[slot] = function(*[values[operand] for operand in operands])
            except ZeroDivisionError:
                values[slot] = UNDEFINED
        return [values[slot] for slot in self.outputs]


def _estimated_integral(at: Callable[[acb], acb], limits: list[Any]) -> acb:
    """Integrate by the tanh-sinh rule, which copes with singular ends but proves no bound."""
    context = mpmath.mp.clone()
    context.prec = 2 * QUADRATURE_BITS

    def number(value: Any) -> Any:
        value = acb(value)
        if not value.is_finite():
            raise ZeroDivisionError
        parts = (
            context.ldexp(*map(int, part.mid().man_exp())) for part in (value.real, value.imag)
        )
        return context.mpc(*parts)

    def ball(real: Any) -> arb:
        sign, mantissa, exponent, _ = context.mpf(real)._mpf_
        return arb((int(-mantissa if sign else mantissa), int(exponent)))

    with precision(3 * QUADRATURE_BITS):
        try:
            ends = [
                context.mpf(float(e)) if isinstance(e, sp.Expr) else number(e).real for e in limits
            ]
            if not all(isinstance(end, sp.Expr) or is_real(end) for end in limits):
                return UNDEFINED
            # An uneven cut keeps the nodes off a removable singularity in the middle.
            cut = sum(ends) / 2 + (ends[1] - ends[0]) / 27 if context.isfinite(sum(ends)) else None
            path = ends if cut is None else [ends[0], cut, ends[1]]
            value, error = context.quad(
                lambda x: number(at(acb(ball(x)))), path, error=True, maxdegree=7
            )
        except ZeroDivisionError:
            return UNDEFINED
        radius = ball(1000 * error + abs(value) * 1e-55)
        imaginary = arb(ball(value.imag), radius) if value.imag else 0
        return acb(arb(ball(value.real), radius), imaginary)


def magnitude(constant: sp.Expr) -> float:
    """Return about how many digits a constant has before or after the point; 0 if unknown."""
    if constant.has(sp.Integral, sp.Sum, sp.Product):
        return 0
    try:
        with precision(64):
            value = acb(Program([constant])({})[0])
            if constant.func is sp.exp and not value.is_finite():
                return 1e18
            size = abs(value).log() / arb(10).log()
            return min(abs(float(size.mid())), 1e18) if size.is_finite() else 0
    except Unsupported:
        return 0
