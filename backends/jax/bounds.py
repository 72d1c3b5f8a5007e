"""Following the ranges of integers, to drop the checks that cannot fail and the slow remainders."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from operator import add, floordiv, mul, neg, sub
from typing import Any

import numpy as np

import unified as un
from unified.extend import Node, Rewriter, ValueSpec, rewrite

from .._shared.indices import makers_in

Range = tuple[int, int]  # the least and the greatest value

# Each is monotonic in each operand, so it is extreme where they are.
_MONOTONIC: dict[str, Any] = {
    "add": add, "subtract": sub, "multiply": mul, "negative": neg, "maximum": max, "minimum": min,
}  # fmt: skip
# The inputs among whose elements an op chooses.
_CHOOSING = {
    **dict.fromkeys(
        ("astype", "broadcast_to", "flip", "gather", "permute_dims", "reshape", "slice"), slice(1)
    ),
    "concat": slice(None),
    "where": slice(1, 3),
}
_POSITIONS = ("argmax", "argmin", "argsort", "top_indices")


def with_known_ranges(graph: un.Graph, given: Mapping[str, Range] | None = None) -> un.Graph:
    """Return a lowered graph with the same values and errors. `given` has its inputs' ranges."""
    if not any(node.op in ("check_range", "remainder") for node in graph.all_nodes()):
        return graph
    return rewrite(graph, _Ranges(given or {}))


class _Ranges:
    """A rule for one `rewrite`."""

    def __init__(self, given: Mapping[str, Range]) -> None:
        self._known = dict(given)
        self._rewritten: set[str] = set()

    def __call__(self, rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
        if node.runs_subgraphs:
            return None if node.name in self._rewritten else self._inside(rewriter, node)
        if len(node.outputs) != 1 or not _has_range(result := node.outputs[0]):
            return None
        found, simpler = self._of_result(node), self._simpler(rewriter, node)
        least, most = _of_dtype(result)
        if found is not None and least <= found[0] <= found[1] <= most:  # or it may wrap around
            least, most = self._of(value := simpler or result)
            self._known[value.name] = max(least, found[0]), min(most, found[1])
        return None if simpler is None else [simpler]

    def _of(self, spec: ValueSpec) -> Range:
        return self._known.get(spec.name) or _of_dtype(spec)

    def _of_result(self, node: Node) -> Range | None:
        op, attrs = node.op, node.attrs
        if node.is_constant:
            return int(attrs["value"].min()), int(attrs["value"].max())
        if op in _POSITIONS:
            return 0, node.inputs[0].shape[attrs["axis"]] - 1
        if not all(map(_has_range, node.inputs)):
            return None
        ranges = list(map(self._of, node.inputs))
        if op == "check_range":  # its result is clamped, also where it fails
            low, high = attrs["low"], attrs["high"] - 1
            return min(max(ranges[0][0], low), high), max(min(ranges[0][1], high), low)
        if op in _CHOOSING:
            ends = [end for pair in ranges[_CHOOSING[op]] for end in pair]
        elif op in _MONOTONIC:
            ends = [_MONOTONIC[op](*corner) for corner in product(*ranges)]
        elif op == "floor_divide" and ranges[1][0] > 0:
            ends = [floordiv(*corner) for corner in product(*ranges)]
        elif op == "remainder" and ranges[1][0] > 0:
            ends = [0, ranges[1][1] - 1]
        else:
            return None
        return min(ends), max(ends)

    def _simpler(self, rewriter: Rewriter, node: Node) -> ValueSpec | None:
        if node.op not in ("check_range", "remainder"):
            return None
        x = node.inputs[0]
        least, most = self._of(x)
        if node.op == "check_range":
            return x if node.attrs["low"] <= least and most < node.attrs["high"] else None
        size = node.inputs[1]
        limit = self._of(size)[0]
        if x.shape != node.outputs[0].shape or not -limit <= least <= most < limit:
            return None
        if least >= 0:
            return x
        # An index that counts from the end. A processor divides integers one at a time.
        is_negative = rewriter.make(node, "less", x, rewriter.constant(node, np.zeros((), x.dtype)))
        return rewriter.make(node, "where", is_negative, rewriter.make(node, "add", x, size), x)

    def _inside(self, rewriter: Rewriter, node: Node) -> Sequence[ValueSpec]:
        inner = {
            key: with_known_ranges(graph, self._of_inputs(node, graph))
            for key, graph in node.subgraphs().items()
        }
        self._rewritten.add(node.name)
        return rewriter.add(node._replace(attrs={**node.attrs, **inner}))

    def _of_inputs(self, node: Node, graph: un.Graph) -> dict[str, Range]:
        """What a loop does not carry keeps its range inside, as do the operands of a branch."""
        pairs = list(zip(node.inputs[node.op == "cond" :], graph.inputs, strict=True))
        carried = 0 if node.op == "cond" else node.attrs.get("carried", len(node.outputs))
        found = {inner.name: self._of(x) for x, inner in pairs[carried:] if _has_range(x)}
        for (first, inner), step in zip(pairs, _steps(node), strict=False):
            if step is not None:
                reach, (least, most) = step * max(node.attrs["length"] - 1, 0), self._of(first)
                least, most = least + min(reach, 0), most + max(reach, 0)
                if _of_dtype(inner)[0] <= least and most <= _of_dtype(inner)[1]:
                    found[inner.name] = least, most
        return found


def _steps(loop: Node) -> list[int | None]:
    """Return what a `scan` adds to each part of its state at each step, if that is a counter."""
    if loop.op != "scan":
        return []
    body = loop.attrs["body"]
    maker = makers_in(body)

    def step(before: ValueSpec, after: ValueSpec) -> int | None:
        node = maker(after) if _has_range(after) else None
        if node is None or node.op not in ("add", "subtract") or node.inputs[0].name != before.name:
            return None
        other = maker(node.inputs[1])
        if other is None or not other.is_constant or other.attrs["value"].size != 1:
            return None
        return int(other.attrs["value"].item()) * (1 if node.op == "add" else -1)

    return list(map(step, body.inputs, body.outputs[: loop.attrs["carried"]]))


def _has_range(spec: ValueSpec) -> bool:
    return spec.dtype.kind in "biu" and prod(spec.shape) > 0


def _of_dtype(spec: ValueSpec) -> Range:
    if spec.dtype.kind == "b":
        return 0, 1
    info = np.iinfo(spec.dtype)
    return int(info.min), int(info.max)
