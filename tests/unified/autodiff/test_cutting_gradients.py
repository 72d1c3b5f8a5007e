"""Reading a value that a tape follows: refused by accident, allowed on purpose."""

import math

import numpy as np
import pytest

import unified as un

cuts = pytest.mark.parametrize(
    "cut",
    [
        float,
        math.exp,
        np.asarray,
        np.array,
        np.float64,
        np.from_dlpack,
        un.from_dlpack,
        lambda t: np.array([t, t]),
    ],
    ids=["float", "math", "asarray", "array", "float64", "np-dlpack", "un-dlpack", "list"],
)


@cuts
def test_an_unasked_cut_is_refused(backend, cut):
    x = un.asarray(2.0)
    with un.GradientTape() as tape:
        tape.watch(x)
        with pytest.raises(un.GradientError, match="cut"):
            cut(x * x)


@pytest.mark.parametrize("cut", [float, np.asarray])
def test_a_cut_is_refused_wherever_a_value_is_followed(mode, cut):
    v = un.Variable(2.0)
    with un.GradientTape():
        with pytest.raises(un.GradientError):
            cut(v)
        with pytest.raises(un.GradientError):
            cut(mode(lambda: v * v)())
        with un.backend("numpy"), un.WrapperContext(), pytest.raises(un.GradientError):
            cut(v * v)
    with pytest.raises(un.GradientError):
        un.grad(lambda a: un.grad(lambda b: b * cut(a))(1.0))(2.0)


def test_reading_on_purpose(backend):
    x = un.asarray(2.0)
    with un.GradientTape() as tape:
        tape.watch(x)
        y = x * x
        assert (y.numpy(), y.item(), bool(y), f"{y:.1f}") == (4, 4, True, "4.0")
        assert "4." in repr(y)
        assert float(un.stop_gradient(y)) == 4
        assert float(un.asarray(7.0)) == 7
        with tape.stop_recording():
            assert float(y) == 4
    assert float(y) == 4
    assert tape.gradient(y, x).item() == 4


def test_numpy_ufuncs_keep_the_gradient(gradient_of, assert_close):
    x = np.array([0.5, 1.0])
    gradients = gradient_of(lambda t: un.sum(np.sin(t)) + x @ t, x)
    assert_close(gradients, [np.cos(x) + x])


def test_a_numpy_function_that_we_lack_refuses_a_followed_tensor(backend):
    with pytest.raises(un.GradientError):
        un.grad(lambda t: un.sum(t * np.i0(t)))(np.ones(2))


def test_stop_gradient(gradient_of, assert_close):
    def fn(x, y):
        frozen = un.stop_gradient({"x": x, "rest": [y, None]})
        return x * frozen["x"] * frozen["rest"][0]

    assert_close(gradient_of(fn, 3.0, 2.0, unconnected="none"), [6, None])


def test_stop_gradient_holds_at_every_order(placement, assert_close):
    outer, inner = placement
    fn = inner(lambda x: x * x * un.stop_gradient(x * x))
    assert_close(outer(un.grad(un.grad(fn)))(3.0), 18)


def test_writing_to_an_array_afterwards_changes_no_gradient(mode, assert_close):
    x, factor = np.array([1.0, 2.0]), np.array([3.0, 4.0])
    _, pullback = un.vjp(lambda a: mode(lambda b, c: b * b * c)(a, factor), x)
    x[:] = factor[:] = 0
    cotangent = np.ones(2)
    gradients = pullback(cotangent)
    cotangent[:] = 0
    assert_close(gradients, [[6, 16]])
