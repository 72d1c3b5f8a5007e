"""The examples that a record is tried on: a fixed plan that is always run, and random ones."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product, starmap
from math import prod
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import unified as un
from unified._interface.dtypes import Array, DType, real_dtype

from ._dtypes import ALL, COMPLEX
from ._fillers import (
    Filler,
    Shape,
    alone,
    gradient_specials,
    ordinary,
    packed,
    paired,
    smooth,
    sparse,
    special_values,
    sprinkled,
    subnormal,
    ties,
)
from ._records import Example, Record
from ._records.record import Source
from ._tolerances import Rounding

# XLA compiles for each shape, so all come from a small pool.
SHAPES: list[Shape] = [(3,), (2, 3), (), (2, 2, 3), (1,), (3, 1), (3, 3), (0,), (2, 0, 3)]
SQUARE: Shape = (21, 21)  # room for every pair of special values of any dtype
LARGE: Shape = (2, 4100)  # compilers take other paths from 4,096 elements up
_TALL: Shape = (1030, 4)  # large too, with rows so short that each element counts
_KINDS_OF_SHAPE: list[tuple[Shape, int]] = [
    ((), 2), ((1,), 4), ((3, 1), 5), ((0,), 7), ((2, 0, 3), 0), ((2, 0, 3), 1), ((2, 3, 2, 2), 0),
    ((2, 2, 3, 2, 2), 3),
]  # fmt: skip
_VARIANTS = 10  # enough for each option of each choice to have a turn


class Planned(Source):
    """The source for the fixed plan. At every choice it takes the option numbered `variant`."""

    def __init__(
        self, dtype: DType, shape: Shape, fill: Filler, variant: int, broadcasts: bool = True
    ) -> None:
        self.dtype = dtype
        self._shape, self._fill, self._variant, self._broadcasts = shape, fill, variant, broadcasts
        self._rng = np.random.default_rng(variant)
        self._arrays = 0

    def choice(self, options: Sequence[Any]) -> Any:
        return options[self._variant % len(options)]

    def shape(self, min_ndim: int = 0, *, empty: bool = True) -> Shape:
        shape = (2,) * (min_ndim - len(self._shape)) + self._shape
        return shape if empty else tuple(size or 2 for size in shape)

    def array(self, shape: Shape, dtype: DType | None = None) -> Array:
        self._arrays += 1
        return self._fill(shape, dtype or self.dtype, self._arrays - 1, self._rng)

    def integers(self, shape: Shape, low: int, high: int) -> Array:
        return np.asarray(self._rng.integers(low, high, shape))

    def broadcastable(self, shape: Shape, count: int) -> list[Shape]:
        return super().broadcastable(shape, count) if self._broadcasts else [shape] * count


class _Drawn(Planned):
    """Leaves every choice to Hypothesis, which can then shrink a failure."""

    def __init__(self, draw: st.DrawFn, dtypes: Sequence[DType], is_smooth: bool) -> None:
        self._draw, self._is_smooth = draw, is_smooth
        super().__init__(self.choice(dtypes), self.choice(SHAPES), smooth, 0)
        if is_smooth:
            self._rng = np.random.default_rng(draw(st.integers(0, 2**16)))

    def choice(self, options: Sequence[Any]) -> Any:
        return options[self._draw(st.integers(0, len(options) - 1))]

    def array(self, shape: Shape, dtype: DType | None = None) -> Array:
        if self._is_smooth:
            return super().array(shape, dtype)
        dtype = dtype or self.dtype
        return self._draw(arrays(dtype, shape, elements(dtype), fill=st.nothing()))

    def integers(self, shape: Shape, low: int, high: int) -> Array:
        return self._draw(hnp.arrays(np.int64, shape, elements=st.integers(low, high - 1)))


def elements(dtype: DType) -> st.SearchStrategy[Any]:
    """Return a strategy for any value of `dtype` but a subnormal one, often a special one."""
    specials = st.sampled_from(special_values(dtype).tolist())
    if dtype.kind == "c":
        limit = 2.0**30  # libraries overflow at different places within a complex function
        width: Any = 8 * real_dtype(dtype).itemsize
        parts = st.floats(-limit, limit, width=width).map(lambda x: x * (abs(x) > 1 / limit))
        return st.builds(complex, parts, parts) | specials
    if dtype == un.bfloat16:  # the upper half of a float32
        wide = st.floats(width=32, allow_subnormal=False)
        return wide.map(lambda x: (np.float32(x).view("u4") >> 16 << 16).view("f4")) | specials
    if dtype.kind != "f":
        return hnp.from_dtype(dtype) | specials
    return hnp.from_dtype(dtype, allow_subnormal=False) | specials


def arrays(dtype: DType, shape: Any, values: Any, **options: Any) -> st.SearchStrategy[Array]:
    """Return Hypothesis's strategy for arrays, also in bfloat16, which it does not know."""
    drawn_as = un.float32 if dtype == un.bfloat16 else dtype
    return hnp.arrays(drawn_as, shape, elements=values, **options).map(lambda x: x.astype(dtype))


