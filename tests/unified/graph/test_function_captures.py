"""A compiled function does to tensors what the Python function does."""

import weakref

import numpy as np
import pytest

import unified as un


@pytest.mark.parametrize("kind", [un.asarray, un.Variable])
def test_a_closed_over_tensor_is_read_at_each_call(backend, kind):
    w = kind(2.0)
    scale = un.function(lambda x: x * w)
    assert scale(3.0).item() == 6
    w += 1
    assert (scale(3.0).item(), scale.trace_count) == (9, 1)


def test_closed_over_tensors_and_arguments_are_written_back_once_per_call(mode):
    state = {"total": un.asarray(0.0), "calls": un.Variable(0)}

    @mode
    def step(x):
        state["total"] += x
        state["calls"].assign_add(1)
        x *= 2

    x = un.asarray(1.0)
    for _ in range(3):
        step(x)
    assert (state["total"].item(), state["calls"].item(), x.item()) == (7, 3, 8)


def test_two_tensors_can_swap_values(mode):
    a, b = un.Variable(1.0), un.Variable(2.0)

    @mode
    def swap():
        kept = a.copy()
        a.assign(b)
        b.assign(kept)

    swap()
    assert (a.item(), b.item()) == (2, 1)


def test_a_failed_run_writes_nothing_back(backend):
    calls = un.Variable(0)

    @un.function
    def step(x, i):
        calls.assign_add(1)
        x += 1
        x[i] = 0

    x = un.asarray([1.0, 2.0])
    with pytest.raises(un.BoundsError):
        step(x, un.asarray(2))
    assert (calls.item(), x.tolist()) == (0, [1, 2])
    step(x, un.asarray(1))
    assert (calls.item(), x.tolist()) == (1, [2, 0])


def test_a_failed_trace_writes_nothing_back(backend):
    calls = un.Variable(0)

    @un.function
    def step(x):
        calls.assign_add(1)
        x += 1
        raise KeyError("the user's own")

    x = un.asarray(1.0)
    with pytest.raises(KeyError, match="the user's own"):
        step(x)
    assert (calls.item(), x.item()) == (0, 1)


@pytest.mark.parametrize("order", [(True, False, True), (False, True, False)])
def test_a_tensor_that_is_passed_twice_is_one_tensor(mode, order):
    @mode
    def bump(a, b):
        a += 1
        return b * 10

    for same in order:
        a = un.asarray(1.0)
        assert bump(a, a if same else un.asarray(1.0)).item() == (20 if same else 10)
        assert a.item() == 2


@pytest.mark.parametrize("order", [(True, False, True), (False, True, False)])
@pytest.mark.parametrize("nested", [False, True])
def test_a_tensor_that_is_passed_and_closed_over_is_one_tensor(mode, order, nested):
    w = un.Variable(1.0)

    def bump(x):
        x += 1
        w.assign(w * 10)
        return x + 0

    inner = un.function(bump) if nested else bump
    call = mode(lambda x: inner(x))
    for same in order:
        w.assign(1.0)
        result = call(w if same else un.Variable(1.0))
        assert (result.item(), w.item()) == ((20, 20) if same else (2, 10))


def test_two_tensors_on_one_handle_are_two_tensors(mode):
    a = un.asarray(1.0)
    b = un.Tensor(a.handle)

    @mode
    def bump(a):
        a += 1
        return b + 0

    assert (bump(a).item(), a.item(), b.item()) == (1, 2, 1)


def test_results_are_the_boxes_that_the_python_function_returns(mode):
    w = un.asarray(1.0)

    def results(x):
        y = x + 1
        return x, w, y, y, x + 1

    x = un.asarray(1.0)
    same_x, same_w, y, same_y, equal_y = mode(results)(x)
    assert same_x is x
    assert same_w is w
    assert same_y is y
    assert equal_y is not y


def test_updating_a_constant_result_does_not_reach_the_next_call(mode):
    fresh = mode(lambda: (un.zeros(2), np.zeros(2)))
    for result in fresh():
        result += 1
    assert [result.tolist() for result in fresh()] == [[0, 0], [0, 0]]


def test_names_arrays_and_side_effects_are_fixed_per_trace(backend):
    array, log = np.array([1.0]), []
    kept = weight = un.asarray(10.0)

    @un.function
    def shifted(x):
        log.append("ran")
        return x + array + weight

    assert shifted(100.0).tolist() == [111]
    array[0], weight = 2, kept + 10
    assert (shifted(100.0).tolist(), log) == ([111], ["ran"])


def test_a_closed_over_tensor_is_not_kept_alive_and_its_successor_is_read(backend):
    state = {"w": un.asarray(1.0)}
    read = un.function(lambda: state["w"] * 2)
    assert read().item() == 2
    old = weakref.ref(state["w"])
    state["w"] = state["w"] + 1
    assert old() is None
    assert read().item() == 4


def test_an_update_of_a_numpy_argument_is_never_dropped_in_silence(backend):
    @un.function
    def bump(x):
        x += 1

    array = np.zeros(2)
    with pytest.warns(UserWarning, match="NumPy array.*Pass a tensor"):
        bump(array)
    assert array.tolist() == [0, 0]
