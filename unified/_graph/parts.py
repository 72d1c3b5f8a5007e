"""Finding where a graph touches only small parts of its large inputs."""

from math import prod
from typing import NamedTuple

from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import Graph, Node
from unified._interface.spec import Shaped, ValueSpec
from unified._primitives.indexing import GATHER, SLICE
from unified._primitives.markers import IDENTITY

_MIN_LARGE_BYTES = 1 << 9
_SMALL_SHARE = 4  # a small value has at most a quarter of the bytes of the large one
_GUESS_FOR_NAMED_SIZE = 256


def size_in_bytes(x: Shaped) -> int:
    """Return the size of a value, with a guess for each named size."""
    return prod(n if type(n) is int else _GUESS_FOR_NAMED_SIZE for n in x.shape) * x.dtype.itemsize


def is_small_beside(size: int, x: Shaped) -> bool:
    """Tell whether `x` is large, and a number of bytes is a small part of it."""
    return max(size * _SMALL_SHARE, _MIN_LARGE_BYTES) <= size_in_bytes(x)


def small_results(graph: Graph, count: int) -> list[ValueSpec]:
    """Return the small values that an op computes directly from a large one, as a slice does.

    Only the first `count` inputs, and the large values computed from them, are considered.
    """
    sizes = {x.name: size_in_bytes(x) for x in graph.inputs[:count]}
    large, found = {name: n for name, n in sizes.items() if n >= _MIN_LARGE_BYTES}, []
    for node in graph.nodes:
        size = max([large.get(x.name, 0) for x in node.inputs], default=0)
        for spec in node.outputs if size else ():
            if size_in_bytes(spec) * _SMALL_SHARE <= size:
                found.append(spec)
            else:
                large[spec.name] = size_in_bytes(spec)
    return found


class Writes(NamedTuple):
    """How an output comes from the input at the position `source`."""

    source: int
    # The nodes that write parts of it, by name, each with the position of that among its outputs.
    writes: dict[str, int]
    # The names of the array after each write, the last one first, and then before all of them.
    versions: list[list[str]]


def writes_before(graph: Graph, output: int) -> Writes | None:
    """Return how a large output is made, if it is an input of which small parts are written.

    The writes may be in branches and in scans.
    """
    x, writes = graph.outputs[output], dict[str, int]()
    versions = [[x.name]]
    if not is_small_beside(0, x):
        return None
    for node in reversed(graph.nodes):
        if x.name in (names := [spec.name for spec in node.outputs]):
            position = names.index(x.name)
            if (before := _before(node, position)) is None:
                return None
            if node.op != IDENTITY.name:
                writes[node.name] = position
                versions.append([])
            x = before
            versions[-1].append(x.name)
    return Writes([spec.name for spec in graph.inputs].index(x.name), writes, versions)


def _before(node: Node, output: int) -> ValueSpec | None:
    """Return the input that an output is, but for small parts."""
    if node.op in ("cond", "scan"):
        found = [writes_before(graph, output) for graph in node.subgraphs().values()]
        sources = [x.source for x in found if x is not None]
        if node.op == "scan":
            is_carried = sources == [output] and output < node.attrs["carried"]
            return node.inputs[output] if is_carried else None
        inputs = [node.inputs[1 + source] for source in sources]
        return inputs[0] if len(inputs) == 2 and inputs[0].name == inputs[1].name else None
    is_write = not node.is_constant and DEFINITIONS[node.op].updates_first
    is_small = is_write and is_small_beside(size_in_bytes(node.inputs[1]), node.inputs[0])
    return node.inputs[0] if is_small or node.op == IDENTITY.name else None


class Accesses(NamedTuple):
    """The nodes that read and write parts of an input, by name; and the outputs that it becomes."""

    reads: set[str]
    writes: set[str]
    outputs: list[int]


def accesses(graph: Graph, position: int) -> Accesses | None:
    """Return how a graph uses a large input, if it only reads and writes small parts of it."""
    size, versions = size_in_bytes(graph.inputs[position]), {graph.inputs[position].name}
    reads, writes = set[str](), set[str]()
    if size < _MIN_LARGE_BYTES:
        return None
    for node in graph.nodes:
        if versions.isdisjoint(x.name for x in node.inputs):
            continue
        is_read, is_write = node.op in (GATHER.name, SLICE.name), DEFINITIONS[node.op].updates_first
        if node.op != IDENTITY.name:
            is_alone = versions.isdisjoint(x.name for x in node.inputs[1:])
            if not is_alone or not (is_read or is_write):
                return None
            if size_in_bytes(node.outputs[0] if is_read else node.inputs[1]) * _SMALL_SHARE > size:
                return None
            (reads if is_read else writes).add(node.name)
        if not is_read:
            versions.add(node.outputs[0].name)
    return Accesses(reads, writes, [i for i, x in enumerate(graph.outputs) if x.name in versions])
