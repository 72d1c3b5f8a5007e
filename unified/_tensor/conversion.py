"""Turning what users pass into tensors."""

from typing import Any

import numpy as np

from unified._errors import ArgumentError, DomainError, DTypeError, ShapeError, UnifiedError
from unified._interface.context import TensorHandle
from unified._interface.dim import Dim, bounds
from unified._interface.dtypes import Array, DType, as_dtype, float64, names, promote_types
from unified._interface.floats import within_default
from unified._interface.shapes import MAX_RANK
from unified._interface.stack import Stack, active_stack
from unified._primitives.sizes import CHECK_SIZE, SIZE
from unified._tensor.access import INDIRECT, direct, present_handle, refuse_to_cut, values
from unified._tensor.foreign import host_copy
from unified._tensor.tensor import Tensor, TensorLike, box
from unified._upward import namespace as un

_MAX_CACHED_SCALARS = 256
_SCALAR_TYPES = frozenset({bool, int, float, complex})


def is_python_scalar(value: object) -> bool:
    """Tell whether `value` is a Python number, and so weak. `np.float64` does not count."""
    return type(value) in _SCALAR_TYPES or (
        isinstance(value, int | float | complex) and not isinstance(value, np.generic)
    )


def is_array(value: object) -> bool:
    """Tell whether `value` is a tensor, or an array or scalar of NumPy or a library like it."""
    return hasattr(type(value), "__array__") and hasattr(value, "dtype")


def as_tensor(op: str, value: TensorLike, dtype: DType | None = None) -> Tensor:
    """Return a tensor as it is (but not weak), or a new one with a copy of `value` as `dtype`."""
    if isinstance(value, Tensor):
        if value._handle.context is INDIRECT:
            return direct(value)
        return _made_strong(value, dtype) if value._is_weak else value
    stack = active_stack()
    if type(value) is Dim:
        return _size_as_tensor(op, value, dtype, stack)
    if isinstance(value, list | tuple) and holds_tensor(op, value):
        items = [un.asarray(as_tensor(op, item, dtype), dtype=dtype) for item in value]
        if len(shapes := {item.shape for item in items}) > 1:
            raise ShapeError(f"{op}: expected items of one shape; got {sorted(shapes, key=str)}.")
        return un.stack(items)
    if stack.backend.is_native_array(value) and (dtype is None or dtype == value.dtype):
        as_dtype(op, value.dtype)
        handle = stack.backend.from_native(value)
        return box(handle if stack.device is None else stack.backend.transfer(handle, stack.device))
    return box(stack.constant(array_in_default(op, value, dtype)))


def _made_strong(weak: Tensor, wanted: DType | None) -> Tensor:
    """Return a weak scalar in the default float, unless the caller will convert it to `wanted`."""
    tensor = box(present_handle(weak))
    dtype = within_default(tensor.dtype) if wanted is None else tensor.dtype
    return tensor if dtype is tensor.dtype else un.astype(tensor, dtype)


def array_in_default(op: str, value: Any, dtype: DType | None = None) -> Array:
    """Like `host_array`, but Python floats alone take the default float."""
    array = host_array(op, value, dtype)
    if dtype is not None or (default := within_default(array.dtype)) is array.dtype:
        return array
    return array if _holds_array(value) else host_array(op, value, default)


