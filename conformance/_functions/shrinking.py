"""Making a failing call smaller and rounder, while it keeps its signature and its flaw."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from unified._interface.dtypes import Array

from .. import _neighbours as near
from .._dtypes import is_inexact, widest
from .domain import Domain
from .flaw import Flaw
from .plan import Call
from .signature import leading_shape

_ATTEMPTS = 60  # for each kind of change; those of the shape may compile


def shrunk(
    check: Callable[[Call], object], call: Call, flaw: Flaw, domains: Sequence[Domain]
) -> tuple[Call, Flaw]:
    """Return the least call found for which `check` raises a flaw with the same cause."""

    def flaw_of(other: Call) -> Flaw | None:
        if not all(d.holds(x).all() for d, x in zip(domains, other.arrays, strict=True)):
            return None
        try:
            check(other)
        except Exception as error:
            if isinstance(error, Flaw) and error.cause == flaw.cause:
                return error
        return None

    if flaw.element and call.lanes and all(call.lanes):  # the short way, which compiles nothing new
        lane = call.lane(flaw.element.lane)
        for weight in (call.weight, -call.weight):
            if found := flaw_of(alone := replace(lane, weight=weight)):
                call, flaw = alone, found
                break
    for changes in (_plainer, _fewer_lanes, _smaller_cores, _plainer, _rounder):
        untried = changes(call)
        for _ in range(_ATTEMPTS):
            if (other := next(untried, None)) is None:
                break
            # Fewer elements get other cotangents, and a rule may be wrong for one sign only.
            signs = (1, -1) if flaw.cause == "gradient" and changes is _fewer_lanes else (1,)
            for signed in (replace(other, weight=sign * other.weight) for sign in signs):
                if found := flaw_of(signed):
                    call, flaw, untried = signed, found, changes(signed)
                    break
    return call, flaw


def _plainer(call: Call) -> Iterator[Call]:
    if call.layout is not near.plain:
        yield replace(call, layout=near.plain)
    if not call.is_even:
        yield from (replace(call, is_even=True, weight=weight) for weight in (1.0, -1.0, 2.0))


def _fewer_lanes(call: Call) -> Iterator[Call]:
    """Yield the call without a leading axis, or with a part of it."""
    ranks = [len(leading_shape(*x)) for x in zip(call.arrays, call.signature.inputs, strict=True)]
    for axis, size in enumerate(call.lanes):
        for part in [0] if size == 1 else _parts(size):
            arrays = []
            for x, rank in zip(call.arrays, ranks, strict=True):
                own = axis - len(call.lanes) + rank
                is_whole = own < 0 or (x.shape[own] == 1 and size != 1)
                arrays.append(x if is_whole else x[(*[slice(None)] * own, part)])
            yield call.at(arrays)


def _smaller_cores(call: Call) -> Iterator[Call]:
    sizes = call.signature.sizes_of(call.arrays)
    for name in call.signature.names:
        for part in _parts(sizes[name]):
            arrays = []
            for x, core in zip(call.arrays, call.signature.inputs, strict=True):
                key = [part if axis == name else slice(None) for axis in core]
                arrays.append(x[*[slice(None)] * (x.ndim - len(core)), *key])
            yield call.at(arrays)


def _parts(size: int) -> list[slice]:
    ends = [(0, size // 2), (size // 2, size), (0, size - 1), (1, size)] if size > 1 else []
    return [slice(*pair) for pair in dict.fromkeys(ends)]


def _rounder(call: Call) -> Iterator[Call]:
    """Yield the call with each element as its sign, and with fewer digits in one input."""
    signs = [np.asarray(np.sign(widest(x).real)).astype(x.dtype) for x in call.arrays]
    if not all(map(np.array_equal, signs, call.arrays)):  # all at once, so that ties stay
        yield call.at(signs)
    for digits in (0, 1, 2, 4):
        for index, x in enumerate(call.arrays):
            if is_inexact(x) and not np.array_equal(rounded := _rounded(x, digits), x):
                yield call.at([*call.arrays[:index], rounded, *call.arrays[index + 1 :]])


def _rounded(x: Array, digits: int) -> Array:
    return np.asarray(widest(x).round(digits)).astype(x.dtype)
