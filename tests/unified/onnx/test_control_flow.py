"""Control flow and the transforms in ONNX Runtime, against JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import unified as un
from tests.unified.onnx.runtime import FAILURE, Exported, assert_close, exported, spec

RNG = np.random.default_rng(0)
WEIGHT = RNG.normal(size=(3, 3))


def in_jax(fn, *arrays):
    """Return the outputs, and the gradients of their sum."""
    with jax.enable_x64():

        def both(*xs):
            outputs, backward = jax.vjp(fn, *xs)
            return [*outputs, *backward([jnp.ones_like(y) for y in outputs])]

        return list(map(np.asarray, jax.jit(both)(*arrays)))


def with_gradients(fn, *specs):
    return Exported(un.make_graph(fn, *specs).gradients())


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_over_a_named_length_and_batch(reverse):
    def recurrent(xp, scan):
        def run(h, xs, gain):
            def step(h, x):
                h = xp.tanh(h @ WEIGHT + x * gain)
                return h, h[:, :2] * 2

            return list(scan(step, h, xs, reverse=reverse))

        return run

    model = with_gradients(recurrent(un, un.scan), spec("b", 3), spec("t", "b", 3), spec())
    for steps, batch in [(4, 2), (1, 1), (0, 2), (2, 0)]:
        arrays = RNG.normal(size=(batch, 3)), RNG.normal(size=(steps, batch, 3)), np.array(0.7)
        assert_close(model(*arrays), in_jax(recurrent(jnp, jax.lax.scan), *arrays))


@pytest.mark.parametrize("length", [0, 5])
def test_a_scan_with_nothing_to_slice(length):
    model = exported(lambda x: un.scan(lambda c, _: (c * 2, c), x, length=length), spec())
    assert_close(model(1.0), [2.0**length, 2.0 ** np.arange(length)])


def test_a_cond_within_a_scan_within_a_cond():
    def nested(xp, flow):
        def run(xs, w):
            def step(total, x):
                total = flow.cond(x > 0, lambda: total * w + x, lambda: xp.sin(total) - w)
                return total, None

            return [flow.cond(w > 0, lambda: flow.scan(step, w, xs)[0], lambda: xp.sum(xs) * w)]

        return run

    model = with_gradients(nested(un, un), spec("n"), spec())
    for w in (0.8, -0.8):
        arrays = RNG.normal(size=6), np.array(w)
        assert_close(model(*arrays), in_jax(nested(jnp, jax.lax), *arrays))


@pytest.mark.parametrize("max_steps", [None, 0, 3, 20])
def test_a_while_loop(max_steps):
    def grow(x, rate):
        return un.while_loop(lambda x: un.sum(x) < 10, lambda x: x * rate, x, max_steps)

    graph = un.make_graph(grow, spec("n"), spec())
    model = Exported(graph if max_steps is None else graph.gradients())
    for x, needed in [([1.0], 6), ([2.0, 3.0], 2), ([11.0], 0)]:
        x, steps = np.array(x), needed if max_steps is None else min(needed, max_steps)
        expected = [
            x * 1.5**steps,
            np.full(x.shape, 1.5**steps),
            x.sum() * steps * 1.5 ** (steps - 1),
        ]
        assert_close(model(x, 1.5), expected[: len(model.graph.outputs)])


def test_a_while_loop_within_a_scan_counts_collatz_steps():
    def steps(_, start):
        def advance(state):
            n, count = state
            return un.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

        return None, un.while_loop(lambda state: state[0] != 1, advance, (start, 0))[1]

    model = exported(lambda xs: un.scan(steps, None, xs)[1], spec("n", dtype="int64"))
    assert model([1, 6, 27])[0].tolist() == [0, 8, 111]


def test_a_condition_is_not_asked_once_the_steps_are_spent():
    def first_negative(x, steps):
        return un.while_loop(lambda i: x[i] > 0, lambda i: i + 1, un.asarray(0), steps)

    assert exported(lambda x: first_negative(x, 3), spec(3))(np.ones(3)) == [3]
    with pytest.raises(FAILURE, match="index out of range"):
        exported(lambda x: first_negative(x, 4), spec(3))(np.ones(3))


@pytest.mark.parametrize("is_used", [True, False])
def test_only_the_branch_that_is_taken_can_fail(is_used):
    def run(is_reading, x):
        def read():
            value = x[un.asarray(7)]
            return value if is_used else None

        return x, un.cond(is_reading, read, lambda: x[0] if is_used else None)

    model = exported(run, spec(dtype="bool"), spec(3))
    assert model(False, [1, 2, 3])[0].tolist() == [1, 2, 3]
    with pytest.raises(FAILURE, match="index out of range"):
        model(True, [1, 2, 3])


def test_a_loop_that_only_checks():
    def run(x, indices):
        un.scan(lambda _, i: (x[i], None)[1:] * 2, None, indices)
        return x

    model = exported(run, spec(3), spec("n", dtype="int64"))
    assert model([1, 2, 3], [0, -3])[0].tolist() == [1, 2, 3]
    with pytest.raises(FAILURE, match="index out of range"):
        model([1, 2, 3], [0, 3])


def test_the_deepest_nesting_loads_and_more_is_refused():
    def nested(x, depth):
        return un.cond(x > 0, lambda: nested(x + 1, depth - 1), lambda: x) if depth else x

    assert exported(lambda x: nested(x, 30), spec())(1.0) == [31]
    with pytest.raises(un.UnsupportedOpError, match=r"cond: .* more than 30 deep"):
        exported(lambda x: nested(x, 31), spec())


def test_a_custom_gradient_is_the_one_that_is_exported():
    @un.custom_gradient
    def clipped(x):
        return x * 1, lambda g: [un.clip(g, -1, 1)]

    model = with_gradients(lambda x: clipped(x) ** 2, spec("n"))
    assert_close(model([0.25, -3.0]), [[0.0625, 9.0], [0.5, -1.0]])


def test_per_example_gradients_through_a_checkpoint():
    def per_example(xp, transforms):
        block = transforms.checkpoint(lambda w, x: xp.tanh(xp.tanh(x @ w) @ w))
        gradient = transforms.grad(lambda w, x: xp.sum(block(w, x) ** 2))
        return lambda w, xs: [transforms.vmap(lambda x: gradient(w, x))(xs)]

    model = with_gradients(per_example(un, un), spec(3, 3), spec("batch", 3))
    for batch in (1, 4):
        arrays = WEIGHT, RNG.normal(size=(batch, 3))
        assert_close(model(*arrays), in_jax(per_example(jnp, jax), *arrays))


def test_a_while_loop_whose_lanes_end_at_different_steps():
    doubled = un.vmap(lambda x: un.while_loop(lambda x: x < 10, lambda x: x * 2, x))
    assert exported(doubled, spec("n"))([1, 3, 11])[0].tolist() == [16, 12, 11]


def test_windows_and_indices_along_a_later_axis():
    def step(x, i):
        x = x.copy()
        x[:, i : i + 2] += x[::-1, i + 1 : i + 3]
        x[1:, i] = x[:-1, i + 1]
        return x, None

    model = exported(lambda x: un.scan(step, x, un.arange(4))[0], spec("b", "n"))
    x = expected = RNG.normal(size=(3, 6))
    for i in range(4):
        expected = step(expected, i)[0]
    assert_close(model(x), [expected])
    with pytest.raises(FAILURE, match="window out of range"):
        model(x[:, :5])
