"""What every algebra provides: an orthogonal basis, indexed by integer keys, and its products."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from qsymb.algebra.element import Element, decimal_terms
from qsymb.core import InvalidInput, as_array, as_exact_matrix, check_size, has_floats, is_exact
from qsymb.scalars import ONE, Scalar, normal_form, total

MAX_BASIS = 2**18


class Algebra(ABC):
    """A finite-dimensional *-algebra with a trace. Call it on a matrix to make an element."""

    size: int
    graded = False
    """Whether keys with an odd number of bits are odd; the trace is then normalised."""
    dimension: int
    """The side of `to_matrix()`."""
    array_dimension: int
    """The side of the faithful representation that numeric work uses."""
    basis_size: int
    basis_norm: int
    """The trace of e*·e for each basis vector e."""

    @property
    @abstractmethod
    def identity_keys(self) -> Sequence[int]:
        """The keys of the basis vectors that sum to 1."""

    @abstractmethod
    def product(self, a: int, b: int) -> tuple[int, int] | None:
        """Return (c, k) with e_a·e_b = iᵏ·e_c and 0 ≤ k < 4, or None if the product is zero."""

    @abstractmethod
    def adjoint(self, key: int) -> tuple[int, int]:
        """Return (c, s) with e* = s·e_c."""

    @abstractmethod
    def symbol(self, key: int, latex: bool) -> str | None:
        """Return a basis vector's name, empty for 1; None makes elements print as matrices."""

    @abstractmethod
    def blocks(self, keys: Iterable[int]) -> list[Element]:
        """Return constant projectors that sum to 1 and commute with these basis vectors."""

    @abstractmethod
    def entries(self, key: int) -> Iterable[tuple[int, int, int]]:
        """Return the non-zero entries iᵏ of a basis vector's matrix, as (row, column, k)."""

    @abstractmethod
    def exact_terms(self, matrix: sp.ImmutableMatrix) -> dict[int, Scalar]:
        """Return the orthogonal projection of a matrix onto the algebra."""

    @abstractmethod
    def pack(self, keys: np.ndarray, values: np.ndarray, compact: bool = True) -> np.ndarray:
        """Return Σ values[..., k]·e_keys[k], of side `array_dimension`, or else `dimension`."""

    @abstractmethod
    def unpack(self, array: np.ndarray, compact: bool = True) -> np.ndarray:
        """Return the coefficient of each key in the projection of an array onto the algebra."""

    def order(self, key: int) -> Any:
        return key

    def unit(self, key: int) -> Element:
        return Element(self, {key: ONE})

    @property
    def one(self) -> Element:
        return Element(self, dict.fromkeys(self.identity_keys, ONE))

    @property
    def basis(self) -> tuple[Element, ...]:
        remedy = "Use the elements that you need one by one."
        check_size(f"The basis of {self}", self.basis_size, MAX_BASIS, "elements", remedy)
        return tuple(map(self.unit, sorted(range(self.basis_size), key=self.order)))

    def combination(self, terms: Iterable[tuple[Scalar, Element]]) -> Element:
        """Return Σ factor·element, cancelling once for each basis vector."""
        columns: dict[int, list[Scalar]] = {}
        for factor, element in terms:
            for key, x in element.coefficients.items():
                columns.setdefault(key, []).append(x if factor is ONE else factor * x)
        return Element(self, {key: total(column) for key, column in columns.items()})

    def sum(self, elements: Iterable[Element]) -> Element:
        return self.combination((ONE, element) for element in elements)

    def __getitem__(self, word: str) -> Element:
        raise InvalidInput(f"Only Pauli algebras have words; {self} has no {word!r}. Use .basis.")

    def __call__(self, matrix: Any) -> Element:
        return self.element(matrix, "matrix")

    def element(self, value: Any, name: str) -> Element:
        """Return an element, or a matrix in any accepted form, as an element of this algebra."""
        if isinstance(value, Element):
            if value.algebra == self:
                return value
            if value.algebra.graded or self.graded:
                raise InvalidInput(f"{name} belongs to {value.algebra}, not to {self}.")
            value = value.to_matrix()
        if not is_exact(value):
            array = self.checked(as_array(value, name, complex), name)
            return self.from_array(array, compact=False)
        matrix = self.checked(as_exact_matrix(value, name), name)
        element = Element(self, self.exact_terms(matrix), inexact=has_floats(value))
        if self.basis_size < self.dimension**2:
            rest = zip(element.exact_matrix(), matrix, strict=True)
            if any(normal_form(ours - theirs) != 0 for ours, theirs in rest):
                raise self.outside(name)
        return element

    def checked(self, matrix: Any, name: str) -> Any:
        if matrix.shape != (self.dimension,) * 2:
            raise InvalidInput(
                f"{name} has shape {matrix.shape}, but {self} needs {(self.dimension,) * 2}."
            )
        return matrix

    def outside(self, name: str) -> InvalidInput:
        return InvalidInput(f"{name} does not lie in the span of the basis of {self}.")

    def from_array(self, array: np.ndarray, compact: bool = True) -> Element:
        """Return the numeric element with this matrix."""
        values = self.unpack(array, compact)
        if not compact and self.basis_size < self.dimension**2:
            rest = self.pack(np.arange(len(values)), values, compact) - array
            if np.abs(rest).max() > 1e-12 * np.abs(array).max():
                raise self.outside("matrix")
        return Element(self, decimal_terms(values), inexact=True)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.size == self.size

    def __hash__(self) -> int:
        return hash((type(self), self.size))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.size})"
