"""Updates in place: pointing a tensor at a new value.

This is also the one place that decides when a buffer may be reused. The old value is dropped here,
so the op that makes the new one may consume it (write over it), if nothing else refers to it.
"""

import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from math import prod
from typing import Any, TypeVar

from unified._errors import DTypeError, ShapeError
from unified._interface.context import Handles, TensorHandle
from unified._interface.dtypes import Array, keeps_kind
from unified._interface.ownership import is_sole_holder, offering
from unified._interface.stack import Stack, active_stack
from unified._primitives.markers import ASSIGN, STOP_GRADIENT
from unified._tensor.access import Unavailable, local, read
from unified._tensor.dispatch import apply, cast
from unified._tensor.placing import kept_on
from unified._tensor.tensor import Tensor, box

Result = TypeVar("Result")

_MIN_CONSUMED_BYTES = 1 << 15  # a smaller array is quicker to copy

# The C setter of `Tensor._handle`. `any(map(set_handle, ...))` runs no Python code, and so no
# signal handler: Ctrl-C finds all of the tensors set, or none.
set_handle: Callable[[Tensor, TensorHandle], None] = vars(Tensor)["_handle"].__set__


def update(op: str, tensor: Tensor, result: Tensor) -> None:
    """Give `tensor` the value of `result`, which an op has just made. Shape and dtype stay."""
    stack = active_stack()
    point([tensor], [read(_assigned(op, tensor, result, tensor._is_variable), stack)], stack)


def update_part(op: str, tensor: Tensor, with_part: Callable[[Tensor], Tensor]) -> None:
    """Update `tensor` to `with_part(tensor)`. That function's last op may consume the old value."""
    stack = active_stack()
    if not _is_worth_consuming(tensor, stack):
        update(op, tensor, with_part(tensor))
    elif tensor._handle.context is not stack.handle_context:  # batched, or on another backend
        update(op, tensor, consuming([tensor], with_part, tensor))
    else:
        read(tensor, stack)  # tapes must see a variable itself
        is_variable = tensor._is_variable
        overwrite(
            [tensor],
            lambda old: (read(_assigned(op, old[0], with_part(old[0]), is_variable), stack),),
            stack,
        )


def _assigned(op: str, tensor: Tensor, result: Tensor, is_variable: bool) -> Tensor:
    if result.shape != tensor.shape:
        raise ShapeError(
            f"{op}: an update in place keeps the shape {tensor.shape}; the new value has "
            f"{result.shape}."
        )
    if result.dtype != tensor.dtype and not keeps_kind(result.dtype, tensor.dtype):
        raise DTypeError(
            f"{op}: an update in place keeps the dtype {tensor.dtype}, which cannot hold the new "
            f"value's {result.dtype}. Convert one of them with astype."
        )
    result = cast(result, tensor.dtype)
    return apply(ASSIGN, apply(STOP_GRADIENT, result), tensor) if is_variable else result


def point(tensors: Sequence[Tensor], handles: Sequence[TensorHandle], stack: Stack) -> None:
    """Point each tensor at a new value, on the device that it has: all of them, or none."""
    handles = list(handles)
    for index, (tensor, handle) in enumerate(zip(tensors, handles, strict=True)):
        old = tensor._handle
        if handle.context is not stack.handle_context:
            handle.context._admit(old)
        elif old.context is stack.handle_context and old.device != handle.device:
            handles[index] = kept_on(box(handle), old.device)._handle
    any(map(set_handle, [local(tensor, stack) for tensor in tensors], handles))


