"""The whole distribution of photon numbers up to a cutoff."""

import math
from typing import Any

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, as_count, check_size
from qsymb.gaussian import GaussianState
from qsymb.photons import cost, light, recurrence
from qsymb.photons.bargmann import Bargmann
from qsymb.photons.statistics import probability, read_state

MAX_AXES = 64
MAX_EXACT_PATTERNS = 10_000
TOLERANCE = 1e-12
_REMEDY = "Lower the cutoff, or ask for a marginal with modes=."


def fock_probabilities(state: GaussianState, cutoff: Any, *, modes: Any = None) -> Any:
    """Return the array of Pr(n) for counts 0 to cutoff − 1 on each axis, one axis a mode.

    `cutoff` is one number, or one for each mode. With `modes`, the result is the marginal of those
    modes, summed over all photon numbers of the others. Nothing is renormalised: what the sum
    lacks of 1 lies past the cutoff.

    >>> pair = GaussianState.vacuum(2).two_mode_squeeze(0, 1, 0.5)
    >>> fock_probabilities(pair, 2).round(4)
    array([[0.7864, 0.    ],
           [0.    , 0.1679]])
    >>> fock_probabilities(pair, 3, modes=[1]).round(4)
    array([0.7864, 0.1679, 0.0359])
    """
    state = read_state(state, modes)
    cutoffs = list(cutoff) if np.iterable(cutoff) else [cutoff] * state.modes
    if len(cutoffs) != state.modes:
        raise InvalidInput(f"cutoff must be one number or {state.modes}, not {len(cutoffs)}.")
    shape = tuple(as_count(value, "cutoff", 1) for value in cutoffs)
    what, log2_size = "This distribution", math.log2(math.prod(shape))
    cost.check_table(what, log2_size, len(shape), True, _REMEDY)
    check_size(what, len(shape), MAX_AXES, "axes", _REMEDY)
    if state.is_exact:
        remedy = f"{_REMEDY} For numbers, give the state a float."
        check_size(what, math.prod(shape), MAX_EXACT_PATTERNS, "closed forms", remedy)
        return sp.Array(probability(state, np.moveaxis(np.indices(shape), 0, -1)))
    form = light.form_of(state)
    if log2_size == 0:
        return np.full(shape, math.exp(form.log_vacuum))
    return _distribution(form, shape).reshape(shape)


def _distribution(form: Bargmann, shape: tuple[int, ...]) -> np.ndarray:
    """With ket and bra of each mode as a pair, the recurrence's table is Pr(n)/Pr(0) for all n."""
    from qsymb.photons import floating, kernels, tables

    matrix, loops = form.doubled()
    loops = loops if loops.any() else loops[:0]
    # The first pair varies fastest, as the last axis does.
    pairs = np.array([(k, k + len(shape), size - 1) for k, size in enumerate(shape) if size > 1])
    pairs = pairs[::-1]

    def attempt(factor: float) -> np.ndarray:
        # Kets times a factor and bras over it change every rounding, and no probability.
        scales = np.repeat([factor, 1 / factor], len(shape))
        scaled = matrix * scales * scales[:, None], loops * scales[: len(loops)]
        return tables.fill_table(*scaled, pairs)[0].real * math.exp(form.log_vacuum)

    if form.log_vacuum > math.log(kernels.TINY):
        with np.errstate(under="ignore"):
            values = attempt(1)
            is_short = 2 * pairs[:, 2].sum() <= kernels.LONG_PRODUCT
            if is_short or abs(attempt(floating.NUDGE) - values).max() <= TOLERANCE:
                return np.maximum(values, 0, out=values)
    return _precise_distribution(form, matrix, loops, pairs)


def _precise_distribution(
    form: Bargmann, matrix: np.ndarray, loops: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    from qsymb.photons import floating

    counts = tuple(pairs[:, 2].tolist())
    what = "This distribution is too bright for floats; with more digits it"
    cost.check_exact_hafnians(what, np.tile(counts, (1, 2)), _REMEDY, floating.MPMATH_SLOWDOWN)

    def compute(context: Any, matrix: np.ndarray, loops: Any) -> np.ndarray:
        table = np.ones(math.prod(count + 1 for count in counts), object)
        chosen, chosen_loops = recurrence.select(matrix, loops, pairs[:, :2].ravel())
        for states, hafnians in recurrence.paired_hafnians(chosen, counts, chosen_loops):
            table[states] = hafnians
        weights = np.array([context.exp(form.log_vacuum)])
        for count in counts:
            factors = np.array([1 / context.factorial(n) for n in range(count + 1)])
            weights = np.outer(factors, weights).ravel()
        return table * weights

    values = floating.with_more_digits(compute, matrix, loops, TOLERANCE**2)
    return np.maximum(values.astype(complex).real, 0)
