"""Where forward mode keeps tangents. An entry is dropped when its value is freed."""

import weakref
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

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
    __slots__ = ("serial_number", "tangent", "copies")

    serial_number: int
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
            entry = self.entries[serial_of(value)] = _Entry(value, self._drop)
            entry.serial_number, entry.tangent, entry.copies = serial_of(value), tangent, None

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
        if entry() is not value:
            entry.copies = {**(entry.copies or {}), id(value): weakref.ref(value)}
        return entry.tangent

    def _drop(self, entry: _Entry) -> None:
        if self.entries.pop(entry.serial_number, None) is not None and entry.copies:
            for copy in filter(None, [reference() for reference in entry.copies.values()]):
                self.attach(copy, entry.tangent)
                self.entries[entry.serial_number].copies = entry.copies
