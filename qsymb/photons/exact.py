"""Hafnians, torontonians and photon statistics of integers and symbols."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp

from qsymb import scalars
from qsymb.core import InvalidInput
from qsymb.gaussian import GaussianState, circuit
from qsymb.gaussian import exact as arrays
from qsymb.photons import cost, recurrence
from qsymb.photons.bargmann import Bargmann, bargmann
from qsymb.photons.pairing import pairs_of
from qsymb.photons.square import asymmetry
from qsymb.photons.subsets import subset_terms

MAX_MODES = 10
# A product of scalars costs about this many of integers.
_SLOWDOWN = 30
# Below this size, Python's integers finish sooner than a kernel loads.
_KERNEL_SIZE = 24
# Above this size, a trial in floats takes too long to end in a refusal.
_TRIAL_SIZE = 44
# Rounding errors are below 2⁻⁴¹ of the sum of the terms' magnitudes, and must stay below 2⁶³.
_MAX_BITS = 103
_PASSIVE = ("interfere", "beamsplit", "rotate")
_REMEDY = "Give floats in place of exact numbers and symbols."

_conjugate = np.frompyfunc(lambda value: value.conjugate(), 1, 1)
_real = np.frompyfunc(lambda value: value.real, 1, 1)
_SCALARS = SimpleNamespace(
    take=np.take,
    reshape=np.reshape,
    concatenate=np.concatenate,
    conj=_conjugate,
    real=lambda values: _real(values) * scalars.ONE,
    sqrt=scalars.sqrt,
    complex=lambda real, imag: real + imag * scalars.I,
    constant=lambda integers: integers,
    # The determinant enters the result as a root, not as a logarithm.
    invert=lambda matrix: (arrays.inverse(matrix), 0),
)


def hafnian(matrix: np.ndarray, loop: bool, repeats: np.ndarray) -> Any:
    """Return the hafnian of an array of ints or of SymPy expressions, for one row of repeats."""
    is_integer = all(isinstance(entry, int) for entry in matrix.flat)
    values = matrix if is_integer else arrays.to_arrays([matrix])[0]
    _check_mirror(matrix, values, values.T, "symmetric")
    total = int(repeats.sum())
    if not total or (total % 2 and not loop):
        return int(not total) if is_integer else sp.Integer(not total)
    if is_integer and total >= _KERNEL_SIZE and repeats.max() == 1:
        value = _wrapped_hafnian(matrix, loop, repeats[0])
        if value is not None:
            return value
    slowdown = 1 if is_integer else _SLOWDOWN
    cost.check_exact_hafnians(f"An exact hafnian of size {total}", repeats, _REMEDY, slowdown)
    (value,) = recurrence.hafnians(values, repeats, values.diagonal() if loop else None)
    return value if is_integer else arrays.to_sympy(value)


def _ceiling(matrix: np.ndarray, loop: bool) -> float:
    """Bound the hafnian of |matrix| by Alon and Friedland's count of perfect matchings."""
    product = 1.0
    for index, row in enumerate(abs(matrix).tolist()):
        own = row.pop(index) * loop
        degree = max(len(row) - row.count(0), 1)
        product *= own + math.sqrt(max(row) * math.exp(math.lgamma(degree + 1) / degree))
    return product


def _wrapped_hafnian(matrix: np.ndarray, loop: bool, repeats: np.ndarray) -> int | None:
    """Join a float estimate to the exact residue modulo 2⁶⁴, if the estimate is surely close."""
    from qsymb.photons import tables

    def compute(entries: np.ndarray, dtype: type) -> Any:
        entries = np.array(entries, dtype, order="C")
        loops = entries.diagonal().copy() if loop else np.empty(0, dtype)
        return tables.fill_table(entries, loops, pairs_of(repeats))[0][-1]

    if abs(matrix).max() >= 2**53:
        return None
    chosen = matrix[np.ix_(repeats > 0, repeats > 0)]
    if len(chosen) > _TRIAL_SIZE and _ceiling(chosen, loop) >= 2**_MAX_BITS:
        return None
    bound = compute(abs(matrix), float)
    if not bound < 2**_MAX_BITS:
        return None
    estimate = int(compute(matrix, float) if matrix.min() < 0 else bound)
    if bound < 2**53:
        return estimate
    residue = int(compute(matrix % 2**64, np.uint64))
    return estimate + (residue - estimate + 2**63) % 2**64 - 2**63


