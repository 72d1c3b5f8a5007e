"""Making tensors. NumPy asks us for those without an array argument only if given `like=`."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.devices import DeviceLike
from unified._interface.shapes import as_option
from unified._numpy.arguments import flat, promoted, with_rank
from unified._numpy.table import Lacking, implements
from unified._tensor.tensor import Tensor, TensorLike

implements(np.astype)(un.astype)


@implements(np.array)
def array(
    object: TensorLike,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Tensor:
    return with_rank(un.asarray(object, dtype, copy=copy), ndmin)


@implements(np.asarray, np.asanyarray)
def asarray(
    a: TensorLike,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Tensor:
    return un.asarray(a, dtype, device=device, copy=copy)


@implements(np.copy)
def copy(a: TensorLike, order: str = "K", subok: bool = False) -> Tensor:
    return un.asarray(a, copy=True)


@implements(np.full)
def full(
    shape: Any,
    fill_value: TensorLike,
    dtype: Any = None,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> Tensor:
    return un.full(shape, fill_value, dtype, device=device)


@implements(np.zeros, np.empty)
def zeros(shape: Any, dtype: Any = None, order: str = "C", *, device: DeviceLike = None) -> Tensor:
    return un.zeros(shape, dtype, device=device)


@implements(np.ones)
def ones(shape: Any, dtype: Any = None, order: str = "C", *, device: DeviceLike = None) -> Tensor:
    return un.ones(shape, dtype, device=device)


@implements(np.eye)
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = float,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> Tensor:
    return un.eye(N, M, k, dtype, device=device)


@implements(np.full_like)
def full_like(
    a: TensorLike,
    fill_value: TensorLike,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return un.full(shape, fill_value, dtype, device=device)


@implements(np.zeros_like, np.empty_like)
def zeros_like(
    a: TensorLike,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    return full_like(a, 0, dtype, shape=shape, device=device)


@implements(np.ones_like)
def ones_like(
    a: TensorLike,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    return full_like(a, 1, dtype, shape=shape, device=device)


@implements(np.linspace)
def linspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: DeviceLike = None,
) -> Any:
    values = un.linspace(start, stop, num, dtype=dtype, device=device, endpoint=endpoint)
    values = un.moveaxis(values, 0, axis)
    if not retstep:
        return values
    first, last, _ = promoted("linspace", start, stop, 0.0)
    intervals = num - bool(endpoint)
    return values, (last - first) / intervals if intervals > 0 else un.nan


@implements(np.logspace)
def logspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    base: TensorLike = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    if np.ndim(base):
        start, stop, base = un.broadcast_arrays(start, stop, base)
    powers = un.pow(base, un.linspace(start, stop, num, endpoint=endpoint))
    return un.asarray(un.moveaxis(powers, 0, axis), dtype)


@implements(np.geomspace)
def geomspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    """An end that is 0 gives NaN, where NumPy raises."""
    first, last, _ = promoted("geomspace", un.asarray(start), un.asarray(stop), un.zeros((), dtype))
    if first.dtype.kind == "c":
        raise Lacking("a complex argument")
    sign = un.sign(first)
    values = sign * logspace(un.log10(first / sign), un.log10(last / sign), num, endpoint)
    values[:1] = first
    if endpoint and num > 1:
        values[-1] = last
    return un.asarray(un.moveaxis(values, 0, axis), dtype)


@implements(np.meshgrid)
def meshgrid(
    *xi: TensorLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Tensor, ...]:
    if not sparse:
        return un.meshgrid(*xi, indexing=indexing)
    axes = list(range(len(xi)))
    if as_option("meshgrid", "indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = axes[:2][::-1]
    return tuple(
        un.moveaxis(with_rank(flat(x), len(xi)), -1, i) for x, i in zip(xi, axes, strict=True)
    )
