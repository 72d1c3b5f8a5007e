"""The guard: checks around an untrusted backend, which name its faults and keep tapes right."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from unified._errors import BackendError, DTypeError, UnifiedError, UnsupportedOpError
from unified._interface import dtypes
from unified._interface.context import (
    Context,
    Executable,
    Handles,
    Operation,
    OperationFrom,
    TensorHandle,
    next_serial_number,
)
from unified._interface.definitions import DEFINITIONS, fallback_operation
from unified._interface.devices import moved, shared_device


def validate(backend: Context, plugin: str | None = None) -> Context:
    """Check that a backend implements the interface. Return the `context` of its handles."""
    plugin = plugin or getattr(backend, "name", type(backend).__name__)

    def invalid(problem: str) -> BackendError:
        return BackendError(f"the backend {plugin!r} is invalid: {problem}")

    if not isinstance(getattr(backend, "name", None), str):
        raise invalid("its context lacks the member 'name', a string.")
    likeliest = (dtypes.float64, dtypes.float32, *dtypes.all_dtypes())
    dtype = next((dtype for dtype in likeliest if dtype in backend.dtypes), None)
    if dtype is None:
        raise invalid("its member 'dtypes' must hold NumPy dtypes, such as un.float32.")
    try:
        probe = backend.handle(np.zeros(1, dtype))
    except Exception as error:
        raise invalid(f"its member 'handle' raised {type(error).__name__}: {error}") from error
    if not isinstance(probe, TensorHandle):
        raise invalid(f"its member 'handle' must return a un.TensorHandle; got {probe!r}.")
    for member in ("shape", "dtype", "context", "native"):
        if not hasattr(probe, member):
            raise invalid(f"its handles lack the member {member!r}.")
    if not isinstance(probe.shape, tuple):
        raise invalid(f"the member 'shape' of its handles must be a tuple; got {probe.shape!r}.")
    if not isinstance(probe.dtype, np.dtype):
        raise invalid(f"the member 'dtype' of its handles must be NumPy's; got {probe.dtype!r}.")
    return probe.context


def operation(backend: Context, name: str) -> Operation:
    """Return a backend's own operation, under guard unless it is trusted, or else the fallback."""
    is_marker = not backend.is_trusted and getattr(DEFINITIONS.get(name), "is_marker", False)
    own = None if is_marker else own_operation(backend, name)
    if own is None or backend.is_trusted:
        return own or fallback_operation(backend, name)
    if not callable(getattr(own, "execute", None)):
        raise BackendError(
            f"the backend {backend.name!r} is invalid: its operation for {name!r} lacks the member "
            f"'execute'; got {own!r}."
        )
    return OperationFrom(name, partial(_run, name, backend, executable(backend, name, own.execute)))


def own_operation(backend: Context, name: str) -> Operation | None:
    """Return the operation that a backend has for an op, or None if it has none."""
    try:
        return backend.operation(name)
    except (UnsupportedOpError, NotImplementedError, KeyError):
        return None


def executable(backend: Context, name: str, run: Callable[..., Any]) -> Executable:
    """Return `run` under guard: its errors name the op and backend, and its results are new."""
    has_several_devices = len(backend.devices()) > 1

    def guarded(*inputs: TensorHandle, **attrs: Any) -> Handles:
        mark = next_serial_number()
        try:
            if has_several_devices:
                inputs = moved(backend, inputs, shared_device(backend, inputs))
            outputs = run(*inputs, **attrs)
        except (UnifiedError, MemoryError):
            raise
        except Exception as error:
            raise kernel_failure(backend.name, name, error) from error
        if not isinstance(outputs, tuple | list) or not all(
            isinstance(output, TensorHandle) for output in outputs
        ):
            raise BackendError(
                f"{name}: the {backend.name!r} backend must return a tuple of handles; "
                f"got {outputs!r}."
            )
        return all_new(outputs, mark, lambda handle: handle.new_alias())

    return guarded


def all_new(
    outputs: Sequence[TensorHandle], mark: int, alias: Callable[[TensorHandle], TensorHandle]
) -> Handles:
    """Return `outputs` with an alias for each that repeats, or is older than the serial `mark`."""
    distinct: dict[int, TensorHandle] = {}
    for output in outputs:
        if output.serial_number < mark or output.serial_number in distinct:
            output = alias(output)
        distinct[output.serial_number] = output
    return tuple(distinct.values())


def renewed(handle: TensorHandle, mark: int) -> TensorHandle:
    """Return `handle` if it was made after the serial number `mark`, or else an alias."""
    return handle if handle.serial_number > mark else handle.new_alias()


def kernel_failure(backend: str, op: str, error: BaseException) -> BackendError:
    """Return the error for a kernel that raised `error` on valid inputs."""
    return BackendError(
        f"{op}: the kernel failed on the {backend!r} backend: {type(error).__name__}: {error}"
    )


def check_dtype(backend: Context, dtype: dtypes.DType) -> None:
    """Refuse a dtype that a backend does not list."""
    if dtype not in backend.dtypes:
        raise missing_dtype(backend, dtype)


def missing_dtype(backend: Context, dtype: dtypes.DType) -> DTypeError:
    """Return the error for a dtype that a backend does not list."""
    narrower = {dtypes.float64: dtypes.float32, dtypes.complex128: dtypes.complex64}.get(dtype)
    choice = narrower if narrower in backend.dtypes else "one of those"
    return DTypeError(
        f"the {backend.name!r} backend has no {dtype}, which this needs. It has "
        f"{', '.join(sorted(map(str, backend.dtypes)))}. Ask for {choice} instead, and convert "
        "arrays as they come in, with un.asarray(array, dtype); or run this on another backend."
    )


def _run(
    name: str, backend: Context, run: Executable, inputs: Handles, attrs: dict[str, Any]
) -> Handles:
    if name == "astype":  # only these two ops can bring in a new dtype
        check_dtype(backend, attrs["dtype"])
    elif name == "complex":
        check_dtype(backend, dtypes.complex_dtype(inputs[0].dtype))
    outputs = run(*inputs, **attrs)
    if len(outputs) != 1 and name in DEFINITIONS:
        expected = len(DEFINITIONS[name].output_types(inputs, attrs))
        if len(outputs) != expected:
            raise BackendError(
                f"{name}: the {backend.name!r} backend must return {expected} handles; "
                f"got {len(outputs)}."
            )
    return outputs
