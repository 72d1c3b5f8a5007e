import inspect
from dataclasses import dataclass, field

import numpy as np
import pytest

import unified as un

X = np.array([[1.0, 2.0], [3.0, 4.0]])


def layer(x, params):
    with un.name_scope("layer"), un.name_scope("inner"):
        return {"y": un.tanh(x @ params["w"]), "nothing": None}


def test_specs_names_and_the_users_line():
    graph = un.make_graph(layer, un.TensorSpec(("batch", 2), float), {"w": np.ones((2, 4))})
    assert [spec.name for spec in graph.inputs] == ["x", "params.w"]
    assert graph.outputs[0].shape == (un.Dim("batch"), 4)
    assert [node.name for node in graph.nodes] == ["layer/inner/matmul", "layer/inner/tanh"]
    node = graph.node("layer/inner/tanh")
    assert (node.op, node.inputs[0].name) == ("tanh", "layer/inner/matmul")
    assert node.source == (__file__, inspect.getsourcelines(layer)[1] + 2)
    with pytest.raises(un.NotFoundError, match="layer/inner/tanh"):
        graph.node("layer/inner/tan")


def test_a_call_takes_and_gives_the_trees_and_is_differentiable(mode):
    graph = un.make_graph(layer, un.TensorSpec((None, 2), float), {"w": X})
    for x in (X, X[:1]):
        result = mode(graph)(x, {"w": X / 9})
        assert result["nothing"] is None
        np.testing.assert_allclose(result["y"].numpy(), np.tanh(x @ X / 9), 1e-15)
    slope = mode(un.grad(lambda w: graph(X, w)["y"].sum()))(X / 9)  # the inputs in a row do too
    np.testing.assert_allclose(slope.numpy(), X.T @ np.cosh(X @ X / 9) ** -2, 1e-13)


def test_scopes_reach_through_wrappers_and_compiled_calls():
    def fn(x):
        with un.name_scope("outer"), un.GradientTape():
            return un.vmap(un.function(layer), (0, None))(x, {"w": X})

    assert un.make_graph(fn, X).node("outer/layer/inner/tanh").op == "tanh"


def test_closed_over_tensors_are_frozen_and_cannot_be_updated():
    w = un.Variable(2.0)
    graph = un.make_graph(lambda x: x * w, w)
    w.assign(5.0)
    assert graph(w).item() == 10
    with pytest.raises(un.TraceError, match="updates a tensor from outside"):
        un.make_graph(lambda: w.assign_add(1.0))
    assert w.item() == 5


def test_a_float_is_a_weak_input_and_an_int_is_fixed():
    graph = un.make_graph(lambda x, rate, n: x**n * rate, np.ones(1, np.float32), 0.5, 2)
    result = graph([3], 2, 2)
    assert (result.tolist(), result.dtype) == ([18], un.float32)
    with pytest.raises(un.DTypeError, match=r"traced with 2 as args\[2\]"):
        graph([3], 2, 3)


def test_a_static_field_is_fixed():
    @dataclass
    class Model:
        w: object
        power: int = field(metadata={"static": True})

    graph = un.make_graph(lambda model: model.w**model.power, Model(X, 2))
    assert graph(Model(X, 2)).tolist() == graph({"w": X}).tolist() == (X * X).tolist()
    with pytest.raises(un.DTypeError, match="static fields"):
        graph(Model(X, 3))


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ((X, X[:1]), un.ShapeError, "n is 2"),
        ((X, X[0]), un.ShapeError, r"expected float64\[n, 2\] as x2"),
        ((X, X.astype("f4")), un.DTypeError, "astype"),
        ((X,), un.DTypeError, "expected 2 items"),
    ],
)
def test_bad_calls(backend, args, error, message):
    spec = un.TensorSpec(("n", 2), float)
    with pytest.raises(error, match=message):
        un.make_graph(un.add, spec, spec)(*args)


def test_a_run_time_error_quotes_the_line(backend):
    graph = un.make_graph(lambda x, i: x[i], X, np.array(0))
    with pytest.raises(un.BoundsError, match=r"(?s)index 2 .*lambda x, i: x\[i\]"):
        graph(X, np.array(2))


def test_a_size_that_no_input_gives_is_refused():
    with pytest.raises(un.TraceError, match="uses the size m"):
        un.make_graph(lambda: un.zeros(un.Dim("m")))


def test_optimize_drops_work_and_keeps_gradients_and_checks(backend):
    clipped = un.custom_gradient(lambda x: (x, lambda g: [un.clip(g, -1, 1)]))

    def fn(x, i):
        un.exp(x)[i]
        return un.sum(clipped(un.sin(x) + un.sin(x)) * (un.ones(()) + 4) + un.stop_gradient(x))

    graph = un.make_graph(fn, X, np.array(0)).optimize()
    ops = [node.op for node in graph.nodes]
    assert (ops.count("sin"), ops.count("add"), ops.count("exp")) == (1, 2, 0)
    np.testing.assert_allclose(un.grad(graph)(X, np.array(0)).numpy(), 2 * np.cos(X), 1e-15)
    with pytest.raises(un.BoundsError):
        graph(X, np.array(2))


def test_custom_gradients_that_use_each_other_hold_to_the_fourth_order():
    sine = un.custom_gradient(lambda x: (un.sin(x), lambda g: [g * cosine(x)]))
    cosine = un.custom_gradient(lambda x: (un.cos(x), lambda g: [-g * sine(x)]))
    fn = un.make_graph(sine, np.array(1.0))
    for expected in (np.cos(1), -np.sin(1), -np.cos(1), np.sin(1)):
        fn = un.grad(fn)
        assert fn(1.0).item() == pytest.approx(expected, rel=1e-15)
    with pytest.raises(un.GradientError, match="4 orders"):
        un.grad(fn)(1.0)


def test_a_graph_follows_a_redefined_op(backend):
    op = un.define_op("redefined_in_a_graph", {"numpy": lambda x: x + 1}, replace=True)
    graph = un.make_graph(lambda x: un.scan(lambda y, _: (op(y), None), x, length=2)[0], 1.0)
    assert graph(1.0) == 3
    un.define_op("redefined_in_a_graph", {"numpy": lambda x: x * 10}, replace=True)
    assert graph(1.0) == 100


def test_a_constant_cannot_be_written_to():
    graph = un.make_graph(lambda x: x + np.ones(2), np.ones(2))
    with pytest.raises(ValueError, match="read-only"):
        graph.node("constant").attrs["value"][0] = 5


def test_the_gradient_of_a_node_with_several_outputs():
    graph = un.make_graph(lambda x: un.scan(lambda y, _: (2 * y, y), x, length=2), np.ones(()))
    assert graph.gradients(of=graph.node("scan"), wrt=np.int64(0))(np.ones(()))[-1] == 4 + 1 + 2
