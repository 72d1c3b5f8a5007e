"""A compiled function drops the guards of "zero beats infinity", until a NaN calls for them."""

import random

import numpy as np
import pytest

import unified as un
from unified.backends.jax import repairs

LONG = 40_000  # with this many elements, watching for a NaN costs less than the guards
times = un.multiply_no_nan


def masked_roots(x):
    return un.sum(un.where(x > 0, un.sqrt(x), 0.0) * x)


def test_the_guards_are_compiled_once_and_only_when_needed(backend, compilations):
    def total(a, b):
        return un.sum(times(a, b))

    a, b = np.ones(LONG), np.full(LONG, 2.0)
    spoiling = np.r_[0.0, a[1:]], np.r_[np.inf, b[1:]]
    un.function(lambda a, b: total(a, b))(a, b)  # XLA is asked once which options it knows
    compilations.clear()
    compiled = un.function(total)
    assert (compiled(a, b).item(), len(compilations)) == (2 * LONG, 1)
    assert (compiled(*spoiling).item(), len(compilations)) == (2 * LONG - 2, 2)
    assert [compiled(*x).item() for x in ((a, b), spoiling)] == [2 * LONG, 2 * LONG - 2]
    assert len(compilations) == 2


@pytest.mark.parametrize("bad", [0.0, -1.0])
def test_a_masked_branch_does_not_poison_a_long_gradient(backend, bad):
    gradient, x = un.function(un.grad(lambda w, x: masked_roots(w * x))), np.full(LONG, 4.0)
    assert gradient(1.0, x).item() == 1.5 * 8 * LONG
    x[LONG // 2] = bad
    assert gradient(1.0, x).item() == 1.5 * 8 * (LONG - 1)


def last_of_loop(xp, y):
    if xp is np:
        return y[-1]
    return un.scan(lambda _, row: (row, None), y[0], y)[0]


# Each way out of a product, which the sum beside it must not vouch for.
USES = {
    "itself": lambda xp, y: y,
    "comparison": lambda xp, y: xp.sum(xp.where(y == 0, 1.0, 2.0)),
    "integers": lambda xp, y: xp.sum(xp.astype(y, xp.int64) * 1.0),
    "argmax": lambda xp, y: xp.argmax(y, axis=1),
    "maximum": lambda xp, y: xp.sum(xp.maximum(y, 1.0)),
    "max": lambda xp, y: xp.sum(xp.max(y, axis=1)),
    "power of 1": lambda xp, y: xp.sum(xp.ones(y.shape) ** y + y),
    "slice": lambda xp, y: y[:1, :3],
    "gather": lambda xp, y: y[xp.asarray([0, 0, 2])],
    "mask": lambda xp, y: xp.sum(y * (y > 100)),
    "where": lambda xp, y: xp.where(xp.arange(200) < 3, y, 0.0),
    "matmul": lambda xp, y: xp.sum(y @ xp.zeros((200, 200))),
    "sort": lambda xp, y: xp.sum(xp.sort(y, axis=1)[:, :5]),
    "loop": lambda xp, y: last_of_loop(xp, y[::-1]),
}


@pytest.mark.parametrize("use", USES)
def test_a_nan_that_misses_a_sum_is_still_masked(backend, use):
    def fn(xp, y):
        return xp.sum(y[1:]), USES[use](xp, y)

    a, b = np.random.default_rng(0).integers(1, 9, (2, 200, 200)).astype(float)
    expected = a * b
    a[0, 1], b[0, 1], expected[0, 1] = 0, np.inf, 0
    found = un.function(lambda a, b: fn(un, times(a, b)))(a, b)
    for x, y in zip(found, fn(np, expected), strict=True):
        np.testing.assert_array_equal(x.numpy(), y)


@pytest.mark.parametrize("step", [0, 3, 7])
@pytest.mark.parametrize("keeps", [True, False], ids=["total", "forgetting"])
def test_a_nan_in_any_step_of_a_loop_is_masked(backend, step, keeps):
    def advance(state, rows):
        value, zeros = state
        product = times(*rows)
        return (value + product if keeps else product, zeros + un.sum(product == 0)), None

    def fn(a, b):
        value, zeros = un.scan(advance, (un.zeros(LONG), un.asarray(0)), (a, b))[0]
        return un.sum(value), zeros

    a, b = np.ones((2, 8, LONG))
    a[step, 5], b[step, 5] = 0, np.nan
    expected = 8 * LONG - 1 if keeps else LONG - (step == 7)
    assert [x.item() for x in un.function(fn)(a, b)] == [expected, 1]


@pytest.mark.parametrize("branch", [True, False])
def test_a_nan_in_a_branch_is_masked(backend, branch):
    def fn(a, b, which):
        return un.cond(which, lambda: un.sum(times(a, b)), lambda: un.sum(times(a, b) == 0) * 1.0)

    a, b = np.ones((2, LONG))
    a[9], b[9] = 0, np.inf
    assert un.function(fn)(a, b, np.array(branch)).item() == (LONG - 1 if branch else 1)


def test_a_loop_does_not_run_on_a_nan_that_a_guard_would_have_masked(backend):
    def fn(a, b):
        y = times(a, b)
        count = un.while_loop(lambda n: n != y[0] + 3, lambda n: n + 1, un.asarray(0.0))
        return count, un.sum(y)

    a, b = np.ones((2, LONG))
    a[0], b[0] = 0, np.inf
    assert [x.item() for x in un.function(fn)(a, b)] == [3, LONG - 1]


def test_a_masked_nan_makes_no_index_fail_and_hides_no_bad_one(backend):
    @un.function
    def fn(a, b, table):
        y = times(a, b)
        return table[un.astype(y[0], un.int64)], table[un.astype(y[1], un.int64)], un.sum(y)

    a, b, table = np.ones(LONG), np.ones(LONG), np.array([10.0, 20.0])
    a[0], b[0], b[1] = 0, np.inf, 7
    with pytest.raises(IndexError, match="7"):
        fn(a, b, table)
    b[1] = 1
    assert [x.item() for x in fn(a, b, table)] == [10, 20, LONG - 1]


@pytest.mark.parametrize("extreme", ["max", "min"])
@pytest.mark.parametrize("place", [0, 5001, LONG - 1])
def test_a_long_extreme_keeps_its_nan(backend, extreme, place):
    def fn(x):
        top = getattr(un, extreme)(x)
        return top, un.sum(un.exp(x - top))

    compiled, x = un.function(fn), np.zeros(LONG)
    assert [y.item() for y in compiled(x)] == [0, LONG]
    x[place] = np.nan
    assert np.isnan([y.item() for y in compiled(x)]).all()


def test_a_nan_that_nothing_masks_stays(backend):
    a, b = np.ones((2, LONG))
    b[3] = np.nan
    assert np.isnan(un.function(lambda a, b: un.sum(times(a, b)))(a, b).item())


@pytest.mark.parametrize("size", [LONG, 1 << 20], ids=["kept", "donated"])
def test_a_call_that_runs_again_updates_its_variables_once(backend, size):
    w, steps = un.Variable(np.ones((size // 4, 4))), un.Variable(0)

    @un.function
    def step(x, is_used):
        w.assign_sub(un.grad(lambda w: un.sum(un.where(is_used, x @ w, 0.0)))(w))
        steps.assign_add(1)

    x, is_used = np.ones((2, size // 4)), np.array([[True], [False]])
    step(x, is_used)
    x[1, 7] = np.nan
    step(x, is_used)
    step(x, is_used)
    assert steps.item() == 3
    np.testing.assert_array_equal(w.numpy(), -2.0)


def test_a_users_kernel_never_gets_a_nan_that_a_guard_masks(backend):
    seen = []

    def kernel(x):
        seen.append(x.copy())
        return x

    note = un.define_op("test_witnesses_note", {"numpy": kernel}, replace=True)
    a, b = np.ones((2, LONG))
    a[0], b[0] = 0, np.inf
    found = un.function(lambda a, b: (note(y := times(a, b))[0], un.sum(y)))(a, b)
    assert [x.item() for x in found] == [0, LONG - 1]
    assert [np.isnan(x).any() for x in seen] == [False]


# Random programs on square matrices of small whole numbers, whose sums are exact in any order.
SIDE = 12
STEPS = [
    *[lambda x, y: times(x, y)] * 4,
    lambda x, y: x + y,
    lambda x, y: x * y,
    lambda x, y: -x.T,
    lambda x, y: un.where(y > 0, x, 1.0),
    lambda x, y: un.where(x == 0, y, 2.0),
    lambda x, y: un.concat([x[:5], y[5:]]),
    lambda x, y: x[np.arange(SIDE) // 2],
    lambda x, y: un.maximum(x, y),
    lambda x, y: y - un.sum(x, axis=1),
    lambda x, y: y - un.max(x, axis=0),
    lambda x, y: x @ un.sign(y),
    lambda x, y: un.grad(lambda w: un.sum(times(x @ w, y)))(un.ones(x.shape)),
    lambda x, y: un.grad(lambda w: un.sum(times(w[1:], x[1:])) + un.sum(w[:3] * y[:3]))(y),
    lambda x, y: un.scan(lambda s, row: (s + times(*row), s), y[0], (x, y))[1],
    lambda x, y: x + un.scan(lambda s, row: (times(*row), None), y[0], (x, y))[0],
    lambda x, y: y + un.scan(lambda s, row: (s + times(*row), None), y[0], (x, y))[0],
]
ENDS = [un.sum, un.sum, un.sum, lambda x: un.sum(x[2:]), lambda x: x[:2], lambda x: x == 0]


def check_random_program(seed):
    def program(*values):
        choose, values = random.Random(seed), list(values)
        values.append(times(*values[:2]))
        for _ in range(choose.randint(1, 5)):
            values.append(choose.choice(STEPS)(choose.choice(values[-2:]), choose.choice(values)))
        return [choose.choice(ENDS)(x) for x in (values[-1], choose.choice(values[3:]))]

    rng = np.random.default_rng(seed)
    arrays = rng.integers(-2, 3, (3, SIDE, SIDE)).astype(float)
    arrays[:2, *rng.integers(SIDE, size=2)] = 0, rng.choice([np.inf, np.nan])
    with un.backend("numpy"), np.errstate(all="ignore"):
        expected = [x.numpy() for x in program(*map(un.asarray, arrays))]
    with un.backend("jax"):
        for found, wanted in zip(un.function(program)(*arrays), expected, strict=True):
            np.testing.assert_array_equal(found.numpy(), wanted)


@pytest.mark.parametrize("seed", range(20))
def test_random_programs_mask_as_eager_numpy_does(seed, monkeypatch):
    monkeypatch.setattr(repairs, "_COST_OF_A_STATUS", 0)
    check_random_program(seed)


def test_a_kernel_of_a_user_gets_no_nan_that_was_masked():
    seen = []
    spy = un.define_op("nan_spy", {"numpy": lambda x: seen.append(np.isnan(x).any()) or x + 0})
    x, mask = np.ones((40, 40)), np.arange(40)[:, None] > 0
    x[0] = np.nan
    slope = un.grad(lambda w: un.sum(un.where(mask, x @ w, 0)))
    with un.backend("jax"):
        found = un.function(lambda w: spy(slope(w)))(un.ones((40, 40)))
    np.testing.assert_array_equal(found, np.full((40, 40), 39))
    assert not any(seen)
