"""`grad`, `value_and_grad` and `vjp`: their arguments and results."""

from dataclasses import dataclass, field

import numpy as np
import pytest

import unified as un


@dataclass
class Layer:
    weight: object
    power: int = field(metadata={"static": True})


@pytest.mark.parametrize(
    ("argnums", "expected"), [(0, 25), (1, 30), (-1, 30), ((1, 0), (30, 25)), ([0], (25,))]
)
def test_argnums(placement, argnums, expected, assert_close):
    outer, inner = placement
    gradient = outer(un.grad(inner(lambda x, y: x * y * y), argnums))(3.0, 5.0)
    assert isinstance(gradient, tuple) == isinstance(expected, tuple)
    assert_close(gradient, expected)


def test_other_arguments_pass_as_they_are(placement, assert_close):
    outer, inner = placement
    fn = inner(lambda x, n, *, how: x**n if how == "power" else x)
    assert_close(outer(un.grad(fn))(3.0, 2, how="power"), 6)


def test_has_aux(placement, assert_close):
    outer, inner = placement
    fn = inner(lambda x: (x * x, {"cube": x * x * x}))
    assert_close(outer(un.grad(fn, has_aux=True))(3.0), [6, {"cube": 27}])
    assert_close(outer(un.value_and_grad(fn, has_aux=True))(3.0), [[9, {"cube": 27}], 6])


def test_the_value_and_the_aux_stay_differentiable(placement, assert_close):
    outer, inner = placement
    both = inner(un.value_and_grad(lambda x: (x * x, x * x * x), has_aux=True))

    def total(x):
        (value, aux), gradient = both(x)
        return value + 10 * aux + 1000 * gradient

    assert_close(outer(un.grad(total))(3.0), 6 + 270 + 2000)


def test_a_tree_of_parameters(placement, assert_close):
    outer, inner = placement
    fn = inner(lambda p: p["layer"].weight ** p["layer"].power)
    parameters = {"unused": [np.ones(2, np.float32), None], "layer": Layer(3.0, 2)}
    gradient = outer(un.grad(fn))(parameters)
    assert list(gradient) == ["unused", "layer"]
    assert (gradient["layer"].power, gradient["unused"][0].dtype) == (2, un.float32)
    assert_close([gradient["layer"].weight, gradient["unused"]], [6, [[0, 0], None]])


def test_an_argument_that_is_also_closed_over(placement, assert_close):
    outer, inner = placement
    x = un.asarray(3.0)
    assert_close(outer(un.grad(inner(lambda a: a * x)))(x), 3)


def test_one_tensor_as_two_arguments(placement, assert_close):
    outer, inner = placement
    x, fn = un.asarray(3.0), inner(lambda a, b: 2 * a + 5 * b)
    assert_close(outer(un.grad(fn, (0, 1)))(x, x), [2, 5])
    assert_close(outer(un.grad(fn))(x, x), 2)


def test_updating_the_argument_in_place(placement, assert_close):
    outer, inner = placement

    @inner
    def fn(x):
        x[0] = x[0] * x[1]
        return un.sum(x * x)

    assert_close(outer(un.grad(fn))(un.asarray([2.0, 3.0])), [36, 24 + 6])


def test_python_control_flow(backend, assert_close):
    gradient = un.grad(lambda x: x * x if x > 0 else -x)
    assert_close([gradient(3.0), gradient(-3.0)], [6, -1])


@pytest.mark.parametrize("fn", [lambda x: 1.0, lambda x: un.ones(())])
def test_a_constant_function(placement, fn, assert_close):
    outer, inner = placement
    assert_close(outer(un.value_and_grad(inner(fn)))(3.0), [1, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: un.grad(un.sin)(3), "only floats"),
        (lambda: un.grad(un.sin)(un.asarray(3)), "only floats"),
        (lambda: un.grad(lambda p: p["w"])({"w": 1.0, "name": "a"}), "name"),
        (lambda: un.grad(un.sin)(np.ones(1)), "scalar"),
        (lambda: un.grad(lambda x: x > 0)(1.0), "scalar"),
        (lambda: un.grad(lambda x: (x, x))(1.0), "has_aux"),
        (lambda: un.grad(lambda x: None)(1.0), "scalar"),
        (lambda: un.grad(un.sin, has_aux=True)(1.0), "pair"),
        (lambda: un.grad(un.sin, 1)(1.0), "argnums"),
        (lambda: un.grad(un.add, (0, -2))(1.0, 1.0), "twice"),
        (lambda: un.vjp(un.sin, 3), "only floats"),
        (lambda: un.vjp(un.sin, 3.0)[1](np.ones(2)), "shape"),
        (lambda: un.vjp(lambda x: (x, x), 3.0)[1]((1.0,)), "each of the 2"),
    ],
)
def test_misuse(mode, call, message):
    with pytest.raises(un.GradientError, match=message):
        mode(call)()


def test_an_exception_leaves_no_tape_behind(backend):
    leaked = []

    def fn(x):
        leaked.append(x)
        raise KeyError

    with pytest.raises(KeyError):
        un.grad(fn)(3.0)
    assert float(leaked[0]) == 3


def test_a_pullback_can_be_called_again(placement, assert_close):
    outer, inner = placement

    @outer
    def run(x, y):
        output, pullback = un.vjp(inner(lambda a, b: {"p": a * b, "s": a + b}), x, y)
        return output, pullback({"s": 0.0, "p": 1.0}), pullback({"p": 2.0, "s": 10.0})

    assert_close(run(3.0, 5.0), [{"p": 15, "s": 8}, [5, 3], [20, 16]])


def test_vjp_with_aux(mode, assert_close):
    output, pullback, aux = un.vjp(mode(lambda x: (x * x, -x)), 3.0, has_aux=True)
    assert_close([output, pullback(2.0), aux], [9, [12], -3])


def test_updating_the_output_does_not_change_the_pullback(mode, assert_close):
    output, pullback = un.vjp(mode(un.exp), 0.5)
    output *= 0
    assert_close(pullback(1.0), [np.exp(0.5)])


def test_pullbacks_of_one_function_keep_their_own_values(mode, assert_close):
    fn = mode(lambda x: un.sin(x * x))
    pullbacks = {x: un.vjp(fn, x)[1] for x in (0.5, 2.0)}
    for x, pullback in pullbacks.items():
        compiled = un.function(pullback)
        expected = 2 * x * np.cos(x * x)
        assert_close(
            [compiled(1.0), compiled(3.0), pullback(1.0)], [[expected], [3 * expected], [expected]]
        )


def test_a_pullback_can_be_transposed(placement, assert_close):
    outer, inner = placement

    @outer
    def tangent_of(x, direction):
        y, pullback = un.vjp(inner(lambda a: un.sin(a * a)), x)
        return un.vjp(pullback, un.zeros_like(y))[1]((direction,))

    assert_close(tangent_of(2.0, 3.0), [3 * 4 * np.cos(4.0)])
