"""The gradient of a step that uses small parts of a large array costs those parts."""

import re

import numpy as np
import pytest

import unified as un
from benchmarks.memory import allocated_by

STEPS = 5


def scanned(xp, step, state, count):
    if xp is np:
        for i in range(count):
            state = step(i, state)
        return state
    return un.scan(lambda state, i: (step(i, state), None), state, un.arange(count))[0]


def repeated(xp, step, state, count, limit=None):
    if xp is np:
        return scanned(xp, step, state, count)
    first = (0, state)
    return un.while_loop(lambda s: s[0] < count, lambda s: (s[0] + 1, step(*s)), first, limit)[1]


def put(x, key, value):
    x = x.copy()
    x[key] = value
    return x


def scan_reads(xp, i, x, loop=scanned):
    return put(x, (0, i + 1), loop(xp, lambda j, y: xp.sin(y + x[0, i + j] ** 2), x[0, i], 2))


def while_reads(xp, i, x):
    return scan_reads(xp, i, x, repeated)


def branch(xp, i, x):
    def write():
        return put(x, np.s_[:2, i : i + 2], xp.sin(x[1:3, i : i + 2] * x[0, i]))

    if xp is np:
        return write() if x[3, i].real > 0 else x
    return un.cond(x[3, i] > 0, write, lambda: x)


def scan_writes(xp, i, x, loop=scanned):
    def write(j, x):
        return put(x, np.s_[0, i + j : i + j + 3], xp.sin(x[0, i + j + 1 : i + j + 4]) * x[0, i])

    return loop(xp, write, x, 2)


def while_writes(xp, i, x):
    return scan_writes(xp, i, x, repeated)


def reads_between_writes(xp, i, x):
    x = scan_reads(xp, i, branch(xp, i, scan_reads(xp, i, x)))
    x = scan_writes(xp, i, x)
    x = scan_reads(xp, i, put(x, np.s_[0, 1:3], x[2, 1:3]))
    return put(x, (0, xp.stack([i, i + 2, i])), x[1, :3])


def three_deep(xp, i, x):
    return scanned(xp, lambda j, x: scan_reads(xp, i + j, x), x, 2)


def views(xp, i, x):
    a, b, c = x.T[i], x[0][i], xp.reshape(x.T, (-1,))[i + 2 : i + 6]
    d = x[::-1, 1::2][:, i][::-1] * x[None][0, ::-1][1, i : i + 4] + x.T[3][1]
    return put(x, np.s_[:, i + 1], xp.sin(a * b + c * d))


CHEAP = [scan_reads, while_reads, branch, scan_writes, reads_between_writes, views]


def total(xp, loop, step, count=STEPS):
    return lambda x: xp.sum(loop(xp, lambda i, x: step(xp, i, x), x, count) ** 2)


def start(size=256):
    return np.random.default_rng(0).normal(size=(4, size))


def slope(fn, x, direction):
    """Return a derivative by a complex step, which has no cancellation."""
    return fn(x + 1e-30j * direction).imag / 1e-30


def check(gradient, step, x):
    direction = np.cos(np.arange(x.size)).reshape(x.shape)
    expected = slope(total(np, scanned, step), x, direction)
    np.testing.assert_allclose(np.sum(gradient * direction), expected, rtol=1e-11)


@pytest.mark.parametrize("loop", [scanned, repeated])
@pytest.mark.parametrize("step", [*CHEAP, while_writes, three_deep])
def test_the_gradient_is_right(loop, step):
    check(un.function(un.grad(total(un, loop, step)))(start()).numpy(), step, start())


def test_writes_are_undone_on_each_backend(backend):
    fn = un.function(un.grad(total(un, scanned, reads_between_writes)))
    check(fn(start()).numpy(), reads_between_writes, start())


def test_writes_are_undone_across_the_blocks_of_a_long_loop():
    def step(xp, i, x):
        return scan_reads(xp, i % 7, x)

    x, direction = start(32), np.ones((4, 32))
    found = un.function(un.grad(total(un, repeated, step, 1100)))(x).numpy().sum()
    np.testing.assert_allclose(found, slope(total(np, scanned, step, 1100), x, direction))


