"""Getting XLA to update the large arrays of a loop in place."""

from collections.abc import Callable, Sequence
from math import prod

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

import unified as un
from unified.extend import Node, ValueSpec, get_definition

from .._shared.indices import Maker, makers_in
from .._shared.passes import UPDATES, updated_by
from .compiling import is_for_cpu

# A smaller array is as quick to copy as it is to order its reads.
_MIN_BYTES_TO_ORDER = 1 << 12
_MIN_RATIO_TO_ORDER = 4
_MAX_SEARCHED = 64  # nodes

# The annotation of a node whose result is to be computed once, into memory.
STORED = ("stored", "on")


def nodes_to_order(graph: un.Graph) -> dict[str, list[ValueSpec]]:
    """Return, by name, the nodes whose results go through `in_order`, and the inputs that go along.

    These are the reads of a part of an array that is updated later, along with that array. And they
    are the updates of which a part is read, since XLA would compute that part from the old array.
    """
    found: dict[str, list[ValueSpec]] = {}
    updated, partly_read = set[str](), set[str]()
    for node in reversed(graph.nodes):
        size = sum(prod(spec.shape) for spec in node.outputs)
        large = [x for x in node.inputs if _bytes(x) >= _MIN_BYTES_TO_ORDER]
        read = [x for x in large if 0 < size * _MIN_RATIO_TO_ORDER <= prod(x.shape)]
        if node.runs_subgraphs:  # it may read one array, and give another that is as large
            read = [x for x in large if x in read or x not in updated_by(node)]
        along = [x for x in read if x.name in updated]
        if along or (node.op in UPDATES and node.outputs[0].name in partly_read):
            found[node.name] = along
        partly_read.update(x.name for x in read)
        updated.update(x.name for x in updated_by(node))
    return found


def values_to_store(graph: un.Graph) -> set[str]:
    """Return the names of the large values of a loop's body that XLA must not fuse into a reader.

    Some are windows that are made from shifted parts of their own target. XLA would compute them in
    the kernel of the update, and for that copy each part and the target. The others are joined
    along their last axis. A CPU would choose among the parts for each element, in each reader.
    """
    maker, found = makers_in(graph), set[str]()
    for node in graph.nodes:
        if node.op == "concat" and is_for_cpu.get():
            (result,) = node.outputs
            if (
                node.attrs["axis"] == len(result.shape) - 1
                and _bytes(result) >= _MIN_BYTES_TO_ORDER
            ):
                found.add(result.name)
        elif node.op == "update_slice" and _bytes(node.inputs[1]) >= _MIN_BYTES_TO_ORDER:
            target, values = node.inputs
            reads = [x for x in _fused_into(maker, values) if x.op == "slice"]
            if any(x.inputs[0].name == target.name and x.attrs != node.attrs for x in reads):
                found.add(values.name)
    return found


def _fused_into(maker: Maker, spec: ValueSpec) -> list[Node]:
    """Return the nearest of the elementwise nodes that lead to a value, and the nodes they read."""
    found, waiting = dict[str, Node](), [spec]
    while waiting and len(found) < _MAX_SEARCHED:
        node = maker(waiting.pop(0))
        if node is not None and not node.is_constant and node.name not in found:
            found[node.name] = node
            waiting += node.inputs if get_definition(node.op).is_elementwise else ()
    return list(found.values())


def updated_in_branches(branches: Sequence[un.Graph]) -> dict[int, int]:
    """Return the large outputs of a `cond` that are inputs with a part changed, by position."""
    found: dict[int, int] = {}
    for branch in branches:
        maker = makers_in(branch)
        inputs = {spec.name: position for position, spec in enumerate(branch.inputs)}
        for position, spec in enumerate(branch.outputs):
            source = _before_updates(maker, spec) if _bytes(spec) >= _MIN_BYTES_TO_ORDER else spec
            if source is not spec and source.name in inputs:
                found.setdefault(position, inputs[source.name])
    return found


def _before_updates(maker: Maker, spec: ValueSpec) -> ValueSpec:
    while (node := maker(spec)) is not None:
        position = [x.name for x in node.outputs].index(spec.name)
        if node.op == "cond":
            source = updated_in_branches(list(node.subgraphs().values())).get(position)
            if source is None:
                break
            spec = node.inputs[1 + source]
        elif node.op in (*UPDATES, "while_loop") or position < node.attrs.get("carried", 0):
            spec = node.inputs[position]
        else:
            break
    return spec


def _bytes(spec: ValueSpec) -> int:
    return int(prod(spec.shape) * spec.dtype.itemsize)


def in_order(arrays: Sequence[jax.Array]) -> Sequence[jax.Array]:
    """Return the same arrays, all of which are computed before any of them is used.

    Left alone, XLA moves a read to where its result is used. If that is after an update of the
    array, it copies the whole array to keep the old value.
    """
    if not is_for_cpu.get():
        ordered: Sequence[jax.Array] = lax.optimization_barrier(arrays)
        return ordered
    return as_call(lambda: arrays)  # a CPU drops barriers too early


def as_call(emit: Callable[[], Sequence[jax.Array]], **attributes: str) -> Sequence[jax.Array]:
    """Emit some ops as a call that XLA does not inline."""
    # The attributes go to what makes the outputs. JAX would let one that is an input skip the call.
    call = jax.jit(lambda: [jnp.copy(x) for x in emit()])
    outputs: Sequence[jax.Array] = set_xla_metadata(call(), inlineable="false", **attributes)
    return outputs
