"""The calls that a function is tried on: the suite's shapes, values and views, for a signature."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from math import prod

import numpy as np

import unified as un
from unified._interface.dtypes import Array, DType, float_info, kind

from .. import _fillers as fillers
from .. import _neighbours as near
from .._dtypes import widest_dtype
from .._fillers import Filler, Shape
from .._samples import LARGE, SHAPES, SQUARE, Planned
from .domain import Domain
from .signature import Signature

Layout = Callable[[Array], near.Feed]

_SIZES = (3, 4, 2, 5)  # unlike each other, so that a transposition shows
_LONG = 19
_BLOCKS = (256, 257)  # sizes that do and do not fill the blocks of a hand-written kernel
_BATCH = (2, 3)
_ELEMENTS = 2048  # a call with many lanes has about so many at most
_LAYOUTS = (near.transposed, near.stepped, near.backwards, near.broadcast)


@dataclass(frozen=True, eq=False)
class Call:
    """The inputs of one call, how they lie in memory, and the kind of its cotangent."""

    signature: Signature
    arrays: tuple[Array, ...]
    layout: Layout = near.plain
    weight: float = 1.0  # multiplies the cotangent
    is_even: bool = False  # the cotangent is `weight` throughout, rather than random
    is_ordinary: bool = False  # no value is special or extreme
    is_basic: bool = False  # it runs on every backend and compiled, and not only once

    @property
    def lanes(self) -> Shape:
        return self.signature.lanes_of(self.arrays)

    @property
    def dtype(self) -> DType:
        return np.result_type(self.arrays[0])

    @property
    def rows(self) -> list[Array]:
        return self.signature.in_rows(self.arrays)

    def lane(self, index: Sequence[int]) -> Call:
        """Return the call of one lane. Where the index lacks leading axes, it takes the first."""
        whole = (0,) * (len(self.lanes) - len(index)) + tuple(index)
        row = np.ravel_multi_index(whole, self.lanes) if self.lanes else 0
        return self.at([x[row] for x in self.rows])

    def at(self, arrays: Sequence[Array]) -> Call:
        """Return the same call on other arrays. A broadcast view repeats a part of each."""
        return replace(self, arrays=tuple(self.layout(np.asarray(x)).value() for x in arrays))


def _positive(low: float, high: float) -> Filler:
    return lambda shape, dtype, nth, rng: np.asarray(rng.uniform(low, high, shape), dtype)


# Values that a function is likely to take, if no domain is given. The first that it does is used.
TAME: tuple[Filler, ...] = (fillers.moderate, _positive(0.1, 0.9), _positive(1.1, 2.9))


def _landmarks(dtype: DType) -> Array:
    """Where formulas branch. Infinities and NaN lie outside every domain."""
    values = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 6, -6, 20, -20, 0.1, 1e-4, -1e-4]
    return np.array([*values, 100, -100, 1000, -1000], dtype)


def _special(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    values = fillers.packed(_landmarks)(shape, dtype, nth, rng)
    return values + 1j * rng.choice(_landmarks(dtype)[:6], shape) if dtype.kind == "c" else values


def _magnitudes(decades: int, *, by_lane: bool = False) -> Filler:
    """Fill with values from 10^-decades to 10^decades, of either sign."""

    def fill(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
        sizes = (*shape[:1], *[1] * (len(shape) - 1)) if by_lane else shape
        scales = 10 ** rng.uniform(-decades, decades, sizes)
        return np.asarray(fillers.moderate(shape, dtype, nth, rng) * scales)

    return fill


def _zeros(owner: int, others: Filler) -> Filler:
    return lambda shape, dtype, nth, rng: others(shape, dtype, nth, rng) * (nth != owner)


_EDGES: tuple[Filler, ...] = (
    fillers.ordinary,
    fillers.spread,
    fillers.ties,
    fillers.sparse,
    _special,
    fillers.sprinkled(_landmarks),
    _magnitudes(2),
    _magnitudes(4),
    _magnitudes(3, by_lane=True),
)


class Plan:
    """Makes calls in one dtype. Those about shapes and views have the `tame` values."""

    def __init__(
        self, signature: Signature, domains: Sequence[Domain], dtype: DType, seed: int, tame: Filler
    ) -> None:
        self._signature, self._domains, self._dtype, self._tame = signature, domains, dtype, tame
        self._rng = np.random.default_rng(seed)
        self._sizes = dict(zip(signature.names, cycle(_SIZES)))
        elements = sum(map(prod, signature.core_shapes(self._sizes)))
        self._is_elementwise = not any(signature.inputs)
        # Calls that differ in their values share this shape, since each shape may be compiled.
        self._many = (prod(SQUARE) if self._is_elementwise else min(_ELEMENTS // elements + 2, 24),)

    def single(self) -> Call:
        """Return the simplest call: one lane, with no leading axes."""
        return replace(self._call(()), is_basic=True)

    def typical(self) -> Call:
        """Return a call with many lanes, from which to learn the sizes of results and slopes."""
        return replace(self._call(self._many), is_basic=True)

    def few_lanes(self) -> Call:
        """Return a small call whose operands have two axes or more."""
        return self._call(_BATCH if self._is_elementwise else (2,))

    def values(self) -> Iterator[Call]:
        """Yield calls with both signs, ties, zeros, the points where formulas branch, and tails."""
        inputs = range(len(self._domains))
        fills = [*TAME[:2], *_EDGES, *[_zeros(owner, self._tame) for owner in inputs]]
        if any(domain.margins for domain in self._domains):
            fills.append(self._across_domain)
        for fill, weight in zip(fills, cycle((1.0, -8.0, 0.125))):
            yield replace(self._call(self._many, fill), weight=weight, is_basic=True)
        if self._dtype.itemsize >= 4:  # a rule must not clip a cotangent, nor flush it to zero
            yield from [replace(self._call(self._many), weight=2.0**n) for n in (30, -30)]

    def basic_shapes(self) -> Iterator[Call]:
        """Yield calls that broadcast, that are empty, and whose operands are views."""
        yield replace(self._call([(2, 1), (3,), ()]), is_basic=True)
        yield replace(self._call([(0,), ()]), is_basic=True)
        for layout in _LAYOUTS:
            call = replace(self._call(_BATCH), layout=layout, is_basic=True)
            yield call.at(call.arrays)

    def more_shapes(self) -> Iterator[Call]:
        """Yield every way to broadcast each input, and cores that are square, short or long."""
        count, names = len(self._domains), self._signature.names
        yield from map(self._call, [(1,), (2, 1, 2, 3), (2, 0, 3)])
        for index in range(count if count > 1 else 0):
            for shape in [(), (3,), (2, 1), (1, 3)]:
                yield self._call([shape if i == index else _BATCH for i in range(count)])
        yield self._call([(3, 3), (3, 1), (3,)], sizes=dict.fromkeys(names, 3))
        if len(names) > 1:
            yield self._call((2,), sizes=dict(zip(names, cycle((4, 2, 5, 3)))))
        for name in names:
            for size in (1, 0, _LONG):
                yield self._call((2,), sizes=self._sizes | {name: size})
            for sizes in [self._sizes | {name: size} for size in _BLOCKS]:
                if sum(map(prod, self._signature.core_shapes(sizes))) <= _ELEMENTS:
                    yield self._call((), sizes=sizes)
        optional = sorted(self._signature.optional)
        for missing in [*[[name] for name in optional], *[optional] * (len(optional) > 1)]:
            yield self._call((), signature=self._signature.without(missing))
        yield self._call(LARGE if self._is_elementwise else (5 * self._many[0] + 11,))

    def random(self, count: int) -> Iterator[Call]:
        """Yield calls with any of the suite's shapes, and any kind of values."""
        fills = [*TAME, *_EDGES]
        for _ in range(count):
            shape = SHAPES[self._rng.integers(len(SHAPES))]
            fill = fills[self._rng.integers(len(fills))]
            source = Planned(self._dtype, shape, fill, int(self._rng.integers(6)))
            sizes = {name: int(self._rng.integers(1, 6)) for name in self._sizes}
            yield self._call(source.broadcastable(shape, 3), fill, sizes)

    def _across_domain(
        self, shape: Shape, dtype: DType, nth: int, rng: np.random.Generator
    ) -> Array:
        domain = self._domains[nth]
        values = self._tame(shape, dtype, nth, rng)
        if len(domain.margins) == 2:
            values = np.asarray(rng.uniform(domain.margins[0], domain.margins[1], shape), dtype)
        if domain.margins:
            values.flat[nth::5] = domain.margins
        return values

    def _call(
        self,
        lanes: Shape | list[Shape],
        fill: Filler | None = None,
        sizes: Mapping[str, int] | None = None,
        signature: Signature | None = None,
    ) -> Call:
        """Return a call. The inputs take their leading shapes from a list of `lanes` in turn."""
        signature, dtype = signature or self._signature, self._dtype
        cores = signature.core_shapes(self._sizes if sizes is None else sizes)
        leading = cycle(lanes if isinstance(lanes, list) else [lanes])
        # No product of a few values may overflow, as it soon would in float16.
        limit = float(np.iinfo(dtype).max if kind(dtype) in "iu" else float_info(dtype).max) ** 0.25
        arrays = []
        for nth, (core, domain) in enumerate(zip(cores, self._domains, strict=True)):
            shape = (*next(leading), *core)
            x = np.asarray((fill or self._tame)(shape, widest_dtype(dtype), nth, self._rng))
            x = np.where(abs(x) > limit, x / np.maximum(abs(x), 1) * limit, x)
            arrays.append(domain.folded(abs(x) if dtype.kind == "u" else x, dtype))
            if not domain.holds(arrays[-1]).all():
                raise un.DomainError(
                    f"check_function: {dtype} has too few values between {domain.low} and "
                    f"{domain.high}. Widen the domain, or leave {dtype} out of dtypes."
                )
        return Call(signature, tuple(arrays), is_ordinary=fill is None)
