"""The built-in calculi."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sympy.logic.boolalg import Boolean

from qsymb.algebra import Clifford, Element, MatrixAlgebra
from qsymb.core import InvalidInput, as_array, as_count, as_expr
from qsymb.scalars import ZERO, Scalar
from qsymb.scalars.radicals import Root
from qsymb.scalars.scalar import atoms_within
from qsymb.transport import numeric, states
from qsymb.transport.calculus import Calculus
from qsymb.transport.exact import constructors
from qsymb.transport.exact.structure import Structure
from qsymb.transport.witness import Margin


def _positive(rates: Sequence[Scalar]) -> list[Margin]:
    return [Margin(rates, lambda values: values.real.min())] if rates else []


class Fermionic(Calculus):
    """∇_j A = (Q_j A − Γ(A) Q_j)/2 on `Clifford(n)`. The generator is minus the number operator.

    >>> Q1, Q2 = Clifford(2).generators
    >>> Fermionic(2).gradient(Q1 * Q2)
    [Q2, -Q1]
    """

    algebra: Clifford

    def __init__(self, n: int) -> None:
        self._read_algebra([Clifford(n).one], "n")
        self._define()

    def _check(self) -> None:
        """There is nothing to check."""

    def _structure(self) -> Structure:
        return constructors.fermionic(self.algebra)

    def _numeric(self) -> numeric.NumericCalculus:
        return numeric.fermionic(self.algebra.size)

    def __repr__(self) -> str:
        return f"Fermionic({self.algebra.size})"


class Lindblad(Calculus):
    """∇_j A = [V_j, A], for jumps that are closed under adjoints, with σ V_j σ⁻¹ = e^(−ω_j) V_j.

    The generator is Σ_j e^(−ω_j/2) (2 V_j ρ V_j* − {V_j* V_j, ρ}).

    >>> from qsymb import Pauli
    >>> _, X, Y, Z = Pauli(1).basis
    >>> Lindblad([X, Y, Z]).generator(Z)
    -8*Z
    """

    def __init__(self, jumps: Sequence[Any], sigma: Any = None) -> None:
        super().__init__(jumps, sigma)

    @staticmethod
    def from_collapse_operators(c_ops: Sequence[Any]) -> Lindblad:
        """Return the calculus of dρ/dt = Σ (c ρ c* − {c* c, ρ}/2), as QuTiP writes it.

        >>> import sympy as sp
        >>> down, up = sp.Matrix([[0, 2], [0, 0]]), sp.Matrix([[0, 0], [1, 0]])
        >>> Lindblad.from_collapse_operators([down, up]).sigma.diagonal()
        Matrix([[4/5, 1/5]])
        """
        return _Collapse(c_ops)


class _Collapse(Lindblad):
    def __init__(self, c_ops: Sequence[Any]) -> None:
        c_ops = states.as_list(c_ops, "c_ops")
        self._read_algebra(c_ops, "c_ops")
        if self.algebra.graded:
            raise InvalidInput("c_ops must be matrices or Pauli elements, not Clifford elements.")
        self._define(c_ops=c_ops)

    def _rates(self) -> list[Scalar]:
        """Return the rates under the square roots in the operators."""
        inner = atoms_within(x for c in self._elements("c_ops") for x in c.coefficients.values())
        return [atom.arguments[0] for atom in inner if isinstance(atom, Root) and atom.is_real]

    def _margins(self) -> list[Margin]:
        return _positive(self._rates())

    def domain(self) -> Boolean:
        return states.domain([], self._rates() if self.free_symbols else [])

    def _structure(self) -> Structure:
        return constructors.from_collapse_operators(self._elements("c_ops"))

    def _numeric(self) -> numeric.NumericCalculus:
        return numeric.from_collapse_operators(self._arrays("c_ops"))

    def __repr__(self) -> str:
        return f"<Lindblad with {len(self._data['c_ops'])} collapse operators on {self.algebra}>"


class Depolarizing(Calculus):
    """The calculus of dρ/dt = rate (1/d − ρ), with the d² jumps √(rate/2d) |a⟩⟨b|.

    >>> import sympy as sp
    >>> Depolarizing(2).evolve([[1, 0], [0, 0]], sp.log(2)).diagonal()
    Matrix([[3/4, 1/4]])
    """

    algebra: MatrixAlgebra

    def __init__(self, d: int, rate: Any = 1) -> None:
        self.algebra, self._like = MatrixAlgebra(as_count(d, "d", 2)), None
        as_expr(rate, "rate")
        self._define(rate=[self.algebra.one * rate])

    @property
    def _rate(self) -> Scalar:
        return self._elements("rate")[0].coefficients.get(0, ZERO)

    def _check(self) -> None:
        if not self._rate.is_real or self._rate.expr.is_nonpositive:
            raise InvalidInput(f"rate must be positive, not {self._rate.expr}.")

    def domain(self) -> Boolean:
        return states.domain([], [self._rate])

    def _structure(self) -> Structure:
        return constructors.depolarizing(self.algebra, self._rate)

    def _numeric(self) -> numeric.NumericCalculus:
        return numeric.depolarizing(self.algebra.size, complex(self._rate).real)

    def __repr__(self) -> str:
        return f"Depolarizing({self.algebra.size}, rate={self._rate.expr})"


class MarkovChain(Calculus):
    """The reversible chain that jumps from i to j at `rates[i][j]`; the diagonal is ignored.

    States and potentials are vectors. A field is a d×d table, and entry [i, j] of ∇φ is
    (q_ij q_ji)^¼ (φ_j − φ_i)/√2.

    >>> MarkovChain([[0, 1], [3, 0]]).sigma.T
    Matrix([[3/4, 1/4]])
    """

    def __init__(self, rates: Any) -> None:
        shape = states.as_matrix(rates, "rates").shape
        if len(shape) != 2 or shape[0] != shape[1] or shape[0] < 2:
            raise InvalidInput(f"rates must be a square matrix of size 2 or more, not {shape}.")
        self.algebra, self._like = MatrixAlgebra(shape[0]), None
        self._define(rates=[rates])

    def _rates(self) -> list[Scalar]:
        rates = self._elements("rates")[0].coefficients
        return [x for key, x in rates.items() if key not in self.algebra.identity_keys]

    def _margins(self) -> list[Margin]:
        return _positive(self._rates())

    def domain(self) -> Boolean:
        return states.domain([], self._rates() if self.free_symbols else [])

    def _structure(self) -> Structure:
        return constructors.markov_chain(*self._elements("rates"))

    def _numeric(self) -> numeric.NumericCalculus:
        return numeric.markov_chain(*self._arrays("rates"))

    def to_element(self, value: Any, name: str) -> Element:
        element = value if isinstance(value, Element) else states.diagonal(value, name)
        if element.algebra != self.algebra or set(element.coefficients) - set(
            self.algebra.identity_keys
        ):
            raise InvalidInput(f"{name} must be a vector of {self.algebra.size} entries.")
        return element

    def from_element(self, result: Element, like: Any) -> Any:
        matrix = result.to_matrix()
        return result if isinstance(like, Element) else matrix.diagonal().T

    def to_array(self, value: Any, name: str) -> np.ndarray:
        if isinstance(value, Element):
            value = self.to_element(value, name).to_array().diagonal()
        array = as_array(value, name)
        return array[:, 0] if array.shape == (self.algebra.size, 1) else array

    def from_array(self, array: np.ndarray, like: Any) -> Any:
        return array

    def to_field(self, field: Any) -> list[Element]:
        table = self.algebra.element(field, "field").coefficients
        keys = (next(iter(jump.operator.coefficients)) for jump in self.exact.jumps)
        return [Element(self.algebra, {key: table.get(key, ZERO)}) for key in keys]

    def from_field(self, field: list[Element], like: Any) -> Any:
        return self.algebra.sum(field).to_matrix()

    def __repr__(self) -> str:
        return f"<MarkovChain on {self.algebra.size} states>"
