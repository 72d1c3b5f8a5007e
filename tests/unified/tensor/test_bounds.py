"""An index out of range raises, compiled too, unless the function opts out."""

import operator

import numpy as np
import pytest

import unified as un

USES = {
    "getitem": lambda x, i: x[i],
    "setitem": lambda x, i: operator.setitem(x, i, 0),
    "take": lambda x, i: un.take(x, i),
    "take_along_axis": lambda x, i: un.take_along_axis(x, i),
    "scatter_add": lambda x, i: un.scatter_add(x, i, 1),
    "cross_entropy": lambda x, i: un.nn.cross_entropy(un.stack([x, x]), i),
}


@pytest.mark.parametrize("op", USES)
def test_every_use_of_an_index_is_checked(mode, op):
    use, x = mode(USES[op]), un.asarray([1.0, 2.0, 3.0])
    for bad in (3, -4, 2**32 + 1, -(2**63)):
        with pytest.raises(un.BoundsError, match=rf"{op}.* {bad} "):
            use(x, un.asarray([0, bad]))
    assert x.tolist() == [1, 2, 3]


@pytest.mark.parametrize(("dtype", "bad"), [(np.uint8, 255), (np.uint64, 2**64 - 1)])
def test_an_unsigned_index_does_not_wrap_to_the_end(mode, dtype, bad):
    with pytest.raises(un.BoundsError, match=str(bad)):
        mode(lambda x, i: x[i])(un.ones(3), un.asarray(np.array([bad], dtype)))


def test_a_narrow_index_reaches_both_ends_of_a_long_axis(mode):
    index = np.array([-128, -1, 127], np.int8)
    picked = mode(lambda x, i: x[i])(un.arange(300), un.asarray(index))
    assert picked.tolist() == [172, 299, 127]


def test_nothing_can_be_picked_from_an_empty_axis(mode):
    with pytest.raises(un.BoundsError, match="size of 0"):
        mode(lambda x, i: x[i])(un.ones(0), un.asarray([0]))


@pytest.mark.parametrize("constant", [False, True])
def test_a_check_whose_result_is_unused_still_runs(mode, constant):
    def ignore(x, i):
        x[un.asarray(2) + 1 if constant else i]
        return x + 1

    with pytest.raises(un.BoundsError):
        mode(ignore)(un.ones(3), un.asarray(3))


def test_a_check_survives_differentiation_and_nesting(mode):
    pick = un.function(lambda x, i: x[i])
    gradient = mode(un.grad(pick))
    assert gradient(un.ones(3), un.asarray(-1)).tolist() == [0, 0, 1]
    with pytest.raises(un.BoundsError):
        gradient(un.ones(3), un.asarray(3))


def test_the_first_failing_check_is_reported_with_its_line(backend):
    @un.function
    def pick(x, i):
        fine = x[i - 9]
        first = x[i]
        return fine + first + x[i + 1]

    with pytest.raises(un.BoundsError, match=r"(?s)index 9 .*test_bounds\.py:\d+: first = x\[i\]"):
        pick(un.ones(3), un.asarray(9))


def test_opting_out_clamps_alike_on_every_backend(backend):
    pick = un.function(check_bounds=False)(lambda x, i: x[i])
    assert pick(un.asarray([1, 2, 3]), un.asarray([-9, -1, 1, 2**32])).tolist() == [1, 3, 2, 3]