def write_back(tensors: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """Give the tensors that a subgraph updated their new values."""
    point(tensors, [value._handle for value in values], active_stack())


def consuming(dying: Sequence[Tensor], fn: Callable[..., Result], /, *args: Any) -> Result:
    """Call `fn`, in which an op may write over the `dying` tensors, which nothing reads afterwards.

    No other thread may know of them. For a user's tensors, use `overwrite`.
    """
    ids = [id(x._handle) for x in dying if is_sole_holder(x, "_handle")]
    return offering(ids, fn, *args) if ids and active_stack().lets_consume else fn(*args)


def _is_worth_consuming(tensor: Tensor, stack: Stack) -> bool:
    least = stack.backend.min_donated_bytes or _MIN_CONSUMED_BYTES
    if stack.is_building or prod(tensor.shape) * tensor.dtype.itemsize < least:
        return False
    return stack.lets_consume


def overwrite(
    tensors: Sequence[Tensor], compute: Callable[[Sequence[Tensor]], Handles], stack: Stack
) -> Handles:
    """Update tensors by a function that may write over their old values: all of them, or none.

    `compute` gets the old values, and its last results are the new ones. The others are returned.
    """
    job = _Overwriting(tensors, compute, stack)
    try:
        job.claim()
    finally:
        job.finish()
    return job.outcome()


class _Overwriting:
    """One call of `overwrite`. While it runs, whoever reads one of the tensors waits.

    A backend that deletes what it consumes runs on a thread of its own. Python runs signal handlers
    on the main thread alone, so Ctrl-C cannot come between that call and storing its results.
    """

    def __init__(
        self,
        tensors: Sequence[Tensor],
        compute: Callable[[Sequence[Tensor]], Handles],
        stack: Stack,
    ) -> None:
        self._tensors, self._stack, self._context = tensors, stack, copy_context()
        self._compute: Callable[[Sequence[Tensor]], Handles] | None = compute
        self.values = [box(x._handle) for x in tensors]
        self._results: Handles = ()
        self._error: BaseException | None = None
        self._lock = threading.RLock()

    def claim(self) -> None:
        """Point the tensors at `_Awaited` handles, so that a reader gets the new values."""
        any(map(set_handle, self._tensors, [_Awaited(self, i) for i in range(len(self.values))]))

    def finish(self) -> None:
        """Make the update unless that has been done, and wait for it."""
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and self._stack.backend.min_donated_bytes is not None:
            done = threading.Event()
            threading.Thread(target=self._run_aside, args=(done,)).start()
            try:
                done.wait()
            finally:
                done.wait()  # after Ctrl-C too
        else:
            self._context.copy().run(self._run)

    def _run_aside(self, done: threading.Event) -> None:
        self._context.copy().run(self._run)
        done.set()

    def _run(self) -> None:
        with self._lock:
            compute, self._compute = self._compute, None
            if compute is None:
                return
            count = len(self.values)
            try:
                outputs = consuming(self.values, compute, self.values)
                point(self.values, outputs[-count:], self._stack)
                self._results = outputs[:-count]
            except BaseException as error:
                self._error = error
            finally:
                any(map(set_handle, self._tensors, [x._handle for x in self.values]))

    def outcome(self) -> Handles:
        """Return the other results, or raise what the function did."""
        if self._error is None:
            return self._results
        try:
            raise self._error
        finally:
            self._error = None  # its traceback refers to this object


class _Awaited(TensorHandle):
    """What a tensor points at while it is being overwritten."""

    context = Unavailable("updating")

    def __init__(self, job: _Overwriting, index: int) -> None:
        old = job.values[index]._handle
        self.shape, self.dtype, self.device = old.shape, old.dtype, old.device
        self.serial_number = old.serial_number
        self._job, self._index = job, index

    @property
    def native(self) -> Any:
        return self._value().native

    def numpy(self) -> Array:
        return self._value().numpy()

    def _value(self) -> TensorHandle:
        self._job.finish()
        return self._job.values[self._index]._handle


def refuse_slice(tensor: Tensor) -> None:
    """Raise before item assignment into a slice, which NumPy would pass on to its base."""
    if getattr(tensor, "_is_slice", False):
        raise DTypeError(
            "setitem: a slice is a value, not a view, so assigning into it would not change the "
            "tensor it came from. Write x[i, j] = v in place of x[i][j] = v, or .copy() the slice "
            "first. The same holds for .flat, .real and .imag."
        )
    stack = active_stack()
    if stack.trace is not None:
        stack.trace.note_item_assignment(local(tensor, stack))
