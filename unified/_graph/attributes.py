"""Noticing that an object has changed since a trace fixed its plain attributes."""

from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import islice
from operator import attrgetter, is_
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from unified._errors import MeaningWarning
from unified._support.caching import exact_key
from unified._support.source import is_ours, warn_user

_PLAIN = (int, float, complex, str, bytes, type(None), np.generic, Enum)
_MAX_DEPTH, _MAX_ATTRIBUTES = 3, 256  # each is compared at each call


class FixedAttributes:
    """The public numbers, strings and such that an object and its members held after a trace."""

    def __init__(self, label: str, thing: object) -> None:
        found = dict(islice(_plain_attributes(thing, 1), _MAX_ATTRIBUTES))
        self.paths, self._values = list(found), list(found.values())
        self._label, self._get = label, attrgetter(*found, "__class__")  # so, always a tuple

    def check(self, thing: object) -> None:
        """Warn if one of them has changed."""
        try:
            values: Sequence[Any] = self._get(thing)
        except AttributeError:
            return
        if all(map(is_, values, self._values)):
            return
        for path, old, new in zip(self.paths, self._values, values, strict=False):
            if exact_key(old) != exact_key(new):
                warn_user(
                    f"{type(thing).__name__}.{path} has changed since {self._label} was traced, "
                    f"which still uses {old!r:.40}. Pass the value as an argument, or keep it in a "
                    "Variable.",
                    MeaningWarning,
                )


def _plain_attributes(thing: object, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(thing, type | ModuleType | FunctionType) or is_ours(type(thing)):
        return
    slots = [x for kind in type(thing).__mro__ for x in vars(kind).get("__slots__", ())]
    for name in [*getattr(thing, "__dict__", ()), *slots]:
        if not isinstance(name, str) or not name.isidentifier() or name.startswith("_"):
            continue
        value = getattr(thing, name, ...)
        if _is_plain(value):
            yield name, value
        elif depth < _MAX_DEPTH:
            yield from ((f"{name}.{x}", y) for x, y in _plain_attributes(value, depth + 1))


def _is_plain(value: Any) -> bool:
    return isinstance(value, _PLAIN) or (type(value) is tuple and all(map(_is_plain, value)))
