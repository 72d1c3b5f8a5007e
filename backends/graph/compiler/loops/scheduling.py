"""Deciding how each nest runs: the order of its loops, its vectors, and its chunks for threads.

None of it depends on how many threads there are, so neither does a result.
"""

from collections.abc import Sequence
from math import inf, prod

import numpy as np

from unified import bool as bool_
from unified import float64

from ...._shared.types import Size
from .expressions import (
    MAX_IN_REGISTERS,
    OUTSIDE,
    Apply,
    Axis,
    Buffer,
    Expression,
    Index,
    Load,
    Number,
    cost_of,
    estimate,
    index_of,
    is_at_most,
    weighted_sum,
)
from .statements import CHUNK, Block, Compound, Nest, Schedule, Store, identity_of

# A chunk of this much work takes a few microseconds, which repays handing it to another thread.
WORK_PER_CHUNK = 1 << 16
# Threads share so many at a time. There are more only if Ctrl-C would have to wait for seconds.
MAX_CHUNKS, _MAX_WORK_PER_CHUNK = 64, 1 << 26
_MAX_PARTIAL_ELEMENTS = 1 << 24
_NAMED_CHUNKS = 8  # where a size is not known
_CACHED_BYTES, _PRIVATE_CACHE_BYTES = 1 << 18, 1 << 19
_WORK_PER_BYTE_MOVED = 1
_SCATTERED_COST = 6  # of a vector whose lanes are read or written one by one
# A float64 sum of more terms in one accumulator keeps its rounding errors.
_MAX_PLAIN_TERMS = 512


def schedule(block: Block, vector_bytes: int, depth: int = 0) -> Block:
    """Return a block in which each nest that has loops has a schedule."""
    scheduled: Block = []
    for statement in block:
        if isinstance(statement, Compound):
            for inner in statement.blocks:
                inner[:] = schedule(inner, vector_bytes, depth + 1)
        if isinstance(statement, Nest) and not statement.is_straight:
            before, nest, after = _with_partial_results(
                statement, _plan(statement, vector_bytes), depth
            )
            scheduled += [*schedule(before, vector_bytes, depth), nest]
            scheduled += schedule(after, vector_bytes, depth)
        else:
            scheduled.append(statement)
    return scheduled


