"""How an operation learns that it may consume an input: write its result over that buffer.

`_tensor/updates.py` offers the handles of values that it is about to replace, for the length of one
call. The backend asks `may_consume`.
"""

import sys
from collections.abc import Callable, Collection
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from unified._interface.context import TensorHandle

Result = TypeVar("Result")

_offered: ContextVar[Collection[int]] = ContextVar("unified.offered", default=())  # ids of handles

is_offering = _offered.get


def may_consume(handle: TensorHandle) -> bool:
    """Tell whether the running op may write over an input, since nothing will read it again.

    That is about the handle. Its buffer may be shared with others: see `is_sole_holder`.
    """
    return id(handle) in _offered.get()


def offering(ids: Collection[int], fn: Callable[..., Result], /, *args: Any) -> Result:
    """Call `fn`, in which `may_consume` holds for the handles that have these ids."""
    context = copy_context()  # so that the offer ends with the call, even after Ctrl-C
    context.run(_offered.set, ids)
    return context.run(fn, *args)


def withholding(fn: Callable[..., Result], /, *args: Any) -> Result:
    """Call `fn`, in which no op may consume anything."""
    return offering((), fn, *args) if _offered.get() else fn(*args)


def _references(owner: Any, key: str | int) -> int:
    return sys.getrefcount(getattr(owner, key) if isinstance(key, str) else owner[key])


# The count for an object with one holder. What counting adds differs between versions of Python.
_ONE = _references([[]], 0)


def is_sole_holder(owner: object, key: str | int) -> bool:
    """Tell whether nothing else refers to what `owner` holds as an attribute, or at an index."""
    return _references(owner, key) == _ONE
