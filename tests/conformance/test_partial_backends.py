"""Backends that lack dtypes, or lack an op for some."""

import numpy as np
import pytest

import unified as un
from tests.conformance.faulty import WithKernels
from unified.conformance._suite import SuiteRun

NO_DOUBLES = un.get_backend("numpy").dtypes - {un.float64, un.complex128}
NOT_FLOATS = "bool,int8,int16,int32,int64,uint8,uint16,uint32,uint64"


def floats_only(a, b):
    if a.dtype.kind in "biu":
        raise ValueError(f"only inexact types are supported, not {a.dtype}")


def doubled_in_float32(a, b):
    return a @ b * 2 if a.dtype == np.float32 else floats_only(a, b)


def outcomes(backend, op, name="value"):
    return SuiteRun(backend, examples=0).outcomes(op, name)


def test_each_cause_is_a_result_with_its_dtypes():
    found = outcomes(WithKernels({"matmul": doubled_in_float32}), "matmul")
    assert {x.cause: set(x.dtypes) for x in found} == {
        "a wrong value": {"float32"},
        "ValueError: only inexact types are supported, not _": set(NOT_FLOATS.split(",")),
    }


@pytest.mark.parametrize("key", ["matmul:*:", "matmul:value:", "*:*:"])
@pytest.mark.parametrize("op", ["matmul", "tensordot"])
def test_a_declared_dtype_excuses_no_other(key, op):
    known = {key + NOT_FLOATS: "Floats only."}
    (alone,) = outcomes(WithKernels({"matmul": floats_only}, known=known), op)
    assert (alone.status, alone.message.splitlines()[0]) == ("known", "Floats only.")
    wrong, declared = outcomes(WithKernels({"matmul": doubled_in_float32}, known=known), op)
    assert (wrong.status, wrong.op, wrong.dtypes) == ("failed", "matmul", ("float32",))
    assert declared.status == "known"


def test_the_dtype_of_an_index_excuses_no_other_data():
    backend = WithKernels({"gather": lambda x, *i: np.zeros_like(x[i])})
    backend.known_differences = {"gather:*:int64": "No."}
    wrong, declared = outcomes(backend, "gather")
    assert "float32" in wrong.dtypes
    assert (wrong.status, declared.dtypes) == ("failed", ("int64",))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("exp:value:flaot32", "Did you mean 'float32'"),
        ("exp:value:int8,", "where a dtype belongs"),
        ("exp:float32", r"write 'exp:\*:float32'"),
        ("exp:vaule:float32", "Did you mean 'value'"),
    ],
)
def test_a_wrong_key_says_what_to_write(key, message):
    with pytest.raises(un.NotFoundError, match=message):
        SuiteRun(WithKernels(known={key: "Why."}))


def test_a_dtype_that_is_needed_on_the_way_fails_nothing_and_hides_nothing():
    dtypes = NO_DOUBLES - {un.float32, un.complex64}  # half precision is summed in float32
    assert [x.status for x in outcomes(WithKernels(dtypes=dtypes), "var")] != ["failed"]
    assert [x.status for x in outcomes(WithKernels(dtypes=NO_DOUBLES), "round")] == ["passed"]
    (wrong,) = outcomes(WithKernels({"round": np.floor}, dtypes=NO_DOUBLES), "round")
    assert (wrong.status, wrong.op) == ("failed", "round")


@pytest.mark.parametrize("name", ["gradient", "second_gradient", "jvp", "gradient_edges"])
def test_gradients_are_checked_without_float64(name):
    backend = WithKernels({"cos": np.sin}, dtypes=NO_DOUBLES)
    assert [(x.status, x.op) for x in outcomes(backend, "sin", name)] == [("failed", "cos")]


@pytest.mark.parametrize(
    ("op", "name"),
    [
        ("acosh", "gradient_edges"),
        ("softmax", "gradient_edges"),
        ("cofactors", "rule_against_parts"),
        ("matmul", "errors"),
    ],
)
def test_a_right_backend_passes_in_single_precision(op, name):
    assert [x.status for x in outcomes(WithKernels(dtypes=NO_DOUBLES), op, name)] == ["passed"]


def test_a_declared_op_does_not_end_the_search_of_programs():
    def wrong(y):
        return lambda *arrays: y(*arrays) if arrays[0].dtype.kind == "f" else None

    backend = WithKernels({"tanh": wrong(np.sin), "maximum": wrong(np.minimum)})
    backend.known_differences = {"tanh:*:float32,float64": "It is rough."}
    found = SuiteRun(backend, examples=1).outcomes("programs", "agreement")
    assert {(x.status, x.op) for x in found} == {("known", "tanh"), ("failed", "maximum")}
