"""Finding the runs of a block: small statements in a row that can do all their reading first."""

from collections.abc import Iterator
from math import prod

from ...loops.expressions import (
    Apply,
    Axis,
    Buffer,
    Index,
    Load,
    Position,
    cost_of,
    is_at_most,
    is_native_dtype,
    walk,
)
from ...loops.statements import Block, Copy, Nest, Statement
from ..guards import MIN_GUARDS, UNGUARDED
from .dataflow import Row, row_of

_MAX_EXPRESSIONS = 400  # a run with guards is compiled twice
_MAX_LANES = 8  # wider values fill their vectors anyway, and would spill if all were read first


def runs(block: Block) -> Iterator[tuple[Block, bool]]:
    """Cut a block into parts. Yield each, and whether it is a run that may be made quicker."""
    run = _Run()
    for statement in block:
        if run.takes(statement):
            continue
        yield run.block, run.is_promising
        run = _Run()
        if not run.takes(statement):
            yield [statement], False
    yield run.block, run.is_promising


class _Run:
    def __init__(self) -> None:
        self.block: Block = []
        self._rows: set[Row] = set()
        self._written: set[Buffer] = set()
        self._in_indices: set[Buffer] = set()

    @property
    def is_promising(self) -> bool:
        expressions = [y for x in self.block if isinstance(x, Nest) for y in x.expressions]
        ops = [x.op for x in expressions if isinstance(x, Apply) and x.dtype.kind == "f"]
        has_work = sum(cost_of(op) >= cost_of("divide") for op in ops) > 1
        has_guards = sum(op in UNGUARDED for op in ops) >= MIN_GUARDS
        return (has_work or has_guards) and len(expressions) <= _MAX_EXPRESSIONS

    def takes(self, statement: Statement) -> bool:
        """Add a statement, unless it would be unclear which reads see which writes."""
        own = _rows_of(statement)
        if own is None:
            return False
        rows, written = self._rows | own, self._written | {x.root for x in statement.writes}
        factors = walk(x for _, start in own for x in start.computed)
        in_indices = self._in_indices | {x.buffer.root for x in factors if isinstance(x, Load)}
        if written & in_indices or sum(buffer in written for buffer, _ in rows) > len(written):
            return False
        self._rows, self._written, self._in_indices = rows, written, in_indices
        self.block.append(statement)
        return True


def _rows_of(x: Statement) -> set[Row] | None:
    """Return what a statement reads and writes, if it is small and its lanes have fixed offsets."""
    if isinstance(x, Copy) and is_at_most(x.source.size, _MAX_LANES):
        places = [(x.source, Index()), (x.target, Index())]
    elif isinstance(x, Nest) and x.schedule is None and _is_plain(x):
        places = [(y.buffer, y.index) for y in x.loads] + [(y.buffer, y.index) for y in x.stores]
    else:
        return None
    is_fit = all(is_native_dtype(buffer.dtype) and _has_offsets(index) for buffer, index in places)
    return {row_of(*place) for place in places} if is_fit else None


def _is_plain(nest: Nest) -> bool:
    is_chained = len(nest.stores) > 1 and not nest.reads.isdisjoint(nest.writes)
    return not (
        is_chained
        or not is_at_most(prod(nest.extents), _MAX_LANES)
        or any(store.is_local or store.accumulates for store in nest.stores)
        or any(isinstance(x, Position) for x in nest.expressions)
    )


def _has_offsets(index: Index) -> bool:
    return type(index.constant) is int and all(
        type(stride) is int if isinstance(factor, Axis) else not factor.axes
        for factor, stride in index.terms
    )
