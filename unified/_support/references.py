"""Counting who can see an object, to tell when its memory may be written over."""

import sys
from types import SimpleNamespace


def _references(owner: object, attribute: str) -> int:
    return sys.getrefcount(getattr(owner, attribute))


# What the count itself adds differs between versions of Python.
_OWN = _references(SimpleNamespace(only=[]), "only") - 1


def holders(owner: object, attribute: str) -> int:
    """Return the number of references to an attribute's value, with that of the attribute."""
    return _references(owner, attribute) - _OWN
