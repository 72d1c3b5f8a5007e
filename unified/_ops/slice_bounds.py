"""Finding the length of `x[i : i + 4]` when `i` has no value yet.

Shapes are fixed while a function is traced, so the two bounds must be a known distance apart. Each
bound is written as a sum of terms, such as `4 * i + 4`, by following the nodes that made it. The
distance is known if all the unknown terms cancel.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unified._interface.context import TensorHandle
from unified._interface.dim import Size
from unified._interface.dtypes import int64
from unified._interface.graph import Node
from unified._interface.spec import ValueSpec
from unified._primitives.sizes import SIZE
from unified._support.caching import exact_key
from unified._tensor.access import present_handle
from unified._tensor.tensor import Tensor

_MAX_DEPTH = 64  # an unrolled loop can put any number of nodes behind a bound
_SAME_VALUE = frozenset({"identity", "stop_gradient", "check_range", "astype"})
_SAME_ROWS = frozenset({"reshape", "broadcast_to"})  # vmap lines its batches up with these

# The factor of each unknown term. The key `None` has the constant term.
Terms: TypeAlias = dict[Hashable, Any]


class Distance(NamedTuple):
    """`stop - start`. Unless it `is_certain`, it must be checked when the values are there."""

    size: Size
    is_certain: bool


class _Traced(NamedTuple):
    trace: Any
    spec: ValueSpec


class _Rows(NamedTuple):
    """The values of a batch of an eager `vmap`."""

    handle: TensorHandle


def distance(start: Tensor, stop: Tensor) -> Distance | None:
    """Return how far apart two integer scalars are, or None if that depends on their values."""
    handles = [present_handle(start), present_handle(stop)]
    first, end = map(_value_of, handles)
    expansion = _Expansion(shared=_ancestors(first) & _ancestors(end))
    terms = _sum(expansion.terms(end), expansion.terms(first), -1)
    size = terms.pop(None, 0)
    if terms:
        between_rows = _same_in_all_rows(terms)
        return None if between_rows is None else Distance(size + between_rows, False)
    is_batched = any(hasattr(handle, "whole") for handle in handles)
    return Distance(size, expansion.is_certain and not is_batched)


def _value_of(handle: Any) -> Hashable:
    """Return what identifies a value. A batch of `vmap` goes by the tensor of all its rows."""
    is_batch = hasattr(handle, "whole")
    while hasattr(handle, "whole"):
        handle = handle.whole._handle
    if hasattr(handle, "spec"):
        return _Traced(handle.context, handle.spec)
    return _Rows(handle) if is_batch else handle.serial_number


def _origin(value: Hashable) -> tuple[Node | None, list[Hashable]]:
    """Return the node that makes a value, and its inputs.

    What a loop body or a branch closes over has no node, and one input: the value outside.
    """
    if type(value) is not _Traced or not value.trace.is_open:
        return None, []
    trace, spec = value
    node = trace.maker(spec)
    if node is not None:
        return node, [_Traced(trace, x) for x in node.inputs]
    captured, stand_ins = getattr(trace, "captured", []), getattr(trace, "stand_ins", [])
    for outer, inner in zip(captured[::-1], stand_ins[::-1], strict=False):
        if _value_of(inner._handle) == value:
            return None, [_value_of(outer._handle)]
    return None, []


def _is_integer(value: Hashable) -> bool:
    return type(value) is _Traced and value.spec.dtype.kind in "iu"


def _ancestors(value: Hashable) -> set[Hashable]:
    """Return a value, and the integers that it was lately made from."""
    found, newest = {value}, {value}
    for _ in range(_MAX_DEPTH):
        newest = {x for y in newest for x in _origin(y)[1] if _is_integer(x)} - found
        found |= newest
    return found


class _Expansion:
    """Writes values as sums of terms, going back no further than to the `shared` values."""

    def __init__(self, shared: set[Hashable]) -> None:
        # The sums are in whole numbers. They can differ from what runs, where a narrow dtype
        # overflows, or where a loop updates a tensor that it closes over.
        self.is_certain = True
        self._shared = shared
        self._known: dict[Hashable, Terms] = {}
        self._unknowns: dict[Hashable, object] = {}

    def terms(self, value: Hashable, depth: int = 0) -> Terms:
        if value not in self._known:
            self._known[value] = self._expanded(value, depth)
        return self._known[value]

    def _expanded(self, value: Any, depth: int) -> Terms:
        node, inputs = _origin(value)
        if node is not None and _is_integer(value) and not value.spec.shape:
            if node.is_constant:
                return {None: int(node.attrs["value"])}
            if node.op == SIZE.name:
                return {None: node.attrs["size"]}
        if not inputs or not _is_integer(value) or value in self._shared or depth == _MAX_DEPTH:
            return {value: 1}
        operands = [self.terms(x, depth + 1) for x in inputs]
        if node is None or node.op in _SAME_ROWS or value.spec.dtype != int64:
            self.is_certain = False
        if node is None:
            return operands[0]
        is_from_integers = all(map(_is_integer, inputs))
        terms = _linear(node.op, operands) if is_from_integers else None
        if terms is not None:
            return terms
        if node.has_effects or len(node.outputs) > 1:
            return {value: 1}
        # Such as the `i // 2` of `x[i // 2 : i // 2 + 4]`: two nodes, and one unknown.
        recipe = (node.op, exact_key(dict(node.attrs)), *[frozenset(x.items()) for x in operands])
        return {self._unknowns.setdefault(recipe, object()): 1}


def _linear(op: str, operands: list[Terms]) -> Terms | None:
    if op in _SAME_VALUE or op in _SAME_ROWS:
        return operands[0]
    if op in ("add", "subtract"):
        return _sum(operands[0], operands[1], 1 if op == "add" else -1)
    if op == "negative":
        return _sum({}, operands[0], -1)
    if op == "multiply":
        for terms, factor in (operands, operands[::-1]):
            if factor.keys() <= {None}:
                return _sum({}, terms, factor.get(None, 0))
    return None


def _sum(a: Terms, b: Terms, factor: Any) -> Terms:
    """Return `a + factor * b`, without the terms that cancel."""
    total = {key: a.get(key, 0) + factor * b.get(key, 0) for key in a | b}
    return {key: n for key, n in total.items() if type(n) is not int or n}


def _same_in_all_rows(terms: Mapping[Any, Any]) -> int | None:
    """Return the sum of terms that are batches with values, if it is one number."""
    if any(type(key) is not _Rows or type(n) is not int for key, n in terms.items()):
        return None
    if len({key.handle.shape for key in terms}) > 1:
        return None
    sums = np.unique(sum(n * key.handle.numpy().astype(int64) for key, n in terms.items()))
    return int(sums[0]) if len(sums) == 1 else None
