"""Giving the values of a finished trace a present meaning.

A backward function that was made during a trace closes over that trace's values. When it runs
later, each of them stands for the value that the graph computed in its place.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, TypeAlias, TypeVar

from unified._interface.context import TensorHandle

Result = TypeVar("Result")
Bindings: TypeAlias = Mapping[int, TensorHandle]  # by the serial number of the traced value

_bindings: ContextVar[Bindings] = ContextVar("unified.bindings", default=MappingProxyType({}))


def rebound(handle: TensorHandle) -> TensorHandle:
    """Return what `handle` stands for now; nearly always, that is itself."""
    return _bindings.get().get(handle.serial_number, handle)


def call_with_bindings(bindings: Bindings, fn: Callable[..., Result], *args: Any) -> Result:
    """Call `fn` with more bindings, whose values may themselves be bound already."""
    resolved = {serial: rebound(handle) for serial, handle in bindings.items()}
    token = _bindings.set({**_bindings.get(), **resolved})
    try:
        return fn(*args)
    finally:
        _bindings.reset(token)
