"""No name in a file becomes code, a part of a drawing, or a file to open."""

import re

import numpy as np
import pytest

import unified as un
from tests.unified.files.support import RawFile, spec
from unified.backends.numpy.program.writing import Program

NAMES = ["x); marker = (1", "a\n    marker()", 'q" ]; marker [label="\\', "\x1b[2Jmarker\u202e"]


def named(name):
    with un.backend("graph") as context:
        x = un.placeholder((name,), "float64", name=name)
        with un.name_scope(name):
            y = un.cond(x[0] > 0, un.sin, un.cos, x)
        graph = context.finalize(inputs=[x], outputs=y)
    graph.name = name
    return graph


@pytest.mark.parametrize("name", NAMES)
def test_a_graph_with_odd_names_runs(backend, reloaded, name):
    np.testing.assert_allclose(reloaded(named(name))(np.ones(2)).numpy(), np.sin([1, 1]), 1e-14)


@pytest.mark.parametrize("name", NAMES)
def test_the_numpy_program_holds_no_name(reloaded, tagged, name):
    def fn(x):
        with un.name_scope(name):
            return tagged(x, **{name: name})

    program = Program(reloaded(un.make_graph(fn, spec(2, name=name))), "graph")
    assert "marker" not in program.source
    assert program(np.ones(2))[0].tolist() == [2, 2]


@pytest.mark.parametrize("name", NAMES)
def test_text_and_drawings_have_the_form_of_those_with_a_plain_name(reloaded, name):
    odd, plain = reloaded(named(name)), named("plain")
    for show in (str, un.Graph.to_dot):
        lines = show(odd).split("\n")
        assert all(line.isprintable() for line in lines)
        assert len(lines) == len(show(plain).split("\n"))
    quoted = re.compile(r'"(\\.|[^"\\])*"')
    assert quoted.sub("", odd.to_dot()) == quoted.sub("", plain.to_dot())


def test_an_error_names_the_source_and_does_not_read_it(path, load_bytes, tmp_path):
    (private := tmp_path / "notes\x1b").write_text("private")
    un.make_graph(lambda x, i: x[i], spec(2), spec(dtype="int64")).save(path)
    raw = RawFile(path.read_bytes())
    raw.structure["sources"] = [[str(private), 1]] * len(raw.structure["sources"])
    with pytest.raises(un.BoundsError, match=r"\n  at .*notes\\x1b:1$"):
        load_bytes(raw.packed())(np.ones(2), 5)


def test_whatever_shows_a_name_escapes_it():
    def fn(x):
        return -x

    fn.__name__ = name = "a\n\x1b[2J"
    graph = un.make_graph(fn, spec(name, name=name))
    with un.profile() as profile:
        graph(np.ones(1))
    with pytest.raises(un.DTypeError) as wrong_call:
        graph()
    shown = [graph, graph.inputs, graph.nodes, un.function(fn), un.Dim(name) + 1]
    for text in [*map(repr, shown), profile.table(), str(wrong_call.value)]:
        assert "a\\n\\x1b[2J" in text
        assert "\x1b" not in text
    with pytest.raises(un.ShapeError) as wrong_shape:
        graph(np.ones((1, 1)))
    assert "\x1b" not in str(wrong_shape.value)
