"""The inverse and log determinant of a real matrix whose symmetric part is positive definite.

XLA takes about a second to compile each of TensorFlow's factorisations, longer than all the rest
of a training step. Such matrices need no pivoting, so inside `quick_to_compile` a ten-line
elimination stands in for them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import tensorflow as tf

# Beyond this size a blocked factorisation runs faster.
MAX_ELIMINATION = 256

_GRAPH: ContextVar[tf.Graph | None] = ContextVar("graph", default=None)


@contextmanager
def quick_to_compile() -> Iterator[None]:
    """Mark the graph that is being traced as one for XLA."""
    token = _GRAPH.set(tf.compat.v1.get_default_graph())
    try:
        yield
    finally:
        _GRAPH.reset(token)


def _eliminates(matrix: tf.Tensor) -> bool:
    graph = _GRAPH.get()
    is_marked = graph is not None and graph is tf.compat.v1.get_default_graph()
    return is_marked and matrix.shape[-1] <= MAX_ELIMINATION


def inverse(matrix: tf.Tensor) -> tf.Tensor:
    """Return the inverse."""
    return _gauss_jordan(matrix)[0] if _eliminates(matrix) else tf.linalg.inv(matrix)


def invert_symmetric(matrix: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the inverse and the log determinant of a symmetric positive matrix."""
    if _eliminates(matrix):
        return _gauss_jordan(matrix)
    factor = tf.linalg.cholesky(matrix)
    result = tf.linalg.cholesky_solve(factor, tf.eye(matrix.shape[-1], dtype=tf.float64))
    return result, 2 * tf.reduce_sum(tf.math.log(tf.linalg.diag_part(factor)))


@tf.custom_gradient
def _gauss_jordan(matrix: tf.Tensor) -> Any:
    size = matrix.shape[-1]

    def eliminate(k: tf.Tensor, table: tf.Tensor, log: tf.Tensor) -> Any:
        here = tf.range(size) == k
        row, column = tf.gather(table, k), tf.gather(table, k, axis=1)
        pivot, one = tf.gather(row, k), tf.constant(1, tf.float64)
        update = tf.where(here, -one, column)[:, None] * (tf.where(here, one, row) / pivot)
        rest = tf.where(here[:, None] | here, 0 * one, table)
        return k + 1, rest - update, log + tf.math.log(pivot)

    start = (0, matrix, tf.constant(0, tf.float64))
    _, result, log = tf.while_loop(lambda k, *_: k < size, eliminate, start)

    def gradient(by_result: tf.Tensor, by_log: tf.Tensor) -> tf.Tensor:
        mirrored = tf.transpose(result)
        return by_log * mirrored - mirrored @ by_result @ mirrored

    return (result, log), gradient
