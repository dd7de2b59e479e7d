"""States and operators as users give them: reading, checking and handing back."""

from collections.abc import Iterable, Sequence
from typing import Any

import flint
import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb.algebra import Algebra, Element, MatrixAlgebra
from qsymb.algebra.spectral import annihilator
from qsymb.core import InvalidInput, as_array, as_exact_matrix, is_exact
from qsymb.scalars import ONE, Scalar, all_positive, positivity_conditions, vanishes
from qsymb.transport.numeric.space import ROUNDING
from qsymb.transport.witness import Margin, find_witness

# Past this side, a symbolic state's sign is read from its closed-form spectrum.
_LARGEST_SAMPLED = 256
# Floats that have been through a SymPy matrix look exact, so this holds for all input.
_ROUNDING = flint.fmpq(*ROUNDING.as_integer_ratio())


def as_matrix(value: Any, name: str) -> Any:
    """Return a SymPy matrix or a complex array, with a flat list as a column."""
    if is_exact(value):
        return as_exact_matrix(value, name)
    array = as_array(value, name, complex)
    return array[:, None] if array.ndim == 1 else array


def algebra_of(values: Sequence[Any], name: str) -> Algebra:
    """Return the algebra of the first element among operators, or else their matrix algebra."""
    if not values:
        raise InvalidInput(f"{name} is empty; give at least one operator.")
    for value in values:
        if isinstance(value, Element):
            return value.algebra
    shape = as_matrix(values[0], name).shape
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InvalidInput(
            f"{name} must be a list of square matrices; the first has shape {shape}."
        )
    return MatrixAlgebra(shape[0])


def as_list(values: Any, name: str) -> list[Any]:
    if (
        isinstance(values, (Element, sp.MatrixBase, str))
        or hasattr(values, "full")
        or not np.iterable(values)
    ):
        raise InvalidInput(f"{name} must be a list of operators, not {type(values).__name__}.")
    return list(values)


def diagonal(value: Any, name: str) -> Element:
    """Return a vector as a diagonal element."""
    matrix = as_exact_matrix(value, name)
    if 1 not in matrix.shape:
        raise InvalidInput(f"{name} must be a vector, but it has shape {matrix.shape}.")
    element = MatrixAlgebra(len(matrix)).element(sp.diag(*matrix), name)
    return element.like(element.coefficients, value)


def as_operator(value: Any, name: str, algebra: Algebra | None = None) -> Element:
    """Return an element, a square matrix, or the projector on a ket, as an element."""
    if not isinstance(value, Element):
        matrix = as_matrix(value, name)
        if matrix.shape[1:] == (1,) and matrix.shape[0] > 1:
            value = (
                matrix @ matrix.conjugate().T if not is_exact(value) else _projector(value, name)
            )
        algebra = algebra or MatrixAlgebra(matrix.shape[0] if matrix.shape else 1)
    return (algebra or value.algebra).element(value, name)


def _projector(ket: Any, name: str) -> Element:
    column = as_exact_matrix(ket, name)
    padded = column.row_join(sp.zeros(len(column), len(column) - 1))
    element = MatrixAlgebra(len(column)).element(padded, name)
    return element.like((element * element.dagger()).coefficients, ket)


def in_form_of(like: Any, result: Element) -> Any:
    """Return a result as an element of the user's own algebra if `like` is one, else a matrix."""
    return (
        like.algebra.element(result, "result") if isinstance(like, Element) else result.to_matrix()
    )


def is_negligible(a: Element) -> bool:
    """Say whether an element is zero, up to the rounding of floats that went into it."""
    return all(
        vanishes(x)
        or max(abs(c) for c in x.num.coeffs()) <= _ROUNDING * max(map(abs, x.den.coeffs()))
        for x in a.coefficients.values()
    )


def self_adjoint(a: Element, name: str) -> Element:
    miss = a - a.dagger()
    if is_negligible(miss):
        return a - miss / 2 if miss else a
    hint = " A product of two or three generators needs a factor I." if a.algebra.graded else ""
    raise InvalidInput(f"{name} is not self-adjoint: {name} − {name}* is {miss}.{hint}")


def normalised(rho: Element, name: str) -> Element:
    trace = rho.exact_trace()
    if trace == ONE:
        return rho
    if is_negligible(rho.like({0: trace - 1})):
        return rho.scaled(1 / trace)
    noun = "normalised trace" if rho.algebra.graded else "trace"
    raise InvalidInput(f"{name} has {noun} {rho.shown(trace)}, not 1. Divide it by {name}.trace().")


def least_eigenvalue(rho: Element) -> Margin:
    """Return the least eigenvalue as a function of numbers for the scalars in its first member."""
    if rho.algebra.array_dimension > _LARGEST_SAMPLED or "eigenspaces" in vars(rho):
        return Margin([space.value for space in rho.eigenspaces], lambda values: values.real.min())
    keys = np.array(list(rho.coefficients), dtype=int)

    def least(values: np.ndarray) -> float:
        array = rho.algebra.pack(keys, values)
        hermitian = np.abs(array - array.conj().T).max() < ROUNDING
        return np.linalg.eigvalsh(array)[0] if hermitian else -np.inf

    return Margin(list(rho.coefficients.values()), least)


def best_margin(rho: Element, name: str) -> float:
    """Return the least eigenvalue at a point where it is positive if any is; raise if negative."""
    _, margin = find_witness([least_eigenvalue(rho)])
    if not margin > -ROUNDING:
        where = " for every value of its symbols that was tried" if rho.free_symbols else ""
        raise InvalidInput(
            f"{name} is nowhere faithful, nor even positive: it has a negative eigenvalue{where} "
            f"({margin:.6g} at best)."
        )
    return margin


def as_state(rho: Element, name: str) -> Element:
    """Return an element that is self-adjoint, normalised and somewhere positive, or raise."""
    rho = normalised(self_adjoint(rho, name), name)
    best_margin(rho, name)
    return rho


def faithfulness(rho: Element) -> list[Scalar]:
    """Return scalars that are all positive just where the non-zero eigenvalues are."""
    known = vars(rho).get("eigenspaces")
    if known and all(atom.relation is None for space in known for atom in space.value.atoms):
        return [space.value for space in known if space.value]
    blocks = rho.algebra.blocks(rho.coefficients)
    return [x for block in blocks for x in positivity_conditions(annihilator(rho, block)[0])]


def domain(states: Iterable[Element], rates: Iterable[Scalar] = ()) -> Boolean:
    """Return the condition that states are faithful on their support and rates are positive."""
    states = list(states)
    values = [*rates, *(x for rho in states for x in faithfulness(rho))]
    return all_positive(values, real=(x for rho in states for x in rho.coefficients.values()))


def form_of_field(field: Any) -> Element | None:
    """Return an element among the components of a field, if there is one."""
    components = field if isinstance(field, (list, tuple)) else ()
    return next((b for b in components if isinstance(b, Element)), None)
