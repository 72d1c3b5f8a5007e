"""Convolutions and filters, against SciPy."""

import numpy as np
import pytest
import scipy.signal

import unified as un
from unified._scipy.signal import sums
from unified.scipy import signal

MODES = ("full", "same", "valid")


def random(shape, dtype=float):
    real, imaginary = 3 * np.random.default_rng(shape).normal(size=(2, *shape))
    return (real + 1j * imaginary if dtype is complex else real).astype(dtype)


def assert_agrees(name, *args, **options):
    found, expected = (getattr(m, name)(*args, **options) for m in (signal, scipy.signal))
    for ours, theirs in zip(un.tree_leaves(found), un.tree_leaves(expected), strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, 1e-12, 1e-12, strict=True)


@pytest.mark.parametrize("dtype", [float, complex, np.int8])
@pytest.mark.parametrize("shapes", [((3,), (6,)), ((4, 5), (2, 4)), ((3, 2, 2, 3), (2, 2, 2, 1))])
def test_modes_and_methods(shapes, dtype):
    x, y = (random(shape, dtype) for shape in shapes)
    for mode in MODES:
        for method in ("direct", "fft"):
            assert_agrees("convolve", x, y, mode, method)
            assert_agrees("correlate", x, y, mode, method)


@pytest.mark.parametrize("mode", MODES)
def test_other_axes_broadcast(mode):
    assert_agrees("fftconvolve", random((1, 5), int), random((3, 2)), mode, axes=-1)
    assert_agrees("oaconvolve", random((3, 2)), random((3, 5), complex), mode, axes=[1])


@pytest.mark.parametrize("boundary", ["fill", "wrap", "symm"])
@pytest.mark.parametrize("shapes", [((4, 5), (2, 3)), ((2, 3), (5, 4))])
def test_boundaries(shapes, boundary):
    for mode in MODES:
        for name in ("convolve2d", "correlate2d"):
            assert_agrees(name, *[random(shape, complex) for shape in shapes], mode, boundary, 2)


@pytest.mark.parametrize("mode", MODES)
def test_a_large_kernel_is_taken_in_parts(mode, monkeypatch):
    monkeypatch.setattr(sums, "_MAX_PRODUCTS", 40)
    assert_agrees("convolve", random((5, 6)), random((3, 5)), mode, "direct")


def test_only_long_signals_go_through_the_fft():
    for size, expected in ((8, False), (5000, True)):
        graph = un.make_graph(signal.convolve, *[un.ones(size)] * 2)
        assert ("fft" in str(graph)) == expected


def test_large_integers_stay_exact():
    x = np.full(3000, 2**25 + 1)
    assert signal.convolve(x, x)[2999].item() == 3000 * (2**25 + 1) ** 2


def test_nan_stays_where_it_is_and_can_be_masked():
    x = np.array([1.0, 2, 3, np.nan])
    assert_agrees("convolve", x, [2.0, 1])
    assert un.grad(lambda k: signal.convolve(x, k)[1])(np.ones(2)).tolist() == [2, 1]


@pytest.mark.parametrize(("tops", "bottoms", "size"), [(3, 1, 6), (1, 4, 2), (4, 2, 7)])
def test_lfilter(tops, bottoms, size):
    b, a, x = random((tops,)), np.r_[7, random((bottoms - 1,))], random((size, 2))
    assert_agrees("lfilter", b, a, x, axis=0)
    assert_agrees("lfilter", b, a, x, 0, random((max(tops, bottoms) - 1, 2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: signal.convolve([1.0], [[1.0]]), "equally many axes"),
        (lambda: signal.convolve([1.0], []), "not empty"),
        (lambda: signal.convolve([1.0], [1.0], "most"), "mode"),
        (lambda: signal.correlate(np.ones((2, 3)), np.ones((3, 2)), "valid"), "at least as large"),
        (lambda: signal.fftconvolve(np.ones((2, 3)), np.ones((3, 3)), axes=1), "broadcast"),
        (lambda: signal.convolve2d([[1.0]], [[1.0]], fillvalue=1j), "fillvalue"),
        (lambda: signal.lfilter([1.0], [0.0, 1], [1.0]), "must not be 0"),
        (lambda: signal.lfilter([1.0], [1.0, 1], [1.0], zi=[1.0, 2]), "zi"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(un.UnifiedError, match=message):
        call()
