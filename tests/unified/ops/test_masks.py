"""Assigning through a mask, and the ops whose shapes depend on values."""

import numpy as np
import pytest

import unified as un
from tests.unified.ops.support import assert_same, numbered

X = numbered((2, 3, 4))
ROWS, PLANE = np.array([True, False, True]), numbered((3, 4)) % 3 == 0


@pytest.mark.parametrize(
    ("mask", "key", "values"),
    [
        (X > 7, lambda m: m, 0.5),
        (X > 7, lambda m: m, np.array([0.5])),
        (X[..., 0] > 7, lambda m: m, -np.arange(4.0)),
        (ROWS, lambda m: np.s_[:, m], -np.arange(4.0)),
        (ROWS, lambda m: np.s_[::-1, m, 1:3], np.array([[[-1.0, -2.0]]])),
        (ROWS, lambda m: np.s_[1, m, ...], 0.5),
        (PLANE, lambda m: np.s_[..., m], 0.5),
        (PLANE[0], lambda m: np.s_[0, :, m], 0.5),
        (np.array(True), lambda m: m, -np.arange(4.0)),
    ],
)
def test_the_same_values_for_all_that_a_mask_selects_can_be_traced(mode, mask, key, values):
    def assigned(x, mask, values):
        x = x.copy()
        x[key(mask)] = values
        return x

    found = mode(assigned)(un.asarray(X), un.asarray(mask), values)
    assert_same(found, assigned(X, mask, values))


def test_values_for_each_selected_element_need_their_count(backend):
    def assigned(x):
        x[:, un.asarray(ROWS)] = -numbered((2, 4))
        return x

    expected = X.copy()
    expected[:, ROWS] = -numbered((2, 4))
    assert_same(assigned(un.asarray(X)), expected)
    with pytest.raises(un.TraceError, match="depends on values"):
        un.function(assigned)(un.asarray(X))


def test_a_mask_of_the_wrong_shape(mode):
    with pytest.raises(un.BoundsError, match="mask"):
        mode(lambda x, mask: x.__setitem__(mask, 0))(un.asarray(X), un.asarray(ROWS))


@pytest.mark.parametrize(
    "fn", [un.nonzero, un.unique_values, lambda x: x[x > 0], lambda x: un.repeat(x, x)]
)
def test_a_shape_that_depends_on_values_is_refused_in_a_trace(backend, fn):
    with pytest.raises(un.TraceError, match=r"depends on values(?s:.*)test_masks.py"):
        un.function(fn)(un.asarray([1, 0, 2]))


def test_the_gradient_of_unique_values_goes_to_the_first_of_each(backend):
    found = un.grad(lambda x: un.unique_values(x) @ np.array([1.0, 10.0]))(
        np.array([5.0, 2.0, 5.0])
    )
    assert found.tolist() == [10, 1, 0]


def test_counts_in_a_tensor(backend):
    assert un.repeat(un.asarray([4, 5, 6]), un.asarray([2, 0, 1])).tolist() == [4, 4, 6]


def test_index_arrays_that_do_not_broadcast_are_an_index_error_too():
    with pytest.raises(IndexError) as caught:
        un.asarray(X)[[0, 1], [0, 1, 2]]
    assert isinstance(caught.value, un.ShapeError)
