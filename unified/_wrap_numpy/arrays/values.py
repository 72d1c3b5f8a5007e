"""The values that a wrapped program sees in place of NumPy's arrays and scalars.

Each claims NumPy's class as its `__class__`, so that `isinstance` and `np.isscalar` answer as they
would there. Code in this package must therefore test for `Value` first, or use `type`.
"""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from typing import Any, NoReturn

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import GradientError, TraceError
from unified._interface.dtypes import Array as HostArray
from unified._interface.dtypes import DType
from unified._interface.stack import active_stack
from unified._support.source import at
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays.extents import Extent
from unified._wrap_numpy.arrays.knowledge import found_values, snapshot
from unified._wrap_numpy.arrays.linear import Linear, symbol
from unified._wrap_numpy.arrays.storage import Storage
from unified._wrap_numpy.arrays.views import View, view_within
from unified._wrap_numpy.session import session

PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}

_MIN_CACHED_SIZE = 64
_PERCENT = next(
    bytes([x.opcode, x.arg or 0]) for x in dis.Bytecode("a % b") if x.argrepr == "%"
)  # the instruction


def _operator(name: str, *, is_reflected: bool = False) -> Callable[..., Any]:
    fn = getattr(operator, f"__{name}__")
    if is_reflected:
        return lambda self, other: arithmetic.operate(fn, other, self)
    return lambda self, *others: arithmetic.operate(fn, self, *others)


