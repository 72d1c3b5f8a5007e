"""Places where plain XLA differs from NumPy, and no backend of ours may."""

import jax
import numpy as np
import pytest

import unified as un
from tests.unified.ops.support import assert_same, quietly, tensors


def test_64_bits_are_real_and_jax_keeps_its_setting(mode):
    before = jax.config.jax_enable_x64
    small, large = mode(lambda x, n: (x + 2.0**-50, n + 1))(*tensors(1.0, 2**62))
    assert_same(small, 1 + 2.0**-50)
    assert_same(large, 2**62 + 1)
    assert jax.config.jax_enable_x64 == before


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_survives_long_reductions(mode, dtype):
    def reduce(xp, x):
        relu = un.nn.relu(x) if xp is un else np.maximum(x, 0)
        sums = [xp.sum(y, 1) for y in (xp.maximum(x, 0), xp.minimum(0, x), xp.clip(x, 0, 1), relu)]
        return [xp.max(x), xp.max(x, 1), xp.min(x, 1), xp.argmax(x, 1), xp.argmin(x, 1), *sums]

    x = np.ones((4, 8192), dtype)
    x[0, 0] = x[1, 5000] = x[2, -1] = np.nan
    actual = mode(lambda x: reduce(un, x))(un.asarray(x))
    for index, expected in enumerate(reduce(np, x)):
        assert_same(actual[index], expected, label=index)


