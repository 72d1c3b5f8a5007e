"""The fields of a tensor, and the quick ways to make one."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import ref

from unified._interface.context import TensorHandle
from unified._interface.dtypes import DType

if TYPE_CHECKING:
    from unified._tensor.tensor import Tensor

Kind = TypeVar("Kind", bound="Box")

SCALAR = True  # the `_origin` of what NumPy would give as a scalar

_tensor_class: Any = None
_ref = ref


class Box:
    """The base of `Tensor`. It points at a handle.

    `_is_slice` marks the result of basic indexing. For `_origin`, see `idioms.py`.
    """

    __slots__ = ("_handle", "_is_slice", "_origin", "__weakref__")

    def _fill(self, handle: TensorHandle) -> None:
        self._handle: TensorHandle = handle
        self._is_slice: bool = False
        self._origin: Any = None

    @property
    def shape(self) -> tuple[Any, ...]:
        """The size of each axis."""
        return self._handle.shape

    @property
    def dtype(self) -> DType:
        """The type of the elements, a NumPy dtype."""
        return self._handle.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._handle.shape)


def set_tensor_class(kind: type) -> None:
    """Name the class of plain tensors, which is defined above this module."""
    global _tensor_class
    _tensor_class = kind


def is_plain(value: Any) -> bool:
    """Tell whether `value` is a tensor, and of no subclass."""
    return type(value) is _tensor_class


def box(handle: TensorHandle) -> "Tensor":
    """Return a new tensor that points at `handle`, without the checks of `Tensor(handle)`."""
    tensor: Tensor = _tensor_class.__new__(_tensor_class)
    tensor._handle = handle
    tensor._is_slice = False
    tensor._origin = None
    return tensor


def box_as(kind: "type[Kind]", handle: TensorHandle) -> "Kind":
    """Like `box`, for a subclass. Neither its `__new__` nor its `__init__` runs."""
    tensor: Kind = _tensor_class.__new__(kind)
    tensor._fill(handle)
    return tensor


def boxes(handles: Iterable[TensorHandle]) -> "tuple[Tensor, ...]":
    """Return a new tensor for each handle."""
    return tuple([box(handle) for handle in handles])


def as_view(view: "Tensor", base: "Tensor") -> "Tensor":
    """Return `view`, noting that in NumPy it would be one of `base`, or of what that views."""
    origin = base._origin
    view._origin = origin if type(origin) is _ref and isinstance(origin(), Box) else _ref(base)
    return view
