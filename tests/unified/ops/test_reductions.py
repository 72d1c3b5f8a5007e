"""Reductions and matrix products, against NumPy."""

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import unified as un
from tests.unified.ops.support import (
    DTYPES,
    arrays,
    assert_same,
    axes,
    for_examples,
    numbered,
    shapes,
    tensors,
)


@pytest.mark.parametrize("name", ["sum", "any", "all", "mean", "max", "min", "argmax", "argmin"])
def test_reductions(mode, name):
    @for_examples(host=15, xla=3)
    def _(draw):
        shape = draw(shapes(min_side=0 if name in ("sum", "any", "all") else 1))
        # The mean of 64-bit integers rounds differently in each order of summation.
        dtypes = ["float32", "int32", "bool", "float16", "float64"] if name == "mean" else DTYPES
        x = draw(arrays(draw(st.sampled_from(dtypes)), shape))
        axis = st.sampled_from([None, *range(-x.ndim, x.ndim)]) if "arg" in name else axes(x.ndim)
        options = {"axis": draw(axis), "keepdims": draw(st.booleans())}
        actual = mode(lambda x: getattr(un, name)(x, **options))(un.asarray(x))
        assert_same(actual, getattr(np, name)(x, **options))


def test_reductions_of_nothing(mode):
    def reduce(x):
        return un.sum(x, 0), un.mean(x, 0), un.any(x, 0), un.all(x, 0), un.max(x, 1)

    expected = [[0.0] * 2, [np.nan] * 2, [False] * 2, [True] * 2, np.zeros(0)]
    for actual, wanted in zip(mode(reduce)(un.zeros((0, 2))), expected, strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize("dtype", ["int8", "float32", "bool"])
def test_sum_converts_to_its_dtype_first(mode, dtype):
    x = np.array([100.75, 100.75, -0.5])
    assert_same(mode(lambda x: un.sum(x, dtype=dtype))(un.asarray(x)), np.sum(x, dtype=dtype))


def test_half_precision_accumulates_in_float32(mode):
    def totals(x):
        bins = un.scatter_add(un.zeros((1, 2), x.dtype), np.zeros(len(x), int), x)
        return un.sum(x, 0), un.mean(x * 64, 0) * 64, x[:, 0] @ x, bins[0]

    # In float16, 2048 + 1 is 2048, and 4096 * 64 is infinite.
    for total in mode(totals)(un.ones((4096, 2), un.float16)):
        assert_same(total, np.full(2, 4096, "float16"))


def test_matmul_of_any_shapes_and_dtypes(mode):
    pairs = hnp.mutually_broadcastable_shapes(
        signature=np.matmul.signature, max_dims=2, min_side=0, max_side=3
    )
    # A product of large integers in floats would depend on the order of summation.
    dtypes = st.sampled_from(["float32", "int8", "bool", "uint8", "float64"])

    @for_examples(host=40, xla=5)
    def _(draw):
        a, b = (draw(arrays(draw(dtypes), shape)) for shape in draw(pairs).input_shapes)
        assert_same(mode(un.matmul)(*tensors(a, b)), a @ b)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((3,), (3,)),
        ((3,), (2, 3, 4)),
        ((2, 4, 3), (3,)),
        ((2, 1, 2, 3), (3, 3, 1)),
        ((2, 0), (0, 3)),
    ],
    ids=str,
)
def test_matmul_of_vectors_batches_and_empties(mode, left, right):
    a, b = numbered(left), numbered(right)
    assert_same(mode(lambda b: a @ b)(un.asarray(b)), a @ b)
