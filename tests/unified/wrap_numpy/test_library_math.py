"""The functions of `math` and `cmath` on tensors, against Python's."""

import cmath
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import unified as un
from unified._wrap_numpy.library import MATH_FUNCTIONS, scalars

SPECIAL = [0.0, -0.0, 0.5, -2.0, 3.0, 7.5, -1e300, math.inf, -math.inf, math.nan]
BINARY = ["atan2", "copysign", "fmod", "hypot", "isclose", "log", "nextafter", "pow", "remainder"]
ARGUMENTS = {
    **dict.fromkeys([*BINARY, "rect"], (2.3, 0.7)),
    **dict.fromkeys(["dist", "sumprod"], ([0.3, 1.5], [2.0, -1.0])),
    **dict.fromkeys(["fsum", "prod"], ([0.3, 1.5, -2.0],)),
    "acosh": (1.3,),
    "fma": (0.3, 1.5, -2.0),
    "ldexp": (0.3, 4),
}


def name_of(function):
    return f"{function.__module__}.{function.__name__}"


def arguments(function):
    is_complex = function.__module__ == "cmath"
    return ARGUMENTS.get(function.__name__, (0.3 - 1.2j if is_complex else 0.3,))


def assert_same(found, expected):
    for ours, theirs in zip(un.tree_leaves(found), un.tree_leaves(expected), strict=True):
        np.testing.assert_allclose(ours.numpy(), np.asarray(theirs), 1e-14, strict=True)
        if theirs == 0 and isinstance(theirs, float):
            assert np.signbit(ours.numpy()) == np.signbit(theirs)


@pytest.mark.parametrize("function", MATH_FUNCTIONS, ids=name_of)
def test_numbers_and_batches(function):
    ours, args = MATH_FUNCTIONS[function], arguments(function)
    assert_same(ours(*args), function(*args))
    batched = un.vmap(ours)(*[un.asarray([x, x]) for x in args])
    assert_same(un.tree_map(lambda x: x[1], batched), function(*args))


def test_compiled(backend):
    inputs = [arguments(function) for function in MATH_FUNCTIONS]
    run = un.function(lambda xs: [f(*x) for f, x in zip(MATH_FUNCTIONS.values(), xs, strict=True)])
    expected = [function(*args) for function, args in zip(MATH_FUNCTIONS, inputs, strict=True)]
    assert_same(run(un.tree_map(un.asarray, inputs)), expected)


@pytest.mark.parametrize("function", MATH_FUNCTIONS, ids=name_of)
def test_gradient(function):
    def at(f, t):
        args = un.tree_map(lambda x: x if type(x) is int else x + t, arguments(function))
        return sum(abs(y * 1.0) for y in un.tree_leaves(f(*args)))

    slope = un.grad(lambda t: t + at(MATH_FUNCTIONS[function], t))(un.asarray(0.0)) - 1
    expected = (at(function, 1e-6) - at(function, -1e-6)) / 2e-6
    assert slope.item() == pytest.approx(expected, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("name", [*BINARY, "cbrt", "frexp", "modf", "ulp"])
def test_special_values(name):
    function = getattr(math, name)
    for args in itertools.product(SPECIAL, repeat=2 if name in BINARY else 1):
        try:
            expected = function(*args)
        except (ValueError, ArithmeticError):
            continue
        assert_same(MATH_FUNCTIONS[function](*args), expected)


def test_dtypes():
    small = un.asarray(3, un.int8)
    assert_same(MATH_FUNCTIONS[math.sin](small), math.sin(3))
    assert_same(MATH_FUNCTIONS[cmath.sqrt](-small), cmath.sqrt(-3))
    assert_same(MATH_FUNCTIONS[math.log](10**30), math.log(10**30))
    assert_same(MATH_FUNCTIONS[math.floor](un.asarray(2**60 + 1)), 2**60 + 1)
    assert_same(MATH_FUNCTIONS[math.prod]([un.asarray(3), 2], start=2), 12)
    assert_same(MATH_FUNCTIONS[math.fsum]([]), 0.0)
    assert_same(scalars.sumprod([small, 2], [100, 1]), 302)
    with pytest.raises(un.DTypeError, match="cmath"):
        MATH_FUNCTIONS[math.sin](un.asarray(1j))


def test_sums_keep_what_rounding_would_lose(mode):
    terms = [0.1] * 10 + [1e16, 1.0, -1e16]
    assert mode(scalars.fsum)(un.asarray(terms)).item() == math.fsum(terms)
    assert mode(scalars.fsum)(un.asarray([1.0, math.inf])).item() == math.inf
    error = mode(scalars.fma)(*un.asarray([0.1, 0.7, -0.1 * 0.7])).item()
    assert error == Fraction(0.1) * Fraction(0.7) - Fraction(0.1 * 0.7)
