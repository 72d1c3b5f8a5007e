"""Gradients of gradients, with compilation at every level."""

import itertools

import numpy as np
import pytest

import unified as un

# "g" is a gradient and "f" a compilation, the innermost first.
NESTINGS = ["g".join(places) for places in itertools.product(["", "f"], repeat=4)]


def _nested(fn, nesting):
    for letter in nesting:
        fn = un.grad(fn) if letter == "g" else un.function(fn)
    return fn


@un.custom_gradient
def _exp_keeping_its_result(x):
    y = un.exp(un.stop_gradient(x))
    return y, lambda g: [g * y]


@un.custom_gradient
def _exp_keeping_its_argument(x):
    return un.exp(x), lambda g: [g * _exp_keeping_its_argument(x)]


@un.custom_gradient
def _exp_keeping_an_intermediate(x):
    root = un.exp(x / 2)
    return root * root, lambda g: [g * root * root]


@pytest.mark.parametrize("nesting", NESTINGS)
def test_third_derivative(nesting, assert_close):
    third = _nested(lambda x: x * un.sin(x), nesting)
    for x in (0.5, 2.0):
        assert_close(third(x), -3 * np.sin(x) - x * np.cos(x))


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize(
    "exp",
    [_exp_keeping_its_result, _exp_keeping_its_argument, _exp_keeping_an_intermediate],
    ids=["result", "argument", "intermediate"],
)
def test_third_derivative_through_two_calls_of_a_custom_gradient(exp, nesting, assert_close):
    for call in (exp, un.function(exp)):
        third = _nested(lambda x, call=call: call(2 * x) + call(3 * x), nesting)
        for x in (0.5, -1.0):
            assert_close(third(x), 8 * np.exp(2 * x) + 27 * np.exp(3 * x))


@pytest.mark.parametrize("nesting", ["fggg", "gfgg", "gggf"])
def test_higher_orders_of_a_custom_gradient_on_each_backend(backend, nesting, assert_close):
    third = _nested(lambda x: _exp_keeping_its_result(2 * x), nesting)
    assert_close(third(0.5), 8 * np.e)


@pytest.mark.parametrize("nesting", ["gf", "fg"])
def test_two_calls_of_one_compiled_function_on_each_backend(backend, nesting, assert_close):
    exp = un.function(_exp_keeping_an_intermediate)
    first = _nested(lambda x: exp(2 * x) + exp(3 * x), nesting)
    assert_close(first(0.5), 2 * np.e + 3 * np.exp(1.5))


def test_inner_and_outer_derivatives_are_not_confused(placement, assert_close):
    outer, inner = placement

    def sum_rule(x):
        return x * un.grad(inner(lambda y: x + y))(x)

    def product_rule(x):
        return x * un.grad(inner(lambda y: x * y))(x)

    assert_close([outer(un.grad(sum_rule))(3.0), outer(un.grad(product_rule))(3.0)], [1, 6])


def test_mixed_partial_derivatives(placement, assert_close):
    outer, inner = placement
    fn = inner(lambda x, y: un.sin(x * y))
    expected = np.cos(6.0) - 6 * np.sin(6.0)
    assert_close(outer(un.grad(un.grad(fn, 0), 1))(2.0, 3.0), expected)
    assert_close(outer(un.grad(un.grad(fn, 1), 0))(2.0, 3.0), expected)


def test_the_hessian_vector_product_of_a_matrix_product(placement, assert_close):
    outer, inner = placement
    w, v = np.array([[0.1, -0.4], [0.7, 0.2]]), np.array([[1.0, 2.0], [-1.0, 0.5]])
    gradient = un.grad(inner(lambda w: un.sum((w @ w) * w)))
    product = outer(un.grad(lambda w: un.sum(gradient(w) * v)))(w)
    assert_close(product, v @ w + w @ v + v @ w.T + w @ v.T + v.T @ w + w.T @ v)


def test_a_compiled_function_serves_each_choice_of_followed_inputs(backend, assert_close):
    fn = un.function(lambda x, y: x * y * y)
    x, y = un.asarray(3.0), un.asarray(5.0)
    for argnums, expected in [(0, 25), (1, 30), ((0, 1), (25, 30)), (0, 25)]:
        assert_close(un.grad(fn, argnums)(x, y), expected)
    assert fn.trace_count == 1


def test_both_passes_of_a_compiled_function_are_cached(backend, assert_close):
    calls = []

    @un.custom_gradient
    def square(x):
        calls.append("forward")
        return x * x, lambda g: calls.append("backward") or [2 * g * x]

    gradient = un.grad(un.function(square))
    assert_close([gradient(x) for x in (1.0, 2.0, 3.0)], [2, 4, 6])
    assert calls == ["forward", "backward"]
