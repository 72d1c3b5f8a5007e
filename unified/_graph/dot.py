"""A graph in Graphviz's DOT language. Users' text appears only inside quoted labels."""

from collections.abc import Iterator
from itertools import count

from unified._graph.text import settings
from unified._interface.graph import Graph, Node
from unified._interface.spec import describe
from unified._printable import printable

_STYLE = """\
graph [fontname="Helvetica" fontsize=11 labeljust=l color="#98a2b3" style=rounded]
node [fontname="Helvetica" fontsize=10 shape=box style="rounded,filled" fillcolor="#eef2f7"]
edge [fontname="Helvetica" fontsize=9 fontcolor="#667085" arrowsize=0.7]"""
_INPUT = 'shape=ellipse style=filled fillcolor="#d3f0dc"'
_OUTPUT = 'shape=ellipse style=filled fillcolor="#fde6c8"'
_CONSTANT = 'fillcolor=white color="#98a2b3"'
_MAX_SCOPE_DEPTH = 16


def as_dot(graph: Graph) -> str:
    """Return the drawing. Each edge is labelled with the dtype and shape of its value."""
    drawing = _Drawing()
    drawing.add(graph)
    lines = [*_STYLE.splitlines(), *drawing.shapes, *drawing.edges]
    return "\n".join([f"digraph {_quoted(graph.name)} {{", *[f"  {x}" for x in lines], "}\n"])


class _Scope:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.inner: dict[str, _Scope] = {}


class _Drawing:
    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.edges: list[str] = []
        self._numbers: Iterator[int] = count()

    def add(self, graph: Graph) -> list[str]:
        """Draw a graph, and return the shapes of its outputs."""
        makers = {spec.name: self._shape(_INPUT, spec.name) for spec in graph.inputs}
        drawn: list[tuple[Node, str]] = []
        self._add_scope(_scopes(graph), drawn)
        makers.update((spec.name, shape) for node, shape in drawn for spec in node.outputs)
        ends = [self._shape(_OUTPUT, f"output {index}") for index in range(len(graph.outputs))]
        uses = [(spec, shape) for node, shape in drawn for spec in node.inputs]
        for spec, shape in (*uses, *zip(graph.outputs, ends, strict=True)):
            self.edges.append(f"{makers[spec.name]} -> {shape} [label={_quoted(describe(spec))}]")
        return ends

    def _add_scope(self, scope: _Scope, drawn: list[tuple[Node, str]]) -> None:
        for node in scope.nodes:
            name = node.name.rpartition("/")[2]
            title = name if name.startswith(node.op) else f"{name} ({node.op})"
            shape = self._shape(_CONSTANT * node.is_constant, title, *settings(node))
            drawn.append((node, shape))
            for key, subgraph in node.subgraphs().items():
                self._open(f"{name}: {key}", "style=dashed")
                self.edges += [f"{end} -> {shape} [style=dashed]" for end in self.add(subgraph)]
                self.shapes.append("}")
        for name, inner in scope.inner.items():
            self._open(name, "style=rounded")
            self._add_scope(inner, drawn)
            self.shapes.append("}")

    def _open(self, label: str, style: str) -> None:
        number = next(self._numbers)
        self.shapes.append(f"subgraph cluster_{number} {{ label={_quoted(label)} {style}")

    def _shape(self, style: str, *lines: str) -> str:
        shape = f"n{next(self._numbers)}"
        self.shapes.append(f"{shape} [label={_quoted(*lines)}{' ' * bool(style)}{style}]")
        return shape


def _scopes(graph: Graph) -> _Scope:
    root = _Scope()
    for node in graph.nodes:
        scope = root
        for name in node.name.split("/")[:-1][:_MAX_SCOPE_DEPTH]:
            scope = scope.inner.get(name) or scope.inner.setdefault(name, _Scope())
        scope.nodes.append(node)
    return root


def _quoted(*lines: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
