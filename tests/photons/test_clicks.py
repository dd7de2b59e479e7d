import itertools
import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from qsymb.core import InvalidInput, TooLarge
from qsymb.gaussian import GaussianState
from qsymb.photons import click_probability, fock_probabilities, torontonian
from tests.photons.reference import (
    haar,
    light,
    patterns,
    precise_click_probability,
    seeds,
    states,
    symmetric,
)


def by_definition(matrix):
    modes, total = len(matrix) // 2, 0
    for chosen in itertools.product([False, True], repeat=modes):
        rows = np.flatnonzero(chosen * 2)
        determinant = np.linalg.det(np.eye(len(rows)) - matrix[np.ix_(rows, rows)]).real
        total += (-1) ** (modes - sum(chosen)) / math.sqrt(determinant)
    return total


def pairs(count, r):
    state = GaussianState.vacuum(2 * count)
    for k in range(count):
        state = state.two_mode_squeeze(k, k + count, r)
    return state


@given(seeds, st.integers(1, 4), st.sampled_from(["real", "hermitian", "state"]))
def test_torontonian_equals_its_definition(seed, modes, kind):
    root = symmetric(seed, 2 * modes, float if kind == "real" else complex)
    matrix = root @ root.conj().T
    if kind == "state":
        matrix += np.roll(matrix, modes, (0, 1)).conj()
    matrix *= 0.9 / np.linalg.norm(matrix, 2)
    assert torontonian(matrix) == pytest.approx(by_definition(matrix), rel=1e-9, abs=1e-13)


def test_exact_torontonian():
    matrix = sp.Matrix([[1, 1, 0, 2], [1, 2, 1, 0], [0, 1, 1, sp.I], [2, 0, -sp.I, 0]]) / 7
    expected = by_definition(np.array(matrix, complex))
    assert float(torontonian(matrix)) == pytest.approx(expected, rel=1e-10)
    assert torontonian(np.zeros((0, 0))) == 1 == torontonian([])


@given(states(r=0.3))
def test_clicks_are_sums_of_number_probabilities(state):
    sums = fock_probabilities(state, 28)
    for axis in range(state.modes):
        sums = np.add.reduceat(sums, [0, 1], axis)
    clicks = click_probability(state, patterns(state.modes, 2))
    np.testing.assert_allclose(clicks, sums.ravel(), rtol=1e-8, atol=1e-14)
    assert clicks.sum() == pytest.approx(1, abs=1e-13)


@pytest.mark.parametrize(("count", "r"), [(5, 0.1), (5, 1e-3), (7, 0.3), (10, 0.5), (3, 6.0)])
def test_two_mode_squeezers_that_all_click(count, r):
    expected = math.tanh(r) ** (2 * count)
    assert click_probability(pairs(count, r), [1] * 2 * count) == pytest.approx(expected, 1e-9, 0)


@pytest.mark.parametrize("r", [1e-3, 0.03, 1.0])
@pytest.mark.parametrize(("eta", "alpha"), [(1, 0), (0.7, 0), (0.7, 2e-3)])
def test_weak_light_keeps_its_digits(r, eta, alpha):
    state = light([r] * 5, eta, alpha, seed=3)
    for pattern in ([0, 1, 0, 0, 0], [1, 0, 1, 1, 0], [1] * 5):
        expected = precise_click_probability(r, haar(5, 3), eta, alpha, pattern)
        assert click_probability(state, pattern) == pytest.approx(expected, 1e-9, 0)


def test_weak_pure_light_given_by_its_covariance():
    state = light([1e-3] * 4, seed=1)
    given_again = GaussianState(state.mean, state.cov)
    expected = click_probability(state, patterns(4, 2))
    np.testing.assert_allclose(click_probability(given_again, patterns(4, 2)), expected, rtol=1e-8)


def test_coherent_light_from_faint_to_bright():
    alphas = [1e-12, 0.5j, 40.0, *np.linspace(0.5, 2, 11)]
    state = GaussianState.vacuum(len(alphas))
    for mode, alpha in enumerate(alphas):
        state = state.displace(mode, alpha)
    expected = -np.expm1(-(np.abs(alphas) ** 2))
    assert click_probability(state, [1] * 3, modes=range(3)) == pytest.approx(
        expected[:3].prod(), 1e-9, 0
    )
    assert click_probability(state, [1] * 13, modes=range(1, 14)) == pytest.approx(
        expected[1:].prod(), 1e-9, 0
    )


def test_impossible_clicks_have_probability_zero():
    assert click_probability(pairs(2, 0.4), [1, 1, 1, 0]) == 0
    assert click_probability(GaussianState.vacuum(30, hbar=2.0), [1] * 30) == 0


def test_closed_forms_agree_with_numbers():
    r, eta, a = sp.symbols("r eta a")
    state = pairs(1, r).attenuate(0, eta).displace(1, a + sp.I / 3)
    point = {r: 0.4, eta: 0.7, a: -0.3}
    closed = np.array(click_probability(state, patterns(2, 2)).subs(point), float)
    np.testing.assert_allclose(closed, click_probability(state.subs(point), patterns(2, 2)), 1e-11)


def test_bad_input():
    with pytest.raises(InvalidInput, match="0 and 1"):
        click_probability(pairs(1, 0.1), [2, 0])
    with pytest.raises(InvalidInput, match="two rows"):
        torontonian(np.zeros((3, 3)))
    with pytest.raises(InvalidInput, match="symmetric"):
        torontonian([[0, 0.1], [0.2, 0]])
    with pytest.raises(InvalidInput, match="Hermitian"):
        torontonian([[0, 0.1j], [0.1j, 0]])
    with pytest.raises(InvalidInput, match="finite"):
        torontonian(np.full((2, 2), np.nan + 0j))
    for matrix in (2 * np.eye(2), np.eye(2), 2 * sp.eye(2), 2 * np.eye(28)):
        with pytest.raises(InvalidInput, match="positive definite"):
            torontonian(matrix)
    with pytest.raises(TooLarge, match="determinants"):
        torontonian(np.zeros((80, 80)))
    with pytest.raises(TooLarge, match="determinants"):
        click_probability(pairs(20, 0.5), [1] * 40)
