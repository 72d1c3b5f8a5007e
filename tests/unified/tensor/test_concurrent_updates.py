"""Updates in place lose nothing to other threads or to Ctrl-C, on either side of each threshold."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import unified as un
from tests.interrupts import after_each_interrupt

BACKENDS = ["numpy", "graph", "jax"]
WIDTHS = {"small": 4, "consumed": 1 << 8, "donated": 1 << 14}
ROWS = 40


@pytest.fixture
def _switching_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def set_row(x, i):
    x[i] = 1.0


def add_to_row(x, i):
    x += un.astype(un.arange(ROWS)[:, None] == i, x.dtype)


@pytest.mark.usefixtures("_switching_often")
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("width", WIDTHS.values(), ids=WIDTHS)
@pytest.mark.parametrize(
    "write", [set_row, add_to_row, un.function(set_row)], ids=["set", "add", "compiled"]
)
def test_threads_that_write_different_rows_lose_none(write, width, backend):
    with un.backend(backend):
        x = un.zeros((ROWS, width)) + 0
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(un.backend(backend)(lambda i: write(x, un.asarray(i))), range(ROWS)))
    assert x.numpy().min() == x.numpy().max() == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_ctrl_c_leaves_no_assignment_for_later(backend):
    with un.backend(backend):
        x, row = un.zeros((ROWS, WIDTHS["donated"])) + 0, np.zeros(WIDTHS["donated"])

        def assign():
            row[:] = 1
            x[0] = row

        def is_never_negative():
            row[:] = -1
            return x.numpy()[0, 0] == 1

        assert all(after_each_interrupt(assign, is_never_negative))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("size", [1, 1 << 19], ids=["small", "donated"])
def test_ctrl_c_writes_back_all_updates_or_none(size, backend):
    with un.backend(backend):
        a, b = un.Variable(np.zeros(size)), un.Variable(0.0)
        step = un.function(lambda: [a.assign_add(1), b.assign_add(1)])
        assert all(after_each_interrupt(step, lambda: a.numpy()[0] == b.item()))


def test_a_stateful_op_of_a_large_step_runs_on_the_calling_thread():
    threads = []
    note = un.define_op(
        "note_thread",
        {"numpy": lambda x: threads.append(threading.get_ident()) or x},
        replace=True,
        stateful=True,
    )
    with un.backend("jax"):
        v = un.Variable(np.zeros(1 << 20))
        un.function(lambda: v.assign_add(note(un.ones(()))))()
    assert (threads, v.numpy()[0]) == ([threading.get_ident()], 1)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform has no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("work", ["computing", "tracing"])
def test_a_child_goes_on_whatever_another_thread_was_doing(work):
    started, forked, parent = threading.Event(), threading.Event(), os.getpid()

    def wait(x):
        started.set()
        if os.getpid() == parent:
            forked.wait()
        return x + 1

    op = un.define_op("wait_for_fork", {"numpy": wait}, replace=True)
    fn = {"computing": un.backend("graph")(op), "tracing": un.function(wait)}[work]
    thread = threading.Thread(target=lambda: fn(np.ones(1)).numpy(), daemon=True)
    thread.start()
    assert started.wait(60)
    child = multiprocessing.get_context("fork").Process(target=lambda: fn(np.ones(1)).numpy())
    child.start()
    forked.set()
    thread.join()
    child.join(20)
    code = child.exitcode
    child.kill()
    assert code == 0


@pytest.mark.usefixtures("_switching_often")
@pytest.mark.filterwarnings("ignore::unified.MeaningWarning")  # a thread may store an old name
def test_threads_that_add_to_a_scalar_lose_nothing():
    state = [un.sum(un.zeros(2))]

    def count(_):
        for _ in range(500):
            state[0] += 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert state[0].item() == 2000


def test_ctrl_c_in_a_lazy_read_lets_other_threads_go_on():
    @un.backend("graph")
    def read():
        return (un.ones(2) + 1).tolist()

    def on_another_thread():
        found = []
        thread = threading.Thread(target=lambda: found.append(read()), daemon=True)
        thread.start()
        thread.join(20)
        assert found == [[2, 2]]

    assert len(after_each_interrupt(read, on_another_thread)) > 10
