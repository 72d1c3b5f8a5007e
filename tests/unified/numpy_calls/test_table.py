"""Every dispatched function, against NumPy's or SciPy's own on arrays."""

import ast
import inspect
import random
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import special

import unified as un
from tests.unified.numpy_calls.cases import QUESTIONS, TRACEABLE, UNTRACEABLE, VERDICTS
from tests.unified.numpy_calls.support import NAMES, as_tensors, assert_same, prepared
from unified._numpy.table import FUNCTIONS, SCIPY_UFUNCS, UFUNCS
from unified._tensor.numpy_calls import SAME_AS_OURS

DISPATCHED = {*FUNCTIONS, *UFUNCS, *SAME_AS_OURS, *[getattr(special, n) for n in SCIPY_UFUNCS]}
STEP = 1e-6
RECAST = {
    "float32": lambda x: x,
    "int64": lambda x: np.ceil(4 * np.where(np.isfinite(x), x, 1)),
    "uint8": lambda x: np.ceil(4 * np.where(np.isfinite(x), abs(x), 1)),
    "complex128": lambda x: x * (1 + 0.5j),
}
APART = {
    "uint8": ["unwrap"],  # NumPy's differences wrap around
    "complex128": [" > ", "t.max", "t.min"],  # our complex numbers have no order
}

# A newer NumPy warns of these calls on arrays, and still gives the values to compare with.
pytestmark = pytest.mark.filterwarnings(r"ignore:numpy\.(fix|dot) .*deprecated:DeprecationWarning")


def scalar_of(result):
    """Weigh each float in a result differently, so that no error of a gradient cancels."""
    rng, total = np.random.default_rng(0), 0.0
    for x in result if isinstance(result, list | tuple) else [result]:
        if x.dtype.kind in "fc":
            weights = rng.standard_normal(x.shape) + 1j * rng.standard_normal(x.shape)
            total = total + np.where(np.isfinite(x), x * weights, 0).real.sum()
    return total


def check_gradients(case, transform=lambda fn: fn, order=2):
    """Along a random line, compare each derivative with differences of the one before."""
    fn, arrays = prepared(case)
    rng = np.random.default_rng(1)
    line = {
        name: rng.standard_normal(x.shape) * np.exp(1j * x.imag if x.dtype.kind == "c" else 0)
        for name, x in arrays.items()
        if x.dtype.kind in "fc"
    }

    def along_line(h, inputs=arrays):
        return scalar_of(fn({**inputs, **{name: inputs[name] + h * d for name, d in line.items()}}))

    before, derivative = along_line, lambda h: along_line(h, as_tensors(arrays))
    for _ in range(order if line else 0):
        derivative = un.grad(derivative)
        expected = (float(before(STEP)) - float(before(-STEP))) / (2 * STEP)
        assert float(transform(derivative)(0.0)) == pytest.approx(expected, rel=1e-5, abs=1e-6)
        before = derivative


@pytest.mark.parametrize("case", TRACEABLE)
def test_a_call_gives_what_numpy_gives(case):
    fn, arrays = prepared(case)
    expected, tensors = fn(arrays), as_tensors(arrays)
    assert_same(un.function(fn)(tensors), expected)
    assert_same(result := fn(tensors), expected)
    if case.startswith("np.") and case.endswith(")") and "unstack" not in case:
        for x in un.tree_leaves(result):
            x[...] = 0  # it is a tensor of its own
            assert not x.numpy().any()
    assert_same(list(tensors.values()), list(arrays.values()))
    check_gradients(case)


@pytest.mark.parametrize("case", UNTRACEABLE)
def test_a_result_that_values_shape_cannot_be_traced(case):
    fn, arrays = prepared(case)
    assert_same(fn(as_tensors(arrays)), fn(arrays))
    check_gradients(case)
    with pytest.raises(un.TraceError, match="depends on values"):
        un.function(fn)(as_tensors(arrays))


