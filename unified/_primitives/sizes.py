"""Ops on named sizes. They leave a graph as soon as its sizes are given numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from unified._errors import BoundsError, ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dim import Dim, Size
from unified._interface.dtypes import Array, int64
from unified._interface.promotion import ANY_DTYPE
from unified._interface.traits import traits


class SizeError(ShapeError, BoundsError):
    """A named size is too small for what was traced: an index, a slice or a window."""


class SizeOp(Definition):
    """An op without inputs, whose result is a constant once its attribute `size` is a number."""

    def __init__(
        self, name: str, rule: Callable[..., Result], value: Callable[..., Array], **attrs: Any
    ) -> None:
        super().__init__(name, rule, ANY_DTYPE, {"size": Dim, **attrs})
        self.value = value

    def host_kernel(self, backend: str) -> Callable[..., Any]:
        return self.value


@traits(arity=0, fits_any_size=True)
def _scalar_rule(op: Definition, *, size: Size) -> Result:
    return (), int64


@traits(arity=0, fits_any_size=True)
def _iota_rule(op: Definition, *, size: Size) -> Result:
    return (size,), int64


@traits(arity=0, must_run=True)
def _check_rule(op: Definition, *, size: Size, problem: str) -> Result:
    return (), int64


def _checked(*, size: int, problem: str) -> Array:
    if int(size) < 0:
        raise SizeError(problem)
    return np.array(size, int64)


SIZE = SizeOp("size", _scalar_rule, lambda *, size: np.array(int(size), int64))
IOTA = SizeOp("iota", _iota_rule, lambda *, size: np.arange(int(size), dtype=int64))
# Fails, saying `problem`, if `size` turns out negative.
CHECK_SIZE = SizeOp("check_size", _check_rule, _checked, problem=str)


def has_named_size(attrs: Mapping[str, Any]) -> bool:
    """Tell whether an attribute is a named size, or a sequence with one."""
    return any(
        type(x) is Dim or (isinstance(x, tuple | list) and Dim in map(type, x))
        for x in attrs.values()
    )
