"""A program reuses its own buffers, and nobody can tell."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un

ROWS = [2, 0, 2]


def add_in_place(xp, a, b):
    a += b
    return a


def assigning(key, source):
    def assign(xp, a, b):
        value = b[source]
        a[key] = value.copy() if xp is np else value
        return a

    return assign


# Each maps two 3 x 3 arrays to one. The arithmetic is exactly rounded, so results match exactly.
STEPS = {
    "add": lambda xp, a, b: a + b,
    "subtract": lambda xp, a, b: a - b,
    "negative": lambda xp, a, b: -a,
    "maximum": lambda xp, a, b: xp.maximum(a, b),
    "relu": lambda xp, a, b: np.maximum(a, 0) if xp is np else un.nn.relu(a),
    "where": lambda xp, a, b: xp.where(a > b, a, -b),
    "matmul": lambda xp, a, b: xp.sign(a) @ b,
    "centre": lambda xp, a, b: a - b.max(0),
    "narrow": lambda xp, a, b: a.astype(np.float32).astype(np.float64),
    "constant": lambda xp, a, b: xp.arange(9.0).reshape(3, 3) + 1,
    "copy": lambda xp, a, b: a.copy(),
    "transpose": lambda xp, a, b: a.T,
    "flip": lambda xp, a, b: xp.flip(a, axis=0),
    "reshape": lambda xp, a, b: a.reshape(9).reshape(3, 3),
    "broadcast": lambda xp, a, b: xp.broadcast_to(a[1], (3, 3)),
    "gather": lambda xp, a, b: a[ROWS],
    "gather one": lambda xp, a, b: xp.broadcast_to(a[xp.asarray(1)], (3, 3)),
    "concat": lambda xp, a, b: xp.concat([a[1:], b[:1]]),
    "+=": add_in_place,
    "set row": assigning(0, 2),
    "shift": assigning(slice(1, None), slice(2)),
    "set all": assigning(Ellipsis, Ellipsis),
    "scatter": assigning(ROWS, Ellipsis),
}

# Operands are counted back from the newest value, so that chains are long and values die early.
ages = st.integers(1, 4)
programs = st.lists(st.tuples(st.sampled_from(list(STEPS)), ages, ages), min_size=1, max_size=14)


def run(xp, program, kept, x, y):
    values = [x, y]
    for name, first, second in program:
        a, b = values[-first % len(values)], values[-second % len(values)]
        result = STEPS[name](xp, a, b)
        # No views. A tensor's copy shares its buffer, but does not warn of an unread update.
        values.append(result if result is a else result.copy())
    return [values[-age % len(values)] for age in (1, *kept)]


@settings(max_examples=400)
@given(programs, st.lists(st.integers(1, 14), max_size=2), st.sampled_from(["numpy", "graph"]))
def test_random_programs_do_what_numpy_does(program, kept, name):
    arrays = [np.arange(9.0).reshape(3, 3) - 4, np.arange(9.0).reshape(3, 3) ** 2 % 7]
    compiled = un.function(lambda x, y: run(un, program, kept, x, y))
    with un.backend(name):
        tensors = [un.asarray(array) for array in arrays]
        seen = [(x.numpy(), x.numpy().copy()) for x in tensors]
        for _ in range(2):  # the second call would show a constant that the first overwrote
            results, expected = compiled(*tensors), run(np, program, kept, *arrays)
            for tensor, array in zip([*results, *tensors], [*expected, *arrays], strict=True):
                np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
                seen.append((tensor.numpy(), array.copy()))
    for view, then in seen:
        np.testing.assert_array_equal(view, then)


@pytest.mark.parametrize("view", ["transpose", "flip", "reshape", "broadcast", "gather one"])
@pytest.mark.parametrize("write", ["negative", "relu", "+=", "set row", "scatter"])
def test_a_buffer_with_a_live_view_is_not_overwritten(view, write):
    program = [("add", 1, 2), (view, 1, 1), (write, 2, 3)]
    x, y = np.arange(9.0).reshape(3, 3) - 7, np.ones((3, 3))
    results = un.function(lambda x, y: run(un, program, [2], x, y))(x, y)
    assert [r.tolist() for r in results] == [r.tolist() for r in run(np, program, [2], x, y)]


def test_a_value_that_a_tape_saved_is_not_overwritten(backend):
    x = np.array([0.0, 1.0])
    gradient = un.grad(un.function(lambda x: (un.exp(x) * 2 + 1).sum()))(x)
    np.testing.assert_allclose(gradient.numpy(), 2 * np.exp(x), rtol=1e-15)


def test_an_array_that_a_custom_kernel_keeps_is_not_overwritten():
    table = np.array([1.0, 2.0])
    lookup = un.define_op("buffers_lookup", {"numpy": lambda x: table}, replace=True)
    assert un.function(lambda x: -lookup(x))(un.zeros(2)).tolist() == [-1, -2]
    assert table.tolist() == [1, 2]


def test_a_chain_of_elementwise_ops_and_updates_needs_one_buffer():
    @un.function
    def chain(x):
        for index in range(5):
            x = un.tanh(x * 2 + 1)
            x[index] = 0
        return x

    x = un.asarray(np.ones(1 << 17))
    chain(x)
    tracemalloc.start()
    try:
        chain(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * x.numpy().nbytes
