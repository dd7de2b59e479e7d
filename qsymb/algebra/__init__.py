"""Clifford, Pauli and matrix algebras, their elements and functions of them."""

from qsymb.algebra.base import Algebra
from qsymb.algebra.element import Element
from qsymb.algebra.matrices import MatrixAlgebra
from qsymb.algebra.words import Clifford, Pauli

__all__ = ["Algebra", "Clifford", "Element", "MatrixAlgebra", "Pauli"]
