"""Python's loops and branches under `wrap_numpy`, compiled. The oracle is plain NumPy."""

import contextlib
import itertools
import math
import warnings

import numpy as np
import pytest

import unified as un

WEIGHTS = [0.5, 1.5, -1.0, 2.0, 0.25, 1.0, 3.0, 0.1]
START = np.linspace(0, 1, 8)
ROLLED, OTHERS = [], []


def rolled(fn):
    ROLLED.append(fn)
    return fn


def program(fn):
    OTHERS.append(fn)
    return fn


@rolled
def sum_that_starts_as_an_int(x):
    total = 0
    for i, v in enumerate(x):
        total += v * WEIGHTS[i] * (-1) ** i
    return total


@rolled
def sum_that_becomes_an_array(x):
    total = 0.0
    for t in range(20):
        total += np.sin(x * t)
    return total


@rolled
def rows_in_place(x):
    a = np.outer(x, x + 1)
    for row, v in zip(a, reversed(x), strict=True):
        row /= row.sum() + v
    return a


@rolled
def arrays_trade_places(x):
    old, u, new = np.zeros(8), x, np.zeros(8)
    for _ in range(20):
        new[1:-1] = 2 * u[1:-1] - old[1:-1] + 0.2 * np.diff(u, 2)
        old, u, new = u, new, old
    u[0] = 1
    return u + old


@rolled
def arrays_trade_places_until_they_settle(x):
    u, new = x, x.copy()
    while True:
        for i in range(1, 7):
            new[i] = (u[i - 1] + u[i + 1]) / 3
        u, new = new, u
        if np.abs(u - new).max() < 0.003:
            break
    u[0] += 1
    return u


@rolled
def argument_is_written_and_then_rebound(x):
    u = x
    for _ in range(6):
        u[0] = u[1] * 0.5
        previous = u
        u = np.cos(u)
    previous += 1
    return u * previous


@rolled
def constant_is_rebound(x):
    u = START
    for _ in range(6):
        u = u * x + 1
    u[0] = 0
    return u


@program
def branch_chooses_an_alias(x):
    a, b = x[:4], x[4:] * 1
    c = a if x[0] < x[1] else b
    d = a if x[0] > x[1] else b
    c += 1
    a *= 2
    d[0] = 7
    return np.concatenate([a, b, c, d])


@rolled
def alias_changes_in_an_inner_loop(x):
    a, b = x[:4], x[4:]
    for i in range(5, -1, -1):
        for _ in range(i, 5):
            a += 0.5 * x[7]
            a = b
    return x


@rolled
def view_is_chosen_by_a_loop(x):
    points = x.reshape(4, 2)
    best, k = points[0], 1
    while k < 4 and x[k] > 0:
        if points[k].sum() > best.sum():
            best = points[k][::-1]
        window = x[k : k + 2]
        k += 1
    points *= x[1]
    best[0] = 3
    return np.append(best, np.sort(window))


@rolled
def loop_in_a_branch_reads_through_a_view(x):
    a, total = np.outer(x, x), 0.0
    if a[0, 0] > 0:
        for i in reversed(range(6)):
            total += np.sin(a.ravel()[i - 1]) if a.ravel()[i - 1] > 0.1 else 0.25
    return total


@rolled
def break_continue_and_else(x):
    total = 0.0
    for i in range(8):
        if x[i] < 0.4:
            continue
        if x[i] > 1 and not i < 2:
            break
        total += x[i] ** 2
    else:
        total = -total
    return total * i


@rolled
def return_from_nested_loops(x):
    for i in range(8):
        for j in range(i):
            if 1.6 < x[i] + x[j] < 1.7 or x[j] < 0:
                return x * x[i] * j
    return x


@rolled
def newton(x):
    y = x[0] + 1
    for _ in range(50):
        previous = y
        y -= (y * y - x[1]) / (2 * y)
        if abs(y - previous) < 1e-13:
            return y
    raise RuntimeError("no convergence")


@rolled
def first_step_differs(x):
    previous, total = None, 0
    for v in x:
        if previous is not None:
            total = total + v * previous
        previous = v
    return total


@rolled
def while_on_python_numbers(x):
    t, steps = 0.0, 0
    while t < 1:
        x += 0.1 * math.cos(t) * np.sin(x)
        t += 0.07
        steps += 1
    return np.append(np.ones(steps), x[: steps - 10])


