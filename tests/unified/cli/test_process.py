"""The command as a whole, in a process of its own where only that can show it."""

import json
import os
import subprocess
import sys

import pytest

import unified as un


def test_version_and_help(cli):
    assert cli("--version") == (0, f"unified {un.__version__}\n", "")
    assert cli("conformance", "--help").out.startswith("usage: unified conformance")


@pytest.mark.parametrize("words", [(), ("bakends",), ("ops", "extra")])
def test_a_wrong_command_points_to_the_help(cli, words):
    shown = cli(*words)
    assert (shown.status, shown.out) == (2, "")
    assert shown.err.endswith("See `unified --help`.\n")


def test_version_and_help_import_nothing_heavy():
    code = (
        "import sys; from unified._cli import main; main(['--version']); main(['--help']); "
        "print({'jax', 'scipy', 'hypothesis', 'rich', 'unified.conformance'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


def test_a_closed_pipe_ends_quietly_and_the_files_are_written(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    words = ["conformance", "--backend", "numpy", "--op", "eye", "--examples", "4", "--json", "r"]
    with open(writer, "wb") as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "unified", *words],
            stdout=pipe,
            stderr=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
        )
    assert (done.returncode, done.stderr) == (141, "Checking numpy: op 1 of 1, eye\n")
    assert json.loads((tmp_path / "r").read_text("utf-8"))["passed"]
