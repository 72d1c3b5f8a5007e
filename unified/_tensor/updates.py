"""Updates in place: pointing a tensor at a new value.

This is also the one place that decides when a buffer may be reused. The old value is dropped here,
so the op that makes the new one may consume it (write over it), if nothing else refers to it.

An update that depends on the old value starts again if another thread has got in between.
"""

import _thread
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import copy_context
from itertools import chain, compress
from math import prod
from operator import attrgetter, is_
from queue import SimpleQueue
from typing import Any, TypeVar

from unified._errors import DTypeError, ShapeError
from unified._interface.context import Handles, TensorHandle
from unified._interface.dtypes import keeps_kind
from unified._interface.eager import HostHandle
from unified._interface.ownership import is_sole_holder, offering
from unified._interface.stack import Stack, active_stack
from unified._primitives.markers import ASSIGN, STOP_GRADIENT
from unified._support.locks import new_lock
from unified._support.source import or_wrap_numpy
from unified._tensor.access import INDIRECT, Indirect, direct, local, read
from unified._tensor.boxes import Box, box
from unified._tensor.dispatch import apply, cast
from unified._tensor.idioms import UnreadView, is_scalar, referent, under_new_name
from unified._tensor.placing import kept_on
from unified._tensor.tensor import Tensor

Result = TypeVar("Result")
_Compute = Callable[[Sequence[Tensor]], Handles]

_MIN_CONSUMED_BYTES = 1 << 15  # a smaller array is quicker to copy
_MAX_TINY_BYTES = 1 << 11

set_handle: Callable[[Tensor, TensorHandle], None] = vars(Box)["_handle"].__set__
get_handle: Callable[[Tensor], TensorHandle] = attrgetter("_handle")