def test_undoing_has_a_gradient():
    def step(xp, i, x):
        return scan_reads(xp, i, branch(xp, i, x))

    x, fn = start(), total(np, scanned, step)
    a, b = np.cos(np.arange(x.size)).reshape(x.shape), np.ones(x.shape)
    second = un.grad(lambda x: un.sum(un.grad(total(un, scanned, step))(x) * a))
    expected = (slope(fn, x + 1e-6 * b, a) - slope(fn, x - 1e-6 * b, a)) / 2e-6
    np.testing.assert_allclose(un.function(second)(x).numpy().sum(), expected, rtol=1e-6)


def test_each_lane_gets_the_writes_of_its_own_branch():
    def step(xp, i, x):
        def other():
            return put(x, (0, i + 1), x[1, i] * x[0, i])

        if xp is np:
            return other() if x[3, i].real > 0 else put(x, (1, i + 1), x[0, i] ** 2)
        return un.cond(x[3, i] > 0, other, lambda: put(x, (1, i + 1), x[0, i] ** 2))

    xs, fn = np.stack([start(), -start(), 2 * start()]), total(un, scanned, step)
    for transformed in un.vmap(un.grad(fn)), un.grad(lambda xs: un.sum(un.vmap(fn)(xs))):
        for gradient, x in zip(un.function(transformed)(xs).numpy(), xs, strict=True):
            check(gradient, step, x)


@pytest.mark.parametrize("step", CHEAP)
def test_a_scan_keeps_no_copy_per_step(step):
    gradient, x = un.function(un.grad(total(un, scanned, step, 20))), un.asarray(start(1 << 15))
    gradient(x)
    assert allocated_by(lambda: gradient(x)) < 5 * x.numpy().nbytes


def whole_arrays_in_steps(fn, x):
    """Return the lines of a compiled graph's loops that copy or compute a large array."""
    loops = un.get_backend("graph").stages(un.make_graph(fn, x)).loops
    large = set(re.findall(rf"(?m)^ *(\w+)\[[^=\n]*\({x.shape[-1] - 1}\)\)", loops))
    found, depth = [], None
    for line in loops.splitlines():
        indent = len(line) - len(line.lstrip())
        if depth is None or indent <= depth:
            depth = indent if re.match(r"\s*for b", line) else None
            continue
        copy = re.findall(r"\w+", line) if "[:] =" in line else []
        lengths = map(int, re.findall(r"for i\d+ in range\((\d+)\)", line))
        if large.intersection(copy) or max(lengths, default=0) > 4096:
            found.append(line)
    return found


def limited(xp, step, state, count):
    return repeated(xp, step, state, count, count)


@pytest.mark.parametrize("step", CHEAP)
def test_the_graph_compiler_copies_nothing_in_a_step(step):
    assert not whole_arrays_in_steps(un.grad(total(un, limited, step)), start(1 << 14))


def test_a_branch_that_differs_between_lanes_copies_nothing():
    xs = np.stack([start(1 << 14)] * 2)
    assert not whole_arrays_in_steps(un.vmap(un.grad(total(un, limited, branch))), xs)
    assert whole_arrays_in_steps(un.vmap(un.grad(total(un, limited, while_writes))), xs)


@pytest.mark.parametrize(
    "read",
    [
        lambda x, i: x.T[i],
        lambda x, i: x.transpose(1, 0, 2)[i, 1],
        lambda x, i: x[1:][i],
        lambda x, i: x[::-1][i : i + 2],
        lambda x, i: x[:, ::-1, ::-1][i, 2],
        lambda x, i: x[3][None][0 * i + np.array([0, 0]), i, :1],
        lambda x, i: x.reshape(128, -1, 3)[i + np.array([[5], [0]]), np.array([1, 2])],
        lambda x, i: x.reshape(3, -1)[:, i],
        lambda x, i: x.T[1:, ::3][0, 2, 4:9:2],
    ],
)
def test_a_read_through_a_view_is_numpys(read):
    x = np.arange(80.0 * 96 * 3).reshape(80, 96, 3)
    rows = un.function(lambda x: un.scan(lambda x, i: (x + 1, read(x, i)), x, un.arange(3))[1])(x)
    np.testing.assert_array_equal(rows.numpy(), [read(x + i, i) for i in range(3)])
