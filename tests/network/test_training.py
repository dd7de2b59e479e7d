import math
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from qsymb import InvalidInput, NotConverged
from qsymb.network import Attenuate, Displace, Interferometer, Network, Squeeze, train, training
from qsymb.network.objective import Objective, flatten
from qsymb.network.record import Record
from tests.network.circuits import KINDS, build, experiment

PAIR, BOUND = [1, 1, 0, 0, 0, 0], 0.0627429350


def pair_loss(net):
    return net.photon_difference(0, 1)


def laser(alpha=1.0):
    return Network(1, [Displace(alpha, trainable=True)])


def light(net):
    return net.mean_photons()[0]


@pytest.mark.parametrize("loss", [pair_loss, lambda net: tf.exp(pair_loss(net))])
def test_paper_experiment_reaches_the_bound_on_twenty_seeds(loss):
    for seed in range(20):
        net = experiment(seed)
        fit = train(net, loss)
        assert_allclose(net.probability(PAIR), BOUND, rtol=1e-6)
        assert_allclose(net.mean_photons()[:2], math.sinh(0.88) ** 2, rtol=1e-12)
        assert (np.diff(fit.history) < 0).all()
        assert_allclose(fit.loss, loss(net), atol=1e-12)
        assert (fit.parameters == flatten(net.trainable_weights).numpy()).all()


def test_keras_optimiser_reaches_the_bound_and_stops():
    net = experiment()
    fit = train(net, pair_loss, optimizer=keras.optimizers.Adam(0.05))
    assert_allclose(net.probability(PAIR), BOUND, rtol=1e-6)
    assert fit.loss == fit.history[-1] == fit.history.min()
    assert len(fit.history) < 2000


def test_steps_of_a_keras_optimiser_are_its_own():
    net, optimizer = laser(), keras.optimizers.SGD(0.25)
    assert_allclose(train(net, light, 3, optimizer).history, [1, 1 / 4, 1 / 16, 1 / 64])
    assert_allclose(train(net, light, 1, optimizer).history, [1 / 64, 1 / 256])
    assert int(optimizer.iterations) == 4
    with pytest.raises(InvalidInput, match="optimizer cannot train"):
        train(laser(), light, 1, optimizer)


def is_under_xla(objective):
    library = objective.function.graph.as_graph_def().library
    return any(function.attr["_XlaMustCompile"].b for function in library.function)


def test_compiled_loss_and_gradient_match_eager_ones():
    net, _ = build(KINDS, modes=2)
    layer = net.layers[-1]
    layer.generator.assign([[0.3, -2], [1, 4]])

    def loss(net):
        return net.probability([1, 1]) + net.husimi([0.1, 0.2, 0.3, 0.4])

    objective = Objective(net, loss)
    value, gradient = objective(objective.start)
    with tf.GradientTape() as tape:
        expected = loss(net)
    assert is_under_xla(objective)
    assert_allclose(value, expected, rtol=1e-13)
    assert_allclose(gradient, flatten(tape.gradient(expected, net.trainable_weights)), atol=1e-14)


def test_equal_jobs_share_compiled_code():
    first = Objective(experiment(0), pair_loss)
    assert is_under_xla(first)
    assert (
        Objective(experiment(1), lambda net: net.photon_difference(0, 1)).function is first.function
    )


def test_loss_that_reads_a_changed_variable_is_not_stale():
    net, setting = laser(), {}

    def loss(net):
        return (light(net) - setting["target"]) ** 2

    for setting["target"] in (2, 3):
        train(net, loss)
        assert_allclose(light(net), setting["target"], rtol=1e-6)


def test_loss_may_read_weights_and_call_its_own_tf_function():
    net = laser()
    own = tf.function(lambda: light(net), autograph=False)
    train(net, lambda net: own() - 4 * net.layers[0].imag[0])
    assert_allclose(flatten(net.trainable_weights), [0, 2], atol=1e-5)
    assert_allclose(own(), 4, rtol=1e-5)


@pytest.mark.parametrize("optimizer", [None, "sgd"])
def test_loss_may_branch_in_python(optimizer):
    net = laser(2.0)
    fit = train(net, lambda net: light(net) if light(net) > 1 else light(net) ** 2, 4, optimizer)
    assert fit.loss < 3.5


def test_loss_that_xla_rejects_trains_as_a_graph():
    net = laser()
    train(net, lambda net: (tf.linalg.sqrtm(tf.reshape(light(net), (1, 1))) - 2) ** 2)
    assert_allclose(light(net), 4, rtol=1e-6)


