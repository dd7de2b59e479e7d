from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
from dask.distributed import Client, LocalCluster
from scipy.stats import chisquare, poisson

from qsymb.core import InvalidInput, TooLarge
from qsymb.gaussian import GaussianState
from qsymb.photons import (
    chain,
    click_probability,
    fock_probabilities,
    kernels,
    probability,
    sample,
    statistics,
)
from tests.photons.reference import haar, light, patterns

STATES = {
    "pure": light([0.7, 0.3, 0.5]),
    "displaced": light([0.7, 0.3, 0.5], alpha=0.6),
    "lossy with equal squeezing": light([0.6] * 3, 0.6),
    "lossy with vacuum inputs": light([0.8, 0.8, 0, 0], 0.5, 0.3),
    "two-mode squeezed": GaussianState.vacuum(3).two_mode_squeeze(0, 2, 0.8).displace(0, 0.5j),
    "thermal": GaussianState.thermal([1.0, 0.2, 0]).interfere(haar(3, 1)),
    "hbar = 1": light([0.6, 0.2], 0.8, 0.5, hbar=1.0),
    "hbar = 4": light([0.6, 0.2], 0.8, 0.5, hbar=4.0),
}


def p_value(samples, law):
    """Pearson's test against an array of probabilities, with the rare patterns pooled."""
    inside = samples[(samples < law.shape).all(axis=1)]
    seen = np.bincount(np.ravel_multi_index(inside.T, law.shape), minlength=law.size)
    expected = law.ravel() * len(samples)
    assert not seen[expected < 1e-9].any()
    common = expected >= 10
    seen, expected = seen[common], expected[common]
    if (rest := len(samples) - expected.sum()) > 1e-6:
        seen, expected = np.append(seen, len(samples) - seen.sum()), np.append(expected, rest)
    return chisquare(seen, expected).pvalue


def click_law(state):
    return click_probability(state, patterns(state.modes, 2)).reshape([2] * state.modes)


@pytest.mark.parametrize("name", STATES)
def test_samples_follow_the_exact_law(name):
    state = STATES[name]
    assert p_value(sample(state, 10_000, seed=1), fock_probabilities(state, 8)) > 1e-3
    assert p_value(sample(state, 10_000, "click", seed=2), click_law(state)) > 1e-3


def test_biased_samplers_fail(monkeypatch):
    state = STATES["displaced"]
    choose = chain._choose
    with monkeypatch.context() as patch:
        patch.setattr(chain, "_choose", lambda weights, rng: choose(weights[:, :5], rng))
        assert p_value(sample(state, 10_000, seed=1), fock_probabilities(state, 8)) < 1e-6
    monkeypatch.setattr(chain, "_click_angles", lambda _, r, rng: rng.uniform(0, 2 * np.pi, len(r)))
    assert p_value(sample(state, 10_000, "click", seed=2), click_law(state)) < 1e-6


def test_coherent_light_is_poisson_with_no_cutoff():
    state = GaussianState.vacuum(2).displace(0, np.sqrt(30)).displace(1, 1000j)
    counts = sample(state, 10_000, seed=3)
    assert p_value(counts[:, :1], poisson.pmf(np.arange(80), 30)) > 1e-3
    assert counts[:, 1].mean() == pytest.approx(1e6, abs=40)


def test_bright_entangled_light():
    state = light([0.6, 0.3], 0.9, np.sqrt(30))
    assert p_value(sample(state, 3000, seed=4) // 4, _binned(fock_probabilities(state, 100))) > 1e-3
    state = light([2.0] * 4, 0.9)
    assert p_value(sample(state, 1000, "click", seed=5), click_law(state)) > 1e-3


def _binned(table):
    return table.reshape(25, 4, 25, 4).sum(axis=(1, 3))


def test_large_tables_give_the_same_samples(monkeypatch):
    expected = sample(STATES["displaced"], 30, seed=6)
    monkeypatch.setattr(kernels, "small_hafnians", lambda *arguments: arguments[-1].fill(np.nan))
    assert np.array_equal(sample(STATES["displaced"], 30, seed=6), expected)


def test_seeds_and_shapes():
    state = STATES["pure"]
    first = sample(state, 2000, seed=7)
    assert np.array_equal(first, sample(state, 2000, seed=np.random.default_rng(7)))
    assert not np.array_equal(first, sample(state, 2000, seed=8))
    assert not np.array_equal(first[:1000], first[1000:])
    assert sample(state, 0).shape == (0, 3)
    assert sample(state, 5, modes=[2]).shape == (5, 1)
    assert not sample(GaussianState.vacuum(2), 5).any()


def test_results_do_not_depend_on_the_executor(monkeypatch):
    monkeypatch.setattr(statistics, "TASK_PATTERNS", 40)
    state = STATES["lossy with vacuum inputs"]

    def results(executor):
        return (
            sample(state, 3500, seed=9, executor=executor).tolist(),
            sample(state, 3500, "click", seed=9, executor=executor).tolist(),
            probability(state, patterns(4, 4), executor=executor).tolist(),
        )

    expected = results(None)
    with ThreadPoolExecutor(3) as pool:
        assert results(pool) == expected
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        assert results(client.get_executor()) == expected
        one_worker = list(client.scheduler_info()["workers"])[:1]
        assert results(client.get_executor(workers=one_worker, pure=False)) == expected


def test_bad_input():
    state = STATES["pure"]
    for arguments, message in [
        ((-1,), "shots"),
        ((1.5,), "shots"),
        ((1, "pnr"), "detector"),
        ((1, "click", "x"), "seed"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            sample(state, *arguments)
    with pytest.raises(InvalidInput, match="depends on r"):
        sample(GaussianState.vacuum(1).squeeze(0, sp.Symbol("r")), 1)
    with pytest.raises(TooLarge, match="typical shot"):
        sample(light([1.5] * 60), 1)
