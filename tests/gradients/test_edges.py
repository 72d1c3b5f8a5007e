"""Gradients at kinks, ties, zeros and masked branches. Each expectation is worked out by hand."""

from math import e, inf, log, nan

import numpy as np
import pytest

import unified as un
from tests.unified.ops.support import assert_same, tensors
from unified import nn

SHARE = 1 / (1 + e**2)  # the softmax of the lesser of two logits that are 2 apart
SPREAD = SHARE * (1 - SHARE)

# A function, a point, and the gradient of the function's sum there.
FIRST = {
    "relu at 0": (nn.relu, [-4, 0, -0.0, 5], [0, 0, 0, 1]),
    "abs at 0": (abs, [-4, 0, -0.0, 5], [-1, 0, 0, 1]),
    "length of 0": (lambda x: un.sqrt(un.sum(x * x, 1)), [[0, 0], [3, 4]], [[0, 0], [0.6, 0.8]]),
    "spread of equals": (lambda x: un.sqrt(un.mean((x - x.mean()) ** 2)), [7] * 4, [0] * 4),
    "max ties": (lambda x: un.max(x, 1), [[2, 2], [1, 3]], [[0.5, 0.5], [0, 1]]),
    "min ties": (un.min, [-inf, -inf, 0, -inf], [1 / 3, 1 / 3, 0, 1 / 3]),
    "maximum ties": (lambda x: un.maximum(x, x[0]), [2, 2, 1, 5], [2.5, 0.5, 0, 1]),
    "minimum ties": (lambda x: un.minimum(2, x), [2, 2, 1, 5], [0.5, 0.5, 1, 0]),
    "clip on a bound": (lambda x: un.clip(x, 1, 4), [1, 2, 4, 6], [0.5, 1, 0.5, 0]),
    "clip to tensors": (lambda x: un.clip(x[2:], x[0], x[1]), [0, 3, 3, 8], [0, 1.5, 0.5, 0]),
    "argmax picks the first": (lambda x: x[un.argmax(x)], [1, 6, 6, 2], [0, 1, 0, 0]),
    "powers of 0": (lambda x: x ** np.arange(4.0), [0] * 4, [0, 1, 0, 0]),
    "exponents of 0": (lambda x: 0.0**x, [0.5, 1, 2, 3], [0] * 4),
    "powers of negatives": (lambda x: x**3, [-2, -1, 0, 1], [12, 3, 0, 3]),
    "log of a 0th power": (lambda x: un.log(x ** un.floor(x / 9)) + x, [0, 1, 2, 3], [1] * 4),
    "masked sqrt": (lambda x: un.where(x > 0, un.sqrt(x), 0), [-1, 0, 4, nan], [0, 0, 0.25, 0]),
    "masked log": (lambda x: un.where(x > 0, x * un.log(x), 0), [0, -1, 1, e], [0, 0, 1, 2]),
    "masked log1p": (lambda x: un.where(x > 0, un.log1p(x), x), [-1, -2, 1, 3], [1, 1, 0.5, 0.25]),
    "masked exp": (lambda x: un.where(x < 9, un.exp(x), x), [999, inf, 0, 1], [1, 1, 1, e]),
    "masked pow": (lambda x: un.where(x > 0, x**x, 0), [-0.5, 0, 1, nan], [0, 0, 1, 0]),
    "masked NaN": (
        lambda x: (un.sin(x) + un.cos(x) + un.tanh(x) + abs(x) + x**2 + 1 % (x + 2))[3],
        [nan, inf, -2, 0],
        [0, 0, 0, 2],
    ),
    "unused root of 0": (lambda x: un.sqrt(x)[2:], [0, -1, 1, 4], [0, 0, 0.5, 0.25]),
    "root of a constant 0": (lambda x: un.sqrt(0 * x) + 2 * x, [1, 2, 3, 4], [2] * 4),
    "an infinite slope stays": (un.sqrt, [0, 1, 4, inf], [inf, 0.5, 0.25, 0]),
    "an unmasked NaN stays": (un.sqrt, [-1, nan, 1, 4], [nan, nan, 0.5, 0.25]),
    "div_no_nan by 0": (lambda x: un.div_no_nan(x[:2], x[2:]), [5, 6, 0, 2], [0, 0.5, 0, -1.5]),
    "multiply_no_nan by 0": (
        lambda x: un.multiply_no_nan(x[:2], x[2:]),
        [0, 3, 5, 0],
        [5, 0, 0, 3],
    ),
    "huge quotient": (
        lambda x: x[:2] / x[2:],
        [1e300, 1e-300, 1e200, 1e-200],
        [1e-200, 1e200, -1e-100, -1e100],
    ),
    "remainder's signs": (lambda x: x[:2] % x[2:], [-7, 7, 3, -2], [1, 1, 3, 4]),
    "dead row of logsumexp": (
        lambda x: nn.logsumexp(nn.logsumexp(x, 1)),
        [[3, 5], [-inf, -inf]],
        [[SHARE, 1 - SHARE], [0, 0]],
    ),
    "dead row of softmax": (
        lambda x: nn.softmax(x)[0, 0],
        [[3, 5], [-inf, -inf]],
        [[SPREAD, -SPREAD], [0, 0]],
    ),
    "dead row of cross_entropy": (
        lambda x: nn.cross_entropy(x, [1, 0])[0],
        [[3, 5], [-inf, -inf]],
        [[SHARE, -SHARE], [0, 0]],
    ),
    "masked classes": (lambda x: nn.log_softmax(x)[3], [-inf, 3, -inf, 5], [0, -SHARE, 0, SHARE]),
    "classes masked by a product": (
        lambda x: nn.softmax(x * np.array([1, -inf, 1, -inf]))[0],
        [3, 1, 5, 2],
        [SPREAD, 0, -SPREAD, 0],
    ),
    "softmax with unit axes": (
        lambda x: nn.softmax(x[:, None, None], 0)[0],
        [3, 5],
        [SPREAD, -SPREAD],
    ),
    "two names for one element": (lambda x: x[un.asarray([1, -3, 3])], [1] * 4, [0, 2, 0, 1]),
    "long and empty strides": (lambda x: x[2::5].sum() + x[3:1:2].sum(), [1] * 4, [0, 0, 1, 0]),
    "broadcast to nothing": (lambda x: x * un.ones((0, 1)), [1] * 4, [0] * 4),
    "product over nothing": (lambda x: x[:, :0] @ x[:0] + x, [[1, 2], [3, 4]], [[1, 1], [1, 1]]),
}