@pytest.mark.parametrize("dtype", RECAST)
def test_other_dtypes_give_what_numpy_gives(dtype):
    compared = 0
    for case in [*TRACEABLE, *UNTRACEABLE]:
        fn, given = prepared(case)
        arrays = {name: recast(x, dtype) for name, x in given.items()}
        if any(part in case for part in APART.get(dtype, ())):
            continue
        try:
            expected = fn(arrays)
        except Exception:  # NumPy refuses the dtype, or warns
            continue
        with noting(case):
            coarse = np.float32 if dtype == "float32" else np.float64
            assert_same(fn(as_tensors(arrays)), expected, leaf=object, precision=coarse)
        compared += 1
    assert compared > 500


def recast(x, dtype):
    if x.dtype.kind == "c" and dtype == "float32":
        return x.astype(np.complex64)
    with np.errstate(invalid="ignore"):
        return np.asarray(RECAST[dtype](x), dtype) if x.dtype.kind == "f" else x


@contextmanager
def noting(case):
    try:
        yield
    except Exception as error:
        error.add_note(case)
        raise


@pytest.mark.parametrize(("name", "count"), [("graph", 150), ("jax", 12)])
def test_a_sample_on_the_other_backends(name, count):
    for case in random.Random(name).sample(TRACEABLE, count):
        fn, arrays = prepared(case)
        with un.backend(name), noting(case):
            assert_same(un.function(fn)(as_tensors(arrays)), fn(arrays))
            assert_same(fn(as_tensors(arrays)), fn(arrays))
            check_gradients(case, un.function, order=1)


@pytest.mark.parametrize("case", QUESTIONS)
def test_a_question_about_shape_or_dtype_needs_no_values(case):
    fn, arrays = prepared(case)
    answers = []
    un.function(lambda inputs: answers.append(fn(inputs)))(as_tensors(arrays))
    with un.GradientTape():
        answers.append(fn({name: un.Variable(x) for name, x in arrays.items()}))
    assert [repr(answer) for answer in answers] == [repr(fn(arrays))] * 2


@pytest.mark.parametrize("case", VERDICTS)
def test_a_comparison_of_whole_tensors_is_a_bool(case):
    fn, arrays = prepared(case)
    with un.GradientTape():
        assert fn({name: un.Variable(x) for name, x in arrays.items()}) is fn(arrays)
    assert bool(un.function(fn)(as_tensors(arrays))) is fn(arrays)


def test_every_dispatched_function_has_a_case():
    named = {
        ast.unparse(node)
        for case in [*TRACEABLE, *UNTRACEABLE, *QUESTIONS, *VERDICTS]
        for node in ast.walk(ast.parse(case))
        if isinstance(node, ast.Attribute)
    }
    paths = [name for name in named if "(" not in name and name.partition(".")[0] in NAMES]
    assert DISPATCHED - {eval(path, NAMES.copy()) for path in paths} == set()
    assert len(DISPATCHED) > 300


def test_parameters_have_numpys_names_and_places():
    for theirs, ours in FUNCTIONS.items():
        if not inspect.isfunction(inspect.unwrap(theirs)):
            continue  # written in C, and in some versions without a signature
        wanted, given = (inspect.signature(f).parameters for f in (theirs, ours))
        takes_any = any(one.kind is one.VAR_KEYWORD for one in given.values())
        for place, (name, one) in enumerate(wanted.items()):
            if one.kind is one.POSITIONAL_OR_KEYWORD:
                assert list(given)[place] == name, theirs
                assert given[name].kind is one.kind, theirs
            elif one.kind is one.KEYWORD_ONLY and name != "like":
                assert name in given or takes_any, theirs


def test_all_that_autograd_differentiates_is_dispatched():
    import autograd.numpy  # noqa: F401  # it registers the rules
    from autograd.core import primitive_vjps

    functions = {getattr(primitive, "fun", None) for primitive in primitive_vjps}
    theirs = {f for f in functions if getattr(f, "__module__", "").startswith("numpy")}
    assert len(theirs) > 120
    assert theirs - DISPATCHED == set()
