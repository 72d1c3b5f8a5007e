import subprocess
import sys

import numpy as np
import pytest
from hypothesis import find, given, settings

import unified as un
from tests.conformance.faulty import scaled
from unified.conformance import Mismatch, run_suite, strategies
from unified.conformance._program_steps import EXPRESSIONS, STEPS
from unified.conformance._programs import assembled
from unified.conformance._trial import drawn


@given(strategies.tensors(un.float32, (2, 3)))
def test_tensors_have_the_dtype_and_shape_asked_for(backend, x):
    assert (x.dtype, x.shape, x.backend) == (un.float32, (2, 3), backend.name)


@pytest.mark.parametrize(
    "condition",
    [lambda x: not x.size, lambda x: x.dtype == un.bool, lambda x: np.isnan(x.numpy()).any()],
)
def test_tensors_reach_the_edges(condition):
    assert condition(find(strategies.tensors(), condition, settings=settings(max_examples=500)))


@settings(max_examples=100)
@given(strategies.programs(dtypes=[un.float64]))
def test_programs_compute_what_numpy_does(program):
    for ours, theirs in zip(program(*program.inputs), program.reference(), strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-12, atol=1e-12, strict=True)


@settings(max_examples=60)
@given(strategies.programs(max_ops=12))
def test_programs_agree_with_finite_differences_and_when_compiled(program):
    assert program.check(["numpy", "graph"]).passed


@pytest.mark.parametrize("index", range(len(EXPRESSIONS), len(STEPS)))
def test_every_update_branch_and_loop_can_be_chosen_and_computes_what_numpy_does(index):
    x, y = np.random.default_rng(0).normal(size=(2, 3, 3))
    program = assembled([x, y], [(STEPS[index], 0, 1, EXPRESSIONS[0])])
    assert "v0" in repr(program)
    (ours,), (theirs,) = un.function(program)(x, y), program.reference()
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-12, atol=1e-12, strict=True)


def test_programs_often_have_loops_branches_updates_and_large_inputs():
    found = drawn(strategies.programs(), 200, seed=0)
    for word in ("un.scan", "un.while_loop", "un.cond", "] = "):
        assert sum(word in repr(program) for program in found) >= 10
    assert sum(max(x.size for x in program.inputs) > 32 for program in found) >= 10


def test_a_failing_program_shrinks_to_the_op_at_fault():
    report = run_suite(scaled("tanh"), ops=["programs"], examples=100)
    (failure,) = report.failures
    assert failure.op == "tanh"
    assert failure.example.count("    v") <= 2


def test_a_program_prints_as_a_script_that_checks_it(tmp_path):
    program = find(strategies.programs(), lambda program: "un.sin" in repr(program))
    script = program.script("numpy")
    path = tmp_path / "script.py"
    path.write_text(script)
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, check=True)
    assert "passed" in done.stdout
    with pytest.raises(Mismatch):
        exec(script.replace("['numpy']", "[broken]"), {"broken": scaled("sin", np.nan)})
