"""A failure leads to its fix: the right op, and a small example that runs."""

import numpy as np
import pytest

import unified as un
from tests.conformance.faulty import WithKernels, scaled
from unified.conformance import function_of, run_suite
from unified.conformance._call_source import call_source
from unified.conformance._literals import literal
from unified.conformance._properties import PROPERTIES
from unified.conformance._records import RECORDS
from unified.conformance._trial import Trial

BY_NAME = {tested.name: tested for tested in PROPERTIES}


def failures(backend, op, name="value"):
    return run_suite(backend, [op], examples=0, properties=[name]).failures


def pasted(source, backend="numpy"):
    """The arrays that an example gives in a session that has only `un` and `np`."""
    *imports, expression = source.split("; ")
    scope = {"un": un, "np": np}
    exec("\n".join(imports), scope)
    with un.backend(backend):
        result = eval(expression, scope)
    return [x.numpy() for x in (result if isinstance(result, tuple | list) else [result])]


def shows_the_fault(source, backend):
    pairs = zip(pasted(source, backend), pasted(source), strict=True)
    return not all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)


def test_the_example_is_the_element_at_fault_in_each_dtype():
    def sin(x):
        return (
            np.where(np.isposinf(x), 0, np.sin(x)).astype(x.dtype) if x.dtype.kind != "c" else None
        )

    backend = WithKernels({"sin": sin})
    (failure,) = failures(backend, "sin")
    assert failure.dtypes == ("bfloat16", "float16", "float32", "float64")
    others = [line[5:].partition("  #")[0] for line in failure.message.splitlines()[1:]]
    assert {failure.example, *others} == {
        f"un.sin(un.asarray(np.array([np.inf], {dtype})))"
        for dtype in ("un.bfloat16", "np.float16", "np.float32", "np.float64")
    }
    assert shows_the_fault(failure.example, backend)


def test_two_faults_in_one_dtype_both_get_an_example():
    def exp(x):
        if x.dtype == np.float32:
            return np.where(np.isnan(x), 0, np.exp(x) * np.float32(1.5 if x.size > 4096 else 1))
        return None

    (failure,) = failures(WithKernels({"exp": exp}), "exp")
    assert "[np.nan]" in failure.example
    assert "4097" in failure.message or "(2, 2049)" in failure.message


def wrong_when_long(x, **options):
    return np.sum(x, **options) * 2 if x.size >= 65_536 else None


def wrong_far_out(x, *indices):
    return x[tuple(index % 65_536 for index in indices)]


@pytest.mark.parametrize(
    ("op", "name", "kernels"),
    [
        ("sum", "sizes", {"sum": wrong_when_long}),
        ("gather", "sizes", {"gather": wrong_far_out}),
        ("tanh", "layouts", {"tanh": lambda x: None if x.flags.c_contiguous else x}),
        ("subtract", "layouts", {"subtract": lambda x, y: x if np.shares_memory(x, y) else None}),
        ("exp", "pairs", {"exp": np.expm1}),
        ("add", "constants", {"add": np.subtract}),
        ("exp", "vmap", {"exp": np.expm1}),
        ("sin", "gradient", {"cos": np.sin}),
        ("sin", "second_gradient", {"negative": np.copy}),
        ("sin", "jvp", {"cos": np.sin}),
        ("sin", "gradient_layouts", {"cos": np.sin}),
        ("qr", "vmap", {"multiply": np.add}),
    ],
)
def test_the_example_is_short_and_shows_the_fault(op, name, kernels):
    backend = WithKernels(kernels)
    example = failures(backend, op, name)[0].example
    assert len(example) < 500, example
    assert shows_the_fault(example, backend), example


def test_the_example_of_a_compiled_failure_is_compiled_and_names_the_op():
    class Refusing(WithKernels):
        def compile(self, graph):
            return lambda *handles: int("no")

    (failure,) = failures(Refusing(), "expm1", "compiled")
    assert failure.op == "expm1"
    assert "BackendError: expm1: " in failure.message
    with pytest.raises(un.BackendError, match="invalid literal"):
        pasted(failure.example, Refusing())


def test_every_op_is_written_as_the_call_that_the_suite_makes():
    for record in RECORDS.values():
        trial = Trial(record, un.get_backend("numpy"), 0, 0)
        example = BY_NAME["vmap"].planned(trial)[1]
        example = example.with_arrays(example.arrays)
        (written,) = pasted(call_source(trial, BY_NAME["value"], example, is_compiled=False))
        made = trial.problem(example).run(trial.backend)["result"]
        np.testing.assert_array_equal(written, made, record.name, strict=True)
    with pytest.raises(un.NotFoundError, match="Did you mean 'eigh'"):
        function_of("eighh")


