"""The inside of a product: tiles of the result that stay in registers."""

from collections.abc import Iterator
from functools import partial, reduce
from math import inf
from operator import add, or_

from ...._shared.types import Size
from .assembly import BOOL, I32, I64, POINTER, VOID, Register, Routine, Type
from .machine import processor
from .memory import Frame

DEPTH = 256  # of the terms in one pass: a strip of `b` stays in the cache, and sums stay short
_VECTORS = 3
_MAX_ROWS = 8  # each takes a register for its offset
_CACHE_LINE = 64


def tile_rows() -> int:
    """A tile, a row of `b` and an element of `a` fill the registers."""
    return 4 if processor().vector_registers < 32 else 8


def panel_width(n: Size, itemsize: int) -> int | None:
    """Return the lanes of the best tiles that cut `n` columns evenly, if there are any."""
    host = processor()
    choices = (2, 3) if host.vector_registers < 32 else (4, 3, 2)
    widths = [count * host.vector_bytes // itemsize for count in choices]
    return next((width for width in widths if type(n) is int and n % width == 0), None)


def strips(
    frame: Frame, n: Size, width: int
) -> Iterator[tuple[int | Register, int | Register, int]]:
    """Yield runs of columns, each with the lanes of its tiles."""
    full = _VECTORS * width
    if type(n) is not int:
        size, left = frame.size(n), frame.size(0)
        for lanes in (full, width, 1):
            right = size - (size - left).apply("srem", lanes)
            yield left, right, lanes
            left = right
        return
    count, rest = divmod(n, full)
    # A tile of one vector waits for its own sums, so the last two are evened out.
    tail = [2 * width, width + rest] if count and 0 < rest <= width else [rest] if rest else []
    done = n - sum(tail)
    if done:
        yield 0, done, full
    for lanes in dict.fromkeys(tail):
        yield done, done + lanes * tail.count(lanes), lanes
        done += lanes


def tiles(type: Type, rows: int) -> Routine:
    """Return the routine for matrices with strides. Its count of rows is a multiple of `rows`."""
    return _routine("tiles", type, rows, I64)


def looked_up_tiles(type: Type) -> Routine:
    """Return the routine that has tables of offsets for the strides of `a` and `c`."""
    host = processor()
    vectors = -(-type.lanes * type.bits // (8 * host.vector_bytes))
    rows = min((host.vector_registers - 1) // vectors - 1, _MAX_ROWS)
    return _routine("looked_up_tiles", type, rows, POINTER)


def _routine(name: str, type: Type, rows: int, step: Type) -> Routine:
    parameters = I64, I64, POINTER, step, step, POINTER, I64, POINTER, step, BOOL, BOOL
    return Routine(
        f"unified.{name}.{rows}.{type.suffix}", VOID, parameters, partial(_write_tiles, type, rows)
    )


def _offset(step: Register, index: Register) -> Register:
    """Return where a row or a column starts, by a stride or by a table."""
    return step.at(index, "i64").load(I64) if step.type == POINTER else index * step


def _write_tiles(type: Type, rows: int, *parameters: Register) -> None:
    """Compute `count` rows, a tile at a time. With `adds`, add them to what is there."""
    count, terms, a, a_row, a_column, b, b_row, c, c_row, masks, adds = parameters
    function, element = count.function, type.element
    # Whole registers, so that LLVM has no odd vector to carry around the loop.
    width = processor().vector_bytes * 8 // type.bits
    parts = [
        (first, Type(element, min(width, type.lanes - first)))
        for first in range(0, type.lanes, width)
    ]
    with function.loop(0, count, rows) as top:
        numbers = [top + row for row in range(rows)]
        if a_row.type == POINTER:  # the last tile is filled up with repeats of the last row
            numbers = [number.intrinsic("smin", count - 1) for number in numbers]
            left, steps = a, [_offset(a_row, number) for number in numbers]
        else:
            left, steps = a.at(top * a_row, element), [a_row * row for row in range(rows)]
        sums = [[function.variable(function.constant(x, 0)) for _, x in parts] for _ in range(rows)]
        with function.loop(0, terms) as term:
            factors, line = left.at(_offset(a_column, term), element), b.at(term * b_row, element)
            if a_row.type == POINTER:  # each channel is a stream: too many for the processor
                _prefetch(factors.at(steps[-1], element).at(_CACHE_LINE))
            vectors = [line.at(first, element).load(part) for first, part in parts]
            for step, totals in zip(steps, sums, strict=True):
                factor = factors.at(step, element).load(Type(element)).spread(width)
                for total, vector in zip(totals, vectors, strict=True):
                    own = factor.shuffle(range(vector.type.lanes))
                    total.set(own.intrinsic("fmuladd", vector, total.get()))
        is_spoiled = function.variable(function.constant(BOOL, False))
        with function.when(masks):
            is_spoiled.set(_has_unbounded_edge([[total.get() for total in x] for x in sums]))
        again, plain, after = (function.label() for _ in range(3))
        function.branch(is_spoiled.get(), again, plain, rarely=True)
        function.start(again)
        with function.loop(top, numbers[-1] + 1) as number:
            factors = a.at(_offset(a_row, number), element)
            target = c.at(_offset(c_row, number), element)
            total_of_row = _masked_row(type, terms, factors, a_column, b, b_row)
            target.store(adds.select(total_of_row + target.load(type), total_of_row))
        function.jump(after)
        function.start(plain)
        targets = [
            (c.at(_offset(c_row, number) + first, element), total)
            for number, totals in zip(numbers, sums, strict=True)
            for (first, _), total in zip(parts, totals, strict=True)
        ]
        with function.when(adds):
            for address, total in targets:
                total.set(total.get() + address.load(total.type))
        for address, total in targets:
            address.store(total.get())
        function.jump(after)
        function.start(after)


def _prefetch(address: Register) -> None:
    """Ask for data to read, into the nearest cache. Any address will do: this cannot fault."""
    options = [address.function.constant(I32, n) for n in (0, 3, 1)]
    address.function.call("llvm.prefetch.p0", VOID, address, *options)


def _has_unbounded_edge(tile: list[list[Register]]) -> Register:
    """An infinity or NaN in an operand spoils a whole row or a whole column of a tile."""
    edges = [reduce(add, [row[0] for row in tile]), *tile[0][1:]]
    return reduce(or_, [x.intrinsic("fabs").compare("ueq", inf).any() for x in edges])


def _masked_row(
    type: Type, terms: Register, a: Register, a_column: Register, b: Register, b_row: Register
) -> Register:
    """Return one row of a tile, without the terms that have a factor of 0."""
    function, element = terms.function, type.element
    total = function.variable(function.constant(type, 0))
    with function.loop(0, terms) as term:
        factor = a.at(_offset(a_column, term), element).load(Type(element))
        with function.when(factor.differs(0)):
            line, before = b.at(term * b_row, element).load(type), total.get()
            after = factor.spread(type.lanes).intrinsic("fmuladd", line, before)
            total.set(line.differs(0).select(after, before))
    return total.get()
