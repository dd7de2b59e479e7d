"""The stored form of a network. Every later release must open what this one writes.

A `.keras` file holds this config, and each layer's weights by name under `Network.gates`.
Raise `FORMAT_VERSION` with any change to the config, to those names or to the meaning of a
weight, and keep reading the older forms.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import keras

from qsymb.core import InvalidInput
from qsymb.network.source import GaussianSource, Source

if TYPE_CHECKING:
    from qsymb.network.model import Network

FORMAT_VERSION = 1


def is_vacuum(source: Source) -> bool:
    """Say whether a source is the default one."""
    return isinstance(source, GaussianSource) and not (source.mean.any() or source.excess.any())


def write_config(net: Network) -> dict[str, Any]:
    """Return all but the weights as plain data. A layer that is used twice is stored once."""
    distinct = list(dict.fromkeys(net.gates))
    kind = "gaussian" if net.is_gaussian else "function"
    return {
        "format_version": FORMAT_VERSION,
        "name": net.name,
        "modes": net.modes,
        "hbar": net.hbar,
        "initial": {} if is_vacuum(net.source) else {kind: net.source.get_config()},
        "layers": [keras.saving.serialize_keras_object(gate) for gate in distinct],
        "order": [distinct.index(gate) for gate in net.gates],
        "trainable": [{w.name: w.trainable for w in gate.weights} for gate in distinct],
    }


def read_config(cls: type[Network], config: dict[str, Any], custom_objects: Any) -> Network:
    """Return the network of a config, at its starting weights."""
    version = config.get("format_version")
    if version != FORMAT_VERSION:
        raise InvalidInput(
            f"This network was saved in format {version}, but this qsymb reads format "
            f"{FORMAT_VERSION}. Upgrade qsymb."
        )
    initial = None
    if "gaussian" in config["initial"]:
        initial = GaussianSource.from_config(config["initial"]["gaussian"], config["hbar"])
    elif "function" in config["initial"]:
        initial = keras.saving.deserialize_keras_object(
            config["initial"]["function"], custom_objects
        )
    distinct = [keras.saving.deserialize_keras_object(c, custom_objects) for c in config["layers"]]
    layers = [distinct[index] for index in config["order"]]
    net = cls(config["modes"], layers, config["hbar"], initial, config["name"])
    for gate, trainable in zip(distinct, config["trainable"], strict=True):
        for weight in gate.weights:
            weight.trainable = trainable[weight.name]
    return net
