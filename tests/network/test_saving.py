import pickle
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from qsymb import InvalidInput
from qsymb.gaussian import GaussianState
from qsymb.network import Interferometer, Network, Rotate, Squeeze
from qsymb.network.objective import assign, flatten
from tests.network.circuits import KINDS, build

# Written once by format 1. Never write it again: a new format adds a new file.
FORMAT_1 = Path(__file__).with_name("format_1.keras")


def reloaded(net, folder, **options):
    net.save(folder / "net.keras")
    return keras.saving.load_model(folder / "net.keras", **options)


def test_saved_network_has_equal_outputs(tmp_path):
    net, _ = build(KINDS, hbar=1, mixed=True)
    weights = net.trainable_weights
    assign(weights, flatten(weights) * 0.9 + 0.05)
    net.layers[0].phi.trainable = False
    net.layers[1].trainable = False
    x = np.random.default_rng(0).normal(size=(4, 6))
    for copy in (reloaded(net, tmp_path), pickle.loads(pickle.dumps(net))):
        assert_array_equal(copy(x), net(x))
        assert_array_equal(copy.probability([1, 0, 2]), net.probability([1, 0, 2]))
        assert_array_equal(copy.unitaries(), net.unitaries())
        assert_allclose(copy.state().cov, net.state().cov, atol=1e-14)
        assert [w.trainable for w in copy.weights] == [w.trainable for w in net.weights]


def test_shared_layers_and_unseeded_unitaries_survive(tmp_path):
    shared = Rotate(0.3, trainable=True)
    net = Network(2, [shared, Interferometer(), shared])
    copy = reloaded(net, tmp_path)
    assert copy.gates[0] is copy.gates[2]
    assert_array_equal(copy.unitaries(), net.unitaries())


def photon(x):
    s = tf.reduce_sum(x**2, -1)
    return (1 - s) * tf.exp(-s / 2)


def test_function_as_input_survives(tmp_path):
    net = Network(1, [Squeeze(0.3)], initial=photon)
    copy = reloaded(net, tmp_path, custom_objects={"photon": photon})
    assert_array_equal(copy.mean_photons(), net.mean_photons())


def test_file_of_format_1_still_means_the_same_circuit():
    net = keras.saving.load_model(FORMAT_1)
    generator = np.array([[0.5, -1.0], [2.0, 0.25]])
    a, one = (generator - generator.T + 1j * (generator + generator.T)) / 8, np.eye(2)
    cayley = (one + a) @ np.linalg.inv(one - a)
    unitary = np.array([[0.6, 0.8j], [0.8j, 0.6]]) @ cayley @ cayley
    state = GaussianState.thermal([0.1, 0.2], hbar=1).displace(0, 0.3j)
    state = state.squeeze(0, 0.4, 0.5).squeeze(1, 0.3, 0.5).displace(0, 0.1 + 0.2j)
    state = state.beamsplit(1, 0, 0.7, 0.1).two_mode_squeeze(0, 1, 0.2, 0.9).interfere(unitary)
    state = state.rotate(0, 0.6).attenuate(0, 0.9).attenuate(1, 0.8).rotate(0, 0.6)
    x = np.random.default_rng(0).normal(size=(8, 4))
    assert_allclose(net.characteristic(x), state.characteristic(x), atol=1e-14)
    assert_allclose(net.mean_photons(), state.mean_photons(), rtol=1e-13)
    assert [weight.name for weight in net.trainable_weights] == ["r", "generator"]


def test_newer_format_is_refused():
    config = Network(1, []).get_config()
    assert config["format_version"] == 1
    with pytest.raises(InvalidInput, match="Upgrade qsymb"):
        Network.from_config(config | {"format_version": 2})
