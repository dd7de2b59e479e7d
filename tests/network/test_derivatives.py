import math

import keras
import numpy as np
import pytest
import sympy as sp
import tensorflow as tf
from hypothesis import example, given, settings
from numpy.testing import assert_allclose

from qsymb import InvalidInput
from qsymb.network import Attenuate, Beamsplit, Displace, Network, Squeeze, taylor, train
from tests.network.circuits import KINDS, build, circuits


def single_photons(x, hbar=2):
    s = hbar / 2 * tf.reduce_sum(tf.reshape(x, (-1, x.shape[1] // 2, 2)) ** 2, -1)
    return tf.reduce_prod((1 - s) * tf.exp(-s / 2), -1)


@settings(max_examples=6)
@given(circuits)
@example(build(KINDS, hbar=1))
def test_closed_forms_agree_with_derivatives(circuit):
    net = circuit[0]
    powers = np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0], [1, 1, 0], [0, 2, 0], [2, 1, 1]])
    powers = powers[:, : net.modes]
    found = net.moment(powers, by_derivatives=True).numpy()
    assert_allclose(found, net.moment(powers), rtol=1e-10, atol=1e-12)
    assert_allclose(found[1], net.mean_photons()[0], atol=1e-13)
    assert_allclose(found[2:5] @ [1, -2, 1], net.photon_difference(0, 1), 1e-11, 1e-12)


def test_paper_formulas_by_nested_tapes():
    net, _ = build(KINDS, modes=2, hbar=1)
    first, second = np.eye(4)[np.indices((4, 4)).reshape(2, 16)]

    def derivative(x, directions):
        if not directions:
            return net(x)[0]
        with tf.GradientTape() as tape:
            tape.watch(x)
            value = derivative(x, directions[1:])
        return tf.reduce_sum(tape.gradient(value, x) * directions[0], 1)

    origin, signs = tf.zeros((16, 4), tf.float64), np.array([1, 1, -1, -1])
    seconds = derivative(origin, [second, second]).numpy()
    fourths = derivative(origin, [first, first, second, second]).numpy().reshape(4, 4)
    assert_allclose(net.mean_photons()[0], -(seconds[:2].sum() + 1) / 2)
    assert_allclose(net.photon_difference(0, 1), signs @ fourths @ signs / 4 - 0.5)


@pytest.mark.parametrize("hbar", [2, 1])
def test_lossy_photon_is_a_coin(hbar):
    net = Network(1, [Attenuate(0.3)], hbar, lambda x: single_photons(x, hbar))
    assert_allclose(net.moment([[1], [2], [6]]), 0.3, rtol=1e-9)


def test_squeezed_and_displaced_photon():
    squeezed = Network(1, [Squeeze(0.4)], initial=single_photons)
    assert_allclose(squeezed.mean_photons(), 1 + 3 * math.sinh(0.4) ** 2)
    displaced = Network(1, [Displace(2j)], initial=single_photons)
    assert_allclose(displaced.photon_covariance(), [[3 * 4]])


def test_hong_ou_mandel_dip():
    net = Network(2, [Beamsplit(0, 1, math.pi / 4)], initial=single_photons)
    assert_allclose(net.moment([1, 1]), 0, atol=1e-14)
    assert_allclose(net.photon_covariance(), [[1, -1], [-1, 1]])
    assert_allclose(net.photon_difference(0, 1), 4)


def test_a_network_can_be_the_input_of_another():
    inner, state = build(KINDS, hbar=1)
    outer = Network(3, [Attenuate(0.5)], 1, inner)
    assert_allclose(outer.mean_photons(), state.mean_photons() / 2)


def test_weights_of_the_input_are_trained():
    class Cat(keras.layers.Layer):
        def __init__(self):
            super().__init__(dtype="float64")
            self.alpha = self.add_weight(shape=(), initializer="ones")

        def call(self, x):
            overlap = tf.exp(-2 * self.alpha**2)
            fringes = tf.cos(2 * self.alpha * x[:, 0]) + overlap * tf.cosh(2 * self.alpha * x[:, 1])
            return tf.exp(-tf.reduce_sum(x * x, 1) / 2) * fringes / (1 + overlap)

    cat = Cat()
    train(Network(1, [], initial=cat), lambda net: (net.mean_photons() - 2) ** 2)
    size = cat.alpha.numpy() ** 2
    assert_allclose(size * math.tanh(size), 2, rtol=1e-6)


@pytest.mark.parametrize(
    "formula",
    [
        lambda m, log, t: m.sin(1 + t) * m.cos(t**2) - m.sinh(t) ** 3,
        lambda m, log, t: m.tanh(t + 1) / m.sqrt(2 + t),
        lambda m, log, t: log(2 + t * t) + (1 + t) ** -3 + (3 + t) ** t,
    ],
)
def test_taylor_series_agree_with_sympy(formula):
    t = sp.Symbol("t")
    series = taylor.expand(lambda x: formula(tf, tf.math.log, x), tf.constant(1, tf.float64), 4)
    expected = formula(sp, sp.log, t)
    for k in range(5):
        assert_allclose(series[k] * math.factorial(k), float(expected.subs(t, 0)), atol=1e-12)
        expected = expected.diff(t)


@pytest.mark.parametrize(
    ("chi", "message"),
    [
        (lambda x: 2 * single_photons(x), "not 1"),
        (lambda x: tf.exp(-(x**2)), "must map points"),
        (lambda x: tf.exp(-(tf.norm(x, axis=1) ** 2)), "sum of squares"),
        (lambda x: tf.exp(-tf.abs(x[:, 0])), "Abs"),
        (lambda x: tf.where(x[:, 0] ** 2 > 0, single_photons(x), 1), "do not branch"),
        (lambda x: np.exp(-np.sum(x**2, axis=1)), "TensorFlow"),
    ],
)
def test_bad_characteristic_functions_are_named(chi, message):
    with pytest.raises(InvalidInput, match=message):
        Network(1, [], initial=chi)


def test_gaussian_formulas_refuse_other_inputs():
    net = Network(1, [], initial=single_photons)
    for job in (net.state, lambda: net.probability([1]), lambda: net.husimi([0, 0])):
        with pytest.raises(InvalidInput, match="needs a Gaussian input"):
            job()
