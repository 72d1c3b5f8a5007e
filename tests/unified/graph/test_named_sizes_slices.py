"""Slices of an axis with a named size, against NumPy."""

import functools
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un

VECTOR = un.TensorSpec(("n",), un.float64)

steps = st.sampled_from([None, 2, 3, -1, -2, -3])
numbers = st.none() | st.integers(-5, 5)
slices = st.builds(slice, numbers, numbers, steps)
limits = numbers | st.sampled_from(["n", "n // 2", "n - 2", "-n", "-(n // 2)", "3 - n", "n + 1"])


def _compare(fn, sizes, may_refuse=lambda size: False):
    graph = un.make_graph(fn, VECTOR)
    for size in sizes:
        x = np.arange(1.0, size + 1)
        try:
            found = graph(x).numpy()
        except un.ShapeError:
            assert may_refuse(size)
        else:
            np.testing.assert_array_equal(found, fn(x), strict=True)


@settings(max_examples=100)
@given(slices, slices)
def test_a_slice_of_a_slice(first, second):
    _compare(lambda x: x[first][second], range(9), may_refuse=lambda size: size == 0)


@pytest.mark.parametrize(
    ("place", "whole"),
    [(np.s_[1:], np.s_[8:]), (np.s_[1:-1], np.s_[8:-8]), (np.s_[1::2], np.s_[255::256])],
)
def test_many_slices_in_a_row_have_the_shape_of_one(place, whole):
    def difference(x):
        return functools.reduce(operator.getitem, [place] * 8, x) - x[whole]

    _compare(difference, (1, 8, 17, 600))


@settings(max_examples=60)
@given(slices)
def test_writing_to_a_slice(place):
    def written(x):
        y = x.copy()
        y[place] = -x[place][::-1]
        return y

    _compare(written, range(1, 8))


@settings(max_examples=60)
@given(slices)
def test_the_gradient_of_a_slice(place):
    graph = un.make_graph(un.grad(lambda x: un.sum(x[place] ** 2)), VECTOR)
    for size in range(1, 8):
        x, expected = np.arange(1.0, size + 1), np.zeros(size)
        expected[place] = 2 * x[place]
        np.testing.assert_array_equal(graph(x).numpy(), expected)


@settings(max_examples=100)
@given(limits, limits, steps)
def test_a_slice_with_named_limits_is_right_or_refused(start, stop, step):
    def place(n):
        return slice(*[eval(str(limit), {"n": n}) for limit in (start, stop)], step)

    def is_plain(n):
        """Tell whether the limits are in order, and both count from the front to an element."""
        ends = place(n).start, place(n).stop
        if "-" in f"{start}{stop}" or None in ends or max(ends) >= n:
            return False
        return ends[0] < ends[1] if (step or 1) > 0 else ends[0] > ends[1]

    try:
        _compare(lambda x: x[place(x.shape[0])], range(9), may_refuse=lambda n: not is_plain(n))
    except un.ShapeError:  # when traced
        assert not any(map(is_plain, range(9)))
