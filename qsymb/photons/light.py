"""The Bargmann form of a state in floats, with its rounding noise removed."""

import math
from types import SimpleNamespace

import numpy as np
import scipy

from qsymb.core import TooLarge
from qsymb.gaussian import GaussianState
from qsymb.photons.bargmann import Bargmann, bargmann

NOISE = 8 * 2.0**-52
# Relative errors are about 1e-16 times the largest variance, in units of the vacuum's.
MAX_VARIANCE = 1e7


def _invert(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    factor, _ = scipy.linalg.lapack.dpotrf(matrix, lower=True)
    root, _ = scipy.linalg.lapack.dtrtri(factor, lower=True)
    return root.T @ root, 2 * np.log(factor.diagonal()).sum()


_FLOATS = SimpleNamespace(sqrt=math.sqrt, complex=lambda re, im: re + 1j * im, invert=_invert)


def check_variance(excess: np.ndarray) -> None:
    """Refuse a state whose photon statistics floats cannot resolve."""
    if (variance := abs(excess).max()) > MAX_VARIANCE:
        raise TooLarge(
            f"The state has {variance:.1e} times the vacuum's variance; the limit for photon "
            f"statistics in floats is {MAX_VARIANCE:.0e}. Use less light, or exact numbers."
        )


def float_form(mean: np.ndarray, excess: np.ndarray, hbar: float, floor: float) -> Bargmann:
    """Return the form with exact symmetry and exact zeros; `floor` is the noise in `excess`."""
    check_variance(excess)
    bright = excess.diagonal() > 30 if excess.max() > 30 else None
    squeezing, mixing, loops, log_vacuum = bargmann(mean, excess, hbar, _FLOATS, bright)
    squeezing, mixing = (squeezing + squeezing.T) / 2, (mixing + mixing.conj().T) / 2
    # An entry is as uncertain as the excess of its own two modes.
    scales = np.sqrt(abs(excess).reshape(len(loops), -1).max(axis=1))
    noise = NOISE * scales[:, None] * scales + floor
    squeezing[abs(squeezing) <= noise], mixing[abs(mixing) <= noise] = 0, 0
    return Bargmann(squeezing, mixing, loops, float(log_vacuum))


def form_of(state: GaussianState) -> Bargmann:
    """Return the form of a numeric state. C is exactly 0 if it is pure up to rounding.

    That halves the size of its hafnians. It also matters to weak light, where the odds of one
    click are r⁴, and noise in C would add to them.
    """
    mean, _, excess, hbar = state.floats
    # A covariance that was given as numbers is rounded relative to the vacuum's.
    floor = NOISE * any(step.name == "prepare" for step in state.steps)
    form = float_form(mean, excess, hbar, floor)
    if 0 < abs(form.mixing).max() < 1e-8 and state.is_pure:
        form.mixing[:] = 0
    return form
