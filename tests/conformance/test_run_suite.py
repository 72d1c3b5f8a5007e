import json

import numpy as np
import pytest

import unified as un
from tests.conformance.faulty import Faulty, scaled
from unified.conformance import run_suite


def test_a_failure_names_the_op_and_an_example_and_the_run_goes_on():
    report = run_suite(scaled("exp"), ops=["exp", "sin"], examples=2)
    assert not report.passed
    assert {failure.op for failure in report.failures} == {"exp"}
    assert all("un.exp(" in failure.example for failure in report.failures)
    assert {result.status for result in report.results if result.subject == "sin"} == {"passed"}
    assert json.loads(json.dumps(report.to_dict()))["passed"] is False


def test_an_op_is_not_blamed_for_the_ops_that_it_or_its_gradient_uses():
    report = run_suite(scaled("cos"), ops=["sin"], examples=0)
    assert {(failure.subject, failure.op) for failure in report.failures} == {("sin", "cos")}


def test_a_kernel_that_raises_is_a_failure_with_its_message():
    report = run_suite(Faulty("log", lambda *_: 1 / 0), ops=["log"], examples=0)
    assert "ZeroDivisionError" in report.failures[0].message


def test_a_seed_reproduces_a_run_and_a_random_failure_shrinks():
    # No planned example has a magnitude in this range.
    backend = Faulty(
        "negative", lambda y, x: np.where((abs(x * 1.0) > 1e21) & (abs(x * 1.0) < 1e37), x, y)
    )

    def failures(seed):
        report = run_suite(backend, ops=["negative"], examples=300, seed=seed)
        return [(failure.property, failure.example) for failure in report.failures]

    found = failures(1)
    assert found
    assert found == failures(1)


def test_a_known_difference_is_counted_apart_and_excuses_nothing_else():
    backend = scaled("exp")
    backend.known_differences = {"exp:value": "It is rough."}
    report = run_suite(backend, ops=["exp"], examples=0)
    (known,) = report.known_differences
    assert (known.property, known.message.splitlines()[0]) == ("value", "It is rough.")
    assert not report.passed
    backend.known_differences = {"exp": "It is rough."}
    report = run_suite(backend, ops=["exp", "softmax"], examples=0)
    assert report.passed
    assert "known to differ" in str(report)


def test_a_backend_is_asked_only_for_its_dtypes():
    backend = Faulty(None, None)
    backend.dtypes = frozenset({un.bool, un.int64, un.float32})
    assert run_suite(backend, ops=["add", "tanh", "sum", "gather"], examples=4).passed


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["nunpy"], un.NotFoundError, "Did you mean 'numpy'"),
        (["numpy", ["tanhh"]], un.NotFoundError, "Did you mean 'tanh'"),
        (["numpy", []], un.NotFoundError, "no op"),
        (["numpy", ["exp"], -1], un.DTypeError, "examples"),
    ],
)
def test_a_bad_call_says_why(arguments, error, message):
    with pytest.raises(error, match=message):
        run_suite(*arguments)


def test_pytest_collects_a_test_per_op_and_property(pytester):
    pytester.makepyfile("""
        from tests.conformance.faulty import scaled
        from unified.conformance import BackendSuite

        class TestMine(BackendSuite):
            backend = scaled("exp")
            ops = ["exp", "isnan"]
            examples = 1
            known_differences = {"exp:subnormals": "It is rough."}
    """)
    result = pytester.runpytest_inprocess("-v")
    result.stdout.fnmatch_lines_random(
        ["*exp-value* FAILED*", "*exp-subnormals* XFAIL*", "*isnan-value* PASSED*"]
    )
