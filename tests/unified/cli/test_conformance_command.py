import io
import json
import shlex
import sys
from pathlib import Path

import pytest

import unified as un
from unified._cli import conformance
from unified.conformance import Mismatch, run_suite
from unified.conformance._suite import DEFAULT_EXAMPLES, properties_of

QUICK = ("conformance", "--examples", "4", "--op", "negative")


def doubled(y):
    return y + y


def saved(name="r.json"):
    """A JSON report without its timings."""
    data = json.loads(Path(name).read_text("utf-8"))
    return data | {"results": [result | {"seconds": 0} for result in data["results"]]}


def test_a_passing_run_has_a_column_for_each_backend(cli):
    shown = cli(*QUICK, "--backend", "numpy", "--backend", "graph", "--backend", "numpy")
    count = len(properties_of("negative"))
    assert shown.status == 0
    assert shown.row("Op") == ["Op", "numpy", "graph"]
    assert shown.row("negative") == ["negative", *[str(count), "passed"] * 2]
    assert f"PASSED. Checks on numpy, graph: {2 * count} passed." in shown.out
    assert shown.err.splitlines() == [
        "Checking numpy: op 1 of 1, negative",
        "Checking graph: op 1 of 1, negative",
    ]


def test_the_defaults_are_every_op_on_the_built_in_backends(cli, monkeypatch):
    asked = {}
    monkeypatch.setattr(
        conformance, "_results", lambda name, _, ops: asked.update({name: ops}) or []
    )
    shown = cli("conformance")
    assert list(asked) == ["numpy", "graph", "jax"]
    assert {"add", "softmax", "programs"} < set(asked["graph"])
    assert shown.out.endswith(f"--backend jax --examples {DEFAULT_EXAMPLES} --seed 0\n")


def test_json_is_the_report_with_its_settings(cli):
    cli(*QUICK, "--backend", "numpy", "--seed", "7", "--json", "r.json")
    expected = run_suite("numpy", ["negative"], examples=4, seed=7).to_dict()
    expected["results"] = [result | {"seconds": 0} for result in expected["results"]]
    assert saved() == expected | {"seed": 7, "examples": 4, "version": un.__version__}


def test_a_failure_names_the_op_at_fault_with_its_message_and_example(cli, plugin):
    plugin("bad", concat=doubled)
    shown = cli(*QUICK, "--op", "stack", "--backend", "bad", "--json", "r.json")
    failure = next(x for x in saved()["results"] if x["status"] == "failed")
    assert shown.status == 1
    assert f"Failure 1: concat on bad\n  check: stack, {failure['property']}\n" in shown.out
    assert failure["message"].splitlines()[0] in shown.out
    assert f"  example: {failure['example']}\n" in shown.out
    assert "At fault: concat on bad" in shown.out
    assert "failed" not in shown.row("negative")


def test_the_printed_command_repeats_the_run(cli, plugin):
    plugin("-it's bad", negative=doubled)
    first = cli(*QUICK, "--backend=-it's bad", "--examples", "4", "--seed", "5", "--json", "a.json")
    program, *words = shlex.split(first.out.splitlines()[-1])
    assert program == "unified"
    assert cli(*words, "--json", "b.json") == first
    assert saved("a.json") == saved("b.json")


def test_selected_properties_are_all_that_runs_and_are_repeated(cli):
    shown = cli(*QUICK, "--backend", "numpy", "--property", "errors", "--json", "r.json")
    assert [result["property"] for result in saved()["results"]] == ["errors"]
    assert "--op negative --property errors" in shown.out


def test_failures_with_one_cause_are_one_entry(cli, plugin):
    plugin("bad", negative=doubled)
    shown = cli(*QUICK, "--backend", "bad", "--property", "vmap", "--property", "subnormals")
    assert shown.out.count("Failure ") == 1
    assert "  also fails negative: vmap\n" in shown.out


