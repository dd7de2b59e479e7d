"""The algebra of all d×d matrices."""

from collections.abc import Iterable, Sequence

import numpy as np
import sympy as sp
from sympy.utilities.iterables import connected_components

from qsymb.algebra.base import Algebra
from qsymb.algebra.element import Element
from qsymb.core import as_count, check_size
from qsymb.scalars import ONE, Scalar, to_scalar

MAX_DIMENSION = 4096


class MatrixAlgebra(Algebra):
    """All d×d matrices, with the ordinary trace. The basis is the matrix units, row by row.

    >>> MatrixAlgebra(2)([[1, 2], [0, 1]]).inverse()
    Matrix([
    [1, -2],
    [0,  1]])
    """

    def __init__(self, d: int) -> None:
        self.size = self.dimension = self.array_dimension = as_count(d, "d", 1)
        check_size("This algebra", d, MAX_DIMENSION, "rows", "Use fewer.")
        self.basis_size = self.size**2
        self.basis_norm = 1

    @property
    def identity_keys(self) -> Sequence[int]:
        return range(0, self.basis_size, self.size + 1)

    def product(self, a: int, b: int) -> tuple[int, int] | None:
        d = self.size
        return (a - a % d + b % d, 0) if a % d == b // d else None

    def adjoint(self, key: int) -> tuple[int, int]:
        row, column = divmod(key, self.size)
        return column * self.size + row, 1

    def symbol(self, key: int, latex: bool) -> None:
        return None

    def blocks(self, keys: Iterable[int]) -> list[Element]:
        edges = [divmod(key, self.size) for key in keys]
        components = connected_components((range(self.size), edges))
        return [Element(self, {i * (self.size + 1): ONE for i in rows}) for rows in components]

    def entries(self, key: int) -> list[tuple[int, int, int]]:
        return [(*divmod(key, self.size), 0)]

    def exact_terms(self, matrix: sp.ImmutableMatrix) -> dict[int, Scalar]:
        return {i * self.size + j: to_scalar(entry) for (i, j), entry in matrix.todok().items()}

    def pack(self, keys: np.ndarray, values: np.ndarray, compact: bool = True) -> np.ndarray:
        array = np.zeros((*values.shape[:-1], self.size, self.size), complex)
        array[..., keys // self.size, keys % self.size] = values
        return array

    def unpack(self, array: np.ndarray, compact: bool = True) -> np.ndarray:
        return array.reshape(*array.shape[:-2], -1)
