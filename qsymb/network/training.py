"""`train`: checks its input, runs an optimiser, and always leaves good weights behind."""

from typing import Any

import keras
import numpy as np

from qsymb.core import InvalidInput, NotConverged, as_count, progress
from qsymb.geometry import Fit
from qsymb.network import keras_loop, quasi_newton
from qsymb.network.model import Network
from qsymb.network.objective import Loss, Objective, assign
from qsymb.network.record import Record

MAX_STEPS = 20_000


def train(net: Network, loss: Loss, steps: int | None = None, optimizer: Any = None) -> Fit:
    """Minimise the scalar tensor `loss(net)` over the trainable weights, in place.

    `optimizer` is a Keras optimiser or its name; the default is L-BFGS. Training stops at
    convergence, or after `steps` if that comes first. With no `steps`, failure to converge raises
    `NotConverged`, as does a loss that turns NaN. After any error or Ctrl-C the network has its
    last good weights. The fit's `parameters` are `net.trainable_weights`, flattened.

    >>> from qsymb.network import Squeeze
    >>> net = Network(1, [Squeeze(0.1, trainable=True)])
    >>> fit = train(net, lambda net: (net.mean_photons()[0] - 2) ** 2)
    >>> round(float(net.mean_photons()[0]), 6)
    2.0
    """
    if not isinstance(net, Network):
        raise InvalidInput(f"net must be a Network, not {type(net).__name__}.")
    if not callable(loss):
        raise InvalidInput(
            f"loss must be a function of the network, not {type(loss).__name__}. Write, for "
            "example, lambda net: net.photon_difference(0, 1)."
        )
    if not net.trainable_weights:
        raise InvalidInput("net has nothing to train. Give one of its layers trainable=True.")
    limit = MAX_STEPS if steps is None else as_count(steps, "steps")
    optimizer = None if optimizer is None else _as_optimizer(optimizer)

    objective = Objective(net, loss)
    value, gradient = objective(objective.start)
    if not np.isfinite(np.append(gradient, value)).all():
        raise InvalidInput(
            f"loss is {value} at the starting weights, where it and its gradient must be finite. "
            "Start from other weights."
        )
    with progress(None, "Training", None if steps is None else limit) as bar:
        record = Record(objective.start, value, limit, bar)
        try:
            if optimizer is None:
                converged = quasi_newton.minimize(objective, record)
            else:
                converged = keras_loop.minimize(objective, record, optimizer)
        finally:
            assign(objective.weights, record.point)
    if not converged and steps is None:
        raise NotConverged(
            f"The loss, now {record.loss:.6g}, was still falling after {limit:,} steps. The "
            "network keeps these weights: train it again, or set steps to stop quietly.",
            record.fit(),
        )
    return record.fit()


def _as_optimizer(optimizer: Any) -> keras.optimizers.Optimizer:
    try:
        return keras.optimizers.get(optimizer)
    except ValueError:
        raise InvalidInput(
            f"optimizer must be a Keras optimiser or the name of one, not {optimizer!r}."
        ) from None