@rolled
def triangular_solve(x):
    a, y = np.outer(x, x) + np.eye(8), np.zeros(8)
    for i in range(7, -1, -1):
        y[i] = (x[i] - a[i, i + 1 :] @ y[i + 1 :]) / a[i, i]
        a[:i, i] *= y[i::-1][:i].sum() * 0.1
    return y + a.sum(0)


@rolled
def windows_that_are_cut_short(x):
    y = np.empty((8, 6))
    for i in range(8):
        near = x[max(i - 1, 0) : i + 2]
        y[i] = near.mean(), near.max(), len(near), near[-1], x[i - 3 : i].sum(), near.std()
        y[i, 0] += x[: i + 1 : 2].prod() + np.argmin(near) + np.linalg.norm(x[i:] - x[: 8 - i])
        y[i, 1] += x[:i] @ np.arange(i)
    return y


@rolled
def lengths_from_data(x):
    starts = (np.sort(x) * 7).astype(int)
    y = np.zeros(7)
    for i in range(7):
        for k in range(starts[i], starts[i + 1]):
            y[i] += x[k]
        y[i] += x[starts[starts[i] : starts[i + 1]]].sum()
    return y


@rolled
def best_starts_as_none(x):
    best, least, is_done = None, 0.5, False
    for i in range(8):
        if is_done is False and x[i] < least:
            best, least = i, x[i]
        is_done = bool(least < 0.25)
    return x * (1.0 if best is None else x[best])


@program
def masks(x):
    y, a = x - 0.5, np.outer(x, x)
    y[y > 0] = np.log(y[y > 0])
    y[x < 0.5] *= x[x < 0.5] - x[x < 0.5].mean()
    a[x > 0.7, 0] = y[x < 0.5]
    a[:, x > 1] += 1
    a[np.where(a > 0.6)] = 0.25
    (found,) = np.nonzero(x > 0.5)
    return a.sum(1) + y + x[found[1]] + x[found].max() + a[x > 0.5].sum(0) + x[x > 0.5].size


class Pendulum:
    def __init__(self, x):
        self.angle, self.speed, self.log = x, np.zeros(8), {"time": 0.0}

    def step(self, dt):
        self.speed -= dt * np.sin(self.angle)
        self.angle = self.angle + dt * self.speed
        self.log["time"] += dt


@rolled
def state_in_an_object(x):
    pendulum = Pendulum(x)
    for _ in range(30):
        pendulum.step(0.1)
    return pendulum.angle * pendulum.log["time"]


@rolled
def state_in_a_tuple(x):
    state = (x[0], x[1:])
    for i, j in itertools.product(range(3), range(4)):
        parts = []
        for k in (1, 2):
            parts.append(state[0] * k + i)
        state = (np.tanh(sum(parts)), state[1] * 0.9 + j * state[0])
    return state[1]


@program
def python_ints_have_no_limit(x):
    total, factorial = 0.0, 1
    for k in range(1, 30):
        factorial *= k
        total += x[0] ** k / float(factorial) + 2**-k
    a, b = 0, 1
    for _ in range(95):
        a, b, total = b, a + b, total * 0.9 + x[1] * (a % 7)
    return total


@program
def loop_without_traced_values(x):
    sizes = np.zeros(9, int)
    for i in range(1, 9):
        sizes[i] = sizes[i - 1] + i % 2
    n = 1
    while n < 40:
        n *= 2
    return np.resize(x, n)[: sizes[-1]] if n == 64 else None


@program
def loop_that_needs_its_index(x):
    y = np.zeros(8)
    for i in range(8):
        y[i] = np.median(x[: i + 1]) + math.factorial(i)
    return y


@program
def side_effects(x):
    steps, count = [], 0

    def note():
        nonlocal count
        count += 1

    for i in range(8):
        steps.append(x[i] * i)
    for _ in range(8):
        note()
        x *= 0.9
    for v in x:
        list.append(steps, v)
    for _ in range(8):
        with contextlib.ExitStack() as stack:
            stack.callback(note)
    return np.array(steps) * count


@pytest.mark.parametrize("fn", ROLLED + OTHERS, ids=lambda fn: fn.__name__)
def test_program(fn, mode, agrees):
    agrees(fn, mode)


@pytest.mark.parametrize("fn", ROLLED, ids=lambda fn: fn.__name__)
def test_loops_are_rolled(fn):
    graph = un.make_graph(un.wrap_numpy(lambda x: fn(x.copy())), START)
    assert {"scan", "while_loop"} & {node.op for node in graph.all_nodes()}


