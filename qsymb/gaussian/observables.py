"""What can be read from a Gaussian state."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import scipy
import sympy as sp

from qsymb.core import InvalidInput, as_array, as_expr, is_exact
from qsymb.gaussian import checks, circuit, moments, spectrum
from qsymb.gaussian.circuit import Moments, Step


class Observables(ABC):
    """The quantities of a `GaussianState`: SymPy objects if it is exact, else floats and arrays."""

    _hbar: Any
    floats: Moments
    scalars: Moments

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

    def _working(self) -> tuple[Any, Moments, Any]:
        """Return the namespace, the moments, and the conversion of a result for the user."""
        if not self.is_exact:
            return moments.NUMPY, self.floats, lambda value: value
        from qsymb.gaussian import exact

        return exact.EXACT, self.scalars, exact.to_sympy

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

    def _at(self, x: Any) -> tuple[Any, Moments, np.ndarray]:
        """Return the namespace, moments and points for a function on phase space."""
        entries = np.array(list(x) if isinstance(x, sp.MatrixBase) and 1 in x.shape else x)
        symbolic = entries.dtype == object and any(
            getattr(entry, "free_symbols", None) for entry in entries.flat
        )
        exactly = symbolic or self.free_symbols or (self.is_exact and is_exact(x))
        if entries.shape[-1:] != (2 * self.modes,):
            raise InvalidInput(
                f"x must end in an axis of length {2 * self.modes}, an x and a p for each mode, "
                f"but its shape is {entries.shape}."
            )
        if not exactly:
            return moments.NUMPY, self.floats, as_array(entries, "x")
        from qsymb.gaussian import exact

        points = np.reshape([as_expr(entry, "x") for entry in entries.flat], entries.shape)
        mean, cov, hbar, points = exact.to_arrays([*self.scalars[:2], self.scalars.hbar, points])
        return exact.EXACT, self.scalars._replace(mean=mean, cov=cov, hbar=hbar[()]), points

    def characteristic(self, x: Any) -> Any:
        """Return χ(x) = exp(−x·cov·x/2 + i x·mean) for x of shape (..., 2n)."""
        xp, own, points = self._at(x)
        real, imag = moments.log_characteristic(xp, own.mean, own.cov, points)
        if xp is moments.NUMPY:
            return np.exp(real + 1j * imag)
        exponent = _shown(real) + sp.I * _shown(imag)
        return exponent.applyfunc(sp.exp) if points.ndim > 1 else sp.exp(exponent)

    def wigner(self, x: Any) -> Any:
        """Return the Wigner function, which integrates to 1, for x of shape (..., 2n)."""
        xp, own, points = self._at(x)
        if xp is moments.NUMPY:
            spectrum.check_resolved(own.cov)
        return _shown(moments.wigner(xp, own.mean, own.cov, points))

    def husimi(self, x: Any) -> Any:
        """Return the Q function, which integrates to 1, for x of shape (..., 2n)."""
        xp, own, points = self._at(x)
        if xp is moments.NUMPY:
            spectrum.check_resolved(own.cov + np.eye(len(own.cov)) * own.hbar / 2)
        return _shown(moments.husimi(xp, own.mean, own.cov, own.hbar, points))

    @cached_property
    def _float_spectrum(self) -> np.ndarray:
        values = [
            np.full(len(part[0].modes), 1 + 2 * float(part[0].arguments[0]))
            if [step.name for step in part] == ["thermal"]
            else spectrum.float_spectrum(circuit.run_floats(part, self._hbar))
            for part in circuit.conserved_parts(self.steps)
        ]
        return np.sort(np.concatenate(values))

    @cached_property
    def _exact_spectrum(self) -> list[sp.Expr]:
        values: list[sp.Expr] = []
        for part in circuit.conserved_parts(self.steps):
            if [step.name for step in part] == ["thermal"]:
                values += [1 + 2 * as_expr(part[0].arguments[0], "N")] * len(part[0].modes)
            else:
                values += spectrum.exact_spectrum(circuit.run_exact(part, self._hbar))
        return values if any(value.free_symbols for value in values) else sorted(values, key=float)

    @cached_property
    def is_pure(self) -> bool:
        """Whether the state is pure: up to rounding, or else for all values of its symbols."""
        if self.is_exact:
            return self.purity() == 1
        # Light that is weak enough to hide its impurity in cov still shows it in the excess.
        if any(step.name in circuit.LOSSES for step in self.steps):
            excess, form = self.floats.excess, moments.symplectic_form(self.modes)
            defect = excess + form @ excess @ form.T + excess @ form @ excess @ form.T
            size = np.linalg.norm(excess)
            if abs(defect).max() > 16 * checks.EPSILON * size * (1 + size):
                return False
        return bool(self._float_spectrum[-1] == 1)

    def symplectic_eigenvalues(self) -> Any:
        """Return the n symplectic eigenvalues, ascending if they are numbers; ħ/2 means pure."""
        values = sp.ImmutableMatrix(self._exact_spectrum) if self.is_exact else self._float_spectrum
        return values * self.hbar / 2

    def purity(self) -> Any:
        """Return tr ρ² = (ħ/2)ⁿ/√det cov."""
        if not self.is_exact:
            return float(np.prod(1 / self._float_spectrum))
        from qsymb import scalars
        from qsymb.gaussian import exact

        roots = []
        for part in circuit.conserved_parts(self.steps):
            if [step.name for step in part] == ["thermal"]:
                roots.append((1 + 2 * as_expr(part[0].arguments[0], "N")) ** len(part[0].modes))
            else:
                own = circuit.run_exact(part, self._hbar)
                roots.append(scalars.sqrt(exact.determinant(own.cov * (2 / own.hbar))).expr)
        return 1 / sp.Mul(*roots)

    def entropy(self) -> Any:
        """Return the von Neumann entropy in nats, Σ (N + 1) log(N + 1) − N log N, N = ν/ħ − ½."""
        if self.is_exact:
            photons = [sp.factor_terms((value - 1) / 2) for value in self._exact_spectrum]
            return sp.Add(*((n + 1) * sp.log(n + 1) - n * sp.log(n) for n in photons if n != 0))
        n = (self._float_spectrum[self._float_spectrum > 1] - 1) / 2
        return float(np.sum(np.log1p(n) + scipy.special.xlog1py(n, 1 / n)))

    def log_negativity(self, modes: Any) -> Any:
        """Return the logarithmic negativity in nats between `modes` and the others.

        >>> from qsymb.gaussian import GaussianState
        >>> round(GaussianState.vacuum(2).two_mode_squeeze(0, 1, 0.4).log_negativity([0]), 12)
        0.8
        """
        chosen = checks.read_modes(modes, self.modes)
        if self.is_exact:
            values = spectrum.exact_spectrum(self.scalars, chosen)
            return sp.Add(*(sp.Max(0, -sp.expand_log(sp.log(value))) for value in values))
        cov = self.floats.cov
        spectrum.check_resolved(cov)
        value = float(moments.log_negativity(moments.NUMPY, cov, self.floats.hbar, chosen))
        return value if value > checks.rounding(cov) else 0.0

    def plot(self, mode: int = 0, ax: Any = None) -> Any:
        """Draw the Wigner function of one mode, as a surface on 3D axes, and return the axes."""
        from qsymb.gaussian.plotting import plot_wigner

        return plot_wigner([1.0], [self.floats], mode, ax)


def _shown(value: Any) -> Any:
    """Return floats as they are, and exact arrays as SymPy."""
    if np.asarray(value).dtype != object:
        return value
    from qsymb.gaussian.exact import to_sympy

    return to_sympy(value)
