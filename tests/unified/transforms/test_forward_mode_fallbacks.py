"""Where forward mode cannot transpose a custom backward function, or must look through one."""

import tracemalloc

import numpy as np
import pytest

import unified as un

X = np.array([0.5])


def with_backward(backward):
    return un.custom_gradient(lambda x: (x * 1, lambda g: [backward(g)]))


def iterated(g):
    """Solve u = u / 2 + g, as implicit differentiation does."""

    def step(state):
        return state[0] / 2 + g, state[0]

    return un.while_loop(lambda s: un.max(abs(s[0] - s[1])) > 1e-14, step, (g, 0 * g))[0]


@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("backward", "slope"),
    [
        (iterated, 2),
        (lambda g: g * (un.stop_gradient(g) > 0), 1),
        (with_backward(lambda g: -0.1 * g), 1),
    ],
    ids=["loop", "mask", "custom"],
)
def test_a_tall_jacobian_is_that_of_reverse_mode(backward, slope, wrap):
    fn = with_backward(backward)
    found = wrap(un.jacobian(lambda x: un.concat([fn(x), fn(x)])))(X)
    np.testing.assert_allclose(found.numpy(), [[slope], [slope]])


def test_jvp_refuses_a_backward_that_iterates_to_a_tolerance():
    with pytest.raises(un.GradientError, match="not linear"):
        un.jvp(with_backward(iterated), (X,), (X,))


def test_jvp_transposes_what_a_backward_computes_and_not_its_custom_rule():
    fn = with_backward(with_backward(lambda g: -0.1 * g))
    assert un.jvp(fn, (X,), (X,))[1].tolist() == [0.5]


def test_a_tall_jacobian_runs_each_op_on_its_own_backend():
    double = un.define_op(
        "only_on_jax", {"jax": lambda x: 2 * x}, lambda op: lambda g: [2 * g], replace=True
    )

    def fn(x):
        with un.backend("jax"):
            y = double(x)
        return un.concat([y, y])

    assert un.jacobian(fn)(X).tolist() == [[2], [2]]


def test_jvp_has_flat_memory_across_backends():
    def chain(x):
        for step in range(40):
            with un.backend(("numpy", "graph")[step % 2]):
                x = x * 2
        return x

    x = np.ones(50_000)
    tracemalloc.start()
    try:
        tangent = un.jvp(chain, (x,), (x,))[1].numpy()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert tangent[0] == 2**40
    assert peak < 15 * x.nbytes
