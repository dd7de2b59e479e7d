"""Training and probabilities, against the recipe of Conti's paper: nested gradient tapes."""

import itertools
import math

import keras
import numpy as np
import scipy
import tensorflow as tf

from qsymb.network import Attenuate, Interferometer, Network, Squeeze, train
from tests.benchmarks.harness import Row, best, once

R, PHI = 0.88, math.pi / 4
FOUR = [1, 1, 1, 1, 0, 0]


def haar(modes, seed):
    return scipy.stats.unitary_group.rvs(modes, random_state=seed)


def sampler(modes, seed, *more):
    mixers = Interferometer(haar(modes, seed), trainable=True), Interferometer(haar(modes, 99))
    return Network(modes, [Squeeze(R, PHI), *mixers, *more])


def real_form(real, imag):
    blocks = tf.stack([tf.stack([real, -imag], -1), tf.stack([imag, real], -1)], 1)
    return tf.reshape(blocks, (12, 12))


def laplacian(function, mode):
    """Return the function ∇_mode² f, by two nested tapes."""

    def result(x):
        with tf.GradientTape(persistent=True) as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                value = function(x)
            slope = inner.gradient(value, x)
            by_x, by_p = slope[2 * mode], slope[2 * mode + 1]
        return outer.gradient(by_x, x)[2 * mode] + outer.gradient(by_p, x)[2 * mode + 1]

    return result


class Recipe:
    """The paper's six-mode experiment with ħ = 1, sharing no code with qsymb."""

    def __init__(self, seed):
        cos, sin = math.cos(PHI), math.sin(PHI)
        block = math.cosh(2 * R) * np.eye(2) - math.sinh(2 * R) * np.array(
            [[cos, sin], [sin, -cos]]
        )
        self.squeezed = tf.constant(np.kron(np.eye(6), block))
        self.start, self.fixed = (real_form(u.real, u.imag) for u in (haar(6, seed), haar(6, 99)))
        self.weight = tf.Variable(np.zeros((6, 6)))
        self.origin = tf.zeros(12, tf.float64)

    def covariance(self):
        mirrored = tf.transpose(self.weight)
        generator = real_form(self.weight - mirrored, self.weight + mirrored) / 2
        matrix = self.fixed @ self.start @ tf.linalg.expm(generator)
        return matrix @ self.squeezed @ tf.transpose(matrix)

    def literal_difference(self):
        """((∇₀² − ∇₁²)²/4 − ½) χ, a Laplacian at a time as the paper writes it."""
        g = self.covariance()

        def chi(x):
            return tf.exp(-tf.reduce_sum(x * tf.linalg.matvec(g, x)) / 4)

        terms = [laplacian(laplacian(chi, j), k)(self.origin) for j, k in [(0, 0), (0, 1), (1, 1)]]
        return (terms[0] - 2 * terms[1] + terms[2]) / 4 - 0.5

    def difference(self):
        g = self.covariance()

        # Each of the 16 rows takes one term ∂_a² ∂_b² of (∇₀² − ∇₁²)², so four tapes give them all.
        a, b = np.eye(12)[np.indices((4, 4)).reshape(2, 16)]
        signs = np.outer([1, 1, -1, -1], [1, 1, -1, -1]).ravel()

        def derivative(x, directions):
            if not directions:
                return tf.exp(-tf.reduce_sum((x @ g) * x, 1) / 4)
            with tf.GradientTape() as tape:
                tape.watch(x)
                value = derivative(x, directions[1:])
            return tf.reduce_sum(tape.gradient(value, x) * directions[0], 1)

        terms = derivative(tf.zeros((16, 12), tf.float64), [a, a, b, b])
        return tf.reduce_sum(terms * signs) / 4 - 0.5

    def probability(self, pattern):
        blurred = (self.covariance() + np.eye(12)) / 2
        form = np.eye(12) - tf.linalg.inv(blurred)

        def function(k):
            return tf.exp(tf.reduce_sum(k * tf.linalg.matvec(form, k)) / 2)

        for mode in np.flatnonzero(pattern):
            function = laplacian(function, mode)
        return function(self.origin) / tf.sqrt(tf.linalg.det(blurred)) / 2 ** sum(pattern)

    def trainer(self, difference):
        """Return a function that takes the paper's 5,000 Adam steps from the start."""
        optimizer = keras.optimizers.Adam(0.01)
        optimizer.build([self.weight])

        @tf.function(autograph=False)
        def step():
            with tf.GradientTape() as tape:
                loss = tf.exp(difference())
            optimizer.apply([tape.gradient(loss, self.weight)], [self.weight])

        return lambda steps: [step() for _ in range(steps)]


