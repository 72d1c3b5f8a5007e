"""Compiled methods, and compiled functions that call others."""

import inspect
import weakref

import pytest

import unified as un


class Accumulator:
    def __init__(self, start):
        self.total = un.Variable(start)

    @un.function
    def add(self, x):
        """Add to the total."""
        self.total += x
        return self.total * 1


def test_each_instance_has_its_own_state(backend):
    a, b = Accumulator(0.0), Accumulator(100.0)
    assert [model.add(1.0).item() for model in (a, b, a, b)] == [1, 101, 2, 102]


def test_a_compiled_method_does_not_keep_its_instance_alive():
    model = Accumulator(0.0)
    model.add(1.0)
    references = [weakref.ref(model), weakref.ref(model.total)]
    del model
    assert [reference() for reference in references] == [None, None]


def test_a_compiled_function_looks_like_the_python_one():
    method = Accumulator(0.0).add
    assert (method.__name__, method.__doc__) == ("add", "Add to the total.")
    assert list(inspect.signature(method).parameters) == ["x"]


@pytest.mark.parametrize("traced_before", [False, True])
def test_updates_pass_between_an_inner_and_an_outer_function(mode, traced_before):
    count = un.Variable(0.0)

    @un.function
    def inner(x):
        x += count
        count.assign_add(1)

    @mode
    def outer(x):
        count.assign_add(10)
        y = x * 1
        inner(y)
        inner(y)
        return y + count

    if traced_before:
        inner(un.asarray(0.0))
        count.assign(0)
    x = un.asarray(1.0)
    assert [outer(x).item(), outer(x).item()] == [1 + 10 + 11 + 12, 1 + 22 + 23 + 24]
    assert (x.item(), inner.trace_count) == (1, 1)


def test_an_inner_function_can_close_over_and_update_a_traced_value(mode):
    @mode
    def outer(x):
        y = x * 2

        @un.function
        def inner(z):
            y[...] = y + z

        inner(x)
        inner(x)
        return y

    assert [outer(un.asarray(x)).item() for x in (1.0, 2.0)] == [4, 8]


def test_a_compiled_function_can_call_itself(backend):
    @un.function
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    assert power(un.asarray(2.0), 4).item() == 16


def test_a_float_stays_weak_through_an_inner_function(mode):
    halve = un.function(lambda rate: rate / 2)
    result = mode(lambda x, rate: x * halve(rate))(un.ones((), un.float32), 3.0)
    assert (result.item(), result.dtype) == (1.5, un.float32)
