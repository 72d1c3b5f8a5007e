"""Derivatives of loops in a graph, against formulas, JAX and the same loop run by Python."""

import jax
import numpy as np
import pytest

import unified as un
from benchmarks.memory import allocated_by
from unified._autodiff import reversal


def decayed(x, rate, steps, max_steps=None):
    def step(state):
        return state[0] + 1, state[1] - rate * un.sin(state[1])

    return un.sum(un.while_loop(lambda state: state[0] < steps, step, (0, x), max_steps)[1] ** 2)


def decayed_in_jax(x, rate, steps):
    last = jax.lax.scan(lambda y, _: (y - rate * jax.numpy.sin(y), None), x, length=steps)[0]
    return (last**2).sum()


@pytest.fixture
def small_blocks(monkeypatch):
    """Blocks of 3 steps and 3 snapshots, so that a short loop fills the stack."""
    for name in ("_MIN_BLOCK", "_MAX_BLOCK", "_MIN_SNAPSHOTS", "_MAX_SNAPSHOTS"):
        monkeypatch.setattr(reversal, name, 3)


def test_one_graph_gives_the_gradient_for_any_number_of_steps(backend, small_blocks):
    def power(x, steps):
        return un.while_loop(lambda s: s[0] < steps, lambda s: (s[0] + 1, s[1] * x), (0, x))[1]

    slope = un.function(un.grad(power))
    for steps in [*range(14), 100]:
        found = slope(un.asarray(1.01), un.asarray(steps))
        np.testing.assert_allclose(found, (steps + 1) * 1.01**steps, rtol=1e-13)
    assert slope.trace_count == 1


@pytest.mark.parametrize(
    ("size", "steps", "max_steps"), [(3, 5000, None), (3, 7, 5), (3, 7, 10**12), (40_000, 50, None)]
)
def test_long_loops_limits_and_large_states(backend, size, steps, max_steps):
    x = np.linspace(0.5, 2, size)
    found = un.function(un.grad(decayed, (0, 1)))(x, 1e-3, steps, max_steps)
    with jax.enable_x64(True):
        expected = jax.grad(decayed_in_jax, (0, 1))(x, 1e-3, min(steps, max_steps or steps))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-10)


def forward(fn):
    return lambda rate: un.jvp(fn, (rate,), (1.0,))[1]


@pytest.mark.parametrize("outer", [un.grad, forward])
@pytest.mark.parametrize("inner", [un.grad, forward])
def test_second_derivatives_in_each_pair_of_modes(backend, small_blocks, outer, inner):
    x = np.array([0.5, 2.0])
    found = un.function(outer(inner(lambda rate: decayed(x, rate, 11))))(un.asarray(0.1))
    with jax.enable_x64(True):
        expected = jax.hessian(decayed_in_jax, 1)(x, 0.1, 11)
    np.testing.assert_allclose(found, expected, rtol=1e-11)


def square_root(a):
    return un.while_loop(lambda x: abs(x * x - a) > 1e-13 * a, lambda x: (x + a / x) / 2, a + 0)


@pytest.mark.parametrize(
    "slopes",
    [un.vmap(un.grad(square_root)), un.grad(lambda a: un.vmap(square_root)(a).sum())],
    ids=["vmap-of-grad", "grad-of-vmap"],
)
def test_lanes_that_take_different_numbers_of_steps(mode, slopes):
    a = np.array([1.5, 4.0, 1e6])
    np.testing.assert_allclose(mode(slopes)(a), 0.5 / np.sqrt(a), rtol=1e-7)


def test_the_gradient_of_a_loop_in_a_loop_is_saved_and_loaded(tmp_path):
    def sum_of_roots(a):
        def step(state):
            return state[0] + 1, state[1] + square_root(a * state[0])

        return un.while_loop(lambda state: state[0] < 4, step, (1.0, 0 * a))[1]

    un.make_graph(un.grad(sum_of_roots), un.asarray(2.0)).save(tmp_path / "graph")
    expected = sum(np.sqrt([1, 2, 3])) / 2 / np.sqrt(2)
    np.testing.assert_allclose(un.load_graph(tmp_path / "graph")(2.0), expected, rtol=1e-7)


def by_scan(step, x, count):
    return un.scan(lambda x, i: (step(x.copy(), i), None), x, un.arange(count))[0]


def by_while(step, x, count):
    return un.while_loop(lambda s: s[0] < count, lambda s: (s[0] + 1, step(s[1], s[0])), (0, x))[1]


def next_row(x, i):
    x[i + 1] = un.sin(x[i]) * x[0]
    return x


def next_column(x, i):
    x[:, i + 1] += un.sin(x[:, i])
    return x


def some_rows(x, i):
    return un.cond(i % 3 > 0, lambda: next_row(x.copy(), i), lambda: x)


def sweep(x, i):
    def relax(x, j):
        x[i + 1, j + 1] = un.tanh(x[i, j + 1] * x[i + 1, j])
        return x

    return by_scan(relax, x, 5)


@pytest.mark.parametrize("loop", [by_scan, by_while])
@pytest.mark.parametrize("step", [next_row, next_column, some_rows, sweep])
def test_steps_that_write_a_part_of_the_state(loop, step):
    x = np.random.default_rng(0).normal(size=(2, 16, 16))

    def slope(x):
        return un.grad(lambda x: un.sum(loop(step, x, 8) ** 2))(x)

    def curvature(x):
        return un.grad(lambda x: un.sum(slope(x) ** 2))(x)

    for fn in (slope, curvature):
        expected = [fn(x[0]), fn(x[1])]  # Python's own loop, under a tape
        np.testing.assert_allclose(un.function(fn)(x[0]), expected[0], rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(un.vmap(un.function(fn))(x), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("loop", [by_scan, by_while])
@pytest.mark.parametrize("step", [next_row, next_column, some_rows, sweep])
def test_their_gradient_does_not_keep_the_state_of_each_step(loop, step):
    x = un.ones((256, 256)) + 0
    slope = un.function(un.grad(lambda x: un.sum(loop(step, x, 100) ** 2)))
    slope(x)
    assert allocated_by(lambda: slope(x)) < 12 * x.numpy().nbytes


def test_lanes_write_their_own_parts_for_their_own_numbers_of_steps(mode):
    def filled(x, count):
        return by_while(next_row, x, count)

    x, counts = np.random.default_rng(0).normal(size=(3, 16, 16)), np.array([15, 0, 4])
    expected = x.copy()
    for lane, count in zip(expected, counts, strict=True):
        for i in range(count):
            lane[i + 1] = np.sin(lane[i]) * lane[0]
    np.testing.assert_allclose(mode(un.vmap(filled))(x, counts), expected, rtol=1e-13)


def test_a_persistent_tape_differentiates_its_own_gradient_of_a_compiled_loop(backend):
    x = un.asarray(np.random.default_rng(0).normal(size=(16, 16)))
    found = []
    for fn in (lambda x: by_scan(some_rows, x, 8), un.function(lambda x: by_scan(some_rows, x, 8))):
        with un.GradientTape(persistent=True) as tape:
            tape.watch(x)
            found.append(tape.gradient(tape.gradient(fn(x) ** 2, x) ** 2, x))
    np.testing.assert_allclose(found[1], found[0], rtol=1e-9, atol=1e-12)
