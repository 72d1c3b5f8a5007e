"""Stand-ins for a tensor and for `un`, which write down the source of what is done with them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unified._interface.dtypes import Array

from ._literals import literal


class Written:
    """The source of a tensor, with an array of its dtype and number of axes."""

    def __init__(self, source: str, like: Array) -> None:
        self._source, self._like = source, like
        self.dtype, self.ndim = like.dtype, like.ndim

    @property
    def T(self) -> "Written":
        return self._as(f"{self}.T")

    def __getitem__(self, key: Any) -> "Written":
        parts = key if isinstance(key, tuple) else (key,)
        return self._as(f"{self}[{', '.join(map(_subscript, parts)) or '()'}]")

    def __mul__(self, other: Any) -> "Written":
        return self._as(f"({self} * {other})")

    def __xor__(self, other: Any) -> "Written":
        return self._as(f"({self} ^ {other})")

    def __repr__(self) -> str:
        return self._source

    def _as(self, source: str) -> "Written":
        return Written(source, self._like)


class Writer:
    """Stands in for `un`. Its functions return source."""

    def __init__(self, *, short: bool) -> None:
        self._short = short

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> Written:
        """Return the source of a call. What it gives is never asked for its dtype or its axes."""
        words = [literal(x, short=self._short) for x in args]
        words += [f"{name}={literal(x, short=self._short)}" for name, x in kwargs.items()]
        return Written(f"{function}({', '.join(words)})", np.zeros(()))

    def __getattr__(self, name: str) -> Callable[..., Written]:
        return lambda *args, **kwargs: self.call(f"un.{name}", *args, **kwargs)


def _subscript(part: Any) -> str:
    if not isinstance(part, slice):
        return "..." if part is Ellipsis else literal(part)
    bounds = [part.start, part.stop, *([] if part.step is None else [part.step])]
    return ":".join("" if bound is None else literal(bound) for bound in bounds)
