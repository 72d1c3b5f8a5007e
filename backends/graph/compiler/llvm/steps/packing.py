"""Packing operations that are alike, and do not need each other, into the lanes of one.

A division, a root or a math function takes as long for a vector as for one number. So those are
paired first, and then the cheap operations around them, which spares moving lanes in and out.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations

from ...loops.expressions import cost_of
from ..functions import FUNCTIONS
from .dataflow import COMMUTATIVE, Operation, Vector, in_order, is_constant, makers

_COSTLY = cost_of("divide")
# Moving a lane between the halves of a wider vector takes as long as packing a division saves.
_NARROW_BYTES = 16
_LOOK_AHEAD, _MIN_LIKENESS = 3, 0.5
_MAX_RIVALS = 16  # each is compared with each


def pack(results: Vector, vector_bytes: int) -> bool:
    """Pack the operations behind some results, in place. Tell whether there were any to pack."""
    packer = _Packer(vector_bytes)
    for group in _costly_groups(in_order(makers(results))):
        for first in range(0, len(group), _MAX_RIVALS):
            packer.pair_off(group[first : first + _MAX_RIVALS])
    if packer.packs:
        packer.follow(_by_depth(in_order(makers(results))))
    return bool(packer.packs)


def _by_depth(operations: Sequence[Operation]) -> list[Operation]:
    """Sort operations by the longest chain before them, so that twins come ahead of their users."""
    depths: dict[Operation, int] = {}
    for x in operations:
        depths[x] = 1 + max([depths[y] for y in x.inputs], default=0)
    return sorted(operations, key=depths.__getitem__)


def _costly_groups(operations: Sequence[Operation]) -> list[list[Operation]]:
    """Group the costly operations that have equally many before them, and so start together."""
    depths: dict[Operation, int] = {}
    groups: defaultdict[tuple[int, str], list[Operation]] = defaultdict(list)
    for x in operations:
        is_costly = bool(x.operands) and x.dtype.kind == "f" and cost_of(x.op) >= _COSTLY
        depths[x] = is_costly + max([depths[y] for y in x.inputs], default=0)
        if is_costly:
            groups[depths[x], x.op].append(x)
    return [groups[key] for key in sorted(groups)]


class _Packer:
    def __init__(self, vector_bytes: int) -> None:
        self.packs: set[Operation] = set()
        self._vector_bytes = vector_bytes

    def pair_off(self, group: list[Operation]) -> None:
        """Join the most alike, and then those pairs, for as long as there is room."""
        while len(group) > 1:
            pairs = [
                (_likeness(a, b)[0], a, b) for a, b in combinations(group, 2) if self._fit(a, b)
            ]
            taken: set[Operation] = set()
            for likeness, a, b in sorted(pairs, key=lambda pair: -pair[0]):
                pays = likeness >= _MIN_LIKENESS or a.op in FUNCTIONS
                if pays and taken.isdisjoint((a, b)) and self._join(a, b):
                    taken.update((a, b))
            group = [x for x in group if x.lanes] if taken else []

    def follow(self, operations: Sequence[Operation]) -> None:
        """Join the operations that do the same to different lanes of the same packs."""
        first: dict[Hashable, Operation] = {}
        for x in operations:
            parts = [operand for operand in x.operands if not is_constant(operand)]
            sources = frozenset(makers(lane for part in parts for lane in part))
            if parts and sources <= self.packs and all(len(set(y)) == len(y) for y in parts):
                other = first.setdefault((x.op, sources), x)
                if other is not x and not (_likeness(other, x)[0] == 1 and self._join(other, x)):
                    first[x.op, sources] = x

    def _fit(self, a: Operation, b: Operation) -> bool:
        room = self._vector_bytes if a.op in FUNCTIONS else _NARROW_BYTES
        return _are_alike(a, b) and (len(a.lanes) + len(b.lanes)) * a.dtype.itemsize <= room

    def _join(self, a: Operation, b: Operation) -> bool:
        """Move the lanes of `b` into `a` if that can be, and then likewise for their operands."""
        if not self._fit(a, b) or a in in_order([b]) or b in in_order([a]):
            return False
        pairs = list(zip(a.operands, _likeness(a, b)[1], strict=True))
        for position, lane in enumerate(b.lanes, len(a.lanes)):
            lane.operation, lane.position = a, position
        a.lanes, a.operands = a.lanes + b.lanes, [x + y for x, y in pairs]
        a.lacks_guard |= b.lacks_guard
        b.lanes, b.operands = (), []
        self.packs.add(a)
        for x, y in pairs:
            if _is_whole(x) and _is_whole(y) and cost_of(x[0].operation.op) < _COSTLY:
                self._join(x[0].operation, y[0].operation)
        return True


def _are_alike(a: Operation, b: Operation) -> bool:
    if a is b or a.op != b.op or not a.operands or not b.operands:
        return False
    kinds = [[x.dtype, *[y[0].operation.dtype for y in x.operands]] for x in (a, b)]
    return kinds[0] == kinds[1]


def _is_whole(vector: Vector) -> bool:
    return vector == vector[0].operation.lanes


def _likeness(a: Operation, b: Operation, depth: int = _LOOK_AHEAD) -> tuple[float, list[Vector]]:
    """Return from 0 to 1 how well the operands go together, and those of `b` in the best order."""
    orders = [b.operands, b.operands[::-1]] if b.op in COMMUTATIVE else [b.operands]
    scores = [
        sum(_ease(x, y, depth) for x, y in zip(a.operands, order, strict=True)) / len(order)
        for order in orders
    ]
    return max(scores), orders[scores.index(max(scores))]


def _ease(x: Vector, y: Vector, depth: int) -> float:
    """Return from 0 to 1 how cheaply two vectors are had side by side."""
    a, b = x[0].operation, y[0].operation
    if is_constant(x + y) or (a is b and x != y):
        return 1
    if x == y or a.op == b.op == "read":
        return 0.5
    if not _are_alike(a, b):
        return 0
    return 0.5 + (_likeness(a, b, depth - 1)[0] * 0.49 if depth else 0)
