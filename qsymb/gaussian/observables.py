"""What can be read from a Gaussian state."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from qsymb import scalars
from qsymb.core import InvalidInput, as_array, as_expr, is_exact
from qsymb.gaussian import checks, circuit, exact, moments, spectrum
from qsymb.gaussian.circuit import Moments, Step
from qsymb.gaussian.plotting import plot_wigner


class Observables(ABC):
    """The quantities of a `GaussianState`: SymPy objects if it is exact, else floats and arrays."""

    _hbar: Any

    @cached_property
    @abstractmethod
    def floats(self) -> Moments: ...

    @cached_property
    @abstractmethod
    def scalars(self) -> Moments: ...

    @property
    @abstractmethod
    def modes(self) -> int: ...

    @property
    @abstractmethod
    def is_exact(self) -> bool: ...

    @property
    @abstractmethod
    def free_symbols(self) -> set[sp.Symbol]: ...

    @property
    @abstractmethod
    def steps(self) -> list[Step]: ...

    @cached_property
    def signs(self) -> exact.Signs:
        """The symbols that stand for ħ, a photon number or a transmission, in positive terms."""
        return circuit.known_signs(self.steps, self._hbar)

    def _working(self) -> tuple[Any, Moments, Any]:
        """Return the namespace, the moments, and the conversion of a result for the user."""
        if not self.is_exact:
            return moments.NUMPY, self.floats, lambda value: value
        return exact.namespace(self.signs), self.scalars, exact.to_sympy

    @property
    def hbar(self) -> Any:
        """The ħ of [x, p] = iħ."""
        return as_expr(self._hbar, "hbar") if self.is_exact else float(self._hbar)

    @cached_property
    def mean(self) -> Any:
        """The 2n means of x₁, p₁, x₂, p₂, …."""
        _, own, result = self._working()
        return result(own.mean)

    @cached_property
    def cov(self) -> Any:
        """The 2n × 2n covariance of the Wigner function."""
        _, own, result = self._working()
        return result(own.cov)

    @cached_property
    def excess(self) -> Any:
        """cov/(ħ/2) − I, carried through the gates so that weak light keeps its digits."""
        _, own, result = self._working()
        return result(own.excess)

    def mean_photons(self) -> Any:
        """Return ⟨n_j⟩ for each mode.

        >>> from qsymb.gaussian import GaussianState
        >>> GaussianState.thermal([1, 2]).displace(0, 3).mean_photons().T
        Matrix([[10, 2]])
        """
        xp, own, result = self._working()
        return result(moments.mean_photons(xp, own.mean, own.excess, own.hbar))

    def photon_covariance(self) -> Any:
        """Return the n × n matrix ⟨n_j n_k⟩ − ⟨n_j⟩⟨n_k⟩."""
        xp, own, result = self._working()
        return result(moments.photon_covariance(xp, own.mean, own.excess, own.hbar))

    def _points(self, x: Any) -> np.ndarray:
        return read_points(x, self.modes, self.free_symbols, self.is_exact)

    def _at(self, points: np.ndarray) -> tuple[Any, Moments]:
        """Return the namespace and the moments that suit these points."""
        if points.dtype == object:
            return exact.namespace(self.signs), self.scalars
        return moments.NUMPY, self.floats

    def characteristic(self, x: Any) -> Any:
        """Return χ(x) = exp(−x·cov·x/2 + i x·mean) for x of shape (..., 2n)."""
        points = self._points(x)
        xp, own = self._at(points)
        real, imag = moments.log_characteristic(xp, own.mean, own.cov, points)
        if xp is moments.NUMPY:
            return np.exp(real + 1j * imag)
        exponent = _shown(real) + sp.I * _shown(imag)
        return exponent.applyfunc(sp.exp) if points.ndim > 1 else sp.exp(exponent)

    def wigner(self, x: Any) -> Any:
        """Return the Wigner function, which integrates to 1, for x of shape (..., 2n)."""
        return self.wigner_at(self._points(x))

    def wigner_at(self, points: np.ndarray) -> Any:
        """Return the Wigner function at points that `read_points` gave."""
        xp, own = self._at(points)
        if xp is moments.NUMPY:
            spectrum.check_resolved(own.cov)
        return _shown(moments.wigner(xp, own.mean, own.cov, points))

    def husimi(self, x: Any) -> Any:
        """Return the Q function, which integrates to 1, for x of shape (..., 2n)."""
        points = self._points(x)
        xp, own = self._at(points)
        if xp is moments.NUMPY:
            spectrum.check_resolved(own.cov + np.eye(len(own.cov)) * own.hbar / 2)
        return _shown(moments.husimi(xp, own.mean, own.cov, own.hbar, points))

    @cached_property
    def _float_photons(self) -> np.ndarray:
        """The thermal photon numbers of the normal modes."""
        values = []
        for part in circuit.conserved_parts(self.steps):
            if len(part) == 1 and part[0].name == "thermal":
                values.append(np.full(len(part[0].modes), float(part[0].arguments[0])))
                continue
            own = circuit.run_floats(part, self._hbar)
            given = any(step.name in circuit.GIVEN for step in part)
            cov = own.cov * 2 / own.hbar
            values.append(spectrum.normal_modes(cov, None if given else own.excess)[0])
        return np.sort(np.concatenate(values))

    @cached_property
    def _exact_parts(self) -> list[Moments]:
        return [circuit.run_exact(part, self._hbar) for part in circuit.conserved_parts(self.steps)]

    @cached_property
    def _exact_spectrum(self) -> list[Any]:
        values = [x for part in self._exact_parts for x in spectrum.exact_spectrum(part)]
        values = [exact.tidy(value, self.signs) for value in values]
        return values if self.free_symbols else sorted(values, key=lambda x: complex(x).real)

    @cached_property
    def is_pure(self) -> bool:
        """Whether the state is pure: up to rounding, or else for all values of its symbols."""
        return self.purity() == 1 if self.is_exact else not self._float_photons.any()

    def symplectic_eigenvalues(self) -> Any:
        """Return the n symplectic eigenvalues, ascending if there is no symbol; ħ/2 means pure."""
        if self.is_exact:
            unit = scalars.to_scalar(self.hbar) / 2
            return exact.to_sympy([value * unit for value in self._exact_spectrum])
        return (self._float_photons + 0.5) * self.hbar

    def purity(self) -> Any:
        """Return tr ρ² = (ħ/2)ⁿ/√det cov."""
        if not self.is_exact:
            return float(np.prod(1 / (2 * self._float_photons + 1)))
        roots = (
            scalars.sqrt(exact.determinant(part.cov[np.ix_(block, block)] * (2 / part.hbar)))
            for part in self._exact_parts
            for block in spectrum.independent_blocks(part.cov)
        )
        return 1 / sp.Mul(*(exact.tidy(root, self.signs).expr for root in roots))

    def entropy(self) -> Any:
        """Return the von Neumann entropy in nats, Σ (N + 1) log(N + 1) − N log N, N = ν/ħ − ½."""
        if not self.is_exact:
            return spectrum.entropy(self._float_photons)
        pairs = [(((x + 1) / 2).expr, ((x - 1) / 2).expr) for x in self._exact_spectrum if x != 1]
        return sp.Add(*(above * sp.log(above) - n * sp.log(n) for above, n in pairs))

    def log_negativity(self, modes: Any) -> Any:
        """Return the logarithmic negativity in nats between `modes` and the others.

        >>> from qsymb.gaussian import GaussianState
        >>> GaussianState.vacuum(2).two_mode_squeeze(0, 1, sp.Symbol("r")).log_negativity([0])
        2*Abs(r)
        """
        chosen = checks.read_modes(modes, self.modes)
        if self.is_exact:
            values = spectrum.exact_spectrum(self.scalars, chosen)
            logs = [-scalars.log(exact.tidy(value, self.signs)).expr for value in values]
            return sp.Add(*(abs(x) / 2 if -x in logs else sp.Max(0, x) for x in logs))
        cov = self.floats.cov
        spectrum.check_resolved(cov)
        value = float(moments.log_negativity(moments.NUMPY, cov, self.floats.hbar, chosen))
        return value if value > checks.rounding(cov) else 0.0

    def plot(self, mode: int = 0, ax: Any = None) -> Any:
        """Draw the Wigner function of one mode, as a surface on 3D axes, and return the axes."""
        return plot_wigner([1.0], [self.floats], mode, ax)


def read_points(x: Any, modes: int, symbols: set[sp.Symbol], exact_state: bool) -> np.ndarray:
    """Return points of phase space as scalars if the work is exact, and otherwise as floats."""
    if not isinstance(x, np.ndarray):
        x = list(x) if isinstance(x, sp.MatrixBase) and 1 in x.shape else x
    entries = x if isinstance(x, np.ndarray) else np.array(x, dtype=object)
    if entries.shape[-1:] != (2 * modes,):
        raise InvalidInput(
            f"x must end in an axis of length {2 * modes}, an x and a p for each mode, "
            f"but its shape is {entries.shape}."
        )
    # With a float among them, the points count as exact only if they have a symbol.
    if not symbols and not is_exact(x, 1 if exact_state else 1.0):
        return as_array(entries, "x")
    points = np.array([as_expr(entry, "x") for entry in entries.flat], dtype=object)
    return exact.to_arrays([points.reshape(entries.shape)])[0]


def _shown(value: Any) -> Any:
    """Return floats as they are, and exact arrays as SymPy."""
    return exact.to_sympy(value) if np.asarray(value).dtype == object else value
