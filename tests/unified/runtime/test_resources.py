import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import unified as un


@pytest.fixture
def resources():
    return un.ResourceManager()


def test_names_are_per_container(resources):
    resources.create("a", "table", 1)
    resources.create("b", "table", 2)
    with pytest.raises(un.AlreadyExistsError, match="'table'"):
        resources.create("a", "table", 3)
    with pytest.raises(un.NotFoundError, match="Did you mean 'table'"):
        resources.lookup("a", "tabel")
    assert [resources.lookup(container, "table") for container in "ab"] == [1, 2]


def test_a_backend_has_one_manager_through_wrappers_and_traces(backend):
    seen = []
    with un.WrapperContext() as wrapper:
        un.function(lambda: seen.append(un.current_backend().resources))()
        assert wrapper.resources is seen[0] is backend.resources
    assert un.get_backend("numpy").resources is not un.get_backend("graph").resources


def test_of_threads_that_race_one_creates(resources):
    made, together = [], threading.Barrier(8)

    def create():
        made.append(resources.lookup_or_create("c", "part", list))
        threading.Event().wait(0.05)
        return object()

    def ask(_):
        together.wait()
        return resources.lookup_or_create("c", "whole", create)

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(ask, range(8)))) == len(made) == 1


def test_a_creation_that_fails_stores_nothing(resources):
    with pytest.raises(ZeroDivisionError):
        resources.lookup_or_create("c", "n", lambda: 1 / 0)
    with pytest.raises(un.AlreadyExistsError, match="asks for it itself"):
        resources.lookup_or_create("c", "n", lambda: resources.lookup_or_create("c", "n", int))
    assert resources.lookup_or_create("c", "n", lambda: None) is None
    assert resources.lookup("c", "n") is None


def test_each_deleter_runs_once_even_if_another_fails(resources):
    deleted = []
    for container, value in (("a", 1), ("a", 2), ("b", 3), ("b", 4)):
        resources.create(container, str(value), value, deleted.append)
    resources.create("b", "faulty", 0, lambda value: 1 / value)
    resources.delete("a", "1")
    with pytest.raises(un.NotFoundError):
        resources.delete("a", "1")
    with pytest.raises(ZeroDivisionError):
        resources.clear("b")
    assert deleted == [1, 4, 3]
    resources.clear()
    resources.clear()
    assert deleted == [1, 4, 3, 2]


def test_deleters_run_at_exit():
    code = "import unified as un; un.current_backend().resources.create('c', 'n', 'bye', print)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "bye\n"


def test_a_destroyed_variable_is_named(mode):
    v = un.Variable([1.0, 2.0], name="weights")
    doubled, before = mode(lambda: 2 * v), weakref.ref(v.handle)
    assert doubled().tolist() == [2, 4]
    v.destroy()
    v.destroy()
    assert before() is None
    assert str(v) == "Variable(destroyed float64[2], name='weights')"
    for use in (doubled, v.numpy, v.copy, lambda: v[0], mode(lambda: v.assign(un.zeros(2)))):
        with pytest.raises(un.NotFoundError, match="'weights'"):
            use()


@pytest.fixture
def ticket(backend):
    """A stateful op that gives 1, 2, 3 and so on, plus its input."""

    def kernel(x):
        issued = un.current_backend().resources.lookup_or_create("test", "issued", list)
        issued.append(x.item())
        return x + len(issued)

    yield un.define_op(
        "ticket", {"numpy": kernel}, lambda op: lambda g: [g], replace=True, stateful=True
    )
    backend.resources.clear("test")


def test_a_stateful_op_runs_once_per_call_and_in_order(mode, backend, ticket):
    @mode
    def draw(x):
        ticket(x * 10)
        first, second = ticket(x), ticket(x)
        rest = un.scan(lambda y, _: (y, ticket(y)), x * 0, length=2)[1]
        un.cond(x > 0, lambda: x, lambda: ticket(x))
        return first, second, rest.sum()

    assert [x.item() for x in draw(un.asarray(1.0))] == [3, 4, 4 + 5]
    assert [x.item() for x in draw(un.asarray(2.0))] == [9, 10, 9 + 10]
    assert backend.resources.lookup("test", "issued") == [10, 1, 1, 0, 0, 20, 2, 2, 0, 0]


def test_graphs_and_gradients_keep_its_calls(ticket):
    graph = un.make_graph(lambda x: [ticket(x), ticket(x) * ticket(x)][1], np.zeros(()))
    assert [x.item() for x in graph.optimize().gradients()(0.0)] == [2 * 3, 2 + 3]
    assert un.grad(graph)(0.0) == 5 + 6


def test_a_gradient_that_would_run_it_again_is_refused(ticket):
    with pytest.raises(un.GradientError, match="ticket is stateful"):
        un.grad(un.checkpoint(ticket))(1.0)
