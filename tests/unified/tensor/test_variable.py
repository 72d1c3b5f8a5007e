import operator

import numpy as np
import pytest

import unified as un

UPDATES = {
    "assign": (lambda v, x: v.assign(x), [3, 4]),
    "assign_add": (lambda v, x: v.assign_add(x), [4, 6]),
    "assign_sub": (lambda v, x: v.assign_sub(x), [-2, -2]),
    "-=": (lambda v, x: operator.isub(v, x), [-2, -2]),
    "*=": (lambda v, x: operator.imul(v, x), [3, 8]),
    "setitem": (lambda v, x: operator.setitem(v, 0, x[0]), [3, 2]),
}


@pytest.mark.parametrize(("update", "expected"), UPDATES.values(), ids=UPDATES)
def test_every_update_is_an_assignment_that_passes_no_gradient(mode, update, expected):
    v, x = un.Variable([1.0, 2.0]), un.asarray([3.0, 4.0])
    with un.GradientTape() as tape:
        tape.watch(x)
        mode(update)(v, x)
        loss = (v * v).sum()
    for_v, for_x = tape.gradient(loss, [v, x], unconnected="none")
    assert v.tolist() == expected
    assert for_v.tolist() == [2 * value for value in expected]
    assert for_x is None


def test_the_gradient_sums_over_reads_before_and_after_an_assignment(mode):
    v = un.Variable(2.0)

    def loss():
        first = v * v
        v.assign(5.0)
        return first + v * v

    with un.GradientTape() as tape:
        total = mode(loss)()
    assert (total.item(), tape.gradient(total, v).item()) == (29, 14)


def test_shape_and_dtype_are_fixed(mode):
    v = un.Variable(np.array([1, 2], np.int32))
    assign = mode(lambda value: v.assign(value))
    with pytest.raises(un.ShapeError, match=r"assign.*\(2,\).*\(3,\)"):
        assign(np.arange(3))
    with pytest.raises(un.DTypeError, match=r"assign.*int32.*float64"):
        assign(np.ones(2))
    assert v.tolist() == [1, 2]
    assert assign(np.array([5, 6])) is v
    assert (v.dtype, v.tolist()) == (np.int32, [5, 6])


def test_a_variable_and_what_it_was_given_go_separate_ways(mode):
    start = un.asarray([1.0, 2.0])
    v, w = un.Variable(start), un.Variable(start)

    def step():
        w.assign(v)
        v.assign_add(1)

    mode(step)()
    start *= 10
    assert (v.tolist(), w.tolist()) == ([2, 3], [1, 2])


def test_a_variable_that_is_not_trainable_is_not_watched(mode):
    square = mode(lambda v: v * v)
    trained, frozen = un.Variable(3.0), un.Variable(3.0, trainable=False)
    with un.GradientTape(persistent=True) as tape:
        y = square(trained) + square(frozen)
    assert tape.gradient(y, trained).item() == 6
    with pytest.raises(un.GradientError):
        tape.gradient(y, frozen)


def test_a_subclass_keeps_its_attributes_in_a_call(mode):
    class Parameter(un.Variable):
        pass

    p = Parameter([1.0, 2.0])
    p.rate = 3
    assert mode(lambda p: p * p.rate)(p).tolist() == [3, 6]
