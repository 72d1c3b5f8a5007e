import numpy as np
import pytest

import unified as un
from unified.backends.graph.optimiser import optimise

X = np.array([[1.0, 2.0], [3.0, 4.0]])


def ops(graph):
    return [node.op for node in graph.nodes if not node.is_constant]


def test_dead_code_is_dropped(trace):
    graph = trace(lambda x: [un.exp(un.sin(x)), un.cos(x)][1], X)
    assert (ops(graph), ops(optimise(graph))) == (["sin", "exp", "cos"], ["cos"])


def test_a_dead_lookup_is_dropped_and_its_check_stays(trace):
    graph = trace(lambda x, i: [x[i], un.cos(x)][1], X, np.array([0]))
    assert ops(optimise(graph)) == ["check_range", "cos"]


def test_common_subexpressions_are_merged_all_the_way_up(trace):
    graph = trace(lambda x: un.exp(x * np.ones(2)) + un.exp(x * np.ones(2)), X)
    assert ops(optimise(graph)) == ["multiply", "exp", "add"]


def test_constants_are_folded(trace):
    graph = optimise(trace(lambda x: x + un.sqrt(un.asarray(3.0) * 3), X))
    assert ops(graph) == ["add"]
    assert [node.attrs["value"] for node in graph.nodes if node.is_constant] == [3]


def test_a_large_result_of_small_constants_is_not_stored(trace):
    graph = optimise(trace(lambda: un.arange(1000)[:, None] * un.arange(1000)))
    assert max(node.attrs["value"].size for node in graph.nodes if node.is_constant) == 1000


@pytest.mark.parametrize("name", ["numpy", "graph"])
def test_a_compiled_function_runs_the_optimised_graph(name):
    runs = []
    noted = un.define_op(
        "optimiser_noted", {"numpy": lambda x, *, label: runs.append(label) or x}, replace=True
    )

    @un.function
    def repetitive(x):
        noted(x, label="dead")
        return noted(x, label="twice") + noted(x, label="twice")

    with un.backend(name):
        assert repetitive(X).tolist() == (2 * X).tolist()
    assert runs == ["twice"]


@pytest.mark.parametrize(
    "pair",
    [
        lambda x: (x - x.T, x.T - x),
        lambda x: (x.sum(0), x.sum(1)),
        lambda x: (x[0], x[1]),
        lambda x: (x * 0.0, x * -0.0),
        lambda x: (x.astype(np.int32), x.astype(np.float32)),
        lambda x: (x + np.zeros((1, 1, 2)), x + np.zeros(2)),
        lambda x: (x[0, 0] + np.zeros(2000), x[0, 0] + np.ones(2000)),
    ],
)
def test_expressions_that_only_look_alike_stay_apart(pair):
    for result, expected in zip(un.function(pair)(X), pair(X), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert result.numpy().tobytes() == expected.tobytes()


def test_merged_results_are_still_separate_sources(backend):
    x = un.asarray(1.0)
    a, b = un.function(lambda x: (x + 1, x + 1))(x)
    with un.GradientTape() as tape:
        tape.watch([a, b])
        y = 3 * a + 4 * b
    assert [gradient.item() for gradient in tape.gradient(y, [a, b])] == [3, 4]
