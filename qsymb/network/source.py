"""The state that enters a network: Gaussian, or any characteristic function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from qsymb.core import InvalidInput
from qsymb.gaussian import GaussianState, moments
from qsymb.network import taylor
from qsymb.network.tensors import TENSORFLOW, as_complex, constant


@dataclass(frozen=True, eq=False)
class GaussianSource:
    """The Gaussian layer under all pullbacks. Its moments are in units where ħ = 2."""

    mean: np.ndarray
    cov: np.ndarray
    excess: np.ndarray
    is_pure: bool
    state: GaussianState

    @classmethod
    def of(cls, state: GaussianState) -> GaussianSource:
        mean, cov, excess, hbar = state.floats
        return cls(mean * math.sqrt(2 / hbar), cov * (2 / hbar), excess, state.is_pure, state)

    @classmethod
    def from_config(cls, config: dict[str, Any], hbar: float) -> GaussianSource:
        mean, cov, excess = (np.array(config[name]) for name in ("mean", "cov", "excess"))
        state = GaussianState(mean * math.sqrt(hbar / 2), cov * (hbar / 2), hbar)
        return cls(mean, cov, excess, config["is_pure"], state)

    def get_config(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("mean", "cov", "excess")}
        return {**arrays, "is_pure": self.is_pure}

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        parts = moments.log_characteristic(TENSORFLOW, constant(self.mean), constant(self.cov), x)
        return tf.exp(tf.complex(*parts))


@dataclass(frozen=True, eq=False)
class FunctionSource:
    """A user's χ, which takes points in the units of `hbar`."""

    function: Callable[[tf.Tensor], Any]
    hbar: float

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        # Taylor series need the operations themselves, which a tf.function would hide.
        function = getattr(self.function, "python_function", self.function)
        value = function(x * math.sqrt(2 / self.hbar))
        parts = list(value) if isinstance(value, (tuple, list)) else [value]
        if len(parts) > 2 or not all(
            tf.is_tensor(part) and part.shape.is_compatible_with(x.shape[:-1]) for part in parts
        ):
            raise InvalidInput(
                f"initial must map points of shape {tuple(x.shape)} to a real or complex tensor "
                f"of shape {tuple(x.shape[:-1])}, or to a pair (Re χ, Im χ). It gave {value!r}."
            )
        if len(parts) == 2:
            return tf.complex(*(tf.cast(part, tf.float64) for part in parts))
        return as_complex(parts[0])

    def check(self, modes: int) -> None:
        """Refuse a function that is not normalised, or has no derivatives at the origin."""
        rays = constant(np.random.default_rng(0).normal(size=(3, 2 * modes)))
        try:
            series = taylor.expand(self, rays, 2)
        except (TypeError, NotImplementedError, AttributeError) as error:
            raise InvalidInput(
                f"initial must be written in TensorFlow operations on a float64 tensor: {error}"
            ) from error
        origin = taylor.coefficient(series, 0).numpy()
        if not (abs(origin - 1) < 1e-9).all():
            raise InvalidInput(f"initial has χ(0) = {origin[0]:.6g}, not 1. Normalise it.")
        if not all(np.isfinite(value.numpy()).all() for value in series.values()):
            raise InvalidInput(
                "initial has no finite derivatives at 0. Write |x|² as a sum of squares, with no "
                "square root or norm."
            )

    def get_config(self) -> Any:
        return keras.saving.serialize_keras_object(self.function)


Source = GaussianSource | FunctionSource


def read_source(initial: Any, modes: int, hbar: float) -> Source:
    """Return the source for a network's `initial`."""
    if isinstance(initial, GaussianSource):
        return initial
    if initial is None:
        initial = GaussianState.vacuum(modes, hbar)
    if isinstance(initial, GaussianState):
        if initial.modes != modes:
            raise InvalidInput(f"initial has {initial.modes} modes, but the network has {modes}.")
        if initial.floats.hbar != hbar:
            raise InvalidInput(
                f"initial has hbar={initial.floats.hbar:g}, but the network has hbar={hbar:g}. "
                "Give both the same."
            )
        return GaussianSource.of(initial)
    if not callable(initial):
        raise InvalidInput(
            f"initial must be a GaussianState or a function χ(x), not {type(initial).__name__}."
        )
    source = FunctionSource(initial, hbar)
    source.check(modes)
    return source
