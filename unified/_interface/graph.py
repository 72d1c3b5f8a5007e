"""The graph: a list of nodes in the order in which they run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import unified._upward as upward
from unified._errors import GradientError, NotFoundError, UnifiedError
from unified._interface.annotations import Annotations
from unified._interface.closures import Closure
from unified._interface.context import Context, Executable, Handles, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.replay import replay
from unified._interface.spec import ValueSpec, describe
from unified._interface.stack import Stack, active_stack
from unified._interface.wrapper import stack_of
from unified._printable import printable
from unified._support.caching import BoundedCache
from unified._support.source import Source, at
from unified._support.suggest import did_you_mean

CONSTANT = "constant"

_MAX_DERIVED = 32


class _Default(str):
    """A default argument that can be told from an equal string that the caller passed."""


_GRADIENTS = _Default("gradients")


class Layout(NamedTuple):
    """The trees in which users pass the inputs of a graph, and get its outputs."""

    arguments: tuple[Any, ...]
    result: Any


class Node(NamedTuple):
    """One op of a graph. Its inputs and outputs are specs, whose names are unique in the graph."""

    name: str
    op: str
    inputs: tuple[ValueSpec, ...]
    outputs: tuple[ValueSpec, ...]
    attrs: Mapping[str, Any]
    source: Source
    annotations: Annotations = ()  # from the `with` blocks that it was traced in

    @property
    def is_constant(self) -> bool:
        """Whether the node holds an array, as its attribute "value", rather than running an op."""
        return self.op == CONSTANT

    @property
    def runs_subgraphs(self) -> bool:
        """Whether the node is control flow or a checkpoint."""
        return self.op != CONSTANT and DEFINITIONS[self.op].runs_subgraphs

    @property
    def has_effects(self) -> bool:
        """Whether the node is a stateful op or a collective, or runs one."""
        if self.runs_subgraphs:
            return any(graph.has_effects for graph in self.subgraphs().values())
        return self.op != CONSTANT and DEFINITIONS[self.op].has_effects

    @property
    def must_run(self) -> bool:
        """Whether the node runs even if its results are unused: it may raise, or has effects."""
        if self.op == CONSTANT:
            return False
        op = DEFINITIONS[self.op]
        if op.runs_subgraphs:
            return any(graph._must_run for graph in self.subgraphs().values())
        return op.must_run or op.has_effects

    @property
    def _has_closure(self) -> bool:
        return type(self.attrs.get("backward")) is Closure

    def _refuse_closure(self, act: str) -> None:
        """Raise if the node holds a Python function, which cannot leave this process."""
        if self._has_closure:
            raise GradientError(
                f"{act}: the custom gradient of {self.attrs['label']} cannot be saved, since its "
                "backward function cannot be traced. Write that in ops, with no reading of values "
                f"and no update of a tensor from outside.{at(self.source)}"
            )

    def subgraphs(self) -> dict[str, Graph]:
        """Return the attributes that are graphs."""
        return {key: value for key, value in self.attrs.items() if type(value) is Graph}

    def blame(self, error: UnifiedError) -> UnifiedError:
        """Add the user's line that made this node to an error that running it raised."""
        message = str(error)
        if "\n  at " not in message:
            error.args = (message + at(self.source),)
        return error


