"""Loops run without the guards of "zero beats infinity" until a NaN appears."""

import numpy as np
import pytest

import unified as un


def times(a, b):
    with np.errstate(all="ignore"):
        return np.where((a == 0) | (b == 0), 0, a * b)


PROGRAMS = {
    "sum": lambda xp, m, a, b, c: m(a, b) + m(b, c),
    "chain": lambda xp, m, a, b, c: m(m(a, b), c),
    "compared": lambda xp, m, a, b, c: xp.where(m(a, b) == 0, m(b, c), m(a, c)),
    "chosen": lambda xp, m, a, b, c: xp.where(c > 0, m(a, b), m(b, c) + 1),
    "bounded": lambda xp, m, a, b, c: xp.isnan(m(a, b)) + m(a, c) - m(b, c),
    "reduced": lambda xp, m, a, b, c: xp.sum(m(a, b) - m(b, c), axis=1),
    "shifted": lambda xp, m, a, b, c: xp.concat([m(a, b)[1:], c[:1]]) + m(a[:, :1], c),
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
@pytest.mark.parametrize("share", [0, 0.002, 0.2])
def test_a_zero_masks_what_is_not_finite(program, share):
    rng = np.random.default_rng(0)
    arrays = rng.integers(-1, 2, (3, 40, 70)).astype(float)
    arrays[rng.random(arrays.shape) < share] = np.inf
    arrays[rng.random(arrays.shape) < share] = np.nan
    with un.backend("graph"):
        found = un.function(lambda *xs: program(un, un.multiply_no_nan, *xs))(*arrays)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(found.numpy(), program(np, times, *arrays))
