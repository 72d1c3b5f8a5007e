"""A repeated call takes a quicker way, which must notice all that the first call would."""

import numpy as np
import pytest

import unified as un


def test_each_change_of_the_call_is_noticed(backend):
    @un.function
    def combine(a, pair):
        return a * (2 if a is pair[0] else 3) + pair[1] * (5 if isinstance(pair, list) else 7)

    x, y, z, wide = un.ones(()), un.ones(()), un.ones(()), un.ones(2, un.float32)
    with un.backend("numpy"):
        elsewhere = un.ones(())
    calls = [
        ((x, [y, z]), 8),
        ((x, (y, z)), 10),
        ((x, [x, z]), 7),
        ((x, [y, wide]), [8, 8]),
        ((elsewhere, [y, z]), 8),
        ((np.full((), 2.0), [y, z]), 11),
    ]
    for args, expected in calls * 3:
        assert [combine(*args).tolist() for _ in range(3)] == [expected] * 3
    assert combine.trace_count == 4


@pytest.mark.filterwarnings("ignore:doubled has been traced")
def test_each_change_of_a_tree_is_noticed(backend):
    @un.function
    def doubled(tree, **options):
        return un.tree_map(lambda x: 2 * x, {"'": tree, "\n": [options, None, ()]})

    x, y = un.asarray(1.0), un.asarray(2.0)
    trees = [{"a": x, "b": y}, {"b": x, "a": y}, {"a": x, "b": None}, {"a": [x], "b": y}, {1: x}]
    for tree in [*trees, {"a": (x,), "b": y}, [x, y], [x]] * 2:
        for options in [{}, {}, {}, {"k": un.asarray(3.0)}]:
            expected = doubled.__wrapped__(tree, **options)
            assert repr(doubled(tree, **options)) == repr(expected)


def test_a_tape_and_a_new_rule_are_noticed(backend):
    cube = un.define_op(
        "shortcut_cube", {"numpy": lambda x: x**3}, lambda op: lambda g: [g], replace=True
    )
    forward, slope, x = un.function(cube), un.function(un.grad(cube)), un.asarray(2.0)
    assert [(forward(x).item(), slope(x).item()) for _ in range(3)] == [(8, 1)] * 3
    un.gradient_registry.register("shortcut_cube", lambda op: lambda g: [5 * g], replace=True)
    assert slope(x) == un.grad(forward)(x) == 5


def test_a_placeholder_gets_nodes():
    double = un.function(lambda x: 2 * x)
    with un.backend("graph") as context:
        assert [double(un.ones(())).item() for _ in range(2)] == [2, 2]
        x = un.placeholder((), un.float64)
        graph = context.finalize([x], double(x) + double(un.ones(())))
    assert graph(3.0) == 8


def test_a_step_notices_each_change_of_its_state_and_arguments(backend):
    state = {"w": un.Variable(1.0)}

    @un.function
    def step(x, rate, *, times=1):
        state["w"].assign_add(times * rate * x)
        return state["w"], x + 0

    w, x, expected = state["w"], un.asarray(1.0), 1.0
    for rate in (0.5, 0.25, -0.0, 2.0):
        for given, times in [(x, 1), (x, 1), (np.array(2.0), 1), (x, 3), (x, True), (w, 1)]:
            expected += times * rate * given.item()
            returned, _ = step(given, rate, times=times)
            assert returned is w
            assert w.item() == expected
    assert step.trace_count == 4
    w.destroy()
    with pytest.raises(un.NotFoundError):
        step(x, 0.5, times=1)


def test_objects_and_static_arguments_are_told_apart(backend):
    class Model:
        def __init__(self, k):
            self.k = k

        @un.function(static="sizes")
        def scaled(self, x, sizes):
            return x * self.k * sum(sizes)

    two, three, x = Model(2), Model(3), un.ones(())
    for model, sizes in [(two, (1,)), (three, (1,)), (two, (1, 1)), (two, [5]), (two, (True,))] * 3:
        assert model.scaled(x, sizes).item() == model.k * sum(sizes)
    assert Model.scaled.trace_count == 5
