import math

import numpy as np
import pytest
import scipy
import tensorflow as tf
from hypothesis import example, given, settings
from numpy.testing import assert_allclose

from qsymb import InvalidInput, QsymbError, TooLarge, photons
from qsymb.gaussian import GaussianState
from qsymb.network import (
    Attenuate,
    Beamsplit,
    Displace,
    Interferometer,
    Network,
    Squeeze,
    TwoModeSqueeze,
)
from qsymb.network.objective import assign, flatten
from qsymb.network.repeats import EAGER_CALLS
from tests.network.circuits import KINDS, build, circuits, experiment

PATTERNS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [2, 1, 1]])


@settings(max_examples=12)
@given(circuits)
@example(build(KINDS, hbar=1))
def test_network_agrees_with_gaussian_state_and_photons(circuit):
    net, state = circuit
    x = np.random.default_rng(0).normal(size=(2, 3, 2 * net.modes)) / 2
    patterns = PATTERNS[:, : net.modes]
    real, imag = net(x)
    assert_allclose(tf.complex(real, imag), state.characteristic(x), atol=1e-13)
    assert_allclose(net.husimi(x), state.husimi(x), rtol=1e-11)
    assert_allclose(net.mean_photons(), state.mean_photons(), atol=1e-13)
    assert_allclose(net.photon_covariance(), state.photon_covariance(), atol=1e-12)
    assert_allclose(net.log_negativity([1]), state.log_negativity([1]), atol=1e-11)
    assert_allclose(net.probability(patterns), photons.probability(state, patterns), atol=1e-14)
    assert_allclose(net.state().cov, state.cov, atol=1e-13)
    assert_allclose(net.state().mean, state.mean, atol=1e-13)


def test_probabilities_agree_with_the_walrus():
    from thewalrus.quantum import density_matrix_element

    net, state = build(KINDS, hbar=1)
    expected = [density_matrix_element(*state.to_xxpp(), n, n, hbar=1) for n in PATTERNS.tolist()]
    assert_allclose(net.probability(PATTERNS), np.real(expected), rtol=1e-10)


def everything(net):
    x, pattern = np.full(2 * net.modes, 0.3), PATTERNS[2, : net.modes]
    parts = net.photon_difference(0, 1), net.probability(pattern), net.moment(pattern)
    return tf.add_n([*parts, net.husimi(x), *net(x), net.log_negativity([0]) ** 2])


def gradient(net, observable):
    with tf.GradientTape() as tape:
        value = observable(net)
    return flatten(tape.gradient(value, net.trainable_weights)).numpy()


def assert_gradient_matches_differences(net, observable):
    point, slope = flatten(net.trainable_weights).numpy(), gradient(net, observable)
    step, values = 1e-6 * np.random.default_rng(0).normal(size=len(point)), []
    for sign in (1, -1):
        assign(net.trainable_weights, point + sign * step)
        values.append(observable(net))
    assert_allclose(slope @ step, (values[0] - values[1]) / 2, rtol=1e-5, atol=1e-13)


@settings(max_examples=5)
@given(circuits)
@example(build(KINDS))
def test_gradients_match_finite_differences(circuit):
    assert_gradient_matches_differences(circuit[0], everything)


@pytest.mark.parametrize("r", [0, 0.5])
def test_gradients_are_finite_at_degenerate_points(r):
    layers = [
        Squeeze(r, trainable=True),
        Interferometer(np.eye(3), trainable=True),
        TwoModeSqueeze(0, 1, 0, trainable=True),
        Displace(0, trainable=True),
        Attenuate([1, 1, 0], trainable=True),
    ]
    net = Network(3, layers)
    assert np.isfinite(gradient(net, lambda net: everything(net) + net.log_negativity(0))).all()


def test_repeated_calls_follow_the_weights_and_keep_their_derivatives():
    for r in np.linspace(0.1, 1, EAGER_CALLS + 3):
        net = Network(1, [Squeeze(r, trainable=True)])
        weight = net.layers[0].r
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                value = net.mean_photons()
            slope = inner.gradient(value, weight)
        found = [value, slope, outer.gradient(slope, weight)]
        assert_allclose(np.ravel(found), [np.sinh(r) ** 2, np.sinh(2 * r), 2 * np.cosh(2 * r)])