class Graph:
    """A program of ops, with `inputs`, `nodes` and `outputs`. It never changes.

    `make_graph`, `finalize` and `load_graph` make one.
    """

    __module__ = "unified"

    # The positions of the inputs that a compiled function updates in place. Their new values are
    # the last outputs.
    updates: tuple[int, ...] = ()

    def __init__(
        self,
        name: str,
        inputs: Sequence[ValueSpec],
        nodes: Sequence[Node],
        outputs: Sequence[ValueSpec],
    ) -> None:
        self.name = name
        self.inputs = tuple(inputs)
        self.nodes = tuple(nodes)
        self.outputs = tuple(outputs)
        # The trees in which users pass the inputs and get the outputs. None: flat tuples.
        self._layout: Layout | None = None
        self._caches: dict[int, BoundedCache[Any]] = {}

    def __call__(self, *args: Any) -> Any:
        """Run the graph on the active backend, differentiably, with any numbers for named sizes."""
        return upward.call_graph(self, active_stack(), args)

    @property
    def has_effects(self) -> bool:
        """Whether running it runs a stateful op or a collective."""
        return bool(self.cached("has effects", lambda: any(x.has_effects for x in self.nodes)))

    @property
    def _must_run(self) -> bool:
        return bool(self.cached("must run", lambda: any(x.must_run for x in self.nodes)))

    @property
    def _has_closures(self) -> bool:
        """Whether a node has a Python backward function, which may read any value by its name."""
        return bool(self.cached("closures", lambda: any(x._has_closure for x in self.nodes)))

    def node(self, name: str) -> Node:
        """Return the node that has a name."""
        nodes: dict[str, Node] = self.cached("by name", lambda: {x.name: x for x in self.nodes})
        if not isinstance(name, str) or name not in nodes:
            hint = did_you_mean(name, nodes) if isinstance(name, str) else ""
            raise NotFoundError(
                f"the graph {printable(self.name)} has no node called {name!r}.{hint}"
            )
        return nodes[name]

    def gradients(self, of: Any = None, wrt: Any = None, prefix: str = _GRADIENTS) -> Graph:
        """Return a graph with these outputs, then the gradient of the sum of `of` for each `wrt`.

        Each is a name, a spec, a position among the outputs or inputs, or a list of those; by
        default all float outputs and inputs. The new nodes go under `prefix`, which must be free.
        """
        return upward.with_gradients(self, of, wrt, prefix, is_default=prefix is _GRADIENTS)

    def optimize(self) -> Graph:
        """Return a graph with the same values, gradients and checks, and no needless nodes."""
        return upward.optimise_keeping_gradients(self)

    def to_dot(self) -> str:
        """Return a drawing in Graphviz's language, with a box around each scope and subgraph."""
        return upward.as_dot(self)

    def save(
        self, path: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
    ) -> None:
        """Write the graph to a file for `load_graph`. If that fails, an old file stays whole."""
        upward.save_graph(self, path, storage_options)

    def to_onnx(
        self, path: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
    ) -> None:
        """Write the graph as an ONNX model, or raise `UnsupportedOpError` naming an op."""
        upward.export(self, path, storage_options)

    def __str__(self) -> str:
        return upward.as_text(self)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(describe, end)) for end in (self.inputs, self.outputs))
        return printable(f"<Graph {self.name}({inputs}) -> ({outputs}), {len(self.nodes)} nodes>")

    def __getstate__(self) -> dict[str, Any]:
        for node in self.nodes:
            node._refuse_closure("pickle")
        return {**vars(self), "_caches": {}}

    def __deepcopy__(self, memo: dict[int, Any]) -> Graph:
        return self.replace()  # nothing in it can change

    def replace(self, **parts: Any) -> Graph:
        """Return this graph with other `inputs`, `nodes` or `outputs`."""
        own: Any = {"inputs": self.inputs, "nodes": self.nodes, "outputs": self.outputs}
        graph = Graph(self.name, **own | parts)
        graph._layout = self._layout
        return graph

    @property
    def _derived(self) -> BoundedCache[Any]:
        """The cache of what is derived from this graph. Redefining a custom op empties it."""
        generation = DEFINITIONS.generation
        cache = self._caches.get(generation)
        if cache is None:
            cache = BoundedCache(_MAX_DERIVED)
            self._caches = {generation: cache}
        return cache

    def cached(self, key: Any, make: Callable[[], Any]) -> Any:
        """Return `make()`, which is cached on this graph under `key`."""
        found = self._derived.get(key)
        return self._derived.put(key, make()) if found is None else found

    def all_nodes(self) -> Iterator[Node]:
        """Yield the nodes, and those of the subgraphs."""
        for node in self.nodes:
            yield node
            if node.attrs:
                for subgraph in node.subgraphs().values():
                    yield from subgraph.all_nodes()

    def _names(self) -> set[str]:
        """Return the names of all nodes and values."""
        values = [spec for node in self.nodes for spec in node.outputs]
        return {x.name for x in (*self.inputs, *self.nodes, *values)}  # type: ignore[attr-defined]

    def last_uses(self) -> list[list[str]]:
        """Return, for each node, the names of the values that nothing needs after it."""
        needed = {spec.name for spec in self.outputs}
        last_uses = []
        for node in reversed(self.nodes):
            names = dict.fromkeys(spec.name for spec in (*node.inputs, *node.outputs))
            last_uses.append([name for name in names if name not in needed])
            needed.update(names)
        return last_uses[::-1]

    def _replayed(self, stack: Stack, inputs: Sequence[TensorHandle]) -> Handles:
        return replay(self, stack, inputs)

    def _executable(self, stack: Stack) -> Executable:
        return upward.executable_for(self, stack)

    def _replayer(self, context: Context) -> Executable:
        def run(*inputs: TensorHandle) -> Handles:
            stack = stack_of(context)
            return stack.call(replay, self, stack, [stack.adopt(handle) for handle in inputs])

        return run