def test_a_failing_program_is_printed_as_a_script_that_runs(cli, plugin, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    plugin("bad", add=lambda y: y + y.dtype.type(1))
    shown = cli("conformance", "--backend", "bad", "--op", "programs", "--examples", "4")
    script = shown.out.partition("This script repeats it:\n")[2].partition("\nFAILED")[0]
    with pytest.raises(Mismatch) as caught:
        exec(script, {})
    assert (caught.value.backend, caught.value.op) == ("bad", "add")


def test_known_differences_and_skips_are_not_passes(cli, plugin):
    odd = plugin("odd", negative=doubled)
    odd.known_differences = {"negative": "It counts twice."}
    odd.dtypes = frozenset({un.int64, un.bool})  # programs need a float
    shown = cli(*QUICK, "--op", "programs", "--backend", "odd", "--json", "r.json")
    counts = saved()["counts"]
    assert shown.status == 0
    assert f"{counts['passed']} passed, {counts['known']} known, " in " ".join(
        shown.row("negative")
    )
    assert shown.row("programs") == ["programs", "1", "skipped"]
    assert shown.out.count("Known difference on odd: It counts twice.") == 1


def test_plugins_whose_contexts_share_a_name_keep_their_own_columns(cli, plugin):
    plugin("one").name = plugin("two").name = "same"
    assert cli(*QUICK, "--backend", "one", "--backend", "two").row("Op") == ["Op", "one", "two"]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_text_is_never_markup_or_a_terminal_code(cli, plugin, monkeypatch, is_terminal):
    def fail(y):
        raise ValueError("[/red] :smile: \x1b[2J")

    if is_terminal:
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")
    plugin("[/b]{x}", negative=fail)
    shown = cli(*QUICK, "--backend", "[/b]{x}")
    assert shown.status == 1
    assert "[/red] :smile: \\x1b[2J" in shown.out
    assert "[/b]{x}" in shown.err
    assert ("0/1" in shown.err) == is_terminal


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_encoding_escapes_the_output_and_not_the_files(cli, plugin, monkeypatch, encoding):
    plugin("後端", negative=doubled)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), encoding))
        status = cli(*QUICK, "--backend", "後端", "--json", "r.json", "--html", "r.html").status
    assert status == 1
    assert rb"negative on \u5f8c\u7aef" in stdout.buffer.getvalue()
    assert saved()["results"][0]["backend"] == "後端"
    assert "negative on 後端" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--op tahn", "Did you mean 'tanh'?"),
        ("--property vaule", "Did you mean 'value'?"),
        ("--property agreement", "no op that was chosen has the property 'agreement'"),
        ("--backend grpah", "Did you mean 'graph'?"),
        ("--backend raises", "ImportError: no driver at all"),
        ("--backend nothing", "must return a un.Context"),
        ("--backend sloppy", "'sloppy' is invalid"),
        ("--examples -1", "--examples: expected a whole number, 0 or more; got '-1'"),
        ("--seed 1.5", "--seed: expected a whole number"),
        ("--json missing/r.json", "its folder does not exist"),
        ("--html .", "not of a folder"),
        ("--html new/", "not of a folder"),
        ("--json ''", "expected the name of a file"),
        (f"--json {'r' * 300}", "cannot write"),
        ("--json r --html ./r", "both name 'r'"),
        ("--json r.json --ex 1", "unrecognized arguments"),
    ],
)
def test_a_wrong_call_is_one_line_before_any_check(cli, plugin, monkeypatch, words, message):
    def factory():
        raise ImportError("no driver\n  at all")

    un.register_backend("raises", factory)
    un.register_backend("nothing", lambda: None)
    plugin("sloppy").known_differences = ["exp"]
    monkeypatch.setattr(conformance, "_results", lambda *_: pytest.fail("a check ran"))
    shown = cli(*QUICK, "--backend", "numpy", *shlex.split(words))
    (line,) = shown.err.splitlines()
    assert (shown.status, shown.out) == (2, "")
    assert line.startswith("unified: error: ")
    assert message in line
    assert list(Path().iterdir()) == []


def test_ctrl_c_ends_cleanly_and_keeps_the_old_file(cli, plugin):
    def interrupt(y):
        raise KeyboardInterrupt

    plugin("slow", negative=interrupt)
    Path("r.json").write_text("old")
    shown = cli(*QUICK, "--backend", "slow", "--json", "r.json")
    assert (shown.status, shown.out) == (130, "")
    assert shown.err.endswith("unified: interrupted\n")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_a_full_disk_keeps_the_old_file_and_still_shows_the_results(cli, monkeypatch):
    def write_half(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    Path("r.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    shown = cli(*QUICK, "--backend", "numpy", "--json", "r.json")
    assert shown.status == 2
    assert "PASSED" in shown.out
    assert shown.err.endswith("cannot write 'r.json': No space left on device.\n")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
