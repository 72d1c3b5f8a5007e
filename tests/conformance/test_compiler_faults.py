"""A sample of the faults that `python -m tests.faults.compiler` tries."""

import re

import pytest

import unified as un
from tests.faults.compiler import FAULTS
from tests.faults.compiler.__main__ import main
from unified.conformance import Mismatch
from unified.conformance._program_plan import planned_programs
from unified.conformance._program_steps import EXPRESSIONS, STEPS
from unified.conformance._suite import SuiteRun, selected_ops
from unified.conformance._trial import Violation

COMMAND = "tests.faults.compiler.__main__"


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_changes_a_result(name):
    assert selected_ops(FAULTS[name].ops)
    assert FAULTS[name].changes_a_result()


@pytest.mark.parametrize(
    ("name", "op", "property"),
    [
        ("a_product_with_zero_is_zero", "multiply", "constants"),
        ("a_reshape_forgets_a_transpose", "reshape", "layouts"),
        ("the_last_partial_result_is_lost", "sum", "sizes"),
        ("a_bounds_check_allows_one_too_many", "gather", "errors"),
        ("subtracting_a_negative_loses_a_sign", "programs", "agreement"),
    ],
)
def test_the_suite_catches_the_fault(name, op, property):
    def status():
        return SuiteRun("graph", examples=1).result(op, property).status

    assert status() == "passed"
    with FAULTS[name].planted():
        assert status() == "failed"


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("a_sum_of_copies_counts_one_axis", "x1[0, 0])"),
        ("the_check_of_an_unused_value_is_pruned", "unused"),
    ],
)
def test_a_planned_program_prints_as_a_script_that_shows_the_fault(name, word):
    program = next(x for x in planned_programs(un.float64) if word in repr(x))
    script = program.script("graph")

    def outcome():
        try:
            exec(script, {})
        except (Mismatch, un.BoundsError) as error:
            return type(error)
        return None

    assert program.check("graph").passed
    right = outcome()
    with FAULTS[name].planted():
        with pytest.raises((Mismatch, Violation)):
            program.check("graph")
        assert (right, outcome()) in [(None, Mismatch), (un.BoundsError, None)]


def test_the_plan_has_every_update_branch_and_loop():
    results = [set(re.findall(r"\bv\d+\b", repr(x))) for x in planned_programs(un.float64)]
    assert sum(map(len, results)) == len(STEPS) - len(EXPRESSIONS)


@pytest.mark.parametrize(
    ("found", "shown"), [((True, None), "Caught 0 of 1"), ((False, None), "changes nothing")]
)
def test_the_command_exits_with_1_for_a_survivor_or_an_idle_fault(
    monkeypatch, capsys, found, shown
):
    monkeypatch.setattr(f"{COMMAND}.first_failure", lambda ops: None)
    monkeypatch.setattr(f"{COMMAND}._in_a_child", lambda *call: found)
    assert main(["--fault", "a_flip_reverses_one_axis"]) == 1
    assert shown in capsys.readouterr().out