def strategy(
    record: Record, dtypes: Sequence[DType], *, is_smooth: bool = False
) -> st.SearchStrategy[Example]:
    """Return the Hypothesis strategy for valid calls of an op, or for those where it is smooth."""

    @st.composite
    def examples(draw: st.DrawFn) -> Example:
        source = _Drawn(draw, dtypes, is_smooth)
        return smooth_example(record, source) if is_smooth else record.sample(source)

    return examples()


def planned(record: Record, dtypes: Sequence[DType]) -> Iterator[Example]:
    """Yield the examples that cover every dtype, kind of shape, option and special value.

    What costs time is compiling for a new signature, so many of them differ in their values only.
    """

    def example(dtype: DType, shape: Shape, fill: Filler, variant: int) -> Example:
        return record.sample(Planned(dtype, shape, fill, variant))

    for dtype in dtypes:
        yield example(dtype, SQUARE, packed(special_values), 0)
        if record.rounding is Rounding.NONE:  # it may pick rows
            yield example(dtype, SQUARE, packed(special_values, 1), 0)
        pairs = example(dtype, (prod(SQUARE), 2), paired, 1)
        if pairs.kwargs.get("axis") == -1:
            yield pairs
    main = [dtype for dtype in dtypes if dtype in (un.float32, un.float64)] or dtypes[-1:]
    for variant, dtype in enumerate(main):
        for fill in (sprinkled(special_values), ties):
            yield example(dtype, SQUARE, fill, variant + 1)
        for fill in (sprinkled(special_values), ordinary):
            yield example(dtype, LARGE, fill, 1 - variant)
    if un.complex128 in dtypes:
        yield example(un.complex128, (2, 2, 3), ordinary, 1)
    if un.int64 in dtypes:
        yield example(un.int64, LARGE, sprinkled(special_values), 1)
    for index, (shape, variant) in enumerate(_KINDS_OF_SHAPE):
        yield example(main[index % len(main)], shape, ordinary, variant)
    variants = [example(main[-1], (2, 2, 3), ordinary, variant) for variant in range(_VARIANTS)]
    yield from {found.signature: found for found in variants}.values()
    yield from record.always


def planned_again(record: Record, dtypes: Sequence[DType]) -> Iterator[Example]:
    """Yield other values for signatures of the plan, so that they compile nothing.

    Where an op mixes its elements, packed special values leave little but NaN to compare.
    """
    for shift, dtype in enumerate(dtypes):
        fills: list[Filler] = [ordinary]
        if not record.is_elementwise:
            fills.append(sprinkled(special_values, shift))
        if not record.is_elementwise and dtype in (un.float32, un.complex128):
            fills += starmap(alone, product((np.inf, -np.inf, np.nan, -0.0), range(2)))
        for fill in fills:
            yield record.sample(Planned(dtype, SQUARE, fill, 0))


def with_every_part(examples: Sequence[Example]) -> list[Example]:
    """Return each call of an op with several results once for every `part` that a sample picks."""
    parts = sorted({x.kwargs["part"] for x in examples if "part" in x.kwargs})
    return [
        Example(*x.args, **x.kwargs | {"part": part}) for x in examples for part in parts
    ] or list(examples)


def planned_subnormal(record: Record, dtypes: Sequence[DType]) -> Iterator[Example]:
    """Yield examples with numbers so small that some hardware takes them for zero."""
    for dtype in dtypes:
        if dtype in (un.float32, un.float64):
            yield record.sample(Planned(dtype, (3, 3), subnormal, 1))