@pytest.mark.parametrize("fn", ROLLED + OTHERS, ids=lambda fn: fn.__name__)
def test_vmap(fn):
    x = np.array([0.3, 0.9, 0.6, 0.45, 0.75, 0.2, 1.1, 0.52])
    batch = np.stack([x, x[::-1], np.roll(x, 3) * 1.01])
    expected = [fn(row.copy()) for row in batch]
    mapped = un.vmap(un.wrap_numpy(lambda x: fn(x.copy())))
    np.testing.assert_allclose(mapped(batch), expected, atol=1e-12)
    np.testing.assert_allclose(un.function(mapped)(batch), expected, atol=1e-12)


def test_the_graph_does_not_grow_with_the_steps():
    def size(steps):
        def relax(u):
            history = np.zeros(steps)
            for t in range(steps):
                u[1:-1] = (u[2:] + u[:-2]) / 2
                history[t] = u[3]
            return history.sum()

        return len(list(un.make_graph(un.grad(un.wrap_numpy(relax)), START).all_nodes()))

    assert size(100_000) <= size(10) + 2


def test_a_long_unrolled_loop_warns_with_its_line_and_reason():
    def collect(x, steps):
        found = []
        for _ in range(steps):
            x = np.sin(x)
            found.append(x)
        return np.array(found)

    compiled = un.function(un.wrap_numpy(collect))
    with pytest.warns(UserWarning, match=r"(?s)for _ in range\(steps\).*append\(\)") as told:
        np.testing.assert_allclose(compiled(START, 150), collect(START, 150))
    assert [x.filename for x in told] == [__file__]
    with warnings.catch_warnings(action="error"):
        compiled(START, 100)


def test_raise_and_assert_become_checks(backend):
    @un.function
    @un.wrap_numpy
    def checked(x):
        if x.min() < 0:
            raise ValueError("negative mass")
        assert x.max() < 5, f"too large: {x.max()}"
        return np.sqrt(x)

    np.testing.assert_allclose(checked(START), np.sqrt(START))
    with pytest.raises(ValueError, match="negative mass"):
        checked(START - 1).numpy()
    with pytest.raises(un.DomainError, match=r"assert x\.max"):
        checked(START + 9).numpy()


@pytest.mark.parametrize("failing", [lambda v: 1 / float(v), lambda v: math.log(v)])
def test_an_error_that_the_program_would_handle_is_no_quiet_number(failing):
    def guarded(x):
        with contextlib.suppress(ValueError, ZeroDivisionError):
            return failing(x[0])
        return 0.0

    compiled = un.function(un.wrap_numpy(guarded))
    assert float(compiled(START + 2)) == pytest.approx(failing(2.0))
    with pytest.raises(un.DomainError, match="`except` block"):
        compiled(START)


def test_printing_unrolls_a_loop_unless_it_depends_on_traced_values(capsys):
    def chatty(x):
        for i in range(5):
            print(i)
            x = x / 2
        while x.sum() > 0.01:
            x = x / 2
            print("still going")
        return x

    with pytest.warns(UserWarning, match="left out"):
        found = un.function(un.wrap_numpy(chatty))(START)
    assert capsys.readouterr().out.split() == list("01234")
    np.testing.assert_allclose(found, chatty(START))


def test_an_index_out_of_range_raises(backend):
    def shifted(x):
        for i in range(8):
            x[i] = x[i + 1]

    with pytest.raises(IndexError):
        un.function(un.wrap_numpy(shifted))(un.ones(8))


def appends_in_a_branch(x):
    found = []
    if x[0] > 0:
        found.append(x)  # here
    return len(found)


def shape_depends_on_a_branch(x):
    y = x[:2] if x[0] > 0 else x  # here
    return y.sum()


def returns_a_selection(x):
    return np.sort(x[x > 0])  # here


def hides_the_error(x):
    try:
        return np.unique(x)  # here
    except Exception:
        return x


def needs_a_python_int(x):
    return math.factorial(int(x[0]))  # here


def recurses(x):
    return x if x.sum() < 1 else recurses(x / 2)  # here


def writes_to_a_constant(x):
    START[0] = x[0]  # here


@pytest.mark.parametrize(
    "fn",
    [
        appends_in_a_branch,
        shape_depends_on_a_branch,
        returns_a_selection,
        hides_the_error,
        recurses,
        needs_a_python_int,
        writes_to_a_constant,
    ],
)
def test_what_cannot_be_done_quotes_the_users_line(fn):
    with pytest.raises(un.TraceError, match="# here"):
        un.function(un.wrap_numpy(fn))(START)
