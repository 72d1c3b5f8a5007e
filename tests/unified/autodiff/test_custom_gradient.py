"""Functions that bring their own gradient."""

import numpy as np
import pytest

import unified as un


@un.custom_gradient
def clipped(x):
    return x, lambda g: [un.clip(g, -1, 1)]


def test_the_value_is_unchanged_and_the_gradient_is_ours(placement, assert_close):
    outer, inner = placement
    fn = inner(lambda x: 5 * clipped(x) + 7 * x)
    assert_close(outer(un.value_and_grad(fn))(3.0), [36, 8])


def test_it_keeps_the_name_of_the_function():
    assert clipped.__name__ == "clipped"


def test_several_inputs_and_outputs(gradient_of, assert_close):
    @un.custom_gradient
    def pair(x, y):
        return (x + y, x - y), lambda g, h: [10 * g + h, None]

    assert_close(gradient_of(pair, 1.0, 2.0, unconnected="none"), [11, None])
    assert_close(gradient_of(lambda x, y: pair(x, y)[1], 1.0, 2.0), [1, 0])


def test_one_result_returned_twice_has_two_gradients(gradient_of, assert_close):
    @un.custom_gradient
    def twice(x):
        y = x * x
        return (y, y), lambda g, h: [10 * g + h]

    assert_close(gradient_of(twice, 1.0, output_gradients=(2.0, 3.0)), [23])


def test_trees_in_and_out(gradient_of, assert_close):
    @un.custom_gradient
    def fn(p):
        return {"y": p["b"] + p["a"]}, lambda g: [{"a": 2 * g["y"], "b": 3 * g["y"]}]

    assert_close(gradient_of(lambda a, b: fn({"b": b, "a": a}), 1.0, 1.0), [2, 3])


def test_settings_and_integer_arguments(gradient_of, assert_close):
    @un.custom_gradient
    def scale(x, n, count, *, factor):
        return x * n, lambda g: [g * n * count * factor, None, None]

    assert_close(gradient_of(lambda x: scale(x, 2, un.asarray(3), factor=5.0), 1.0), [30])


def test_a_python_float_argument_stays_weak(mode):
    @un.custom_gradient
    def scale(x, factor):
        return x * factor, lambda g: [g * factor, None]

    assert mode(scale)(un.ones((), dtype=un.float32), 0.5).dtype == un.float32


def test_the_rules_inside_are_not_needed(gradient_of, op_name, assert_close):
    opaque = un.define_op(op_name, {"numpy": np.cbrt})
    fn = un.custom_gradient(lambda x: (opaque(x), lambda g: [7 * g]))
    assert_close(gradient_of(fn, 8.0), [7])


def test_the_outermost_custom_gradient_wins(gradient_of, assert_close):
    fn = un.custom_gradient(lambda x: (clipped(x), lambda g: [7 * g]))
    assert_close(gradient_of(fn, 8.0), [7])


def test_the_function_may_leave_for_numpy(backend, assert_close):
    @un.custom_gradient
    def sinh(x):
        return np.sinh(np.asarray(x)), lambda g: [g * (un.exp(x) + un.exp(-x)) / 2]

    assert_close([un.grad(sinh)(0.5), un.grad(un.grad(sinh))(0.5)], [np.cosh(0.5), np.sinh(0.5)])


def test_higher_orders_differentiate_the_backward(placement, assert_close):
    outer, inner = placement
    fn = inner(un.custom_gradient(lambda x: (x, lambda g: [g * x * x * x])))
    assert_close(outer(un.grad(un.grad(fn)))(2.0), 12)


def test_a_backward_may_take_a_gradient_itself(placement, assert_close):
    outer, inner = placement

    @un.custom_gradient
    def recomputed(x):
        return un.sin(x), lambda g: un.vjp(un.sin, x)[1](g)

    assert_close(outer(un.grad(un.grad(inner(recomputed))))(0.5), -np.sin(0.5))


def test_a_backward_may_use_a_pullback_from_the_forward_pass(placement, assert_close):
    outer, inner = placement
    sin = un.function(lambda a: un.sin(2 * a))
    fn = inner(un.custom_gradient(lambda x: un.vjp(sin, x)))
    for x in (0.5, 2.0):
        assert_close(outer(un.grad(fn))(x), 2 * np.cos(2 * x))
        assert_close(outer(un.grad(un.grad(fn)))(x), -4 * np.sin(2 * x))


