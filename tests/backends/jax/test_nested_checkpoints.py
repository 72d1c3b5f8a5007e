"""XLA ends the process on some loops that hold a barrier, so these run in one of their own."""

import cmath
import subprocess
import sys

import pytest

import unified as un

START = 0.4


def scanned(f):
    return lambda x: un.scan(lambda y, _: (f(y), None), x, length=2)[0]


def looped(f):
    return lambda x: un.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, f(s[1])), (0, x))[1]


def branched(f):
    return lambda x: un.cond(x > 0, f, un.negative, x)


def pushed(f):
    return lambda x: un.jvp(f, (x,), (un.ones_like(x),))[1]


SINE = un.checkpoint(un.sin)
# Each applies the sine twice. The number is the order of its derivative.
NESTINGS = [
    (un.hessian(scanned(SINE)), 2),
    (un.grad(un.checkpoint(scanned(SINE))), 1),
    (pushed(un.grad(scanned(branched(SINE)))), 2),
    (un.grad(branched(un.checkpoint(looped(SINE)))), 1),
    (un.grad(pushed(un.checkpoint(scanned(un.checkpoint(SINE))))), 2),
]


def test_checkpoints_in_and_around_small_loops():
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr

    def slope(x):
        return cmath.cos(cmath.sin(x)) * cmath.cos(x)

    derivatives = {1: slope(START).real, 2: slope(START + 1e-20j).imag / 1e-20}
    expected = [derivatives[order] for _, order in NESTINGS]
    assert list(map(float, done.stdout.split())) == pytest.approx(expected, rel=1e-12)


if __name__ == "__main__":
    with un.backend("jax"):
        print(*[un.function(fn)(un.asarray(START)).item() for fn, _ in NESTINGS])
