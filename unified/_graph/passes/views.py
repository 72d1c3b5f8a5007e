"""Reading a small part of a view, as in `x.T[i]` or `x[0][i]`, from the array behind the view.

Otherwise a backend may make the whole view at each step of a loop, and a gradient always does.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np

from unified._graph.passes.rewriting import Rewriter, rewrite
from unified._interface.dtypes import int64
from unified._interface.graph import Graph, Node
from unified._interface.spec import ValueSpec

_VIEWS = ("permute_dims", "slice", "flip", "reshape")
_MIN_RATIO = 32  # an index for each element is several times slower than copying rows


def without_views(graph: Graph) -> Graph:
    """Return a graph in which no small read is of a view: the same graph, if there is none."""
    if not _has_reads_of_views(graph):
        return graph
    found: Graph = graph.cached("no views", lambda: rewrite(graph, _skip_view, in_subgraphs))
    return found


def in_subgraphs(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """A rule for `rewrite`, which applies `without_views` to the subgraphs of control flow."""
    graphs = node.subgraphs() if node.runs_subgraphs else {}
    changed = {key: new for key, x in graphs.items() if (new := without_views(x)) is not x}
    return rewriter.add(node._replace(attrs={**node.attrs, **changed})) if changed else None


def _has_reads_of_views(graph: Graph) -> bool:
    views = {x.outputs[0].name: x for x in graph.nodes if x.op in _VIEWS}
    return any(
        any(map(_has_reads_of_views, node.subgraphs().values()))
        if node.runs_subgraphs
        else _view_read_by(node, lambda x: views.get(x.name))
        for node in graph.nodes
    )


def _view_read_by(node: Node, maker: Callable[[ValueSpec], Node | None]) -> Node | None:
    view = maker(node.inputs[0]) if node.op in ("gather", "slice") else None
    if view is None or view.op not in _VIEWS:
        return None
    old, new, part = view.inputs[0].shape, view.outputs[0].shape, node.outputs[0].shape
    is_known = all(type(n) is int for n in (*old, *new, *part))
    return view if is_known and 0 < prod(part) * _MIN_RATIO <= prod(new) else None


def _skip_view(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Skip one view. The new read is offered to this rule again."""
    if (view := _view_read_by(node, rewriter.maker)) is None:
        return None
    old, new, part = view.inputs[0].shape, view.outputs[0].shape, node.outputs[0].shape
    # The last axes need no index, if the view leaves them alone and the read takes them whole.
    while min(len(old), len(new)) > 1 and len(new) >= len(node.inputs):
        axis = len(new) - 1
        is_moved = view.op == "permute_dims" and view.attrs["axes"][axis] != axis
        if is_moved or axis in view.attrs.get("axis", ()) or not old[-1] == new[-1] == part[-1]:
            break
        old, new, part = old[:-1], new[:-1], part[:-1]
    indices = _Indices(rewriter, node)
    behind = indices.behind(view, old, new, indices.of_each_axis(new))
    found, shape = indices.make("gather", view.inputs[0], *behind), node.outputs[0].shape
    return [found if found.shape == shape else indices.make("reshape", found, shape=shape)]


class _Indices:
    """Makes the new indices of a read."""

    def __init__(self, rewriter: Rewriter, read: Node) -> None:
        self.make, self._rewriter, self._read = partial(rewriter.make, read), rewriter, read

    def of_each_axis(self, shape: Sequence[Any]) -> list[ValueSpec]:
        """Return an index for each of the first axes of the view, which have this shape."""
        given, attrs = self._read.inputs[1:], self._read.attrs
        spans = [(0, n, 1) for n in shape[len(given) :]]
        if not given:
            spans = list(zip(attrs["start"], attrs["stop"], attrs["step"], strict=True))
        ranges = np.ix_(*[np.arange(*span) for span in spans[: len(shape)]])
        ones = (1,) * len(ranges)
        padded = [self.make("reshape", i, shape=i.shape + ones) if i.shape else i for i in given]
        return [*(padded if ones else given), *map(self._constant, ranges)]

    def behind(
        self, view: Node, old: Sequence[Any], new: Sequence[Any], indices: list[ValueSpec]
    ) -> list[ValueSpec]:
        """Return where some elements of a view are in its input."""
        if view.op == "permute_dims":
            return [indices[view.attrs["axes"].index(axis)] for axis in range(len(old))]
        if view.op == "slice":
            return list(map(self._scaled, indices, view.attrs["step"], view.attrs["start"]))
        if view.op == "flip":
            return [
                self._scaled(i, -1, old[axis] - 1) if axis in view.attrs["axis"] else i
                for axis, i in enumerate(indices)
            ]
        # If only axes of size 1 come or go, the indices can stay, and compilers still see a block.
        long = [(n, i) for n, i in zip(new, indices, strict=True) if n != 1 or prod(i.shape) != 1]
        if [n for n in old if n != 1] == [n for n, _ in long]:
            return [self._constant(0) if n == 1 else long.pop(0)[1] for n in old]
        terms = [self._scaled(i, prod(new[axis + 1 :]), 0) for axis, i in enumerate(indices)]
        flat = reduce(partial(self.make, "add"), terms)
        strides = [self._constant(prod(old[axis + 1 :])) for axis in range(len(old))]
        return [
            self.make("remainder", self.make("floor_divide", flat, stride), self._constant(n))
            for stride, n in zip(strides, old, strict=True)
        ]

    def _scaled(self, index: ValueSpec, factor: int, offset: int) -> ValueSpec:
        maker = self._rewriter.maker(index)
        if maker is not None and maker.is_constant:
            return self._constant(maker.attrs["value"] * factor + offset)
        index = index if factor == 1 else self.make("multiply", index, self._constant(factor))
        return self.make("add", index, self._constant(offset)) if offset else index

    def _constant(self, value: Any) -> ValueSpec:
        return self._rewriter.constant(self._read, np.array(value, int64))
