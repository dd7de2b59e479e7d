"""Reading the matrix of a hafnian or a torontonian."""

from typing import Any

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, as_array, as_exact_matrix, is_exact


def read_square(matrix: Any) -> np.ndarray:
    """Return a private array of floats, complex numbers, Python ints or SymPy expressions."""
    kind = matrix.dtype.kind if isinstance(matrix, np.ndarray) else "O"
    if kind in "fc":
        array = np.array(matrix, float if kind == "f" else complex, order="C")
    elif kind in "biu":
        array = np.array(matrix * 1 if kind == "b" else matrix, object)
    elif is_exact(matrix) and not isinstance(matrix, sp.MatrixBase) and _is_integer(matrix):
        array = np.asarray(np.frompyfunc(int, 1, 1)(np.array(matrix, object, ndmin=1)))
    elif is_exact(matrix):
        exact = as_exact_matrix(matrix, "matrix")
        array = np.array(exact.tolist(), object).reshape(exact.shape)
    else:
        array = as_array(matrix, "matrix", complex)
        array = np.array(array if array.imag.any() else array.real, order="C")
    if array.shape in ((0,), (0, 1)):
        return array.reshape(0, 0)
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise InvalidInput(f"matrix must be square, but its shape is {array.shape}.")
    return array


def _is_integer(matrix: Any) -> bool:
    return all(isinstance(entry, (int, np.integer)) for entry in np.array(matrix, object).flat)


def asymmetry(matrix: np.ndarray, i: int, j: int, wanted: str) -> InvalidInput:
    """Return the error for an entry that is not finite, or that its mirror image does not match."""
    entry = f"matrix[{i}, {j}] = {matrix[i, j]}"
    if matrix.dtype != object and not np.isfinite(matrix[i, j]):
        return InvalidInput(f"matrix must be finite, but {entry}.")
    return InvalidInput(
        f"matrix must be {wanted}, but {entry} and matrix[{j}, {i}] = {matrix[j, i]}."
    )
