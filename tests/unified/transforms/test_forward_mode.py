"""Tangents travel with the values. `jacobian` picks a mode, and works in chunks."""

import numpy as np
import pytest

import unified as un
from benchmarks.memory import allocated_by


def chain(x, length):
    for _ in range(length):
        x = un.sin(x) * 1.01 + 0.1
    return x


@pytest.mark.parametrize("name", ["numpy", "graph"])
def test_a_long_chain_has_flat_memory(name):
    x = un.ones(100_000) + 0

    def peak(length):
        return allocated_by(lambda: un.jvp(lambda x: chain(x, length), (x,), (x,))[1].numpy())

    with un.backend(name):
        assert peak(200) < 1.2 * peak(40)


@un.custom_gradient
def clipped(x):
    return x, lambda g: [un.clip(g, -1, 1)]


@pytest.fixture(scope="module")
def no_rule():
    return un.define_op("forward_no_rule", {"numpy": np.cbrt}, replace=True)


def test_a_value_without_a_tangent_matters_only_if_a_result_needs_it(mode, no_rule):
    def step(state, _):
        return (state[0] * 2, no_rule(state[0]) + clipped(state[1])), state[1]

    def both(x):
        (good, bad), earlier = un.scan(step, (x, x), length=2)
        return good, bad + earlier[1]

    value, slope, _ = un.jvp(mode(both), (8.0,), (1.0,), has_aux=True)
    assert (value.item(), slope.item()) == (32, 4)
    with pytest.raises(un.GradientError):
        un.jvp(lambda x: mode(both)(x)[1], (8.0,), (1.0,))


def test_a_tangent_crosses_to_another_backend_under_an_inner_tape():
    def fn(x):
        y = x * x
        with un.backend("graph"):
            return un.sin(y)

    with un.backend("numpy"):
        found = un.jvp(un.grad(fn), (0.5,), (1.0,))[1]
    np.testing.assert_allclose(found, 2 * np.cos(0.25) - np.sin(0.25))


def test_a_replaced_rule_of_a_linear_op_counts(monkeypatch):
    right = un.gradient_registry.lookup("negative")
    un.gradient_registry.register("negative", lambda op: lambda g: [3 * g], replace=True)
    try:
        assert un.jvp(un.negative, (1.0,), (1.0,))[1] == 3
    finally:
        un.gradient_registry.register("negative", right, replace=True)


def test_a_tall_jacobian_calls_the_function_once_and_needs_no_square_matrix(mode):
    t, calls = np.linspace(0, 1, 3000), un.Variable(0)

    def residuals(p):
        calls.assign_add(1)
        return p[0] * un.exp(-p[1] * t)

    jacobian, p = mode(un.jacobian(residuals)), np.array([2.0, 3.0])
    expected = np.stack([np.exp(-3 * t), -2 * t * np.exp(-3 * t)], 1)
    np.testing.assert_allclose(jacobian(p), expected, rtol=1e-13)
    assert calls == 1
    assert allocated_by(lambda: jacobian(p).numpy()) < t.size**2


def test_a_backward_that_is_not_linear_gets_reverse_mode(mode):
    jacobian = mode(un.jacobian(lambda x: clipped(x) * un.asarray([0.5, 5.0, -5.0])))
    assert jacobian(un.asarray(2.0)).tolist() == [0.5, 1, -1]
    assert mode(un.hessian(lambda x: 0.01 * clipped(x) ** 3))(un.asarray(2.0)) == pytest.approx(
        0.12
    )


@pytest.mark.parametrize("chunk_size", [1, 3, 7, 50])
def test_chunks_change_no_result(mode, chunk_size):
    x = np.random.default_rng(0).normal(size=(2, 7))
    mapped = un.vmap(lambda v, w: (v * w, w + 1), (1, None), (1, None), chunk_size=chunk_size)
    products, shared = mode(mapped)(x, un.asarray(3.0))
    assert (products.tolist(), shared.item()) == ((3 * x).tolist(), 4)
    jacobian = mode(un.jacobian(un.sin, chunk_size=chunk_size))(x[0])
    hessian = mode(un.hessian(lambda v: un.sin(v).sum(), chunk_size=chunk_size))(x[0])
    np.testing.assert_allclose([jacobian, hessian], [np.diag(np.cos(x[0])), np.diag(-np.sin(x[0]))])


def test_chunks_bound_the_memory():
    x = un.ones((200, 200)) + 0
    mapped = un.vmap(lambda v: un.sum(v[:, None] * v), chunk_size=4)
    assert allocated_by(lambda: mapped(x)) < 200**3 * 8 / 10


def test_chunks_of_a_named_size():
    graph = un.make_graph(un.vmap(un.sum, chunk_size=4), un.TensorSpec(("n", 2), un.float64))
    for n in (3, 8, 9):
        assert graph(np.ones((n, 2))).tolist() == [2] * n


@pytest.mark.parametrize("transform", [un.vmap, un.jacobian, un.hessian])
@pytest.mark.parametrize("chunk_size", [0, -1, 2.5, "2"])
def test_a_bad_chunk_size_is_refused(transform, chunk_size):
    with pytest.raises(un.UnifiedError, match="chunk_size"):
        transform(un.sin, chunk_size=chunk_size)


@pytest.mark.parametrize("size", [40, 41])
def test_chunks_do_not_stack_a_shared_result(size):
    mapped = un.vmap(lambda v, w: (2 * v, 2 * w), (0, None), (0, None), chunk_size=2)
    compiled, v, w = un.function(mapped), un.arange(size), un.ones(1 << 16)
    doubled, shared = compiled(v, w)
    np.testing.assert_array_equal(doubled.numpy(), 2 * np.arange(size))
    np.testing.assert_array_equal(shared.numpy(), np.full(1 << 16, 2))
    assert allocated_by(lambda: compiled(v, w)) < 3 * w.numpy().nbytes
