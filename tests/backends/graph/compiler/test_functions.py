"""The compiler's math functions, against wider floats, mpmath, NumPy and SciPy."""

import ctypes
from functools import cache

import mpmath
import numpy as np
import pytest
from scipy import special

from unified.backends.graph.compiler.llvm import machine
from unified.backends.graph.compiler.llvm.assembly import I64, POINTER, VOID, Function, type_of
from unified.backends.graph.compiler.llvm.functions import FUNCTIONS

BINARY = ("pow", "atan2", "hypot")
SPECIAL = {
    "erf": mpmath.erf,
    "erfc": mpmath.erfc,
    "erfinv": mpmath.erfinv,
    "log_ndtr": lambda x: mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-mpmath.ncdf(-x)),
    "gammaln": lambda x: mpmath.loggamma(x).real,
    "digamma": mpmath.digamma,
}
ELEMENTARY = [op for op in FUNCTIONS if op not in SPECIAL]
# The greatest error, in units in the last place.
ULPS = dict.fromkeys(FUNCTIONS, 1.75) | {"tanh": 2.6, "tanh_slope": 3.5, "erf": 3, "erfc": 4}
ULPS |= {"erfinv": 4, "log_ndtr": 5, "gammaln": 6, "digamma": 6}

each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])
needs_fma = pytest.mark.skipif(not machine.processor().has_fma, reason="it would test libm")


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"), mpmath.workdps(30):
        yield


@cache
def compiled(op, dtype, lanes, processor):
    type, arity = type_of(np.dtype(dtype), lanes), 2 if op in BINARY else 1
    function = Function("apply", VOID, [I64, *[POINTER] * (arity + 1)])
    size, output, *inputs = function.parameters
    with function.loop(0, size, lanes) as index:
        result = FUNCTIONS[op](*(x.at(index, type.element).load(type) for x in inputs))
        output.at(index, type.element).store(result)
    function.leave()
    return machine.Code([function])


def run(op, *inputs, lanes=4):
    size, dtype = len(inputs[0]), inputs[0].dtype
    code = compiled(op, dtype.type, lanes, machine.processor())
    inputs = [np.resize(x, size + -size % lanes) for x in inputs]
    output = np.empty_like(inputs[0])
    signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * (len(inputs) + 1))
    signature(code.address("apply"))(len(output), *(x.ctypes.data for x in (output, *inputs)))
    return output[:size]


def reference(op, *inputs):
    """Return NumPy's result in long doubles, or SciPy's in doubles."""
    if op in SPECIAL:
        return getattr(special, op)(inputs[0].astype(np.float64))
    wide = [x.astype(np.longdouble) for x in inputs]
    return (1 / np.cosh(*wide)) ** 2 if op == "tanh_slope" else getattr(np, op)(*wide)


