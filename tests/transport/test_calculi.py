"""The identities of a differential calculus, for exact elements and for arrays."""

import numpy as np
import pytest
import qutip
import scipy.linalg
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from sympy import I, Rational, exp, sqrt

import qsymb as qs
from tests import reference
from tests.transport import families as f
from tests.transport.families import DOWN, POINT, UP, X, Z, t, x, y, z

Q1, Q2 = qs.Clifford(2).generators
THERMAL = qs.Lindblad([qs.Pauli(1)(DOWN), qs.Pauli(1)(UP)], (1 + Z / 2) / 2)
CASES = st.sampled_from(
    [
        (qs.Fermionic(2), 1 + x * Q1 + y * I * Q1 * Q2),
        (qs.Calculus([Q1 / 2, Q2 / 2], left=lambda a: a.grading()), 1 + x * Q1 + y * Q2),
        (f.pauli_jumps(1)[0], f.QUBIT),
        (THERMAL, (1 + x * X + z * Z) / 2),
    ]
)
WEIGHTS = st.lists(st.sampled_from([0, 1, -2, I, x, 1 + I * y]), min_size=4, max_size=4)


def element(rho, weights):
    return sum(w * b for w, b in zip(weights, rho.algebra.basis, strict=True))


def number(expr):
    return complex(sp.S(expr).subs(POINT))


def dense(operator):
    return reference.evaluated(operator.to_matrix(), POINT)


@given(CASES, WEIGHTS, WEIGHTS)
def test_leibniz_rule_and_adjoints(case, first, second):
    (calculus, rho), gradient = case, case[0].gradient
    a, b = element(rho, first), element(rho, second)
    rule = [da * b + a.grading() * db for da, db in zip(gradient(a), gradient(b), strict=True)]
    assert gradient(a * b) == rule
    field = [b * (k + a) for k in range(len(rule))]
    left = sum((da.dagger() * v for da, v in zip(gradient(a), field, strict=True)), 0 * a).trace()
    assert sp.expand(left + (a.dagger() * calculus.divergence(field)).trace()) == 0


@given(CASES, WEIGHTS, st.sampled_from(list(reference.MEANS)))
def test_minus_laplacian_is_positive_and_solve_inverts_it(case, weights, mean):
    calculus, rho = case
    a, laplacian = element(rho, weights), calculus.laplacian(rho, mean)
    energy = number((-a.dagger() * laplacian(a)).trace())
    assert abs(energy.imag) < 1e-13 and (energy.real > 0 or not any(weights[1:]))
    numeric = calculus.laplacian(rho.subs(POINT), mean)
    np.testing.assert_allclose(dense(numeric(a.subs(POINT))), dense(laplacian(a)), atol=1e-12)
    back = numeric.solve(-numeric(a.subs(POINT)))
    np.testing.assert_allclose(dense(back), dense(a - weights[0]), atol=1e-11)


@given(CASES)
def test_the_flow_is_the_gradient_flow_of_relative_entropy(case):
    calculus, rho = case
    flow = calculus.laplacian(rho)(rho.log() - calculus.sigma.log())
    np.testing.assert_allclose(dense(flow), dense(calculus.generator(rho)), atol=1e-13)
    later = calculus.evolve(rho, t)
    assert later.diff(t) == calculus.generator(later) and later.subs(t, 0) == rho
    rate = calculus.relative_entropy(later).diff(t).subs(t, 0)
    assert number(rate) == pytest.approx(-number(calculus.fisher_information(rho)), 1e-12)
    for name in ("relative_entropy", "fisher_information"):
        method = getattr(calculus, name)
        assert method(rho.subs(POINT)) == pytest.approx(number(method(rho)), 1e-12)


def test_generator_and_entropy_agree_with_dense_matrices():
    rho, sigma = dense(f.QUBIT), np.diag([0.75, 0.25])
    expected = reference.lindblad([DOWN, UP], sigma).lindblad_generator(rho)
    np.testing.assert_allclose(dense(THERMAL.generator(f.QUBIT)), expected, atol=1e-14)
    entropy = np.trace(rho @ (scipy.linalg.logm(rho) - scipy.linalg.logm(sigma)))
    assert number(THERMAL.relative_entropy(f.QUBIT)) == pytest.approx(entropy, 1e-12)
    assert qs.Fermionic(2).generator(1 + Q1 + Q1 * Q2) == -Q1 - 2 * Q1 * Q2


@pytest.mark.parametrize("mean", reference.MEANS)
def test_geodesic_flow_is_hamiltonian(mean):
    rho, phi, step = (1 + x * X + z * Z) / 2, X + y * Z, 1e-6
    plain = reference.lindblad([DOWN, UP], np.diag([0.75, 0.25]))

    def energy(state):
        return np.vdot(dense(phi), plain.minus_laplacian(state, mean) @ dense(phi).ravel()).real / 2

    for state, potential in [(rho, phi), (rho.subs(POINT), phi.subs(POINT))]:
        velocity, force = map(dense, THERMAL.geodesic_flow(state, potential, mean))
        expected = plain.minus_laplacian(dense(rho), mean) @ dense(phi).ravel()
        np.testing.assert_allclose(velocity.ravel(), expected, atol=1e-12)
        for way in (reference.X, reference.Y, reference.Z):
            slope = (energy(dense(rho) + step * way) - energy(dense(rho) - step * way)) / (2 * step)
            assert -np.trace(force @ way) == pytest.approx(slope, abs=1e-7)


