"""Metrics in TensorFlow where floats fail, against dense matrices at 400 digits."""

import pytest
import sympy as sp

from tests.codegen import precise
from tests.codegen.backends import traced
from tests.transport.families import POINT, Family, X, Z, phi, t, thermal


def polar(radius):
    return Family((1 + radius * (sp.cos(phi) * X + sp.sin(phi) * Z)) / 2, [t, phi], *thermal())


@pytest.mark.parametrize(
    ("radius", "time", "in_graph"), [(1 / t, 1e8, True), (sp.exp(-t / 100) / 2, 1773, False)]
)
def test_the_curvature_where_a_radius_vanishes_far_from_the_origin(radius, time, in_graph):
    """The curvature is an invariant, so the reference can take the radius as its coordinate."""
    plain = polar(t)
    state = precise.state_function(plain.state.to_matrix(), plain.parameters, {})
    dense = precise.wasserstein(state, plain.dense, plain.mean)
    right = precise.quantities(dense, (float(radius.subs(t, time)), 1), [0, 0], digits=400)
    metric = polar(radius).model().wasserstein_metric()
    f = metric.lambdify("tensorflow", "curvature")
    point = map(float, [time, 1, *map(POINT.get, metric.constants)])
    assert (traced(f, jit=False) if in_graph else f)(*point).numpy() == pytest.approx(
        right["curvature"], rel=1e-10
    )