# A function, a point, and the gradient of the sum of the gradient: the Hessian's row sums.
SECOND = {
    "powers of 0": (lambda x: x ** np.arange(4.0), [0] * 4, [0, 0, 2, 0]),
    "exponent 0": (lambda x: x[0] ** x[1], [5, 0], [0.2, 0.2 + log(5) ** 2]),
    "masked quotient": (lambda x: un.where(x > 0, 4 / x, x**3), [0, -1, 1, 2], [0, -6, 8, 1]),
    "masked sqrt": (
        lambda x: un.where(x > 0, un.sqrt(x), 0),
        [-1, 0, 1, 4],
        [0, 0, -0.25, -1 / 32],
    ),
    "at a minimum": (lambda x: un.sin(x) ** 2 + (un.exp(x) - 1) ** 2, [0] * 4, [4] * 4),
    "product of zeros": (lambda x: x[0] * x[1] * x[2], [0, 0, 6, 1], [6, 6, 0, 0]),
    "repeated index": (lambda x: un.take(x, [3, 3, 0]) ** 3, [1, 2, 3, 4], [6, 0, 0, 48]),
    "dead row of logsumexp": (
        lambda x: nn.logsumexp(nn.logsumexp(x, 1)) ** 2,
        [[3, 5], [-inf, -inf]],
        [[2 * SHARE, 2 - 2 * SHARE], [0, 0]],
    ),
}


def gradient(fn):
    return un.grad(lambda x: un.sum(fn(x)))


@pytest.mark.parametrize("name", FIRST)
def test_first_derivative(mode, name):
    fn, x, expected = FIRST[name]
    assert_same(mode(gradient(fn))(un.asarray(x, float)), np.array(expected, float), ulps=16)


@pytest.mark.parametrize("name", SECOND)
def test_second_derivative(mode, name):
    fn, x, expected = SECOND[name]
    actual = mode(gradient(gradient(fn)))(un.asarray(x, float))
    assert_same(actual, np.array(expected, float), ulps=16)


@pytest.mark.parametrize("name", ["max", "min"])
def test_an_extremum_of_fused_arithmetic_finds_its_element(mode, name):
    # A compiler may compute the operand twice, and round it differently each time.
    def slopes(x, y, z):
        return gradient(lambda x: getattr(un, name)(x * y + z * x * 0.3, 1))(x)

    x, y, z = np.random.default_rng(0).normal(size=(3, 8, 5))
    values = x * y + z * x * 0.3
    wins = values == getattr(np, name)(values, 1, keepdims=True)
    assert_same(mode(slopes)(*tensors(x, y, z)), wins * (y + z * 0.3), ulps=4, floor=1)


def test_a_gradient_has_the_shape_and_dtype_of_its_source(mode):
    def loss(half, single, double):
        return un.sum(half * single * double.astype(un.float32) * np.arange(2))

    args = np.array([[2], [3]], "float16"), np.array([5, 7], "float32"), np.array(0.5)
    half, single, double = mode(un.grad(loss, (0, 1, 2)))(*tensors(*args))
    assert_same(half, np.array([[3.5], [3.5]], "float16"))
    assert_same(single, np.array([0, 2.5], "float32"))
    assert_same(double, 35.0)


@pytest.mark.parametrize("reduction", [un.mean, un.max])
def test_float16_shares_among_more_elements_than_it_can_count(mode, reduction):
    actual = mode(un.grad(lambda x: 1024 * reduction(x)))(un.ones(2**17, un.float16))
    assert_same(actual, np.full(2**17, 2**-7, "float16"))
