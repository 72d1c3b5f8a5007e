"""A buffer is written over only when nobody can tell."""

import gc
import itertools
import os
import signal
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un
from benchmarks.memory import allocated_by
from unified._interface.eager import IS_COMPILED

SHAPE = (64, 128)


KEEPERS = {
    "nothing": lambda x: None,
    "handle": lambda x: un.Tensor(x.handle),
    "copy": lambda x: x.copy(),
    "array": lambda x: x.numpy(),
    "native": lambda x: x.handle.native,
    "view": lambda x: x.T.T,
    "capsule": lambda x: np.from_dlpack(x, copy=False),
}
KEYS = [3, (slice(2, 5), 7), [1, 1, 60], (5, 5), slice(None, None, -40)]


@settings(max_examples=60)
@given(
    st.sampled_from(["numpy", "graph"]),
    st.lists(st.tuples(st.sampled_from(list(KEEPERS)), st.sampled_from(KEYS), st.booleans())),
)
def test_whoever_kept_an_old_value_still_has_it(name, steps):
    with un.backend(name):
        array, x, kept = np.zeros(SHAPE), un.zeros(SHAPE) + 0, []
        for number, (keeper, key, adds) in enumerate(steps, 1):
            kept.append((KEEPERS[keeper](x), array.copy()))
            if adds:
                x = un.scatter_add(x, key, float(number))
                np.add.at(array, key, number)
            else:
                x[key], array[key] = number, number
        for old, expected in [(x, array), *kept]:
            if old is not None:
                np.testing.assert_array_equal(np.asarray(old), expected)


def test_shared_memory_is_never_written():
    array = np.zeros(SHAPE)
    for x in (un.asarray(array, copy=False), un.from_dlpack(array)):
        x[0] = 1
        x[1] = 1
    assert not array.any()


def test_filling_rows_on_jax_keeps_one_buffer():
    with un.backend("jax"):
        x, addresses = un.zeros((4096, 256)) + 1, set()
        for row in range(1, 5):
            x[row] = row
            x[un.asarray([row + 4])] = row
            addresses.add(x.handle.native.unsafe_buffer_pointer())
        assert (len(addresses), x[:10, 0].tolist()) == (1, [1, 1, 2, 3, 4, 1, 2, 3, 4, 1])


def filled(row, count):
    x = un.zeros((4096, 256)) + row
    for index in range(1, count):
        x[index] = x[index - 1] * row
    return x[count - 1].sum()


@pytest.mark.parametrize("name", ["numpy", "graph"])
@pytest.mark.parametrize(
    "transform",
    [
        un.grad,
        lambda fn: lambda row: un.jvp(fn, (row,), (row,))[1],
        lambda fn: lambda row: un.vmap(un.grad(fn))(row[None])[0],
    ],
    ids=["grad", "jvp", "vmap"],
)
def test_filling_more_rows_makes_no_more_copies_under_a_transform(name, transform, monkeypatch):
    big_copies = []
    for kernel in ("update_slice", "scatter"):
        right = un.extend.host_backend().kernels[kernel]

        def counting(x, *args, right=right, out=None, **attrs):
            big_copies.extend([x.shape] * (out is not x))
            return right(x, *args, out=out, **attrs)

        monkeypatch.setitem(un.extend.host_backend().kernels, kernel, counting)

    def copies(count):
        big_copies.clear()
        with un.backend(type(un.get_backend(name))()):  # a new one, which finds those kernels
            assert transform(lambda row: filled(row, count))(un.asarray(1.0)) == count * 256
        return len(big_copies)

    assert 0 < copies(20) == copies(5)


def test_a_wrapper_or_a_rule_that_keeps_an_input_has_its_old_value():
    kept = []

    class Keeping(un.WrapperContext):
        def wrap(self, operation):
            class Kept(un.Operation):
                name = operation.name

                def execute(self, *inputs, **attrs):
                    kept.extend(inputs[:1] if self.name == "update_slice" else ())
                    return operation.execute(*inputs, **attrs)

            return Kept()

    def keeping_rule(op):
        kept.append(op.inputs[0].handle)
        return lambda g: [g, None]

    registry = un.gradient_registry.copy()
    registry.register("update_slice", keeping_rule, replace=True)
    x, y, value = un.zeros(SHAPE) + 0, un.zeros(SHAPE) + 0, un.Variable(1.0)
    with Keeping():
        x[0] = 1
    with un.GradientTape(registry=registry):
        y[0] = value
    assert [old.numpy().any() for old in kept] == [False, False]


@pytest.mark.parametrize("name", ["numpy", "graph"])
def test_filling_rows_makes_no_copy(name):
    with un.backend(name):
        x = un.zeros((4096, 256)) + 1

        def fill():
            for row in range(1, 20):
                x[row] = x[row - 1] + 1
            return x.numpy()

        assert x[0, 0] == 1
        assert allocated_by(fill) < x.numpy().nbytes / 8
        assert x[:21, 0].tolist() == [*range(1, 21), 1]


def test_an_old_handle_does_not_keep_later_values():
    x = un.zeros(SHAPE) + 0
    first = un.Tensor(x.handle)

    def churn():
        for number in range(3000):
            x[0] = number

    assert allocated_by(churn) < 6 * x.numpy().nbytes
    assert not first.numpy().any()


