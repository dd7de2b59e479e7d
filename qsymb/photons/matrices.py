"""Hafnians and torontonians of a user's matrix."""

import cmath
import math
from typing import Any

import numpy as np

from qsymb.core import InvalidInput, TooLarge
from qsymb.photons import cost
from qsymb.photons.patterns import read_patterns
from qsymb.photons.square import asymmetry, read_square

# Up to this many indices, no job is near a limit.
_SURELY_SMALL = 40
_REMEDY = "Use a smaller matrix."


def hafnian(matrix: Any, loop: bool = False, repeats: Any = None) -> Any:
    """Return haf(A) = Σ_M Π_{(i,j) ∈ M} A_ij, over the perfect matchings M of a symmetric matrix.

    With `loop`, an index may also match itself, with weight A_ii. `repeats[i]` takes row and column
    i that many times. Floats give a float or complex, integers an exact int, and other exact or
    symbolic entries a SymPy expression.

    >>> hafnian(np.ones((4, 4), int)), hafnian(np.ones((4, 4), int), loop=True)
    (3, 10)
    >>> import sympy as sp
    >>> a, b = sp.symbols("a b")
    >>> hafnian([[a, b], [b, a]], repeats=[2, 2])
    a**2 + 2*b**2
    """
    if not isinstance(loop, (bool, int, np.bool_)):
        raise InvalidInput("loop must be True or False; the loops are the matrix's diagonal.")
    matrix = read_square(matrix)
    if repeats is None:
        counts, total = np.ones((1, len(matrix)), np.int64), len(matrix)
    else:
        counts = read_patterns(repeats, len(matrix), "repeats", "row")[None]
        if counts.ndim != 2:
            raise InvalidInput(f"repeats must be a flat list, but its shape is {counts.shape[1:]}.")
        total = sum(counts[0].tolist())
    if total > _SURELY_SMALL and (loop or total % 2 == 0):
        cost.check_hafnians(f"A hafnian of size {total}", counts, bool(loop), _REMEDY)
    if matrix.dtype == object:
        from qsymb.photons import exact

        return exact.hafnian(matrix, bool(loop), counts)
    return _float_hafnian(matrix, bool(loop), counts)


def _float_hafnian(matrix: np.ndarray, loop: bool, counts: np.ndarray) -> Any:
    from qsymb.photons import floating

    _check_symmetric(matrix)
    loops = matrix.diagonal().copy() if loop else np.empty(0, matrix.dtype)
    value = floating.small_hafnians(matrix, loops[None], counts).item()
    if not cmath.isfinite(value):
        mantissa, exponent = floating.careful_hafnian(matrix, loops, counts[0])
        value = floating.ldexp(matrix.dtype.type(mantissa), exponent).item()
        if not cmath.isfinite(value):
            raise TooLarge(
                f"The hafnian is about 1e{math.log10(abs(mantissa)) + exponent * math.log10(2):.0f}"
                ", past the range of floats. Scale the matrix down, or give exact entries."
            )
    return value


def torontonian(matrix: Any) -> Any:
    """Return tor(O) = Σ_S (−1)^(m − |S|) / √det(I − O_S), over the sets S of m modes.

    O is 2m × 2m and Hermitian, with I − O positive definite. Mode j owns rows j and j + m, as in
    The Walrus. Floats give a float; exact or symbolic entries give a SymPy expression.

    >>> import sympy as sp
    >>> n = sp.Symbol("n", positive=True)
    >>> torontonian(sp.eye(2) * n / (n + 1))
    n
    """
    matrix = read_square(matrix)
    modes, odd = divmod(len(matrix), 2)
    if odd:
        raise InvalidInput(f"matrix must have two rows for each mode, but it has {len(matrix)}.")
    cost.check_subsets(f"A torontonian of {modes} modes", modes, _REMEDY)
    if matrix.dtype == object:
        from qsymb.photons import exact

        return exact.torontonian(matrix)
    from qsymb.photons import alternating

    if matrix.dtype == complex:
        terms = _real_terms(matrix)
    else:
        _check_symmetric(matrix)
        terms = np.array([np.eye(len(matrix)), -matrix])
    group = terms.shape[1] // modes if modes else 2
    order = np.arange(group * modes).reshape(group, modes).T.ravel()
    value = alternating.alternating_sum(terms, order, group, 1 + abs(matrix).max(initial=0))
    if math.isnan(value):
        raise InvalidInput(
            "I − matrix must be positive definite, as it is for any state, but its least "
            f"eigenvalue is {1 - np.linalg.eigvalsh(matrix)[-1]:.6g}."
        )
    return value


def _real_terms(matrix: np.ndarray) -> np.ndarray:
    """Return real matrices that sum to a form of I − O, for a Hermitian O."""
    from qsymb.photons import alternating, kernels

    size = len(matrix)
    real_form = np.empty((2 * size, 2 * size))
    real_form[:size, :size] = real_form[size:, size:] = matrix.real
    real_form[size:, :size], real_form[:size, size:] = matrix.imag, -matrix.imag
    if (position := kernels.first_asymmetry(real_form)) >= 0:
        i, j = divmod(position, 2 * size)
        raise asymmetry(matrix, i % size, j % size, "Hermitian")
    half = size // 2
    mixing, squeezing = matrix[:half, :half], matrix[:half, half:]
    mirrored = np.concatenate([squeezing, mixing], axis=1).conj()
    if abs(matrix[half:] - mirrored).max(initial=0) > 1e-14 * abs(matrix).max(initial=0):
        return np.array([np.eye(2 * size), -real_form])
    # The matrix of a state is real in quadratures, at half the size of the general real form.
    return alternating.quadrature_terms(squeezing, mixing)


def _check_symmetric(matrix: np.ndarray) -> None:
    from qsymb.photons import kernels

    if (position := kernels.first_asymmetry(matrix)) >= 0:
        row, column = divmod(position, len(matrix))
        raise asymmetry(matrix, row, column, "symmetric")
