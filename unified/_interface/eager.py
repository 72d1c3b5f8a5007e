"""Handles and operations for a backend that calls kernels on NumPy arrays at once."""

from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any, cast

import numpy as np

from unified._errors import UnifiedError
from unified._interface.context import (
    CPU,
    Context,
    Handles,
    Operation,
    TensorHandle,
    serial_numbers,
)
from unified._interface.definitions import get_definition
from unified._interface.direct import DirectOperation, Memo
from unified._interface.dtypes import Array
from unified._interface.guard import kernel_failure
from unified._interface.ownership import is_sole_holder, may_consume
from unified._support.quiet import quiet

IS_COMPILED = __file__.endswith(tuple(EXTENSION_SUFFIXES))

if IS_COMPILED:
    from unified._interface.inner_loops import InnerLoops, QuickUfunc, have_one_shape


def host_handle(context: Context, array: Any) -> TensorHandle:
    """Return a new handle of `context` for a NumPy array or scalar that nobody will change."""
    return new_handle(context, array, None)  # type: ignore[no-any-return]


def host_operation(
    context: Context,
    name: str,
    kernel: Callable[..., Any],
    *,
    specialize: Callable[..., Callable[..., Any] | None] | None = None,
    like: np.ufunc | None = None,
) -> Operation:
    """Return an operation that calls `kernel(*arrays, **attrs)`, without NumPy's warnings.

    If the op updates its first input and may write over that, the kernel gets it as `out` too.

    For a call that repeats, `specialize(*arrays, **attrs)` may return a function of the arrays
    alone. That serves in place of the kernel for the same shapes, dtypes and attributes.

    `like` is a ufunc that gives the kernel's result on real numbers unless it gives a NaN; for an
    op with `axis` and `keepdims`, by its `reduce`. Small arrays go straight to its inner loop.
    """
    return cast(Operation, HostOperation(context, name, kernel, specialize, like))


def quick_ufunc(ufunc: np.ufunc) -> Any:
    """Return a stand-in for an elementwise ufunc, for kernels that call several on small arrays.

    It is called as `f(x)` or `f(x, y)`, with the keyword `out`, or as `f.reduce(x, axes, dtype,
    keepdims=...)`. It may give no floating-point warning, and an array in place of a scalar.
    """
    return QuickUfunc(ufunc) if _has_inner_loops(ufunc) else ufunc


def _has_inner_loops(ufunc: Any) -> bool:
    is_elementwise = type(ufunc) is np.ufunc and ufunc.signature is None
    return IS_COMPILED and is_elementwise and ufunc.nout == 1 and ufunc.nin in (1, 2)


class HostHandle:
    """A NumPy array that nothing writes to, as far as anyone can see."""

    __slots__ = ("shape", "dtype", "context", "native", "serial_number", "_copies", "__weakref__")

    device = CPU

    def numpy(self: Any) -> Array:
        view: Array = self.native.view()
        view.flags.writeable = False
        return view

    def new_alias(self: Any) -> Any:
        return new_handle(self.context, self.native, None)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return host_handle, (self.context, self.native)


TensorHandle.register(HostHandle)

_serial_numbers, _quiet, _ndarray, _asarray = serial_numbers, quiet, np.ndarray, np.asarray


def new_handle(context: Context, array: Any, memo: Memo | None) -> Any:
    if type(array) is not _ndarray and not array.shape:  # kernels give scalars for 0-d arrays
        array = _asarray(array)
    if memo is None:
        return _filled(context, array, array.shape, array.dtype)
    return _filled(context, array, memo.shape, memo.dtype)


def _filled(context: Context, array: Any, shape: Any, dtype: Any) -> Any:
    handle: Any = HostHandle.__new__(HostHandle)
    handle.shape = shape
    handle.dtype = dtype
    handle.native = array
    handle.context = context
    handle.serial_number = next(_serial_numbers)
    return handle


# These read any handle. The fields of a `HostHandle` take compiled code a tenth of the time.


def shape_of(handle: Any) -> Any:
    if type(handle) is HostHandle:
        host: Any = handle
        return host.shape
    return handle.shape


def dtype_of(handle: Any) -> Any:
    if type(handle) is HostHandle:
        host: Any = handle
        return host.dtype
    return handle.dtype


def serial_of(handle: Any) -> Any:
    if type(handle) is HostHandle:
        host: Any = handle
        return host.serial_number
    return handle.serial_number