def numbers(dtype, count, seed=0):
    """Return `count` numbers from each of the ranges in which something may go wrong."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    limits = np.log([info.smallest_subnormal, info.max], dtype=np.float64)
    sizes = [
        *(rng.uniform(0, top, count) for top in (1, 3, 10, 40, 1e5)),
        np.exp(rng.uniform(*limits, count)),
        np.exp(rng.uniform(-30, 30, count)),
        1 + rng.choice([-1, 1], count) * np.exp(rng.uniform(-37, 0, count)),
        rng.uniform(limits[1] - 5, 2 - limits[0], count),  # where exp over- and underflows
        rng.uniform(limits[1] - 5, 2 - limits[0], count) / 2,
        rng.integers(1, 80_000, count) * (np.pi / 2),
    ]
    return (np.concatenate(sizes) * rng.choice([-1, 1], count * len(sizes))).astype(dtype)


def samples(op, dtype, count):
    x = numbers(dtype, count)
    if op not in BINARY:
        return [x]
    y, rng = numbers(dtype, count, seed=1), np.random.default_rng(2)
    far = rng.uniform(-1.2, 1.05, len(x)) * np.log(np.finfo(dtype).max) / np.log(abs(x))
    others = [y, rng.permutation(y), y.round(), far.astype(dtype)]
    return [np.concatenate([x, x, x, abs(x)]), np.concatenate(others)]


def edges(op, dtype):
    info = np.finfo(dtype)
    whole = 2.0**info.nmant
    sizes = [0, 0.5, 1, 2, 3, whole / 2 + 0.5, whole + 1, 2 * whole, np.inf, np.nan]
    sizes += [info.smallest_subnormal, info.tiny, info.eps, info.max / 2, info.max]
    for threshold in np.log([info.max, info.tiny]):
        sizes += [np.nextafter(threshold, 0), threshold, np.nextafter(threshold, 2 * threshold)]
    x = np.array([*sizes, *np.negative(sizes)], dtype)
    return [np.repeat(x, len(x)), np.tile(x, len(x))] if op in BINARY else [x]


def assert_within(ulps, actual, expected, inputs):
    rounded = expected.astype(actual.dtype)
    gap = np.spacing(np.minimum(abs(rounded), 0.75 * np.finfo(actual.dtype).max))
    is_same = (actual == rounded) | np.isnan(actual) & np.isnan(rounded)
    is_wrong = ~is_same & ~((abs(actual - expected) / gap <= ulps) & np.isfinite(rounded))
    assert not is_wrong.any(), [x[is_wrong][:3] for x in (*inputs, actual, rounded)]


def condition(op, x, value):
    """Return how many times the usual error the method of a special function may make."""
    x, value = x.astype(np.float64), abs(value.astype(np.float64))
    if op == "log_ndtr":  # it rounds x^2
        return np.clip(x, 1, 40) ** 2
    if op == "digamma":  # below 0, two terms cancel
        return np.where(x < 0, np.fmax(2 * (1 + abs(special.digamma(1 - x))) / value, 1), 1)
    return np.ones_like(x)


@needs_fma
@each_float
@pytest.mark.parametrize("op", ELEMENTARY)
def test_elementary_functions_are_accurate(op, dtype):
    inputs = samples(op, dtype, 300 if op in BINARY else 2000)
    # Where a long double is just a double, the reference has an error of its own.
    spare = 2 * (np.finfo(np.longdouble).eps == np.finfo(dtype).eps)
    assert_within(ULPS[op] + spare, run(op, *inputs), reference(op, *inputs), inputs)


@needs_fma
@each_float
@pytest.mark.parametrize("op", SPECIAL)
def test_special_functions_are_accurate(op, dtype):
    x = numbers(dtype, 30)
    x = x[np.isfinite(reference(op, x)) & (abs(x) < 1e6)]
    if op == "erfc" and dtype == np.float64:  # it rounds x^2, which is exact for these
        x = x.astype(np.float32).astype(dtype)
    exact = [SPECIAL[op](mpmath.mpf(float(v))) for v in x]
    expected = np.array([np.longdouble(float(v)) + float(v - float(v)) for v in exact])
    assert_within(ULPS[op] * condition(op, x, expected), run(op, x), expected, [x])


def test_erfc_follows_scipy_in_the_tail():
    x = np.linspace(1, 26.5, 1000)
    np.testing.assert_allclose(run("erfc", x), special.erfc(x), rtol=8 * np.finfo(x.dtype).eps)


@each_float
@pytest.mark.parametrize("op", FUNCTIONS)
def test_special_values(op, dtype):
    inputs = edges(op, dtype)
    actual, expected = run(op, *inputs), reference(op, *inputs)
    assert_within(16 if op in SPECIAL else ULPS[op] + 1, actual, expected, inputs)
    if op not in ("erfinv", "log_ndtr"):  # SciPy's signs mean nothing there
        is_zero = expected == 0
        np.testing.assert_array_equal(np.signbit(actual[is_zero]), np.signbit(expected[is_zero]))


@each_float
@pytest.mark.parametrize("op", FUNCTIONS)
def test_a_lane_depends_on_no_other(op, dtype):
    inputs = [*map(np.concatenate, zip(samples(op, dtype, 40), edges(op, dtype), strict=True))]
    order = np.random.default_rng(0).permutation(len(inputs[0]))
    together = run(op, *inputs)[order]
    for lanes in (1, 2, 8, 16, 32) if op in ("exp", "log", "pow") else (1,):
        shuffled = run(op, *(x[order] for x in inputs), lanes=lanes)
        np.testing.assert_array_equal(shuffled, together)


@each_float
@pytest.mark.parametrize("op", FUNCTIONS)
def test_without_fused_multiply_add(op, dtype, monkeypatch):
    inputs = [*map(np.concatenate, zip(samples(op, dtype, 100), edges(op, dtype), strict=True))]
    expected = run(op, *inputs)
    plain = machine.processor()._replace(has_fma=False)
    monkeypatch.setattr(machine, "processor", lambda: plain)
    assert_within(8 * condition(op, inputs[0], expected), run(op, *inputs), expected, inputs)


@each_float
def test_exact_results(dtype):
    def check(op, expected, *inputs):
        actual = run(op, *(np.array(x, dtype).ravel() for x in np.broadcast_arrays(*inputs)))
        np.testing.assert_array_equal(actual, np.array(expected, dtype).ravel())

    info = np.finfo(dtype)
    for op in ("exp", "cos", "cosh", "tanh_slope", "erfc"):
        check(op, 1, 0)
    check("sin", 1, np.pi / 2)
    check("gammaln", [0, 0], [1, 2])
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    check("log2", exponents, np.ldexp(1.0, exponents))
    check("pow", np.ldexp(1.0, exponents), 2, exponents)
    check("log10", range(-30, 31), [float(f"1e{n}") for n in range(-30, 31)])
    check("hypot", [5, 13, 17], [3, 5, 8], [4, 12, 15])
    powers = [(x, n, x**n) for x in range(-300, 300) for n in range(34)]
    x, n, power = zip(*(row for row in powers if abs(row[2]) < 2 ** (info.nmant + 1)), strict=True)
    check("pow", power, x, n)
    check("pow", np.arange(4000), np.arange(4000) ** 2, 0.5)


@each_float
@pytest.mark.parametrize("op", ["tanh", "tanh_slope", "erf", "sin", "cos"])
def test_never_beyond_one(op, dtype):
    x = np.concatenate([np.linspace(0, 25, 100_000), np.geomspace(1e-10, 1, 10_000)])
    assert abs(run(op, x.astype(dtype))).max() <= 1
