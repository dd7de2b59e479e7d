"""Differential calculi: what users call, for symbols and for floats alike."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb.algebra import Algebra, Element
from qsymb.core import (
    InvalidInput,
    NoClosedForm,
    as_array,
    as_expr,
    check_size,
    has_floats,
    is_exact,
)
from qsymb.scalars import to_scalar
from qsymb.transport import numeric, states
from qsymb.transport.exact import constructors, dynamics
from qsymb.transport.exact.structure import Automorphism, Jump, Structure, Tabulated
from qsymb.transport.laplacian import Laplacian
from qsymb.transport.witness import Margin, find_witness

MAX_TABULATED = 4096


class Calculus:
    """The derivatives ∇_j A = V_j right(A) − left(A) V_j of Becker and Li's Definition 2.2.

    `jumps` are the V_j, closed under adjoints, with left(σ) V_j right(σ)⁻¹ = e^(−ω_j) V_j. `left`
    and `right` are automorphisms, called on operators of the same form as the jumps.

    >>> from qsymb import Clifford
    >>> (Q,) = Clifford(1).generators
    >>> Calculus([Q / 2], left=lambda a: a.grading()).gradient(3 * Q)
    [3]
    """

    algebra: Algebra

    def __init__(
        self,
        jumps: Sequence[Any],
        sigma: Any = None,
        left: Callable[[Any], Any] | None = None,
        right: Callable[[Any], Any] | None = None,
    ) -> None:
        jumps = states.as_list(jumps, "jumps")
        self._read_algebra([*jumps, *([sigma] if isinstance(sigma, Element) else [])], "jumps")
        tables = {
            "left": self._table(left, jumps, "left"),
            "right": self._table(right, jumps, "right"),
        }
        self._define(jumps=jumps, sigma=[] if sigma is None else [sigma], **tables)

    def _read_algebra(self, operators: list[Any], name: str) -> None:
        self.algebra = states.algebra_of(operators, name)
        self._like = self.algebra.one if any(isinstance(v, Element) for v in operators) else None

    def _table(self, automorphism: Any, jumps: list[Any], name: str) -> list[Any]:
        """Return the image of each basis vector, since a user's function may not pickle."""
        if automorphism is None:
            return []
        if not callable(automorphism):
            raise InvalidInput(f"{name} must be a function of an operator, not {automorphism!r}.")
        size, remedy = self.algebra.basis_size, "Use a smaller algebra, or Fermionic(n)."
        check_size(f"The table of {name}", size, MAX_TABULATED, "basis vectors", remedy)
        units: list[Any] = [self.algebra.unit(key) for key in range(size)]
        if self._like is None:
            units = [unit.to_matrix() if is_exact(jumps) else unit.to_array() for unit in units]
        return [automorphism(unit) for unit in units]

    def _define(self, **data: list[Any]) -> None:
        """Keep the defining operators, and check them at numbers for which they are physical."""
        self._data = {
            name: [
                self._kept(value, f"{name}[{i}]" if len(values) > 1 else name)
                for i, value in enumerate(values)
            ]
            for name, values in data.items()
        }
        kept = [value for values in self._data.values() for value in values]
        self.inexact = has_floats(kept)
        symbols = (value.free_symbols for value in kept if isinstance(value, Element))
        self.free_symbols: frozenset[sp.Symbol] = frozenset().union(*symbols)
        self._check()

    def _kept(self, value: Any, name: str) -> Element | np.ndarray:
        if isinstance(value, Element) or is_exact(value):
            return self.algebra.element(value, name)
        array = self.algebra.checked(as_array(value, name, complex), name)
        return self.algebra.element(array, name) if self.algebra.graded else array.copy()

    def _elements(self, name: str) -> list[Element]:
        return [self.algebra.element(value, name) for value in self._data[name]]

    def _arrays(self, name: str) -> list[np.ndarray]:
        return [v.to_array() if isinstance(v, Element) else v for v in self._data[name]]

    def _check(self) -> None:
        if not self.free_symbols:
            if not self._is_plainly_ergodic():
                _ = self.numeric
            return
        scalars = [
            x for name in self._data for v in self._elements(name) for x in v.coefficients.values()
        ]
        point, _ = find_witness(self._margins(), scalars)
        self.subs(point)
        _ = self.exact

    def _is_plainly_ergodic(self) -> bool:
        """Say whether the jumps are real multiples of words that generate the whole algebra."""
        jumps = self._data.get("jumps")
        if not jumps or any(self._data[name] for name in ("sigma", "left", "right")):
            return False
        words = [v for v in jumps if isinstance(v, Element) and len(v.coefficients) == 1]
        if len(words) < len(jumps) or self.algebra.basis_norm == 1:
            return False
        if self.algebra.graded or any(v != v.dagger() for v in words):
            return False
        generators: list[int] = []
        for (key,) in (v.coefficients for v in words):
            for known in generators:
                key = min(key, key ^ known)
            generators += [key] if key else []
        return 2 ** len(generators) == self.algebra.basis_size

    def _margins(self) -> list[Margin]:
        """Return what the symbols must make positive."""
        given = (states.self_adjoint(sigma, "sigma") for sigma in self._elements("sigma"))
        return [states.least_eigenvalue(states.normalised(sigma, "sigma")) for sigma in given]

    def _structure(self) -> Structure:
        (sigma,) = self._elements("sigma") or [constructors.maximally_mixed(self.algebra)]
        sigma = states.normalised(states.self_adjoint(sigma, "sigma"), "sigma")
        tables = (self._elements("left"), self._elements("right"))
        left, right = (Tabulated(dict(enumerate(t))) if t else Automorphism() for t in tables)
        return constructors.from_jumps(self._elements("jumps"), sigma, left, right)

    def _numeric(self) -> numeric.NumericCalculus:
        space = self._space()
        unitaries: dict[str, Any] = {}
        for name in ("left", "right"):
            if images := self._arrays(name):

                def image(a: np.ndarray, images: Any = images) -> np.ndarray:
                    return np.tensordot(self.algebra.unpack(a), images, 1)

                unitaries[name] = numeric.implementing_unitary(image, space, name)
        sigma = next(iter(self._arrays("sigma")), None)
        return numeric.lindblad(self._arrays("jumps"), sigma, **unitaries, space=space)

    def _space(self) -> numeric.Space:
        algebra = self.algebra
        return (
            numeric.clifford_space(algebra.size)
            if algebra.graded
            else numeric.Space(algebra.dimension)
        )

    @cached_property
    def exact(self) -> Structure:
        """The calculus on exact elements."""
        try:
            return self._structure()
        except InvalidInput, NoClosedForm:
            if is_exact(self) or self._data.get("left") or self._data.get("right"):
                raise
        # The floats are in balance only up to rounding, which the numeric calculus has removed.
        found: Any = self.numeric
        rates = [to_scalar(np.exp(omega / 2)) for omega in found.frequencies]
        operators = map(self.algebra.from_array, found.jumps)
        jumps = [Jump(v, rate, 1 / rate) for v, rate in zip(operators, rates, strict=True)]
        return Structure(self.algebra, jumps, self.algebra.from_array(found.sigma))

    @cached_property
    def numeric(self) -> numeric.NumericCalculus:
        """The calculus on arrays."""
        if self.free_symbols:
            names = ", ".join(sorted(map(str, self.free_symbols)))
            raise InvalidInput(f"Numeric work needs values for {names}. Use calculus.subs.")
        return self._numeric()

    def domain(self) -> Boolean:
        """Return the condition on the symbols for which the calculus is defined."""
        return states.domain([self.exact.sigma]) if self.free_symbols else sp.true

    def subs(self, *arguments: Any) -> Calculus:
        """Return the calculus with symbols replaced, given as `old, new` or as a dict."""
        if not self.free_symbols:
            return self
        result = object.__new__(type(self))
        result.algebra, result._like = self.algebra, self._like
        result._define(
            **{name: [v.subs(*arguments) for v in self._elements(name)] for name in self._data}
        )
        return result

    def to_element(self, value: Any, name: str) -> Element:
        """Return a state or operator in any accepted form as an element of `algebra`."""
        return states.as_operator(value, name, self.algebra)

    def from_element(self, result: Element, like: Any) -> Any:
        return states.in_form_of(like, result)

    def to_array(self, value: Any, name: str) -> np.ndarray:
        """Return a state or operator, or an array of them, as `numeric` takes it."""
        if isinstance(value, Element):
            return self.to_element(value, name).to_array()
        if isinstance(value, (list, tuple)) and any(
            isinstance(v, Element) or hasattr(v, "full") for v in value
        ):
            return np.array([self.to_array(v, name) for v in value])
        array = as_array(value, name, complex)
        if array.shape in ((self.algebra.dimension,), (self.algebra.dimension, 1)):
            array = np.outer(array, array.conj())
        if not self.algebra.graded:
            return array
        flat = [
            self.algebra.element(m, name).to_array() for m in array.reshape(-1, *array.shape[-2:])
        ]
        return np.reshape(flat, array.shape[:-2] + flat[0].shape)

    def from_array(self, array: np.ndarray, like: Any) -> Any:
        """Return an array from `numeric` in the form of `like`."""
        if isinstance(like, Element):
            if array.ndim > 2:
                return [self.from_array(member, like) for member in array]
            return like.algebra.from_array(array)
        if not self.algebra.graded:
            return array
        keys = np.arange(self.algebra.basis_size)
        return self.algebra.pack(keys, self.algebra.unpack(array), compact=False)

    def to_field(self, field: Any) -> list[Element]:
        components = states.as_list(field, "field")
        if len(components) != len(self.exact.jumps):
            raise InvalidInput(
                f"field has {len(components)} components, but the calculus has "
                f"{len(self.exact.jumps)} jumps."
            )
        return [
            self.algebra.one * b
            if np.isscalar(b) or (isinstance(b, sp.Expr) and not b.is_Matrix)
            else self.to_element(b, "field")
            for b in components
        ]

    def from_field(self, field: list[Element], like: Any) -> Any:
        return [self.from_element(b, like) for b in field]

    @property
    def sigma(self) -> Any:
        """The stationary state."""
        if is_exact(self):
            return self.from_element(self.exact.sigma, self._like)
        return self.from_array(self.numeric.sigma.copy(), self._like)

    def gradient(self, a: Any) -> Any:
        """Return ∇a, with a component for each jump."""
        if is_exact(self, a):
            return self.from_field(self.exact.gradient(self.to_element(a, "a")), a)
        return self.from_array(self.numeric.gradient(self.to_array(a, "a")), a)

    def divergence(self, field: Any) -> Any:
        """Return −Σ_j ∇_j* field_j."""
        like = states.form_of_field(field)
        if is_exact(self, field):
            return self.from_element(self.exact.divergence(self.to_field(field)), like)
        return self.from_array(self.numeric.divergence(self.to_array(field, "field")), like)

    def generator(self, rho: Any) -> Any:
        """Return dρ/dt. It is linear, and takes any operator."""
        if is_exact(self, rho):
            return self.from_element(self.exact.generator(self.to_element(rho, "rho")), rho)
        return self.from_array(self.numeric.generator(self.to_array(rho, "rho")), rho)

    def evolve(self, rho: Any, t: Any) -> Any:
        """Return the solution of dρ/dt = generator(ρ) at a time t ≥ 0, or at an array of times."""
        if not is_exact(self, rho, t):
            return self.from_array(self.numeric.evolve(self.to_array(rho, "rho"), t), rho)
        if np.ndim(t):
            return [self.evolve(rho, time) for time in t]
        if (time := as_expr(t, "t")).is_negative:
            raise InvalidInput(f"t must not be negative, but it is {time}.")
        start = self.to_element(rho, "rho")
        return self.from_element(dynamics.evolve(self.exact, start, to_scalar(time)), rho)

    def _state(self, rho: Any) -> Element:
        return states.as_state(self.to_element(rho, "rho"), "rho")

    def relative_entropy(self, rho: Any) -> Any:
        """Return S(ρ‖σ), the trace of ρ (log ρ − log σ)."""
        if is_exact(self, rho):
            return dynamics.relative_entropy(self.exact, self._state(rho)).expr
        return self.numeric.relative_entropy(self.to_array(rho, "rho"))

    def fisher_information(self, rho: Any) -> Any:
        """Return I(ρ) = ‖∇(log ρ − log σ)‖²_ρ = −dS/dt, which is infinite unless ρ is faithful."""
        if not is_exact(self, rho):
            return self.numeric.fisher_information(self.to_array(rho, "rho"))
        state = self._state(rho)
        return (
            dynamics.fisher_information(self.exact, state).expr
            if dynamics.is_faithful(state)
            else sp.oo
        )

    def laplacian(self, rho: Any, mean: str = "log") -> Laplacian:
        """Return Δ_ρ for a positive `rho`, normalised or not."""
        return Laplacian(self, rho, mean)

    def geodesic_flow(self, rho: Any, phi: Any, mean: str = "log") -> tuple[Any, Any]:
        """Return (ρ′, Φ′) = (∂H/∂Φ, −∂H/∂ρ) for H = ⟨Φ, −Δ_ρ Φ⟩/2, as in (3.10)."""
        if not is_exact(self, rho, phi):
            arrays = self.to_array(rho, "rho"), self.to_array(phi, "phi")
            velocity, force = self.numeric.geodesic_flow(*arrays, mean)
            return self.from_array(velocity, rho), self.from_array(force, phi)
        laplacian, potential = self.laplacian(rho, mean).exact, self.to_element(phi, "phi")
        return (
            self.from_element(laplacian.negated(potential), rho),
            self.from_element(-laplacian.force(potential) / 2, phi),
        )

    def __repr__(self) -> str:
        count = len(next(iter(self._data.values())))
        return f"<{type(self).__name__} with {count} jumps on {self.algebra}>"
