"""The active context decides where an op runs."""

import operator

import pytest

import unified as un

NAMES = ["numpy", "graph", "jax"]


@pytest.mark.parametrize("origin", NAMES)
def test_an_op_runs_on_the_active_backend_and_leaves_its_input_where_it_is(backend, mode, origin):
    with un.backend(origin):
        x = un.asarray([0.1, 2.0])
    y = mode(lambda argument: argument + x)(x)
    assert (y.backend, y.tolist()) == (backend.name, [0.2, 4])
    assert x.backend == origin


@pytest.mark.parametrize("origin", NAMES)
def test_an_update_is_seen_by_every_backend_that_had_adopted_the_old_value(mode, origin):
    with un.backend(origin):
        x = un.asarray([1.0, 2.0])
    double = mode(lambda: x + x)
    assert double().tolist() == [2, 4]
    mode(lambda: operator.iadd(x, x))()
    with un.backend(origin):
        x += x
    assert double().tolist() == [8, 16]


def test_a_value_is_copied_at_most_once(backend, mode, monkeypatch):
    with un.backend("graph" if backend.name == "numpy" else "numpy"):
        x = un.asarray([1.0, 2.0])
    copied, take_array = [], type(backend).take_array
    monkeypatch.setattr(
        type(backend), "take_array", lambda self, a: copied.append(a) or take_array(self, a)
    )
    double = mode(lambda x: x + x)
    double(x)
    double(x)
    with un.GradientTape() as tape:
        tape.watch(x)
        double(x)
    assert [array.tolist() for array in copied].count([1.0, 2.0]) == 1


def test_the_backend_is_restored_on_any_exception(backend, mode):
    def interrupted():
        with un.backend("graph"), un.GradientTape(), un.backend("jax"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mode(interrupted)()
    assert un.current_backend() is backend
    assert un.asarray(1.0).backend == backend.name
