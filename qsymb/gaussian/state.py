"""The Gaussian state: its construction and its gates."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, as_count, check_memory
from qsymb.gaussian import checks, circuit
from qsymb.gaussian.circuit import Moments, Step
from qsymb.gaussian.observables import Observables

# A linked list (last step, earlier history), so that states share their past.
History = tuple[Step, Any] | None


class GaussianState(Observables):
    """A state of n bosonic modes whose Wigner function is normal, in the order x₁, p₁, x₂, p₂, ….

    `mean` has 2n entries and `cov` is 2n × 2n, with cov + i(ħ/2)ν ≥ 0. Results are SymPy objects
    if there is a symbol or no float, and NumPy arrays otherwise.

    >>> GaussianState.vacuum(1).squeeze(0, sp.Symbol("r")).cov
    Matrix([
    [exp(-2*r),        0],
    [        0, exp(2*r)]])
    """

    _hbar: Any
    _history: History
    # The moments at some point of the history, from which floats need not start again.
    _checkpoint: tuple[History, Moments | None]
    _has_floats: bool
    _symbols: frozenset[sp.Symbol]
    _modes: int

    def __init__(self, mean: Any, cov: Any, hbar: Any = 2) -> None:
        hbar = checks.read_hbar(hbar)
        step = circuit.checked_step("prepare", (), (mean, cov), hbar)
        step = step._replace(modes=tuple(range(step.arguments[1].shape[0] // 2)))
        vars(self).update(vars(_from_steps([step], hbar)))

    @classmethod
    def vacuum(cls, modes: int, hbar: Any = 2) -> GaussianState:
        """Return the vacuum of `modes` modes, with cov = (ħ/2)·I."""
        count = as_count(modes, "modes", 1)
        _check_modes(count)
        step = Step("thermal", tuple(range(count)), (sp.S.Zero,))
        return _from_steps([step], checks.read_hbar(hbar))

    @classmethod
    def thermal(cls, mean_photons: Any, hbar: Any = 2) -> GaussianState:
        """Return thermal light, with cov = (2N + 1)(ħ/2)·I; a list of N gives one mode each."""
        several = np.iterable(mean_photons)
        if several and not len(mean_photons):
            raise InvalidInput("mean_photons is empty; give one number for each mode.")
        steps = [
            circuit.checked_step("thermal", (mode,), (value,), hbar)
            for mode, value in enumerate(mean_photons if several else [mean_photons])
        ]
        return _from_steps(steps, checks.read_hbar(hbar))

    @classmethod
    def from_xxpp(cls, mean: Any, cov: Any, hbar: Any = 2) -> GaussianState:
        """Return the state whose moments are given in the order x₁, x₂, …, p₁, p₂, …."""
        mean, cov = checks.read_moments(mean, cov)
        return cls(*_permuted(mean, cov, checks.xxpp_order(cov.shape[0]).argsort()), hbar)

    def to_xxpp(self) -> tuple[Any, Any]:
        """Return (mean, cov) in the order x₁, x₂, …, p₁, p₂, …, as The Walrus takes them."""
        return _permuted(self.mean, self.cov, checks.xxpp_order(2 * self.modes))

    @property
    def modes(self) -> int:
        """The number of modes."""
        return self._modes

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The symbols that the state was built from."""
        return set(self._symbols)

    @property
    def is_exact(self) -> bool:
        """Whether results are SymPy objects: there is a symbol, or else no float."""
        return bool(self._symbols) or not self._has_floats

    @property
    def steps(self) -> list[Step]:
        """The sources and gates that made this state, in order."""
        return _steps_since(self._history, None)

    @cached_property
    def floats(self) -> Moments:
        """The moments as read-only float arrays, for an exact state too if it has no symbol."""
        if self._symbols:
            names = ", ".join(sorted(map(str, self._symbols)))
            raise InvalidInput(f"this needs numbers, but the state depends on {names}. Use .subs.")
        reached, start = self._checkpoint
        return circuit.run_floats(_steps_since(self._history, reached), self._hbar, start)

    @cached_property
    def scalars(self) -> Moments:
        """The moments as arrays of exact `Scalar`s, with floats read as decimals."""
        return circuit.run_exact(self.steps, self._hbar)

    def _then(self, name: str, modes: Any, *arguments: Any) -> GaussianState:
        modes = checks.read_modes(range(self._modes) if modes is None else modes, self._modes)
        return self._extended([circuit.checked_step(name, modes, arguments, self._hbar)])

    def _extended(self, steps: Iterable[Step]) -> GaussianState:
        history, modes = self._history, self._modes
        symbols, has_floats = self._symbols, self._has_floats
        for step in steps:
            history = (step, history)
            if step.name in circuit.SOURCES:
                modes += len(step.modes)
                _check_modes(modes)
            elif step.name == "reduce":
                modes = len(step.modes)
            for value in step.arguments:
                if isinstance(value, sp.Basic):
                    symbols = (
                        symbols
                        if value.is_Atom and value.is_number
                        else symbols | value.free_symbols
                    )
                else:
                    has_floats = True
        known = vars(self).get("floats")
        checkpoint = (self._history, known) if known else self._checkpoint
        return _assembled(self._hbar, history, checkpoint, modes, symbols, has_floats)

    def squeeze(self, mode: int, r: Any, phi: Any = 0) -> GaussianState:
        """Apply S(z) = exp((z* a² − z a†²)/2) with z = r e^(iφ); at φ = 0, x shrinks by e^(−r)."""
        return self._then("squeeze", [mode], r, phi)

    def displace(self, mode: int, alpha: Any) -> GaussianState:
        """Add √(2ħ)(Re α, Im α) to the mean. Symbols are real, so write a complex α as x + I*y."""
        return self._then("displace", [mode], alpha)

    def rotate(self, mode: int, phi: Any) -> GaussianState:
        """Apply the phase shift a → e^(iφ) a."""
        return self._then("rotate", [mode], phi)

    def beamsplit(self, i: int, j: int, theta: Any, phi: Any = 0) -> GaussianState:
        """Mix modes i and j by [[cos θ, −e^(−iφ) sin θ], [e^(iφ) sin θ, cos θ]]."""
        return self._then("beamsplit", [i, j], theta, phi)

    def two_mode_squeeze(self, i: int, j: int, r: Any, phi: Any = 0) -> GaussianState:
        """Apply exp(z a†b† − z* ab) with z = r e^(iφ) to modes i and j."""
        return self._then("two_mode_squeeze", [i, j], r, phi)

    def interfere(self, unitary: Any, modes: Any = None) -> GaussianState:
        """Apply a → U a to `modes`, all by default."""
        return self._then("interfere", modes, unitary)

    def transform(self, symplectic: Any, modes: Any = None) -> GaussianState:
        """Apply a symplectic S, in the order x₁, p₁, x₂, p₂, …: cov → S·cov·Sᵀ on `modes`."""
        return self._then("transform", modes, symplectic)

    def attenuate(self, mode: int, eta: Any, mean_photons: Any = 0) -> GaussianState:
        """Keep a share η of the light; the rest is replaced by a thermal mode's `mean_photons`."""
        return self._then("attenuate", [mode], eta, mean_photons)

    def reduce(self, modes: Any) -> GaussianState:
        """Keep only `modes`, in the order given, and trace out the others."""
        return self._then("reduce", modes)

    def tensor(self, other: GaussianState) -> GaussianState:
        """Return the product state, with the modes of `other` after these."""
        check_comparable(self, other)
        offset, steps = self._modes, []
        for step in other.steps:
            kept = tuple(range(offset)) if step.name == "reduce" else ()
            steps.append(step._replace(modes=kept + tuple(m + offset for m in step.modes)))
        product = self._extended(steps)
        product._has_floats |= other._has_floats
        return product

    def subs(self, *substitutions: Any) -> GaussianState:
        """Substitute as SymPy does, and check. Floats for all symbols make the state numeric."""

        def replaced(value: Any) -> Any:
            return value.subs(*substitutions) if isinstance(value, sp.Basic) else value

        hbar = checks.read_hbar(replaced(self._hbar))
        steps = [
            circuit.checked_step(name, modes, [replaced(value) for value in arguments], hbar)
            for name, modes, arguments in self.steps
        ]
        return _from_steps(steps, hbar)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_steps, (self.steps, self._hbar)

    def __repr__(self) -> str:
        if not self.is_exact:
            return f"GaussianState(\n{self.mean!r},\n{self.cov!r},\nhbar={self.hbar:g})"
        return f"GaussianState({list(self.mean)}, {self.cov.tolist()}, hbar={self.hbar})"

    def _repr_latex_(self) -> str | None:
        if not self.is_exact or self.modes > 6:
            return None
        mean, cov, hbar = map(sp.latex, (self.mean, self.cov, self.hbar))
        return rf"$\displaystyle \mu = {mean},\quad \Sigma = {cov},\quad \hbar = {hbar}$"


