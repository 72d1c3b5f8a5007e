"""Making and converting tensors, against NumPy."""

import numpy as np
import pytest
from hypothesis import strategies as st

import unified as un
from tests.unified.ops.support import DTYPES, INTEGERS, arrays, assert_same, for_examples, shapes

QUARTERS = st.integers(-20, 20).map(lambda n: n / 4)


def check(mode, fn, **tolerance):
    assert_same(mode(lambda: fn(un))(), fn(np), **tolerance)


@pytest.mark.parametrize("like", [False, True])
def test_filled_tensors(mode, like):
    @for_examples(xla=5)
    def _(draw):
        name, shape = draw(st.sampled_from(["full", "zeros", "ones"])), draw(shapes())
        dtype = draw(st.none() | st.sampled_from(DTYPES))
        fill = [draw(st.sampled_from([2.5, 7, True, np.float32(3)]))] if name == "full" else []
        first = np.zeros(shape, draw(st.sampled_from(DTYPES))) if like else shape
        check(mode, lambda xp: getattr(xp, name + "_like" * like)(first, *fill, dtype=dtype))


def test_empty_has_the_shape_and_dtype_asked_for(mode):
    plain, like = mode(lambda x: (un.empty([2, 0]), un.empty_like(x)))(un.ones(3, un.int8))
    assert (plain.shape, plain.dtype, like.shape, like.dtype) == ((2, 0), "float64", (3,), "int8")


def test_arange(mode):
    numbers = st.integers(-6, 6) | QUARTERS

    @for_examples(xla=5)
    def _(draw):
        args = [draw(numbers), draw(numbers), draw(numbers.filter(bool))][: draw(st.integers(1, 3))]
        dtype = draw(st.sampled_from([None, "float32", "int32"]))
        check(mode, lambda xp: xp.arange(*args, dtype=dtype))


def test_linspace(mode):
    ends = QUARTERS | st.integers(-5, 5) | QUARTERS.map(np.float32) | arrays("float64", 2)

    @for_examples(xla=4)
    def _(draw):
        args = draw(ends), draw(ends), draw(st.sampled_from([7, 2, 1, 0]))
        endpoint = draw(st.booleans())
        check(mode, lambda xp: xp.linspace(*args, endpoint=endpoint), ulps=2, floor=5)


def test_linspace_of_integers_rounds_down_as_numpy_does(mode):
    actual = mode(lambda start, stop: un.linspace(start, stop, 7, dtype=un.int64))(-1.0, 1.0)
    assert_same(actual, np.array([-1, -1, -1, 0, 0, 0, 1]))


def test_eye(mode):
    @for_examples(xla=3)
    def _(draw):
        sizes = draw(st.lists(st.sampled_from([3, 2, 1, 0]), min_size=1, max_size=2))
        k, dtype = draw(st.integers(-4, 4)), draw(st.sampled_from([None, "bool", "int8"]))
        check(mode, lambda xp: xp.eye(*sizes, k=k, dtype=dtype))


@pytest.mark.parametrize(
    "value",
    [
        1.5,
        2,
        True,
        2**63,
        [],
        [[1, 2.5]],
        (True, 2),
        np.float32(1),
        np.arange(3, dtype=">i2")[::-1],
    ],
    ids=repr,
)
def test_asarray_infers_numpys_dtype(mode, value):
    expected = np.asarray(value)
    actual = mode(lambda: un.asarray(value))()
    assert_same(actual, expected.astype(expected.dtype.newbyteorder("=")))


def test_asarray_of_nested_tensors(mode):
    def nest(xp, x):
        return xp.asarray([[x[1], 3], x])

    x = np.array([1, 2], "float32")
    assert_same(mode(lambda x: nest(un, x))(un.asarray(x)), nest(np, x))


def test_astype_wraps_integers(mode):
    @for_examples()
    def _(draw):
        x = draw(arrays(draw(st.sampled_from(INTEGERS)), 3))
        dtype = draw(st.sampled_from([*INTEGERS, "bool", "float32", "float64"]))
        assert_same(mode(lambda x: x.astype(dtype))(un.asarray(x)), x.astype(dtype))


def test_a_diagonal_beyond_any_integer_is_outside_the_matrix():
    assert un.eye(2, k=2**63).tolist() == [[0, 0], [0, 0]]
