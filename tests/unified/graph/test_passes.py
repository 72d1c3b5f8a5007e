import numpy as np
import pytest

import unified as un
from unified._graph.lowering import lower
from unified._graph.passes.rewriting import rewrite
from unified._interface.host import host_backend
from unified.extend import optimize

X = np.array([[1.0, 2.0], [3.0, 4.0]])


def optimise(graph):
    return optimize(graph, simplify=False)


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


def test_what_a_rule_adds_is_offered_to_the_rules_again(trace):
    def square_as_product(rewriter, node):
        if node.op == "square":
            return [rewriter.make(node, "multiply", *node.inputs * 2)]
        return None

    def product_as_power(rewriter, node):
        if node.op == "multiply":
            two = rewriter.constant(node, np.array(2.0))
            return [rewriter.make(node, "pow", node.inputs[0], two)]
        return None

    graph = rewrite(trace(un.square, X), product_as_power, square_as_product)
    assert ops(graph) == ["pow"]
    assert graph(X)[0].tolist() == (X**2).tolist()


def test_a_rule_may_replace_several_outputs(trace):
    def swap(rewriter, node):
        return node.inputs[::-1] if node.op == "passes_swap" else None

    swapped = un.define_op(
        "passes_swap", {"numpy": lambda x, y: (y, x)}, infer=lambda x, y: (y, x), replace=True
    )
    graph = rewrite(trace(lambda x, y: un.subtract(*swapped(x, y)), X, X.T), swap)
    assert ops(graph) == ["subtract"]
    assert graph(X, X.T)[0].tolist() == (X.T - X).tolist()


@pytest.mark.parametrize("rows", [1, 2, 5])
@pytest.mark.parametrize(
    "fn",
    [
        lambda x: un.sum(-3 * un.exp(-x)),
        lambda x: un.sum(x.sum(0) + x),
        lambda x: un.sum(x[0] + un.ones_like(x)),
        lambda x: un.sum(x[1:] * x[1:] + x[:-1]),
        lambda x: un.sum(un.nn.softmax(x.T * un.ones(1)).reshape(-1) ** 2),
    ],
)
def test_the_rules_hold_for_named_sizes(fn, rows):
    graph = un.make_graph(un.grad(fn), un.TensorSpec(("n", 2), "float64"))
    optimised = optimize(lower(graph, host_backend().kernels.__contains__))
    x = np.linspace(-1, 2, 2 * rows).reshape(rows, 2)
    np.testing.assert_allclose(optimised(x)[0].numpy(), un.grad(fn)(x).numpy(), 1e-14, 1e-16)