def test_a_backward_may_call_a_compiled_closure(placement, assert_close):
    outer, inner = placement

    @un.custom_gradient
    def square(x):
        return x * x, un.function(lambda g: [2 * g * x])

    gradient = un.grad(inner(square))
    assert_close([outer(gradient)(3.0), outer(gradient)(5.0)], [6, 10])
    assert_close(outer(un.grad(gradient))(3.0), 2)


@pytest.mark.parametrize(
    "use",
    [
        lambda x, w: un.custom_gradient(lambda a: (a * w, lambda g: [g * w]))(x),
        lambda x, w: un.custom_gradient(lambda a: (w, lambda g: [g]))(x),
        lambda x, w: un.custom_gradient(lambda a, *, b: (a * b, lambda g: [g]))(x, b=w),
        lambda x, w: un.custom_gradient(lambda a: (a * x, lambda g: [g]))(x),
        lambda x, w: un.custom_gradient(lambda: (w * w, lambda g: []))(),
        lambda x, w: un.custom_gradient(lambda a: (un.function(lambda: a * w)(), lambda g: [g]))(x),
    ],
    ids=["closure", "returned", "keyword", "also-argument", "no-arguments", "compiled"],
)
def test_a_followed_tensor_that_is_no_argument_raises(gradient_of, use):
    with pytest.raises(un.GradientError, match="argument"):
        gradient_of(use, 1.0, 2.0)


def test_a_closed_over_variable_raises_only_under_a_tape_that_watches_it(mode, assert_close):
    v = un.Variable(2.0)
    fn = mode(un.custom_gradient(lambda a: (a * v, lambda g: [g * v])))
    assert_close(un.grad(fn)(3.0), 2)
    with un.GradientTape(), pytest.raises(un.GradientError, match="argument"):
        fn(3.0)


def test_a_closed_over_tensor_that_is_stopped_is_allowed(gradient_of, assert_close):
    def fn(x, w):
        return un.custom_gradient(lambda a: (a * un.stop_gradient(w), lambda g: [g * w]))(x)

    assert_close(gradient_of(fn, 1.0, 2.0, unconnected="none"), [2, None])


def test_a_backward_sees_the_values_of_each_call(placement, assert_close):
    outer, inner = placement
    scale = un.Variable(1.0, trainable=False)

    @inner
    def fn(x, w):
        local = w * 10
        return un.custom_gradient(lambda a: (a, lambda g: [g * (w + local) * scale]))(x)

    gradient = outer(un.grad(lambda x, w: fn(x, w) + fn(x, w + 1)))
    assert_close(gradient(1.0, un.asarray(2.0)), 55)
    scale.assign(2.0)
    assert_close(gradient(1.0, un.asarray(3.0)), 154)


def test_a_backward_may_update_a_variable(placement, assert_close):
    outer, inner = placement
    seen = un.Variable(0.0, trainable=False)

    @un.custom_gradient
    def tap(x):
        def backward(g):
            seen.assign_add(g)
            return [g]

        return x, backward

    gradient = outer(un.grad(inner(lambda x: un.square(tap(x)))))
    assert_close([gradient(3.0), gradient(4.0), seen], [6, 8, 14])


def test_later_updates_do_not_reach_what_the_backward_closes_over(gradient_of, assert_close):
    @un.custom_gradient
    def cube(x):
        y = x * x * x
        return y, lambda g: [3 * g * y / x]

    def fn(x):
        y = cube(x)
        x *= 100
        y *= 2
        return y

    assert_close(gradient_of(fn, 2.0), [24])


@pytest.mark.parametrize(
    "backward",
    [lambda g: g, lambda g: [g, g], lambda g: [un.ones(2)], lambda g: [{"a": g}], lambda g: ["g"]],
    ids=["bare", "count", "shape", "tree", "text"],
)
def test_a_faulty_backward_is_named(gradient_of, backward):
    @un.custom_gradient
    def mystery(x):
        return x, backward

    with pytest.raises(un.GradientError, match="mystery"):
        gradient_of(mystery, 1.0)


def test_a_function_that_returns_no_backward(mode):
    with pytest.raises(un.GradientError, match=r"\(outputs, backward\)"):
        mode(un.custom_gradient(lambda x: x))(1.0)
