"""Which dtype a mix of tensors, arrays and scalars gives, against NumPy 2."""

import operator
from itertools import product

import numpy as np
import pytest
from hypothesis import strategies as st

import unified as un
from tests.unified.ops.support import DTYPES, arrays, assert_same, for_examples, quietly, tensors

COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
OPERATORS = [
    *[operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod],
    *[operator.and_, operator.or_, operator.xor, *COMPARISONS],
]
PYTHON_SCALARS = st.sampled_from([0.1, 3, True, -1, 300, -2.5, 0, 2**63])


def check_like_numpy(actual, expected):
    """Both are thunks. Where NumPy refuses, we raise the error that its users would catch."""
    try:
        wanted = quietly(expected)
    except (TypeError, OverflowError) as error:
        with pytest.raises(un.DTypeError if isinstance(error, TypeError) else un.DomainError):
            actual()
    else:
        assert_same(actual(), wanted)


def test_two_tensors_of_any_dtypes(mode):
    @for_examples(host=60, xla=10)
    def _(draw):
        op = draw(st.sampled_from(OPERATORS))
        x, y = (draw(arrays(draw(st.sampled_from(DTYPES)), n)) for n in (3, (2, 1)))
        check_like_numpy(lambda: mode(lambda x, y: op(x, y))(*tensors(x, y)), lambda: op(x, y))


@pytest.mark.parametrize("reflected", [False, True])
def test_a_tensor_with_a_scalar_or_an_array(mode, reflected):
    @for_examples(host=60, xla=8)
    def _(draw):
        op = draw(st.sampled_from(OPERATORS))
        x = draw(arrays(draw(st.sampled_from(DTYPES)), 3))
        strong = arrays(draw(st.sampled_from(DTYPES)), ())
        other = draw(PYTHON_SCALARS | strong.map(lambda array: array[()]) | strong)

        def combine(x, other):
            return op(other, x) if reflected else op(x, other)

        check_like_numpy(lambda: mode(combine)(un.asarray(x), other), lambda: combine(x, other))


def test_result_type():
    for pair in product([*map(np.dtype, DTYPES), True, 1, 1.0, np.float64(1)], repeat=2):
        assert un.result_type(*pair) == np.result_type(*pair), pair


@pytest.mark.parametrize(
    "fn",
    [
        pytest.param(lambda xp, s, x: xp.add(s, s), id="alone"),
        pytest.param(lambda xp, s, x: (1 - s) ** 2 * x, id="after Python arithmetic"),
        pytest.param(lambda xp, s, x: xp.abs(s) * x, id="after an op"),
        pytest.param(lambda xp, s, x: np.float64(2) * s * x, id="after a NumPy scalar"),
        pytest.param(lambda xp, s, x: xp.where(x > 1, x, s), id="where"),
        pytest.param(lambda xp, s, x: xp.clip(x, s, 1.5), id="bound of clip"),
        pytest.param(lambda xp, s, x: xp.clip(s, x - 1, x), id="clipped"),
        pytest.param(lambda xp, s, x: xp.stack([s, x[0]]), id="stack"),
        pytest.param(lambda xp, s, x: xp.full(2, s) * x, id="full"),
        pytest.param(lambda xp, s, x: s**x, id="base"),
    ],
)
def test_a_python_float_argument_is_weak_where_numpy_has_it_so(mode, fn):
    x = np.array([1, 2], "float32")
    assert_same(mode(lambda s, x: fn(un, s, x))(0.25, un.asarray(x)), fn(np, 0.25, x))


@pytest.mark.parametrize(
    ("dtype", "number"), [("uint8", -1), ("int8", 128), ("int64", 2**63), ("uint64", 2**64)]
)
def test_integers_compare_with_python_ints_that_they_cannot_hold(mode, dtype, number):
    x = np.array([np.iinfo(dtype).min, 1, np.iinfo(dtype).max], dtype)
    actual = mode(lambda x: [op(x, number) for op in COMPARISONS])(un.asarray(x))
    for op, result in zip(COMPARISONS, actual, strict=True):
        assert_same(result, [op(n, number) for n in x.tolist()], label=op)


def test_int64_compares_exactly_with_uint64(mode):
    signed = np.array([[-(2**63)], [-1], [0], [2**53 + 1], [2**63 - 1]], "int64")
    unsigned = np.array([0, 2**53, 2**63 - 1, 2**63, 2**64 - 1], "uint64")

    def compare(x, y):
        return [op(x, y) for op in COMPARISONS] + [y < x, y == x]

    exact = compare(signed.astype(object), unsigned.astype(object))
    for actual, expected in zip(mode(compare)(*tensors(signed, unsigned)), exact, strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("op", [operator.iadd, operator.imul, operator.itruediv, operator.ior])
@pytest.mark.parametrize("dtypes", [("float32", "float64"), ("int8", "int64"), ("uint8", "int8")])
def test_an_update_in_place_keeps_the_dtype_or_refuses(mode, op, dtypes):
    x, y = np.array([100, 3], dtypes[0]), np.array([100, 7], dtypes[1])
    check_like_numpy(lambda: mode(lambda x, y: op(x, y))(*tensors(x, y)), lambda: op(x.copy(), y))
