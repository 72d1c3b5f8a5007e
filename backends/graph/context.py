"""The three classes of the interface, with values that are computed when they are read."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar

import unified as un
from unified import extend
from unified.extend import (
    adopt,
    as_device,
    fallback_operation,
    get_definition,
    host_array,
    host_backend,
    is_sole_holder,
    may_consume,
    next_serial_number,
)

from .._shared.kernels import owns_memory
from .._shared.types import Array, Executable, Handles, Result
from .lazy import LazyNode, constant, evaluate

if TYPE_CHECKING:
    from .compiler import Stages

_host = host_backend()
_MIN_LARGE_BYTES = 1 << 15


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
        view.setflags(False)  # type: ignore[call-arg]  # the keyword `write` is slow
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
        for x in inputs:
            if x.context is not context and x.context.name == context.name:  # from a placeholder
                return x.context.operation(name).execute(*inputs, **attrs)
        results = definition.output_types(inputs, attrs)
        handles: list[Any] = [x if type(x) is GraphHandle else adopt(context, x) for x in inputs]
        is_in_place = definition.updates_first and _is_consumable(handles[0], handles[1:])
        if is_in_place:
            attrs["out"] = handles[0].native
        operands = [(x.node, x.index) for x in handles]
        node = LazyNode.pending(name, _host.kernel_for(name, context.name), operands, attrs)
        if is_in_place or (name in ("slice", "gather") and _is_small_part(results[0], handles[0])):
            evaluate(node)
        return tuple([GraphHandle(context, node, i, result) for i, result in enumerate(results)])


def _is_consumable(x: GraphHandle, others: Sequence[GraphHandle]) -> bool:
    """Tell whether no other handle, waiting node or view can see the array of an update's input."""
    if not may_consume(x) or any(x is other for other in others):
        return False
    for handle in (*others, x):  # a node that has run lets go of its operands
        evaluate(handle.node)
    is_private = is_sole_holder(x, "node") and is_sole_holder(x.node.results, x.index)
    return is_private and owns_memory(x.native)


def _is_small_part(part: Result, x: GraphHandle) -> bool:
    """Such a part is read at once. Waiting, it would keep `x` from being updated in place."""
    size = prod(x.shape)
    return x.node.results is not None and size * x.dtype.itemsize >= max(
        _MIN_LARGE_BYTES, 16 * prod(part[0]) * x.dtype.itemsize
    )


class _Assignment(un.Operation):
    """Computes a variable's new value at once, so that a kernel that fails leaves the old one."""

    name = "assign"

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        inputs[0].numpy()
        return (inputs[0].new_alias(),)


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
            return fallback_operation(self, name)
        _host.kernel_for(name, self.name)  # a custom op that has none fails here
        return GraphOperation(self, name)

    def finalize(self, inputs: Any, outputs: Any, name: str = "graph") -> un.Graph:
        """Return the graph from a list of placeholders to a tree of outputs, and end it."""
        return extend.finalize(self, inputs, outputs, name)

    def handle(self, array: Array, device: un.Device | None = None) -> GraphHandle:
        if device is not None:
            as_device("handle", device, self)
        return self.take_array(host_array("handle", array))

    def take_array(self, array: Array) -> GraphHandle:
        handle = object.__new__(GraphHandle)  # the constructor takes three times as long
        handle.shape, handle.dtype = array.shape, array.dtype
        handle.serial_number = next_serial_number()
        handle.context, handle.node, handle.index = self, constant(array), 0
        return handle

    def compile(self, graph: un.Graph) -> Executable:
        from .compiler import Compiled  # LLVM loads on first use

        run, take = Compiled(graph).run, self.take_array

        def call(*inputs: Any) -> Handles:
            arrays = []
            for x in inputs:  # `native`, spelled out to save a call for each
                results = type(x) is GraphHandle and x.node.results
                arrays.append(results[x.index] if results else x.native)
            return tuple(map(take, run(arrays)))

        return call

    def stages(self, graph: un.Graph) -> Stages:
        """Return what the compiler makes of a graph, as text: `graph`, `loops` and `llvm`."""
        from .compiler import stages

        if not isinstance(graph, un.Graph):
            raise un.ArgumentError(f"stages: expected a Graph from make_graph; got {graph!r:.60}.")
        return stages(graph)
