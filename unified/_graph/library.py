"""Graphs that a context knows by name, and runs as ops."""

from collections.abc import Hashable
from functools import partial
from typing import Any

from unified._errors import AlreadyExistsError, ArgumentError, DTypeError, NotFoundError
from unified._graph import sizes
from unified._interface.context import Handles, Operation, OperationFrom
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import CONSTANT, Graph, Node
from unified._interface.stack import Stack
from unified._support.caching import exact_key
from unified._support.locks import new_lock


class FunctionLibrary:
    """Named graphs. Each is an op of its context: `context.operation(name)` runs it."""

    def __init__(self) -> None:
        self._graphs: dict[str, Graph] = {}
        self._lock = new_lock()

    def add(self, name: str, graph: Graph) -> None:
        """Keep a graph under a name, which must be free or hold the same program already."""
        if not isinstance(name, str) or not name or not isinstance(graph, Graph):
            raise ArgumentError(
                f"add: expected a name and a Graph; got {name!r} and {graph!r:.60}."
            )
        if name in DEFINITIONS or name == CONSTANT:
            raise AlreadyExistsError(f"add: {name!r} is the name of an op. Pick another name.")
        with self._lock:
            known = self._graphs.setdefault(name, graph)
        if known is not graph and program_key(known) != program_key(graph):
            raise AlreadyExistsError(
                f"add: the library has another graph called {name!r}. Remove that one first."
            )

    def find(self, name: str) -> Graph | None:
        """Return the graph that has a name, or None."""
        return self._graphs.get(name) if isinstance(name, str) else None

    def remove(self, name: str) -> None:
        """Forget the graph that has a name."""
        if self._graphs.pop(name, None) is None:
            raise NotFoundError(f"remove: the library has no graph called {name!r}.")

    def _operation(self, name: str, stack: Stack) -> Operation | None:
        graph = self.find(name)
        return None if graph is None else OperationFrom(name, partial(_call, name, graph, stack))


def _call(name: str, graph: Graph, stack: Stack, inputs: Handles, attrs: dict[str, Any]) -> Handles:
    if attrs:
        raise DTypeError(f"{name}: a graph takes no attributes; got {list(attrs)}.")
    return stack.call(sizes.run, graph, stack, [stack.adopt(x) for x in inputs])


def program_key(graph: Graph) -> Hashable:
    """Return what a graph computes, apart from where it was written."""

    def attribute(value: Any) -> Hashable:
        return program_key(value) if type(value) is Graph else exact_key(value)

    def key(node: Node) -> Hashable:
        attrs = [(name, attribute(value)) for name, value in node.attrs.items()]
        return node.op, node.inputs, node.outputs, node.annotations, *attrs

    return graph.inputs, graph.outputs, *map(key, graph.nodes)
