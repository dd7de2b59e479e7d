"""The geodesic acceleration in JAX, with its checks on, against SymPy's unchecked JAX code.

The peer gets the closed form that `christoffel()` gives. Each row is timed on the CPU, and on a
GPU if JAX has one; the points are on the device beforehand.
"""

from itertools import product

import jax
import numpy as np
import sympy as sp

from tests.benchmarks.bench_geometry import markov_chain, qubit
from tests.benchmarks.harness import BATCH_SECONDS, compare

TRANSFORMS = {"`jit`": jax.jit, "`jit(vmap)`": lambda f: jax.jit(jax.vmap(f))}
PEER = '`sympy.lambdify(..., "jax")`'


def case(name, metric, lower, upper):
    p, gamma = len(metric.coordinates), metric.christoffel()
    v, pairs = sp.symbols(f"v:{p}"), list(product(range(p), repeat=2))
    closed = [-sum(gamma[k, i, j] * v[i] * v[j] for i, j in pairs) for k in range(p)]
    plain = sp.lambdify([*metric.coordinates, *v], closed, "jax", cse=True, docstring_limit=0)
    points = np.random.default_rng(0).uniform(lower, upper, (2 * p, 10**6))
    for device in dict.fromkeys([jax.devices("cpu")[0], jax.devices()[0]]):
        columns = [jax.device_put(column, device) for column in points]
        jobs = [("10⁶ points", how, columns, 0.5) for how in TRANSFORMS]
        for size, how, some, target in [*jobs, ("1 point", "`jit`", [c[0] for c in columns], None)]:
            ours = TRANSFORMS[how](metric.lambdify("jax", "acceleration"))
            theirs = TRANSFORMS[how](plain)
            yield compare(
                f"Acceleration at {size}, {name}, {how}",
                lambda f=ours, some=some: jax.block_until_ready(f(*some)),
                PEER,
                lambda f=theirs, some=some: jax.block_until_ready(f(*some)),
                target,
                device.device_kind,
                seconds=BATCH_SECONDS,
            )
            found, other = np.asarray(ours(*some)), np.transpose(theirs(*some))
            assert np.median(np.abs(found - other)) < 1e-10 * np.abs(found).mean()


def rows():
    jax.config.update("jax_enable_x64", True)
    yield from case("Pauli-jump qubit", qubit(), -0.55, 0.55)
    yield from case("thermal qubit", qubit(thermal=True), -0.55, 0.55)
    yield from case("three-state chain", markov_chain(), 0.02, 0.48)
