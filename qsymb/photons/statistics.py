"""Probabilities of patterns of photon numbers and of clicks."""

import math
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import scipy
import sympy as sp

from qsymb.core import InvalidInput, TooLarge, run_tasks
from qsymb.gaussian import GaussianState
from qsymb.photons import cost, light
from qsymb.photons.bargmann import Bargmann
from qsymb.photons.patterns import read_patterns

# About a second of work, so that a task outweighs its trip to a worker.
TASK_OPERATIONS = 1e9
TASK_PATTERNS = 50_000
_REMEDY = "Ask for fewer photons or patterns, or for a marginal."


def probability(
    state: GaussianState, patterns: Any, *, modes: Any = None, executor: Executor | None = None
) -> Any:
    """Return Pr(n) = ⟨n|ρ|n⟩ for photon numbers n of shape (..., modes); the result is (...).

    With `modes`, only those are detected, in that order. An exact state gives closed forms. The
    state is factorised once for all patterns, and `executor` shares them among its workers.

    >>> r = sp.Symbol("r")
    >>> pair = GaussianState.vacuum(2).two_mode_squeeze(0, 1, r)
    >>> probability(pair, [1, 1]).equals(sp.tanh(r) ** 2 / sp.cosh(r) ** 2)
    True
    >>> probability(pair.subs(r, 0.5), [[0, 0], [1, 0], [1, 1]]).round(4)
    array([0.7864, 0.    , 0.1679])
    """
    state = read_state(state, modes)
    check_executor(executor)
    counts = read_patterns(patterns, state.modes)
    rows = counts.reshape(-1, state.modes)
    if not len(rows):
        return np.empty(counts.shape[:-1])
    if state.is_exact:
        from qsymb.photons import exact

        return _shaped(exact.probabilities(state, rows), counts)
    form = light.form_of(state)
    repeats = np.tile(rows, 2) if form.mixing.any() else rows
    what = f"A pattern of {rows.sum(axis=1).max()} photons" if len(rows) == 1 else "This batch"
    operations = cost.check_hafnians(what, repeats, form.loops.any(), _REMEDY)
    if len(rows) == 1:
        return _shaped(_number_probabilities(form, rows), counts)
    parts = cost.split_by_cost(operations + TASK_OPERATIONS / TASK_PATTERNS, TASK_OPERATIONS)
    tasks = [rows[part] for part in parts]
    results = run_tasks(partial(_number_probabilities, form), tasks, "probability", executor)
    return _shaped(np.concatenate(results), counts)


def _number_probabilities(form: Bargmann, patterns: np.ndarray) -> np.ndarray:
    from qsymb.photons import floating

    pure = not form.mixing.any()
    matrix, loops = (form.squeezing, form.loops) if pure else form.doubled()
    repeats = patterns if pure else np.tile(patterns, 2)
    values, exponents = floating.scaled_hafnians(
        matrix, loops if loops.any() else loops[:0], repeats
    )
    # Hafnian, factorials and Pr(0) can each leave the range of floats while their product stays.
    mantissas, twos = np.frexp(abs(values) if pure else np.maximum(values.real, 0))
    power = 2 if pure else 1
    log_factorials = scipy.special.gammaln(np.arange(1, patterns.max() + 2))[patterns].sum(axis=1)
    logarithm = form.log_vacuum - log_factorials + power * (twos + exponents) * math.log(2)
    with np.errstate(under="ignore"):
        return np.minimum(mantissas**power * np.exp(logarithm), 1)


