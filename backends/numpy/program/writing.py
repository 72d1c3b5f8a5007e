"""Turning a graph into a straight-line Python function on NumPy arrays.

The text of the function holds only names that are made here. Kernels, constants and attributes
reach it as objects in its globals, so nothing that a user wrote is ever parsed as code.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified import Dim
from unified.extend import (
    Composition,
    CustomOp,
    Node,
    ValueSpec,
    get_definition,
    host_backend,
    kernel_failure,
    lower,
    optimize,
    without_collections,
)

from ..._shared.indices import read_of_written
from ..._shared.kernels import quiet
from ..._shared.passes import throughout
from ..._shared.types import Array, Kernel
from ..kernels.layout import writable_copy
from .aliases import Positions
from .blocks import Blocked
from .buffers import Ownership, Step, plan_buffers
from .control import KERNEL_MAKERS
from .fusion import fuse
from .ops import (
    ADD_PART,
    ADD_SLICE,
    FUSED,
    READ_PART,
    WRITE_PART,
    add_slice,
    has_kernel,
    is_expanded,
)
from .parts import add_part, read_part, write_part

_FILE = "<unified program>"
_FIRST_NODE_LINE = 2
_OWN_KERNELS: dict[str, Kernel] = {
    ADD_SLICE: add_slice,
    READ_PART: read_part,
    WRITE_PART: write_part,
    ADD_PART: add_part,
}


class Program:
    """An optimised graph as a function from arrays to a tuple of arrays. Threads can share it."""

    def __init__(self, graph: un.Graph, backend: str, ownership: Ownership | None = None) -> None:
        """With `ownership`, the graph is a subgraph of another program, and optimised already."""
        ready = graph if ownership else _optimised(graph)
        with without_collections():
            writer = _Writer(ready, backend, ownership or Ownership())
        self.source = writer.source
        self._backend = backend
        self._nodes = writer.nodes
        exec(compile(self.source, _FILE, "exec"), writer.globals)
        self._function = writer.globals.pop("program")  # left in, it would form a cycle

    def __call__(self, *arrays: Array) -> tuple[Array, ...]:
        try:
            outputs: tuple[Array, ...] = quiet().run(self._function, *arrays)
        except Exception as error:
            line = error.__traceback__ and error.__traceback__.tb_next
            if line is None or isinstance(error, MemoryError):
                raise
            node = self._nodes[line.tb_lineno - _FIRST_NODE_LINE]
            if isinstance(error, un.UnifiedError):
                node.blame(error)
                raise
            raise node.blame(kernel_failure(self._backend, node.op, error)) from error
        return outputs


def _optimised(graph: un.Graph) -> un.Graph:
    # To take a composition apart, or to simplify, could put a named size into an attribute.
    is_named = any(Dim in map(type, spec.shape) for spec in graph.inputs)
    lowered = lower(graph, lambda op: _is_kept(op) or (is_named and is_expanded(op)))
    rules = [] if is_named else [read_of_written]
    return _fused(throughout(lowered, lambda x: optimize(x, *rules, simplify=not is_named)))


def _fused(graph: un.Graph) -> un.Graph:
    """This comes last, and from the outside in: no shared pass knows the program's own ops."""
    graph, nodes = fuse(graph), []
    for node in graph.nodes:
        if node.op in KERNEL_MAKERS:
            inner = {key: _fused(x) for key, x in node.subgraphs().items()}
            node = node._replace(attrs={**node.attrs, **inner})
        nodes.append(node)
    return graph.replace(nodes=nodes)


def _is_kept(op: str) -> bool:
    return has_kernel(op) or op in KERNEL_MAKERS


def _gives_tuple(op: str) -> bool:
    if op in _OWN_KERNELS or has_kernel(op):
        return False
    return (
        op == FUSED or op in KERNEL_MAKERS or isinstance(get_definition(op), CustomOp | Composition)
    )


class _Writer:
    """Writes one line per node. A variable is cleared after its last use, and then used again."""

    def __init__(self, graph: un.Graph, backend: str, ownership: Ownership) -> None:
        self.globals: dict[str, Any] = {"asarray": np.asarray, "copy": writable_copy}
        self.nodes: list[Node] = []
        self._backend = backend
        self._global_names: dict[int, str] = {}
        self._names = {spec.name: f"x{index}" for index, spec in enumerate(graph.inputs)}
        self._spare: list[str] = []
        self._variable_count = 0

        lines = [f"def program({', '.join(self._names.values())}):"]
        last_uses = graph.last_uses()
        plan = plan_buffers(graph, last_uses, ownership)
        for node, finished, step in zip(graph.nodes, last_uses, plan.steps, strict=True):
            if node.is_constant:
                self._names[node.outputs[0].name] = self._global("c", node.attrs["value"])
            else:
                lines.append(f"    {self._statement(node, finished, step)}")
                self.nodes.append(node)
        outputs = "".join(f"{x}, " for x in self._expressions(graph.outputs, plan.copied))
        self.source = "\n".join([*lines, f"    return ({outputs})"])

    def _expressions(self, specs: Sequence[ValueSpec], copied: Positions) -> list[str]:
        names = [self._names[spec.name] for spec in specs]
        return [f"copy({name})" if i in copied else name for i, name in enumerate(names)]

    def _statement(self, node: Node, finished: list[str], step: Step) -> str:
        arguments, overwritten = self._expressions(node.inputs, step.copied), step.overwrites
        if overwritten:
            buffers = [self._names.get(overwritten.get(x.name, ""), "None") for x in node.outputs]
            listed = ", ".join(buffers)
            arguments.append(f"out=[{listed}]" if node.op == FUSED else f"out={listed}")
        function = self._global("k", self._kernel(node, step))
        call = f"{function}({', '.join(arguments)})"
        if has_kernel(node.op) and not all(spec.shape for spec in node.outputs):  # NumPy's scalars
            call = f"asarray({call})" if len(node.outputs) == 1 else f"map(asarray, {call})"

        released = self._release(finished)
        targets = [self._variable(spec.name) for spec in node.outputs]
        cleared = [name for name in released if name not in targets] + self._release(finished)
        names = ", ".join(targets)
        statement = f"[{names}] = {call}" if _gives_tuple(node.op) else f"{names} = {call}"
        return f"{statement}; del {', '.join(cleared)}" if cleared else statement

    def _kernel(self, node: Node, step: Step) -> Any:
        if node.op == FUSED:
            return Blocked(node)
        if node.op in KERNEL_MAKERS:

            def compiled(graph: un.Graph, may_write: bool = True) -> Program:
                return Program(graph, self._backend, step.handed if may_write else Ownership())

            return KERNEL_MAKERS[node.op](compiled, **node.attrs)
        kernel = _OWN_KERNELS.get(node.op) or host_backend().kernel_for(node.op, self._backend)
        return partial(kernel, **node.attrs) if node.attrs else kernel

    def _release(self, values: list[str]) -> list[str]:
        """Make spare the variables that hold any of `values`, and return them."""
        held = [value for value in values if self._names.get(value, "").startswith("v")]
        variables = [self._names.pop(value) for value in held]
        self._spare += variables
        return variables

    def _variable(self, value: str) -> str:
        if not self._spare:
            self._spare.append(f"v{self._variable_count}")
            self._variable_count += 1
        self._names[value] = self._spare.pop()
        return self._names[value]

    def _global(self, prefix: str, value: Any) -> str:
        name = self._global_names.setdefault(id(value), f"{prefix}{len(self._global_names)}")
        self.globals[name] = value
        return name
