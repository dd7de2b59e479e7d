"""The characteristic function of a photonic circuit as a Keras model."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from qsymb.core import InvalidInput, as_array, as_count, check_memory
from qsymb.gaussian import GaussianState, checks, moments
from qsymb.network import saving, statistics
from qsymb.network.gate import Gate
from qsymb.network.layers import Attenuate, Displace, Interferometer
from qsymb.network.sketch import observe
from qsymb.network.source import GaussianSource, read_source
from qsymb.network.tensors import TENSORFLOW, as_points, constant
from qsymb.photons.patterns import read_patterns


@keras.saving.register_keras_serializable(package="qsymb")
class Network(keras.Model):
    """The state that `layers`, in order, make from `initial`; `net(x)` is (Re χ(x), Im χ(x)).

    `initial` is the vacuum by default, a `GaussianState`, or a TensorFlow function that gives χ
    for points of shape (batch, 2 modes). All observables are differentiable float64 tensors.

    >>> from qsymb.network import TwoModeSqueeze
    >>> net = Network(2, [TwoModeSqueeze(0, 1, np.arcsinh(1))])
    >>> net.probability([[0, 0], [1, 1], [1, 0]]).numpy().round(12)
    array([0.5 , 0.25, 0.  ])
    """

    def __init__(
        self, modes: int, layers: Any, hbar: Any = 2, initial: Any = None, name: str | None = None
    ) -> None:
        super().__init__(name=name, dtype="float64")
        self.modes = as_count(modes, "modes", 1)
        self.hbar = float(as_array(checks.read_hbar(hbar), "hbar"))
        self.gates = _read_layers(layers)
        tables = 8 + sum(8 + 8 * isinstance(gate, Interferometer) for gate in self.gates)
        check_memory("This network", 32 * self.modes**2 * tables, "Use fewer modes or layers.")
        for gate in self.gates:
            if not gate.built:
                gate.build((None, 2 * self.modes))
            if gate.modes != self.modes:
                raise InvalidInput(
                    f"{gate} already belongs to a network of {gate.modes} modes, not {self.modes}."
                )
        self.source = read_source(initial, self.modes, self.hbar)
        # Keras finds the weights of a trainable χ through this attribute.
        self.initial = initial if isinstance(initial, keras.layers.Layer) else None
        self.built = True

    @property
    def is_gaussian(self) -> bool:
        """Whether the input was given as a Gaussian state, and not as a function."""
        return isinstance(self.source, GaussianSource)

    @property
    def is_pure(self) -> bool:
        """Whether the state is Gaussian and pure at all weights."""
        lossless = not any(isinstance(gate, Attenuate) for gate in self.gates)
        return lossless and self.is_gaussian and self._gaussian().is_pure

    @property
    def is_displaced(self) -> bool:
        """Whether the mean may differ from zero."""
        moved = any(isinstance(gate, Displace) for gate in self.gates)
        return moved or not self.is_gaussian or bool(self._gaussian().mean.any())

    def structure(self) -> Hashable:
        """Return all that fixes the observables beside the weights; None for a user's χ."""
        if not self.is_gaussian:
            return None
        source = self._gaussian()
        place = {gate: index for index, gate in enumerate(dict.fromkeys(self.gates))}
        arrays = (array.tobytes() for array in (source.mean, source.cov, source.excess))
        gates = tuple((place[gate], gate.structure()) for gate in self.gates)
        return self.modes, self.hbar, source.is_pure, gates, *arrays

    def _gaussian(self) -> GaussianSource:
        if not isinstance(self.source, GaussianSource):
            raise InvalidInput(
                "This needs a Gaussian input, but initial is a function. Such a network gives χ, "
                "mean_photons, photon_covariance, photon_difference and moment."
            )
        return self.source

    def pull_back(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Return (y, decay, phase) with χ(x) = χ_in(y)·exp(−decay + i·phase), for ħ = 2."""
        decay = phase = tf.zeros_like(x[:, 0])
        for gate in reversed(self.gates):
            x, own_decay, own_phase = gate(x)
            decay, phase = decay + own_decay, phase + own_phase
        return x, decay, phase

    def push_forward(self, excess: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the mean, and the covariance or its excess over the vacuum, for ħ = 2."""
        source, displaced = self._gaussian(), self.is_displaced
        mean, matrix = (
            constant(source.mean[None]),
            constant(source.excess if excess else source.cov),
        )
        for gate in self.gates:
            action = gate.action()
            matrix = action.push_matrix(matrix, excess)
            mean = action.push_mean(mean) if displaced else mean
        return tf.reshape(mean, [-1]), matrix

    def __call__(self, x: Any, **options: Any) -> tuple[tf.Tensor, tf.Tensor]:
        return super().__call__(as_points(x, self.modes), **options)

    def call(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        chi = self.characteristic(x)
        return tf.math.real(chi), tf.math.imag(chi)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **options: Any) -> Any:
        """As in Keras, which however would round a plain array to float32."""
        if isinstance(x, (np.ndarray, list)):
            x = tf.data.Dataset.from_tensor_slices(as_points(x, self.modes)).batch(batch_size or 32)
        return super().predict(x, batch_size, *args, **options)

    def _on_points(self, function: Callable[[tf.Tensor], tf.Tensor], x: Any) -> tf.Tensor:
        x = as_points(x, self.modes)
        return tf.reshape(function(tf.reshape(x, (-1, 2 * self.modes))), tf.shape(x)[:-1])

    def characteristic(self, x: Any) -> tf.Tensor:
        """Return the complex χ(x) = tr ρ exp(i x·R), for x of shape (..., 2n)."""

        def chi(points: tf.Tensor) -> tf.Tensor:
            pulled, decay, phase = self.pull_back(points * math.sqrt(self.hbar / 2))
            return self.source(pulled) * tf.exp(tf.complex(-decay, phase))

        return self._on_points(chi, x)

    def husimi(self, x: Any) -> tf.Tensor:
        """Return the Q function, which integrates to 1, for x of shape (..., 2n)."""
        mean, cov = self.push_forward(excess=False)
        mean, cov = mean * math.sqrt(self.hbar / 2), cov * (self.hbar / 2)
        return self._on_points(lambda y: moments.husimi(TENSORFLOW, mean, cov, self.hbar, y), x)

    def mean_photons(self) -> tf.Tensor:
        """Return ⟨n_j⟩ for each mode."""
        return observe(self, statistics.mean_photons, (self.modes,))

    def photon_covariance(self) -> tf.Tensor:
        """Return the n × n matrix ⟨n_j n_k⟩ − ⟨n_j⟩⟨n_k⟩."""
        return observe(self, statistics.photon_covariance, (self.modes, self.modes))

    def photon_difference(self, j: int, k: int) -> tf.Tensor:
        """Return ⟨(n_j − n_k)²⟩."""
        (j,), (k,) = (
            checks.read_modes([j], self.modes, "j"),
            checks.read_modes([k], self.modes, "k"),
        )
        return observe(self, statistics.photon_difference, (), j, k)

    def _on_counts(self, formula: Callable[..., tf.Tensor], counts: Any, name: str) -> tf.Tensor:
        if tf.is_tensor(counts):
            counts = tf.get_static_value(counts)
            if counts is None:
                raise InvalidInput(f"{name} must be constant while tracing: pass a list or array.")
        counts = read_patterns(counts, self.modes, name)
        rows = counts.reshape(-1, self.modes)
        values = observe(self, formula, (len(rows),), rows) if len(rows) else constant([])
        return tf.reshape(values, counts.shape[:-1])

    def moment(self, powers: Any, by_derivatives: bool = False) -> tf.Tensor:
        """Return ⟨Π_j n_j^(k_j)⟩ for the `powers` k, of shape (..., n).

        A Gaussian input uses Wick's theorem. Any other, or `by_derivatives`, differentiates χ.

        >>> Network(1, [Displace(2)]).moment([[1], [2], [3]]).numpy().round(9)
        array([  4.,  20., 116.])
        """
        if by_derivatives or not self.is_gaussian:
            return self._on_counts(statistics.moment_by_derivatives, powers, "powers")
        return self._on_counts(statistics.moment_by_hafnians, powers, "powers")

    def probability(self, patterns: Any) -> tf.Tensor:
        """Return the probability of each pattern of photon counts; the shape is (..., n)."""
        return self._on_counts(statistics.probability, patterns, "patterns")

    def log_negativity(self, modes: Any) -> tf.Tensor:
        """Return the logarithmic negativity in nats between `modes` and the others."""
        chosen = checks.read_modes(modes, self.modes)
        if tf.executing_eagerly():
            return statistics.log_negativity(self, chosen)
        return observe(self, statistics.log_negativity, (), chosen)

    def state(self) -> GaussianState:
        """Return the output at the present weights, as numbers that carry no gradient."""
        state = self._gaussian().state
        if state.is_exact:
            state = state.rotate(0, 0.0)  # A float makes it numeric even with no layers.
        for gate in self.gates:
            state = gate.apply_to(state)
        return state

    def unitaries(self) -> list[np.ndarray]:
        """Return the n × n matrix of each `Interferometer`, in order."""
        return [gate.unitary().numpy() for gate in self.gates if isinstance(gate, Interferometer)]

    def get_config(self) -> dict[str, Any]:
        return saving.write_config(self)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Network:
        return saving.read_config(cls, config, custom_objects)

    def __repr__(self) -> str:
        gates = [str(gate) for gate in self.gates[:12]] + ["..."] * (len(self.gates) > 12)
        lines = "".join(f"    {gate},\n" for gate in gates)
        initial = "" if saving.is_vacuum(self.source) else ", initial=..."
        return f"Network({self.modes}, [\n{lines}], hbar={self.hbar:g}{initial})"

    def __str__(self) -> str:
        return repr(self)


def _read_layers(layers: Any) -> list[Gate]:
    gates = list(layers) if np.iterable(layers) else [layers]
    for gate in gates:
        if not isinstance(gate, Gate):
            raise InvalidInput(
                f"layers must be gates such as Squeeze(r) or Interferometer(), but one is {gate!r}."
            )
    return gates