def _both(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(name), _operator(name, is_reflected=True)


def _in_place(name: str) -> Callable[..., Any]:
    return lambda self, other: arithmetic.update(name, self, other)


class Value:
    """What arrays and scalars have in common."""

    __slots__ = ()
    __array_priority__ = 2000

    @property
    def shape(self) -> tuple[Any, ...]:
        raise NotImplementedError

    @property
    def dtype(self) -> DType:
        raise NotImplementedError

    def _read(self) -> Tensor:
        """Return the elements, for an op to read at once."""
        raise NotImplementedError

    def _at_hand(self) -> Any:
        """Return NumPy's own array if this is one, and else None."""
        return None

    def _found(self, *, may_cut: bool = False) -> Any:
        """Return the NumPy or Python value if it can be had, and else None."""
        raise NotImplementedError

    def _needed(self, act: str, *, may_cut: bool = False) -> Any:
        """Return the NumPy or Python value, or raise an error that names the user's act."""
        found = self._found(may_cut=may_cut)
        if found is not None:
            return found
        if is_known(self._read()):
            raise GradientError(
                f"wrap_numpy: {act} would cut the gradient of a value that a tape is following. "
                f"Give the function that does so a gradient with un.define_op, or pass it "
                f"un.stop_gradient of the value.{at()}"
            )
        raise TraceError(
            f"wrap_numpy: {act} needs a value that is being traced, and has none yet. Pass it as "
            f"a Python int or a `static` argument, or run this part without un.function.{at()}"
        )

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    T = property(lambda self: functions.call(np.transpose, self))
    mT = property(lambda self: functions.call(np.matrix_transpose, self))
    real = property(lambda self: functions.call(np.real, self), lambda x, y: x.real.fill(y))
    imag = property(lambda self: functions.call(np.imag, self), lambda x, y: x.imag.fill(y))

    __add__, __radd__ = _both("add")
    __sub__, __rsub__ = _both("sub")
    __mul__, __rmul__ = _both("mul")
    __truediv__, __rtruediv__ = _both("truediv")
    __floordiv__, __rfloordiv__ = _both("floordiv")
    __mod__, __rmod__ = _both("mod")
    __pow__, __rpow__ = _both("pow")
    __matmul__, __rmatmul__ = _both("matmul")
    __and__, __rand__ = _both("and")
    __or__, __ror__ = _both("or")
    __xor__, __rxor__ = _both("xor")
    __lshift__, __rlshift__ = _both("lshift")
    __rshift__, __rrshift__ = _both("rshift")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = map(_operator, ("eq", "ne"))
    __neg__, __pos__, __abs__, __invert__ = map(_operator, ("neg", "pos", "abs", "invert"))

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        if callable(getattr(self.__class__, name)):
            return partial(methods.call, name, self)
        return methods.attribute(name, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
        fn = ufunc if method == "__call__" else getattr(ufunc, method)
        return functions.call(fn, *args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return functions.call(function, *args, **kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        return np.array(self._needed("converting to a NumPy array"), dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self._needed("a condition that cannot be compiled", may_cut=True))

    def __int__(self) -> int:
        return int(self._needed("int()", may_cut=True))

    def __index__(self) -> int:
        return operator.index(self._needed("use as a size or a Python index", may_cut=True))

    def __float__(self) -> float:
        caller = sys._getframe(1)
        is_percent = caller.f_code.co_code[caller.f_lasti :][:2] == _PERCENT  # as in "%f" % x
        return float(self._needed("converting to a Python float", may_cut=is_percent))

    def __complex__(self) -> complex:
        return complex(self._needed("converting to a Python complex"))

    def __format__(self, spec: str) -> str:
        return self._shown(lambda x: format(x, spec))

    def __str__(self) -> str:
        return self._shown(str)

    def __repr__(self) -> str:
        return self._shown(repr)

    def _shown(self, show: Callable[[Any], str]) -> str:
        found = self._found(may_cut=True)
        if found is None and session().regions:  # the text would be the same at each step
            self._needed("formatting")
        return f"<traced {self.dtype}>" if found is None else show(found)

    def __copy__(self) -> Any:
        return functions.call(np.copy, self)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return operator.getitem, ([self._needed("pickling")], 0)


class Scalar(Value):
    """A number that never changes. If `is_python`, it stands for one of Python's, and is weak."""

    __slots__ = ("_tensor", "_is_python", "_linear", "_is_carried", "_may_overflow")

    def __init__(
        self, tensor: Tensor, is_python: bool = False, linear: Linear | None = None
    ) -> None:
        self._tensor, self._is_python, self._linear = tensor, is_python, linear
        self._is_carried = False  # it is part of the state of a loop
        self._may_overflow = False  # it is a product of Python ints, which have no limit

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return PYTHON_TYPES[self.dtype.kind] if self._is_python else self.dtype.type

    @property
    def shape(self) -> tuple[()]:
        return ()

    @property
    def dtype(self) -> DType:
        return self._tensor.dtype

    def _read(self) -> Tensor:
        return self._tensor

    def _found(self, *, may_cut: bool = False) -> Any:
        found = found_values(self._tensor, may_cut=may_cut)
        if found is None:
            return None
        return found.item() if self._is_python else found[()]

    def _as_linear(self) -> Linear:
        if self._linear is None:
            is_narrow = self.dtype.kind in "iu" and self.dtype.itemsize < 8
            limits = np.iinfo(self.dtype) if is_narrow else None
            bounds = ([limits.min], [limits.max]) if limits else ()
            self._linear = symbol(self._tensor, *([[0], [1]] if self.dtype == bool else bounds))
        return self._linear

    def __hash__(self) -> int:
        return hash(self._needed("use as a key"))

    def __round__(self, digits: Any = None) -> Any:
        return arithmetic.rounded(self, digits)

    def __copy__(self) -> Scalar:
        return self


class Container(Value):
    """What has axes, or could have."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return np.ndarray

    __iadd__, __isub__, __imul__ = map(_in_place, ("add", "sub", "mul"))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, ("truediv", "floordiv", "mod"))
    __ipow__, __imatmul__ = map(_in_place, ("pow", "matmul"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("and", "or", "xor"))
    __ilshift__, __irshift__ = map(_in_place, ("lshift", "rshift"))

    flat = property(lambda self: methods.Flat(self), lambda x, y: x.flat.__setitem__(..., y))

    def __getitem__(self, key: Any) -> Any:
        return indexing.get_item(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.set_item(self, key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return session().made(map(self.__getitem__, range(len(self))))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())


class Array(Container):
    """A view of a storage. One that began as NumPy's keeps that as `host`."""

    __slots__ = ("_storage", "_host", "_known_view", "_is_writeable", "_copied", "__weakref__")

    def __init__(self, storage: Storage, view: View | HostArray, is_writeable: bool = True) -> None:
        self._storage, self._is_writeable = storage, is_writeable
        self._host = None if isinstance(view, View) else view
        self._known_view = view if isinstance(view, View) else None
        self._copied: tuple[Any, Tensor] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape if self._host is None else self._host.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        methods.set_shape(self, shape)

    @property
    def dtype(self) -> DType:
        dtype: DType = (self._storage if self._host is None else self._host).dtype
        is_part = self._host is None and self._view.part
        return np.dtype(f"f{dtype.itemsize // 2}") if is_part else dtype

    @property
    def _view(self) -> View:
        view = self._known_view or self._located()
        if view is None:
            raise TraceError(
                "wrap_numpy: this array reads its memory as another dtype, or is part of a buffer "
                f"with gaps, so it cannot share tensors. Take a .copy() of it.{at()}"
            )
        return view

    def _located(self) -> View | None:
        buffer = self._storage.buffer
        if self._host is not None and buffer is not None and buffer.flags.c_contiguous:
            self._known_view = view_within(self._host, buffer)
        return self._known_view

    def _at_hand(self) -> HostArray | None:
        return self._host if self._storage.tensor is None else None

    def _read(self) -> Tensor:
        host = self._at_hand()
        if host is None:
            return self._storage.read(self._view)
        # A loop would otherwise copy a large constant at each step.
        state = self._storage.version, session().foreign_calls, session().born, active_stack()
        if self._copied is None or self._copied[0] != state or host.size < _MIN_CACHED_SIZE:
            self._copied = state, un.asarray(host)
        return self._copied[1]

    def _found(self, *, may_cut: bool = False) -> Any:
        host = self._at_hand()
        if host is not None:
            return host
        found = found_values(snapshot(self._read()), may_cut=may_cut)
        return None if found is None else np.array(found)


class Ragged(Container):
    """An array with a traced length along each axis that has an extent. It is part of `padded`."""

    __slots__ = ("_padded", "_extents")

    def __init__(self, padded: Array, extents: tuple[Extent | None, ...]) -> None:
        self._padded, self._extents = padded, extents

    @property
    def shape(self) -> tuple[Any, ...]:
        pairs = zip(self._extents, self._padded.shape, strict=True)
        return tuple([size if x is None else conversion.integer(x.length) for x, size in pairs])

    @property
    def ndim(self) -> int:
        return len(self._extents)

    @property
    def dtype(self) -> DType:
        return self._padded.dtype

    def _found(self, *, may_cut: bool = False) -> None:
        return None

    def _read(self) -> NoReturn:
        raise TraceError(
            "wrap_numpy: the length of this array depends on traced values. Compiled code can do "
            "arithmetic with it, reduce it, index it and assign it, but not this, nor return it. "
            f"Keep the whole array, and use np.where.{at()}"
        )


# These modules are written in terms of the classes above, and their methods in terms of them.
from unified._wrap_numpy.arrays import (  # noqa: E402
    arithmetic,
    conversion,
    functions,
    indexing,
    methods,
)
