"""The JAX backend under JAX's transformations, against mpmath and values known by hand."""

import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
import sympy as sp

import qsymb as qs
from qsymb.codegen.targets import jax as target
from tests.codegen.backends import REGROUPED, exactly

x, y, n = sp.symbols("x y n")


def test_derivatives_at_a_singular_point_in_every_nesting():
    """atanh(r)/r = 1 + r²/3 + r⁴/5 + …, so the Hessian at the origin is 2/3."""
    r = sp.sqrt(x**2 + y**2)
    f = qs.lambdify([x, y], sp.atanh(r) / r, "jax")
    points = np.array([[0, 0], [1e-9, -2e-9], [0.3, 0.4]])
    hessian = sp.hessian(sp.atanh(r) / r, [x, y])
    right = [np.eye(2) * 2 / 3, *(exactly([x, y], hessian, point) for point in points[1:])]

    def g(point):
        return f(*point)

    for hessians in [
        jax.jit(jax.vmap(jax.hessian(g))),
        jax.vmap(jax.jacrev(jax.jit(jax.jacfwd(g)))),
        lambda points: [jax.jacrev(jax.grad(g))(point) for point in points],
        lambda points: [jax.jacfwd(jax.jacfwd(g))(point) for point in points],
        lambda points: jnp.einsum("aiaj->aij", jax.hessian(lambda p: jax.vmap(g)(p).sum())(points)),
    ]:
        np.testing.assert_allclose(hessians(points), right, 1e-10)


def test_second_derivatives_through_a_loop():
    f = qs.lambdify([x], sp.sin(x) / x, "jax")

    def total(start):
        return jax.lax.scan(lambda sum_, k: (sum_ + f(k * start), None), 0.0, jnp.arange(3.0))[0]

    assert jax.grad(jax.grad(total))(0.0) == pytest.approx(-5 / 3, 1e-12)


def test_an_infinite_slope_stays_in_its_own_entry():
    f = qs.lambdify([x, y], [sp.sqrt(x) + y, x * y], "jax")
    for jacobian in (jax.jacfwd, jax.jacrev):
        found = jacobian(lambda point: f(*point))(jnp.array([0.0, 2.0]))
        assert not np.isfinite(found[0, 0]) and found.ravel()[1:].tolist() == [1, 2, 0]
    assert jax.hessian(lambda point: f(*point)[1])(jnp.zeros(2)).tolist() == [[0, 1], [1, 0]]
    assert jax.jvp(qs.lambdify([x, y], y, "jax"), (1.0, 1.0), (np.inf, 1.0))[1] == 1


def test_an_argument_that_is_not_differentiated_needs_no_derivative():
    f = qs.lambdify([n, x], sp.besselj(n, x), "jax")
    right = float(mpmath.besselj(1.5, 2, derivative=2))
    assert jax.jit(jax.grad(jax.grad(f, 1), 1))(1.5, 2.0) == pytest.approx(right, 1e-10)
    with pytest.raises(qs.InvalidInput, match="no derivative"):
        jax.grad(f)(1.5, 2.0)


def test_derivatives_in_a_later_constant_of_a_metric():
    metric = qs.Metric(sp.Matrix([[n * sp.exp(x * y)]]), [x])
    f = metric.lambdify("jax", "christoffel")
    assert f.args == (x, n, y)
    assert jax.grad(lambda value: f(0.3, 2.0, value)[0, 0, 0])(5.0) == pytest.approx(0.5, 1e-12)


def test_a_batch_calls_the_host_once_and_only_if_it_must(monkeypatch):
    calls, redo = [], target._Kernel._flagged_points
    monkeypatch.setattr(
        target._Kernel, "_flagged_points", lambda *args: calls.append(1) or redo(*args)
    )
    f = qs.lambdify([x, y], (x**2 - y**2) / (x - y), "jax")
    table = jax.jit(jax.vmap(jax.vmap(f, (None, 0)), (0, None)))
    a, b = np.array([1.0, 2, 3]), np.array([10.0, 20, 30])
    np.testing.assert_allclose(table(a, b), a[:, None] + b, 1e-12)
    assert not calls
    np.testing.assert_allclose(table(a, a), a[:, None] + a, 1e-12)
    assert len(calls) == 1


def test_a_large_batch():
    points = np.linspace(0, 1, target.WORTH_A_CALLBACK)
    f = qs.lambdify([x, y], [sp.sin(x) / x, y], "jax")
    found = jax.jit(jax.vmap(f, (0, None)))(np.pi * points, 5e-324)
    np.testing.assert_allclose(found[:, 0], np.sinc(points), 1e-12)
    assert (np.asarray(found)[:, 1] == 5e-324).all()


