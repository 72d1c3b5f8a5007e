"""Ops that only move elements, against NumPy."""

import numpy as np
import pytest
from hypothesis import strategies as st

import unified as un
from tests.unified.ops.support import (
    assert_same,
    axes,
    for_examples,
    numbered,
    shapes,
    tensors,
)


def reshape(draw, shape):
    sizes = [*draw(st.permutations(shape)), 1]
    if 0 not in shape:
        start = draw(st.integers(0, len(shape)))
        sizes[start : start + 2] = [-1]
    return [sizes]


def permute_dims(draw, shape):
    order = draw(st.permutations(range(len(shape))))
    return [draw(st.sampled_from([order, [axis - len(shape) for axis in order], None]))]


def broadcast_to(draw, shape):
    sizes = st.sampled_from([2, 1, 0])
    return [draw(st.lists(sizes, max_size=2)) + [draw(sizes) if n == 1 else n for n in shape]]


def expand_dims(draw, shape):
    return [draw(st.integers(-len(shape) - 1, len(shape)) | st.just((-1, 0)))]


def squeeze(draw, shape):
    units = [axis - len(shape) for axis, size in enumerate(shape) if size == 1]
    return [draw(st.sampled_from([None, tuple(units[1:]), *units]))]


def flip(draw, shape):
    return [draw(axes(len(shape)))]


def matrix_transpose(draw, shape):
    return []


@pytest.mark.parametrize(
    "arguments", [reshape, permute_dims, broadcast_to, expand_dims, squeeze, flip, matrix_transpose]
)
def test_rearranging_one_tensor(mode, arguments):
    name = arguments.__name__

    @for_examples(host=15, xla=3)
    def _(draw):
        x = numbered(draw(shapes(min_dims=2 if arguments is matrix_transpose else 0)))
        args = arguments(draw, x.shape)
        actual = mode(lambda x: getattr(un, name)(x, *args))(un.asarray(x))
        assert_same(actual, getattr(np, name)(x, *args))


@pytest.mark.parametrize("name", ["concat", "stack"])
def test_joining_promotes(mode, name):
    dtypes = st.lists(
        st.sampled_from(["int8", "uint8", "float32", "int32"]), min_size=1, max_size=3
    )

    @for_examples(xla=5)
    def _(draw):
        shape = list(draw(shapes(min_dims=name == "concat")))
        ndim = len(shape) + (name == "stack")
        axis, parts = draw(st.integers(-ndim, ndim - 1)), []
        for index, dtype in enumerate(draw(dtypes)):
            if name == "concat":
                shape[axis] = draw(st.sampled_from([2, 1, 0]))
            parts.append(numbered(shape, dtype) + 30 * index)
        actual = mode(lambda parts: getattr(un, name)(parts, axis=axis))(tensors(*parts))
        assert_same(actual, getattr(np, name)(parts, axis=axis))


def test_methods_and_flat_joins_use_row_major_order(mode):
    def rearrange(xp, x):
        return xp.concat([x.T.reshape(4, -1), x.transpose(1, 0, 2), x.mT, 0.5], axis=None)

    x = np.asfortranarray(numbered((2, 3, 4)))
    assert_same(mode(lambda x: rearrange(un, x))(un.asarray(x)), rearrange(np, x))
