"""What a `for` loop runs over, in a form that a traced counter can index."""

import itertools
from collections.abc import Callable, Iterator
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.linear import Linear, floor_divided, minimum
from unified._wrap_numpy.arrays.values import Container
from unified._wrap_numpy.session import session

ENDLESS = Linear(2**62)


class Steps:
    """The items `item(0)` to `item(length - 1)`. A traced length may be negative, for none."""

    def __init__(self, length: Linear, item: Callable[[Linear], Any]) -> None:
        self.length, self.item = length, item

    def __len__(self) -> int:
        return max(conversion.integer(self.length).__index__(), 0)

    def __iter__(self) -> Iterator[Any]:
        return session().made(self.item(Linear(index)) for index in range(len(self)))

    def __reversed__(self) -> "Steps":
        return Steps(self.length, lambda index: self.item(self.length - index - 1))

    def __getitem__(self, key: Any) -> Any:
        return list(self)[key]


def counted(*arguments: Any) -> Any:
    """Return `range(*arguments)`, or steps if a bound is traced."""
    bounds = list(map(conversion.linear_of, arguments[:2]))
    if not any(x is not None and x.terms for x in bounds) or None in bounds or len(arguments) > 3:
        return range(*arguments)
    start, stop = [Linear(0), *filter(None, bounds)][-2:]
    step = range(0, 0, *arguments[2:]).step
    distance = stop - start if step > 0 else start - stop
    length = floor_divided(distance + abs(step) - 1, abs(step))
    return Steps(length, lambda index: conversion.integer(start + index * step))


def steps_of(iterable: Any) -> Steps | None:
    """Return the steps of a range or an array, and None for anything else."""
    if type(iterable) is Steps:
        return iterable
    if type(iterable) is range:
        first, step = Linear(iterable.start), iterable.step
        return Steps(Linear(len(iterable)), lambda index: conversion.integer(first + index * step))
    if isinstance(iterable, Container) and iterable.ndim:
        length = conversion.linear_of(iterable.shape[0])
        assert length is not None
        return Steps(length, lambda index: iterable[conversion.integer(index)])
    return None


def _enumerated(iterable: Any, start: Any = 0) -> Steps | None:
    steps = steps_of(iterable)
    if steps is None:
        return None
    return Steps(steps.length, lambda index: (conversion.integer(index) + start, steps.item(index)))


def _zipped(*iterables: Any, strict: bool = False) -> Steps | None:
    parts = [x for x in map(steps_of, iterables) if x is not None]
    if not parts or len(parts) < len(iterables) or (strict and len({x.length for x in parts}) > 1):
        return None
    length = reduce(minimum, [x.length for x in parts])
    return Steps(length, lambda index: tuple([x.item(index) for x in parts]))


def _reversed(iterable: Any) -> Steps | None:
    steps = steps_of(iterable)
    return None if steps is None else steps.__reversed__()


def _product(*iterables: Any, repeat: int = 1) -> Steps | None:
    parts = [x for x in map(steps_of, iterables) if x is not None and not x.length.terms] * repeat
    if len(parts) < len(iterables) * repeat:
        return None
    sizes = [max(x.length.constant, 0) for x in parts]

    def item(index: Linear) -> tuple[Any, ...]:
        flat = conversion.integer(index)
        places = [flat // prod(sizes[i + 1 :]) % size for i, size in enumerate(sizes)]
        return tuple([x.item(conversion.linear_of(i)) for x, i in zip(parts, places, strict=True)])  # type: ignore[arg-type]

    return Steps(Linear(prod(sizes)), item)


def _indices(*shape: Any) -> Steps | None:
    return _product(*map(range, shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape))


def _count(start: Any = 0, step: Any = 1) -> Steps | None:
    if type(start) is not int or type(step) is not int:
        return None
    return Steps(ENDLESS, lambda index: conversion.integer(index * step + start))


# Each gives None if it cannot do what its function would.
STEPPING: dict[Any, Callable[..., Steps | None]] = {
    enumerate: _enumerated,
    zip: _zipped,
    reversed: _reversed,
    itertools.product: _product,
    itertools.count: _count,
    np.ndindex: _indices,
}
