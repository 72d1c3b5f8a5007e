"""The working memory of compiled functions. It is kept between calls, since new pages are slow."""

from __future__ import annotations

import weakref

import numpy as np

from ..._shared.types import Array

MAX_KEPT_BYTES = 1 << 28  # by all functions together
_MIN_COUNTED_BYTES = 1 << 16
_ALIGNMENT = 64

_keepers: list[weakref.ref[Arenas]] = []  # of the arenas that count, the oldest first


class NoArenaError(MemoryError):
    """A program has not started, since its working memory could not be allocated."""


class Arenas:
    """The idle arenas of one function: as many as it has had calls at the same time."""

    def __init__(self) -> None:
        self._idle: list[Array] = []

    def take(self, size: int) -> Array:
        """Return an arena of at least so many bytes, which no other call is using."""
        try:
            if len(arena := self._idle.pop()) >= size:
                return arena
            del arena  # before its successor is made
        except IndexError:
            pass
        if size >= _MIN_COUNTED_BYTES:
            self._make_room(size)
        try:
            memory = np.empty(size + _ALIGNMENT, np.uint8)
        except (MemoryError, ValueError):
            raise NoArenaError(
                f"a compiled function cannot allocate {size / 2**30:,.1f} GiB of working memory."
            ) from None
        start = -memory.ctypes.data % _ALIGNMENT
        return memory[start : start + size]

    def give_back(self, arena: Array) -> None:
        if len(arena) <= MAX_KEPT_BYTES:
            self._idle.append(arena)

    def _make_room(self, size: int) -> None:
        """Have the functions that allocated longest ago let go of what they keep."""
        kept = [self]
        for other in [reference() for reference in reversed(_keepers)]:
            if other is not None and other is not self:
                size += sum(map(len, other._idle))
                if size > MAX_KEPT_BYTES:
                    other._idle.clear()
                else:
                    kept.append(other)
        _keepers[:] = map(weakref.ref, reversed(kept))
