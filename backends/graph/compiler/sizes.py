"""Which sizes machine code serves: positive ones that fit each op, and that could be allocated."""

from collections.abc import Hashable, Mapping
from math import prod
from typing import Any

from unified import Dim, Graph, UnifiedError
from unified.extend import Node, ValueSpec, attrs_key, get_definition, size_names, substitute_sizes

from ..._shared.types import Size

# A loop over a larger value would take hours, where NumPy raises a MemoryError at once.
MAX_VALUE_BYTES = 1 << 40
INT64 = range(-(2**63), 2**63)


class Numbers(dict[Size, int]):
    """The number that each size stands for in one call. It is worked out on first use."""

    def __init__(self, names: Mapping[str, Size]) -> None:
        self.names = names

    def __missing__(self, size: Size) -> int:
        number = self[size] = substitute_sizes(size, self.names)
        return int(number)

    def of(self, sizes: tuple[Size, ...]) -> tuple[int, ...]:
        return tuple([self[size] for size in sizes])


class Conditions:
    """What some graphs ask of their sizes, without repeats: a deep model has few of them."""

    def __init__(self, *graphs: Graph) -> None:
        self._values: set[tuple[tuple[Size, ...], int]] = set()  # shapes, with an element's bytes
        self._positive: set[Size] = set()
        self._scalars: set[Size] = set()  # that become int64 values
        self._nodes: dict[Hashable, Node] = {}
        for graph in graphs:
            self._values.update((x.shape, x.dtype.itemsize) for x in graph.inputs)
            for node in graph.all_nodes():
                self._values.update((x.shape, x.dtype.itemsize) for x in node.outputs)
                if not node.is_constant:
                    self._note(node)
        self._positive.update(n for shape, _ in self._values for n in shape if type(n) is Dim)

    def hold(self, numbers: Numbers) -> bool:
        """Tell whether the code is right for some sizes. It never raises."""
        try:
            if any(numbers[size] < 1 for size in self._positive):
                return False
            if any(prod(numbers.of(x)) * width >= MAX_VALUE_BYTES for x, width in self._values):
                return False
            if any(numbers[size] not in INT64 for size in self._scalars):
                return False
            return all(_fits(node, numbers) for node in self._nodes.values())
        except UnifiedError:
            return False

    def _note(self, node: Node) -> None:
        op = get_definition(node.op)
        self._scalars.update(x for x in node.attrs.values() if type(x) is Dim)
        if op.runs_subgraphs:
            self._positive.update(x for x in node.attrs.values() if type(x) is Dim)
        elif node.op == "check_size":
            self._positive.add(node.attrs["size"] + 1)
        elif not op.fits_any_size and (size_names(node.attrs) or _has_named_input(node)):
            inputs = [(spec.shape, spec.dtype) for spec in node.inputs]
            self._nodes[node.op, attrs_key(node.attrs), *inputs] = node


def _has_named_input(node: Node) -> bool:
    return any(type(size) is Dim for spec in node.inputs for size in spec.shape)


def _fits(node: Node, numbers: Numbers) -> bool:
    inputs = [ValueSpec(numbers.of(spec.shape), spec.dtype, spec.name) for spec in node.inputs]
    attrs: dict[str, Any] = {
        key: substitute_sizes(x, numbers.names) for key, x in node.attrs.items()
    }
    expected = [(numbers.of(spec.shape), spec.dtype) for spec in node.outputs]
    return list(get_definition(node.op).output_types(inputs, attrs)) == expected
