"""The fixed cases for each op: the layouts, sizes and neighbouring ops at which compilers fail."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, combinations, islice, product
from operator import le

import numpy as np

import unified as un
from unified._interface.dtypes import Array, DType

from . import _neighbours as near
from ._cases import Case
from ._dtypes import is_inexact
from ._fillers import Filler, Shape, moderate, packed, smooth, special_values, spread
from ._neighbours import Consumer, Feed
from ._records import Example
from ._records.record import LONG
from ._samples import Planned, smooth_example
from ._tolerances import Rounding
from ._trial import Trial

Plan = Callable[[Trial], Iterator[Case]]
Layout = Callable[[Array], Feed]

# Too large for registers, and no multiple of any vector length. There are few shapes, since a
# backend may compile for each.
_MATRIX, _BATCH, _SQUARE = (7, 37), (3, 5, 11), (19, 19)
_SMALL = (2, 3)
_FIVE_AXES, _SIX_AXES = (2, 3, 2, 2, 5), (3, 2, 2, 3, 2, 2)
_UNIFORM = (0, 1, -1, 2, 0.5)  # the constants that compilers simplify


class _Along(Planned):
    """Gives one axis wherever a sample asks for some, and indices that reach the far end."""

    along: int | None = None

    def axis(self, ndim: int) -> int:
        return super().axis(ndim) if self.along is None else self.along

    def axes(self, ndim: int) -> int | tuple[int, ...] | None:
        return super().axes(ndim) if self.along is None else self.along

    def integers(self, shape: Shape, low: int, high: int) -> Array:
        values = super().integers(shape, low, high)
        values.flat[:1] = high - 1
        return values


def _dtype(trial: Trial, wanted: DType) -> DType:
    """Return `wanted`, or else the nearest dtype that reaches the kernel as it is."""
    own = trial.record.kernel_dtype
    choices = (wanted if own is None else own, un.float64, un.float32, un.int64, un.int32)
    return next((dtype for dtype in choices if dtype in trial.dtypes), trial.dtypes[-1])


def _example(
    trial: Trial,
    dtype: DType,
    shape: Shape,
    variant: int,
    along: int | None = None,
    *,
    fill: Filler = moderate,
    broadcasts: bool = False,
    is_smooth: bool = False,
) -> Example:
    record = trial.record
    source = _Along(_dtype(trial, dtype), shape, fill, variant, broadcasts)
    source.along = along
    if is_smooth:
        return smooth_example(record, source)
    example = record.sample(source)
    # Outside its domain an op gives NaN, which is all that a reduction would then show.
    if record.is_elementwise and record.smooth and fill is moderate and source.dtype.kind == "f":
        return example.with_arrays(map(np.asarray, record.smooth(*example.arrays)))
    return example


def _long_calls(trial: Trial, dtype: DType) -> Iterable[Example]:
    return trial.record.long_calls(_Along(_dtype(trial, dtype), (), moderate, 0))


def _in_turn(example: Example, *layouts: Layout) -> list[Feed]:
    return [layouts[index % len(layouts)](x) for index, x in enumerate(example.arrays)]


def _aliased(example: Example) -> Iterator[list[Feed]]:
    """Yield feeds that make two operands one tensor, or overlapping views of one."""
    arrays = example.arrays
    for (i, x), (j, y) in combinations(enumerate(arrays), 2):
        is_data = i == 0 or is_inexact(x)  # two index arrays may have different ranges
        if is_data and x.ndim and (x.shape, x.dtype) == (y.shape, y.dtype):
            same = near.plain(x)._replace(name="x")
            pairs = [(same, same), near.overlapping(x, y)]
            if x.ndim == 2 and x.shape[0] == x.shape[1]:
                pairs.append((same, Feed("x.T", (x,), lambda xp, x: x.T, "permute_dims")))
            for pair in pairs:
                feeds = list(map(near.plain, arrays))
                feeds[i], feeds[j] = pair
                yield feeds
            return


def _nested(example: Example) -> Iterator[list[Feed]]:
    """Yield feeds that make the second operand a part of the first, if it is smaller and fits."""
    if len(example.arrays) > 1:
        x, y, *others = example.arrays
        fits = x.ndim == y.ndim and all(map(le, y.shape, x.shape))
        if fits and x.dtype == y.dtype and y.size < x.size:
            yield [near.plain(x), near.corner(x, y.shape), *map(near.plain, others)]


def _valid(trial: Trial, case: Case) -> Iterator[Case]:
    """Yield a case that has other values than the sample gave, unless the reference refuses it."""
    with suppress(ValueError):
        trial.expected(case)
        yield case


def layouts(trial: Trial) -> Iterator[Case]:
    """Yield cases whose operands are views, made inside the function and before it."""
    matrix = _example(trial, un.float32, _MATRIX, 1, -1)
    batch = _example(trial, un.float64, _BATCH, 0, 0)
    # Equal columns would leave a matrix without factors.
    last = partial(near.broadcast, axis=0 if trial.record.rounding is Rounding.NORMWISE else -1)
    plan = [
        (matrix, _in_turn(matrix, near.transposed)),
        (matrix, _in_turn(matrix, near.stepped, near.backwards)),
        (matrix, _in_turn(matrix, near.broadcast, near.plain)),
        (batch, _in_turn(batch, near.backwards, near.stepped)),
        (batch, _in_turn(batch, near.transposed, near.broadcast)),
        (batch, _in_turn(batch, last, near.transposed)),
    ]
    plan += [(batch, feeds) for feeds in _nested(batch)]
    squares = (_example(trial, un.float32, _SQUARE, variant) for variant in (1, 2))
    for example in chain([batch], squares, _long_calls(trial, un.float64)):
        if found := list(_aliased(example)):
            plan += [(example, feeds) for feeds in found]
            break
    for is_passed_in in (False, True):
        for example, feeds in plan:
            yield from _valid(trial, Case(example, feeds, is_passed_in=is_passed_in))


def sizes(trial: Trial) -> Iterator[Case]:
    """Yield cases with many axes, with odd lengths, and with enough elements for threads."""
    record, example = trial.record, partial(_example, trial)
    examples = [
        example(un.float64, _SIX_AXES, 1, broadcasts=True),
        example(un.float32, _FIVE_AXES, 0),
        example(un.float64, (LONG, 3), 0, -1),
        example(un.float32, (3, LONG), 1, 0, broadcasts=True),
        example(un.float32, (131, 33), 0, -1),
        example(un.int32, (33, 17), 1, 0),
        example(un.uint8, (2, 131), 0, -1),
    ]
    if not record.is_elementwise:
        examples += [
            example(un.float64, (LONG, 2), 1, 0),
            example(un.float64, (2, LONG), 0, -1),
            example(un.float64, (17, 67), 2, 0, broadcasts=True),
            example(un.float32, (67, 3), 3, -1),
            example(un.float32, (4 * LONG - 1,), 0),
        ]
    for dtype in dict.fromkeys(_dtype(trial, dtype) for dtype in (un.float64, un.float32)):
        examples += _long_calls(trial, dtype)
    return map(Case, {found.signature: found for found in examples}.values())


def constants(trial: Trial) -> Iterator[Case]:
    """Yield cases in which an operand, or each, is known when the function is compiled."""
    record = trial.record
    # Special values tell `x * 0` from 0, and `x + 0` from `x`.
    fill = packed(special_values, 1) if record.is_elementwise else moderate
    floats = _example(trial, un.float32, _MATRIX, 1, -1, fill=fill)
    small = _example(trial, un.float64, _SMALL, 0)
    count = len(floats.arrays)
    yield Case(small, _in_turn(small, near.constant))
    for index, x in enumerate(floats.arrays):
        yield _with_feed(floats, index, near.constant(x))
    if count < 2:
        return
    examples = [floats]
    if record.is_elementwise and _dtype(trial, un.int32) != _dtype(trial, un.float32):
        examples.append(_example(trial, un.int32, _MATRIX, 1, -1, fill=fill))
    for example in examples:
        for (index, x), value in product(enumerate(example.arrays), _UNIFORM):
            is_last = index == len(example.arrays) - 1
            if is_inexact(x) or (is_last and x.dtype.kind == "i" and type(value) is int):
                is_full = not (record.is_elementwise and is_last)
                feed = near.uniform(x, value, is_full=is_full)
                yield from _valid(trial, _with_feed(example, index, feed))


def _with_feed(example: Example, index: int, feed: Feed) -> Case:
    feeds = _in_turn(example, near.plain)
    feeds[index] = feed
    return Case(example, feeds)


def pairs(trial: Trial) -> Iterator[Case]:
    """Yield cases in which elementwise ops, views and reductions feed the op, and are fed by it."""
    matrix = _example(trial, un.float32, _MATRIX, 1, -1, broadcasts=True)
    batch = _example(trial, un.float64, _BATCH, 0, 0)
    small = _example(trial, un.float32, _SMALL, 2)
    plan: list[tuple[Example, Layout, Callable[[Array], Consumer], bool]] = [
        (batch, near.computed, near.into_elementwise, False),
        (matrix, near.reduced, near.into_view, False),
        (batch, near.transposed, near.into_sum, False),
        (matrix, near.computed, near.into_sum, True),
        (batch, near.reduced, near.into_elementwise, True),
        (small, near.computed, near.into_max, False),
        (small, near.stepped, near.into_view, True),
    ]
    for example, feed, consumer, keeps_all in plan:
        after = consumer(trial.expected(example))
        yield Case(example, _in_turn(example, feed), after, keeps_all=keeps_all)


def gradients(trial: Trial) -> Iterator[Case]:
    """Yield cases at which the op is smooth: on views, with many axes, and large."""
    into_domain = trial.record.smooth
    if into_domain is None or un.float64 not in trial.dtypes:
        return
    example = partial(_example, trial, un.float64, fill=smooth, is_smooth=True)
    matrix, batch = example(_MATRIX, 1, 0), example(_BATCH, 0, -1)
    yield Case(matrix, _in_turn(matrix, near.transposed))
    yield Case(example(_SIX_AXES, 1, 0, broadcasts=True))
    yield Case(example((LONG, 2), 0, -1))
    yield Case(example(_FIVE_AXES, 0, -1))
    yield Case(batch, _in_turn(batch, near.stepped, near.backwards))
    yield Case(batch, _in_turn(batch, near.broadcast, near.plain))
    for feeds in islice(_aliased(batch), 1):
        aliased = Case(batch, feeds)
        if all(map(np.array_equal, into_domain(*aliased.arrays), aliased.arrays)):
            yield aliased
    if trial.record.gradient is None:  # a formula is tried at all magnitudes
        yield Case(example(_MATRIX, 1, 0, fill=spread))
        yield Case(example(_BATCH, 0, -1, fill=spread))
