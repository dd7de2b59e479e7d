"""The gates of `qsymb.gaussian` as layers with weights."""

from collections.abc import Hashable
from typing import Any, ClassVar

import keras
import numpy as np
import scipy
import tensorflow as tf

from qsymb.core import InvalidInput, as_array, as_count
from qsymb.gaussian import GaussianState, checks, gates
from qsymb.gaussian.circuit import MAX_SQUEEZING
from qsymb.network.gate import Action, Gate, Interval
from qsymb.network.inversion import inverse
from qsymb.network.tensors import constant

_register = keras.saving.register_keras_serializable(package="qsymb")


def _read(name: str, value: Any, max_rank: int) -> np.ndarray:
    array = as_array(value, name, complex if name == "alpha" else float).copy()
    if array.ndim > max_rank:
        wanted = "a number, or one for each mode" if max_rank else "one number"
        raise InvalidInput(f"{name} must be {wanted}, but its shape is {array.shape}.")
    if name == "r" and (abs(array) > MAX_SQUEEZING).any():
        raise InvalidInput(f"r = {value} overflows floats; the limit is {MAX_SQUEEZING}.")
    return array


def _stack(rows: gates.Rows, like: Any) -> tf.Tensor:
    """Return a gate's rows as one tensor, giving its plain numbers the shape of `like`."""
    entries = [
        entry if tf.is_tensor(entry) else constant(np.full(like.shape, float(entry)))
        for row in rows
        for entry in row
    ]
    return tf.reshape(tf.stack(entries), (len(rows), len(rows), *like.shape))


def _interleave(blocks: tf.Tensor) -> tf.Tensor:
    """Return the matrix whose entry [2j + a, 2k + b] is blocks[a, b, j, k]."""
    size = 2 * blocks.shape[-1]
    return tf.reshape(tf.transpose(blocks, (2, 0, 3, 1)), (size, size))


class _EachMode(Gate):
    """A one-mode gate on every mode, with one weight a mode for each argument."""

    def __init__(self, trainable: bool, name: str | None, **arguments: Any) -> None:
        super().__init__({k: _read(k, v, 1) for k, v in arguments.items()}, trainable, name)

    def starting_weights(self, modes: int) -> dict[str, np.ndarray]:
        for name, value in self.arguments:
            if value.shape not in [(), (modes,)]:
                raise InvalidInput(
                    f"{name} of {type(self).__name__} has {len(value)} values, but the network has "
                    f"{modes} modes. Give one number, or one for each mode."
                )
        return {name: np.broadcast_to(value, modes) for name, value in self.arguments}

    def apply_to(self, state: GaussianState) -> GaussianState:
        for mode, values in enumerate(zip(*self.values().values(), strict=True)):
            state = getattr(state, self.method)(mode, *values)
        return state

    def _on_each(self, gate: gates.Gate) -> Action:
        def whole(rows: gates.Rows) -> tf.Tensor:
            return _interleave(_stack(rows, self.weights[0])[..., None] * np.eye(self.modes))

        return Action(
            whole(gate.matrix),
            noise=None if gate.noise is None else _by_quadrature(gate.noise, gate.noise),
            excess=None if gate.excess is None else whole(gate.excess),
        )


def _by_quadrature(x: Any, p: Any) -> tf.Tensor:
    return tf.reshape(tf.stack([x, p], 1), [-1])


@_register
class Squeeze(_EachMode):
    """S(z) = exp((z* a² − z a†²)/2) on every mode, with z = r e^(iφ). Weights: `r`, `phi`."""

    method = "squeeze"

    def __init__(
        self, r: Any, phi: Any = 0, trainable: bool = False, name: str | None = None
    ) -> None:
        super().__init__(trainable, name, r=r, phi=phi)

    def action(self) -> Action:
        return self._on_each(gates.squeeze(tf.math, self.r, self.phi))


@_register
class Rotate(_EachMode):
    """The phase shift a → e^(iφ) a on every mode. Weight: `phi`."""

    method = "rotate"

    def __init__(self, phi: Any, trainable: bool = False, name: str | None = None) -> None:
        super().__init__(trainable, name, phi=phi)

    def action(self) -> Action:
        return self._on_each(gates.rotate(tf.math, self.phi))


@_register
class Displace(_EachMode):
    """The Glauber layer a → a + α on every mode. Weights: `real` and `imag`, the parts of α."""

    method = "displace"

    def __init__(self, alpha: Any, trainable: bool = False, name: str | None = None) -> None:
        super().__init__(trainable, name, alpha=alpha)

    def starting_weights(self, modes: int) -> dict[str, np.ndarray]:
        alpha = super().starting_weights(modes)["alpha"]
        return {"real": alpha.real, "imag": alpha.imag}

    def action(self) -> Action:
        shift: Any = gates.displace(tf.math, self.real, self.imag).shift
        return Action(shift=2 * _by_quadrature(*shift))

    def values(self) -> dict[str, Any]:
        return {"alpha": self.real.numpy() + 1j * self.imag.numpy()}


@_register
class Attenuate(_EachMode):
    """Loss that keeps a share η of the light in every mode. Weight: `eta`, held within [0, 1]."""

    method = "attenuate"
    constraints: ClassVar[dict[str, Interval]] = {"eta": Interval(0.0, 1.0)}

    def __init__(self, eta: Any, trainable: bool = False, name: str | None = None) -> None:
        for value in _read("eta", eta, 1).flat:
            checks.check_range(float(value), "eta", 1)
        super().__init__(trainable, name, eta=eta)

    def action(self) -> Action:
        # At η = 0 the gradient of √η·√η would be 0·∞; an amplitude of 1e-30 changes no result.
        return self._on_each(gates.attenuate(tf.math, self.eta + 1e-60))


