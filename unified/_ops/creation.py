"""Making tensors, and converting them."""

from typing import Any

import numpy as np

from unified._errors import ArgumentError, DomainError, ShapeError
from unified._interface.devices import DeviceLike
from unified._interface.dim import Dim, bounds, maximum, minimum
from unified._interface.dtypes import DType, as_dtype
from unified._interface.floats import default_real, within_default
from unified._interface.shapes import as_int, as_shape, as_size, broadcast, broadcasts_to
from unified._interface.stack import active_stack
from unified._ops.sizes import require
from unified._primitives.elementwise import WHERE
from unified._primitives.layout import BROADCAST_TO
from unified._primitives.markers import STOP_GRADIENT
from unified._primitives.sizes import IOTA
from unified._tensor import dispatch
from unified._tensor.access import local, refuse_to_cut
from unified._tensor.conversion import (
    array_in_default,
    as_number,
    as_tensor,
    is_array,
    scalar,
)
from unified._tensor.dispatch import apply, cast, operand, promoted_dtype
from unified._tensor.foreign import host_view
from unified._tensor.idioms import as_array
from unified._tensor.placing import kept_on, placed
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike, box
from unified._tensor.weak import Number


def asarray(
    obj: TensorLike, /, dtype: Any = None, *, device: DeviceLike = None, copy: bool | None = None
) -> Tensor:
    """Return `obj` as a tensor on the active backend, differentiably if it holds tensors.

    An array is copied, unless `copy=False`: then the tensor shares its memory where the backend
    can, and writing to the array afterwards is at your own risk. Where it cannot, that warns.
    """
    if copy is False:
        return _without_a_copy(obj, None if dtype is None else as_dtype("asarray", dtype), device)
    if device is not None:
        return placed("asarray", asarray(obj, dtype, copy=copy), device)
    wanted = None if dtype is None else as_dtype("asarray", dtype)
    if not isinstance(obj, Tensor):
        return as_tensor("asarray", obj, wanted)
    wanted = within_default(obj.dtype) if wanted is None and obj._is_weak else wanted
    if wanted is not None and wanted != obj.dtype:
        return as_array(cast(obj, wanted))
    stack = active_stack()
    is_elsewhere = local(obj, stack)._handle.context is not stack.handle_context
    return dispatch.copy(obj) if copy or isinstance(obj, Number) or is_elsewhere else as_array(obj)


def _without_a_copy(obj: Any, dtype: DType | None, device: DeviceLike) -> Tensor:
    from unified._tensor.sharing import shared_tensor, warn_unless_shared

    result = asarray(shared_tensor(obj, dtype), device=device)
    warn_unless_shared("asarray", result, obj, host_view)
    return result


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """Return a tensor that shares the memory of `x` where the backend can, unless `copy=True`.

    With `copy=False`, a copy gives a `MeaningWarning`.
    """
    from unified._interface.dlpack import array_from
    from unified._tensor.sharing import warn_unless_shared

    if not hasattr(x, "__dlpack__"):
        raise ArgumentError(
            f"from_dlpack: expected an object with __dlpack__; got {type(x).__name__}."
        )
    stack = active_stack()
    if isinstance(x, Tensor):
        refuse_to_cut(x, "exporting it with DLPack")
        result = placed("from_dlpack", dispatch.apply(STOP_GRADIENT, x), device)
    elif copy or stack.trace is not None:  # a trace keeps the values
        result = asarray(array_from(x), device=device)
    else:
        result = placed("from_dlpack", box(stack.backend.from_dlpack(x)), device or stack.device)
    if copy is False:
        warn_unless_shared("from_dlpack", result, x, array_from)
    return result


@planned
def astype(x: TensorLike, dtype: Any, /, *, copy: bool = True, device: DeviceLike = None) -> Tensor:
    """Return `x` in `dtype`; floats truncate, integers wrap, and a lost imaginary part warns."""
    x, dtype = as_tensor("astype", x), as_dtype("astype", dtype)
    if x.dtype != dtype:
        return placed("astype", cast(x, dtype), device)
    return asarray(x, copy=copy or None, device=device)


@planned
def full(
    shape: Any, fill_value: TensorLike, dtype: Any = None, *, device: DeviceLike = None
) -> Tensor:
    """Return a tensor filled with `fill_value`, by default in that value's dtype."""
    return _filled("full", shape, fill_value, dtype, device)


@planned
def zeros(shape: Any, dtype: Any = None, *, device: DeviceLike = None) -> Tensor:
    """Return a tensor of zeros, of the default float unless told."""
    return _filled("zeros", shape, 0, default_real() if dtype is None else dtype, device)


@planned
def ones(shape: Any, dtype: Any = None, *, device: DeviceLike = None) -> Tensor:
    """Return a tensor of ones, of the default float unless told."""
    return _filled("ones", shape, 1, default_real() if dtype is None else dtype, device)


@planned
def empty(shape: Any, dtype: Any = None, *, device: DeviceLike = None) -> Tensor:
    """Return a tensor to be filled later, of the default float unless told. It holds zeros."""
    return _filled("empty", shape, 0, default_real() if dtype is None else dtype, device)


@planned
def full_like(
    x: TensorLike, /, fill_value: TensorLike, dtype: Any = None, *, device: DeviceLike = None
) -> Tensor:
    """Return a tensor filled with `fill_value`, with the shape and by default the dtype of `x`."""
    return _filled_like("full_like", x, fill_value, dtype, device)


@planned
def zeros_like(x: TensorLike, /, dtype: Any = None, *, device: DeviceLike = None) -> Tensor:
    """Return zeros with the shape, and by default the dtype, of `x`."""
    return _filled_like("zeros_like", x, 0, dtype, device)


