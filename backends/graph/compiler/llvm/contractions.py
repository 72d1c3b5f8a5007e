"""Products whose rows and terms are looked up in tables: cutting them into blocks of tiles."""

from math import isqrt

from ...._shared.types import Size
from ..loops.expressions import estimate
from ..loops.scheduling import chunks_for
from ..loops.statements import Contraction
from .assembly import I64, Register, Type, type_of
from .machine import processor
from .memory import Frame
from .nests import share_of
from .tiles import DEPTH, looked_up_tiles, strips, tile_rows

# So many rows of `a` and `c` stay in the cache, and repay fetching a strip of `b`.
_BLOCK = 128


def _rows_per_item(x: Contraction) -> Size:
    """An item is what one thread does to some columns: a block, or else whole runs."""
    if x.run is None:
        return min(_BLOCK, -(-estimate(x.a.rows.size) // (4 * tile_rows())) * tile_rows())
    return x.run * max(_BLOCK // estimate(x.run), 1)


def contraction_chunks(x: Contraction) -> int:
    """Return into how many chunks a contraction is cut."""
    work, groups = x.work, x.b.shape[0]
    if type(work) is int:  # as for a product
        work = work * x.b.buffer.dtype.itemsize // 64
    blocks = -(-estimate(x.a.rows.size) // estimate(_rows_per_item(x)))
    columns = estimate(x.b.shape[-1]) * x.b.buffer.dtype.itemsize // (2 * processor().vector_bytes)
    return chunks_for(work, groups * blocks * max(columns, 1))


def emit_contraction(frame: Frame, x: Contraction, starts: list[Register], chunk: Register) -> None:
    """Emit one chunk, given the first elements of `c`, `a` and `b`."""
    function, dtype = frame.function, x.b.buffer.dtype
    element, views = type_of(dtype).element, (x.c.view, x.a.view, x.b)
    m, height = frame.size(x.a.rows.size), frame.size(_rows_per_item(x))
    blocks = (m + height - 1) / height
    for left, right, lanes in strips(
        frame, x.b.shape[-1], processor().vector_bytes // dtype.itemsize
    ):
        count = (m.like(right) - left) / lanes
        items = frame.size(x.b.shape[0]) * blocks * count
        with function.loop(*share_of(items, chunk, contraction_chunks(x))) as item:
            column, rest = item.apply("urem", count) * lanes + left, item.apply("udiv", count)
            first, group = rest.apply("urem", blocks) * height, rest.apply("udiv", blocks)
            c, a, b = (
                start.at(group * frame.size(view.strides[0]), element)
                for start, view in zip(starts, views, strict=True)
            )
            own = [c.at(column, element), a, b.at(column, element)]
            end = (first + height).intrinsic("smin", m)
            with function.loop(first, end, _BLOCK) as top:
                rows = (end - top).intrinsic("smin", _BLOCK)
                _emit_block(frame, x, Type(element, lanes), own, top, rows)


def _emit_block(
    frame: Frame, x: Contraction, type: Type, starts: list[Register], top: Register, rows: Register
) -> None:
    function, (c, a, b), element = frame.function, starts, type.element
    (parts, k), (b_part, b_row) = (map(frame.size, y[1:3]) for y in (x.b.shape, x.b.strides))
    a_rows, c_rows = (frame.address(y.rows).at(top, "i64") for y in (x.a, x.c))
    # A weight's gradient may have millions of terms. It drifts least in as many passes as each has.
    depth = max(DEPTH, isqrt(estimate(x.b.shape[2])))
    with function.loop(0, parts) as part, function.loop(0, k, depth) as term:
        terms, strip = (
            (k - term).intrinsic("smin", depth),
            b.at(part * b_part + term * b_row, element),
        )
        offset = frame.address(x.c.columns).at(part, "i64").load(I64)
        looked_up_tiles(type)(
            rows, terms, a, a_rows, frame.address(x.a.columns).at(term, "i64"),
            strip, b_row, c.at(offset, element), c_rows,
            x.masks, x.run is not None or term.differs(0),
        )  # fmt: skip
