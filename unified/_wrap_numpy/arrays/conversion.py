"""Between the program's values on one side, and tensors and NumPy's own arrays on the other."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import TraceError
from unified._interface.dtypes import Array as HostArray
from unified._interface.dtypes import DType
from unified._interface.spec import describe
from unified._support.source import at
from unified._tensor.conversion import as_tensor
from unified._tensor.idioms import is_scalar
from unified._tensor.tensor import Tensor
from unified._tensor.weak import Number, weak_scalar
from unified._wrap_numpy.arrays.knowledge import snapshot
from unified._wrap_numpy.arrays.linear import Linear
from unified._wrap_numpy.arrays.storage import Owner, Storage
from unified._wrap_numpy.arrays.values import Array, Scalar, Value
from unified._wrap_numpy.arrays.views import View, whole
from unified._wrap_numpy.session import session

PYTHON_NUMBERS = frozenset({bool, int, float, complex})

_SEQUENCES = (list, tuple)


def lifted(thing: Any, owner: Owner = "closure") -> Any:
    """Return a NumPy array or a tensor from outside as a value that shares its elements."""
    kind = type(thing)
    if kind is np.ndarray:
        return _over_host(thing, owner)
    return _over_tensor(thing) if issubclass(kind, Tensor) else thing


def _over_host(host: HostArray, owner: Owner) -> Any:
    if host.dtype.kind not in "biufc":
        return host
    state = session()
    array = state.arrays.get(id(host))
    if array is not None and array._host is host:
        return array
    root = root_of(host)
    storage = state.storages.get(id(root))
    if storage is None:
        storage = state.storages[id(root)] = Storage(root, owner)
    array = state.arrays[id(host)] = Array(storage, host, host.flags.writeable)
    if storage.owner == "closure":
        state.constants[id(host)] = array
    return array


def root_of(host: HostArray) -> HostArray:
    """Return the NumPy array whose memory another is a view of."""
    root: Any = host
    base = host.base
    while base is not None:  # `as_strided` puts an object of its own in between
        root = base if issubclass(type(base), np.ndarray) else root
        base = getattr(base, "base", None)
    return root  # type: ignore[no-any-return]


def _over_tensor(tensor: Tensor) -> Any:
    if isinstance(tensor, Number) or is_scalar(tensor):
        return scalar(snapshot(tensor), tensor._is_weak)
    state = session()
    array = state.arrays.get(id(tensor))
    if array is None or array._storage.root is not tensor:
        if not all(type(size) is int for size in tensor.shape):
            raise TraceError(
                f"wrap_numpy: expected a number for each size; got {describe(tensor)}. Trace the "
                f"function without named sizes.{at()}"
            )
        storage = state.storages.get(id(tensor)) or Storage(tensor, "caller")
        state.storages[id(tensor)] = storage
        array = state.arrays[id(tensor)] = Array(storage, whole(tensor.shape))
    return array


def scalar(tensor: Tensor, is_python: bool = False) -> Any:
    """Return a scalar for a tensor that will not change: NumPy's own for a known int or bool."""
    if tensor.dtype.kind in "biu" and is_known(tensor):
        return tensor.item() if is_python else tensor.numpy()[()]
    return Scalar(tensor, is_python)


def integer(linear: Linear) -> Any:
    """Return an expression as a Python int, or as a scalar that stands for one."""
    return Scalar(linear.tensor(), True, linear) if linear.terms else linear.constant


def new_array(tensor: Tensor, order: Sequence[int] | None = None) -> Array:
    """Return an array with a storage of its own, which holds its axes in some order."""
    if order is None:
        return Array(Storage(snapshot(tensor)), whole(tensor.shape))
    stored = snapshot(un.permute_dims(tensor, tuple(order)))
    strides = dict(zip(order, whole(stored.shape).strides, strict=True))
    return Array(
        Storage(stored), View(tensor.shape, tuple(map(strides.__getitem__, sorted(order))))
    )


def result(thing: Any) -> Any:
    """Return what a function has just made, with values in place of arrays and tensors."""
    if isinstance(thing, Tensor):
        return new_array(thing) if thing.shape else scalar(snapshot(thing))
    kind = type(thing)
    if kind is np.ndarray:
        return _over_host(thing, "program")
    if kind is list or (issubclass(kind, tuple) and (kind is tuple or hasattr(kind, "_make"))):
        items = list(map(result, thing))
        if any(x is not y for x, y in zip(items, thing, strict=True)):
            thing = getattr(kind, "_make", kind)(items)
    return thing


def leaves(thing: Any) -> Iterator[Value]:
    """Yield the values in some arguments, looking into lists, tuples, dicts and slices."""
    kind = type(thing)
    if issubclass(kind, Value):
        yield thing
    elif issubclass(kind, _SEQUENCES):
        if not PYTHON_NUMBERS.issuperset(map(type, thing)):
            for item in thing:
                yield from leaves(item)
    elif kind is dict:
        yield from leaves(tuple(thing.values()))
    elif kind is slice:
        yield from leaves((thing.start, thing.stop, thing.step))
    elif issubclass(kind, Tensor):
        yield from leaves(_over_tensor(thing))


def mapped(convert: Callable[[Any], Any], thing: Any, *, keeps_tensors: bool = False) -> Any:
    """Return some arguments with each value converted. What holds none is left as it is."""
    kind = type(thing)
    if issubclass(kind, Value):
        return convert(thing)
    if issubclass(kind, Tensor):
        return thing if keeps_tensors else mapped(convert, _over_tensor(thing))
    if kind is slice:
        return slice(*mapped(convert, (thing.start, thing.stop, thing.step)))
    if kind is dict:
        items = mapped(convert, old := tuple(thing.values()), keeps_tensors=keeps_tensors)
        return thing if items is old else dict(zip(thing, items, strict=True))
    is_sequence = kind in _SEQUENCES or (issubclass(kind, tuple) and hasattr(kind, "_make"))
    if not is_sequence or PYTHON_NUMBERS.issuperset(map(type, thing)):
        return thing
    items = [mapped(convert, item, keeps_tensors=keeps_tensors) for item in thing]
    is_same = all(x is y for x, y in zip(items, thing, strict=True))
    return thing if is_same else getattr(kind, "_make", kind)(items)


def is_concrete(thing: Any) -> bool:
    """Tell whether all the values in some arguments are NumPy's own arrays."""
    return all(x._at_hand() is not None for x in leaves(thing))


def on_host(thing: Any) -> Any:
    """Return some arguments that are concrete as NumPy's own."""
    return mapped(lambda x: x._at_hand(), thing)


def operand(value: Value) -> Any:
    """Return a value as an op takes it. A Python number is a weak tensor."""
    if type(value) is Scalar and value._is_python and value.dtype != bool:
        return weak_scalar(snapshot(value._tensor)._handle)
    return value._read()


def tensor_of(thing: Any, dtype: DType | None = None) -> Tensor:
    """Return a value, a number or nested lists of those as a tensor, in `dtype` if one is given."""
    tensor = as_tensor("wrap_numpy", mapped(operand, thing, keeps_tensors=True), dtype)
    return tensor if dtype is None or tensor.dtype == dtype else un.astype(tensor, dtype)


def linear_of(thing: Any) -> Linear | None:
    """Return an integer scalar as an expression, and anything else as None."""
    kind = type(thing)
    if kind is Scalar:
        return thing._as_linear() if thing.dtype.kind in "iu" else None
    if kind is Array:
        return None if thing.shape else linear_of(thing[()])
    is_integer = issubclass(kind, int | np.integer) and kind is not bool
    return Linear(int(thing)) if is_integer else None
