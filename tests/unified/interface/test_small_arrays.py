"""Small arrays skip NumPy's own search for a loop. The bits must be NumPy's all the same."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import unified as un

DTYPES = st.sampled_from([np.float64, np.float32, np.int64, np.bool_, np.int32, np.float16])
VIEWS = st.sampled_from([lambda x: x, lambda x: x.T, lambda x: x[::-1] if x.ndim else x])
BINARY = "add", "multiply", "maximum", "minimum", "less", "equal", "logical_and"
UNARY = "abs", "isnan", "isinf", "logical_not"


def assert_same(found, expected):
    np.testing.assert_array_equal(found.numpy(), expected, strict=True)


@settings(max_examples=300)
@given(st.data(), DTYPES, st.sampled_from(BINARY), VIEWS)
def test_two_operands(data, dtype, name, view):
    shape = data.draw(arrays.array_shapes(min_dims=0, min_side=0, max_side=6))
    x = data.draw(arrays.arrays(dtype, shape))
    y = data.draw(arrays.arrays(dtype, arrays.broadcastable_shapes(view(x).shape, min_side=0)))
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(view(x), y), getattr(np, name)(y, view(x))
    a, b = view(un.asarray(x)), un.asarray(y)
    assert_same(getattr(un, name)(a, b), expected[0])
    assert_same(getattr(un, name)(b, a), expected[1])


@settings(max_examples=100)
@given(arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0)), st.sampled_from(UNARY), VIEWS)
def test_one_operand(x, name, view):
    assert_same(getattr(un, name)(view(un.asarray(x))), getattr(np, name)(view(x)))


@pytest.mark.parametrize("name", ["exp", "log", "sin", "tanh", "sqrt", "expm1", "log1p", "sign"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions(name, dtype):
    x = np.array([*np.linspace(-9, 9, 37), np.inf, -np.inf, np.nan, 1e-30], dtype)
    for part in (x, x[:-3], x[20:30], x[5, ...]):
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(part)
        assert_same(getattr(un, name)(un.asarray(part)), expected)


@settings(max_examples=300)
@given(st.data(), st.sampled_from(["sum", "prod", "max", "min"]), st.booleans())
def test_reductions(data, name, keepdims):
    dtype = data.draw(st.sampled_from([np.float64, np.float32, np.int64]))
    shape = data.draw(arrays.array_shapes(max_dims=4, max_side=4))
    exact = st.sampled_from([-1, 0, 1, 1, 2] + [np.nan, np.inf] * (dtype != np.int64))
    x = data.draw(arrays.arrays(dtype, shape, elements=exact))
    options = {"axis": data.draw(arrays.valid_tuple_axes(x.ndim)), "keepdims": keepdims}
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x, **options)
    assert_same(getattr(un, name)(un.asarray(x), **options), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(128, 10), (3, 700), (60, 5, 100), (9000,), (200, 300)])
def test_sizes_at_which_other_threads_run(dtype, shape):
    x = np.random.default_rng(0).normal(size=shape).astype(dtype)
    a = un.asarray(x)
    assert_same(a - a[0], x - x[0])
    assert_same(a[..., :1] * a, x[..., :1] * x)
    assert_same(un.exp(a[..., 1:]), np.exp(x[..., 1:]))
    assert_same(un.sum(a), x.sum())
    for axis in range(x.ndim):
        assert_same(un.sum(a, axis=axis), x.sum(axis))
        assert_same(un.max(a, axis=axis), x.max(axis))


@pytest.mark.parametrize("step", [1, 3, -2])
def test_a_reduction_of_a_stepped_vector(step):
    x = np.random.default_rng(0).normal(size=100)
    assert_same(un.sum(un.asarray(x)[::step]), x[::step].sum())
    assert_same(un.min(un.asarray(x)[::step]), x[::step].min())


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int8])
def test_a_quick_ufunc_gives_what_the_ufunc_does(dtype):
    subtract, x = un.extend.quick_ufunc(np.subtract), np.arange(12, dtype=dtype).reshape(3, 4)
    for a, b in [(x, 1), (0.1, x), (x, x[:, :1]), (x.T, x[0, :3]), (x[0, 0], x), (x, np.ones(4))]:
        np.testing.assert_array_equal(subtract(a, b), a - b, strict=True)
    expected = x - x[:, 1:2]
    assert subtract(x, x[:, 1:2], out=x) is x
    np.testing.assert_array_equal(x, expected)
    found = un.extend.quick_ufunc(np.maximum).reduce(x, (1,), keepdims=True)
    np.testing.assert_array_equal(found, x.max(1, keepdims=True), strict=True)
    with pytest.raises(TypeError):
        un.extend.quick_ufunc(np.divide)(x, x + 9, out=np.zeros((3, 4), int))


def test_an_error_of_the_inner_loop_is_raised():
    with pytest.raises(ValueError, match="negative"):
        un.extend.quick_ufunc(np.power)(np.array([2, 3]), np.array([1, -1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.bool_])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (1, 7, 1), (5, 1, 6), (3, 4, 1), (130, 64, 9)])
def test_products_of_matrices(dtype, sizes):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(0, 9, shape).astype(dtype) for shape in (sizes[:2], sizes[1:]))
    for view in (lambda m: m, lambda m: m.T.copy().T, lambda m: m[::-1, ::-1]):
        a, b = (un.from_dlpack(view(m), copy=False) for m in (x, y))
        assert_same(a @ b, a.numpy() @ b.numpy())
        assert_same(a.T @ a, a.numpy().T @ a.numpy())


def test_an_overflow_leaves_no_warning_for_numpy_to_find():
    assert un.exp(un.asarray([1000.0])).tolist() == [np.inf]
    with np.errstate(all="raise"):
        assert np.add(np.ones(2), 1.0).tolist() == [2, 2]
