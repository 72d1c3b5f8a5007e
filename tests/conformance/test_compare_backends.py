import itertools

import numpy as np
import pytest

import unified as un
from tests.conformance.faulty import Faulty, scaled
from unified.conformance import Mismatch, compare_backends

X = np.random.default_rng(0).normal(size=(4, 3))


def mismatch(fn, *args, **options):
    with pytest.raises(Mismatch) as caught:
        compare_backends(fn, *args, **options)
    return caught.value


def model(x):
    hidden = un.tanh(x @ x.T)
    return un.nn.softmax(hidden), un.argmax(hidden, axis=0)


def test_the_built_in_backends_agree():
    report = compare_backends(model, X.astype(np.float32))
    assert report.passed
    assert len(report.results) == 6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_first_op_at_fault_is_named_with_its_line_and_worst_element(dtype):
    def spoil_one(y, x):
        y = y.copy()
        y[2, 1] = 0.25
        return y

    error = mismatch(model, X.astype(dtype), backends=[Faulty("tanh", spoil_one), "numpy"])
    assert (error.op, error.backend) == ("tanh", "faulty")
    assert error.source.startswith(__file__)
    assert "hidden = un.tanh(x @ x.T)" in str(error)
    right = np.tanh(X.astype(dtype) @ X.T.astype(dtype))[2, 1]
    assert f"at [2, 1], is 0.25, and should be {right!s}" in str(error)


def test_a_fault_inside_a_composition_is_traced_to_its_primitive():
    assert mismatch(model, X, backends=[Faulty("exp", lambda y, x: y + 1e-9)]).op == "exp"


def test_a_wrong_dtype_is_a_mismatch():
    error = mismatch(un.sin, X, backends=[Faulty("sin", lambda y, x: y.astype(np.float32))])
    assert error.op == "sin"
    assert "float32[4, 3], and should be float64[4, 3]" in str(error)


def test_a_kernel_that_raises_is_named():
    error = mismatch(model, X, backends=[Faulty("matmul", lambda *_: 1 / 0)])
    assert error.op == "matmul"
    assert "ZeroDivisionError" in str(error)


def test_a_custom_ops_kernels_are_compared():
    twice = un.define_op(
        "twice", {"numpy": lambda x: 2 * x, "jax": lambda x: 2.001 * x}, replace=True
    )
    error = mismatch(lambda x: twice(x) + 1, X)
    assert (error.op, error.backend) == ("twice", "jax")


def test_a_fault_in_compiled_code_alone_is_caught():
    class Miscompiling(Faulty):
        def compile(self, graph):
            return scaled("tanh").compile(graph)

    error = mismatch(model, X, backends=[Miscompiling(None, None)])
    assert error.op == "tanh"
    assert "compiled" in str(error)


def test_no_op_is_blamed_for_a_function_that_looks_at_the_backend():
    error = mismatch(lambda x: x * len(un.current_backend().name), X, backends=["jax"])
    assert (error.op, error.source, error.backend) == (None, None, "jax")


def test_a_function_that_is_not_deterministic_is_told_so():
    counter = itertools.count()
    assert "two runs" in str(mismatch(lambda x: x + next(counter), X, backends=["graph"]))


def test_rounding_that_a_function_magnifies_is_no_mismatch_unless_a_tolerance_is_set():
    one_step_up = Faulty("exp", lambda y, x: np.nextafter(y, np.inf))

    def cancelling(x):
        return un.exp(x * 1e-9) - 1

    assert compare_backends(cancelling, X, backends=[one_step_up]).passed
    assert mismatch(cancelling, X, backends=[one_step_up], rtol=1e-12).op is None
    assert compare_backends(un.exp, X, backends=[scaled("exp")], rtol=0.01).passed


def test_an_executable_that_repeats_its_first_result_is_caught():
    class Stale(Faulty):
        def compile(self, graph):
            run, first = super().compile(graph), []
            return lambda *inputs: (first or first.append(run(*inputs)) or first)[0]

    assert "compiled" in str(mismatch(model, X, backends=[Stale(None, None)]))


def test_a_backend_that_rounds_what_it_is_given_is_caught():
    class Lossy(Faulty):
        def handle(self, array, device=None):
            rounded = array.astype(np.float16) if array.dtype == np.float32 else array
            return super().handle(rounded.astype(array.dtype))

    assert mismatch(un.tanh, X.astype(np.float32), backends=[Lossy(None, None)]).op == "asarray"


def test_one_percent_is_a_mismatch_in_float16():
    assert mismatch(un.tanh, X.astype(np.float16), backends=[scaled("tanh", 1.01)]).op == "tanh"


def test_updates_in_place_are_compared():
    def step(w, x):
        w.assign_sub(un.tanh(x))
        return un.sum(x)

    error = mismatch(step, un.Variable(X), X, backends=[scaled("tanh")])
    assert error.op == "tanh"
    assert "updated args[0]" in str(error)


def test_an_op_within_rtol_is_not_blamed():
    class TwoFaults(Faulty):
        def operation(self, name):
            return scaled(name, {"tanh": 1 + 1e-9, "exp": 1.1}.get(name, 1)).operation(name)

    error = mismatch(lambda x: un.exp(un.tanh(x)), X, backends=[TwoFaults(None, None)], rtol=1e-6)
    assert error.op == "exp"


def test_no_op_is_blamed_for_a_compiler_that_always_fails():
    class Broken(Faulty):
        def compile(self, graph):
            raise RuntimeError("no compiler")

    error = mismatch(model, X, backends=[Broken(None, None)])
    assert error.op is None
    assert "no compiler" in str(error)
