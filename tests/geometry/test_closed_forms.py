"""Connections, equations and curvature of metrics whose geometry is known."""

import pytest
import sympy as sp
from sympy import cos, sin

from qsymb import Clifford, InvalidInput, Metric, Model, NoClosedForm

x, y, r, t, theta, phi, a = sp.symbols("x y r t theta phi a")
SPHERE = Metric(a**2 * sp.diag(1, sin(theta) ** 2), [theta, phi])
SKEW = Metric([[1 + y**2, x], [x, 2 + sp.exp(x)]], [x, y])
POINT = {x: 0.3, y: -0.4}


def test_curvatures_from_textbooks():
    assert SPHERE.scalar_curvature() == 2 / a**2
    assert SPHERE.ricci() == SPHERE.matrix / a**2
    assert SPHERE.riemann()[0, 1, 0, 1] == sin(theta) ** 2
    assert SPHERE.christoffel()[0, 1, 1] == -sin(theta) * cos(theta)
    assert Metric(4 * sp.eye(2) / (1 - x**2 - y**2) ** 2, [x, y]).scalar_curvature() == -2
    space = Metric(sp.diag(1 / (1 - 2 * a / r), r**2, r**2 * sin(theta) ** 2), [r, theta, phi])
    assert space.scalar_curvature() == 0 and space.ricci()[1, 1] == a / r
    three = sp.diag(1, sin(r) ** 2, sin(r) ** 2 * sin(theta) ** 2)
    assert Metric(three, [r, theta, phi]).scalar_curvature() == 6


def test_a_metric_with_an_unknown_function():
    f = sp.Function("f")(r)
    assert Metric(sp.diag(1, f**2), [r, phi]).scalar_curvature() == -2 * f.diff(r, 2) / f


def test_geodesic_equations_are_sympys_euler_lagrange_equations():
    paths, time = sp.Matrix(SKEW.functions), SKEW.time
    moving = SKEW.matrix.subs(dict(zip((x, y), paths, strict=True)))
    lagrangian = (paths.diff(time).T * moving * paths.diff(time))[0]
    solved = {equation.lhs: equation.rhs for equation in SKEW.geodesic_equations()}
    for equation in sp.euler_equations(lagrangian, list(paths), time):
        assert sp.cancel(equation.lhs.subs(solved)) == 0


def test_hamiltons_equations_follow_from_the_hamiltonian():
    p = sp.Matrix(SKEW.momenta)
    energy = (p.T * SKEW.matrix.inv() * p)[0] / 2
    assert sp.cancel(SKEW.hamiltonian() - energy) == 0
    names = dict(zip(SKEW.functions + SKEW.momentum_functions, (x, y, *p), strict=True))
    expected = [*map(energy.diff, p), -energy.diff(x), -energy.diff(y)]
    for equation, side in zip(SKEW.hamilton_equations(), expected, strict=True):
        assert sp.cancel(equation.rhs.xreplace(names) - side) == 0
    gradient = SKEW.matrix * SKEW.natural_gradient(x * y)
    assert gradient.applyfunc(sp.cancel) == sp.Matrix([y, x])


def test_time_and_momenta_never_clash_with_a_users_symbols():
    momentum = sp.Symbol("p_t")
    metric = Metric([[momentum * t**2]], [t])
    assert metric.time != t and metric.momenta[0] != momentum
    assert metric.constants == (momentum,)


def test_long_equations_print_with_named_parts_that_mean_the_same():
    metric = Model(
        1 + x * Clifford(2).basis[1] + y * Clifford(2).basis[2], [x, y]
    ).wasserstein_metric()
    equations = metric.geodesic_equations()
    lines = str(equations).replace("x'", "u").replace("y'", "v").splitlines()
    assert lines[2] == "where" and r"\ddot{x}" in sp.latex(equations)
    values = {**POINT, sp.Symbol("u"): 0.5, sp.Symbol("v"): 0.7}
    for line in [*lines[3:], *lines[:2]]:
        name, formula = line.split(" = ")
        values[sp.Symbol(name.strip())] = sp.sympify(formula, {"D": sp.Symbol("D")}).subs(values)
    found = [values[sp.Symbol(name)] for name in ("u'", "v'")]
    assert found == pytest.approx(metric.acceleration([0.3, -0.4], [0.5, 0.7]))


def test_verify_geodesic():
    plane = Metric(sp.eye(2) / y**2, [x, y], y > 0)
    assert plane.verify_geodesic([sp.tanh(t), 1 / sp.cosh(t)], t).status == "proved"
    assert plane.verify_geodesic([cos(t), sin(t)], t).status == "refuted"


def test_bad_input():
    with pytest.raises(InvalidInput, match="symmetric"):
        Metric([[1, x], [0, 1]], [x, y])
    with pytest.raises(InvalidInput, match="2×2"):
        Metric([[1]], [x, y])
    with pytest.raises(InvalidInput, match="subs"):
        SPHERE([1, 1])
    numeric = Model(1 + x * Clifford(1).generators[0], [x]).wasserstein_metric(numeric=True)
    with pytest.raises(NoClosedForm):
        numeric.christoffel()
