"""Noticing that an object has changed since a trace fixed its plain attributes."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from itertools import islice
from operator import attrgetter, is_, itemgetter
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from unified._errors import MeaningWarning
from unified._support.caching import exact_key
from unified._support.source import is_ours, warn_user

_PLAIN = (int, float, complex, str, bytes, type(None), np.generic, Enum)
_OPAQUE = (*_PLAIN, type, ModuleType, FunctionType, np.ndarray)
_MAX_DEPTH, _MAX_MEMBERS = 4, 256  # each plain one is compared at each call

_Getter = Callable[[Any], Any]


class _Group(NamedTuple):
    """The plain members of one object or container, which `steps` lead to and then read."""

    steps: tuple[_Getter, ...]
    paths: list[str]
    values: list[Any]


class FixedAttributes:
    """The public numbers, strings and such that an object and its members held after a trace."""

    def __init__(self, label: str, thing: object) -> None:
        self._label, self.groups = label, list(_groups(thing))

    def check(self, thing: object) -> None:
        """Warn if one of them has changed."""
        for steps, paths, before in self.groups:
            found: Any = thing
            try:
                for step in steps:
                    found = step(found)
            except (AttributeError, LookupError, TypeError):
                continue
            if all(map(is_, found, before)):
                continue
            for path, old, new in zip(paths, before, found, strict=False):
                if exact_key(old) != exact_key(new):
                    warn_user(
                        f"{type(thing).__name__}{path} has changed since {self._label} was traced, "
                        f"which still uses {old!r:.40} if it read it. Pass the value as an "
                        "argument, or keep it in a Variable. If it is not read, start its name "
                        "with an underscore.",
                        MeaningWarning,
                    )


def _groups(root: object) -> Iterator[_Group]:
    """Go breadth first, so that the nearest members are within the limit."""
    waiting: list[tuple[Any, str, tuple[_Getter, ...]]] = [(root, "", ())]
    room = _MAX_MEMBERS
    for thing, path, steps in waiting:
        getter, label, members = _members(thing)
        keys, values = [], []
        for key, value in islice(members, _MAX_MEMBERS):
            if _is_plain(value):
                if room:
                    keys.append(key)
                    values.append(value)
                    room -= 1
            elif len(steps) < _MAX_DEPTH - 1 and len(waiting) < _MAX_MEMBERS:
                waiting.append((value, path + label.format(key), (*steps, getter(key))))
        if keys:
            read = getter(*keys, keys[0])  # with two keys or more, it gives a tuple
            yield _Group((*steps, read), [path + label.format(key) for key in keys], values)


def _members(thing: Any) -> tuple[Callable[..., _Getter], str, Iterable[tuple[Any, Any]]]:
    """Return how to read a member, how to write its key in a path, and the keys with the values."""
    if type(thing) in (list, tuple):
        return itemgetter, "[{!r}]", enumerate(thing)
    if type(thing) is dict:
        return itemgetter, "[{!r}]", (item for item in thing.items() if _is_plain(item[0]))
    if isinstance(thing, _OPAQUE) or is_ours(type(thing)):
        return attrgetter, "", ()
    # Of a class, only defaults and slots count: reading a property would run the user's code.
    declared = {name: x for kind in type(thing).__mro__[::-1] for name, x in vars(kind).items()}
    names = [n for n, x in declared.items() if _is_plain(x) or type(x) is MemberDescriptorType]
    public = [
        name
        for name in dict.fromkeys([*getattr(thing, "__dict__", ()), *names])
        if isinstance(name, str) and name.isidentifier() and not name.startswith("_")
    ]
    return attrgetter, ".{}", ((name, getattr(thing, name, ...)) for name in public)


def _is_plain(value: Any) -> bool:
    return isinstance(value, _PLAIN) or (type(value) is tuple and all(map(_is_plain, value)))
