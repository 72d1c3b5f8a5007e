"""When one storage is part of another, as only the running graph can tell.

After a traced branch or loop, a variable holds a new storage that may be one of several arrays. It
has a link to each, and writes are passed along those in both directions.
"""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, NamedTuple

import unified as un
from unified._errors import TraceError
from unified._support.source import at
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import views
from unified._wrap_numpy.arrays.views import View, whole

if TYPE_CHECKING:
    from unified._wrap_numpy.arrays.storage import Storage


class Link(NamedTuple):
    """An array is `view` of `source` if the bool `state` is true.

    Without a view, `state` has for each element its flat index in the source, or else -1.
    """

    source: Storage
    view: View | None
    state: Tensor

    @property
    def is_whole(self) -> bool:
        """Whether the array would be all of the source, in the same order."""
        return self.view == whole(self.source.shape)

    def holds(self) -> Tensor:
        """Return whether any element is shared."""
        return self.state if self.view else un.any(self.state >= 0)

    def positions(self) -> Tensor:
        """Return the flat index of each element in the source, or -1."""
        if self.view is None:
            return self.state
        if self.view.part:
            raise TraceError(
                "wrap_numpy: a traced loop or branch cannot choose this view of a real or "
                f"imaginary part. Take a .copy() of it.{at()}"
            )
        return un.where(self.state, views.read(_counted(self.source.shape), self.view), -1)

    def then(self, onward: Link) -> Link:
        """Return the link to a source of the source."""
        if self.view and onward.view and (self.is_whole or onward.is_whole):
            view = onward.view if self.is_whole else self.view
            return Link(onward.source, view, self.state & onward.state)
        return Link(onward.source, None, picked(onward.positions(), self.positions(), -1))

    def within(self, other: Link, shape: tuple[int, ...]) -> tuple[View | None, Tensor]:
        """Return the view and state of a link to another array of the source, which has `shape`."""
        if self.view and self.view == other.view:
            return whole(shape), self.state & other.state
        inverse = placed(un.full(self.source.shape, -1), other.positions(), _counted(shape))
        return None, picked(inverse, self.positions(), -1)


def either_state(view: View | None, first: Tensor, second: Tensor) -> Tensor:
    """Return the state of one link for two that have the same source and view."""
    return first | second if view else un.maximum(first, second)


def picked(source: Tensor, positions: Tensor, otherwise: Tensor | int) -> Tensor:
    """Return the elements at some flat positions, and `otherwise` at those that are -1."""
    flat = un.concat([un.reshape(source, (source.size,)), un.zeros(1, source.dtype)])
    return un.where(positions >= 0, flat[positions], otherwise)


def placed(target: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    """Return a tensor with values at some flat positions. -1 is a spare place at the end."""
    flat = un.concat([un.reshape(target, (target.size,)), un.zeros(1, target.dtype)])
    flat[positions] = values
    return un.reshape(flat[:-1], target.shape)


def _counted(shape: tuple[int, ...]) -> Tensor:
    return un.reshape(un.arange(prod(shape)), shape)