def test_saddle_is_left_whatever_the_scale():
    factor = tf.Variable(1, dtype=tf.float64)
    for scale in (1e-30, 1, 1e30):
        net = Network(1, [Squeeze(0, trainable=True)])
        factor.assign(scale)
        train(net, lambda net: -factor * net.probability([2]))
        assert_allclose(light(net), 2, rtol=1e-5)


def test_entanglement_reaches_that_of_a_two_mode_squeezer():
    net = Network(2, [Squeeze(0.5), Interferometer(np.eye(2), trainable=True)])
    assert_allclose(train(net, lambda net: -net.log_negativity([0])).loss, -1, rtol=1e-9)


@pytest.mark.parametrize("optimizer", [None, keras.optimizers.SGD(0.5)])
def test_transmission_stays_physical(optimizer):
    net = Network(2, [Displace(1), Attenuate(0.5, trainable=True)])
    train(net, lambda net: tf.reduce_sum(net.mean_photons() * [1, -1]), optimizer=optimizer)
    assert_allclose(net.layers[1].eta, [0, 1], atol=1e-12)


def root(net):
    return tf.sqrt(4 - light(net))


@pytest.mark.parametrize("optimizer", [None, keras.optimizers.SGD(0.1)])
def test_nan_raises_and_leaves_the_last_good_weights(optimizer):
    net = laser()
    with pytest.raises(NotConverged, match="NaN") as caught:
        train(net, root, optimizer=optimizer)
    assert 1 < light(net) <= 4
    assert_allclose(root(net), caught.value.best.loss, atol=1e-7)


def test_overshooting_a_barrier_is_no_error():
    net = laser(0.9)
    train(net, lambda net: -50 * light(net) - tf.math.log(1 - light(net)))
    assert_allclose(light(net), 0.98, rtol=1e-6)


def test_unbounded_loss_raises():
    net = Network(1, [Squeeze(0.5, trainable=True)])
    with pytest.raises(NotConverged, match="bounded below"):
        train(net, lambda net: -light(net))
    assert np.isfinite(light(net))


@pytest.mark.parametrize("optimizer", [None, "sgd"])
def test_ctrl_c_leaves_the_last_good_weights(optimizer, monkeypatch):
    add, recorded = Record.add, []

    def interrupted(record, point, *losses):
        if len(record.history) > 2:
            raise KeyboardInterrupt
        add(record, point, *losses)
        recorded.extend(losses)

    monkeypatch.setattr(Record, "add", interrupted)
    net = experiment()
    with pytest.raises(KeyboardInterrupt):
        train(net, pair_loss, optimizer=optimizer)
    assert_allclose(pair_loss(net), recorded[-1], rtol=1e-12)


def test_running_out_of_steps_raises_only_if_none_were_asked_for(monkeypatch):
    assert [len(train(experiment(), pair_loss, steps).history) for steps in (0, 3)] == [1, 4]
    monkeypatch.setattr(training, "MAX_STEPS", 3)
    with pytest.raises(NotConverged, match="still falling"):
        train(experiment(), pair_loss)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: train(Network(1, [Squeeze(1)]), light), "nothing to train"),
        (lambda: train(laser(), light(laser())), "function of the network"),
        (lambda: train(laser(), lambda net: 1.0), "must return a tensor"),
        (lambda: train(laser(), lambda net: net.state().purity()), "no gradient passes"),
        (lambda: train(laser(), lambda net: tf.constant(1.0)), "no trainable weight"),
        (lambda: train(experiment(), Network.mean_photons), "one real number"),
        (lambda: train(laser(), lambda net: net.probability([1, 1])), "1 counts"),
        (lambda: train(laser(3), root), "at the starting weights"),
        (lambda: train(laser(), light, steps=-1), "steps"),
        (lambda: train(laser(), light, optimizer="newton"), "Keras optimiser"),
    ],
)
def test_bad_input_is_named(job, message):
    with pytest.raises(InvalidInput, match=message):
        job()


def test_without_tensorflow_the_extra_is_named_and_the_rest_works():
    code = (
        "import sys; sys.modules['tensorflow'] = None; import qsymb;"
        "print(qsymb.GaussianState.vacuum(1).purity()); import qsymb.network"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "1"
    assert 'pip install "qsymb[tensorflow]"' in result.stderr.splitlines()[-1]