def test_subnormal_numbers_are_not_zero():
    f = jax.jit(qs.lambdify([x], [sp.sqrt(x), sp.sign(x), x / 2], "jax"))
    np.testing.assert_allclose(f(2.0**-1070), [2.0**-535, 1, 2.0**-1071], 1e-12)
    np.testing.assert_allclose(f(np.float32(2.0**-140)), [2.0**-70, 1, 2.0**-141], 1e-12)


@pytest.mark.parametrize(("expr", "point"), REGROUPED)
def test_formulas_that_xla_would_regroup(expr, point):
    found = jax.jit(qs.lambdify([x, y], expr, "jax"))(*point)
    np.testing.assert_allclose(found, exactly([x, y], expr, point), 1e-12)


def test_the_callers_arithmetic_is_not_merged_with_the_formula():
    f = qs.lambdify([x], x - 1, "jax")
    assert jax.jit(lambda small: f(small + 1))(1e-30) == 0


def test_shapes_complex_values_and_pickling():
    f = pickle.loads(pickle.dumps(qs.lambdify([x, y], [[sp.exp(sp.I * x) * y, 2]], "jax")))
    a, b = np.array([[0.5], [1.5]]), [1, 2, 3]
    for g in (f, jax.jit(f)):
        assert g(a, b).shape == (2, 3, 1, 2) and g(np.empty(0), 1).shape == (0, 1, 2)
        np.testing.assert_allclose(g(a, b)[..., 0, 0], np.exp(1j * a) * b, 1e-12)
    assert jax.jacfwd(f)(0.0, 3.0).tolist() == [[3j, 0]]
    assert "jnp.cos" in f.source and f.operations and "jax" in repr(f)
    assert jax.jit(qs.lambdify([], sp.pi, "jax"))() == np.pi


def test_bad_input():
    f = qs.lambdify([x, y], x * y, "jax")
    for values, cause in [
        ((1.0,), "2 arguments"),
        (("1", 2), "text"),
        ((1j, 2), "real"),
        ((jnp.array(1j), 2), "real"),
        (([jnp.ones(2), jnp.ones(3)], 2), "array of numbers"),
        ((jnp.ones(2), jnp.ones(3)), "broadcast"),
    ]:
        with pytest.raises(qs.InvalidInput, match=cause):
            f(*values)
    assert np.isnan(jax.jit(f)(np.nan, 1.0)) and jax.jit(f)(np.inf, 1.0) == np.inf
    with jax.enable_x64(False), pytest.raises(qs.InvalidInput, match="jax_enable_x64"):
        f(1.0, 2.0)


def test_64_bit_mode_in_one_thread_alone():
    f = jax.jit(qs.lambdify([x], sp.sin(x) / x, "jax"))
    points = np.full(10**5, 0.1)
    jax.config.update("jax_enable_x64", False)
    try:
        with jax.enable_x64(True):
            found = np.asarray(f(points))
    finally:
        jax.config.update("jax_enable_x64", True)
    np.testing.assert_allclose(found, np.sin(0.1) / 0.1, 1e-12)


def test_without_jax_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ModuleNotFoundError, match=r"qsymb\[jax\]"):
        qs.lambdify([x], x, "jax")


def test_other_backends_do_not_import_jax():
    code = "import sys, qsymb; qsymb.lambdify([], 1)(); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_route_of_an_accelerator(monkeypatch):
    monkeypatch.setattr(target, "from_cpu", target.from_device)
    monkeypatch.setattr(target, "POINTS_PER_CALLBACK", 2)
    f = jax.jit(qs.lambdify([x, y], [(x**2 - y**2) / (x - y), sp.sqrt(y)], "jax"))
    a, b = np.array([2, 3, 0.1, 5, 1]), np.array([2, 4, 0.1, 6, 2.0**-1070])
    np.testing.assert_allclose(f(a, b), np.transpose([a + b, np.sqrt(b)]), 1e-12)


SHARDED = """
import jax, numpy as np, sympy as sp, qsymb as qs
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
x, y = sp.symbols("x y")
f = qs.lambdify([x, y], (x**2 - y**2) / (x - y), "jax")
split = jax.P("points")
for kind in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
    with jax.set_mesh(jax.make_mesh((2,), ("points",), axis_types=(kind,))):
        for count in (4, 10**5):
            a = jax.device_put(np.linspace(1, 1.5, count), split)
            for g in (f, jax.jit(f), jax.jit(jax.shard_map(f, in_specs=split, out_specs=split))):
                np.testing.assert_allclose(g(a, 3 - a), 3, 1e-12)
            np.testing.assert_allclose(jax.grad(lambda a, b: f(a, b).sum())(a, 3 - a), 1, 1e-10)
"""


def test_points_spread_over_two_devices():
    subprocess.run([sys.executable, "-c", SHARDED], check=True, timeout=120)
