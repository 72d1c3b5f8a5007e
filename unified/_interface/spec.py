"""Specs: the shape and dtype of a tensor, without its values."""

from itertools import count
from typing import Any, Protocol

from unified._errors import ArgumentError
from unified._interface.dim import Dim
from unified._interface.dtypes import DType, as_dtype
from unified._interface.shapes import Shape, as_shape

_unnamed_sizes = count(1)


class Shaped(Protocol):
    """Anything with a shape and a dtype: a spec, a handle, a tensor or an array."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> DType: ...


class TensorSpec:
    """A shape and a dtype. A size may be a name, or None for a fresh one.

    A weak spec stands for a Python scalar, which takes the dtype of the tensor it meets.
    """

    __slots__ = ("shape", "dtype", "name", "weak")
    __module__ = "unified"

    def __init__(self, shape: Any, dtype: Any, name: str | None = None, weak: bool = False) -> None:
        sizes = map(_as_size, shape if isinstance(shape, tuple | list) else (shape,))
        self.shape: Shape = as_shape("TensorSpec", tuple(sizes))
        self.dtype: DType = as_dtype("TensorSpec", dtype)
        if name is not None and (not isinstance(name, str) or not name):
            raise ArgumentError(f"TensorSpec: expected a string or None as the name; got {name!r}.")
        self.name = name
        self.weak = bool(weak)

    def _fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name, self.weak

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def __repr__(self) -> str:
        name = "" if self.name is None else f", name={self.name!r}"
        return f"TensorSpec({self.shape}, {self.dtype}{name}{', weak=True' * self.weak})"


class ValueSpec(TensorSpec):
    """The spec of one value of a graph, where its name is unique."""

    __slots__ = ()
    name: str

    def __init__(self, shape: Shape, dtype: DType, name: str, weak: bool = False) -> None:
        # Shape rules made the shape and dtype, so tracing need not pay for checking them again.
        self.shape, self.dtype, self.name, self.weak = shape, dtype, name, weak


def _as_size(size: Any) -> Any:
    if size is None:
        return Dim(f"?{next(_unnamed_sizes)}")
    return Dim(size) if isinstance(size, str) else size


def describe(value: Shaped) -> str:
    """Return a dtype and a shape in short, as in `float32[2, 3]`."""
    return f"{value.dtype}[{', '.join(map(format, value.shape))}]"
