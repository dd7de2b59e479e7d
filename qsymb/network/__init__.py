"""Gaussian boson sampling as a trainable TensorFlow network."""

try:
    # isort: split
    import keras
    import tensorflow  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'qsymb.network needs TensorFlow. Install the extra: pip install "qsymb[tensorflow]"',
        name=error.name,
    ) from error

if keras.backend.backend() != "tensorflow":
    raise ImportError(
        f"qsymb.network needs Keras to run on TensorFlow, not on {keras.backend.backend()}. "
        "Set the environment variable KERAS_BACKEND=tensorflow."
    )

from qsymb.network.layers import (
    Attenuate,
    Beamsplit,
    Displace,
    Interferometer,
    Rotate,
    Squeeze,
    TwoModeSqueeze,
)
from qsymb.network.model import Network
from qsymb.network.training import train

__all__ = [
    "Attenuate",
    "Beamsplit",
    "Displace",
    "Interferometer",
    "Network",
    "Rotate",
    "Squeeze",
    "TwoModeSqueeze",
    "train",
]
