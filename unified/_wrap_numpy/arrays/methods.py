"""The methods and attributes of arrays and scalars. Most are the NumPy function of their name."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import unified as un
from unified._wrap_numpy.arrays import conversion, functions, indexing, layout, ragged, views
from unified._wrap_numpy.arrays.knowledge import snapshot
from unified._wrap_numpy.arrays.values import Array, Container, Scalar, Value
from unified._wrap_numpy.session import session

_AS_FUNCTIONS = frozenset({
    "all", "any", "argmax", "argmin", "argpartition", "argsort", "choose", "cumprod", "cumsum",
    "diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "put", "ravel", "repeat", "round",
    "searchsorted", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var",
})  # fmt: skip


def call(name: str, x: Value, /, *args: Any, **kwargs: Any) -> Any:
    """Call a method."""
    if name in _AS_FUNCTIONS:
        return functions.call(getattr(np, name), x, *args, **kwargs)
    if name in _OWN:
        return _OWN[name](x, *args, **kwargs)
    host = x._at_hand()
    if host is None or name in ("resize", "setfield", "byteswap"):
        found = np.array(x._needed(f".{name}()")) if type(x) is Array else x._needed(f".{name}()")
        if type(x) is Array:
            found.flags.writeable = False  # a write would be lost
        return conversion.result(getattr(found, name)(*args, **kwargs))
    if name in ("tofile", "dump", "setflags"):
        session().before_side_effect(f".{name}()")
    found = getattr(host, name)(*conversion.on_host(args), **conversion.on_host(kwargs))
    x._is_writeable = host.flags.writeable  # type: ignore[attr-defined]
    return conversion.result(found)


def attribute(name: str, x: Value) -> Any:
    """Return an attribute that describes memory, such as `strides` or `flags`."""
    host = x._at_hand()
    if host is None and type(x) is Array:
        if name == "base":
            storage = x._storage
            whole = views.whole(storage.shape)
            return None if x._view == whole else Array(storage, whole)
        if name in ("strides", "flags", "device"):
            return getattr(layout.stand_in(x)[0], name)
    return conversion.result(getattr(x._needed(f".{name}"), name))


def set_shape(x: Array, shape: Any) -> None:
    """Do `x.shape = shape`."""
    if session().outside_of(x._storage.born):
        session().before_side_effect("setting the shape of an array")
    try:
        reshaped = x.reshape(shape, copy=False)
    except ValueError as error:
        if "copy" not in str(error):
            raise
        raise AttributeError(
            "Incompatible shape for in-place modification. Use `.reshape()` to make a copy with "
            "the desired shape."
        ) from None
    x._host, x._known_view, x._copied = reshaped._host, reshaped._known_view, None


def _reshape(x: Value, *shape: Any, **options: Any) -> Any:
    return functions.call(np.reshape, x, shape[0] if len(shape) == 1 else shape, **options)


def _transpose(x: Value, *axes: Any) -> Any:
    return functions.call(np.transpose, x, axes[0] if len(axes) == 1 else axes or None)


def _copy(x: Value, order: str = "C") -> Any:
    return x if type(x) is Scalar else functions.call(np.copy, x, order=order)


def _astype(
    x: Value,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    host = x._at_hand()
    if host is not None:
        return conversion.result(host.astype(dtype, order, casting, subok, copy))
    np.empty(0, x.dtype).astype(dtype, casting=casting)  # raises if that is forbidden
    if not copy and x.dtype == dtype:
        return x
    if np.dtype(dtype).kind not in "biufc":
        return x._needed(f"converting to {np.dtype(dtype)}").astype(dtype)
    if type(x) is Scalar:
        return conversion.scalar(un.astype(x._tensor, dtype))
    return functions.call(np.array, x, dtype, order=order)


def _item(x: Any, *index: Any) -> Any:
    if len(index) == 1:
        return as_python(x[index[0]] if type(index[0]) is tuple else x.flat[index[0]])
    if not index and x.size != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    return as_python(x[index or (0,) * x.ndim] if isinstance(x, Container) else x)


def as_python(x: Any) -> Any:
    """Return a scalar as one of Python's numbers, which keeps its gradient."""
    if type(x) is not Scalar:
        return x.item()
    wide = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64, "c": np.complex128}
    tensor = snapshot(un.astype(x._tensor, wide[x.dtype.kind], copy=False))
    return Scalar(tensor, True, x._as_linear() if x.dtype.kind in "iu" else None)


def _tolist(x: Any) -> Any:
    if not isinstance(x, Value) or x._at_hand() is not None:
        return session().made(conversion.on_host(x).tolist())
    return (
        session().made(list(map(_tolist, x))) if isinstance(x, Container) and x.ndim else _item(x)
    )


def _view(x: Value, *args: Any, **kwargs: Any) -> Any:
    if type(x) is Array and x._at_hand() is None:
        found = layout.viewed(x, lambda blank: blank.view(*args, **kwargs))
        if found is not None:
            return found
        copy = np.array(x._needed(".view() as another dtype"))
        copy.flags.writeable = False
        return conversion.result(copy.view(*args, **kwargs))
    return conversion.result(x._needed(".view()").view(*args, **kwargs))


def _in_place(fn: Callable[..., Any]) -> Callable[..., None]:
    return lambda x, *args, **kwargs: indexing.set_item(
        x, ..., functions.call(fn, x, *args, **kwargs)
    )


def _conjugate(x: Value) -> Any:
    if x.dtype.kind != "c":
        return x
    found = functions.call(np.conjugate, x)
    return as_python(found) if type(x) is Scalar and x._is_python else found


_OWN: dict[str, Callable[..., Any]] = {
    "reshape": _reshape,
    "transpose": _transpose,
    "copy": _copy,
    "astype": _astype,
    "item": _item,
    "tolist": _tolist,
    "view": _view,
    "conj": _conjugate,
    "conjugate": _conjugate,
    "flatten": lambda x, order="C": functions.call(np.copy, x.ravel(order)),
    "fill": lambda x, value: indexing.set_item(x, ..., value),
    "sort": _in_place(np.sort),
    "partition": _in_place(np.partition),
    "clip": lambda x, min=None, max=None, out=None: functions.call(np.clip, x, min, max, out=out),
    "compress": lambda x, condition, axis=None: functions.call(np.compress, condition, x, axis),
    "is_integer": lambda x: x == np.floor(x),
}


class Flat:
    """`x.flat`: the elements in row-major order, to read and to write."""

    def __init__(self, base: Container) -> None:
        self.base = base

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Any]:
        return session().made(map(self.__getitem__, range(len(self))))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.copy(), dtype)

    def copy(self) -> Any:
        """Return the elements as a new vector."""
        return self.base.flatten()

    def __getitem__(self, key: Any) -> Any:
        return self.base.ravel()[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        self.base, value = ragged.settled(self.base), ragged.settled(value)
        flat = self.base.ravel()
        flat = flat if getattr(flat, "_is_writeable", True) else flat.copy()
        if np.ndim(value) and (shape := np.shape(flat[key])) != np.shape(value):
            value = functions.call(np.resize, value, shape)  # too few values are repeated
        flat[key] = value
        if type(flat) is not Array or flat._storage is not getattr(self.base, "_storage", None):
            self.base[...] = flat.reshape(self.base.shape)