def chunks_for(work: Size, most: Size) -> int:
    """Return into how many chunks to cut some work: a power of two, so that it splits evenly."""
    if type(work) is not int:
        wanted = _NAMED_CHUNKS
    else:
        wanted = min(work // WORK_PER_CHUNK, max(MAX_CHUNKS, work // _MAX_WORK_PER_CHUNK), 1 << 20)
    return 1 << (max(min(wanted, estimate(most)), 1).bit_length() - 1)


def _plan(nest: Nest, vector_bytes: int) -> Schedule:
    loops = _merged_loops(nest)
    free = [axis for axis in loops if axis.position not in nest.ordered]
    if not free:
        return Schedule(tuple(loops), None, 1)
    width = vector_bytes // _element_bytes(nest)
    vector = min(reversed(free), key=lambda axis: _cost_along(nest, axis, width))
    lanes = _lanes(nest, vector, width)
    loops = _ordered(nest, loops, vector, lanes)
    plan = Schedule(tuple(loops), vector.position, lanes)
    # Within an ordered loop, two steps may write to one element.
    return plan if 0 in nest.ordered else _with_chunks(nest, plan)


def _merged_loops(nest: Nest) -> list[Axis]:
    """Make one loop of two wherever every index runs on from the inner to the outer."""
    indices, apart = nest.indices, {*nest.ordered, *[x.axis.position for x in nest.guards]}
    loops: list[Axis] = []
    for position, extent in reversed(list(enumerate(nest.extents))):
        inner = loops[0] if loops else None
        if (
            inner is not None
            and apart.isdisjoint((position, inner.position))
            and all(x.stride(position) == x.stride(inner.position) * inner.extent for x in indices)
        ):
            loops[0] = Axis(inner.position, inner.extent * extent)
        else:
            loops.insert(0, Axis(position, extent))
    return loops


def _element_bytes(nest: Nest) -> int:
    """Return the size of the elements that the nest mostly works on."""
    dtypes = [x.dtype for x in nest.loads if x.axes] or [x.buffer.dtype for x in nest.stores]
    dtypes += [store.buffer.dtype for store in nest.stores if store.combine is None]
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    return min(max(dtype.itemsize for dtype in floats or dtypes), 8)


def _accesses(nest: Nest) -> list[Index]:
    local = {store.buffer for store in nest.stores if store.is_local}
    return [x.index for x in (*nest.loads, *nest.stores) if x.buffer not in local]  # type: ignore[attr-defined]


def _is_scattered(index: Index, axis: Axis) -> bool:
    is_computed = any(x.axes >> axis.position & 1 for x in index.computed)
    return is_computed or index.stride(axis.position) not in (0, 1, -1)


def _cost_along(nest: Nest, axis: Axis, width: int) -> float:
    """Return the cost of an element, with vectors along an axis."""
    scattered = sum(_is_scattered(index, axis) for index in _accesses(nest))
    extent = estimate(axis.extent)
    return (nest.cost + _SCATTERED_COST * scattered) * -(-extent // width) / extent


def _lanes(nest: Nest, vector: Axis, width: int) -> int:
    """Several vectors at a step hide the latency of sums and calls, but make the code longer."""
    calls = any(isinstance(x, Apply) and cost_of(x.op) >= 30 for x in nest.expressions)
    length = len(nest.expressions)
    if any(_is_scattered(index, vector) for index in _accesses(nest)):
        longest_for_four, longest_for_two = 0, inf if calls else 4
    elif calls:
        longest_for_four, longest_for_two = 40, 230
    elif any(store.combine for store in nest.stores):
        longest_for_four, longest_for_two = 8, 30
    else:
        longest_for_four, longest_for_two = 0, 24
    count = 4 if length <= longest_for_four else 2 if length <= longest_for_two else 1
    lanes = min(width * count, MAX_IN_REGISTERS)
    whole = vector.extent
    return whole if type(whole) is int and whole <= min(2 * lanes, MAX_IN_REGISTERS) else lanes


def _ordered(nest: Nest, loops: list[Axis], vector: Axis, lanes: int) -> list[Axis]:
    """Put the vector axis last, unless a reduction can then stay in registers."""
    natural = [*[axis for axis in loops if axis != vector], vector]
    if nest.stores[0].is_running:
        return sorted(natural, key=lambda axis: axis.position in nest.ordered)
    kept = {
        tuple([axis for axis in natural if store.index.stride(axis.position) != 0])
        for store in nest.stores
        if store.combine
    }
    if not kept and not nest.ordered:
        return _for_transposing(nest, natural)
    if len(kept) != 1:
        return natural
    (outer,) = kept
    inner = [axis for axis in natural if axis not in outer]
    terms = prod([axis.extent for axis in inner])
    # Walking down columns is only quick while they are short, or the rows stay in the cache.
    is_cached = is_at_most(terms * vector.extent * _element_bytes(nest), _CACHED_BYTES)
    is_quick = is_cached or is_at_most(terms, MAX_CHUNKS) or is_at_most(vector.extent, lanes)
    return [*outer, *inner] if vector in inner or is_quick else natural


def _for_transposing(nest: Nest, loops: list[Axis]) -> list[Axis]:
    """If each lane reads from another row, walk along those rows while they are in the cache."""
    vector = loops[-1]
    for load in nest.loads:
        reach = load.index.stride(vector.position) * vector.extent * load.dtype.itemsize
        along = [axis for axis in loops if load.index.stride(axis.position) == 1]
        if along and vector not in along and abs(estimate(reach)) > _CACHED_BYTES:
            return [*[axis for axis in loops if axis not in along], *along]
    return loops


def _with_chunks(nest: Nest, plan: Schedule) -> Schedule:
    """Share the outermost loop that is long enough to split evenly."""
    steps = {
        axis: estimate(axis.extent) // (plan.lanes if axis.position == plan.vector else 1)
        for axis in plan.loops
        if axis.position not in nest.ordered
    }
    shared = next((x for x in steps if steps[x] >= 8), max(steps, key=steps.__getitem__))
    most = steps[shared]
    for store in nest.stores:
        if store.combine and store.index.stride(shared.position) == 0:  # a result for each chunk
            size = estimate(store.buffer.size)
            affordable = max(_MAX_PARTIAL_ELEMENTS // size, MAX_CHUNKS)
            most = min(most, estimate(prod(nest.extents)) // (16 * size), affordable)
    chunks = chunks_for(_work_to_share(nest), most)
    return plan._replace(shared=shared.position, chunks=chunks) if chunks > 1 else plan


def _work_to_share(nest: Nest) -> Size:
    """Values that fit one core's cache are there already, and another core must fetch them."""
    work, points = nest.work, prod(nest.extents)
    if type(work) is not int:
        return work
    touched = [x for x in nest.reads if x.depth != OUTSIDE] + list(nest.writes)
    moved = sum(min(estimate(x.size), points) * x.dtype.itemsize for x in touched)
    work = work * _element_bytes(nest) // 8
    return work if moved > _PRIVATE_CACHE_BYTES else work - _WORK_PER_BYTE_MOVED * moved


def _with_partial_results(nest: Nest, plan: Schedule, depth: int) -> tuple[Block, Nest, Block]:
    """Return what must run before and after a nest whose reductions do not end in registers."""
    before: Block = []
    after: Block = []
    partials: dict[Buffer, Buffer] = {}
    stores = []
    for store in nest.stores:
        if store.combine and not store.is_running:
            target, size = store.buffer, store.buffer.size
            store, chunks = _with_accumulators(store, plan)
            planes = 1 if store.errors_at is None else 2
            if target not in partials:
                is_direct = chunks * planes == 1
                partial = (
                    target if is_direct else Buffer(target.dtype, chunks * planes * size, depth)
                )
                partials[target] = partial
                if store.accumulates:
                    before.append(_filling(partial, identity_of(store.combine or "", target.dtype)))
                if not is_direct:
                    after.append(_finishing(store, partial, chunks))
            parts = [(index_of(CHUNK), planes * size)] if chunks > 1 else []
            store = store._replace(buffer=partials[target], index=weighted_sum(store.index, parts))
        stores.append(store)
    scheduled = Nest(nest.extents, stores, nest.ordered) if partials else nest
    scheduled.schedule = plan
    return before, scheduled, after


def _with_accumulators(store: Store, plan: Schedule) -> tuple[Store, int]:
    """Say where a reduction's running results are; and return how many chunks have their own."""
    level = plan.level_of(store)
    outer = [axis for axis in plan.loops[:level] if store.index.stride(axis.position) == 0]
    inner = plan.loops[level:]
    is_split = plan.shared in [axis.position for axis in (*outer, *inner)]

    def is_long(axes: Sequence[Axis]) -> bool:
        positions = [axis.position for axis in axes]
        ways = (plan.lanes if plan.vector in positions else 1) * (
            plan.chunks if plan.shared in positions else 1
        )
        terms = prod([axis.extent for axis in axes])
        return _may_drift(store) and not is_at_most(terms, _MAX_PLAIN_TERMS * ways)

    errors_at = store.buffer.size if is_long(outer) else None
    store = store._replace(
        accumulates=bool(outer), is_compensated=is_long(inner), errors_at=errors_at
    )
    return store, plan.chunks if is_split else 1


def _may_drift(store: Store) -> bool:
    """A sum of narrower values has digits to spare."""
    value = store.value
    is_widened = isinstance(value, Apply) and value.op == "astype"
    return (
        store.combine == "add"
        and value.dtype == float64
        and not (is_widened and value.operands[0].dtype.itemsize < 8)
    )


def _counting(extents: Sequence[Size]) -> tuple[list[Size], list[Index]]:
    """Return the extents that need a loop, and an index for each of those given."""
    loops = [extent for extent in extents if extent != 1]
    positions = np.cumsum([extent != 1 for extent in extents]) - 1
    pairs = zip(positions.tolist(), extents, strict=True)
    return loops, [Index() if n == 1 else index_of(Axis(position, n)) for position, n in pairs]


def _filling(buffer: Buffer, value: float) -> Nest:
    extents, (place,) = _counting([buffer.size])
    return Nest(extents, [Store(buffer, place, Number(value, buffer.dtype))])


def _finishing(store: Store, partial: Buffer, chunks: int) -> Nest:
    """Return the nest that combines the chunks' results, and the errors that they kept."""
    size, dtype = store.buffer.size, partial.dtype
    extents, (chunk, place) = _counting([chunks, size])
    index = weighted_sum(place, [(chunk, size if store.errors_at is None else 2 * size)])
    value: Expression = Load(partial, index)
    if store.errors_at is not None:  # beside an infinity, the error is NaN
        error = Load(partial, Index(index.constant + store.errors_at, index.terms))
        known = Apply("where", dtype, Apply("isfinite", bool_, error), error, Number(0, dtype))
        value = Apply("add", dtype, value, known)
    return Nest(extents, [Store(store.buffer, place, value, store.combine if chunks > 1 else None)])