@planned
def ones_like(x: TensorLike, /, dtype: Any = None, *, device: DeviceLike = None) -> Tensor:
    """Return ones with the shape, and by default the dtype, of `x`."""
    return _filled_like("ones_like", x, 1, dtype, device)


@planned
def empty_like(x: TensorLike, /, dtype: Any = None, *, device: DeviceLike = None) -> Tensor:
    """Return a tensor to be filled later, with the shape and by default the dtype of `x`."""
    return _filled_like("empty_like", x, 0, dtype, device)


def arange(
    start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: DeviceLike = None
) -> Tensor:
    """Return the numbers from `start` up to but without `stop`; one argument is `stop`."""
    if Dim in map(type, (start, stop)):
        start, stop = (0, start) if stop is None else (start, stop)
        return placed("arange", _named_range(start, stop, step, dtype), device)
    limits = [
        as_number("arange", "a limit", n) for n in ((0, start) if stop is None else (start, stop))
    ]
    step = as_number("arange", "the step", step)
    if step == 0 or not all(abs(n) < np.inf for n in (*limits, step)):
        raise DomainError(
            f"arange: expected finite limits and a step other than 0; got {limits} and {step}."
        )
    wanted = None if dtype is None else as_dtype("arange", dtype)
    try:
        values = np.arange(limits[0], limits[1], step, dtype=wanted)
    except (OverflowError, TypeError, ValueError) as error:
        raise DomainError(f"arange: the range does not fit: {error}") from None
    given = [getattr(n, "dtype", None) for n in (*limits, step)]
    return asarray(values, within_default(values.dtype, wanted, *given), device=device)


def _named_range(start: Any, stop: Any, step: Any, dtype: Any) -> Tensor:
    if any(isinstance(n, float) for n in (start, stop, step)):
        whole = [
            int(n) if isinstance(n, float) and n.is_integer() else n for n in (start, stop, step)
        ]
        (start, stop, step), dtype = whole, default_real() if dtype is None else dtype
    start, stop = (as_size("arange", "a limit", n) for n in (start, stop))
    step = as_int("arange", "the step beside a named size", step)
    if step == 0:
        raise DomainError("arange: expected a step other than 0.")
    count = ((stop - start if step > 0 else start - stop) + abs(step) - 1) // abs(step)
    if bounds(count, smallest=1)[0] >= 0:
        require("arange", count, 0)
    else:
        count -= minimum(count, 0)
    values = apply(IOTA, size=count)
    values = values if step == 1 else values * step
    return asarray(values if start == 0 else values + start, dtype)


@planned
def linspace(
    start: TensorLike,
    stop: TensorLike,
    /,
    num: int = 50,
    *,
    dtype: Any = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Tensor:
    """Return `num` evenly spaced numbers along a new first axis, differentiable in the ends."""
    (num,) = as_shape("linspace", as_size("linspace", "num", num))
    start, stop = operand("linspace", start), operand("linspace", stop)
    inexact = promoted_dtype(start, stop, 0.0)
    broadcast("linspace", np.shape(start), np.shape(stop))
    start, stop = asarray(start, inexact), asarray(stop, inexact)
    width, intervals = stop - start, maximum(num - bool(endpoint), 1)
    if type(num) is Dim:
        require("linspace", num, 0)
        counts = cast(arange(num, device=device)[:, *[None] * width.ndim], inexact)
    else:
        counts = asarray(np.arange(num).reshape(-1, *[1] * width.ndim), inexact, device=device)
    values = counts * (width / intervals) + start
    if endpoint and type(num) is Dim:
        values = apply(WHERE, counts == intervals, stop, values)
    elif endpoint and num > 1:
        values[-1] = stop
    wanted = inexact if dtype is None else as_dtype("linspace", dtype)
    return placed("linspace", cast(values // 1 if wanted.kind in "iu" else values, wanted), device)


@planned
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: Any = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Return a matrix with ones on the diagonal `k` places above the main one."""
    rows, columns = as_shape("eye", (n_rows, n_rows if n_cols is None else n_cols))
    diagonal = arange(columns) - arange(rows)[:, None] == as_size("eye", "k", k)
    return placed(
        "eye", cast(diagonal, default_real() if dtype is None else as_dtype("eye", dtype)), device
    )


def _filled(op: str, shape: Any, value: TensorLike, dtype: Any, device: DeviceLike) -> Tensor:
    shape, value = as_shape(op, shape), operand(op, value)
    value = as_tensor(op, value) if type(value) is Dim else value
    if isinstance(value, Tensor):
        dtype = value.dtype if dtype is None else as_dtype(op, dtype)
        if not broadcasts_to(value.shape, shape):
            raise ShapeError(f"{op}: a value of the shape {value.shape} cannot fill {shape}.")
    else:
        dtype = array_in_default(op, value).dtype if dtype is None else as_dtype(op, dtype)
        value = box(scalar(op, value, dtype, active_stack()))
    filled = apply(BROADCAST_TO, placed(op, cast(value, dtype), device), shape=shape)
    return placed(op, filled, device)  # again, since a `device` block may have moved it


def _filled_like(
    op: str, x: TensorLike, value: TensorLike, dtype: Any, device: DeviceLike
) -> Tensor:
    x = x if is_array(x) else as_tensor(op, x)
    filled = _filled(op, x.shape, value, x.dtype if dtype is None else dtype, device)
    is_free = device is None and isinstance(x, Tensor) and active_stack().device is None
    return kept_on(filled, x.device) if is_free else filled
