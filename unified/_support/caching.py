"""Exact cache keys, and a bounded cache that threads can share."""

import dataclasses
import itertools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import numpy as np

from unified._support.locks import new_lock

Value = TypeVar("Value")

_PLAIN = frozenset({int, bool, str, bytes, type(None)})

_tick = itertools.count().__next__


def exact_key(value: Any) -> Hashable:
    """Return a key that is equal only for values that no program can tell apart.

    Unlike `==`, it separates 1, 1.0 and True, and 0.0 and -0.0, and it equates NaN with itself.
    """
    kind: Any = type(value)
    if kind in _PLAIN:
        return kind, value
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, float | complex):
        return kind, repr(value)
    if isinstance(value, tuple | list):
        return kind, tuple(map(exact_key, value))
    if isinstance(value, dict):
        return kind, tuple(map(exact_key, value.items()))
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(exact_key, value))
    if hasattr(kind, "__dataclass_fields__") and kind.__hash__ is not object.__hash__:
        return kind, tuple([exact_key(getattr(value, f.name)) for f in dataclasses.fields(kind)])
    # An array's == is elementwise, so it cannot be a key even if it hashes.
    if kind.__hash__ in (None, object.__hash__) or hasattr(kind, "__array__"):
        return Identity(value)
    try:
        hash(value)
    except TypeError:
        return Identity(value)
    return kind, value


class Identity:
    """Stands for one object, without keeping it alive where that can be avoided."""

    __slots__ = ("_id", "target")

    def __init__(self, target: object) -> None:
        self._id = id(target)
        self.target: Callable[[], object]
        try:
            self.target = weakref.ref(target)
        except TypeError:
            self.target = lambda: target

    def __hash__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Identity):
            return False
        target = self.target()
        return target is not None and target is other.target()


class BoundedCache(Generic[Value]):
    """Keeps the `limit` entries that were used last."""

    __slots__ = ("_entries", "_limit", "_lock")

    def __init__(self, limit: int) -> None:
        # Each value with the time of its last use: a hit then needs no lock, and hashes once.
        self._entries: dict[Hashable, list[Any]] = {}
        self._limit = limit
        self._lock = new_lock()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Hashable) -> Value | None:
        """Return the entry for `key`, or None."""
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry[1] = _tick()
        value: Value = entry[0]
        return value

    def put(self, key: Hashable, value: Value) -> Value:
        """Store `value` and return it, dropping the stalest entry if the cache is full."""
        with self._lock:
            self._entries[key] = [value, _tick()]
            if len(self._entries) > self._limit:
                del self._entries[min(self._entries.items(), key=lambda item: item[1][1])[0]]
        return value