def planned_smooth(record: Record, dtype: DType) -> Iterator[Example]:
    """Yield small examples at which the op is smooth."""
    shapes: list[Shape] = [
        (2, 3),
        (2, 2, 3),
        (2, 3),
        (3, 3),
        (2, 2, 3),
        (2, 3),
        (3,),
        (),
        (2, 0, 3),
    ]
    # With the last two, the values of a write have the shape of their target.
    for variant, shape in [*enumerate(shapes), (0, (4,)), (2, (3,))]:
        yield smooth_example(record, Planned(dtype, shape, smooth, variant))


class Invalid(Example):
    """An example that must raise `error`."""

    error: type[Exception]


def planned_invalid(record: Record, dtypes: Collection[DType]) -> Iterator[Invalid]:
    """Yield the bad calls that need only `dtypes`, in single precision if there is no double."""
    singles = {un.float64: un.float32, un.complex128: un.complex64}
    lacking = set(ALL) - set(dtypes)
    for example, error in record.invalid:
        narrow = example.with_arrays(
            x.astype(singles.get(x.dtype, x.dtype)) if x.dtype in lacking else x
            for x in example.arrays
        )
        if not any(x.dtype in lacking for x in narrow.arrays):
            invalid = Invalid(*narrow.args, **narrow.kwargs)
            invalid.error = error
            yield invalid


class Lanes(Example):
    """An example for `vmap`: a call, and a `second` set of arrays for another row of the batch."""

    second: list[Array]


def planned_lanes(record: Record, dtypes: Sequence[DType], *, is_smooth: bool) -> Iterator[Lanes]:
    """Yield small examples for `vmap`: every option in the last dtype, and some in the others."""
    shapes: list[Shape] = [(2, 3), (2, 2, 3), (3,), (3, 3), (), (2, 0, 3)]
    plan = [(dtypes[-1], shapes[n % 6], n) for n in range(4 if is_smooth else _VARIANTS)]
    for dtype, shape, variant in [*plan, *[(dtype, (2, 3), 1) for dtype in dtypes[:-1]]]:
        pair = []
        for seed in range(2):
            source = Planned(dtype, shape, smooth if is_smooth else ordinary, variant)
            source._rng = np.random.default_rng((variant, seed))
            pair.append(smooth_example(record, source) if is_smooth else record.sample(source))
        lanes = Lanes(*pair[0].args, **pair[0].kwargs)
        lanes.second = pair[pair[0].signature == pair[1].signature].arrays
        yield lanes


def planned_directional(record: Record) -> Iterator[Example]:
    """Yield examples at which the op is smooth, though they hold zeros or are large."""
    for shape, fill, variant in [((3, 3), sparse, 0), ((2, 3, 3), sparse, 1), (_TALL, smooth, 0)]:
        yield smooth_example(record, Planned(un.float64, shape, fill, variant))


def planned_complex_edges(record: Record) -> Iterator[Example]:
    """Yield an example with every pair of special complex numbers."""
    source = Planned(un.complex128, SQUARE, packed(gradient_specials), 0, broadcasts=False)
    yield record.sample(source)


def planned_edges(record: Record, dtype: DType) -> Iterator[Example]:
    """Yield examples for the gradient's formula: ties, kinks, tails, and a large one."""
    pairs = (len(gradient_specials(dtype)),) * 2
    for shape, fill, variant in [
        (pairs, packed(gradient_specials), 0),
        (pairs, packed(gradient_specials), 1),
        (pairs, sprinkled(gradient_specials), 1),
        (pairs, ties, 0),
        (pairs, ties, 2),
    ]:
        yield record.sample(Planned(dtype, shape, fill, variant, broadcasts=False))
    large = Planned(dtype, _TALL, ordinary, 0, broadcasts=False)
    yield record.sample(large) if record.smooth is None else smooth_example(record, large)
    for example in record.always:
        arrays = example.arrays
        if len(arrays) == len(example.args) and all(
            x.dtype.kind in "biu" or x.dtype == dtype for x in arrays
        ):
            yield example


def smooth_example(record: Record, source: Source) -> Example:
    assert record.smooth is not None
    example = (record.smooth_sample or record.sample)(source)
    if record.is_elementwise and source.dtype in COMPLEX:  # off both axes, there is no cut
        return example
    return example.with_arrays(map(np.asarray, record.smooth(*example.arrays)))