@pytest.mark.parametrize("compile", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_the_gradients_of_slices_go_into_one_buffer(compile):
    gradient = compile(un.grad(lambda x: sum(x[i].sum() * x[[0, i]].sum() for i in range(9))))
    x = un.ones((4096, 256)) + 0
    gradient(x)
    assert allocated_by(lambda: gradient(x)) < 1.5 * x.numpy().nbytes
    assert gradient(x)[:10, 0].tolist() == [512 + 256 * 10, *[512 + 256] * 8, 0]


def test_a_reader_on_another_thread_sees_one_value():
    x, wrong, done = un.zeros(SHAPE) + 0, [], threading.Event()

    def read():
        while not done.is_set():
            handle = x.handle
            first = handle.numpy().copy()
            if not np.array_equal(first, handle.numpy()) or np.ptp(first[0]):
                wrong.append(first)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for number in range(3000):
            x[0] = number
    finally:
        done.set()
        reader.join()
    assert wrong == []


@pytest.fixture
def weights():
    """A variable on XLA that is large enough to be donated."""
    with un.backend("jax"):
        yield un.Variable(un.zeros(1 << 20) + 1)


def address(variable):
    return variable.handle.native.unsafe_buffer_pointer()


def test_a_step_reuses_the_buffer_of_its_variable(weights):
    step = un.function(lambda: weights.assign_add(1))
    addresses = [address(step()) for _ in range(4)]
    assert (len(set(addresses)), weights[0].item()) == (1, 5)


@pytest.mark.parametrize("keeper", KEEPERS)
def test_a_step_leaves_alone_what_was_kept(weights, keeper):
    step = un.function(lambda: weights.assign_add(1))
    step()
    old = KEEPERS[keeper](weights)
    step()
    gc.collect()
    assert weights[0] == 3
    assert old is None or (np.asarray(old) == 2).all()


def test_a_step_that_fails_leaves_the_old_values(weights):
    step = un.function(lambda index: weights.assign_add(weights[index]))
    step(un.asarray(0))
    with pytest.raises(un.BoundsError):
        step(un.asarray(1 << 21))
    assert step(un.asarray(0))[0] == 4


def test_a_step_sets_no_signal_handler_and_donates_beside_other_threads(weights, monkeypatch):
    monkeypatch.delattr(signal, "signal")
    done = threading.Event()
    idle = threading.Thread(target=done.wait)
    idle.start()
    try:
        step = un.function(lambda: weights.assign_add(1))
        assert len({address(step()) for _ in range(3)}) == 1
    finally:
        done.set()
        idle.join()


@pytest.mark.parametrize("size", [4, 1 << 20])
def test_ctrl_c_at_any_line_leaves_all_updates_or_none(backend, size):
    a, b = un.Variable(un.zeros(size) + 0), un.Variable(un.zeros(size) + 0)

    @un.function
    def step():
        a.assign_add(1)
        b.assign_add(1)

    def is_cut_short_at(line):
        lines = itertools.count()

        def handler(frame, event, argument):
            module = frame.f_globals.get("__name__", "")
            is_ours = module.startswith(("unified._graph", "unified._tensor"))
            if event == "line" and is_ours and next(lines) == line:
                raise KeyboardInterrupt
            return handler

        previous = sys.gettrace()
        sys.settrace(handler)
        try:
            with suppress(KeyboardInterrupt):
                step()
        finally:
            sys.settrace(previous)
        assert a[0] == b[-1]
        return next(lines) > line

    step(), step()
    assert sum(itertools.takewhile(bool, map(is_cut_short_at, itertools.count()))) > 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGUSR1])
def test_a_signal_during_a_step_loses_nothing(weights, number):
    def interrupt(x):
        os.kill(os.getpid(), number)
        return x

    op = un.define_op("interrupting", {"numpy": interrupt}, replace=True)
    previous = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            un.function(lambda: weights.assign_add(op(weights[0])))()
    finally:
        signal.signal(number, previous)
    assert weights[0] == 2


@pytest.mark.parametrize("name", ["numpy", "graph"])
@pytest.mark.parametrize("is_cut_short", [False, True])
def test_a_signal_handler_finds_whole_values_at_any_line(name, is_cut_short, monkeypatch):
    # Unlike a signal, a trace function can raise just before `with` lets go of a lock.
    monkeypatch.setattr("unified.backends.graph.lazy._running", threading.RLock())

    def attempt(line):
        x, lines = un.zeros(SHAPE) + 0, itertools.count()
        x.numpy()

        def handler(frame, event, argument):
            if (
                event == "line"
                and frame.f_globals["__name__"].startswith(
                    ("unified.backends", "unified._tensor.upd")
                )
                and next(lines) == line
            ):
                assert x.numpy().sum() in (0, SHAPE[1])
                if is_cut_short:
                    raise KeyboardInterrupt
            return handler

        previous = sys.gettrace()
        sys.settrace(handler)
        try:
            with suppress(KeyboardInterrupt):
                x[3] = 1
                assert x.numpy().sum() == SHAPE[1]
        finally:
            sys.settrace(previous)
        x[3] = 1
        assert x.numpy().sum() == SHAPE[1]
        return next(lines) > line

    with un.backend(name):
        lines = sum(itertools.takewhile(bool, map(attempt, itertools.count())))
    # No handler runs inside the compiled core, which leaves `numpy` only the lines of its kernel.
    assert lines > (3 if IS_COMPILED and name == "numpy" else 30)
