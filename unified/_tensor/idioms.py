"""Warnings for NumPy's idioms that mean something else on tensors: views, and scalars.

A tensor's `_origin` says what NumPy would have made it: a scalar, or a view of the tensor that it
refers to weakly. After a suspect update the tensor points at an `Indirect` handle, so that only
this tensor pays for noticing its next read.
"""

from __future__ import annotations

import weakref
from typing import Any

from unified._errors import MeaningWarning
from unified._interface.context import TensorHandle
from unified._support.source import OR_WRAP_NUMPY, user_source, warn_user, warning_for_later
from unified._tensor.access import Indirect
from unified._tensor.boxes import SCALAR
from unified._tensor.tensor import Tensor, box


def as_array(x: Tensor) -> Tensor:
    """Return `x`, noting that in NumPy it would be an array even if it has no axes."""
    if not x._handle.shape:
        x._origin = None
    return x


def as_scalar(x: Tensor) -> Tensor:
    """Return `x`, noting that in NumPy it would be a scalar if it has no axes."""
    if not x._handle.shape:
        x._origin = SCALAR
    return x


def is_scalar(x: Tensor) -> bool:
    """Tell whether NumPy would give `x` as a scalar."""
    has_origin = x._origin is not None
    return has_origin and not x._handle.shape and not isinstance(referent(x), Tensor)


def referent(tensor: Tensor) -> Any:
    """Return the tensor that this would be a view of, or the old names of a scalar, if alive."""
    origin = tensor._origin
    return origin() if type(origin) is weakref.ref else None


def under_new_name(scalar: Tensor) -> Tensor:
    """Return the result of `+=`, which has just changed a scalar. Reading the old tensor warns."""
    source = user_source()
    while type(handle := scalar._handle) is not _OldName:
        new, old_names = box(handle), referent(scalar)
        if type(old_names) is not _OldName:
            old_names = _OldName(handle)
        new._origin = weakref.ref(old_names)
        if scalar._handle is handle:  # no call follows, so no other thread gets in between
            old_names.tensor, old_names.source, scalar._handle = new, source, old_names
            return new
    return handle.tensor  # another thread has renamed it


class _OldName(Indirect):
    """What a scalar's earlier tensors point at. They share the value of the latest one."""

    tensor: Tensor
    source: object

    def value(self) -> TensorHandle:
        return self.tensor._handle

    def resolved(self, tensor: Tensor) -> Tensor:
        warn_user(
            f"this scalar was updated in place under another name, at {self.source}, and has "
            "changed here too. In NumPy it would have kept its value. Write `y = y + ...` there "
            f"to keep it, or make it with un.asarray to share the update.{OR_WRAP_NUMPY}",
            MeaningWarning,
        )
        return self.tensor


class UnreadView(Indirect):
    """What a would-be view points at after a write. It warns if it is freed before it is read."""

    def __init__(self, handle: TensorHandle) -> None:
        super().__init__(handle)
        self._handle = handle
        warn = warning_for_later(
            "nothing read the tensor that this line updated. In NumPy it would be a view, but a "
            "slice, a row, a reshape or a transpose of a tensor is a value of its own. Update the "
            f"whole tensor, as in `x[i] += y`.{OR_WRAP_NUMPY}",
            MeaningWarning,
        )
        self._warning = weakref.finalize(self, warn)

    def value(self) -> TensorHandle:
        self._warning.detach()
        return self._handle
