import pytest

import unified as un
from unified._interface import stack
from unified.conformance._records import RECORDS


def test_backends_shows_source_devices_dtypes_and_the_default(cli, plugin):
    small = plugin("small")
    small.dtypes = frozenset({un.float32, un.int8})
    small.devices = lambda: (un.Device("tpu", 3),)
    with un.backend("small"):
        shown = cli("backends")
    assert shown.status == 0
    assert shown.row("numpy")[:5] == ["numpy", "built", "in", "cpu:0", "bool,"]
    assert shown.row("small") == ["small", "(default)", "plugin", "tpu:3", "int8,", "float32"]
    assert shown.out.count("(default)") == 1


def test_backends_tells_whether_the_core_is_compiled(cli):
    is_python = stack.__file__.endswith(".py")
    assert f"The core {'runs as Python' if is_python else 'is compiled'}" in cli("backends").out


def test_a_broken_plugin_does_not_stop_the_others(cli, plugin):
    un.register_backend("[/a]:cat:", lambda: 1 / 0)
    plugin("lost").devices = lambda: {}["driver"]
    plugin("sound")
    shown = cli("backends")
    assert shown.status == 0
    assert shown.row("[/a]:cat:") == ["[/a]:cat:", "plugin", "broken"]
    assert "ZeroDivisionError: division by zero" in shown.out
    assert "lost is broken: KeyError: 'driver'" in shown.out
    assert shown.row("sound")[:3] == ["sound", "plugin", "cpu:0"]


def test_a_wrong_default_is_listed_and_stops_a_run(cli, monkeypatch):
    monkeypatch.setattr(stack, "_default", None)
    monkeypatch.setenv("UNIFIED_BACKEND", "nunpy")
    shown = cli("backends")
    assert "There is no default: UNIFIED_BACKEND" in shown.out
    assert shown.row("graph")[1:3] == ["built", "in"]
    refused = cli("conformance", "--backend", "numpy", "--op", "exp")
    assert refused.status == 2
    assert "UNIFIED_BACKEND" in refused.err


def test_ops_lists_every_record_and_primitive(cli):
    shown = cli("ops")
    assert shown.status == 0
    for name in {*RECORDS, *un.primitives()}:
        assert shown.row(name)[2] in ("primitive", "function", "flow", "rule", "parts", "none")


@pytest.mark.parametrize(
    "row",
    [
        "exp required primitive rule",
        "argmax required primitive none axis: int",
        "astype required primitive rule dtype: dtype",
        "softmax composition rule axis: tuple[int, ...]",
        "logical_and composition none",
        "stack plain function parts",
        "zeros plain function none",
    ],
)
def test_ops_shows_kind_gradient_and_attributes(cli, row):
    assert cli("ops").row(row.split()[0]) == row.split()


def test_ops_tells_an_optional_primitive(cli, monkeypatch):
    monkeypatch.setattr(un.primitives()["exp"], "required", False)
    assert cli("ops").row("exp") == ["exp", "optional", "primitive", "rule"]
