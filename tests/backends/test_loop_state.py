"""A step that reads or writes a small part of a loop's state costs that part, and no copy shows."""

import re

import jax
import numpy as np
import pytest

import unified as un
from benchmarks.memory import allocated_by

STEPS = 4


def repeat(xp, step, state, count=STEPS):
    if xp is np:
        for i in range(count):
            state = step(i, state)
        return state
    return un.while_loop(lambda s: s[0] < count, lambda s: (s[0] + 1, step(*s)), (0, state))[1]


def either(xp, is_true, yes, no, x):
    return (yes if is_true else no)(x) if xp is np else un.cond(is_true, yes, no, x)


def row(xp, i, x):
    x[i + 1] += 2 * x[i]
    return x


def column(xp, i, x):
    x[1:, i] = x[:-1, i + 1]
    return x


def window(xp, i, x):
    x[i + 3 : i : -1, i : i + 2] += x[i : i + 3, i + 1 : i + 3].copy()
    return x


def strided(xp, i, x):
    x[::2, i : i + 4 : 2] = x[1::2, i + 4 : i : -2] + 1
    return x


def swap(xp, i, x):
    first, second = x[i].copy(), x[i + 1].copy()
    x[i], x[i + 1] = 2 * second, first
    return x


def fixed_rows(xp, i, x):
    x[3] = 0
    moved = x[4].copy()
    x[4] = 0
    x[3] += moved + x[5]
    return x


def late_read(xp, i, x):
    y = x.copy()
    y[i] = 1
    y[i + 1] = x[i] + x[i + 2]
    return y


def repeated_index(xp, i, x):
    index = xp.stack([i, i + 2, i])
    x[index, 0] = x[i, :3] + 1
    return x


def nested(xp, i, x):
    def relax(j, x):
        x[i + 1, j + 1] = (x[i, j + 1] + x[i + 2, j + 1] + x[i + 1, j] + x[i + 1, j + 2]) / 4
        return x

    return repeat(xp, relax, x)


def inner_reader(xp, i, x):
    x[i] = repeat(xp, lambda j, total: total + x[i + j], xp.zeros(x.shape[1]))
    return x


def branches(xp, i, x):
    def looping(x):
        return repeat(xp, lambda j, x: either(xp, j > i, lambda x: x, swapping, x), x)

    def swapping(x):
        return swap(xp, i, x.copy())

    return either(xp, i % 2 == 0, looping, swapping, x)


ALL = [
    row,
    column,
    window,
    strided,
    swap,
    fixed_rows,
    late_read,
    repeated_index,
    nested,
    inner_reader,
    branches,
]


def looped(step):
    def backwards(x):
        return un.scan(lambda x, i: (step(un, i, x), None), x, un.arange(STEPS), reverse=True)[0]

    return lambda x: backwards(repeat(un, lambda i, x: step(un, i, x), x))


def start():
    return np.arange(256.0 * 512).reshape(256, 512) % 97


@pytest.mark.parametrize("step", ALL)
def test_the_result_is_numpys_and_the_argument_stays(backend, step):
    expected = start()
    for i in [*range(STEPS), *range(STEPS)[::-1]]:
        expected = step(np, i, expected)
    compiled, x = un.function(looped(step)), un.asarray(start())
    first, second = compiled(x), compiled(x)
    for result, array in [(first, expected), (second, expected), (x, start())]:
        np.testing.assert_array_equal(result.numpy(), array)


@pytest.mark.parametrize("step", ALL)
def test_numpy_copies_the_state_once(step):
    compiled, x = un.function(looped(step)), un.asarray(start())
    compiled(x)
    assert allocated_by(lambda: compiled(x)) < 1.5 * start().nbytes


def test_numpy_adds_the_gradient_of_a_late_read_in_place():
    def total(x):
        def step(state, i):
            x, total = state
            y = x.copy()
            y[i] = total
            return (y, total + x[i + 1]), None

        return un.sum(un.scan(step, (x, un.zeros(512)), un.arange(STEPS))[0][1])

    slope, x = un.function(un.grad(total)), un.asarray(start())
    assert slope(x)[:6, 0].tolist() == [0, 1, 1, 1, 1, 0]
    assert allocated_by(lambda: slope(x)) < 1.5 * start().nbytes


@pytest.mark.parametrize("step", ALL)
def test_the_graph_compiler_copies_the_state_once(step):
    loops = un.get_backend("graph").stages(un.make_graph(looped(step), start())).loops
    assert re.findall(r"(?m)^\s*(\w+)\[:\] = (?:in|out)0$", loops) == ["out0"]


