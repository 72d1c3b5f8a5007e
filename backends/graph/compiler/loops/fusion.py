"""Joining nests over the same box into one, so that what lies between stays in registers.

A group of nests is open until a statement that cannot join it needs its results. Open groups do not
depend on each other, so any of them can be joined. A group needs only groups that closed before it.
So a nest can also join a closed group, if all else that it needs closed earlier: no cycle forms.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from itertools import count, groupby

from .expressions import OUTSIDE, Buffer, Index, estimate, is_small
from .statements import Block, Compound, Copy, Fence, Nest, Statement

# The code for a nest is repeated for each stretch between the ends of its guards.
_MAX_EXPRESSIONS, _MAX_GUARD_ENDS = 1000, 12
_READERS_TRIED = 4
_LARGE = 1 << 14


def fuse(block: Block, depth: int = 0) -> Block:
    """Return a block with its nests joined, and those of the blocks inside it."""
    for statement in block:
        if isinstance(statement, Compound):
            for inner in statement.blocks:
                inner[:] = fuse(inner, depth + 1)
            statement.summarise()
    results = _results_of(block) if depth == 0 else set()
    stretches = groupby(block, lambda statement: isinstance(statement, Fence))
    groups = [
        x
        for is_fence, part in stretches
        if not is_fence
        for x in _Grouping(list(part)).done(results)
    ]
    readers = Counter(buffer for group in groups for buffer in group.reads)
    writers = Counter(buffer for statement in block for buffer in statement.writes)

    def joined(group: _Group) -> Statement:
        nests = [x for x in group.members if isinstance(x, Nest)]
        if len(nests) < 2:
            return group.members[0]
        own = {x for x in group.writes if x.depth == depth and writers[x] == 1}
        local = {x for x in own & group.reads if readers[x] == 1}
        stores = [x._replace(is_local=x.buffer in local) for nest in nests for x in nest.stores]
        return Nest(nests[0].extents, stores)

    return list(map(joined, groups))


def _results_of(block: Block) -> set[Buffer]:
    """Return the large buffers that are copied to an output, and so will be made in its memory."""
    found: set[Buffer] = set()
    for x in reversed(block):
        is_result = isinstance(x, Copy) and (x.target.depth == OUTSIDE or x.target in found)
        if is_result and isinstance(x, Copy) and not is_small((x.source.size,)):
            found.add(x.source)
    return found


class _Group:
    """Nests that will be one, or any other statement alone."""

    def __init__(self, statement: Statement, position: int) -> None:
        self.members, self.position = [statement], position
        self.reads, self.writes = set(statement.reads), set(statement.writes)
        self.needs: set[_Group] = set()
        self.closed_at: int | None = None
        self.joined: _Group | None = None
        self.nest = None
        if isinstance(statement, Nest) and not statement.ordered and not statement.is_straight:
            self.nest = statement
            self.length = len(statement.expressions)
            self.ends = {(x.axis, end) for x in statement.guards for end in (x.low, x.high)}
            self.elements: set[tuple[Buffer, Index]] = {
                (x.buffer, x.index) for x in statement.stores if x.combine is None
            }

    @property
    def root(self) -> _Group:
        group = self
        while group.joined is not None:
            group = group.joined
        return group

    def can_take(self, later: _Group) -> bool:
        """Tell whether a later nest needs from this group only what the same step has computed."""
        if self.nest is None or later.nest is None or self.nest.extents != later.nest.extents:
            return False
        if not (later.writes.isdisjoint(self.writes) and later.writes.isdisjoint(self.reads)):
            return False
        loads = later.nest.loads
        return all((x.buffer, x.index) in self.elements for x in loads if x.buffer in self.writes)

    def is_frugal(self, results: set[Buffer]) -> bool:
        """Tell whether it reads a large buffer, and writes much less to any but `results`."""
        read = max([estimate(x.size) for x in self.reads], default=0)
        written = sum(estimate(x.size) for x in self.writes - results)
        return read >= _LARGE and 2 * written < read

    def has_room_for(self, other: _Group) -> bool:
        most_ends = max(len(self.ends), len(other.ends), _MAX_GUARD_ENDS)
        is_short = self.length + other.length <= _MAX_EXPRESSIONS
        return is_short and len(self.ends | other.ends) <= most_ends

    def take(self, other: _Group) -> None:
        other.joined = self
        self.members += other.members
        self.position, self.length = min(self.position, other.position), self.length + other.length
        self.reads |= other.reads
        self.writes |= other.writes
        self.needs |= other.needs
        self.ends |= other.ends
        self.elements |= other.elements


class _Grouping:
    def __init__(self, block: Block) -> None:
        self._groups: list[_Group] = []
        self._writer: dict[Buffer, _Group] = {}
        self._readers: defaultdict[Buffer, list[_Group]] = defaultdict(list)
        self._last_fallible: _Group | None = None
        self._clock = count()
        for position, statement in enumerate(block):
            self._add(statement, _Group(statement, position))

    def done(self, results: set[Buffer]) -> list[_Group]:
        """Return the groups, each after those that it needs, and else in the graph's order.

        One that takes little memory beyond `results` may free some, so it goes first.
        """
        groups = {group.position: group for group in self._groups if group.joined is None}
        missing, followers = {}, defaultdict(list)
        for group in groups.values():
            needs = {need.root for need in group.needs} - {group}
            missing[group] = len(needs)
            for need in needs:
                followers[need].append(group)
        ready = sorted((True, group.position) for group, count in missing.items() if not count)
        ordered = []
        while ready:
            ordered.append(groups[heapq.heappop(ready)[1]])
            for follower in followers[ordered[-1]]:
                missing[follower] -= 1
                if not missing[follower]:
                    heapq.heappush(ready, (not follower.is_frugal(results), follower.position))
        return ordered

    def _add(self, statement: Statement, group: _Group) -> None:
        needs = {self._writer[x].root for x in group.reads | group.writes if x in self._writer}
        overwritten = set(group.writes)
        if isinstance(statement, Copy) and not is_small((statement.source.size,)):
            overwritten.add(statement.source)  # if it is the last reader, it may take the memory
        needs.update(x.root for buffer in overwritten for x in self._readers.pop(buffer, ()))
        if statement.may_fail:
            needs.update([self._last_fallible] if self._last_fallible else [])
            self._last_fallible = group
        group.needs = needs
        self._groups.append(group)
        reads, writes = list(group.reads), list(group.writes)
        if group.nest is not None:
            self._join(group, sorted(needs, key=lambda need: need.position))
        for need in needs:
            if need.root is not group.root:
                self._close(need)
        self._writer.update(dict.fromkeys(writes, group))
        for buffer in reads:
            self._readers[buffer].append(group)

    def _close(self, group: _Group) -> None:
        if group.closed_at is None:
            group.closed_at = next(self._clock)

    def _join(self, group: _Group, needs: list[_Group]) -> None:
        """Join a nest to the groups that make its inputs, or else to one that reads them too."""
        assert group.nest is not None
        makers = [need for need in needs if need.can_take(group)]
        for need in needs:
            if need not in makers:
                self._close(need)
        open_makers = [maker for maker in makers if maker.closed_at is None]
        if open_makers:
            host, *others = open_makers
            for other in others:
                if host.has_room_for(other):
                    host.take(other)
            if host.has_room_for(group):
                host.take(group)
            return
        large = [x for x in group.reads if not is_small((x.size,))]
        found = {y.root for x in large for y in self._readers[x][-_READERS_TRIED:]}
        # Joining a closed group runs a nest early, and so takes memory unless its result is small.
        reduces = all(store.combine for store in group.nest.stores)
        siblings = [x for x in found if (x.closed_at is None or reduces) and x.can_take(group)]
        for host in (*makers, *sorted(siblings, key=lambda x: -x.position)):
            if host.has_room_for(group) and _comes_after(host, needs):
                host.take(group)
                return


def _comes_after(group: _Group, closed: list[_Group]) -> bool:
    last = max([x.closed_at or 0 for x in closed], default=0)
    return group.closed_at is None or group.closed_at >= last
