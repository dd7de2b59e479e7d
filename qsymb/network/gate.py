"""The Keras layer behind every gate: it pulls χ back, and pushes the moments forward.

Layers work in units where ħ = 2, so that the vacuum has unit covariance.
"""

from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from qsymb.core import InvalidInput
from qsymb.gaussian import GaussianState
from qsymb.network.tensors import constant


class Action(NamedTuple):
    """The map R → matrix·R + shift with added `noise`, on the quadratures in `support`.

    `excess` is what it adds to the covariance of the vacuum. `None` stands for the identity
    matrix, for a zero term, and for all quadratures.
    """

    matrix: tf.Tensor | None = None
    shift: tf.Tensor | None = None
    noise: tf.Tensor | None = None
    excess: tf.Tensor | None = None
    support: np.ndarray | None = None

    def times(self, rows: tf.Tensor, transpose: bool = False) -> tf.Tensor:
        """Return rows·M, or rows·Mᵀ, for the whole 2n × 2n matrix M."""
        if self.matrix is None:
            return rows
        if self.support is None:
            return tf.matmul(rows, self.matrix, transpose_b=transpose)
        own = tf.matmul(rows, constant(self.support), transpose_b=True)
        moved = tf.matmul(own, self.matrix, transpose_b=transpose)
        return rows * (1 - self.support.sum(0)) + moved @ constant(self.support)

    def push_mean(self, mean: tf.Tensor) -> tf.Tensor:
        """Advance the mean, given as one row."""
        mean = self.times(mean, transpose=True)
        return mean if self.shift is None else mean + self.shift

    def push_matrix(self, matrix: tf.Tensor, is_excess: bool) -> tf.Tensor:
        """Advance the covariance, or its excess over the vacuum."""
        matrix = self.times(tf.transpose(self.times(matrix, True)), True)
        if not is_excess:
            return matrix if self.noise is None else matrix + tf.linalg.diag(self.noise)
        if self.excess is None:
            return matrix
        if self.support is None:
            return matrix + self.excess
        return matrix + constant(self.support.T) @ self.excess @ constant(self.support)


class Interval(keras.constraints.Constraint):
    """Keeps a weight within [lower, upper] under any optimiser."""

    def __init__(self, lower: float, upper: float) -> None:
        self.lower, self.upper = lower, upper

    def __call__(self, weight: Any) -> tf.Tensor:
        return tf.clip_by_value(weight, self.lower, self.upper)


class Gate(keras.layers.Layer):
    """A Gaussian operation. Its `arguments` are those of its constructor, already checked."""

    method: ClassVar[str]
    constraints: ClassVar[dict[str, Interval]] = {}

    def __init__(self, arguments: dict[str, Any], trainable: bool, name: str | None) -> None:
        if not isinstance(trainable, (bool, np.bool_)):
            raise InvalidInput(f"trainable must be True or False, not {trainable!r}.")
        super().__init__(trainable=bool(trainable), name=name, dtype="float64")
        self.arguments = tuple(arguments.items())
        self.modes = 0

    def starting_weights(self, modes: int) -> dict[str, np.ndarray]:
        """Return the value of each weight in a network of this many modes."""
        raise NotImplementedError

    def action(self) -> Action:
        """Return what the gate does at its present weights."""
        raise NotImplementedError

    def apply_to(self, state: GaussianState) -> GaussianState:
        """Return a state after this gate."""
        raise NotImplementedError

    def values(self) -> dict[str, Any]:
        """Return the present arguments of the `GaussianState` method of this gate."""
        return {weight.name: weight.numpy() for weight in self.weights}

    def structure(self) -> Any:
        """Return all that, with the weights and the number of modes, fixes the action."""
        return self.__class__

    def build(self, input_shape: Any) -> None:
        modes = input_shape[-1] // 2
        for name, value in self.starting_weights(modes).items():
            setattr(self, name, self.add_value(name, value))
        self.modes = modes

    def add_value(self, name: str, value: np.ndarray, trainable: bool = True) -> keras.Variable:
        """Add a weight with this starting value."""
        return self.add_weight(
            shape=value.shape,
            initializer=lambda shape, dtype: constant(value),
            name=name,
            trainable=trainable,
            constraint=self.constraints.get(name),
        )

    def call(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Return (xM, decay, phase), for which χ_out(x) = χ_in(xM)·exp(−decay + i·phase)."""
        action = self.action()
        zero = tf.zeros_like(x[:, 0])
        return (
            action.times(x),
            zero if action.noise is None else tf.linalg.matvec(x * x, action.noise) / 2,
            zero if action.shift is None else tf.linalg.matvec(x, action.shift),
        )

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "trainable": self.trainable,
            **{name: _encode(value) for name, value in self.arguments},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Gate:
        return cls(**{name: _decode(value) for name, value in config.items()})

    # Keras stores weights by position; names keep old files readable if the order changes.
    def save_own_variables(self, store: Any) -> None:
        for weight in self.weights:
            store[weight.name] = weight.numpy()

    def load_own_variables(self, store: Any) -> None:
        for weight in self.weights:
            weight.assign(store[weight.name][...])

    def __repr__(self) -> str:
        shown = dict(self.arguments) | (self.values() if self.built else {})
        parts = [f"{name}={_brief(np.asarray(value))}" for name, value in shown.items()]
        return f"{type(self).__name__}({', '.join(parts + ['trainable=True'] * self.trainable)})"

    def __str__(self) -> str:
        return repr(self)


def _brief(value: np.ndarray) -> str:
    if (value == value.flat[0]).all():
        return f"{value.flat[0]:.6g}"
    return np.array2string(value, 200, precision=4, separator=", ", threshold=8)


def _encode(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if np.iscomplexobj(value):
        return {"real": value.real.tolist(), "imag": value.imag.tolist()}
    return value.tolist()


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        return np.array(value["real"]) + 1j * np.array(value["imag"])
    return value
