import numpy as np
import pytest

import unified as un

X, V = np.array([0.5, -1.0]), np.array([2.0, 3.0])


def with_backward(backward):
    return un.custom_gradient(lambda x: (x * 2, lambda g: [backward(g, x)]))


def test_trees_integers_and_aux(mode):
    def fn(p):
        return {"y": p["a"] * p["b"], "n": un.argmax(p["a"]), "fixed": un.ones(1)}, p["b"] + 1

    run = mode(lambda p, t: un.jvp(fn, (p,), (t,), has_aux=True))
    _, tangent, aux = run({"a": X, "b": np.array(4.0)}, {"a": V, "b": np.array(1.0)})
    assert un.tree_map(un.Tensor.tolist, tangent) == {"y": [8.5, 11], "n": 0, "fixed": [0]}
    assert aux.item() == 5


def test_it_is_right_where_the_gradient_is_zero(mode):
    curvature = mode(lambda x, v: un.jvp(un.grad(lambda x: un.sum(un.cos(x))), (x,), (v,))[1])
    assert curvature(np.zeros(2), V).tolist() == [-2, -3]


def test_a_holomorphic_function_has_its_derivative(backend):
    z, v = 1 + 2j, 0.5 - 1j
    assert un.jvp(lambda z: z * z, (z,), (v,))[1].item() == 2 * z * v


@pytest.mark.parametrize(
    "backward",
    [
        lambda g, x: g * x,
        lambda g, x: un.where(x > 0, g * x, 0) + un.where(x > 0, 0, g * x),
        lambda g, x: un.scan(lambda c, _: (c + g * x / 2, None), un.zeros(2), length=2)[0],
        lambda g, x: un.real(un.fft.ifft(un.fft.fft(g))) * x,
    ],
)
def test_a_linear_custom_gradient_is_transposed(backward):
    np.testing.assert_allclose(un.jvp(with_backward(backward), (X,), (V,))[1].numpy(), X * V, 1e-15)


@pytest.mark.parametrize(
    "backward",
    [
        lambda g, x: un.clip(g, -1, 1),
        lambda g, x: g * g,
        lambda g, x: g + 1,
        lambda g, x: x,
        lambda g, x: un.sign(g),
        lambda g, x: un.where(g > 0, g, 0),
        lambda g, x: x / g,
        lambda g, x: un.stop_gradient(g),
        lambda g, x: g * un.stop_gradient(g),
        lambda g, x: un.scan(lambda c, _: (un.sin(c), None), g, length=2)[0],
        lambda g, x: un.cond(x[0] > 0, lambda: g, lambda: x),
    ],
)
@pytest.mark.parametrize("compile", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_one_that_is_not_linear_is_refused(backward, compile):
    with pytest.raises(un.GradientError, match="not linear"):
        un.jvp(compile(with_backward(backward)), (X,), (V,))


def test_a_custom_op_is_asked_whether_it_is_linear():
    turn = un.define_op("turn", {"numpy": np.flip}, lambda op: lambda g: [turn(g)], replace=True)
    assert un.jvp(turn, (X,), (V,))[1].tolist() == [3, 2]

    def cube_rule(op):
        (x,) = op.inputs
        return lambda g: [3 * x * x * g]

    cube = un.define_op("cubed", {"numpy": lambda x: x**3}, cube_rule, replace=True)
    with pytest.raises(un.GradientError, match="applies cubed"):
        un.jvp(with_backward(lambda g, x: cube(g)), (X,), (V,))


@pytest.mark.parametrize(
    ("primals", "tangents", "error", "message"),
    [
        (X, V, un.DTypeError, "in tuples"),
        ((X,), (V, V), un.GradientError, "a tree like"),
        ((X,), (V[:1],), un.GradientError, r"float64\[2\] as tangents\[0\]"),
        ((X,), (V * 1j,), un.GradientError, "complex128"),
        ((3,), (1.0,), un.GradientError, "only floats"),
    ],
)
def test_bad_arguments(primals, tangents, error, message):
    with pytest.raises(error, match=message):
        un.jvp(un.sin, primals, tangents)
