"""TensorFlow as the namespace of the shared formulas, and conversion of input to tensors."""

import math
from types import SimpleNamespace
from typing import Any

import keras
import tensorflow as tf

from qsymb.core import InvalidInput, as_array
from qsymb.network.inversion import inverse, invert_symmetric


def constant(value: Any) -> tf.Tensor:
    """Return numbers as a float64 tensor."""
    return tf.constant(value, tf.float64)


def as_complex(tensor: tf.Tensor) -> tf.Tensor:
    """Return a tensor as complex128; the gradient of a plain cast would log a warning."""
    if tensor.dtype.is_complex:
        return tf.cast(tensor, tf.complex128)
    return tf.complex(tf.cast(tensor, tf.float64), constant(0))


TENSORFLOW = SimpleNamespace(
    pi=math.pi,
    einsum=tf.einsum,
    exp=tf.exp,
    log=tf.math.log,
    maximum=tf.maximum,
    constant=lambda array: constant(array.astype(float)),
    inv=inverse,
    inverse_root_det=lambda matrix: tf.exp(-invert_symmetric(matrix)[1] / 2),
    cholesky=tf.linalg.cholesky,
    svdvals=lambda matrix: tf.linalg.svd(matrix, compute_uv=False),
    invert=invert_symmetric,
    take=lambda array, indices, axis: tf.gather(array, indices, axis=axis),
    reshape=tf.reshape,
    concatenate=tf.concat,
    conj=tf.math.conj,
    real=tf.math.real,
    complex=tf.complex,
    sqrt=math.sqrt,
)


def as_points(x: Any, modes: int) -> Any:
    """Return phase-space points of shape (..., 2 modes) as a float64 tensor."""
    if isinstance(x, keras.Variable):
        x = x.value
    if tf.is_tensor(x):
        if x.dtype.is_complex:
            raise InvalidInput("x must be real, an x and a p for each mode, but it is complex.")
        x = tf.cast(x, tf.float64)
    elif not keras.backend.is_keras_tensor(x):
        x = constant(as_array(x, "x"))
    if tuple(x.shape[-1:]) != (2 * modes,):
        raise InvalidInput(
            f"x must end in an axis of length {2 * modes}, an x and a p for each mode, "
            f"but its shape is {tuple(x.shape)}."
        )
    return x
