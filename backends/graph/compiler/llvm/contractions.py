"""Products whose rows and terms are looked up in tables: cutting them into blocks of tiles."""

from collections.abc import Iterator
from math import isqrt

from ...._shared.types import Size
from ..loops.expressions import estimate
from ..loops.scheduling import chunks_for
from ..loops.statements import Contraction
from .assembly import I64, Register, Type, type_of
from .machine import processor
from .memory import Frame
from .nests import share_of
from .tiles import DEPTH, looked_up_tiles, panel_width, strips

# So many rows of `a` and `c` stay in the cache, and repay fetching a strip of `b`.
_BLOCK = 144
_WHOLE_TILES = 24  # rows: a multiple of the height of every tile


def _rows_per_item(x: Contraction) -> Size:
    """An item is what one thread does to some columns: a block, or else whole runs."""
    if x.run is None:
        return min(_BLOCK, -(-estimate(x.a.rows.size) // (4 * _WHOLE_TILES)) * _WHOLE_TILES)
    return x.run * max(_BLOCK // estimate(x.run), 1)


def contraction_chunks(x: Contraction) -> int:
    """Return into how many chunks a contraction is cut."""
    work, (groups, panels) = x.work, x.b.shape[:2]
    if type(work) is int:  # as for a product
        work = work * x.b.buffer.dtype.itemsize // 64
    blocks = -(-estimate(x.a.rows.size) // estimate(_rows_per_item(x)))
    columns = estimate(x.b.shape[-1]) * x.b.buffer.dtype.itemsize // (3 * processor().vector_bytes)
    return chunks_for(work, groups * blocks * panels * max(columns, 1))


def emit_contraction(frame: Frame, x: Contraction, starts: list[Register], chunk: Register) -> None:
    """Emit one chunk, given the first elements of `c`, `a` and `b`."""
    function, dtype = frame.function, x.b.buffer.dtype
    element, views = type_of(dtype).element, (x.c.view, x.a.view, x.b)
    m, height = frame.size(x.a.rows.size), frame.size(_rows_per_item(x))
    blocks = (m + height - 1) / height
    for count, lanes, left, b_step in _columns(frame, x):
        items = frame.size(x.b.shape[0]) * blocks * count
        with function.loop(*share_of(items, chunk, contraction_chunks(x))) as item:
            strip, rest = item.apply("urem", count), item.apply("udiv", count)
            first, group = rest.apply("urem", blocks) * height, rest.apply("udiv", blocks)
            c, a, b = (
                start.at(group * frame.size(view.strides[0]), element)
                for start, view in zip(starts, views, strict=True)
            )
            own = [c.at(strip * lanes + left, element), a, b.at(strip * b_step + left, element)]
            end = (first + height).intrinsic("smin", m)
            with function.loop(first, end, _BLOCK) as top:
                rows = (end - top).intrinsic("smin", _BLOCK)
                _emit_block(frame, x, Type(element, lanes), own, top, rows)


def _columns(
    frame: Frame, x: Contraction
) -> Iterator[tuple[Register, int, int | Register, int | Register]]:
    """Yield runs of strips: how many, their lanes, the first column, and their step in `b`."""
    panels, n, itemsize = x.b.shape[1], x.b.shape[-1], x.b.buffer.dtype.itemsize
    if width := panel_width(n, itemsize):
        yield frame.size(panels), width, 0, frame.size(x.b.strides[1])
        return
    for left, right, lanes in strips(frame, n, processor().vector_bytes // itemsize):
        yield (frame.size(0) + right - left) / lanes, lanes, left, lanes


def _emit_block(
    frame: Frame, x: Contraction, type: Type, starts: list[Register], top: Register, rows: Register
) -> None:
    function, (c, a, b), element = frame.function, starts, type.element
    (parts, k), (b_part, b_row) = (map(frame.size, y[2:4]) for y in (x.b.shape, x.b.strides))
    a_rows, c_rows = (frame.address(y.rows).at(top, "i64") for y in (x.a, x.c))
    # A weight's gradient may have millions of terms. It drifts least in as many passes as each has.
    depth = max(DEPTH, isqrt(estimate(x.b.shape[3])))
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
