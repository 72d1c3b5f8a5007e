"""The memory that arrays share.

It stays a NumPy buffer for as long as it can, so that its values can steer Python. It is promoted
to a tensor when it receives one, or when a traced region writes to it.
"""

from __future__ import annotations

from typing import Literal
from weakref import WeakSet

import numpy as np

import unified as un
from unified._errors import ArgumentError, GradientError, TraceError
from unified._interface.dtypes import Array, DType
from unified._interface.stack import active_stack
from unified._ops.checks import ensure
from unified._support.source import at
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import views
from unified._wrap_numpy.arrays.links import Link, either_state, picked, placed
from unified._wrap_numpy.arrays.views import View, whole
from unified._wrap_numpy.session import Region, Retrace, now, session

Owner = Literal["program", "caller", "closure"]

_WRITE_TO_CONSTANT = (
    "wrap_numpy: this writes a traced or followed value into a NumPy array from outside the call, "
    "which is a constant. Make the array inside, copy it first, or pass it as an argument."
)


class Storage:
    """A tensor, or else a NumPy `buffer`, with its axes in the order of memory."""

    def __init__(self, content: Tensor | Array, owner: Owner = "program") -> None:
        self.tensor = content if isinstance(content, Tensor) else None
        self.buffer = None if isinstance(content, Tensor) else _in_memory_order(content)
        self.root = content
        self.owner = owner
        self.born = now() if owner == "program" else -1
        self.version = 0
        self.original: Array | None = None  # of the caller's buffer, before the first write
        self.is_shared_in_part = False
        self.is_row_major = True  # in NumPy too, whichever of its links holds
        self.links: list[Link] = []
        self.dependents: WeakSet[Storage] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.root if self.buffer is None else self.buffer).shape

    @property
    def dtype(self) -> DType:
        return self.root.dtype

    def read(self, view: View) -> Tensor:
        """Return the elements of a view. That may be the storage's own tensor, which changes."""
        return views.read(self._as_tensor() if self.tensor is None else self.tensor, view)

    def before_write(self) -> None:
        """Get ready for any write. A region that would change a NumPy buffer starts again."""
        if self.is_shared_in_part:
            raise ArgumentError(
                "wrap_numpy: this writes to an argument that overlaps another in part. Pass a copy "
                f"of one, or pass the whole array and take the views inside.{at()}"
            )
        self.version += 1
        if self.tensor is not None:
            return
        if self.owner == "caller" and self.original is None and self.buffer is not None:
            stack = active_stack()
            if stack.wrapper is not None or stack.is_building:
                self.original = self.buffer.copy()
        for region in session().outside_of(self.born):
            self._check_can_hold_tensors()
            raise Retrace(region, lambda: self._promote_for(region))  # noqa: B023

    def write(self, view: View, values: Tensor) -> None:
        """Write values of the right shape and dtype, also to the arrays that this may be."""
        self._put(view, values)
        if not self.links and not self.dependents:
            return
        changed = {self: view}
        for link in self.links:
            if link.source._is_constant:
                ensure(~link.holds(), _WRITE_TO_CONSTANT + at())
            else:
                _note(changed, link.source, self._pass_to(link, view))
        others = {x for storage in changed for x in storage.dependents or () if x is not self}
        for other in sorted(others, key=lambda x: x.born):
            for link in other.links:
                if link.source in changed:
                    _note(changed, other, other._take_from(link, changed[link.source]))

    def link(self, link: Link) -> None:
        """Note that this may be part of an older storage, and so of the sources of that."""
        for new in [link, *map(link.then, link.source.links)]:
            for index, old in enumerate(self.links):
                if old.source is new.source and old.view == new.view:
                    self.links[index] = old._replace(
                        state=either_state(old.view, old.state, new.state)
                    )
                    break
            else:
                self.links.append(new)
            new.source.dependents = new.source.dependents or WeakSet()
            new.source.dependents.add(self)
        for region in session().regions[-1:]:
            region.linked.append(self)

    def unlink(self) -> None:
        """Forget the links, whose trace has ended."""
        for link in self.links:
            if link.source.dependents:
                link.source.dependents.discard(self)
        self.links = []

    def _pass_to(self, link: Link, changed: View) -> View:
        """Bring a source in line after a write to this. Return the view of it that has changed."""
        source = link.source
        own, theirs = (changed, changed) if link.is_whole else (whole(self.shape), link.view)
        if theirs is not None:
            return source._put_if(link.state, theirs, self.read(own))
        theirs, values = whole(source.shape), cast(self.read(own), source.dtype)
        return source._put(theirs, placed(source.read(theirs), link.state, values))

    def _take_from(self, link: Link, changed: View) -> View:
        """Come in line after a write to a source. Return the view of this that has changed."""
        own, theirs = (changed, changed) if link.is_whole else (whole(self.shape), link.view)
        if theirs is not None:
            return self._put_if(link.state, own, link.source.read(theirs))
        values = cast(link.source.read(whole(link.source.shape)), self.dtype)
        return self._put(own, picked(values, link.state, self.read(own)))

    def _put_if(self, holds: Tensor, view: View, values: Tensor) -> View:
        old = self.read(view)
        return self._put(view, un.where(holds, cast(values, old.dtype), old))

    def _put(self, view: View, values: Tensor) -> View:
        self.before_write()
        if self.tensor is None:
            self._check_can_hold_tensors()
            self.tensor = self._as_tensor()
        views.write(self.tensor, view, values)
        return view

    def _promote_for(self, region: Region) -> None:
        self.tensor = self._as_tensor()
        region.promoted.append(self)

    @property
    def _is_constant(self) -> bool:
        is_earlier = self.owner == "program" and self.born < session().born
        return self.tensor is None and (self.owner == "closure" or is_earlier)

    def _check_can_hold_tensors(self) -> None:
        if self._is_constant:
            error = TraceError if active_stack().is_building else GradientError
            raise error(_WRITE_TO_CONSTANT + at())

    def _as_tensor(self) -> Tensor:
        assert self.buffer is not None
        flat = self.buffer.reshape(-1)
        if flat.size > 1 and not flat.view(np.uint8).any():  # a graph need not hold the zeros
            return un.zeros(self.buffer.shape, self.buffer.dtype)
        return un.asarray(self.buffer)


def _note(changed: dict[Storage, View], storage: Storage, view: View) -> None:
    changed[storage] = view if changed.get(storage, view) == view else whole(storage.shape)


def _in_memory_order(root: Array) -> Array:
    if root.flags.c_contiguous:
        return root
    return root.transpose(np.argsort([-stride for stride in root.strides], kind="stable"))
