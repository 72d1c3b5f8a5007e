"""Matrix products that are too small for BLAS: tiles of the result that stay in registers."""

from collections.abc import Iterator
from functools import partial, reduce
from math import inf, prod
from operator import add, or_

from ...._shared.types import Size
from ..loops.expressions import is_at_most
from ..loops.scheduling import chunks_for
from ..loops.statements import Product
from .assembly import BOOL, I64, POINTER, VOID, Register, Routine, Type, type_of
from .machine import processor
from .memory import Frame
from .nests import share_of

_DEPTH = 256  # of the terms in one pass: a strip of `b` stays in the cache, and sums stay short
_VECTORS = 3


def _rows() -> int:
    """A tile, a row of `b` and an element of `a` fill the registers."""
    return 4 if processor().vector_registers < 32 else 8


def product_chunks(product: Product) -> int:
    """Return into how many chunks a product is cut. Each takes some matrices, or some rows."""
    *batch, m, _ = product.c.shape
    work = product.work
    if type(work) is int:  # tiles are quick, and another core must first fetch the operands
        work = work * product.c.buffer.dtype.itemsize // 64
    return chunks_for(work, prod(batch) if prod(batch) != 1 else m // _rows())


def emit_product(frame: Frame, product: Product, starts: list[Register], chunk: Register) -> None:
    """Emit one chunk of a product, given the first elements of `c`, `a` and `b`."""
    function, views = frame.function, (product.c, product.a, product.b)
    *batch, m, _ = product.c.shape
    chunks, element = product_chunks(product), type_of(product.c.buffer.dtype).element
    share = partial(share_of, chunk=chunk, chunks=chunks)
    if prod(batch) == 1:
        first, end = (step * _rows() for step in share((frame.size(m) + (_rows() - 1)) / _rows()))
        _emit_matrix(frame, product, starts, first, end.intrinsic("smin", frame.size(m)))
        return
    with function.loop(*share(frame.size(prod(batch)))) as number:
        for axis in reversed([axis for axis, size in enumerate(batch) if size != 1]):
            size = frame.size(batch[axis])
            place, number = number.apply("urem", size), number.apply("udiv", size)
            steps = [place * frame.size(view.strides[axis]) for view in views]
            starts = [start.at(step, element) for start, step in zip(starts, steps, strict=True)]
        _emit_matrix(frame, product, starts, frame.size(0), frame.size(m))


def _emit_matrix(
    frame: Frame, product: Product, starts: list[Register], first: Register, end: Register
) -> None:
    """Emit the rows from `first`, which starts a tile, up to `end`."""
    function, (c, a, b), dtype = frame.function, starts, product.c.buffer.dtype
    (m, k), n, element = product.a.shape[-2:], product.c.shape[-1], type_of(dtype).element
    a_row, a_column = map(frame.size, product.a.strides[-2:])
    b_row, c_row = frame.size(product.b.strides[-2]), frame.size(product.c.strides[-2])
    whole = end - (end - first).apply("srem", _rows())
    rest = m % _rows() if type(m) is int else 1
    bands = [] if is_at_most(m, _rows() - 1) else [(first, whole, _rows())]
    bands += [(whole, end, rest)] if rest else []
    with function.loop(0, frame.size(k), _DEPTH) as term:
        terms = (frame.size(k) - term).intrinsic("smin", _DEPTH)
        for left, right, lanes in _strips(frame, n, processor().vector_bytes // dtype.itemsize):
            with function.loop(left, right, lanes) as column:
                strip = b.at(term * b_row + column, element)
                for top, bottom, rows in bands:
                    _tiles(Type(element, lanes), rows)(
                        (bottom - top) / rows, terms,
                        a.at(top * a_row + term * a_column, element), a_row, a_column,
                        strip, b_row, c.at(top * c_row + column, element), c_row,
                        product.masks, term.differs(0),
                    )  # fmt: skip


def _strips(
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
    for lanes in tail:
        yield done, done + lanes, lanes
        done += lanes


def _tiles(type: Type, rows: int) -> Routine:
    parameters = I64, I64, POINTER, I64, I64, POINTER, I64, POINTER, I64, BOOL, BOOL
    return Routine(
        f"unified.tiles.{rows}.{type.suffix}", VOID, parameters, partial(_write_tiles, type, rows)
    )


def _write_tiles(type: Type, rows: int, *parameters: Register) -> None:
    """Compute `count` tiles, one below the other. With `adds`, add them to what is there."""
    count, terms, a, a_row, a_column, b, b_row, c, c_row, masks, adds = parameters
    function, element = count.function, type.element
    # Whole registers, so that LLVM has no odd vector to carry around the loop.
    width = processor().vector_bytes * 8 // type.bits
    parts = [
        (first, Type(element, min(width, type.lanes - first)))
        for first in range(0, type.lanes, width)
    ]
    with function.loop(0, count * rows, rows) as top:
        left = a.at(top * a_row, element)
        sums = [[function.variable(function.constant(x, 0)) for _, x in parts] for _ in range(rows)]
        with function.loop(0, terms) as term:
            factors, line = left.at(term * a_column, element), b.at(term * b_row, element)
            vectors = [line.at(first, element).load(part) for first, part in parts]
            for row, totals in enumerate(sums):
                factor = factors.at(a_row * row, element).load(Type(element)).spread(width)
                for total, vector in zip(totals, vectors, strict=True):
                    own = factor.shuffle(range(vector.type.lanes))
                    total.set(own.intrinsic("fmuladd", vector, total.get()))
        is_spoiled = function.variable(function.constant(BOOL, False))
        with function.when(masks):
            is_spoiled.set(_has_unbounded_edge([[total.get() for total in x] for x in sums]))
        again, plain, after = (function.label() for _ in range(3))
        function.branch(is_spoiled.get(), again, plain, rarely=True)
        function.start(again)
        with function.loop(top, top + rows) as row_number:
            factors, target = a.at(row_number * a_row, element), c.at(row_number * c_row, element)
            total_of_row = _masked_row(type, terms, factors, a_column, b, b_row)
            target.store(adds.select(total_of_row + target.load(type), total_of_row))
        function.jump(after)
        function.start(plain)
        targets = [
            (c.at((top + row) * c_row + first, element), total)
            for row, totals in enumerate(sums)
            for (first, _), total in zip(parts, totals, strict=True)
        ]
        with function.when(adds):
            for address, total in targets:
                total.set(total.get() + address.load(total.type))
        for address, total in targets:
            address.store(total.get())
        function.jump(after)
        function.start(after)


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
        factor = a.at(term * a_column, element).load(Type(element))
        with function.when(factor.differs(0)):
            line, before = b.at(term * b_row, element).load(type), total.get()
            after = factor.spread(type.lanes).intrinsic("fmuladd", line, before)
            total.set(line.differs(0).select(after, before))
    return total.get()
