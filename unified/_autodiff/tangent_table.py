"""Where forward mode keeps tangents. An entry is dropped when its value is freed."""

import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from unified._interface.context import Handles, TensorHandle
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.eager import dtype_of, serial_of


class Undefined(NamedTuple):
    """A tangent that cannot be computed. Its error is raised only if a result depends on it."""

    error: Exception


Tangent: TypeAlias = TensorHandle | Undefined | None  # None for zeros
Pushed: TypeAlias = tuple[Handles, Sequence[Tangent]]  # the outputs of an op, and their tangents


def defined(tangent: TensorHandle | Undefined) -> TensorHandle:
    """Return a tangent, or raise the error that says why there is none."""
    if isinstance(tangent, Undefined):
        raise tangent.error
    return tangent


def undefined_among(tangents: Sequence[Tangent]) -> Undefined | None:
    """Return the first tangent that is undefined, if any is."""
    return next((t for t in tangents if type(t) is Undefined), None)


class _Entry(weakref.ref[TensorHandle]):
    __slots__ = ("tangent", "copies")

    tangent: TensorHandle | Undefined
    copies: dict[int, weakref.ref[TensorHandle]] | None  # the same value on other backends, by id


class TangentTable:
    """The tangents of the values that are alive, by serial number."""

    __slots__ = ("entries",)

    def __init__(self) -> None:
        self.entries: dict[int, _Entry] = {}

    def attach(self, value: TensorHandle, tangent: Tangent) -> None:
        """Give a value a tangent, if it can have one."""
        if tangent is not None and dtype_of(value) in DIFFERENTIABLE:
            # This callback runs no Python, in which a Ctrl-C would be lost.
            entry = _Entry(value, partial(self.entries.pop, serial_of(value)))
            entry.tangent, entry.copies = tangent, None
            self.entries[serial_of(value)] = entry

    def attached(self, outputs: Handles, tangents: Sequence[Tangent]) -> Handles:
        """Give each output its tangent, and return the outputs."""
        for output, tangent in zip(outputs, tangents, strict=True):
            self.attach(output, tangent)
        return outputs

    def tangent_of(self, value: TensorHandle) -> Tangent:
        """Return the tangent of a value."""
        entry = self.entries.get(serial_of(value))
        if entry is None:
            return None
        first = entry()
        if first is not value and first is not None:
            copies = {**(entry.copies or {}), id(value): weakref.ref(value)}
            self._attach_with_copies(first, entry.tangent, copies)
        return entry.tangent

    def _attach_with_copies(self, value: TensorHandle, tangent: Any, copies: Any) -> None:
        entry = _Entry(value, partial(self._pass_on, value.serial_number))
        entry.tangent, entry.copies = tangent, copies
        self.entries[value.serial_number] = entry

    def _pass_on(self, serial_number: int, entry: _Entry) -> None:
        """Give the tangent of a value that was freed to a copy on another backend."""
        if self.entries.pop(serial_number, None) is not None and entry.copies:
            for copy in filter(None, [reference() for reference in entry.copies.values()]):
                self._attach_with_copies(copy, entry.tangent, entry.copies)
