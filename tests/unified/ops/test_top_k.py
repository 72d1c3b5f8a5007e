"""`top_k` of long rows, which are not sorted."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unified as un

POOLS = {
    "float32": [-np.inf, -1, -0.0, 0.0, 2, np.inf, np.nan, -np.nan],
    "float64": [-1, -0.0, 0.0, 1, 1 + 2**-52, 1 + 2**-30, np.nan],
    "int64": [-(2**63), -1, 0, 2**62, 2**62 + 1],
}


@pytest.mark.parametrize("dtype", POOLS)
@pytest.mark.parametrize("k", [7, 150])
def test_ties_and_nan_are_in_the_order_of_a_stable_sort(backend, dtype, k):
    x = np.random.default_rng(0).choice(np.array(POOLS[dtype], dtype), (200, 3))
    ranks = np.searchsorted(np.sort(x, None), x)
    expected = np.argsort(-ranks, 0, kind="stable")[:k]
    values, indices = un.top_k(x, k, axis=0)
    assert_array_equal(indices.numpy(), expected)
    assert_array_equal(values.numpy(), np.take_along_axis(x, expected, 0))


def test_named_sizes(backend, tmp_path):
    spec = un.TensorSpec(("rows", "length"), un.float32)
    un.make_graph(lambda x: un.top_k(x, x.shape[0])[1], spec).save(tmp_path / "graph")
    graph, x = un.load_graph(tmp_path / "graph"), np.float32([[1, 3, 2], [5, 5, 4]])
    assert "argsort" not in [node.op for node in graph.nodes]
    assert_array_equal(graph(x).numpy(), [[1, 2], [0, 1]])
    with pytest.raises(un.BoundsError):
        graph(x.T)
