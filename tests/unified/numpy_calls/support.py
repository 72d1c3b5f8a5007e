"""Running the expressions of `cases`, and comparing what they give."""

import ast

import numpy as np
from scipy import special

import unified as un
from tests.unified.numpy_calls.cases import INPUTS


def written(function, target, *args, **kwargs):
    """Return what a function that works in place makes of a copy of `target`."""
    target = target.copy()
    function(target, *args, **kwargs)
    return target


def magnitudes(factors):
    """A factorisation leaves the signs of its vectors open."""
    return factors._make(map(abs, factors))


NAMES = {"np": np, "special": special, "written": written, "magnitudes": magnitudes}


def prepared(case):
    """Return an expression as a function of a dict of inputs, and the arrays that it uses."""
    code = compile(case, case, "eval")
    names = {node.id for node in ast.walk(ast.parse(case)) if isinstance(node, ast.Name)}
    used = {name: array for name, array in INPUTS.items() if name in names}
    return lambda inputs: eval(code, {**NAMES, **inputs}), used


def as_tensors(arrays):
    return {name: un.asarray(array) for name, array in arrays.items()}


def assert_same(got, expected, *, leaf=un.Tensor, precision=np.float64):
    """Compare structure, shapes, dtypes, and values to the `precision` of the inputs."""
    if isinstance(expected, list | tuple):
        assert isinstance(got, list if isinstance(expected, list) else tuple)
        assert getattr(got, "_fields", None) == getattr(expected, "_fields", None)
        for ours, theirs in zip(got, expected, strict=True):
            assert_same(ours, theirs, leaf=leaf, precision=precision)
        return
    assert isinstance(got, leaf)
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "fc":
        tolerance = min(1000 * max(np.finfo(expected.dtype).eps, np.finfo(precision).eps), 0.01)
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance / 10)
    else:
        np.testing.assert_array_equal(got, expected)
