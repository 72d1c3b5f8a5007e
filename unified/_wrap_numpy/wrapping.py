"""`wrap_numpy`: the edge between tensors and a NumPy program."""

import functools
from collections.abc import Callable
from itertools import combinations
from types import MethodType
from typing import Any

import numpy as np

from unified._errors import check_functions
from unified._printable import printable
from unified._support.pickling import name_for_pickle
from unified._support.source import warn_user
from unified._support.trees import flatten
from unified._tensor.conversion import as_tensor, is_python_scalar
from unified._tensor.idioms import as_scalar
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.knowledge import is_plain
from unified._wrap_numpy.arrays.matrices import as_array
from unified._wrap_numpy.arrays.ragged import settled
from unified._wrap_numpy.arrays.values import Array, Ragged, Scalar, Value
from unified._wrap_numpy.calls.callees import Unwrapping, callee
from unified._wrap_numpy.calls.origins import is_programs_class
from unified._wrap_numpy.session import Session, running


def wrap_numpy(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Return a NumPy function, unchanged, as one of tensors that differentiates and compiles.

    Inside, code means what it means in NumPy: slices are views, and arrays that it makes can
    receive tensors. Under `function` and `vmap` its loops and branches become `scan`, `while_loop`
    and `cond`. Results are tensors, and an argument that it updates in place is updated.
    """
    check_functions("wrap_numpy", fn)
    return fn if type(fn) is Wrapped else Wrapped(fn)


class Wrapped(Unwrapping):
    """What `wrap_numpy` returns. `original` is the function that it was given."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fn, updated=())
        self.__name__ = getattr(fn, "__name__", type(fn).__name__)
        self.original = fn

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if running.get() is not None:  # through a transform, or code that is not rewritten
            return _as_tensors(callee(self.original)(*args, **kwargs))
        state = Session(str(getattr(self.original, "__module__", "")).partition(".")[0])
        token = running.set(state)
        try:
            (args, kwargs), arrays = _adopted((args, kwargs))
            try:
                return _as_tensors(callee(self.original)(*args, **kwargs))
            finally:
                for changed in state.changed.values():
                    _release(changed, set())
                for name, namespace in state.assigned_globals.items():
                    if name in namespace:
                        namespace[name] = _release(namespace[name], set())
                self._update_buffers(arrays)
        finally:
            running.reset(token)

    def _update_buffers(self, arrays: list[Array]) -> None:
        """Give NumPy's arguments their new values, or their old ones if the new are not plain."""
        for storage in {x._storage: None for x in arrays}:
            if storage.buffer is None or storage.tensor is None:
                continue
            if is_plain(storage.tensor):
                storage.buffer[...] = storage.tensor.numpy()
                continue
            if storage.original is not None:
                storage.buffer[...] = storage.original
            warn_user(
                f"{self.__name__} updates in place an argument that is a NumPy array, with values "
                "that are traced or followed. So the array stays as it is. Pass a tensor to have "
                "it updated."
            )

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return name_for_pickle(self) or (Wrapped, (self.original,))

    def __repr__(self) -> str:
        return f"<NumPy function {printable(self.__name__)}>"


def _adopted(arguments: Any) -> tuple[Any, list[Array]]:
    """Mark the arrays among the arguments as the caller's. Containers stay the caller's own."""
    leaves, structure = flatten(arguments, ordered=True)
    if any(map(_is_foreign, leaves)):
        leaves = [as_tensor("wrap_numpy", x) if _is_foreign(x) else x for x in leaves]
        arguments = structure.unflatten(leaves)
    values = [conversion.lifted(x, "caller") for x in leaves]
    arrays = [x for x in values if type(x) is Array]
    groups: dict[Any, list[Any]] = {}
    for x in arrays:
        if x._host is not None:
            groups.setdefault(x._storage, []).append(x._host)
    for storage, hosts in groups.items():
        storage.is_shared_in_part = any(
            a.__array_interface__ != b.__array_interface__ and np.shares_memory(a, b)
            for a, b in combinations(hosts, 2)
        )
    return arguments, arrays


def _is_foreign(leaf: Any) -> bool:
    return hasattr(type(leaf), "__dlpack__") and not isinstance(leaf, Tensor | np.ndarray)


def _as_tensors(result: Any) -> Any:
    leaves, structure = flatten(result, ordered=True)
    return structure.unflatten(map(_as_tensor, leaves))


def _as_tensor(leaf: Any) -> Any:
    leaf = settled(conversion.lifted(as_array(leaf)))
    if isinstance(leaf, Value):
        tensor = leaf._read().copy()
        return as_scalar(tensor) if type(leaf) is Scalar else tensor
    if is_python_scalar(leaf) or issubclass(type(leaf), np.number | np.bool_):
        return as_scalar(as_tensor("wrap_numpy", leaf))
    if is_programs_class(type(leaf)):
        _release(leaf, set())
    return leaf


def _release(thing: Any, seen: set[int]) -> Any:
    """Replace the values in an object that outlives the call by NumPy's arrays, or by tensors."""
    kind = type(thing)
    if kind in (Array, Scalar):
        host = thing._at_hand()
        return thing._read().copy() if host is None else host
    if kind is tuple or id(thing) in seen:
        return conversion.mapped(
            lambda x: x if type(x) is Ragged else _release(x, seen), thing, keeps_tensors=True
        )
    seen.add(id(thing))
    entries = getattr(thing, "__dict__", None) if is_programs_class(kind) else thing
    if isinstance(entries, list | dict):
        for key in list(entries) if isinstance(entries, dict) else range(len(entries)):
            if type(entries[key]) not in conversion.PYTHON_NUMBERS:
                entries[key] = _release(entries[key], seen)
    return thing