def _holds_array(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not _SCALAR_TYPES.issuperset(map(type, value)) and any(map(_holds_array, value))
    return not is_python_scalar(value)


def _size_as_tensor(op: str, size: Dim, dtype: DType | None, stack: Stack) -> Tensor:
    """Return a named size as a tensor. If `dtype` cannot hold it, the graph raises when called."""
    if dtype is not None and dtype.kind in "iu":
        info, problem = np.iinfo(dtype), f"{op}: {size} does not fit {dtype}. Use a wider dtype."
        margins = [size - info.min] * (dtype.kind == "u" or info.bits < 64)
        for margin in margins + [info.max - size] * (info.bits < 64):
            if bounds(margin)[0] < 0:
                stack.operation(CHECK_SIZE.name).execute(size=margin, problem=problem)
    return un.asarray(box(stack.operation(SIZE.name).execute(size=size)[0]), dtype)


def host_array(op: str, value: Any, dtype: DType | None = None) -> Array:
    """Return a private NumPy copy of `value`, in a supported dtype."""
    if type(value) is Dim:
        value.__index__()  # raises, saying that it is no number
    if type(value).__name__ == "MaskedArray":
        raise ArgumentError(f"{op}: a masked array would lose its mask. Call .filled() first.")
    try:
        array = host_copy(value)
    except UnifiedError:
        raise
    except ValueError as error:
        raise ShapeError(f"{op}: expected nested sequences of equal lengths: {error}") from None
    except (RuntimeError, TypeError) as error:  # another library will not hand its array over
        raise DTypeError(f"{op}: a {type(value).__name__} cannot be read: {error}") from error
    huge = array.dtype.hasobject and array.size > 0 and all(map(is_python_scalar, array.flat))
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16" and not huge:
        got = f"an array of {array.dtype}" if is_array(value) else f"{value!r:.60}"
        raise (DTypeError if is_array(value) else ArgumentError)(
            f"{op}: expected a tensor, an array or a Python scalar, with one of the dtypes "
            f"{names()}; got {got}."
        )
    if dtype is None:
        dtype = (
            promote_types(*[type(x)() for x in array.flat]) if huge else as_dtype(op, array.dtype)
        )
    if array.dtype is dtype:
        return array
    if array.dtype.kind == "c" and dtype.kind not in "bc" and not is_array(value):
        raise DTypeError(f"{op}: {value!r:.60} is complex, and {dtype} is not. Take its real part.")
    try:
        # From the value again: NumPy checks that Python integers fit, and casts arrays unchecked.
        with np.errstate(all="ignore"):
            array = np.array(array if is_array(value) else _castable(value, dtype), dtype)
    except (OverflowError, ValueError) as error:
        raise DomainError(
            f"{op}: {value!r:.60} does not fit {dtype} ({error}). Use a wider dtype."
        ) from None
    return array.view(dtype)  # int64 has two equal dtype objects; this is the canonical one


def _castable(value: Any, dtype: DType) -> Any:
    """bfloat16 refuses an integer beyond 64 bits, which the other floats take."""
    return np.array(value, np.float64) if dtype.kind == "V" else value


def as_number(op: str, what: str, value: Any) -> Any:
    """Return a setting of an op, which must be a real scalar, as a Python or NumPy number."""
    if isinstance(value, Tensor):
        refuse_to_cut(value, f"using it as {what} of {op}")
        value = values(value, f"{op}: {what}")
    array = None if isinstance(value, int | float) else host_array(op, value)
    if array is not None and array.ndim:
        raise ShapeError(f"{op}: expected a scalar as {what}; got the shape {array.shape}.")
    if array is not None and array.dtype.kind == "c":
        raise DTypeError(f"{op}: expected a real number as {what}; got {value!r}.")
    return value if array is None else array[()]


def scalar(op: str, value: Any, dtype: DType, stack: Stack) -> TensorHandle:
    """Return a shared handle for a Python scalar. It must only ever be an input of an op."""
    if type(value) is Dim:
        return as_tensor(op, value, dtype)._handle
    key = (value if value and type(value) is not complex else repr(value), dtype)  # 0.0 == -0.0
    handle = stack.scalars.get(key)
    if handle is None:
        if len(stack.scalars) >= _MAX_CACHED_SCALARS:
            stack.scalars.clear()
        is_exact = type(value) is float and dtype is float64  # such as a learning rate that decays
        array = np.array(value) if is_exact else host_array(op, value, dtype)
        handle = stack.scalars[key] = stack.root.constant(array)
    return handle


def holds_tensor(op: str, nested: list[Any] | tuple[Any, ...], depth: int = 1) -> bool:
    """Tell whether there is a tensor anywhere in nested sequences."""
    if _SCALAR_TYPES.issuperset(map(type, nested)):
        return False
    if depth > MAX_RANK:
        raise ShapeError(f"{op}: sequences nest at most {MAX_RANK} deep, one level per axis.")
    return any(
        isinstance(item, Tensor | Dim)
        or (isinstance(item, list | tuple) and holds_tensor(op, item, depth + 1))
        for item in nested
    )
