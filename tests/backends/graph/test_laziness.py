"""Ops become nodes; reading a value runs what it needs, once, and lets go of the history."""

import weakref

import numpy as np
import pytest

import unified as un


@pytest.fixture(autouse=True)
def _on_graph():
    with un.backend("graph"):
        yield


@pytest.fixture
def runs():
    return []


@pytest.fixture
def noted(runs):
    def kernel(x, *, label):
        runs.append(label)
        return x + 1

    return un.define_op("lazy_noted", {"numpy": kernel}, replace=True)


def test_reading_runs_what_is_needed_once_and_nothing_else(noted, runs):
    shared = noted(un.asarray(0.0), label="shared")
    left, right = noted(shared, label="left"), noted(shared, label="right")
    assert (left.shape, left.dtype, runs) == ((), np.float64, [])
    assert ((left + left).item(), runs) == (4, ["shared", "left"])
    assert (right.item(), left.item(), runs) == (2, 2, ["shared", "left", "right"])


def test_a_waiting_node_uses_the_value_from_the_time_of_the_call():
    v = un.Variable(1.0)
    waiting = v * 2
    v.assign(5.0)
    assert waiting.item() == 2


def test_reading_lets_go_of_the_history():
    x = un.asarray([1.0, 2.0]) * 2
    buffer = weakref.ref(x.handle.native)
    y = x + 1
    del x
    assert buffer() is not None
    assert y.tolist() == [3, 5]
    assert buffer() is None


def test_a_value_that_is_used_twice_at_each_level_is_not_visited_exponentially():
    x = un.asarray(1.0)
    for _ in range(60):
        x = x + x
    assert x.item() == 2.0**60


def test_large_inputs_do_not_pile_up_behind_an_unread_total():
    total, buffers = un.asarray(0.0), []
    for _ in range(20):
        batch = un.asarray(np.ones(1 << 19))
        buffers.append(weakref.ref(batch.handle.native))
        total += batch.sum()
        assert sum(buffer() is not None for buffer in buffers) <= 4
    assert total.item() == 20 << 19


def test_a_kernel_that_fails_at_the_read_quotes_the_call_and_spares_other_values():
    failing = un.define_op("lazy_failing", {"numpy": lambda x: 1 // 0}, replace=True)
    x = un.asarray(1.0) + 1
    y = failing(x)
    for _ in range(2):
        with pytest.raises(un.BackendError, match=r"(?s)ZeroDivisionError.*y = failing\(x\)"):
            y.numpy()
    assert x.item() == 2
