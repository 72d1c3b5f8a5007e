"""A fixed sample of the faults that `python -m tests.faults` tries."""

import pytest

import unified as un
from tests.faults.__main__ import main
from tests.faults.catalogue import KINDS, catalogue, false_alarm, why_missed
from tests.faults.ops import describe
from unified._interface.definitions import DEFINITIONS
from unified._primitives.custom import CustomOp
from unified.conformance._suite import SuiteRun

SAMPLE = [
    "tanh kernel: float32 scaled",
    "matmul kernel: bfloat16 scaled",
    "maximum kernel: integers rounded to 53 bits",
    "argmax kernel: one integer off by one",
    "isnan kernel: one bool flipped",
    "floor kernel: result in another dtype",
    "exp kernel: float64 computed in float32",
    "max kernel: NaN result becomes 0",
    "sign kernel: wrong at -0.0",
    "log1p kernel: wrong at inf",
    "bitwise_invert kernel: wrong at the least integer",
    "argmin kernel: wrong at ties",
    "sum kernel: wrong for empty input",
    "cos kernel: wrong from 4,096 elements up",
    "less kernel: operands swapped",
    "bitwise_or kernel: tiles instead of broadcasting",
    "negative kernel: first input changed",
    "argsort kernel: wrong at ties",
    "conv kernel: wrong at inf in the second operand",
    "eigh kernel, output 0: NaN result becomes 0",
    "fft kernel: result conjugated",
    "rfft kernel: wrong at inf",
    "sqrt kernel: wrong side of a branch cut",
    "tanh kernel: wrong with five or more axes",
    "sum kernel: wrong from 65,536 elements up",
    "gather kernel: wrong past an index of 16 bits",
    "matmul kernel: wrong in the tail past a tile",
    "log kernel: wrong for a transposed input",
    "cumulative_sum kernel: wrong for a stepped input",
    "argmax kernel: wrong for a reversed input",
    "all kernel: wrong for a broadcast input",
    "scatter_add kernel: wrong for one tensor twice",
    "update_slice kernel: wrong for overlapping inputs",
    "divide kernel: wrong for the constant 0.5",
    "matmul kernel: wrong for a constant array",
    "exp kernel: wrong when fed by a reduction",
    "less kernel: wrong when feeding a reduction",
    "max kernel: wrong when both used and returned",
    "multiply rule: wrong with five or more axes",
    "tanh rule: wrong from 65,536 elements up",
    "sum rule: wrong for a transposed input",
    "matmul rule: wrong for 5 < |x| < 9",
    "sin rule: first gradient scaled",
    "relu rule: wrong at 0, or a kink there",
    "sqrt rule: cotangent 0 times slope inf is NaN",
    "subtract rule: gradients swapped",
    "add rule: the mean",
    "log rule: cotangent ignored",
    "exp rule: cut at what the rule keeps",
    "cos rule: bfloat16 gradient scaled",
    "multiply rule: slope not conjugated",
    "tan rule: cotangent inf times slope 0 is NaN",
    "slogdet rule: cotangent 1 dropped",
    "det rule: wrong from 4,096 elements up",
    "svdvals rule: wrong at ties",
    "inv rule: wrong at an infinity",
    "floor rule: passes a gradient",
]


def ops_with_faults(part):
    faults = [fault for fault in catalogue().values() if fault.part == part]
    return {fault.op.name for fault in faults if not fault.why_harmless()}


@pytest.mark.parametrize("fault", SAMPLE)
def test_the_suite_catches_the_fault_and_names_its_op(fault):
    assert why_missed(fault) is None


@pytest.mark.parametrize(
    ("fault", "property"),
    [
        ("multiply kernel: wrong when feeding an elementwise op", "pairs"),
        ("sum kernel: wrong when fed by an elementwise op", "pairs"),
        ("flip kernel: float64 scaled", "layouts"),
        ("permute_dims rule: first gradient scaled", "gradient_layouts"),
    ],
)
def test_an_op_is_not_blamed_for_its_neighbour(fault, property):
    with catalogue()[fault].planted() as backend:
        result = SuiteRun(backend).result("exp", property)
    assert (result.status, result.op) == ("failed", fault.split()[0])


def test_the_sample_covers_every_kind():
    assert {catalogue()[fault].mutator.kind for fault in SAMPLE} == set(KINDS)


@pytest.mark.parametrize("op", ["subtract", "check_range", "slogdet"])
def test_the_suite_passes_without_a_fault(op):
    assert false_alarm(op) is None


def test_every_primitive_and_numpy_kernel_has_faults():
    assert ops_with_faults("kernel") == {*un.primitives(), *un.get_backend("numpy").kernels}


def test_every_rule_of_an_op_with_a_float_result_has_faults():
    ours = [name for name, op in DEFINITIONS.items() if not isinstance(op, CustomOp)]
    ruled = [name for name in ours if name in un.gradient_registry]
    assert ops_with_faults("rule") == {name for name in ruled if describe(name).gives_kind("fc")}


def test_a_rule_is_restored_after_an_error():
    right = un.gradient_registry.lookup("sin")
    with pytest.raises(KeyError), catalogue()["sin rule: cotangent ignored"].planted():
        raise KeyError
    assert un.gradient_registry.lookup("sin") is right


def test_the_command_exits_with_1_and_lists_survivors(monkeypatch, capsys):
    monkeypatch.setattr("tests.faults.__main__.why_missed", lambda fault: "the suite passes")
    assert main(["--op", "sin", "--kind", "cotangent", "--jobs", "1"]) == 1
    assert "sin rule: cotangent ignored (the suite passes)" in capsys.readouterr().out


def test_the_command_gives_no_figure_if_the_suite_fails_without_a_fault(monkeypatch, capsys):
    monkeypatch.setattr("tests.faults.catalogue.Call.run", lambda call: call.inputs[0])
    assert main(["--op", "floor", "--kind", "leak", "--jobs", "1"]) == 1
    output = capsys.readouterr().out
    assert "floor kernel: nothing changed (value" in output
    assert "%" not in output


def test_the_command_exits_with_0_if_all_are_caught(capsys):
    assert main(["--op", "floor", "--kind", "leak", "--jobs", "1"]) == 0
    assert "1 of 1: 100.00%" in capsys.readouterr().out
