from dataclasses import dataclass

import numpy as np
import pytest

import unified as un
from unified._batching.rules import rule_for
from unified._interface.definitions import DEFINITIONS

X = np.arange(6.0).reshape(2, 3)


def test_every_primitive_and_every_op_with_a_gradient_rule_is_batched_whole():
    ops = [op for name, op in DEFINITIONS.items() if name in un.gradient_registry]
    stepped = [op for op in (*ops, *un.primitives().values()) if rule_for(op) is None]
    assert [op.name for op in stepped] == ["searchsorted"]  # which passes no gradient


def test_it_is_no_loop():
    def ops(size):
        graph = un.make_graph(un.vmap(lambda x: un.tanh(x @ X.T)[0]), np.ones((size, 3)))
        return [node.op for node in graph.nodes]

    assert ops(2) == ops(200)
    assert "scan" not in ops(2)


def test_axes_in_trees(mode):
    @dataclass
    class Pair:
        a: object
        b: object

    def fn(pair, scale, *, shift):
        return {"sum": pair.a + pair.b * scale + shift, "same": scale}

    mapped = mode(un.vmap(fn, [Pair(0, -1), None], {"sum": 1, "same": None}))
    result = mapped(Pair(X, X.T), np.array(2.0), shift=np.array([10.0, 20.0]))
    assert result["sum"].tolist() == (3 * X + [[10], [20]]).T.tolist()
    assert result["same"].item() == 2


def test_nested_maps_keep_their_axes_apart(mode):
    outer = mode(lambda a, b: un.vmap(lambda x: un.vmap(lambda y: x - y)(b))(a))
    assert outer(X[0], X[1, :2]).tolist() == np.subtract.outer(X[0], X[1, :2]).tolist()


def test_a_compiled_function_inside_is_traced_once_and_reads_what_it_closes_over(backend):
    w = un.Variable(2.0)
    scaled = un.function(lambda x: x * w)
    assert un.vmap(scaled)(X).tolist() == (X * 2).tolist()
    w.assign(3.0)
    assert un.vmap(lambda x: un.function(lambda: scaled(x))())(X).tolist() == (X * 3).tolist()
    assert scaled.trace_count == 1


def test_another_backend_inside():
    def fn(x):
        with un.backend("jax"):
            y = x * 2
        return y + x

    assert un.grad(lambda x: un.vmap(fn)(x).sum())(X).tolist() == np.full((2, 3), 3).tolist()


def test_a_lane_does_not_fail_in_a_branch_that_it_does_not_take(mode):
    table = un.asarray([5.0, 6.0])
    safe = mode(un.vmap(lambda i: un.cond(i < 2, lambda: table[i], lambda: -1.0)))
    assert safe(np.array([7, 1, 0])).tolist() == [-1, 6, 5]
    assert safe(np.array([7, 8, 9])).tolist() == [-1, -1, -1]


def test_lanes_leave_a_loop_at_different_times(mode):
    table = un.asarray([1, 10, 100])

    def total(start):
        return un.while_loop(
            lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] + table[s[0]]), (start, 0)
        )

    assert mode(un.vmap(total))(np.array([3, 0, 2]))[1].tolist() == [0, 111, 100]


def test_a_custom_gradient_holds_on_both_sides_of_vmap(mode):
    @un.custom_gradient
    def odd(x, w):
        kept = x + 1
        return x * w, lambda g: [g * kept, g * 10]

    mapped = un.vmap(odd, (0, None))
    for fn in (
        mapped,
        mode(mapped),
        un.vmap(mode(odd), (0, None)),
        un.make_graph(mapped, X[0], 1.0),
    ):
        dx, dw = un.grad(lambda x, w, fn=fn: fn(x, w).sum(), (0, 1))(X[0], np.array(2.0))
        assert (dx.tolist(), dw.item()) == ([1, 2, 3], 30)
    assert mode(un.vmap(un.grad(odd), (0, None)))(X[0], np.array(2.0)).tolist() == [1, 2, 3]


def test_a_custom_op_runs_lane_by_lane(mode):
    ranked = un.define_op(
        "sorted_and_doubled",
        {"numpy": lambda x, y: np.sort(x.ravel()) * y},
        gradient=lambda op: lambda g: [g, None],
        replace=True,
    )
    mapped = mode(un.vmap(ranked, (0, None)))
    assert mapped(-X, np.array(2.0)).tolist() == (np.sort(-X) * 2).tolist()
    assert un.grad(lambda x: mapped(x, np.array(2.0)).sum())(X).tolist() == [[1] * 3] * 2


def test_an_empty_batch(mode):
    fn = un.vmap(lambda x: un.cond(x[0] > 0, lambda: x @ X.T, lambda: x[:2]))
    assert mode(fn)(np.ones((0, 3))).shape == (0, 2)


def test_a_named_batch():
    graph = un.make_graph(
        un.vmap(un.grad(lambda x: x[un.argmax(x)] ** 2)), un.TensorSpec(("n", 3), float)
    )
    assert graph(X).tolist() == [[0, 0, 4], [0, 0, 10]]
    assert graph(X[:1]).tolist() == [[0, 0, 4]]


def test_what_is_outside_cannot_be_updated_with_a_batch(mode):
    for total in (un.zeros(3), un.Variable(np.zeros(3))):
        with pytest.raises(un.TraceError, match="batch"):
            mode(un.vmap(lambda x, total=total: total.__iadd__(x)))(X)
        assert total.tolist() == [0, 0, 0]


def test_a_local_tensor_can_be_updated(mode):
    def fn(x):
        row = un.zeros(2)
        row[1] = x[0]
        return row

    assert mode(un.vmap(fn))(X).tolist() == [[0, 0], [0, 3]]


def test_a_batch_has_no_value_inside_or_afterwards(backend):
    leaked = []
    with pytest.raises(un.TraceError, match="no one value"):
        un.vmap(lambda x: leaked.append(x) or bool(x[0]))(X)
    with pytest.raises(un.TraceError, match="after that call has ended"):
        leaked[0] + 1


@pytest.mark.parametrize(
    ("axes", "args", "error", "message"),
    [
        ((0, 0), (X, X.T), un.ShapeError, r"2 in args\[0\], 3 in args\[1\]"),
        ((None, 0), (X, X), un.ShapeError, "no argument is mapped"),
        (((0,), 0), (X, X), un.ShapeError, "in_axes"),
        ((2, 0), (X, X), un.BoundsError, "axis 2"),
        ((0, 0), (X, 1.0), un.ShapeError, "Give None"),
        ((0, None), (X, X), un.ShapeError, "out_axes is None"),
        (("a", 0), (X, X), un.DTypeError, "integer"),
    ],
)
def test_bad_axes(axes, args, error, message):
    with pytest.raises(error, match=message):
        un.vmap(un.add, *axes)(*args)
