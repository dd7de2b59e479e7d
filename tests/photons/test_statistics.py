import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from scipy.stats import poisson
from thewalrus import quantum, reference

from qsymb.core import InvalidInput, TooLarge
from qsymb.gaussian import GaussianState
from qsymb.photons import click_probability, fock_probabilities, plot_probabilities, probability
from qsymb.photons.light import form_of
from tests.photons.reference import haar, light, patterns, seeds, states


def by_the_walrus(state, pattern):
    """Its formulas and its plain hafnian, since its compiled one takes long to compile."""
    mean, cov = state.to_xxpp()
    rows = np.repeat(np.arange(2 * state.modes), [*pattern, *pattern])
    beta, husimi = quantum.complex_to_real_displacements(mean), quantum.Qmat(cov)
    matrix = quantum.Amat(cov)
    loops = beta.conj() - matrix @ beta
    matrix = matrix[np.ix_(rows, rows)]
    np.fill_diagonal(matrix, loops[rows])
    vacuum = np.exp(-beta @ np.linalg.solve(husimi, beta.conj()) / 2) / np.linalg.det(husimi) ** 0.5
    value = reference.hafnian(matrix, loop=True) if len(rows) else 1
    return (vacuum * value).real / math.prod(map(math.factorial, pattern))


@given(states(), seeds)
def test_agrees_with_the_walrus(state, seed):
    rng = np.random.default_rng(seed)
    pattern = rng.multinomial(rng.integers(5), [1 / state.modes] * state.modes)
    assert probability(state, pattern) == pytest.approx(by_the_walrus(state, pattern), 1e-9, 1e-14)


@given(states(r=0.3))
def test_probabilities_sum_to_one_and_give_the_mean(state):
    table = fock_probabilities(state, 28)
    assert table.sum() == pytest.approx(1, abs=1e-12)
    marginal = table.reshape(28, -1).sum(axis=1)
    np.testing.assert_allclose(fock_probabilities(state, 28, modes=[0]), marginal, atol=1e-13)
    assert marginal @ np.arange(28) == pytest.approx(state.mean_photons()[0], abs=1e-11)


@given(states())
def test_the_distribution_holds_each_pattern(state):
    shape = [4, 1, 3][: state.modes]
    grid = np.moveaxis(np.indices(shape), 0, -1)
    np.testing.assert_allclose(
        fock_probabilities(state, shape), probability(state, grid), 1e-9, 1e-16
    )


@pytest.mark.parametrize("hbar", [1.0, 4.0, 1.054571817e-34])
def test_hbar_does_not_matter(hbar):
    usual, other = (light([0.5, 0.2], 0.7, 0.3, hbar=h) for h in (2.0, hbar))
    for state in (other, GaussianState(other.mean, other.cov, hbar)):
        for function in (probability, click_probability):
            expected = function(usual, patterns(2, 2))
            np.testing.assert_allclose(function(state, patterns(2, 2)), expected, 1e-12)


