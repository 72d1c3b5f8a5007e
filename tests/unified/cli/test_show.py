from pathlib import Path

import pytest

import unified as un
from unified._interface.definitions import DEFINITIONS


def layer(x):
    return un.tanh(x)


@pytest.fixture
def graph(cli):
    graph = un.make_graph(layer, un.TensorSpec(("batch", 2), "float32"))
    graph.save("g")
    return graph


def test_it_prints_the_program(cli, graph):
    text = "graph layer(x: float32[batch, 2]):\n    tanh: float32[batch, 2] = tanh(x)\n"
    assert cli("show", "g") == (0, f"{text}    return tanh\n", "")
    assert cli("show", Path("g").resolve().as_uri()) == cli("show", "g")


def test_it_prints_a_drawing(cli, graph):
    assert cli("show", "g", "--dot") == (0, graph.to_dot(), "")


def test_a_custom_op_need_not_be_defined(cli):
    mine = un.define_op("mine", {"numpy": lambda x, k: x})
    try:
        un.make_graph(lambda x: mine(x, k=[1, "a"]), 1.0).save("g")
    finally:
        del DEFINITIONS["mine"]
    assert "= mine(x, k=[1, 'a'])" in cli("show", "g").out


@pytest.mark.parametrize("options", [(), ("--dot",)])
def test_names_are_neither_escapes_nor_markup(cli, monkeypatch, options):
    monkeypatch.setenv("FORCE_COLOR", "1")
    name = "[bold]:smile:[/x]\x1b[2J\x9b\r\udc80"
    un.make_graph(layer, un.TensorSpec((name,), "float32", name)).save("g")
    status, out, _ = cli("show", "g", *options)
    assert status == 0
    assert "[bold]:smile:[/x]" in out
    assert out.replace("\n", "").isprintable()


def test_a_damaged_file_fails(cli, graph):
    Path("g").write_bytes(Path("g").read_bytes().replace(b"tanh", b"sinh"))
    problem = "it is damaged or was altered: its checksum does not match"
    assert cli("show", "g") == (
        1,
        "",
        f"unified: error: cannot load a graph from 'g': {problem}.\n",
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent"], "cannot read 'absent': there is no such file."),
        (["memory://absent"], "there is no such file."),
        (["."], "cannot read '.': Is a directory."),
        (["nonsense://g"], "nonsense"),
        ([], "GRAPH_FILE"),
    ],
)
def test_a_file_that_cannot_be_read_is_a_wrong_call(cli, words, message):
    status, out, err = cli("show", *words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
