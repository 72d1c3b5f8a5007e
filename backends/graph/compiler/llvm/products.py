"""Matrix products that are too small for BLAS: cutting them into chunks and tiles."""

from functools import partial
from math import prod

from ..loops.expressions import is_at_most
from ..loops.scheduling import chunks_for
from ..loops.statements import Product
from .assembly import Register, Type, type_of
from .machine import processor
from .memory import Frame
from .nests import share_of
from .tiles import DEPTH, strips, tile_rows, tiles


def product_chunks(product: Product) -> int:
    """Return into how many chunks a product is cut. Each takes some matrices, or some rows."""
    *batch, m, _ = product.c.shape
    work = product.work
    if type(work) is int:  # tiles are quick, and another core must first fetch the operands
        work = work * product.c.buffer.dtype.itemsize // 64
    return chunks_for(work, prod(batch) if prod(batch) != 1 else m // tile_rows())


def emit_product(frame: Frame, product: Product, starts: list[Register], chunk: Register) -> None:
    """Emit one chunk of a product, given the first elements of `c`, `a` and `b`."""
    function, views = frame.function, (product.c, product.a, product.b)
    *batch, m, _ = product.c.shape
    chunks, element = product_chunks(product), type_of(product.c.buffer.dtype).element
    share = partial(share_of, chunk=chunk, chunks=chunks)
    if prod(batch) == 1:
        first, end = (
            step * tile_rows() for step in share((frame.size(m) + (tile_rows() - 1)) / tile_rows())
        )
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
    whole = end - (end - first).apply("srem", tile_rows())
    rest = m % tile_rows() if type(m) is int else 1
    bands = [] if is_at_most(m, tile_rows() - 1) else [(first, whole, tile_rows())]
    bands += [(whole, end, rest)] if rest else []
    with function.loop(0, frame.size(k), DEPTH) as term:
        terms = (frame.size(k) - term).intrinsic("smin", DEPTH)
        for left, right, lanes in strips(frame, n, processor().vector_bytes // dtype.itemsize):
            with function.loop(left, right, lanes) as column:
                strip = b.at(term * b_row + column, element)
                for top, bottom, rows in bands:
                    tiles(Type(element, lanes), rows)(
                        bottom - top, terms,
                        a.at(top * a_row + term * a_column, element), a_row, a_column,
                        strip, b_row, c.at(top * c_row + column, element), c_row,
                        product.masks, term.differs(0),
                    )  # fmt: skip
