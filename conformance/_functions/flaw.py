"""What is wrong with one call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unified._interface.dtypes import Array

from .._dtypes import widest
from .signature import Core


class Element(NamedTuple):
    """The element at fault, in the result or the gradient numbered `position`."""

    position: int
    where: tuple[int, ...]
    lane: tuple[int, ...]  # the part of `where` that indexes leading axes
    actual: complex
    expected: complex
    tolerance: float


class Flaw(Exception):
    """A call fails. A smaller call shows the same flaw if it has the same `cause`."""

    def __init__(
        self,
        cause: str,
        detail: str,
        element: Element | None = None,
        cotangents: Sequence[Array] = (),
        assertion: str | None = None,
    ) -> None:
        super().__init__(detail)
        self.cause, self.element, self.cotangents = cause, element, cotangents
        self.assertion = assertion  # of `results`, where no one element is at fault


class Refusal(Exception):
    """The function does not take a call, and need not."""


def raised(error: Exception, cotangents: Sequence[Array] = ()) -> Flaw:
    name = type(error).__name__
    flaw = Flaw(name, f"it raised {name}: {str(error).strip()}", cotangents=cotangents)
    flaw.__cause__ = error
    return flaw


def worst_element(
    actual: Sequence[Array],
    expected: Sequence[Array],
    tolerances: Sequence[Array],
    cores: Sequence[Core],
) -> Element | None:
    """Return the element that is furthest out. One with an infinite tolerance is not judged."""
    for position, (got, wanted, tolerance) in enumerate(
        zip(actual, expected, tolerances, strict=True)
    ):
        with np.errstate(all="ignore"):
            error = np.nan_to_num(abs(widest(got) - wanted), nan=np.inf, posinf=np.inf)
            excess = np.where(error > tolerance, error / tolerance, 0)
        if excess.any():
            where = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
            values = widest(got)[where].item(), wanted[where].item()
            lane = where[: len(where) - len(cores[position])]
            return Element(position, where, lane, *values, float(tolerance[where]))
    return None