def pair_loss(net):
    return tf.exp(net.photon_difference(0, 1))


def time_training(make, loss):
    """Return the first time, the median time on five other starts, and the last net and fit."""
    times = []
    for seed in range(6):
        net, fits = make(seed), []
        times.append(once(lambda net=net, fits=fits: fits.append(train(net, loss))))
    return times[0], float(np.median(times[1:])), net, fits[0]


def paper_rows():
    first, warm, net, _ = time_training(lambda seed: sampler(6, seed), pair_loss)
    pair, bound = [1, 1, 0, 0, 0, 0], math.tanh(R) ** 2 / math.cosh(R) ** 6
    np.testing.assert_allclose(net.probability(pair), bound, rtol=1e-6)
    for method, peer in [
        ("literal_difference", "The paper's recipe"),
        ("difference", "The recipe, with its 16 derivatives batched"),
    ]:
        recipe = Recipe(0)
        difference = getattr(recipe, method)
        np.testing.assert_allclose(difference(), sampler(6, 0).photon_difference(0, 1))
        steps = recipe.trainer(difference)
        tracing, running = (once(lambda n=n, steps=steps: steps(n)) for n in (1, 4999))
        np.testing.assert_allclose(recipe.probability(pair), bound, rtol=1e-2)
        yield Row("Train the paper's experiment, compiled", warm, first, peer, running, 200)
        yield Row("The same, compilation counted", first, first, peer, tracing + running, 5)


def probability_rows():
    net, recipe = sampler(6, 0), Recipe(0)

    def with_gradient(source, weight):
        with tf.GradientTape() as tape:
            value = source.probability(FOUR)
        return value, tape.gradient(value, weight)

    def eager():
        return with_gradient(net, net.trainable_weights[0].value)

    compiled, theirs = tf.function(eager, jit_compile=True, autograph=False), []
    first = once(compiled)
    peer_time = once(lambda: theirs.extend(with_gradient(recipe, recipe.weight)))
    for ours, reference in zip(compiled(), theirs, strict=True):
        np.testing.assert_allclose(ours, reference, rtol=1e-8, atol=1e-14)
    job, peer = "Four-photon probability and gradient", "nested tapes, eager"
    yield Row(f"{job}, compiled", best(compiled), first, peer, peer_time, 1000)
    first = once(eager)
    for _ in range(12):
        eager()
    yield Row(f"{job}, eager", best(eager), first, peer, peer_time, 1000)


def scaling_rows():
    for modes in (12, 25, 50, 100):
        first, warm, _, fit = time_training(lambda seed, n=modes: sampler(n, seed), pair_loss)
        assert abs(fit.loss - 1) < 1e-9
        note = f"{len(fit.history) - 1} steps"
        yield Row(f"Train {modes} modes on the pair loss", warm, first, note=note)
    for photons, lossy in itertools.product((4, 10), (False, True)):
        pattern = [1] * photons + [0] * (16 - photons)
        first, warm, _, fit = time_training(
            lambda seed, lossy=lossy: sampler(16, seed, *[Attenuate(0.9)] * lossy),
            lambda net, pattern=pattern: -tf.math.log(net.probability(pattern)),
        )
        assert fit.loss < fit.history[0]
        job = f"Train 16 {'lossy ' * lossy}modes on a {photons}-photon pattern"
        gain = math.exp(fit.history[0] - fit.loss)
        yield Row(job, warm, first, note=f"{len(fit.history) - 1} steps, {gain:.2g} times likelier")


def rows():
    # TensorFlow starts its runtime at the first operation, which belongs to neither side.
    tf.constant(0.0).numpy()
    yield from paper_rows()
    yield from probability_rows()
    yield from scaling_rows()
