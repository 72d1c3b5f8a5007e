"""The three classes of the interface, with values that are computed when they are read."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ClassVar

import unified as un
from unified._graph.manual import ManualTrace, finalized
from unified.extend import (
    adopt,
    as_device,
    fallback_operation,
    get_definition,
    host_array,
    host_backend,
    next_serial_number,
    size_names,
)

from .._shared.types import Array, Executable, Handles, Result
from .lazy import LazyNode, evaluate

if TYPE_CHECKING:
    from .compiler import Stages

_host = host_backend()
_sketch: ContextVar[ManualTrace | None] = ContextVar("unified.sketch", default=None)


class GraphHandle(un.TensorHandle):
    """One output of a node."""

    __slots__ = ("shape", "dtype", "context", "node", "index")

    def __init__(self, context: un.Context, node: LazyNode, index: int, result: Result) -> None:
        self.shape, self.dtype = result
        self.context, self.node, self.index = context, node, index

    @property
    def native(self) -> Array:
        """The value as a NumPy array. Reading it runs the nodes that it needs."""
        node = self.node
        return (node.results or evaluate(node))[self.index]

    def numpy(self) -> Array:
        view = self.native.view()
        view.setflags(write=False)
        return view

    def new_alias(self) -> GraphHandle:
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
        definition = get_definition(name)
        if definition.has_effects:
            return fallback_operation(context, name).execute(*inputs, **attrs)
        results = definition.output_types(inputs, attrs)
        handles = [x if type(x) is GraphHandle else adopt(context, x) for x in inputs]
        operands = [(x.node, x.index) for x in handles]  # type: ignore[attr-defined]
        node = LazyNode.pending(name, _host.kernel_for(name, context.name), operands, attrs)
        return tuple([GraphHandle(context, node, i, result) for i, result in enumerate(results)])


class _Assignment(un.Operation):
    """Computes a variable's new value at once, so that a kernel that fails leaves the old one."""

    name = "assign"

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        inputs[0].numpy()
        return (inputs[0].new_alias(),)


class _Routed(un.Operation):
    """Gives an op to the graph that is being built by hand, if it has no value without that."""

    __slots__ = ("name", "_own")

    def __init__(self, own: un.Operation) -> None:
        self.name = own.name
        self._own = own

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        sketch = _sketch.get()
        if sketch is not None and sketch.is_open:
            is_symbolic = any(x.context is sketch for x in inputs) or size_names(attrs)
            if is_symbolic:
                return sketch.operation(self.name).execute(*inputs, **attrs)
        return self._own.execute(*inputs, **attrs)


class GraphContext(un.Context):
    """The backend whose ops become nodes."""

    name = "graph"
    is_trusted: ClassVar[bool] = True
    compiles_named_sizes: ClassVar[bool] = True

    def operation(self, name: str) -> un.Operation:
        try:
            definition = get_definition(name)
        except un.UnsupportedOpError:  # it may be a graph of `self.functions`
            return fallback_operation(self, name)
        if name == "assign":
            return _Assignment()
        # A bad index must raise at the call, so a check reads its input. A marker needs no node.
        if name == "check_range" or definition.is_marker or definition.runs_subgraphs:
            return _Routed(fallback_operation(self, name))
        _host.kernel_for(name, self.name)  # a custom op that has none fails here
        return _Routed(GraphOperation(self, name))

    def finalize(self, inputs: Any, outputs: Any, name: str = "graph") -> un.Graph:
        """Return the graph from a list of placeholders to a tree of outputs, and end it."""
        return finalized(self, inputs, outputs, name)

    @property
    def _sketch(self) -> ManualTrace | None:
        sketch = _sketch.get()
        return sketch if sketch is not None and sketch.is_open else None

    def _start_sketch(self) -> ManualTrace | None:
        if self._sketch is None:
            _sketch.set(ManualTrace(self))
        return self._sketch

    def _leave(self) -> None:
        if self._sketch is not None:
            self._sketch.is_open = False
        _sketch.set(None)

    def handle(self, array: Array, device: un.Device | None = None) -> GraphHandle:
        if device is not None:
            as_device("handle", device, self)
        return self.take_array(host_array("handle", array))

    def take_array(self, array: Array) -> GraphHandle:
        handle = object.__new__(GraphHandle)  # the constructor takes three times as long
        handle.shape, handle.dtype, handle.serial_number = (
            array.shape,
            array.dtype,
            next_serial_number(),
        )
        handle.context, handle.node, handle.index = self, LazyNode.constant(array), 0
        return handle

    def compile(self, graph: un.Graph) -> Executable:
        from .compiler import Compiled  # LLVM loads on first use

        run, take = Compiled(graph), self.take_array
        return lambda *inputs: tuple(map(take, run([x.native for x in inputs])))

    def stages(self, graph: un.Graph) -> Stages:
        """Return what the compiler makes of a graph, as text: `graph`, `loops` and `llvm`."""
        from .compiler import stages

        if not isinstance(graph, un.Graph):
            raise un.DTypeError(f"stages: expected a Graph from make_graph; got {graph!r:.60}.")
        return stages(graph)
