"""Gradients keep their relative accuracy where the function is nearly flat."""

import numpy as np
import pytest
from scipy.special import expit

import unified as un
from tests.unified.ops.support import assert_same
from unified import nn

# Far enough for 1 - p to round to 0, and near enough for p to be a normal number.
GAPS = {"float32": [-80, -20, -1, 0, 2, 20, 80], "float64": [-700, -45, -1, 0, 2, 45, 700]}


def slope(t):
    return expit(t) * expit(-t)


def logits(t):
    return un.stack([t, un.zeros_like(t)], axis=1)


# A function of the gap between two logits, and its first and second derivatives.
CASES = {
    "tanh": (
        lambda t: un.tanh(t / 2),
        lambda t: 2 * slope(t),
        lambda t: -2 * slope(t) * np.tanh(t / 2),
    ),
    "softmax": (lambda t: nn.softmax(logits(t))[:, 0], slope, lambda t: -slope(t) * np.tanh(t / 2)),
    "log_softmax": (
        lambda t: nn.log_softmax(logits(t))[:, 0],
        lambda t: expit(-t),
        lambda t: -slope(t),
    ),
    "logsumexp": (lambda t: nn.logsumexp(logits(t), 1), expit, slope),
    "cross_entropy": (
        lambda t: nn.cross_entropy(logits(t), [0] * len(t)),
        lambda t: -expit(-t),
        slope,
    ),
}


def gradient(fn):
    return un.grad(lambda x: un.sum(fn(x)))


@pytest.mark.parametrize("dtype", GAPS)
@pytest.mark.parametrize("name", CASES)
def test_first_and_second_derivatives_in_the_tails(mode, name, dtype):
    fn, *formulas = CASES[name]
    gaps = np.array(GAPS[dtype], float)
    actual = mode(lambda t: (gradient(fn)(t), gradient(gradient(fn))(t)))(un.asarray(gaps, dtype))
    for order, formula in enumerate(formulas):
        assert_same(actual[order], formula(gaps).astype(dtype), ulps=32, label=order + 1)


@pytest.mark.parametrize("name", CASES)
def test_a_slope_that_underflows_is_not_nan(mode, name):
    fn, formula, _ = CASES[name]
    gaps = np.array([-1e300, -1e17, -2000, 2000, 1e4, 1e17, 1e300])
    assert_same(mode(gradient(fn))(un.asarray(gaps)), formula(gaps))


def test_logsumexp_shares_among_equal_logits_too_large_to_hold_log_2(mode):
    actual = mode(un.grad(nn.logsumexp))(un.asarray([1e17, 1e17, 0, -1e17]))
    assert_same(actual, [0.5, 0.5, 0, 0])
