"""Metrics in a TensorFlow graph where floats fail, against dense matrices at 400 digits."""

import pytest
import sympy as sp

from tests.codegen import precise
from tests.codegen.backends import of_metric
from tests.transport.families import POINT, Family, X, Z, phi, t, thermal


def polar(radius):
    return Family((1 + radius * (sp.cos(phi) * X + sp.sin(phi) * Z)) / 2, [t, phi], *thermal())


@pytest.mark.parametrize(("radius", "time"), [(1 / t, 1e8), (sp.exp(-t / 100) / 2, 1773)])
def test_the_curvature_where_a_radius_vanishes_far_from_the_origin(radius, time):
    """The curvature is an invariant, so the reference can take the radius as its coordinate."""
    plain = polar(t)
    state = precise.state_function(plain.state.to_matrix(), plain.parameters, {})
    dense = precise.wasserstein(state, plain.dense, plain.mean)
    right = precise.quantities(dense, (float(radius.subs(t, time)), 1), [0, 0], digits=400)
    metric = polar(radius).model().wasserstein_metric()
    found = of_metric("tensorflow", metric, "curvature")(time, 1, *map(POINT.get, metric.constants))
    assert found == pytest.approx(right["curvature"], rel=1e-10)
