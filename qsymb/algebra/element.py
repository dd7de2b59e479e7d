"""Elements of an algebra: sparse sums of basis vectors with exact coefficients."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import flint
import numpy as np
import sympy as sp
from sympy.printing.defaults import Printable

from qsymb.algebra import functions, printing
from qsymb.algebra.spectral import Eigenspace, decompose
from qsymb.core import InvalidInput, as_symbols, check_size, has_floats, is_exact
from qsymb.scalars import ONE, ZERO, I, Scalar, bilinear, to_scalar, total, vanishes

if TYPE_CHECKING:
    from qsymb.algebra.base import Algebra

POWERS_OF_I = (ONE, I, -ONE, -I)
MAX_EXACT_ENTRIES = 2**22
MAX_POWER = 100_000
# Numeric products with more pairs of terms than this go through arrays.
_SPARSE_PAIRS = 4096
_SCALARS = (numbers.Number, sp.Expr, Scalar)


def _decimal(value: float) -> Scalar:
    return Scalar.of(flint.fmpq(*Fraction(repr(value)).as_integer_ratio()))


def decimal_terms(values: np.ndarray) -> dict[int, Scalar]:
    """Return {key: coefficient} for the non-zero entries of a vector of floats."""
    (keys,) = values.nonzero()
    return {
        key: _decimal(value.real) + I * _decimal(value.imag) if value.imag else _decimal(value.real)
        for key, value in zip(keys.tolist(), values[keys].tolist(), strict=True)
    }


class Element(Printable):
    """An element of a `Clifford`, `Pauli` or `MatrixAlgebra` algebra.

    An element with floats and no symbol is numeric: its results are floats and NumPy arrays.

    >>> from qsymb import Clifford
    >>> theta, (Q,) = sp.Symbol("theta"), Clifford(1).generators
    >>> (theta * Q).exp()
    cosh(theta) + sinh(theta)*Q1
    """

    _op_priority = 100.0
    __array_ufunc__ = None

    def __init__(
        self, algebra: Algebra, coefficients: Mapping[int, Scalar], inexact: bool = False
    ) -> None:
        self.algebra = algebra
        self.coefficients = {key: x for key, x in coefficients.items() if x}
        self.inexact = inexact

    def like(self, coefficients: Mapping[int, Scalar], *others: Any) -> Element:
        return Element(self.algebra, coefficients, self.inexact or has_floats(*others))

    @cached_property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*(x.free_symbols for x in self.coefficients.values()))

    @property
    def is_numeric(self) -> bool:
        return self.inexact and not self.free_symbols

    def shown(self, x: Scalar) -> sp.Expr:
        """Return a scalar result for the user: a float if this element is numeric."""
        return x.expr.evalf() if self.is_numeric else x.expr

    def _operand(self, other: Any) -> Element | None:
        if isinstance(other, Element):
            if other.algebra != self.algebra:
                raise InvalidInput(
                    f"Cannot combine elements of {self.algebra} and {other.algebra}. Convert one "
                    "with algebra(element.to_matrix())."
                )
            return other
        if isinstance(other, (sp.MatrixBase, np.ndarray)) and other.shape != ():
            raise InvalidInput(
                f"Cannot combine an element and a matrix. Convert it with {self.algebra}(matrix)."
            )
        if isinstance(other, (*_SCALARS, np.ndarray)):
            inexact = not isinstance(other, Scalar) and has_floats(other)
            identity = dict.fromkeys(self.algebra.identity_keys, to_scalar(other))
            return Element(self.algebra, identity, inexact)
        return None

    @property
    def scalar_value(self) -> Scalar | None:
        """The x of an element x·1."""
        keys = self.algebra.identity_keys
        first = self.coefficients.get(keys[0], ZERO)
        if len(self.coefficients) != (len(keys) if first else 0):
            return None
        return first if all(self.coefficients.get(key, ZERO) == first for key in keys) else None

    def _inheriting(self, source: Element, change: Callable[[Scalar], Scalar]) -> Element:
        """Keep a known spectrum through a scaling or a shift, as a Gibbs state needs."""
        known = source.__dict__.get("eigenspaces")
        if known and not any(space.nilpotent for space in known) and self.coefficients:
            self.eigenspaces = [Eigenspace(change(s.value), s.projector) for s in known]
        return self

    def scaled(self, factor: Scalar | int) -> Element:
        result = self.like({key: x * factor for key, x in self.coefficients.items()})
        return result._inheriting(self, lambda value: value * factor)

    def __add__(self, other: Any) -> Element:
        if (other := self._operand(other)) is None:
            return NotImplemented
        sums = dict(self.coefficients)
        for key, x in other.coefficients.items():
            sums[key] = sums[key] + x if key in sums else x
        result = self.like(sums, other)
        for main, shift in ((self, other), (other, self)):
            if "eigenspaces" in main.__dict__ and (offset := shift.scalar_value) is not None:
                return result._inheriting(main, offset.__add__)
        return result

    __radd__ = __add__

    def __neg__(self) -> Element:
        return self.scaled(-1)

    def __pos__(self) -> Element:
        return self

    def __sub__(self, other: Any) -> Element:
        return NotImplemented if (other := self._operand(other)) is None else self + -other

    def __rsub__(self, other: Any) -> Element:
        return -self + other

    def __mul__(self, other: Any) -> Element:
        if (other := self._operand(other)) is None:
            return NotImplemented
        for main, factor in ((self, other), (other, self)):
            if (value := factor.scalar_value) is not None:
                result = main.scaled(value)
                result.inexact |= factor.inexact
                return result
        pairs = len(self.coefficients) * len(other.coefficients)
        if pairs > _SPARSE_PAIRS and not is_exact(self, other):
            return self.algebra.from_array(self.to_array() @ other.to_array())
        product = bilinear(self.coefficients, other.coefficients, self.algebra.product)
        return self.like(product, other)._rounded()

    __matmul__ = __mul__

    def _rounded(self) -> Element:
        """Keep the decimals of a numeric element from growing with every product."""
        numerators = (c for x in self.coefficients.values() for c in x.num.coeffs())
        if self.is_numeric and any(c.height_bits() > 512 for c in numerators):
            return self.like({key: to_scalar(complex(x)) for key, x in self.coefficients.items()})
        return self

    def __rmul__(self, other: Any) -> Element:
        return NotImplemented if (other := self._operand(other)) is None else other * self

    def __truediv__(self, other: Any) -> Element:
        return NotImplemented if (other := self._operand(other)) is None else self * other.inverse()

    def __rtruediv__(self, other: Any) -> Element:
        return NotImplemented if (other := self._operand(other)) is None else other * self.inverse()

    def __pow__(self, exponent: Any) -> Element:
        if not isinstance(exponent, _SCALARS):
            return NotImplemented
        number = to_scalar(exponent).rational
        if number is None or number.q != 1:
            return functions.power(self.like(self.coefficients, exponent), to_scalar(exponent))
        count = abs(int(number.p))
        check_size("This power", count, MAX_POWER, "factors", "Use a symbol for the exponent.")
        result, square = self.algebra.one, self.inverse() if number < 0 else self
        while count:
            result = result * square if count & 1 else result
            count >>= 1
            square = square * square if count else square
        return result

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Element) and other.algebra != self.algebra:
            return False
        if not isinstance(other, (Element, *_SCALARS)) or isinstance(other, sp.MatrixBase):
            return NotImplemented
        return all(map(vanishes, (self - other).coefficients.values()))

    def __hash__(self) -> int:
        return hash((self.algebra, frozenset(self.coefficients)))

    def _sympy_(self) -> sp.Expr:
        raise sp.SympifyError(
            "an Element, which is no SymPy expression. Use its own .exp(), .log() and .sqrt(), "
            "or .map(sympy.simplify) for its coefficients"
        )

    def __bool__(self) -> bool:
        return bool(self.coefficients)

    def __reduce__(self) -> tuple[Any, ...]:
        return Element, (self.algebra, self.coefficients, self.inexact)

    def dagger(self) -> Element:
        """Return the adjoint. Symbols count as real unless they were declared complex."""
        adjoints = ((self.algebra.adjoint(key), x) for key, x in self.coefficients.items())
        return self.like({key: sign * x.conjugate() for (key, sign), x in adjoints})

    def grading(self) -> Element:
        """Return Γ of the element: odd blades change sign. Other algebras have no odd part."""
        odd = [key for key in self.coefficients if self.algebra.graded and key.bit_count() % 2]
        return self.like(self.coefficients | {key: -self.coefficients[key] for key in odd})

    def exact_trace(self) -> Scalar:
        diagonal = (self.coefficients.get(key, ZERO) for key in self.algebra.identity_keys)
        return total(diagonal) * self.algebra.basis_norm

    def trace(self) -> sp.Expr:
        """Return the trace: normalised to τ(1) = 1 in a Clifford algebra, else the ordinary one."""
        return self.shown(self.exact_trace())

    def inner(self, other: Element) -> Scalar:
        """Return the trace of self*·other."""
        theirs = other.coefficients
        if theirs.keys().isdisjoint(self.coefficients):
            return ZERO
        products = (x.conjugate() * theirs[k] for k, x in self.coefficients.items() if k in theirs)
        return total(products) * self.algebra.basis_norm

    @cached_property
    def eigenspaces(self) -> list[Eigenspace]:
        return decompose(self)

    def spectrum(self) -> dict[sp.Expr, int]:
        """Return {eigenvalue: multiplicity} of `to_matrix()`."""
        return functions.spectrum(self)

    def inverse(self) -> Element:
        return functions.inverse(self)

    def exp(self) -> Element:
        return functions.exp(self)

    def log(self) -> Element:
        """Return the principal logarithm."""
        return functions.log(self)

    def sqrt(self) -> Element:
        """Return the principal square root."""
        return functions.power(self, ONE / 2)

    def diff(self, *symbols: sp.Symbol) -> Element:
        """Differentiate each coefficient by each symbol in turn."""
        result = self
        for symbol in symbols:
            (symbol,) = as_symbols(symbol, "the variables of diff")
            result = self.like({key: x.diff(symbol) for key, x in result.coefficients.items()})
        return result

    def subs(self, *arguments: Any) -> Element:
        """Substitute `old, new`, a dict or a list of pairs into each coefficient, all at once."""
        values = dict([arguments]) if len(arguments) == 2 else dict(*arguments)
        replaced = {key: x.subs(values) for key, x in self.coefficients.items()}
        return self.like(replaced, *values.values())

    def map(self, function: Callable[[sp.Expr], Any]) -> Element:
        """Apply a function to each non-zero coefficient, as a SymPy expression."""
        images = {key: function(self.shown(x)) for key, x in self.coefficients.items()}
        return self.like({key: to_scalar(image) for key, image in images.items()}, *images.values())

    def coefficient(self, blade: Any) -> sp.Expr:
        """Return the coefficient of a basis vector or of a multiple of one, such as I*Q1*Q2."""
        unit = self.algebra[blade] if isinstance(blade, str) else self._operand(blade)
        if unit is None or len(unit.coefficients) != 1:
            raise InvalidInput(f"blade must be one basis vector of {self.algebra}, not {blade}.")
        ((key, scale),) = unit.coefficients.items()
        return self.shown(self.coefficients.get(key, ZERO) / scale)

    def terms(self) -> dict[Element, sp.Expr]:
        """Return {basis vector: coefficient} for the non-zero terms, in the order of the basis."""
        keys = sorted(self.coefficients, key=self.algebra.order)
        return {self.algebra.unit(key): self.shown(self.coefficients[key]) for key in keys}

    def to_matrix(self) -> sp.Matrix | np.ndarray:
        """Return the matrix: a NumPy array for a numeric element, else a SymPy matrix."""
        return self.to_array(compact=False) if self.is_numeric else self.exact_matrix()

    def exact_matrix(self) -> sp.Matrix:
        side = self.algebra.dimension
        check_size("This matrix", side**2, MAX_EXACT_ENTRIES, "entries", "Keep it as an element.")
        cells: dict[tuple[int, int], list[Scalar]] = {}
        for key, x in self.coefficients.items():
            turned = [x * phase for phase in POWERS_OF_I]
            for row, column, phase in self.algebra.entries(key):
                cells.setdefault((row, column), []).append(turned[phase])
        return sp.Matrix(sp.SparseMatrix(side, side, {k: total(v).expr for k, v in cells.items()}))

    def to_array(self, compact: bool = True) -> np.ndarray:
        """Return an element with no symbols as an array, by default the smallest faithful one."""
        if self.free_symbols:
            names = ", ".join(sorted(map(str, self.free_symbols)))
            raise InvalidInput(f"Numeric work needs values for {names}. Give them with subs.")
        values = np.array([complex(x) for x in self.coefficients.values()], dtype=complex)
        return self.algebra.pack(np.array(list(self.coefficients), dtype=int), values, compact)

    def _sympystr(self, printer: Any) -> str:
        return printing.written(self, printer, latex=False)

    def _latex(self, printer: Any) -> str:
        return printing.written(self, printer, latex=True)
