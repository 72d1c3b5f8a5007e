import numpy as np
import pytest

import unified as un
from unified import extend

X = np.array([0.5, -1.0, 2.0])


def ops(graph):
    return [node.op for node in graph.nodes if not node.is_constant]


def use_expm1(rewriter, node):
    power = rewriter.maker(node.inputs[0]) if node.op == "subtract" else None
    if power is None or power.op != "exp" or rewriter.uniform_value(node.inputs[1]) != 1:
        return None
    return [rewriter.make(node, "expm1", *power.inputs)]


def test_a_users_pass_gives_a_graph_that_runs_and_differentiates(backend):
    x = 1e-20 * X
    graph = extend.rewrite(un.make_graph(lambda x: un.exp(x) - 1, x), use_expm1)
    assert ops(graph) == ["expm1"]
    np.testing.assert_allclose(graph(x).numpy(), np.expm1(x), rtol=1e-14)
    np.testing.assert_allclose(un.grad(lambda x: un.sum(graph(x)))(X).numpy(), np.exp(X), 1e-14)


@pytest.mark.parametrize(
    "result",
    [
        lambda rewriter, node: node.inputs[0],
        lambda rewriter, node: [],
        lambda rewriter, node: [None],
        lambda rewriter, node: [rewriter.constant(node, np.zeros(2))],
        lambda rewriter, node: [rewriter.constant(node, np.zeros(3, np.float32))],
    ],
)
def test_a_replacement_of_another_kind_is_refused(result):
    def careless(rewriter, node):
        return result(rewriter, node) if node.op == "sin" else None

    with pytest.raises(un.ShapeError, match=r"careless .*sin.*float64\[3\]"):
        extend.rewrite(un.make_graph(un.sin, X), careless)


def test_lowering_keeps_just_the_compositions_that_have_a_kernel(name):
    op = extend.composition(name=name)(lambda x: un.exp(un.sin(x)))
    graph = un.make_graph(lambda x: un.stop_gradient(op(x)), X)
    assert ops(extend.lower(graph, lambda op: op == name)) == [name]
    assert ops(extend.lower(graph, lambda op: False)) == ["sin", "exp"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["sin", "add"]),
        ({"fold": False}, ["sin", "sin", "add"]),
        ({"simplify": False}, ["sin", "multiply", "add"]),
    ],
)
def test_the_standard_optimisation(options, expected):
    graph = un.make_graph(lambda x: un.sin(x) * 1 + un.sin(x), X)
    optimized = extend.optimize(extend.lower(graph, lambda op: False), **options)
    assert ops(optimized) == expected
    np.testing.assert_allclose(optimized(X)[0].numpy(), 2 * np.sin(X), rtol=1e-14)


def test_a_node_keeps_the_annotations_of_its_block():
    def product(x):
        with un.matmul_precision("bfloat16"):
            assert extend.annotation("matmul_precision") == "bfloat16"
            return x @ x

    (node,) = un.make_graph(product, np.eye(2)).nodes
    assert extend.annotation("matmul_precision", node.annotations) == "bfloat16"
    assert extend.annotation("matmul_precision") is None


def test_named_sizes_get_their_numbers():
    graph = un.make_graph(lambda x: un.concat([x, x]), un.TensorSpec(("n",), "float64"))
    sizes, shape = extend.bind_sizes(graph, [X]), graph.outputs[0].shape
    assert (sizes, extend.substitute_sizes(shape, sizes)) == ({"n": 3}, (6,))
    assert extend.substitute_sizes(graph, sizes).outputs[0].shape == (6,)


def test_questions_about_sizes():
    n, m = un.Dim("n"), un.Dim("m")
    assert extend.size_names({"shape": (2, n + m), "op": "k", "axis": 0}) == {"n", "m"}
    assert extend.size_bounds(2 * n + 1, smallest=1) == (3, np.inf)
    assert extend.size_bounds(4) == (4, 4)
    assert extend.size_bounds(extend.size_minimum(n, 5)) == (0, 5)


def test_outputs_that_a_rule_makes_equal_keep_their_own_gradients():
    def drop_products(rewriter, node):
        return node.inputs[:1] if node.op == "multiply" else node.outputs

    x = un.ones(())
    graph = extend.rewrite(un.make_graph(lambda x: (x * 1.0, x * 1.0), x), drop_products)
    with un.GradientTape() as tape:
        tape.watch(x)
        a, b = graph(x)
        y = 3 * a + 4 * b
    assert [g.item() for g in tape.gradient(y, [a, b])] == [3, 4]
