"""A custom backward function reads what it closes over when it runs, and only what it needs."""

import types

import numpy as np
import pytest

import unified as un

X = np.array([0.25, 0.75])
WRAPPERS = {
    "eager": lambda fn: fn,
    "function": un.function,
    "nested": lambda fn: un.function(lambda x: un.function(fn)(x)),
    "checkpoint": un.checkpoint,
    "graph": lambda fn: un.make_graph(fn, X),
    "vmap": lambda fn: un.function(un.vmap(fn)),
    "scan": lambda fn: un.function(lambda x: un.scan(lambda c, row: (c, fn(row)), 0, x)[1]),
}


def with_slope(x, slope):
    return un.custom_gradient(lambda x: (x * 1, lambda g: [g * slope()]))(x)


def updated_later(x):
    slope = x * 2
    y = with_slope(x, lambda: slope)
    slope += 10
    return y


def made_later(x):
    y = with_slope(x, lambda: slope)
    slope = y * 2 + 10
    return y


def updated_by_backward(x):
    slope = x * 2

    def read():
        own = slope.copy()
        own += 10
        return own

    return with_slope(x, read)


def in_an_object_array(x):
    holder = np.empty(1, object)
    holder[0] = x * 2 + 10
    return with_slope(x, lambda: holder[0])


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("fn", [updated_later, made_later, updated_by_backward, in_an_object_array])
def test_backward_sees_the_last_value(fn, wrap):
    wrapped = wrap(fn)
    assert un.grad(lambda x: un.sum(wrapped(x)))(X).tolist() == list(2 * X + 10)


def test_what_backward_can_reach_but_does_not_read_stays_out_of_the_graph():
    model = types.SimpleNamespace(slope=2.0)

    def fn(x):
        model.hidden = un.exp(x)
        return with_slope(x, lambda: model.slope)

    assert "exp" not in [node.op for node in un.make_graph(fn, X).optimize().nodes]
    with un.backend("graph") as context:
        x, model.labels = un.placeholder(2, un.float64), un.placeholder(2, un.float64)
        graph = context.finalize([x], with_slope(x, lambda: model.slope))
    assert un.grad(lambda x: un.sum(graph(x)))(X).tolist() == [2, 2]


def test_an_eager_checkpoint_runs_a_backward_that_reads_values():
    fn = un.checkpoint(lambda x: with_slope(x, lambda: np.asarray(x.numpy() * 3)))
    assert un.grad(lambda x: un.sum(fn(x)))(X).tolist() == list(3 * X)
