"""Fourier transforms against NumPy, and their gradients against the matrix of the transform."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

import unified as un
from tests.unified.ops.support import DTYPES, assert_same

ALONG_ONE = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
ALONG_SEVERAL = ["fftn", "ifftn", "rfftn", "irfftn"]
OF_REALS = ["rfft", "ihfft", "rfftn"]
NORMS = ["backward", "ortho", "forward", None]


def noise(shape, is_complex, seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return real + 1j * imag if is_complex else real


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.numpy(), expected, 0, 1e-12, strict=True)


def check(name, x, mode=lambda fn: fn, **options):
    """The transform is linear over the reals, so its values on a basis give the gradient."""

    def reference(x):
        return getattr(np.fft, name)(x, **options)

    expected = reference(x)
    w = noise(expected.shape, np.iscomplexobj(expected), seed=1)
    gradient = np.zeros_like(x)
    for index, unit in product(np.ndindex(x.shape), (1, 1j) if np.iscomplexobj(x) else (1,)):
        basis = np.zeros_like(x)
        basis[index] = unit
        gradient[index] += unit * np.vdot(w, reference(basis)).real

    def fn(x):
        value, pull_back = un.vjp(lambda x: getattr(un.fft, name)(x, **options), x)
        return value, pull_back(w)[0]

    for actual, wanted in zip(mode(fn)(un.asarray(x)), (expected, gradient), strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("name", ALONG_ONE)
def test_every_length_and_norm(name):
    for size, n, norm in product((2, 5), (None, 1, 2, 3, 4, 7, 10), NORMS):
        for is_complex in {False, name not in OF_REALS}:
            check(name, noise((size, 2), is_complex), n=n, axis=0, norm=norm)


@pytest.mark.parametrize("name", ALONG_SEVERAL)
@pytest.mark.parametrize(
    ("s", "axes"),
    [(None, None), (None, (2, 0)), ((3, 5), (0, -1)), ((-1, -1), (1, 2)), ((4, 2, 3), (1, 0, 1))],
)
def test_several_axes(name, s, axes):
    check(name, noise((2, 3, 4), name not in OF_REALS), s=s, axes=axes, norm="ortho")


@pytest.mark.parametrize(("name", "n"), [("ifft", 4), ("rfft", 4), ("irfft", 4), ("hfft", 7)])
def test_on_every_backend(mode, name, n):
    check(name, noise((5, 2), name not in OF_REALS), mode, n=n, axis=0, norm="ortho")


@pytest.mark.parametrize("name", [*ALONG_ONE, *ALONG_SEVERAL])
def test_dtypes_are_numpys(name):
    for dtype in DTYPES if name in OF_REALS else [*DTYPES, "complex64", "complex128"]:
        x = np.ones((2, 3), dtype)
        assert getattr(un.fft, name)(x).dtype == getattr(np.fft, name)(x).dtype, dtype


def test_lengths_without_axes_are_for_the_last_axes():
    x = noise((2, 3, 4), False)
    assert_close(un.fft.rfftn(x, [4, 3]), np.fft.rfftn(x, [4, 3], [1, 2]))


def test_no_axes_leave_a_tensor_as_it_is():
    x = noise((2, 3), False)
    assert_same(un.fft.fftn(x, axes=()), x)
    assert_same(un.fft.fftshift(x, axes=()), x)
    with pytest.raises(un.ShapeError, match="rfftn: expected an axis"):
        un.fft.rfftn(x, axes=())


def test_irfft_ignores_imaginary_parts_at_both_ends(mode):
    x = np.array([complex(1, np.nan), 2 + 3j, complex(4, np.inf)])
    assert_close(mode(un.fft.irfft)(un.asarray(x)), np.fft.irfft([1, 2 + 3j, 4]))


def test_a_nan_reaches_all_of_its_row_and_no_other(backend):
    x = np.ones((2, 4))
    x[0, 1] = np.nan
    assert_same(un.isnan(un.fft.rfft(x)), [[True] * 3, [False] * 3])


def test_the_second_derivative_of_a_spectrums_energy():
    def energy(x):
        return un.sum(un.abs(un.fft.fft(un.fft.irfft(un.fft.rfft(x), 5))) ** 2)

    x, v = noise((2, 5), False)
    # By Parseval's theorem the energy is 5 * sum(x**2).
    assert_close(un.grad(lambda x: un.sum(un.grad(energy)(x) * v))(x), 10 * v)


def test_a_traced_spacing(mode):
    assert_same(mode(lambda d: un.fft.fftfreq(5, d))(0.1), np.fft.fftfreq(5, 0.1))


def test_shape_rules_take_named_sizes():
    n, table = un.Dim("n"), un.primitives()
    (spectrum,) = table["rfft"].infer(un.TensorSpec(("b", n), un.float32), axis=1, norm="ortho")
    assert spectrum == un.TensorSpec(("b", n // 2 + 1), un.complex64)
    (signal,) = table["irfft"].infer(spectrum, axis=1, norm="ortho", n=n)
    assert signal == un.TensorSpec(("b", n), un.float32)


SCIPY_PROGRAM = """
import numpy as np
from scipy import signal, special
import unified as un

x, kernel, w = (np.random.default_rng(0).normal(size=s) for s in [(5, 6), (2, 4), (6, 9)])
def loss(x, kernel):
    return un.sum(signal.fftconvolve(x, kernel) * w) + un.sum(special.psi(x * x))
expected = (
    np.sum(signal.convolve2d(x, kernel) * w) + np.sum(special.psi(x * x)),
    signal.correlate2d(w, kernel, "valid") + 2 * x * special.polygamma(1, x * x),
    signal.correlate2d(w, x, "valid"),
)
eager = un.value_and_grad(loss, (0, 1))
for fn in (eager, un.function(eager)):
    value, gradients = fn(un.asarray(x), un.asarray(kernel))
    for actual, wanted in zip([value, *gradients], expected, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted, 1e-10, 1e-12)
"""


def test_scipy_convolves_our_tensors_under_grad_and_function():
    result = subprocess.run(
        [sys.executable, "-W", "error", "-c", SCIPY_PROGRAM],
        env={**os.environ, "SCIPY_ARRAY_API": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
