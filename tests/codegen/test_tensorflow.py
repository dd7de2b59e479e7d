"""The TensorFlow backend in each way of running it, against mpmath and values known by hand."""

import keras
import numpy as np
import pytest
import sympy as sp
import tensorflow as tf

import qsymb as qs
from tests.codegen.backends import exactly

x, y, n = sp.symbols("x y n")
MODES = {
    "eager": lambda job: job,
    "graph": tf.function(autograph=False),
    "xla": tf.function(autograph=False, jit_compile=True),
}
# This is x + y + sin(x)/x, in a form that cancels next to x = y.
HARD = qs.lambdify([x, y], (x**2 - y**2) / (x - y) + sp.sin(x) / x, "tensorflow")
POINTS = tf.constant([0, 1 + 2**-40, 1, 3], tf.float64)


def right(order):
    """Return the derivatives of HARD in x at the POINTS, for y = 1."""
    formula = (x + 1 + sp.sin(x) / x).diff(x, order)
    return [[2, 1, -1 / 3][order], *(exactly([x], formula, [p]) for p in POINTS.numpy()[1:])]


def derivative(function):
    def slopes(points):
        with tf.GradientTape() as tape:
            tape.watch(points)
            values = function(points)
        return tape.gradient(values, points)

    return slopes


def hard(points):
    return HARD(points, 1)


@pytest.mark.parametrize("mode", MODES)
def test_values_and_two_derivatives_where_floats_fail(mode):
    orders = hard, derivative(hard), derivative(derivative(hard))
    found = MODES[mode](lambda points: [order(points) for order in orders])(POINTS)
    np.testing.assert_allclose(found, [right(0), right(1), right(2)], 1e-12)


def test_tapes_around_a_graph():
    second = derivative(derivative(MODES["graph"](hard)))
    np.testing.assert_allclose(second(POINTS), right(2), 1e-10)


def test_a_vectorized_map_keeps_the_gradient():
    def mapped(points):
        return tf.vectorized_map(hard, points)

    np.testing.assert_allclose(mapped(POINTS), right(0), 1e-12)
    np.testing.assert_allclose(derivative(mapped)(POINTS), right(1), 1e-10)
    np.testing.assert_allclose(tf.vectorized_map(derivative(hard), POINTS), right(1), 1e-10)


def test_forward_mode_is_right_or_refused():
    def forward(points):
        with tf.autodiff.ForwardAccumulator(points, tf.ones_like(points)) as accumulator:
            return accumulator.jvp(hard(points))

    np.testing.assert_allclose(forward(POINTS), right(1), 1e-10)
    with pytest.raises(LookupError, match="GradientTape"):
        MODES["graph"](forward)(POINTS)


def test_a_saved_model_with_any_number_of_points(tmp_path):
    module = tf.Module()
    module.f = tf.function(hard, [tf.TensorSpec(None, tf.float64)], autograph=False)
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    np.testing.assert_allclose(derivative(loaded.f)(POINTS), right(1), 1e-10)
    many = 1 + np.geomspace(1e-15, 1, 80).reshape(8, 10)
    many[3:5] = 1
    np.testing.assert_allclose(loaded.f(many), many + 1 + np.sin(many) / many, 1e-12)
    assert loaded.f(np.empty((0, 2))).shape == (0, 2)


def test_a_keras_model_trains_through_it():
    dense = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", dtype="float64")
    layers = [keras.Input([1], dtype="float64"), dense, keras.layers.Lambda(hard, dtype="float64")]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.SGD(1.0), keras.losses.MeanAbsoluteError(dtype="float64"))
    model.train_on_batch(POINTS[:, None], np.zeros((4, 1)))
    assert dense.kernel.numpy().item() == pytest.approx(1 - np.mean(POINTS * right(1)), 1e-10)


def test_constant_arguments_and_the_callers_arithmetic_are_not_merged_with_the_formula():
    f = qs.lambdify([x, y, n], sp.Add(x + y, n, evaluate=False), "tensorflow")
    found = MODES["graph"](lambda one, tiny: [f(one, -1, 1e-30), f(tiny + 1, -1, 0)])
    assert np.array(found(POINTS[2], POINTS[2] * 1e-30)).tolist() == [1e-30, 0]


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_the_ends_of_the_range_of_floats(mode):
    f = qs.lambdify([x], [sp.sqrt(x), x / 2, sp.exp(x) / (1 + sp.exp(x)), 1 / x], "tensorflow")
    f = MODES[mode](f.__call__)
    found = f(tf.constant([2.0**-1070, 800, 0, np.nan], tf.float64)).numpy()
    assert found[0].tolist() == [2.0**-535, 2.0**-1071, 0.5, np.inf]
    assert found[1, 2] == 1 and np.isinf(found[2, 3]) and np.isnan(found[3]).all()
    assert f(tf.constant(np.float32(2.0**-140))).numpy()[0] == 2.0**-70


def test_an_infinite_slope_stays_in_its_own_entry():
    f = qs.lambdify([x, y], [sp.sqrt(x) + y, x * y], "tensorflow")
    point = tf.Variable([0.0, 2.0], dtype=tf.float64)
    with tf.GradientTape() as tape:
        values = f(point[0], point[1])
    found = tape.jacobian(values, point).numpy()
    assert not np.isfinite(found[0, 0]) and found.ravel()[1:].tolist() == [1, 2, 0]


def test_a_plain_number_needs_no_derivative():
    f = qs.lambdify([n, x], sp.polygamma(n, x), "tensorflow")
    found = derivative(lambda point: f(1, point))(POINTS[3])
    assert found.numpy() == pytest.approx(exactly([x], sp.polygamma(2, x), [3]), 1e-10)


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_shapes_dtypes_and_complex_values(mode):
    f = qs.lambdify([x, y], [[sp.exp(sp.I * x) * y, 2]], "tensorflow")
    a, b = np.array([[0.5], [1.5]]), [1, 2, 3]
    found = MODES[mode](f.__call__)(tf.constant(a, tf.float32), tf.constant(b))
    assert found.shape == (2, 3, 1, 2) and found.dtype == tf.complex128
    np.testing.assert_allclose(found[..., 0, 0], np.exp(1j * a) * b, 1e-12)
    assert MODES[mode](qs.lambdify([], sp.pi, "tensorflow").__call__)() == np.pi
    assert MODES[mode](qs.lambdify([x], 7, "tensorflow").__call__)(POINTS).shape == (4,)


def test_bad_input():
    for values, cause in [
        ((1.0,), "2 arguments"),
        (("1", 2), "text"),
        ((1j, 2), "real"),
        ((tf.constant(1j), 2), "real"),
        ((tf.constant("1"), 2), "real"),
        (([tf.ones(2), tf.ones(3)], 2), "tensor of numbers"),
        ((tf.ones(2), tf.ones(3)), "broadcast"),
    ]:
        with pytest.raises(qs.InvalidInput, match=cause):
            HARD(*values)
    with pytest.raises(qs.InvalidInput, match="besselj"):
        qs.lambdify([x], sp.besselj(1, x), "tensorflow")