def torontonian(matrix: np.ndarray) -> sp.Expr:
    """Return the torontonian of an array of ints or of SymPy expressions."""
    modes = len(matrix) // 2
    if not modes:
        return sp.S.One
    cost.check_subsets(f"An exact torontonian of {modes} modes", modes, _REMEDY, MAX_MODES)
    (values,) = arrays.to_arrays([matrix])
    _check_mirror(matrix, values, _conjugate(values.T), "Hermitian")
    order = np.arange(2 * modes).reshape(2, modes).T.ravel()
    complement = np.eye(2 * modes, dtype=int) - values[np.ix_(order, order)]
    for size in range(1, 2 * modes + 1):
        minor = arrays.determinant(complement[:size, :size]).expr
        if minor.is_nonpositive:
            raise InvalidInput(f"I − matrix must be positive definite, but a minor is {minor}.")
    return _subset_sum(complement, 0, scalars.ONE)


def _check_mirror(matrix: np.ndarray, values: np.ndarray, mirror: np.ndarray, wanted: str) -> None:
    for i, j in np.argwhere(values != mirror):
        raise asymmetry(matrix, i, j, wanted)


def _subset_sum(matrix: np.ndarray, lead: int, scale: Any) -> sp.Expr:
    """Return the sum of `subsets`, with every determinant multiplied by `scale`."""
    return sp.Add(
        *(
            sign * _gaussian(exponent, scale * determinant).expr
            for sign, determinant, exponent in subset_terms(matrix, 2, lead)
        )
    )


def _gaussian(exponent: Any, determinant: scalars.Scalar) -> scalars.Scalar:
    return scalars.exp(scalars.ZERO + exponent) / scalars.sqrt(determinant)


def _husimi(excess: np.ndarray) -> np.ndarray:
    """Return the covariance of the Husimi function, in units of the vacuum's."""
    return excess / 2 + np.eye(len(excess), dtype=int)


def _bargmann(state: GaussianState) -> tuple[Bargmann, scalars.Scalar]:
    """Return the form and Pr(0). The last passive gates act on the form, outside the inverse."""
    steps = state.steps
    cut = max(k + 1 for k, step in enumerate(steps) if step.name not in _PASSIVE)
    mean, _, excess, hbar = circuit.run_exact(steps[:cut], state.hbar)
    b, c, loops, log_vacuum = bargmann(mean, excess, scalars.ZERO + hbar, _SCALARS)
    actions, _ = circuit.exact_actions(steps[cut:], state.hbar)
    for step, action in zip(steps[cut:], actions, strict=True):
        u, own = action.matrix[::2, ::2] + action.matrix[1::2, ::2] * scalars.I, list(step.modes)
        b[own], c[own], loops[own] = u @ b[own], u @ c[own], u @ loops[own]
        b[:, own], c[:, own] = b[:, own] @ u.T, c[:, own] @ _conjugate(u.T)
    determinant = arrays.determinant(_husimi(excess))
    return Bargmann(b, c, loops, log_vacuum), _gaussian(log_vacuum, determinant)


def probabilities(state: GaussianState, patterns: np.ndarray) -> list[sp.Expr]:
    """Return the closed form of Pr(n) for each row of `patterns`."""
    form, vacuum = _bargmann(state)
    pure, displaced = not any(form.mixing.flat), any(form.loops.flat)
    repeats = patterns if pure else np.tile(patterns, 2)
    cost.check_exact_hafnians("This closed form", repeats, _REMEDY, _SLOWDOWN)
    values = (vacuum * odds for odds in form.odds(patterns, pure, displaced, _SCALARS))
    return [arrays.tidy(value, state.signs).expr for value in values]


def click_probabilities(state: GaussianState, patterns: np.ndarray) -> list[sp.Expr]:
    """Return the closed form of the probability of each row of clicks."""
    clicks = patterns.sum(axis=1).max()
    cost.check_subsets(f"A closed form for {clicks} clicks", clicks, _REMEDY, MAX_MODES)
    mean, husimi = state.scalars.mean, _husimi(state.scalars.excess)
    inverse, determinant = arrays.inverse(husimi), arrays.determinant(husimi)
    loops = inverse @ mean / scalars.sqrt(scalars.ONE * 2 * state.scalars.hbar)
    corner = np.array([loops @ husimi @ loops])
    bordered = np.block([[corner, loops], [loops[:, None], inverse]])
    orders = (np.flatnonzero([1, *np.repeat(pattern, 2)]) for pattern in patterns)
    return [_subset_sum(bordered[np.ix_(order, order)], 1, determinant) for order in orders]