@pytest.mark.parametrize(
    "array",
    [
        np.array([0.1, -0.0, -np.nan, 1e-45, 3.4028235e38], np.float32),
        np.resize(np.array([1.5, -np.inf, 0.1], un.bfloat16), (300, 7)),
        np.repeat(np.array([0.0, -0.0, 1j]), [500, 1, 499]).reshape(10, 100).T[::-1].T,
        np.array([2**64 - 1], np.uint64),
    ],
)
def test_an_array_is_written_briefly_and_bit_for_bit(array):
    source = literal(array)
    again = eval(source, {"un": un, "np": np})
    assert (again.shape, again.dtype, again.tobytes()) == (
        array.shape,
        array.dtype,
        array.tobytes(),
    )
    assert len(source) < 300


def test_failures_with_one_cause_are_printed_once():
    report = run_suite(scaled("exp"), ["logsumexp", "exp"], 0, properties=["vmap", "subnormals"])
    text = str(report)
    assert len(report.failures) > 2
    assert text.count("failed: ") == 1
    assert "failed: exp, " in text
    assert "also fails logsumexp: " in text


def test_only_an_op_that_ran_is_blamed():
    own = WithKernels({"softmax": lambda x, *, axis: np.zeros_like(x), "exp": np.zeros_like})
    assert {x.op for x in failures(own, "softmax", "vmap")} == {"softmax"}
    assert {x.op for x in failures(WithKernels({"exp": np.ones_like}), "softmax", "vmap")} == {
        "exp"
    }


def test_a_wrapper_is_not_blamed_for_parts_that_it_never_saw():
    class Spoiling(un.WrapperContext):
        def wrap(self, operation):
            other = {"relu": "abs", "maximum": "minimum", "where": "concat"}.get(operation.name)
            return self.parent.operation(other) if other else operation

    assert {x.op for x in failures(Spoiling(WithKernels()), "relu", "vmap")} == {"relu"}


@pytest.mark.parametrize(("op", "name"), [("sin", "gradient"), ("cos", "compiled")])
def test_a_missing_kernel_is_at_fault(op, name):
    assert {x.op for x in failures(WithKernels(without={"cos"}), op, name)} == {"cos"}


def in_more_bits(function):
    def kernel(*arrays, **options):
        dtype = arrays[0].dtype
        if dtype in (np.float32, np.complex64, np.complex128):
            wide = {np.float32: np.float64, np.complex64: np.complex128}.get(
                dtype.type, np.clongdouble
            )
            exact = function(*[x.astype(wide) for x in arrays], **options).astype(dtype)
            return np.where(np.isfinite(exact), exact, function(*arrays, **options))
        return None

    return kernel


def test_an_answer_more_exact_than_numpys_passes():
    backend = WithKernels({"divide": in_more_bits(np.divide)})
    report = run_suite(backend, ["divide", "div_no_nan"], 0, properties=["value"])
    assert report.passed, str(report)


def test_a_compiler_may_be_more_exact_than_the_eager_kernel():
    backend = WithKernels()
    backend.compile = WithKernels({"divide": in_more_bits(np.divide)}).compile
    assert not failures(backend, "divide", "compiled")
    backend.compile = WithKernels({"divide": np.multiply}).compile
    assert failures(backend, "divide", "compiled")


def test_a_composition_may_have_a_kernel_that_is_more_exact_than_its_parts():
    def softmax(x, *, axis):
        powers = np.exp(x - np.max(x, axis=axis, keepdims=True, initial=-np.inf))
        return powers / np.sum(powers, axis=axis, keepdims=True)

    backend = WithKernels({"softmax": in_more_bits(softmax)})
    report = run_suite(backend, ["softmax"], 0, properties=["value", "composition", "compiled"])
    assert report.passed, str(report)


def test_a_product_that_is_one_step_off_is_not_taken_for_more_exact():
    def rounded_twice(a, b):
        return (a.astype(np.longdouble) * b).astype(a.dtype) if a.dtype == np.float64 else None

    is_wider = np.finfo(np.longdouble).nmant == 63  # elsewhere nothing is rounded twice
    assert bool(failures(WithKernels({"multiply": rounded_twice}), "multiply")) == is_wider


def test_where_numpy_overflows_a_wrong_number_still_fails():
    def divide(a, b):
        if a.dtype == np.complex64:
            return np.where(np.isfinite(a) & (a == b) & (a != 0) & np.isnan(a / b), 2, a / b)
        return None

    (failure,) = failures(WithKernels({"divide": divide}), "divide")
    assert "is (2+0j)" in failure.message


def test_properties_can_be_selected():
    report = run_suite("numpy", ["isnan", "exp"], 0, properties=["gradient", "errors"])
    assert [(x.subject, x.property) for x in report.results] == [
        ("isnan", "errors"),
        ("exp", "errors"),
        ("exp", "gradient"),
    ]
    assert len(run_suite("numpy", ["exp"], 0, properties="errors").results) == 1


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        (["vaule"], "Did you mean 'value'"),
        ([], "no property"),
        (["jvp"], "Those of isnan are value"),
    ],
)
def test_a_selection_that_checks_nothing_is_refused(properties, message):
    with pytest.raises(un.NotFoundError, match=message):
        run_suite("numpy", ["isnan"], properties=properties)
