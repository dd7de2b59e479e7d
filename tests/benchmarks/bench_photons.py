"""Photon statistics against the faster of Piquasso and The Walrus, one thread each.

Every peer's result is checked against ours. Its first call is not timed, unless it takes over 20 s.
"""

import os
from itertools import combinations

import numba
import numpy as np
import piquasso as pq
import thewalrus
from piquasso._math import hafnian as piquasso_hafnian
from piquasso._math.torontonian import torontonian as piquasso_torontonian
from thewalrus import quantum, samples

from qsymb import photons
from tests.benchmarks.harness import Row, best, once
from tests.photons.reference import haar, light


def agree(found, ours):
    np.testing.assert_allclose(found, ours, atol=1e-4 * np.abs(ours).max())


def race(job, ours, peers, target, check=agree):
    numba.set_num_threads(1)
    first, warm, times = once(ours), best(ours), {}
    for name, peer in peers.items():
        found = []
        times[name] = once(lambda peer=peer, found=found: found.append(peer()))
        times[name] = best(peer) if times[name] < 20 else times[name]
        check(found[0], ours())
    numba.set_num_threads(os.cpu_count())
    note = f"{warm / best(ours):.1f} times faster on {os.cpu_count()} threads" * (warm > 5e-3)
    winner = min(times, key=times.get)
    return Row(job, warm, first, winner, times[winner], target, note)


def symmetric(size):
    root = np.random.default_rng(size).normal(size=(size, size, 2)) @ [1, 1j]
    return root + root.T


def hafnians():
    for loop, target in [(False, 10), (True, 5)]:
        for size in (16, 24, 30, 36):
            a, ones = symmetric(size), np.ones(size, np.int64)
            peers = {
                "Piquasso": lambda a=a, ones=ones, loop=loop: (
                    piquasso_hafnian.loop_hafnian_with_reduction(a, a.diagonal().copy(), ones)
                    if loop
                    else piquasso_hafnian.hafnian_with_reduction(a, ones)
                )
            }
            if size <= 30:
                peers["The Walrus"] = lambda a=a, loop=loop: thewalrus.hafnian(a, loop)
            job = f"{'Loop hafnian' if loop else 'Hafnian'}, size {size}"
            yield race(job, lambda a=a, loop=loop: photons.hafnian(a, loop), peers, target)
    for repeat, size in [(2, 12), (3, 10)]:
        a, counts = symmetric(size), np.full(size, repeat)
        peers = {
            "Piquasso": lambda a=a, n=counts: piquasso_hafnian.hafnian_with_reduction(a, n),
            "The Walrus": lambda a=a, n=counts: thewalrus.hafnian_repeated(a, n),
        }
        job = f"Hafnian, repeats [{repeat}]×{size}"
        yield race(job, lambda a=a, n=counts: photons.hafnian(a, repeats=n), peers, 10)


def torontonians():
    for modes in (10, 14, 18):
        state = light([1.0] * modes, eta=0.8)
        real = np.eye(2 * modes) - np.linalg.inv((state.cov + np.eye(2 * modes)) / 2)
        real = (real + real.T) / 2
        order = np.r_[0 : 2 * modes : 2, 1 : 2 * modes : 2]
        split = real[np.ix_(order, order)]
        peers = {
            "Piquasso": lambda real=real: piquasso_torontonian(real),
            "The Walrus": lambda split=split: thewalrus.tor(split),
        }
        yield race(f"Torontonian, {modes} modes", lambda o=split: photons.torontonian(o), peers, 3)


def in_piquasso(state, cutoff=4):
    result = pq.GaussianState(state.modes, pq.NumpyConnector(), pq.Config(hbar=2, cutoff=cutoff))
    result.xpxp_covariance_matrix, result.xpxp_mean_vector = 2 * state.cov, state.mean
    return result


def patterns(job, state, table, target):
    """The peers take one pattern at a time."""
    theirs, (mean, cov) = in_piquasso(state), state.to_xxpp()

    def walrus(n):
        if state.is_pure:
            return abs(quantum.pure_state_amplitude(mean, cov, n, check_purity=False)) ** 2
        return quantum.density_matrix_element(mean, cov, n, n).real

    peers = {
        "Piquasso": lambda: [theirs.get_particle_detection_probability(np.array(n)) for n in table],
        "The Walrus": lambda: list(map(walrus, table)),
    }

    array = np.array(table)
    return race(job, lambda: photons.probability(state, array), peers, target)


def distribution(eta, target):
    state = light([0.5] * 6, eta)
    mean, cov = state.to_xxpp()
    detect = in_piquasso(state).get_particle_detection_probability
    peers = {
        "Piquasso": lambda: np.reshape([detect(np.array(n)) for n in np.ndindex(*[5] * 6)], [5] * 6)
    }
    # For a mixed state The Walrus writes out every repeat, and had not finished after 8 minutes.
    if eta == 1:
        peers["The Walrus"] = lambda: quantum.probabilities(mean, cov, 5)
    job = f"Fock distribution, 6 modes, cutoff 5, {'pure' if eta == 1 else 'lossy'}"
    return race(job, lambda: photons.fock_probabilities(state, 5), peers, target)


def sampling(modes):
    state = light([0.5] * modes)
    with pq.Program() as program:
        for mode in range(modes):
            pq.Q(mode) | pq.Squeezing(0.5)
        pq.Q(all) | pq.Interferometer(haar(modes, 0))
        pq.Q(all) | pq.ParticleNumberMeasurement()
    simulator, cov = pq.GaussianSimulator(d=modes), state.to_xxpp()[1]
    samples.hafnian_sample_state(cov, 2)
    peers = {
        "Piquasso": lambda: simulator.execute(program, shots=1000).samples,
        "The Walrus": lambda: samples.hafnian_sample_state(cov, 1000),
    }

    def check(found, ours):
        assert abs(np.mean(found) / np.mean(ours) - 1) < 0.2

    job = f"1,000 samples, {modes} modes"
    return race(job, lambda: photons.sample(state, 1000, seed=0), peers, 3, check)


def rows():
    yield from hafnians()
    yield from torontonians()
    lossy, pure = light([0.6] * 24, 0.7), light([0.6] * 50)
    yield patterns("One pattern, 24 modes, 12 photons, lossy", lossy, [[1, 0] * 12], 5)
    yield patterns("One pattern, 50 modes, 20 photons, pure", pure, [[1, 1, 0, 0, 0] * 10], 5)
    table = [[int(mode in chosen) for mode in range(20)] for chosen in combinations(range(20), 4)]
    yield patterns("4,845 four-photon patterns of 20 modes", light([0.5] * 20), table, 500)
    yield from (distribution(1, 2), distribution(0.7, 100), sampling(8), sampling(16))