class _TwoModes(Gate):
    """A gate on modes `i` and `j`, with one weight for each argument."""

    def __init__(self, i: int, j: int, trainable: bool, name: str | None, **arguments: Any) -> None:
        i, j = as_count(i, "i"), as_count(j, "j")
        values = {k: _read(k, v, 0) for k, v in arguments.items()}
        super().__init__({"i": i, "j": j, **values}, trainable, name)
        self.i, self.j = checks.read_modes([i, j], max(i, j) + 1, "i and j")

    def structure(self) -> Hashable:
        return super().structure(), self.i, self.j

    def starting_weights(self, modes: int) -> dict[str, np.ndarray]:
        checks.read_modes([self.i, self.j], modes)
        return dict(self.arguments[2:])

    def apply_to(self, state: GaussianState) -> GaussianState:
        return getattr(state, self.method)(self.i, self.j, *self.values().values())

    def _on_pair(self, gate: gates.Gate) -> Action:
        support = np.zeros((4, 2 * self.modes))
        support[range(4), [2 * self.i, 2 * self.i + 1, 2 * self.j, 2 * self.j + 1]] = 1
        excess = None if gate.excess is None else _stack(gate.excess, self.phi)
        return Action(_stack(gate.matrix, self.phi), excess=excess, support=support)


@_register
class Beamsplit(_TwoModes):
    """[[cos θ, −e^(−iφ) sin θ], [e^(iφ) sin θ, cos θ]] on modes i, j. Weights: `theta`, `phi`."""

    method = "beamsplit"

    def __init__(
        self,
        i: int,
        j: int,
        theta: Any,
        phi: Any = 0,
        trainable: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(i, j, trainable, name, theta=theta, phi=phi)

    def action(self) -> Action:
        return self._on_pair(gates.beamsplit(tf.math, self.theta, self.phi))


@_register
class TwoModeSqueeze(_TwoModes):
    """exp(z a†b† − z* ab) on modes i and j, with z = r e^(iφ). Weights: `r`, `phi`."""

    method = "two_mode_squeeze"

    def __init__(
        self, i: int, j: int, r: Any, phi: Any = 0, trainable: bool = False, name: str | None = None
    ) -> None:
        super().__init__(i, j, trainable, name, r=r, phi=phi)

    def action(self) -> Action:
        return self._on_pair(gates.two_mode_squeeze(tf.math, self.r, self.phi))


@_register
class Interferometer(Gate):
    """The passive gate a → U a on all modes, starting from `unitary` or else a Haar-random one.

    U = U₀ C², where U₀ is the start and C = (1 + A)/(1 − A) is the Cayley transform of an
    anti-Hermitian A. So U is unitary at any weights, and the square reaches every unitary at a
    finite A. The weight `generator` is a real n × n matrix W, with 8A = W − Wᵀ + i(W + Wᵀ).

    >>> from qsymb.network import Network
    >>> (u,) = Network(3, [Interferometer(seed=1)]).unitaries()
    >>> np.allclose(u @ u.conj().T, np.eye(3))
    True
    """

    def __init__(
        self,
        unitary: Any = None,
        seed: Any = None,
        trainable: bool = False,
        name: str | None = None,
    ) -> None:
        if unitary is not None:
            if seed is not None:
                raise InvalidInput("Interferometer takes a unitary or a seed, not both.")
            unitary = as_array(unitary, "unitary", complex).copy()
            size = len(np.atleast_1d(unitary))
            checks.check_preserves(unitary, size, np.eye(size), "unitary", "unitary")
        elif seed is None or isinstance(seed, (np.random.Generator, np.random.SeedSequence)):
            seed = int(np.random.default_rng(seed).integers(2**53))
        else:
            seed = as_count(seed, "seed")
        super().__init__({"unitary": unitary, "seed": seed}, trainable, name)

    def starting_weights(self, modes: int) -> dict[str, np.ndarray]:
        return {"generator": np.zeros((modes, modes))}

    def build(self, input_shape: Any) -> None:
        modes, (unitary, seed) = input_shape[-1] // 2, dict(self.arguments).values()
        if unitary is None:
            random = np.random.default_rng(seed)
            unitary = scipy.stats.unitary_group.rvs(modes, random_state=random)
        elif len(unitary) != modes:
            raise InvalidInput(
                f"unitary has shape {unitary.shape}, but the network has {modes} modes."
            )
        super().build(input_shape)
        parts = np.stack([unitary.real, unitary.imag]).reshape(2, modes, modes)
        self.start = self.add_value("start", parts, trainable=False)

    def action(self) -> Action:
        def real_form(real: Any, imag: Any) -> tf.Tensor:
            return _interleave(_stack(gates.real_form(real, imag), self.generator))

        start, generator = real_form(*tf.unstack(self.start)), tf.convert_to_tensor(self.generator)
        known = None if self.generator.trainable else tf.get_static_value(generator)
        if known is not None and not known.any():
            return Action(start)
        own, mirrored = generator / 8, tf.transpose(generator) / 8
        identity = constant(np.eye(2 * self.modes))
        cayley = 2 * inverse(identity - real_form(own - mirrored, own + mirrored)) - identity
        return Action(start @ cayley @ cayley)

    def apply_to(self, state: GaussianState) -> GaussianState:
        return state.interfere(self.unitary().numpy())

    def unitary(self) -> tf.Tensor:
        """Return U as a differentiable complex tensor."""
        matrix: Any = self.action().matrix
        return tf.complex(matrix[::2, ::2], matrix[1::2, ::2])

    def __repr__(self) -> str:
        return f"Interferometer({'trainable=True' * self.trainable})"
