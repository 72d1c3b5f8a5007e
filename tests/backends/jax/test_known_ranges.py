"""An index is checked unless it cannot be out of range."""

import numpy as np
import pytest

import unified as un
from unified.backends.jax import emitter

TABLE = np.arange(10.0) * 3


@pytest.fixture
def checks(monkeypatch):
    """A list that gains an entry whenever a check goes into an executable."""
    made, emit = [], emitter.Emitter._check_range
    monkeypatch.setattr(emitter.Emitter, "_check_range", lambda *x: made.append(1) or emit(*x))
    return made


SAFE = {
    "remainder": lambda xp, i: i % 10,
    "from the end": lambda xp, i: i % 10 - 10,
    "either end": lambda xp, i: i % 20 - 10,
    "clip": lambda xp, i: xp.clip(i, -3, 9),
    "arithmetic": lambda xp, i: -(i % 4) * -2 + 3,
    "quotient": lambda xp, i: i % 100 // 10,
    "choice": lambda xp, i: xp.where(i > 0, i % 3, 9),
    "bools": lambda xp, i: xp.astype(i > 0, xp.int64) + 8,
    "argmax": lambda xp, i: xp.argmax(xp.stack([i, -i, i * 0]), axis=0),
    "argsort": lambda xp, i: xp.argsort(i, stable=True),
}


@pytest.mark.parametrize("make", SAFE.values(), ids=SAFE)
def test_an_index_that_cannot_fail_is_not_checked(backend, checks, make):
    i = np.array([0, 1, -1, 9, 10, -10, 19, 99, 2**62, -(2**62)])
    found = un.function(lambda table, i: table[make(un, i)])(TABLE, i)
    assert (found.tolist(), checks) == (TABLE[make(np, i)].tolist(), [])


# Each with a value for which it is out of range.
UNSAFE = {
    "one too many": (lambda xp, i: i % 11, 10),
    "one too few": (lambda xp, i: i % 10 - 11, 0),
    "negative divisor": (lambda xp, i: i % -12, 1),
    "unknown divisor": (lambda xp, i: 15 % i, 16),
    "half a clip": (lambda xp, i: xp.minimum(i, 9), -11),
    "product": (lambda xp, i: (i % 7 - 3) * (i % 5 - 4), 0),
    "quotient by a negative": (lambda xp, i: i % 30 // (i % 2 * 2 - 1), 22),
    "other branch": (lambda xp, i: xp.where(i > 0, i % 10, i), -11),
    "overflow": (lambda xp, i: xp.minimum(xp.maximum(i, 0) + 1, 9), 2**63 - 1),
    "negated least": (lambda xp, i: xp.minimum(-xp.minimum(i, 0), 9), -(2**63)),
    "narrowing": (lambda xp, i: xp.minimum(xp.astype(i % 200, xp.int8), 9), 130),
    "unsigned": (lambda xp, i: xp.astype(i % 3, xp.uint8) - 1, 0),
    "through floats": (lambda xp, i: xp.astype(i % 10 * 1.5, xp.int64), 9),
    "joined": (lambda xp, i: xp.concat([i % 10, i]), 10),
    "long argmax": (lambda xp, i: xp.argmax(xp.arange(11) * i), 1),
}


@pytest.mark.parametrize(("make", "bad"), UNSAFE.values(), ids=UNSAFE)
def test_an_index_that_only_looks_safe_raises(backend, make, bad):
    i = np.array([bad])
    with pytest.raises(IndexError):
        TABLE[make(np, i)]
    with pytest.raises(IndexError):
        un.function(lambda table, i: table[make(un, i)])(TABLE, i)


def counting(first, step, length):
    def fn(table):
        return un.scan(lambda i, _: (i + step, table[i]), un.asarray(first), length=length)[1]

    return un.function(fn)(TABLE)


@pytest.mark.parametrize("counter", [(0, 1, 10), (9, -1, 20), (-10, 3, 7), (9, 5, 1)])
def test_a_counter_that_stays_in_range_is_not_checked(backend, checks, counter):
    first, step, length = counter
    expected = TABLE[first + step * np.arange(length)]
    assert (counting(*counter).tolist(), checks) == (expected.tolist(), [])


@pytest.mark.parametrize("counter", [(0, 1, 11), (9, -1, 21), (1, 3, 4), (10, -1, 2)])
def test_a_counter_that_leaves_the_range_raises(backend, counter):
    with pytest.raises(IndexError):
        counting(*counter)


def test_what_a_loop_changes_loses_its_first_range(backend):
    def doubling(table):
        return un.scan(lambda i, _: (i * 2, table[i]), un.asarray(1), length=5)[1]

    def swapping(table):
        state = un.asarray(0), un.asarray(20)
        return un.scan(lambda s, _: ((s[1] + 1, s[0] + 1), table[s[0]]), state, length=2)[1]

    def endless(table):
        return un.while_loop(lambda i: table[i] >= 0, lambda i: i + 1, un.asarray(0))

    for fn in (doubling, swapping, endless):
        with pytest.raises(IndexError):
            un.function(fn)(TABLE)


def test_rows_and_operands_keep_their_range_inside(backend, checks):
    def fn(table, i):
        def step(total, j):
            return total + un.cond(j > 4, lambda: table[j], lambda: -table[j]), None

        return un.scan(step, un.asarray(0.0), i % 10)[0]

    assert (un.function(fn)(TABLE, np.array([17, 2, -1])).item(), checks) == (21 - 6 + 27, [])


@pytest.mark.parametrize("size", [1, 20, 5000])
def test_the_error_names_the_first_bad_index(backend, size):
    i = np.zeros(size, int)
    i[-1], i[size // 2] = -77, 55
    with pytest.raises(IndexError, match="55"):
        un.function(lambda table, i: table[i])(TABLE, i)


def test_a_passed_check_spares_only_a_wider_one(backend):
    fn = un.function(lambda table, i: table[i] + table[:5][i])
    assert fn(TABLE, np.array([4, -1])).tolist() == [24, 27 + 12]
    with pytest.raises(IndexError, match="7"):
        fn(TABLE, np.array([4, 7]))