def test_division_by_a_scalar_is_no_product_with_its_reciprocal(mode):
    def divide(xp, x, divisor):
        return [x / 49, x / divisor, xp.floor(x / 49), x // 49, x % 49, xp.mean(x[:49] * 0 + 1)]

    x = 49.0 * np.arange(1, 65)
    actual = mode(lambda x, divisor: divide(un, x, divisor))(*tensors(x, 49.0))
    for index, expected in enumerate(divide(np, x, 49.0)):
        assert_same(actual[index], expected, label=index)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_normalisers_of_huge_scaled_logits(mode, dtype):
    def normalise(x, scale):
        logits = x * scale
        loss = un.nn.cross_entropy(logits, np.array([1, 0]))
        return un.nn.softmax(logits), un.nn.log_softmax(logits), un.nn.logsumexp(logits, 1), loss

    x = np.array([[1.1e25, 3.7e25], [-1.3e25, -7.9e25]], dtype)
    peak = (x * 0.37).max(1)
    softmax, log_softmax, logsumexp, loss = mode(normalise)(un.asarray(x), 0.37)
    assert_same(softmax, np.array([[0, 1], [1, 0]], dtype))
    assert_same(log_softmax, x * 0.37 - peak[:, None], ulps=4)
    assert_same(logsumexp, peak, ulps=1)
    assert_same(loss, np.zeros(2, dtype))


@pytest.mark.parametrize("dtype", ["int32", "uint8"])
def test_an_integer_over_zero_is_zero(mode, dtype):
    results = mode(lambda x, y: (x // y, x % y, x // 0))(
        *tensors(*np.array([[7, 0], [0, 0]], dtype))
    )
    for result in results:
        assert_same(result, np.zeros(2, dtype))


@pytest.mark.parametrize("dtype", ["uint8", "uint64"])
def test_integer_powers_use_every_bit_of_the_exponent(mode, dtype):
    bases, exponents = [0, 2, 3, 255], [0, 63, 64, 65, 200, np.iinfo(dtype).max]
    expected = [[pow(b, e, np.iinfo(dtype).max + 1) for e in exponents] for b in bases]
    actual = mode(un.pow)(un.asarray(bases, dtype)[:, None], un.asarray(exponents, dtype))
    assert_same(actual, np.array(expected, dtype))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_floats_wrap_into_narrow_integers(mode, dtype):
    x = np.array([-70000.5, -129.9, -1.5, 0.9, 128.0, 300.7, 70000.0])
    assert_same(mode(lambda x: x.astype(dtype))(un.asarray(x)), x.astype(int).astype(dtype))


@pytest.mark.parametrize(("wide", "narrow"), [("float64", "float32"), ("float32", "float16")])
def test_a_round_trip_through_a_narrow_float_rounds(mode, wide, narrow):
    x = np.array([0.1, np.finfo(wide).max], wide)
    actual = mode(lambda x: x.astype(narrow).astype(wide))(un.asarray(x))
    assert_same(actual, quietly(x.astype, narrow).astype(wide))


def test_promotion_is_numpys(mode):
    def promote(xp, n, x, small):
        return [n + x, n / n, xp.mean(n), xp.sqrt(n), small > -1, xp.sum(small), small * 0.5]

    args = np.array([2**24 + 1, 4], "int32"), np.ones(2, "float32"), np.array([200, 255], "uint8")
    actual = mode(lambda *args: promote(un, *args))(*tensors(*args))
    for index, expected in enumerate(promote(np, *args)):
        assert_same(actual[index], expected, label=index)


def write(x, index):
    x[index] = 0


def discard(x, index):
    x[index]
    return x


@pytest.mark.parametrize(
    "fn", [lambda x, i: x[i], write, discard, lambda x, i: un.scatter_add(x, i, 1)]
)
def test_a_bad_index_is_neither_clamped_nor_dropped_nor_wrapped(mode, fn):
    x, run = un.asarray([1.0, 2.0, 3.0]), mode(fn)
    for bad in (3, -4, 2**32 + 1, -(2**63), 2**64 - 1):
        index = un.asarray([0, bad], un.uint64 if bad >= 2**63 else un.int64)
        with pytest.raises(un.BoundsError, match=f"index {bad} "):
            run(x, index)
        assert_same(x, [1.0, 2.0, 3.0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_logarithm_is_exact_at_the_powers_of_its_base(mode, dtype):
    exponents = np.arange(-30, 31)
    twos, tens = 2.0**exponents, np.array([float(f"1e{n}") for n in exponents])
    found = mode(lambda a, b: (un.log2(a), un.log10(b)))(twos.astype(dtype), tens.astype(dtype))
    assert found[0].tolist() == exponents.tolist()
    # With AVX-512, NumPy's own is not exact in float32. Only the two compilers have their own.
    is_own = found[1].backend == "jax" or (found[1].backend == "graph" and mode is un.function)
    expected = exponents if is_own else np.log10(tens.astype(dtype))
    assert found[1].tolist()[30:41] == expected.tolist()[30:41]  # those that float32 holds


def test_exponentials_and_powers_are_not_merged(mode):
    def fn(x):
        return un.exp(x) * un.exp(-x), un.exp(x) ** 0.001, un.log2(un.exp(x))

    np.testing.assert_array_equal(mode(fn)(np.array(1000.0)), [np.nan, np.inf, np.inf])


def test_extreme_constants_are_not_multiplied_together(mode):
    def fn(x, y):
        return x * 1e-200 * 1e-200 * 1e300, y * 1e200 * 1e200 * 1e-300

    np.testing.assert_allclose(mode(fn)(np.array(1e200), np.array(1e-200)), [1e100, 1e-100])


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("float32", 1e15), ("float32", 1e-14), ("float64", 1e150), ("complex128", 1e-170)],
)
def test_the_eigenvalues_of_a_very_large_or_small_matrix(mode, dtype, scale):
    found = mode(un.linalg.eigvals)((np.array([[2, 1], [1, 3]]) * scale).astype(dtype))
    expected = (5 + np.array([-1, 1]) * 5**0.5) / 2 * scale
    np.testing.assert_allclose(np.sort(found.numpy()), expected, rtol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["log", "log1p", "log2", "log10", "tan", "tanh"])
def test_a_complex_function_is_accurate_over_the_plane(backend, name):
    a, b = np.random.default_rng(0).normal(size=(2, 20_000))
    z = a + 1j * b
    expected = getattr(np, name)(z.astype(np.clongdouble))
    assert np.max(abs(getattr(un, name)(z).numpy() / expected - 1)) < 8 * np.finfo(float).eps