@pytest.mark.parametrize("exact", [True, False])
def test_collapse_operators_that_are_no_eigenvectors_give_the_same_metric(exact):
    down, up = 2 * DOWN, UP
    mixed = [(3 * down + 4 * up) / 5, (4 * down - 3 * up) / 5]
    calculi = [
        qs.Lindblad.from_collapse_operators(c if exact else [np.array(m, float) for m in c])
        for c in ([down, up], mixed)
    ]
    first, second = (qs.Model(f.QUBIT, [x, y, z], c).wasserstein_metric() for c in calculi)
    np.testing.assert_allclose(
        reference.evaluated(first.matrix, POINT), reference.evaluated(second.matrix, POINT), 1e-11
    )
    np.testing.assert_allclose(np.array(calculi[1].sigma, complex), np.diag([0.8, 0.2]), atol=1e-14)


def test_evolve_agrees_with_mesolve():
    a = qutip.destroy(4)
    c_ops, start = [np.sqrt(1.3) * a, np.sqrt(0.3) * a.dag(), a.dag() * a], qutip.rand_dm(4, seed=1)
    options = {"atol": 1e-13, "rtol": 1e-12}
    states = qutip.mesolve(0 * a, start, [0, 0.3, 2], c_ops, options=options).states
    found = qs.Lindblad.from_collapse_operators(c_ops).evolve(start, [0, 0.3, 2])
    np.testing.assert_allclose(found, [state.full() for state in states], atol=1e-9)


def test_depolarizing_and_chains_evolve_in_closed_form():
    rate = sp.Symbol("gamma", positive=True)
    later = qs.Depolarizing(3, rate).evolve(sp.diag(1, 0, 0), t)
    assert sp.expand(later[1, 1] - (1 - exp(-rate * t)) / 3) == 0
    rates = np.array([[-3, 1, 2], [2, -4, 2], [2, 1, -3]])
    chain, expected = qs.MarkovChain(rates.tolist()), scipy.linalg.expm(0.7 * rates)[0]
    np.testing.assert_allclose(
        reference.evaluated(chain.evolve([1, 0, 0], t), POINT)[:, 0], expected
    )
    np.testing.assert_allclose(chain.evolve([1.0, 0, 0], 0.7), expected)


def test_channels():
    p, rho = f.p, sp.Matrix([[Rational(1, 4), x], [x, Rational(3, 4)]])
    assert (
        (qs.Channel.depolarizing(p)(rho) - (1 - p) * rho - p * sp.eye(2) / 2)
        .expand()
        .is_zero_matrix
    )
    assert sp.expand(qs.Channel.dephasing(p)(rho)[0, 1]) == sp.expand((1 - p) * x)
    damped = qs.Channel.amplitude_damping(p)(rho)
    assert number(damped[1, 1]) == pytest.approx(0.75 * 0.65)
    assert number(damped[0, 1]) == pytest.approx(0.3 * 0.65**0.5)
    flip = qs.Channel([sqrt(1 - p) * sp.eye(2), sqrt(p) * (DOWN + UP)])
    assert number(flip(rho)[0, 0]) == pytest.approx(0.25 + 0.35 / 2)
    assert qs.Channel.depolarizing(p)(f.QUBIT) == (1 - p) * f.QUBIT + p / 2
    np.testing.assert_allclose(qs.Channel.dephasing(0.5)(np.ones((2, 2)) / 2)[0, 1], 0.25)


def test_float_states_with_equal_or_rounded_eigenvalues():
    calculus, plain = f.depolarizing(3)
    a = np.diag([1.0, -1, 0]) + np.eye(3, k=2) + np.eye(3, k=-2)
    found = calculus.laplacian(np.diag([0.25, 0.25, 0.5]))(a)
    expected = plain.minus_laplacian(np.diag([0.25, 0.25, 0.5]), "log") @ a.ravel()
    np.testing.assert_allclose(found.ravel(), -expected, atol=1e-14)
    assert calculus.relative_entropy(np.diag([0.5, 0.5, -1e-17])) == pytest.approx(np.log(1.5))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: qs.Lindblad([Z]), r"(?s)not ergodic.*conserved"),
        (lambda: qs.Lindblad([x * Z]), "not ergodic"),
        (lambda: qs.Lindblad([DOWN]), "adjoint"),
        (lambda: qs.Lindblad([X, Z], sp.diag(3, 1) / 4), "sigma|σ"),
        (lambda: qs.Lindblad([DOWN, UP], sp.diag(3, 1)), "trace"),
        (lambda: qs.Lindblad([DOWN, sp.eye(3)]), "shape|2×2"),
        (
            lambda: qs.Lindblad.from_collapse_operators([np.roll(np.eye(3), 1, 0) * [1, 2, 3]]),
            "detailed balance|ergodic",
        ),
        (
            lambda: qs.Lindblad.from_collapse_operators([2 * DOWN, UP, DOWN + UP + sp.diag(1, -1)]),
            "detailed balance",
        ),
        (lambda: qs.MarkovChain([[0, 2, 1], [1, 0, 2], [2, 1, 0]]), "detailed balance|reversible"),
        (lambda: qs.Depolarizing(2, -1), "positive"),
        (lambda: qs.Channel([DOWN]), "trace"),
        (lambda: qs.Channel.dephasing(-0.1), "between"),
        (lambda: qs.Fermionic(2).laplacian(1 + x * Q1, "median"), "mean"),
    ],
)
def test_bad_input(build, cause):
    with pytest.raises(qs.InvalidInput, match=cause):
        build()
