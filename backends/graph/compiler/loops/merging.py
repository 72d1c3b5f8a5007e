"""Giving two buffers the same memory where nothing can tell. That is what updates in place."""

from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import takewhile

from .expressions import Buffer, is_small
from .statements import Block, Compound, Copy, If, Loop, Nest, Section, Statement, all_statements


def merge_buffers(block: Block) -> Block:
    """Return a block without the copies that are needless, merging the buffers of those."""
    _Merging(block, 0).run()
    return _without_idle_copies(block)


def swap_states(block: Block) -> None:
    """Where a loop makes its new state beside the old, let the two trade places: no copy."""
    for loop in all_statements(block):
        if not isinstance(loop, Loop):
            continue
        body = loop.blocks[1]
        if any(isinstance(x, Section) for part in loop.blocks for x in all_statements(part)):
            continue  # it would not see the swap
        ending = list(takewhile(lambda x: isinstance(x, Copy), reversed(body)))
        uses = Counter(buffer.root for copy in ending for buffer in (*copy.reads, *copy.writes))
        for copy in ending:
            (old,), (new,) = _roots(copy.writes), _roots(copy.reads)
            is_fit = old.depth <= loop.depth < new.depth and uses[old] == uses[new] == 1
            if is_fit and not is_small((new.size,)):
                loop.swaps.append((old, new))
                body.remove(copy)


class _Merging:
    """Works on one block, after those inside it."""

    def __init__(self, block: Block, depth: int) -> None:
        self._block, self._depth = block, depth
        self._uses: defaultdict[Buffer, list[int]] = defaultdict(list)
        for position, statement in enumerate(block):
            if isinstance(statement, Compound):
                for inner in statement.blocks:
                    _Merging(inner, depth + 1).run()
                statement.summarise()
            for buffer in _roots(statement.reads | statement.writes):
                self._uses[buffer].append(position)

    def run(self) -> None:
        for position, statement in enumerate(self._block):
            if isinstance(statement, Copy) and self._ends_at(statement.source.root, position):
                self._merge_copy(statement.target.root, statement.source.root, position)
            elif isinstance(statement, If):
                self._pass_through(statement, position)
        for position, statement in enumerate(self._block):
            if isinstance(statement, Nest):
                self._overwrite_inputs(statement, position)

    def _ends_at(self, buffer: Buffer, position: int) -> bool:
        is_own = buffer.depth == self._depth and not is_small((buffer.size,))
        return is_own and self._uses[buffer][-1] == position

    def _merge_copy(self, target: Buffer, source: Buffer, position: int) -> None:
        """The source can be made in the target, if the target's old value is done with by then."""
        first, uses = self._uses[source][0], self._uses[target]
        earlier = bisect_left(uses, position)
        last = uses[earlier - 1] if earlier else -1
        if last < first or (last == first and _can_overwrite(self._block[first], source, target)):
            self._merge(source, target)

    def _pass_through(self, branches: If, position: int) -> None:
        """A branch that starts its result as a copy of a spent buffer can take that buffer."""
        for copy in all_statements([branches]):
            if isinstance(copy, Copy):
                new, old = copy.target.root, copy.source.root
                is_fresh = new.depth == self._depth and self._uses[new][0] == position
                if is_fresh and self._ends_at(old, position) and _can_overwrite(branches, new, old):
                    self._merge(old, new)

    def _overwrite_inputs(self, nest: Nest, position: int) -> None:
        for store in nest.stores:
            new = store.buffer.root
            is_fresh = new.depth == self._depth or self._depth == 0
            if not store.is_local and is_fresh and self._uses[new][0] == position:
                for load in nest.loads:
                    old = load.buffer.root
                    is_alike = old is not new and (old.dtype, old.size) == (new.dtype, new.size)
                    is_spent = (
                        is_alike and load.buffer in nest.reads and self._ends_at(old, position)
                    )
                    if is_spent and _can_overwrite(nest, new, old):
                        self._merge(old, new)
                        break

    def _merge(self, own: Buffer, other: Buffer) -> None:
        if own is not other:
            uses, later = self._uses.pop(own), self._uses[other]
            is_in_order = uses[-1] <= later[0]
            uses += later
            if not is_in_order:
                uses.sort()
            self._uses[other] = uses
            own.merge_into(other)


def _roots(buffers: set[Buffer]) -> set[Buffer]:
    return {buffer.root for buffer in buffers}


def _can_overwrite(statement: Statement, new: Buffer, old: Buffer) -> bool:
    """Tell whether the first statement to write `new` reads no element of `old` after that one."""
    if old in _roots(statement.writes):
        return False
    if isinstance(statement, If):
        return all(_branch_can_overwrite(block, new, old) for block in statement.blocks)
    if isinstance(statement, Nest) and not statement.ordered:
        stores = [store for store in statement.stores if store.buffer.root is new]
        written = {store.index for store in stores}
        read = {load.index for load in statement.loads if load.buffer.root is old}
        return not any(store.combine for store in stores) and read <= written
    return isinstance(statement, Copy)


def _branch_can_overwrite(block: Block, new: Buffer, old: Buffer) -> bool:
    is_written = False
    for statement in block:
        writes = new in _roots(statement.writes)
        reads = old in _roots(statement.reads)
        if reads and (is_written or (writes and not _can_overwrite(statement, new, old))):
            return False
        is_written |= writes
    return True


def _without_idle_copies(block: Block) -> Block:
    for statement in block:
        if isinstance(statement, Compound):
            for inner in statement.blocks:
                inner[:] = _without_idle_copies(inner)
    return [
        x
        for x in block
        if not (isinstance(x, Copy) and (x.target.root is x.source.root or x.source.size == 0))
    ]