def test_interferometer_stays_unitary_far_from_its_start():
    net = Network(5, [Interferometer(seed=0, trainable=True)])
    net.layers[0].generator.assign(100 * np.random.default_rng(0).normal(size=(5, 5)))
    net.layers[0].trainable = False
    (unitary,) = net.unitaries()
    assert_allclose(unitary @ unitary.conj().T, np.eye(5), atol=1e-14)
    assert not np.allclose(unitary, Network(5, [Interferometer(seed=0)]).unitaries()[0])


def test_weak_and_bright_light_keep_their_digits():
    weak = Network(2, [TwoModeSqueeze(0, 1, 1e-9), Attenuate(0.5)])
    assert_allclose(weak.probability([1, 1]), 0.25e-18, rtol=1e-12)
    assert_allclose(weak.mean_photons(), 0.5e-18, rtol=1e-12)
    for mean, count in [(100, 120), (900, 150)]:
        bright = Network(1, [Displace(math.sqrt(mean))])
        assert_allclose(bright.probability([count]), scipy.stats.poisson.pmf(count, mean), 1e-10)


def test_shapes_follow_the_input():
    net = Network(2, [])
    assert net.probability(np.zeros((2, 3, 2), int)).shape == (2, 3)
    assert net.probability(tf.constant([0, 0])) == 1
    assert net.probability([]).shape == (0,)
    assert_allclose(net([0, 0, 1, 0]), [math.exp(-0.5), 0], rtol=1e-15)
    assert net.photon_difference(1, 1) == 0
    assert isinstance(net.state().cov, np.ndarray)


def test_predict_keeps_double_precision():
    net, x = Network(1, [Displace(1)]), np.array([[0.1, 0.2]])
    assert_allclose(net.predict(x, verbose=0), net(x), rtol=1e-15)


def test_network_prints_as_it_is_written():
    net = Network(2, [Squeeze([0.5, 0.25], trainable=True), Beamsplit(0, 1, 0.5), Displace(1j)])
    assert str(net).splitlines()[1:4] == [
        "    Squeeze(r=[0.5 , 0.25], phi=0, trainable=True),",
        "    Beamsplit(i=0, j=1, theta=0.5, phi=0),",
        "    Displace(alpha=0+1j),",
    ]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: Network(0, []), "modes must be at least 1"),
        (lambda: Network(3, [Squeeze([1, 2])]), "2 values, but the network has 3"),
        (lambda: Network(3, [Squeeze]), "must be gates"),
        (lambda: Network(3, [Beamsplit(0, 3, 0.1)]), "mode 3 is out of range"),
        (lambda: Network(3, [Interferometer(np.eye(2))]), "has 3 modes"),
        (lambda: Network(3, experiment().layers), "already belongs"),
        (lambda: Network(3, [], initial=GaussianState.vacuum(2)), "initial has 2 modes"),
        (lambda: Network(2, [], initial=GaussianState.vacuum(2, 1)), "hbar=1"),
        (lambda: Network(2, [], initial=np.eye(4)), "GaussianState or a function"),
        (lambda: Beamsplit(1, 1, 0.1), "distinct"),
        (lambda: Beamsplit(0, 1, [0.1, 0.2]), "one number"),
        (lambda: Interferometer(np.ones((2, 2))), "not unitary"),
        (lambda: Attenuate(80), r"\[0, 1\]"),
        (lambda: Squeeze(math.nan), "finite"),
        (lambda: Squeeze(0.5j), "real"),
        (lambda: experiment()(np.zeros(6)), "length 12"),
        (lambda: experiment().probability([1, 1]), "6 counts"),
        (lambda: experiment().photon_difference(0, 6), "out of range"),
    ],
)
def test_bad_input_is_named(job, message):
    with pytest.raises(InvalidInput, match=message):
        job()


def test_huge_jobs_are_refused_at_once():
    net = Network(60, [])
    for job in (net.probability, net.moment, lambda k: net.moment(k, by_derivatives=True)):
        with pytest.raises(TooLarge):
            job([1] * 60)
    with pytest.raises(TooLarge):
        Network(10**5, [])


def test_entanglement_beyond_double_precision_is_refused():
    with pytest.raises(QsymbError):
        Network(2, [TwoModeSqueeze(0, 1, 9)]).log_negativity([0])