def click_probability(state: GaussianState, patterns: Any, *, modes: Any = None) -> Any:
    """Return the probability that the detectors marked 1 see light and those marked 0 see none.

    `patterns` has shape (..., modes), and the result (...). With `modes`, only those are detected.
    An exact state gives closed forms.

    >>> click_probability(GaussianState.thermal(sp.Symbol("n", positive=True)), [1]).together()
    n/(n + 1)
    >>> weak = GaussianState.vacuum(2).two_mode_squeeze(0, 1, 1e-9)
    >>> f"{click_probability(weak, [1, 1]):.9e}"
    '1.000000000e-18'
    """
    state = read_state(state, modes)
    counts = read_patterns(patterns, state.modes)
    rows = counts.reshape(-1, state.modes)
    if not len(rows):
        return np.empty(counts.shape[:-1])
    if rows.max() > 1:
        raise InvalidInput(
            f"patterns of clicks must hold 0 and 1 only, but one entry is {rows.max()}. "
            "For photon numbers use photons.probability."
        )
    if state.is_exact:
        from qsymb.photons import exact

        return _shaped(exact.click_probabilities(state, rows), counts)
    clicks = rows.sum(axis=1)
    remedy = "Ask for fewer clicks or patterns."
    cost.check_subsets(f"A pattern of {clicks.max()} clicks", clicks.max(), remedy)
    cost.check_subsets("This batch", np.logaddexp2.reduce(clicks), remedy)
    form = light.form_of(state)
    if -form.log_vacuum > light.MAX_VARIANCE:
        raise TooLarge(
            f"The state holds over {-form.log_vacuum:.0e} photons; the limit for click "
            f"probabilities in floats is {light.MAX_VARIANCE:.0e}. Use less light, or exact input."
        )
    return _shaped(_click_probabilities(form, rows), counts)


def _click_probabilities(form: Bargmann, patterns: np.ndarray) -> np.ndarray:
    from qsymb.photons import alternating

    modes, lead = len(form.loops), int(form.loops.any())
    terms = alternating.quadrature_terms(form.squeezing, form.mixing, border=lead)
    scale, log_factor = 2.0, form.log_vacuum
    if lead:
        # With −log Pr(0) in the corner every term is a probability, so none overflows.
        terms[1, -1, :-1] = terms[1, :-1, -1] = np.concatenate([form.loops.real, form.loops.imag])
        terms[0, -1, -1] = -form.log_vacuum
        scale, log_factor = 2 - form.log_vacuum, 0
    quadratures = np.arange(2 * modes).reshape(2, modes).T
    border = np.full(lead, 2 * modes)

    def one(pattern: np.ndarray) -> float:
        order = np.concatenate([border, quadratures[pattern].ravel()])
        value = alternating.alternating_sum(terms, order, 2, scale)
        return 0.0 if value <= 0 else min(math.exp(math.log(value) + log_factor), 1.0)

    clicks = patterns.astype(bool)
    return np.array(
        [one(clicks[0])] if len(clicks) == 1 else run_tasks(one, list(clicks), "clicks")
    )


def _shaped(values: Any, patterns: np.ndarray) -> Any:
    """Return one value for one pattern, and otherwise a NumPy or SymPy array of them."""
    if isinstance(values, np.ndarray):
        return values.reshape(patterns.shape[:-1]) if patterns.ndim > 1 else float(values[0])
    return sp.Array(values, patterns.shape[:-1]) if patterns.ndim > 1 else values[0]


def read_state(state: Any, modes: Any) -> GaussianState:
    """Return the state of the detected modes."""
    if not isinstance(state, GaussianState):
        remedy = " Pass its .state()." if hasattr(state, "state") else ""
        raise InvalidInput(f"state must be a GaussianState, not {type(state).__name__}.{remedy}")
    return state if modes is None else state.reduce(modes)


def read_detector(detector: Any) -> bool:
    """Say whether the detectors only click."""
    if not isinstance(detector, str) or detector not in ("number", "click"):
        raise InvalidInput(f'detector must be "number" or "click", not {detector!r}.')
    return detector == "click"


def check_executor(executor: Any) -> None:
    """Refuse anything but an Executor or None."""
    if executor is not None and not isinstance(executor, Executor):
        raise InvalidInput(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}. "
            "For a Dask client, pass client.get_executor()."
        )
