"""A graph as the text of a short program."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from unified._interface.graph import Graph, Node
from unified._interface.spec import ValueSpec, describe
from unified._printable import printable

_MAX_SHOWN_ELEMENTS = 6
_MAX_ATTRIBUTE_LENGTH = 80


def as_text(graph: Graph) -> str:
    """Return one line per node, with each subgraph indented under its node."""
    return "\n".join(_lines(graph, f"graph {printable(graph.name)}"))


def settings(node: Node) -> list[str]:
    """Return the attributes of a node that are no graphs, in words."""
    if node.is_constant:
        value = node.attrs["value"]
        is_small = value.size <= _MAX_SHOWN_ELEMENTS
        return [" ".join(np.array2string(value, separator=", ").split()) if is_small else "..."]
    attrs = {key: x for key, x in node.attrs.items() if type(x) is not Graph}
    return [f"{printable(key)}={_shown(value)}" for key, value in attrs.items()]


def _lines(graph: Graph, title: str) -> Iterator[str]:
    yield f"{title}({', '.join(map(_typed, graph.inputs))}):"
    for node in graph.nodes:
        arguments = ", ".join([*[printable(spec.name) for spec in node.inputs], *settings(node)])
        targets = ", ".join(map(_typed, node.outputs))
        yield f"    {targets}{' = ' * bool(targets)}{printable(node.op)}({arguments})"
        for key, subgraph in node.subgraphs().items():
            yield from (f"        {line}" for line in _lines(subgraph, printable(key)))
    yield f"    return {', '.join(printable(spec.name) for spec in graph.outputs)}".rstrip()


def _typed(spec: ValueSpec) -> str:
    return printable(f"{spec.name}: {describe(spec)}")


def _shown(value: Any) -> str:
    if callable(value) and not isinstance(value, type):
        return "<Python function>"
    text = printable(str(value) if isinstance(value, np.dtype) else repr(value))
    return text if len(text) <= _MAX_ATTRIBUTE_LENGTH else f"{text[:_MAX_ATTRIBUTE_LENGTH]}..."