@pytest.fixture
def xla_programs(monkeypatch):
    """A list that gains the text of each program, as XLA has optimised it."""
    texts, compile = [], jax.stages.Lowered.compile

    def compile_and_keep(self, *args):
        compiled = compile(self, *args)
        texts.append(compiled.as_text())
        return compiled

    monkeypatch.setattr(jax.stages.Lowered, "compile", compile_and_keep)
    with un.backend("jax"):
        yield texts


@pytest.mark.parametrize("step", ALL)
def test_xla_copies_the_state_once(xla_programs, step):
    un.function(looped(step))(start())
    assert len(re.findall(r"\[256,512\]\S* copy\(", xla_programs[-1])) == 1


def test_xla_runs_a_loop_of_small_steps_as_one_kernel(xla_programs):
    def step(i, x):
        return un.cond(x[0] > 0, lambda: un.tanh(x @ un.ones((16, 16))) / x[i], lambda: x)

    un.function(lambda x: repeat(un, step, x))(un.ones(16))
    if jax.default_backend() == "cpu":
        assert "xla_cpu_small_call" in xla_programs[-1]


def test_a_small_loop_may_have_constants_and_inputs_that_xla_finds_unused(backend):
    table = np.arange(100.0)

    def fn(x, i):
        return un.scan(lambda s, n: ((s[0], s[1] + un.asarray(table)[n]), un.isnan(n)), (x, x), i)

    (same, total), flags = un.function(fn)(un.asarray(1.0), un.arange(3))
    assert (same.item(), total.item(), flags.tolist()) == (1, 4, [False] * 3)


def test_a_small_loop_runs_beside_a_checkpoint(backend):
    def fn(x):
        halved = un.while_loop(lambda y: y > 1, lambda y: y / x, 10 * x)
        return halved, un.grad(un.checkpoint(lambda x: x * x * x))(x)

    assert [y.item() for y in un.function(fn)(un.asarray(2.0))] == [0.625, 12]


def test_what_a_loop_can_still_see_is_not_overwritten(backend):
    def fn(xp, x):
        def step(i, state):
            new, old, view = (y.copy() for y in state)
            new[i] += own[i] + old[i - 1] + view[:, i]
            return new, state[0], new.T

        own = x + 1
        return own, *repeat(xp, step, (own, own, own.T))

    x = np.arange(1600.0).reshape(40, 40)
    for result, expected in zip(un.function(lambda x: fn(un, x))(x), fn(np, x), strict=True):
        np.testing.assert_array_equal(result.numpy(), expected)


def test_a_branch_that_returns_another_array_does_not_give_it_away(backend):
    def fn(xp, x, other):
        def step(i, x):
            x = either(xp, i == 1, lambda x: other, lambda x: row(xp, i, x.copy()), x).copy()
            return row(xp, i, x)

        return repeat(xp, step, x), other

    x = np.arange(1600.0).reshape(40, 40)
    results = un.function(lambda x: fn(un, x, -x))(x)
    for result, expected in zip(results, fn(np, x.copy(), -x), strict=True):
        np.testing.assert_array_equal(result.numpy(), expected)


def test_a_step_that_fails_leaves_the_argument(backend):
    def step(i, x):
        return either(un, i > 0, lambda x: row(un, 100 * i, x.copy()), lambda x: x, x)

    x = un.asarray(start())
    with pytest.raises(un.BoundsError, match="index 301"):
        un.function(lambda x: repeat(un, step, x))(x)
    np.testing.assert_array_equal(x.numpy(), start())


@pytest.mark.parametrize(("count", "size"), [(10, 4), (100, 50), (100, 100_000)])
def test_the_last_of_repeated_indices_stays(backend, count, size):
    def write(x, index):
        x = x.copy()
        x[:, index] = un.reshape(un.arange(2.0 * count), (2, count))
        return x

    index, expected = np.arange(count) ** 2 % 7 % size, np.zeros((2, size))
    for position, column in enumerate(index):
        expected[:, column] = position, count + position
    np.testing.assert_array_equal(un.function(write)(un.zeros((2, size)), index).numpy(), expected)


def test_numpy_drops_the_outputs_of_a_loop_that_nothing_reads():
    compiled = un.function(lambda x: un.scan(lambda x, _: (x + 1, x), x, length=20)[0])
    x = un.asarray(start())
    compiled(x)
    assert allocated_by(lambda: compiled(x)) < 4 * start().nbytes
