"""Gradients that can be worked out by hand, through each way of taping."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import unified as un

M = np.array([[1.0, 2.0], [3.0, 4.0]])
LOGITS = np.array([[1.0, 2.0, 3.0], [-5.0, -4.0, -3.0], [2.0, 0.0, -1.0]])
LABELS = np.array([1, 0, 1])

PARTIALS = {
    "add": lambda x, y: (1, 1),
    "subtract": lambda x, y: (1, -1),
    "multiply": lambda x, y: (y, x),
    "multiply_no_nan": lambda x, y: (y, x),
    "divide": lambda x, y: (1 / y, -x / y**2),
    "div_no_nan": lambda x, y: (1 / y, -x / y**2),
    "remainder": lambda x, y: (1, -(x // y)),
    "pow": lambda x, y: (y * x ** (y - 1), x**y * np.log(x)),
    "maximum": lambda x, y: (x > y, y > x),
    "minimum": lambda x, y: (x < y, y < x),
}


def test_binary_rules_undo_broadcasting(gradient_of, assert_close):
    def each_on_its_own_pair(*xs):  # in one function, so that XLA compiles once
        pairs = zip(PARTIALS, xs[::2], xs[1::2], strict=True)
        return [getattr(un, name)(a, b) for name, a, b in pairs]

    x, y = np.array([[1.5], [4.5]]), np.array([1.0, 2.0])
    gradients = iter(gradient_of(each_on_its_own_pair, *[x, y] * len(PARTIALS)))
    for partials in PARTIALS.values():
        dx, dy = (np.broadcast_to(partial, (2, 2)) for partial in partials(x, y))
        assert_close([next(gradients), next(gradients)], [dx.sum(1, keepdims=True), dy.sum(0)])


@pytest.mark.parametrize(
    ("product", "da", "db"),
    [
        (lambda a, b: a @ b, [[24, 15, 6]], [[12], [15], [18]]),
        (lambda a, b: a @ b.T, [[18, 15, 12]], [[12, 15, 18]]),
        (lambda a, b: a.T @ b, [[24], [15], [6]], [[6], [15], [24]]),
        (lambda a, b: a.T @ b.T, [[18], [15], [12]], [[6, 15, 24]]),
    ],
    ids=["ab", "abT", "aTb", "aTbT"],
)
def test_matmul_with_each_transpose(gradient_of, product, da, db, assert_close):
    a = np.arange(1.0, 10.0).reshape(3, 3)
    expected = [np.broadcast_to(da, (3, 3)), np.broadcast_to(db, (3, 3))]
    assert_close(gradient_of(product, a, 10 - a), expected)


def test_cross_entropy_to_second_order(placement, assert_close):
    outer, inner = placement
    losses = inner(lambda logits: un.nn.cross_entropy(logits, LABELS))
    gradient = un.grad(lambda logits: un.sum(losses(logits)))
    direction, p = np.arange(9.0).reshape(3, 3) ** 2, softmax(LOGITS, axis=1)

    assert outer(losses)(LOGITS).numpy().round(4).tolist() == [1.4076, 2.4076, 2.1698]
    first = outer(gradient)(LOGITS)
    assert first.numpy()[0].round(4).tolist() == [0.0900, -0.7553, 0.6652]
    assert_close(first, p - np.eye(3)[LABELS])
    second = outer(un.grad(lambda logits: un.sum(gradient(logits) * direction)))(LOGITS)
    assert_close(second, p * (direction - (p * direction).sum(1, keepdims=True)))


def test_bias_add(gradient_of, assert_close):
    assert_close(gradient_of(un.nn.bias_add, M, [2.0, 3.0]), [np.ones((2, 2)), [2, 2]])


@pytest.mark.parametrize(("data_format", "summed"), [("NHWC", (0, 1, 2)), ("NCHW", (0, 2, 3))])
def test_data_format_picks_the_axis_of_the_bias(gradient_of, data_format, summed, assert_close):
    weights = np.arange(8.0).reshape(1, 2, 2, 2)

    def fn(bias):
        return un.nn.bias_add(weights, bias, data_format)

    assert_close(gradient_of(fn, [2.0, 3.0], output_gradients=weights), [weights.sum(summed)])


@pytest.mark.parametrize(("divisor", "expected"), [(4.0, [0.5, 0.25, -0.125]), (0.0, [0, 0, 0])])
def test_div_no_nan(placement, divisor, expected, assert_close):
    outer, inner = placement
    value, gradients = outer(un.value_and_grad(inner(un.div_no_nan), (0, 1)))(2.0, divisor)
    assert_close([value, *gradients], expected)


def test_tanh_keeps_its_tail(gradient_of, assert_close):
    assert_close(gradient_of(un.tanh, 30.0), [4 * expit(60.0) * expit(-60.0)])


def test_logsumexp_of_huge_and_of_dead_rows(gradient_of, assert_close):
    x = [[1e17, 1e17], [-np.inf, -np.inf]]
    assert_close(gradient_of(lambda a: un.nn.logsumexp(a, axis=1), x), [[[0.5, 0.5], [0, 0]]])


def test_a_masked_branch_does_not_poison_the_gradient(gradient_of, assert_close):
    assert_close(gradient_of(lambda x: un.where(x > 0, un.sqrt(x), 0), -1.0), [0])


def test_curvature_at_a_minimum_where_the_incoming_gradient_is_zero(placement, assert_close):
    outer, inner = placement
    fn = inner(lambda x: un.square(un.exp(x) - 1))
    assert_close(outer(un.grad(un.grad(fn)))(0.0), 2)
