"""Arguments, results, source and tracebacks of `wrap_numpy`."""

import heapq
import importlib
import linecache
import math
import pickle
import sys
import threading
import traceback

import numpy as np
import pytest
from scipy import ndimage

import unified as un


@un.wrap_numpy
def add_into(a, b):
    a += b
    return a.sum() + b.sum()


def test_a_tensor_argument_is_updated_and_is_one_array_if_passed_twice(mode):
    x = un.asarray([1.0, 2.0])
    assert float(mode(add_into)(x, x)) == 12
    assert x.tolist() == [2, 4]


def test_a_numpy_argument_is_updated_with_plain_values(backend):
    a = np.ones(2)
    assert isinstance(add_into(a, un.ones(2)), un.Tensor)
    assert a.tolist() == [2, 2]


def test_a_numpy_argument_is_left_alone_with_followed_values():
    def both(b, a):
        a[0] = 5
        return add_into(a, b)

    a = np.ones(2)
    with pytest.warns(UserWarning, match="stays as it is"):
        assert un.grad(un.wrap_numpy(both))(np.ones(2), a).tolist() == [2, 2]
    assert a.tolist() == [1, 1]


def test_arguments_that_overlap_in_part_are_refused_if_written():
    a = np.arange(4.0)
    assert float(un.wrap_numpy(np.dot)(a[1:], a[:-1])) == 8
    assert float(add_into(a[:2], a[2:])) == 11
    with pytest.raises(un.ArgumentError, match="overlaps"):
        add_into(a[1:], a[:-1])


def test_a_closed_over_array_takes_only_plain_values():
    buffer = np.zeros(2)

    @un.wrap_numpy
    def store(x):
        buffer[:] = x
        return buffer.sum()

    store(un.ones(2))
    assert buffer.tolist() == [1, 1]
    with pytest.raises(un.GradientError, match=r"(?s)constant.*buffer\[:\] = x"):
        un.grad(store)(np.zeros(2))


def test_objects_keep_numpys_arrays_after_the_call():
    class Model:
        @un.wrap_numpy
        def reset(self, history):
            self.state = np.zeros(2)
            history.append(self.state + 1)

    model, history = Model(), []
    model.reset(history)
    assert type(model.state) is type(history[0]) is np.ndarray


def test_another_library_gets_numpys_arrays_but_cannot_cut_a_gradient():
    def smooth(x):
        y = x * 1
        ndimage.uniform_filter1d(x, 3, output=y)
        return y.sum() * x[0]

    x = np.array([1.0, 5.0, 2.0])
    assert float(un.wrap_numpy(smooth)(un.asarray(x))) == pytest.approx(smooth(x))
    with pytest.raises(un.GradientError, match=r"(?s)define_op.*uniform_filter1d"):
        un.grad(un.wrap_numpy(smooth))(x)


def test_another_library_may_change_a_list_of_arrays():
    def least(x):
        heap = [(2, x * 2), (1, x), (3, x * 3)]
        heapq.heapify(heap)
        heapq.heappop(heap)
        return heap[0][1]

    assert un.wrap_numpy(least)(np.ones(1)).tolist() == [2]


def test_frozen_random_numbers_warn():
    with pytest.warns(UserWarning, match="drawn once"):
        un.function(un.wrap_numpy(lambda x: x + np.random.rand()))(1.0)


def test_transforms_work_inside_and_outside(mode):
    def inner(v):
        return math.sin(v[0]) * np.array([v[1], 1]).prod()

    x = np.array([0.3, 2.0])
    outer = un.wrap_numpy(lambda v: un.grad(inner)(v)[0])
    expected = [-2 * math.sin(0.3), math.cos(0.3)]
    np.testing.assert_allclose(mode(un.grad(outer))(x), expected)
    np.testing.assert_allclose(mode(un.hessian(un.wrap_numpy(inner)))(x)[0], expected)


def test_a_traceback_shows_the_users_source():
    def broken(x):
        for _ in range(5):
            if x.ndim:
                x = x @ np.ones(7)

    with pytest.raises(un.ShapeError) as caught:
        un.function(un.wrap_numpy(broken))(np.ones(3))
    own = [x for x in traceback.extract_tb(caught.tb) if x.filename == __file__]
    assert (own[-1].name, own[-1].line) == ("broken", "x = x @ np.ones(7)")


SOURCE = "def halve(x):\n    while x.sum() > 1:\n        x = x / 2\n    return x\n"


def test_a_notebooks_cell_compiles(monkeypatch):
    cell, namespace = "%time pass\n" + SOURCE, {}
    monkeypatch.setitem(linecache.cache, "<cell 1>", (1, None, cell.splitlines(True), "<cell 1>"))
    exec(compile("\n" + SOURCE, "<cell 1>", "exec"), namespace)
    assert un.function(un.wrap_numpy(namespace["halve"]))(np.ones(2)).tolist() == [0.5, 0.5]


def test_without_source_it_says_so():
    exec(SOURCE, namespace := {})
    halve = un.wrap_numpy(namespace["halve"])
    assert halve(un.ones(2)).tolist() == [0.5, 0.5]
    with pytest.warns(UserWarning, match="source of halve"), pytest.raises(un.TraceError):
        un.function(halve)(np.ones(2))


def test_source_that_has_changed_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "edited_later.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_later")
    del sys.modules["edited_later"]
    (tmp_path / "edited_later.py").write_text(SOURCE.replace("/ 2", "/ 40"))
    assert un.wrap_numpy(module.halve)(un.ones(2)).tolist() == [0.5, 0.5]


def test_numpy_is_not_patched():
    found = []

    def look():
        found.append(type(np.zeros(1)))

    @un.wrap_numpy
    def spawn(thread):
        thread.start()
        thread.join()

    spawn(threading.Thread(target=look))
    assert found == [np.ndarray]


def test_pickle():
    assert pickle.loads(pickle.dumps(add_into)) is add_into
    assert float(pickle.loads(pickle.dumps(un.wrap_numpy(math.sin)))(un.asarray(0.0))) == 0