def _assembled(
    hbar: Any, history: History, checkpoint: Any, modes: int, symbols: Any, has_floats: bool
) -> GaussianState:
    state = object.__new__(GaussianState)
    state._hbar, state._history, state._checkpoint = hbar, history, checkpoint
    state._modes, state._symbols, state._has_floats = modes, symbols, has_floats
    return state


def _from_steps(steps: Sequence[Step], hbar: Any) -> GaussianState:
    is_float = isinstance(hbar, float)
    symbols = frozenset(() if is_float else hbar.free_symbols)
    return _assembled(hbar, None, (None, None), 0, symbols, is_float)._extended(steps)


def _steps_since(history: History, reached: History) -> list[Step]:
    steps = []
    while history is not reached and history is not None:
        step, history = history
        steps.append(step)
    return steps[::-1]


def _check_modes(count: int) -> None:
    check_memory(f"a state of {count} modes", 32 * (2 * count) ** 2, "Use fewer modes.")


def _permuted(mean: Any, cov: Any, order: np.ndarray) -> tuple[Any, Any]:
    index = order.tolist()
    return mean[index] if isinstance(mean, np.ndarray) else mean[index, :], cov[index, :][:, index]


def check_comparable(a: Any, b: Any) -> None:
    """Refuse anything but two states with the same ħ."""
    for state in (a, b):
        if not isinstance(state, GaussianState):
            raise InvalidInput(f"expected a GaussianState, not {type(state).__name__}.")
    first, second = a._hbar, b._hbar
    if first is not second and first != second and (sp.S(first) - second).is_zero is not True:
        raise InvalidInput(f"the states have different hbar: {first} and {second}.")


def check_same_modes(a: Any, b: Any) -> None:
    """Refuse anything but two states with the same ħ and number of modes."""
    check_comparable(a, b)
    if a.modes != b.modes:
        raise InvalidInput(f"the states have different numbers of modes: {a.modes} and {b.modes}.")
