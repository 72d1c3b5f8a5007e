"""The graph: a list of nodes in the order in which they run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from unified._errors import UnifiedError
from unified._graph.replay import replay
from unified._interface.context import Context, Executable, Handles, TensorHandle
from unified._interface.frames import Frame
from unified._interface.spec import NamedSpec, describe
from unified._interface.wrapper import frame_of
from unified._support.caching import BoundedCache
from unified._support.source import Source, at

CONSTANT = "constant"

_MAX_DERIVED = 32


class Node(NamedTuple):
    """One op of a graph. Its inputs and outputs are specs, whose names are unique in the graph."""

    name: str
    op: str
    inputs: tuple[NamedSpec, ...]
    outputs: tuple[NamedSpec, ...]
    attrs: Mapping[str, Any]
    source: Source

    @property
    def is_constant(self) -> bool:
        """Whether the node holds an array, as its attribute "value", rather than running an op."""
        return self.op == CONSTANT

    def _blame(self, error: UnifiedError) -> UnifiedError:
        """Add the user's line that made this node to an error that running it raised."""
        message = str(error)
        if "\n  at " not in message:
            error.args = (message + at(self.source),)
        return error


class Graph:
    """A program of ops, with `inputs`, `nodes` and `outputs`. It never changes."""

    __module__ = "unified"

    def __init__(
        self,
        name: str,
        inputs: Sequence[NamedSpec],
        nodes: Sequence[Node],
        outputs: Sequence[NamedSpec],
        closed_over: Mapping[str, int] | None = None,
    ) -> None:
        self.name = name
        self.inputs = tuple(inputs)
        self.nodes = tuple(nodes)
        self.outputs = tuple(outputs)
        # The values that a custom backward function may hold, with their traced serial numbers.
        self._closed_over = dict(closed_over or {})
        # What was made from this graph and can be made again: executables and gradient graphs.
        self._derived: BoundedCache[Any] = BoundedCache(_MAX_DERIVED)

    def _last_uses(self) -> list[list[str]]:
        """Return, for each node, the names of the values that nothing needs after it."""
        needed = {spec.name for spec in self.outputs}
        last_uses = []
        for node in reversed(self.nodes):
            names = dict.fromkeys(spec.name for spec in (*node.inputs, *node.outputs))
            last_uses.append([name for name in names if name not in needed])
            needed.update(names)
        return last_uses[::-1]

    def _replay(self, frame: Frame, inputs: Sequence[TensorHandle]) -> Handles:
        return replay(self, frame, inputs)

    def _lowered(self, has_kernel: Callable[[str], bool]) -> Graph:
        from unified._graph.lowering import lower  # which builds graphs, and so imports this

        return lower(self, has_kernel)

    def _replayer(self, context: Context) -> Executable:
        def run(*inputs: TensorHandle) -> Handles:
            frame = frame_of(context)
            return frame.call(replay, self, frame, [frame.adopt(handle) for handle in inputs])

        return run

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(describe, end)) for end in (self.inputs, self.outputs))
        return f"<Graph {self.name}({inputs}) -> ({outputs}), {len(self.nodes)} nodes>"