def context_of(handle: Any) -> Any:
    if type(handle) is HostHandle:
        host: Any = handle
        return host.context
    return handle.context


def _native(handle: Any) -> Any:
    if type(handle) is HostHandle:
        host: Any = handle
        return host.native
    return handle.native


class HostOperation(DirectOperation):
    """Calls one kernel."""

    __slots__ = ("_context", "_kernel", "_specialize", "_computes", "_updates", "_arity", "_loops")

    def __init__(
        self, context: Context, name: str, kernel: Any, specialize: Any, like: Any
    ) -> None:
        op, ufunc = get_definition(name), kernel if like is None else like
        self.name = name
        self._context = context
        self._kernel = kernel
        self._specialize = specialize
        self._computes = not op.only_copies and not op.is_marker
        self._updates = op.updates_first
        has_loops = _has_inner_loops(ufunc) or (IS_COMPILED and ufunc is np.matmul)
        self._loops = InnerLoops(ufunc, like is not None) if has_loops else None
        self._arity = 0 if self._loops is None else ufunc.nin

    def run(self, inputs: Handles, attrs: dict[str, Any], memo: Memo | None) -> Handles:
        result = None if self._loops is None else self._by_inner_loop(inputs, attrs)
        if result is not None:
            if memo is None and have_one_shape(result, _native(inputs[0])):
                return (_filled(self._context, result, shape_of(inputs[0]), result.dtype),)
            return (new_handle(self._context, result, memo),)
        if self._updates and _may_write_over_first(inputs):
            attrs, memo = {**attrs, "out": inputs[0].native}, None
        try:
            special = None
            if memo is not None and self._specialize is not None:
                special = self._specialized(inputs, attrs, memo)
            if special is None and attrs:
                result = _quiet().run(self._kernel, *[_native(x) for x in inputs], **attrs)
            else:
                result = self._call(self._kernel if special is None else special, inputs)
        except Exception as error:
            raise self._diagnosis(error, inputs, attrs) from error
        if type(result) is tuple:
            return tuple([new_handle(self._context, array, None) for array in result])
        return (new_handle(self._context, result, memo),)

    def _by_inner_loop(self, inputs: Handles, attrs: dict[str, Any]) -> Any:
        loops: Any = self._loops
        try:
            if not attrs and len(inputs) == self._arity:
                return loops.call(_native(inputs[0]), _native(inputs[self._arity - 1]))
            if len(inputs) == 1 and self._arity == 2 and type(attrs.get("axis")) is tuple:
                return loops.reduce(_native(inputs[0]), attrs["axis"], attrs.get("keepdims"))
        except ValueError as error:
            raise self._diagnosis(error, inputs, attrs) from error
        return None

    def _call(self, kernel: Any, inputs: Handles) -> Any:
        # One or two arguments need no packing, and a kernel that only copies cannot warn.
        if len(inputs) == 1:
            x = _native(inputs[0])
            return _quiet().run(kernel, x) if self._computes else kernel(x)
        if len(inputs) == 2:
            x, y = _native(inputs[0]), _native(inputs[1])
            return _quiet().run(kernel, x, y) if self._computes else kernel(x, y)
        return _quiet().run(kernel, *[_native(handle) for handle in inputs])

    def _specialized(self, inputs: Handles, attrs: dict[str, Any], memo: Memo) -> Any:
        note = memo.note
        if note is None or note[0] is not self._specialize:
            kernel = self._specialize(*[_native(x) for x in inputs], **attrs)
            note = memo.note = (self._specialize, kernel)
        return note[1]

    def _diagnosis(self, error: Exception, inputs: Handles, attrs: dict[str, Any]) -> Exception:
        """Return the error to raise. For a caller who skipped the checks, the shape rule raises."""
        if isinstance(error, (UnifiedError, MemoryError)):
            raise error
        get_definition(self.name).output_types(
            inputs, {key: x for key, x in attrs.items() if key != "out"}
        )
        return kernel_failure(self._context.name, self.name, error)


def _may_write_over_first(inputs: Handles) -> bool:
    x = inputs[0]
    if not may_consume(x) or any([x is other for other in inputs[1:]]):  # noqa: C419
        return False
    return is_sole_holder(x, "native") and x.native.flags.owndata and x.native.flags.writeable
