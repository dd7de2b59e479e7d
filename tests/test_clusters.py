import numpy as np
from dask.distributed import Client, LocalCluster

import qsymb as qs
from tests.transport.numeric.test_paths import THERMAL, random_states


def test_distances_do_not_depend_on_the_executor():
    states = random_states(0, 2, 5)
    expected = qs.transport.distance_matrix(states, THERMAL)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        found = qs.transport.distance_matrix(states, THERMAL, executor=client.get_executor())
    np.testing.assert_array_equal(found, expected)
