"""The default float decides only what no argument and no operand does."""

import threading

import numpy as np
import pytest

import unified as un

COUNTS, SINGLES, DOUBLES = np.arange(1, 4), np.float32([1, 2, 3]), np.array([0.1, 0.2, 0.3])

# Each takes a namespace. NumPy's gives float64 or complex128 for all of them.
UNDECIDED = {
    "zeros": lambda xp: xp.zeros(2),
    "full": lambda xp: xp.full(2, 0.1),
    "eye": lambda xp: xp.eye(2),
    "arange": lambda xp: xp.arange(0.0, 1.0, 0.25),
    "linspace": lambda xp: xp.linspace(0, 1, 3),
    "a list": lambda xp: xp.asarray([[0.1, 2]]),
    "a complex number": lambda xp: xp.asarray(0.1j),
    "numbers": lambda xp: xp.add(0.1, 2),
    "where": lambda xp: xp.where(xp.asarray(COUNTS) > 1, 0.1, 0),
    "division": lambda xp: xp.asarray(COUNTS) / 3,
    "integers and a number": lambda xp: xp.asarray(COUNTS) * 0.1,
    "integers and float32": lambda xp: xp.asarray(COUNTS) * xp.asarray(SINGLES),
    "exp": lambda xp: xp.exp(COUNTS),
    "mean": lambda xp: xp.mean(COUNTS),
    "std": lambda xp: xp.std(COUNTS),
    "norm": lambda xp: xp.linalg.vector_norm(COUNTS),
    "solve": lambda xp: xp.linalg.solve(np.diag(COUNTS), COUNTS),
    "fft": lambda xp: xp.fft.fft(COUNTS),
    "fftfreq": lambda xp: xp.fft.fftfreq(3),
}


@pytest.mark.parametrize("make", UNDECIDED.values(), ids=UNDECIDED)
def test_a_block_decides_and_leaves_nothing_behind(backend, make):
    wide, compiled = np.asarray(make(np)), un.function(lambda: make(un))
    narrow = wide.astype(np.complex64 if wide.dtype.kind == "c" else np.float32)
    for _ in range(2):
        for run in [lambda: make(un), compiled] * 4:  # so that plans and quick calls are made
            with un.default_float("float32"):
                np.testing.assert_allclose(run().numpy(), narrow, rtol=1e-6, strict=True)
            np.testing.assert_allclose(run().numpy(), wide, rtol=1e-14, strict=True)


@un.default_float(un.float32)
def test_arrays_and_stated_dtypes_stay(backend):
    kept = [
        un.asarray(DOUBLES),
        un.asarray([np.float64(0.1), 0.2, 0.3]),
        un.asarray([0.1, 0.2, 0.3], float),
        un.asarray(DOUBLES) * un.ones(3, int),
    ]
    for x in kept:
        np.testing.assert_array_equal(x.numpy(), DOUBLES, strict=True)
    assert un.arange(3).dtype == un.int64
    assert un.result_type(un.int64, 0.5) == un.float32
    assert not un.can_cast(un.int64, un.float32)


@un.default_float("float32")
def test_a_traced_float_acts_as_the_python_float_does(backend):
    def mixed(rate):
        total = un.scan(lambda total, x: (total + x, None), 0.1, un.asarray(DOUBLES))[0]
        return un.asarray(DOUBLES) * (rate / 3), un.asarray(rate), un.sin(rate), total

    expected = DOUBLES * (0.1 / 3), np.float32(0.1), np.sin(np.float32(0.1)), np.float64(0.7)
    for run in [mixed, un.function(mixed)] * 3:
        for found, wanted in zip(run(0.1), expected, strict=True):
            tolerance = 2 * np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(found.numpy(), wanted, rtol=tolerance, strict=True)
    assert un.grad(un.sin)(0.5).dtype == un.float32


def test_blocks_nest_and_hold_for_one_thread():
    seen = []
    with un.default_float("float32"):
        thread = threading.Thread(target=lambda: seen.append(un.ones(()).dtype))
        thread.start()
        thread.join()
        with un.default_float(float):
            seen.append(un.ones(()).dtype)
        seen.append(un.__array_namespace_info__().default_dtypes()["complex floating"])
    assert seen == [un.float64, un.float64, un.complex64]


def test_a_backend_without_float64_starts_in_float32():
    class Narrow(type(un.get_backend("numpy"))):
        dtypes = un.get_backend("numpy").dtypes - {un.float64, un.complex128}

    scale = un.function(lambda x, rate: (un.ones(2) * x, un.asarray(rate * 2)))
    scale(un.asarray(SINGLES[:2]), 0.5)
    with un.backend(Narrow()):
        for _ in range(3):
            assert {x.dtype for x in scale(un.asarray([1.0, 2.0]), 0.5)} == {un.float32}


@pytest.mark.parametrize("dtype", ["float16", int, "single precision"])
def test_any_other_dtype_is_refused(dtype):
    with pytest.raises(un.DTypeError, match="default_float"):
        un.default_float(dtype)
