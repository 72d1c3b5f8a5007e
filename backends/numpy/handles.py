"""NumPy's arrays as handles, and updating one in place while its old handle keeps its value."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import unified as un
from unified._support.references import holders
from unified.extend import next_serial_number

from .._shared.types import Array

Patch: TypeAlias = "tuple[NumpyHandle, Any, Array]"

_new = object.__new__
_MIN_BYTES = 1 << 15  # a smaller array is quicker to copy
_PATCH_OVERHEAD = 512
_patching = threading.RLock()


class NumpyHandle(un.TensorHandle):
    """A NumPy array that nothing writes to, as far as anyone can see."""

    __slots__ = ("shape", "dtype", "context", "native", "_patch", "_patched_bytes")

    native: Array
    # Of a superseded handle: the handle that took its array, and what to put back into that.
    _patch: Patch | None
    _patched_bytes: int  # in all the patches that lead to this handle; unset if there are none

    def numpy(self) -> Array:
        view = self.native.view()
        view.flags.writeable = False
        return view

    def new_alias(self) -> NumpyHandle:
        return new_handle(self.context, self.native)


_stored: Any = vars(NumpyHandle)["native"]


class _Superseded(NumpyHandle):
    """Its array has gone on to a newer handle. Nearly always it is dropped without being read."""

    __slots__ = ()

    @property
    def native(self) -> Array:  # type: ignore[override]
        with _patching:
            patches: list[Patch] = []
            newest: NumpyHandle = self
            while patch := getattr(newest, "_patch", None):
                patches.append(patch)
                newest = patch[0]
            array: Array = _stored.__get__(newest)
            if not patches:  # someone else has just restored it
                return array
            array = array.copy()
            for _, key, values in reversed(patches):
                array[key] = values
            if hasattr(patches[0][0], "_patched_bytes"):  # else this is a signal in mid-update
                _stored.__set__(self, array)
                self.__class__, self._patch = NumpyHandle, None  # type: ignore[assignment]
            return array


def new_handle(context: un.Context, array: Any) -> NumpyHandle:
    """Return a handle for an array, or for the scalar that a kernel gives in place of a 0-d one."""
    handle = _new(NumpyHandle)  # a constructor would add a tenth to the time of an op
    handle.shape = shape = array.shape
    handle.native = array if shape else np.asarray(array)
    handle.dtype = array.dtype
    handle.context = context
    handle.serial_number = next_serial_number()
    return handle


def updated_in_place(
    handle: Any, key: Any, size: int, update: Callable[[Array], Any]
) -> NumpyHandle | None:
    """Run `update`, which changes the `size` bytes at `key`, on the handle's own array, if it can.

    Nothing else may hold that array. And the patches must stay smaller than it, since whoever keeps
    an old handle keeps all later ones.
    """
    if type(handle) is not NumpyHandle or handle.native.nbytes < _MIN_BYTES:
        return None
    patched = getattr(handle, "_patched_bytes", 0) + size + _PATCH_OVERHEAD
    if patched > handle.native.nbytes or not _is_private(handle.native):
        return None
    with _patching:
        if type(handle) is not NumpyHandle:
            return None
        newer = new_handle(handle.context, handle.native)
        handle._patch = (newer, key, np.array(newer.native[key]))
        handle.__class__ = _Superseded  # from here on, another thread waits for the lock
        if holders(newer, "native") > 2:
            handle.__class__, handle._patch = NumpyHandle, None
            return None
        _stored.__delete__(handle)
        update(newer.native)  # if this fails or is cut short, the patch undoes it
        newer._patched_bytes = patched
    return newer


def _is_private(array: Array) -> bool:
    return array.flags.owndata and array.flags.writeable
