"""What is known about a tensor: its values, or else how it was computed."""

from collections.abc import Hashable

from unified._control.branches import is_known
from unified._graph.edits import computing
from unified._graph.passes.pruning import pruned
from unified._graph.trace import Trace, Tracer
from unified._interface.dtypes import Array
from unified._interface.host import host_backend
from unified._interface.spec import ValueSpec
from unified._interface.stack import active_stack, root_stack
from unified._support.caching import exact_key
from unified._tensor.access import is_followed, present_handle, read
from unified._tensor.tensor import Tensor, box

_RECIPE_DEPTH = 6
_MAX_COMPARED_ELEMENTS = 64


def snapshot(tensor: Tensor) -> Tensor:
    """Return a tensor with the present value of another, which updates of that do not reach."""
    return box(read(tensor, active_stack()))


def is_plain(tensor: Tensor) -> bool:
    """Tell whether a tensor has values, and no derivative would be lost by using only those."""
    return is_known(tensor) and not is_followed(tensor)


def found_values(tensor: Tensor, *, may_cut: bool = False) -> Array | None:
    """Return the values of a tensor if there is a way to, and unless a tape follows it.

    A traced tensor has them if it depends on constants alone, as the counter of a rolled loop does.
    """
    if is_known(tensor):
        return present_handle(tensor).numpy() if may_cut or not is_followed(tensor) else None
    handle = tensor._handle
    if type(handle) is not Tracer or not handle.context.is_open:
        return None
    if not may_cut and tensor.dtype.kind not in "biu" and _may_be_followed(tensor):
        return None
    graph = pruned(computing([handle.spec], handle.context.nodes, ()))
    read_names = {x.name for node in graph.nodes for x in node.inputs} | {handle.spec.name}
    if graph.has_effects or any(x.name in read_names for x in graph.inputs):
        return None
    host = root_stack(host_backend())
    return host.call(host.run_graph, graph.replace(inputs=()), [])[0].numpy()


def _may_be_followed(tensor: Tensor) -> bool:
    stack = active_stack()
    if tensor._handle.context is not stack.builder:
        return True
    while stack.wrapper is not None and not stack.wrapper._follows(tensor, tensor._handle):
        stack = stack.below
    return stack.wrapper is not None


def recipe(tensor: Tensor) -> Hashable:
    """Return a key that is equal for tensors that the same ops made from the same values."""
    handle = tensor._handle
    if type(handle) is Tracer and handle.context.is_open:
        return handle.context, _recipe(handle.context, handle.spec, _RECIPE_DEPTH)
    return handle


def _recipe(trace: Trace, spec: ValueSpec, depth: int) -> Hashable:
    node = trace.maker(spec)
    if node is None or not depth or len(node.outputs) > 1 or node.has_effects:
        return spec.name
    if node.is_constant:
        value = node.attrs["value"]
        is_small = value.size <= _MAX_COMPARED_ELEMENTS
        return (value.dtype, value.shape, value.tobytes()) if is_small else spec.name
    if node.subgraphs():
        return spec.name
    inputs = [_recipe(trace, x, depth - 1) for x in node.inputs]
    return node.op, exact_key(dict(node.attrs)), *inputs
