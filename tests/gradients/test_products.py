"""Products have the right derivatives of every order, however many factors are zero."""

from itertools import product

import numpy as np
import pytest

import unified as un

WEIGHTS = np.array([1.0, 10.0, 100.0, 1000.0])
WITH_ZEROS = np.array(list(product([0.0, 1.0], repeat=4))) * [2.0, -3.0, 5.0, 7.0]


def along_ones(fn, order):
    """Return the gradient of the derivative of that order less one, along (1, 1, ...)."""
    for _ in range(order):
        fn = un.grad(lambda x, fn=fn: un.sum(fn(x)))
    return fn


def by_differences(fn, x, order):
    """The function is linear in each element, so differences between 1 and 0 are exact."""
    if not order:
        return fn(x)
    slopes = []
    for index in range(len(x)):
        one, zero = x.copy(), x.copy()
        one[index], zero[index] = 1, 0
        slopes.append(
            np.sum(by_differences(fn, one, order - 1) - by_differences(fn, zero, order - 1))
        )
    return np.array(slopes)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    "spelled",
    [lambda xp, x: xp.prod(x, axis=-1), lambda xp, x: xp.cumulative_prod(x, axis=-1) * WEIGHTS],
    ids=["prod", "cumulative_prod"],
)
def test_every_pattern_of_zeros(mode, spelled, order):
    found = mode(along_ones(lambda x: spelled(un, x), order))(WITH_ZEROS)
    expected = [by_differences(lambda x: spelled(np, x), row, order) for row in WITH_ZEROS]
    np.testing.assert_array_equal(found.numpy(), expected)


def test_a_product_over_several_axes(mode):
    x = np.arange(12.0).reshape(2, 3, 2)
    found = mode(un.grad(lambda x: un.prod(x, axis=(0, -1)) @ WEIGHTS[:3]))(x)
    for middle in range(3):
        others = by_differences(np.prod, x[:, middle].ravel(), 1) * WEIGHTS[middle]
        np.testing.assert_array_equal(found.numpy()[:, middle].ravel(), others)


def test_an_empty_product_is_one_and_passes_nothing(mode):
    fn = un.grad(lambda x: un.sum(un.prod(x[:, :0], axis=1) * x[:, 0]))
    assert mode(fn)(np.array([[2.0, 3.0], [4.0, 5.0]])).tolist() == [[1, 0], [1, 0]]
