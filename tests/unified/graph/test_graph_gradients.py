import numpy as np
import pytest

import unified as un


@pytest.fixture
def graph():
    def fn(x, y, n):
        with un.name_scope("scope"):
            square = x * x
        return square * y, un.clip(y, 0, 9) * n

    return un.make_graph(fn, np.array(3.0), np.array(2.0), np.array(5))


def values(graph):
    return [x.item() for x in graph(3.0, 2.0, 5)]


def test_the_old_outputs_come_first_and_the_old_nodes_stay(backend, graph):
    both = graph.gradients()
    assert values(both) == [18, 10, 12, 14]
    assert both.nodes[: len(graph.nodes)] == graph.nodes
    assert all(node.name.startswith("gradients/") for node in both.nodes[len(graph.nodes) :])
    assert len(graph.outputs) == 2


@pytest.mark.parametrize(
    ("of", "wrt", "expected"),
    [
        (0, "x", [12]),
        ([1], ["x", -2], [0, 5]),
        (0, ["scope/multiply", "x", "x"], [2, 12, 12]),
        ("scope/multiply", 0, [6]),
    ],
)
def test_choosing_by_name_or_position(graph, of, wrt, expected):
    assert values(graph.gradients(of, wrt))[2:] == expected


def test_again_gives_a_fresh_prefix_and_the_second_order(graph):
    first = graph.gradients(graph.outputs[0], graph.inputs[0])
    second = first.gradients(-1)
    assert values(second)[3:] == [4, 6]
    assert second.nodes[-1].name.startswith("gradients_1/")
    with pytest.raises(un.AlreadyExistsError):
        first.gradients(prefix="gradients")


@pytest.mark.parametrize("prefix", ["scope", "scope/multiply", "clip", "x"])
def test_a_prefix_that_is_taken(graph, prefix):
    with pytest.raises(un.AlreadyExistsError, match=prefix):
        graph.gradients(prefix=prefix)


def test_a_prefix_that_only_starts_alike_is_free(graph):
    assert graph.gradients(prefix="sco").nodes[-1].name.startswith("sco/")


@pytest.mark.parametrize(
    ("wrt", "error"),
    [("n", un.GradientError), ("z", un.NotFoundError), (3, un.NotFoundError), (1.5, un.DTypeError)],
)
def test_bad_sources(graph, wrt, error):
    with pytest.raises(error):
        graph.gradients(wrt=wrt)


def test_through_a_scan_of_named_length(backend):
    product = un.make_graph(
        lambda xs: un.scan(lambda c, x: (c * x, None), 1.0, xs)[0], un.TensorSpec(("n",), float)
    ).gradients()
    assert product([2.0, 3.0, 5.0])[1].tolist() == [15, 10, 6]
    assert product([7.0])[1].tolist() == [1]


def test_a_custom_gradient_of_a_python_float_that_returns_what_it_closes_over(backend):
    fixed = un.custom_gradient(lambda x: (x * x, lambda g: [x]))
    assert un.make_graph(fixed, 1.0).gradients()(3.0)[1].item() == 3
    assert un.grad(un.function(fixed))(3.0).item() == 3
