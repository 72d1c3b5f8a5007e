"""A function of `unified.scipy` on one backend, as a trial whose reference is SciPy."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from ._dtypes import is_inexact
from ._problem import noise_like
from ._records import Example, Record
from ._scipy.record import SCIPY_RECORDS
from ._stencil import derivative, in_64_bits
from ._trial import Trial


class _Unlisted(Record):
    def __post_init__(self) -> None:
        """Stay out of the table of ops."""


class SciPyTrial(Trial):
    """The examples are the record's own. None is drawn or shrunk, which would leave the domain."""

    can_shrink = False

    def __init__(self, name: str, backend: un.Context) -> None:
        self.given = given = SCIPY_RECORDS[name]
        smooth, edges = _examples(given.smooth), _examples(given.edges)
        reference = partial(given.use, import_module("scipy"))
        record = _Unlisted(name, scipy_function(name), reference, lambda _: [*smooth, *edges][0])
        super().__init__(record, backend, count=0, seed=0)
        self.planned = self.supported([*smooth, *edges])
        self.smooth = [
            x
            for x in self.supported(smooth)
            if any(map(is_inexact, x.arrays)) and is_inexact(self.expected(x))
        ]
        self._slopes: dict[Example, dict[int, Array]] = {}

    def on(self, backend: un.Context) -> Trial:
        return SciPyTrial(self.record.name, backend)

    def tolerance(self, example: Example, expected: Array) -> Array:
        return tolerances.for_scipy(self.given.tolerance, expected, self.given.is_elementwise)

    def directions(self, example: Example, seed: int = 0) -> dict[int, Array]:
        """Return a random direction for each float input, by its position."""
        rng = np.random.default_rng(seed)
        floats = {index: x for index, x in enumerate(example.arrays) if is_inexact(x)}
        return {index: noise_like(rng, x).astype(x.dtype) for index, x in floats.items()}

    def slopes(self, example: Example) -> dict[int, Array]:
        """Return the derivative of SciPy's result along each of the `directions`."""
        if example not in self._slopes:
            reference, arrays = partial(self.expected, example), in_64_bits(example)
            self._slopes[example] = {
                index: derivative(reference, arrays, {index: v})
                for index, v in self.directions(example).items()
            }
        return self._slopes[example]


def scipy_function(name: str) -> Callable[..., Any]:
    """Return a record's use of `unified.scipy`."""
    return partial(SCIPY_RECORDS[name].use, import_module("unified.scipy"))


def _examples(cases: Iterable[Sequence[Any]]) -> list[Example]:
    return [Example(*map(np.array, inputs)) for inputs in cases]
