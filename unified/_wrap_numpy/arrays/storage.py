"""The memory that arrays share.

It stays a NumPy buffer for as long as it can, so that its values can steer Python. It is promoted
to a tensor when it receives one, or when a traced region writes to it.

After a traced branch or loop, a variable holds a new storage that may be one of several arrays. A
`Link` to each says when, and writes are passed along it in both directions.
"""

from __future__ import annotations

from typing import Literal, NamedTuple
from weakref import WeakSet

import numpy as np

import unified as un
from unified._errors import ArgumentError, GradientError, TraceError
from unified._interface.dtypes import Array, DType
from unified._interface.stack import active_stack
from unified._ops.checks import ensure
from unified._support.source import at
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import views
from unified._wrap_numpy.arrays.views import View, whole
from unified._wrap_numpy.session import Region, Retrace, now, session

Owner = Literal["program", "caller", "closure"]

_WRITE_TO_CONSTANT = (
    "wrap_numpy: this writes a traced or followed value into a NumPy array from outside the call, "
    "which is a constant. Make the array inside, copy it first, or pass it as an argument."
)


class Link(NamedTuple):
    """If `holds`, a storage is `view` of `source`. With None for that, it is some unknown part."""

    source: Storage
    view: View | None
    holds: Tensor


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
        self.loss: str | None = None  # why its values are not known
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
        self.check_is_known()
        return views.read(self._as_tensor() if self.tensor is None else self.tensor, view)

    def check_is_known(self) -> None:
        """Raise if a write may or may not have changed the values."""
        if self.loss is not None:
            raise TraceError(self.loss + at())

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
        self.before_write()
        if self.tensor is None:
            self._check_can_hold_tensors()
            self.tensor = self._as_tensor()
        views.write(self.tensor, view, values)
        if self.links or self.dependents:
            changed = {self: view}
            self._pass_to_sources(view, changed)
            for storage, part in reversed(list(changed.items())):
                storage._pass_to_dependents(part, self)

    def link(self, link: Link) -> None:
        """Note that this may be a view of another storage."""
        self.links.append(link)
        link.source.dependents = link.source.dependents or WeakSet()
        link.source.dependents.add(self)
        for region in session().regions[-1:]:
            region.linked.append(self)

    def unlink(self) -> None:
        """Forget the links, whose trace has ended."""
        for link in self.links:
            if link.source.dependents:
                link.source.dependents.discard(self)
        self.links = []

    def _pass_to_sources(self, view: View, changed: dict[Storage, View]) -> None:
        for source, linked, holds in self.links:
            if linked is None:
                source._lose()
                continue
            if source._is_constant:
                ensure(~holds, _WRITE_TO_CONSTANT + at())
                continue
            own, theirs = self._parts(view, source, linked)
            source._write_if(holds, theirs, self.read(own))
            changed[source] = (
                theirs if changed.get(source, theirs) == theirs else whole(source.shape)
            )
            source._pass_to_sources(theirs, changed)

    def _pass_to_dependents(self, view: View, writer: Storage) -> None:
        for other in sorted(self.dependents or (), key=lambda x: x.born):
            for source, linked, holds in other.links:
                if source is not self or (other is writer and len(writer.links) == 1):
                    continue
                if linked is None:
                    if other is not writer:
                        other._lose()
                    continue
                own, theirs = other._parts(view, self, linked)
                other._write_if(holds, own, self.read(theirs))
                other._pass_to_dependents(own, writer)

    def _parts(self, changed: View, source: Storage, linked: View) -> tuple[View, View]:
        """Return the views of this and of a source to bring in line, after a write to either."""
        is_same_layout = linked == whole(source.shape)
        return (changed, changed) if is_same_layout else (whole(self.shape), linked)

    def _write_if(self, holds: Tensor, view: View, values: Tensor) -> None:
        self.before_write()
        if self.tensor is None:
            self._check_can_hold_tensors()
            self.tensor = self._as_tensor()
        views.write(self.tensor, view, un.where(holds, values, views.read(self.tensor, view)))

    def _lose(self) -> None:
        problem = (
            "a traced loop or branch chose a view of an array, and then one of the two was written "
            "to, so the other is not known. Take a .copy() of the view."
        )
        if session().regions:
            raise TraceError(problem + at())
        self.loss = problem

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


def _in_memory_order(root: Array) -> Array:
    if root.flags.c_contiguous:
        return root
    return root.transpose(np.argsort([-stride for stride in root.strides], kind="stable"))