@pytest.mark.parametrize("mean", [30, 1000])
def test_coherent_light_is_poisson(mean):
    state = GaussianState.vacuum(1).displace(0, math.sqrt(mean) * np.exp(1j))
    counts = np.array([mean // 2, mean, mean + 51])
    np.testing.assert_allclose(
        probability(state, counts[:, None]), poisson.pmf(counts, mean), 1e-10
    )
    table = fock_probabilities(state, mean + 52)
    np.testing.assert_allclose(table[counts], poisson.pmf(counts, mean), 1e-10)


def test_bright_squeezed_light_sums_to_one():
    table = fock_probabilities(light([0.5, 0.5], 0.9, 4.0), 130)
    assert table.sum() == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("r", [1e-3, 0.5, 3.0])
def test_pure_states_take_half_size_hafnians(r):
    state = light([r] * 20 + [0] * 30)
    assert not form_of(state).mixing.any()
    assert not form_of(GaussianState(state.mean, state.cov)).mixing.any()
    assert probability(state, [1] * 31 + [0] * 19) == 0


def test_faint_impurity_is_kept():
    state = GaussianState.thermal([1e-20, 0.0]).squeeze(1, 2.0)
    assert probability(state, [1, 0]) == pytest.approx(1e-20 / math.cosh(2), 1e-12, 0)


def test_the_pair_probability_of_six_squeezers_is_derived():
    r, theta, phi = sp.symbols("r theta phi", real=True)
    mixer = sp.eye(6)
    mixer[:2, :2] = [[sp.cos(theta), -sp.sin(theta)], [sp.sin(theta), sp.cos(theta)]]
    householder = sp.eye(6) - sp.ones(6, 6) / 3
    unitary = mixer * householder * sp.diag(sp.exp(sp.I * phi), sp.I, 1, 1, sp.I, 1)
    state = GaussianState.vacuum(6)
    for mode in range(6):
        state = state.squeeze(mode, r, sp.pi / 4)
    derived = probability(state.interfere(unitary), [1, 1, 0, 0, 0, 0])
    entry = (unitary * unitary.T)[0, 1]
    law = entry * entry.conjugate() * sp.tanh(r) ** 2 / sp.cosh(r) ** 6
    assert sp.cancel(sp.expand((derived - law).rewrite(sp.exp))) == 0

    unitary = haar(6, 0)
    law = abs((unitary @ unitary.T)[0, 1]) ** 2 * 0.0627429350
    assert probability(light([0.88] * 6), [1, 1, 0, 0, 0, 0]) == pytest.approx(law, 1e-9)


@pytest.fixture(scope="module")
def closed_forms():
    r, eta, a, theta = symbols = sp.symbols("r eta a theta")
    pure = GaussianState.vacuum(2).squeeze(0, r).beamsplit(0, 1, theta).displace(1, a * sp.I)
    lossy = GaussianState.vacuum(2).two_mode_squeeze(0, 1, r).attenuate(0, eta).displace(0, a)
    return symbols, [
        (state, sp.lambdify(symbols, list(probability(state, patterns(2, 3)[:6]))))
        for state in (pure, lossy)
    ]


@given(seeds)
def test_closed_forms_agree_with_numbers(closed_forms, seed):
    symbols, cases = closed_forms
    point = np.random.default_rng(seed).uniform([-1, 0, -1, -3], [1, 1, 1, 3]).tolist()
    for state, function in cases:
        numbers = probability(
            state.subs(dict(zip(symbols, point, strict=True))), patterns(2, 3)[:6]
        )
        np.testing.assert_allclose(function(*point), numbers, 1e-8, 1e-13)


def test_exact_numbers_stay_exact():
    assert fock_probabilities(GaussianState.thermal(1), 3) == sp.Array([4, 2, 1]) / 8
    assert probability(GaussianState.vacuum(1).displace(0, 1), [2]) == sp.exp(-1) / 2


def test_shapes_and_forms_of_patterns():
    state = light([0.5, 0.5])
    assert isinstance(probability(state, (1, 1)), float)
    assert probability(state, np.zeros((3, 4, 2), np.uint8)).shape == (3, 4)
    assert probability(state, []).shape == (0,)
    assert probability(state, iter([(1.0, True)]))[0] == probability(state, [1, 1])
    assert probability(state, [2, 0], modes=[1, 0]) == pytest.approx(probability(state, [0, 2]))


def test_the_plot_has_a_labelled_bar_for_each_pattern():
    state = light([0.5, 0.5])
    axes = plot_probabilities(state, patterns(2, 2), "click")
    assert [bar.get_height() for bar in axes.patches] == list(
        click_probability(state, patterns(2, 2))
    )
    labels = {label.get_position()[0]: label.get_text() for label in axes.get_xticklabels()}
    assert labels == dict(enumerate(["00", "01", "10", "11"]))


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ([1], "2 counts"),
        ([1, -1], "negative"),
        ([0.5, 1], "whole"),
        ("11", "text"),
        ([[1, 1], [1]], "array"),
    ],
)
def test_bad_patterns(pattern, message):
    with pytest.raises(InvalidInput, match=message):
        probability(light([0.5, 0.5]), pattern)


def test_bad_arguments():
    with pytest.raises(InvalidInput, match="GaussianState"):
        probability(np.eye(2), [1])
    with pytest.raises(InvalidInput, match="cutoff"):
        fock_probabilities(light([0.5]), 0)
    with pytest.raises(InvalidInput, match="get_executor"):
        probability(light([0.5]), [[1]], executor=4)
    with pytest.raises(TooLarge, match="GiB"):
        probability(light([0.5] * 40, 0.5), [1] * 40)
    with pytest.raises(TooLarge, match="GiB"):
        fock_probabilities(light([0.5] * 20), 5)