def update(op: str, tensor: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Give `tensor` the value `change(tensor)`, which an op has just made. Shape and dtype stay.

    It returns the tensor, or the one that has taken its place.
    """
    stack = active_stack()
    while True:
        target = direct(tensor)
        if (old := target._handle).context is INDIRECT:
            continue
        new = read(_assigned(op, target, change(target), target._is_variable), stack)
        backend = stack.backend
        is_plain = new.context is old.context is backend and new.device is old.device
        if not is_plain or backend.is_lazy:
            if point([target], [new], stack, [old]):
                break
        elif target._handle is old:  # as in `point`: no call comes between the test and the write
            target._handle = new
            break
    if target._origin is not None:
        watch_view(target)
    return target


def augmented(op: str, tensor: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Do an update such as `+=`, and return the tensor that the name is to have afterwards."""
    tensor = update(op, tensor, change)
    return under_new_name(tensor) if not tensor._handle.shape and is_scalar(tensor) else tensor


def watch_view(tensor: Tensor) -> None:
    """After an update of a would-be view, arrange for a warning if nothing reads it."""
    if isinstance(referent(tensor), Tensor) and not isinstance(new := tensor._handle, Indirect):
        mark = UnreadView(new)
        if not _swap([tensor], [new], [tensor], [mark]):
            mark.value()


def update_part(op: str, tensor: Tensor, with_part: Callable[[Tensor], Tensor]) -> None:
    """Like `update`, where the last op of the function may consume the old value."""
    stack, tensor = active_stack(), direct(tensor)
    least = stack.backend.min_donated_bytes or _MIN_CONSUMED_BYTES
    if stack.is_building or prod(tensor.shape) * tensor.dtype.itemsize < least:
        update(op, tensor, with_part)
    elif tensor._handle.context._is_within(stack):  # a batch, which no other thread can use
        point([tensor], [consuming([tensor], with_part, tensor)._handle], stack)
    elif awaited([tensor])[0].context is not stack.handle_context:
        update(op, tensor, with_part)
    else:
        read(tensor, stack)  # tapes must see a variable itself

        def compute(old: Sequence[Tensor]) -> Handles:
            return (read(_assigned(op, old[0], with_part(old[0]), tensor._is_variable), stack),)

        overwrite([tensor], compute, stack)
        watch_view(tensor)


def _assigned(op: str, tensor: Tensor, result: Tensor, is_variable: bool) -> Tensor:
    new, old = result._handle, tensor._handle
    if new.shape != old.shape:
        raise ShapeError(
            f"{op}: an update in place keeps the shape {tensor.shape}; the new value has "
            f"{result.shape}."
        )
    if new.dtype is not old.dtype and not keeps_kind(new.dtype, old.dtype):
        raise DTypeError(
            f"{op}: an update in place keeps the dtype {tensor.dtype}, which cannot hold the new "
            f"value's {result.dtype}. Convert one of them with astype."
        )
    result = cast(result, old.dtype)
    return apply(ASSIGN, apply(STOP_GRADIENT, result), tensor) if is_variable else result


def point(
    tensors: Sequence[Tensor],
    handles: Sequence[TensorHandle],
    stack: Stack,
    old: list[TensorHandle] | None = None,
) -> bool:
    """Point each tensor at a new value, on the device that it has: all of them, or none.

    It is none, and the result is False, if they no longer point at `old`.
    """
    handles = list(handles)
    for index, (tensor, handle) in enumerate(zip(tensors, handles, strict=True)):
        present = tensor._handle
        if handle.context is not stack.handle_context:
            handle.context._admit(present)
        elif present.context is stack.handle_context and present.device != handle.device:
            handles[index] = kept_on(box(handle), present.device)._handle
        if (stack.backend if tensor._is_variable else handle.context).is_lazy:
            handle.native  # noqa: B018  # this computes it, or raises for a placeholder
    return _swap(tensors, old, [local(tensor, stack) for tensor in tensors], handles)


def _swap(
    watched: Sequence[Tensor], old: Any, tensors: Sequence[Tensor], new: Sequence[TensorHandle]
) -> bool:
    """Set the handles of `tensors`, if those of `watched` are still `old`; and tell whether.

    These iterators are lazy, so all of it happens within one call into C. No other thread and no
    signal handler can get in between.
    """
    is_unchanged = map(all, [map(is_, map(get_handle, watched), old or ())])
    chosen = chain.from_iterable(compress([tensors], is_unchanged))
    return len(list(map(set_handle, chosen, new))) == len(tensors)


def awaited(tensors: Sequence[Tensor]) -> list[TensorHandle]:
    """Return the handles of some tensors, once no other thread is overwriting them."""
    for tensor in tensors:
        if type(tensor._handle) is _Awaited or type(tensor._handle) is UnreadView:
            direct(tensor)
    return list(map(get_handle, tensors))


def write_back(tensors: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """Give the tensors that a subgraph updated their new values."""
    point(tensors, [value._handle for value in values], active_stack())


def consuming(dying: Sequence[Tensor], fn: Callable[..., Result], /, *args: Any) -> Result:
    """Call `fn`, in which an op may write over the `dying` tensors, which nothing reads afterwards.

    No other thread may know of them. For a user's tensors, use `overwrite`.
    """
    ids = [id(x._handle) for x in dying if not _is_tiny(x) and is_sole_holder(x, "_handle")]
    return offering(ids, fn, *args) if ids else fn(*args)


def _is_tiny(x: Tensor) -> bool:
    """Tell whether a copy is quicker than the offer. Other handles may hold a whole batch."""
    handle: Any = x._handle
    return type(handle) is HostHandle and handle.native.nbytes <= _MAX_TINY_BYTES  # type: ignore[attr-defined]


def overwrite(tensors: Sequence[Tensor], compute: _Compute, stack: Stack) -> Handles:
    """Update tensors by a function that may write over their old values: all of them, or none.

    `compute` gets the old values, and its last results are the new ones. The others are returned.
    """
    job = _Overwriting(tensors, compute, stack)
    if (
        stack.backend.min_donated_bytes is None
        or _thread.get_ident() != threading.main_thread().ident
    ):
        return job.run()
    # This backend deletes what it consumes, so a call that has begun must store its results.
    # Python runs signal handlers on the main thread alone, so Ctrl-C cannot stop another one.
    outcome: SimpleQueue[Any] = SimpleQueue()

    def run_aside() -> None:
        try:
            outcome.put(job.run())
        except BaseException as error:
            outcome.put(error)

    try:
        _thread.start_new_thread(copy_context().run, (run_aside,))
        found = [outcome.get()]
    finally:
        with job.lock:  # after Ctrl-C, wait for the job if it has begun, and else drop it
            job.is_wanted = False
    if isinstance(found[0], BaseException):
        raise found.pop()  # so that its traceback does not refer to it
    results: Handles = found[0]
    return results


class _Overwriting:
    """One call of `overwrite`. While it runs, whoever reads one of the tensors waits."""

    def __init__(self, tensors: Sequence[Tensor], compute: _Compute, stack: Stack) -> None:
        self._tensors, self._compute, self._stack = tensors, compute, stack
        self._values: list[Tensor] = []
        self.lock, self.process = new_lock(), os.getpid()
        self.is_wanted = True  # until it has ended, or has been dropped

    def run(self) -> Handles:
        count, marks = len(self._tensors), list[_Awaited]()
        with self.lock:
            try:
                while self.is_wanted and not self._claim(marks):
                    pass
                if not self.is_wanted:
                    return ()
                outputs = consuming(self._values, self._compute, self._values)
                point(self._values, outputs[-count:], self._stack)
                return outputs[:-count]
            finally:
                self.is_wanted = False
                for tensor, mark in zip(self._tensors, marks, strict=False):
                    mark.resolved(tensor)

    def _claim(self, marks: "list[_Awaited]") -> bool:
        old = awaited(self._tensors)
        self._values = list(map(box, old))
        marks[:] = [_Awaited(self, x) for x in self._values]
        return _swap(self._tensors, old, self._tensors, marks)


class _Awaited(Indirect):
    """What a tensor points at while it is being overwritten."""

    def __init__(self, job: _Overwriting, tensor: Tensor) -> None:
        super().__init__(tensor._handle)
        self._job, self._tensor = job, tensor

    def value(self) -> TensorHandle:
        """Wait for the update, unless this is a forked child, in which it will never end."""
        with self._job.lock if self._job.process == os.getpid() else nullcontext():
            return self._tensor._handle

    def resolved(self, tensor: Tensor) -> Tensor:
        self.value()
        is_under_way = self._job.is_wanted and self._job.process == os.getpid()
        # It is still under way only for a signal handler on the job's own thread.
        return self._tensor if is_under_way else super().resolved(tensor)


def refuse_slice(tensor: Tensor) -> None:
    """Raise before item assignment into a slice, which NumPy would pass on to its base."""
    if tensor._is_slice:
        raise DTypeError(
            "setitem: a slice is a value, not a view, so assigning into it would not change the "
            "tensor it came from. Write x[i, j] = v in place of x[i][j] = v, or .copy() the slice "
            f"first. The same holds for .flat, .real and .imag.{or_wrap_numpy()}"
        )
    stack = active_stack()
    if stack.trace is not None:
        stack.trace.note_item_assignment(local(tensor, stack))
