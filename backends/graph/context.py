"""The three classes of the interface, with values that are computed when they are read."""

from __future__ import annotations

from typing import Any, ClassVar

import unified as un
from unified._interface.context import Executable, Handles
from unified._interface.definitions import DEFINITIONS, Result, definition_of, portable_operation
from unified._interface.dtypes import Array
from unified._interface.frames import root_frame
from unified._primitives.checks import CHECK_RANGE
from unified._primitives.markers import ASSIGN
from unified._tensor.conversion import host_array

from .kernels import kernel_for
from .lazy import LazyNode, evaluate
from .program import Program


class GraphHandle(un.TensorHandle):
    """One output of a node."""

    __slots__ = ("shape", "dtype", "context", "node", "index")

    def __init__(self, context: un.Context, node: LazyNode, index: int, result: Result) -> None:
        self.shape, self.dtype = result
        self.context, self.node, self.index = context, node, index

    @property
    def native(self) -> Array:
        """The value as a NumPy array. Reading it runs the nodes that it needs."""
        return evaluate(self.node)[self.index]

    def numpy(self) -> Array:
        view = self.native.view()
        view.flags.writeable = False
        return view

    def _alias(self) -> GraphHandle:
        return GraphHandle(self.context, self.node, self.index, (self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"<GraphHandle {self.node.name}:{self.index}>"


class GraphOperation(un.Operation):
    """Makes a node. Shapes and dtypes are checked now, and the kernel runs later."""

    __slots__ = ("name", "_context")

    def __init__(self, context: GraphContext, name: str) -> None:
        self.name = name
        self._context = context

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        context, name = self._context, self.name
        results = DEFINITIONS[name]._results(inputs, attrs)
        handles = [x if type(x) is GraphHandle else root_frame(context).adopt(x) for x in inputs]
        operands = [(x.node, x.index) for x in handles]  # type: ignore[attr-defined]
        node = LazyNode.pending(name, kernel_for(name, context.name), operands, attrs)
        return tuple([GraphHandle(context, node, i, result) for i, result in enumerate(results)])


class _Assignment(un.Operation):
    """Computes a variable's new value at once, so that a kernel that fails leaves the old one."""

    name = ASSIGN.name

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        inputs[0].numpy()
        return (inputs[0]._alias(),)


class GraphContext(un.Context):
    """The backend whose ops become nodes."""

    name = "graph"
    _built_in: ClassVar[bool] = True

    def operation(self, name: str) -> un.Operation:
        if name == ASSIGN.name:
            return _Assignment()
        # A bad index must raise at the call, so a check reads its input. A marker needs no node.
        if name == CHECK_RANGE.name or definition_of(name, self.name).is_marker:
            return portable_operation(self, name)
        kernel_for(name, self.name)  # a custom op that has none fails here
        return GraphOperation(self, name)

    def handle(self, array: Array, device: un.Device | None = None) -> GraphHandle:
        return self._take(host_array("handle", array))

    def _take(self, array: Array) -> GraphHandle:
        return GraphHandle(self, LazyNode.constant(array), 0, (array.shape, array.dtype))

    def compile(self, graph: un.Graph) -> Executable:
        program = self.program(graph, self.name)
        return lambda *inputs: tuple(map(self._take, program(*[x.native for x in inputs])))

    def program(self, graph: un.Graph, backend: str) -> Program:
        """Return `graph` as a function on NumPy arrays, with the custom kernels of `backend`."""
        key = (Program, backend)
        program: Program = graph._derived.get(key) or graph._derived.put(
            key, Program(graph, backend)
        )
        return program
