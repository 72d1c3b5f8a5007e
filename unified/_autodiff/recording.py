"""What a tape holds: a record of each op that had a followed input.

A value is followed if it is watched, or computed from one that is. Records know values by serial
number. Only the residuals, which backward functions close over, are kept alive.
"""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import compress
from typing import Any, TypeAlias

from unified._autodiff.registry import Backward, GradientRegistry, missing_rule
from unified._errors import GradientError, UnifiedError
from unified._interface.context import TensorHandle
from unified._interface.definitions import Result
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.eager import dtype_of, serial_of, shape_of
from unified._ops.creation import zeros
from unified._tensor.conversion import as_tensor
from unified._tensor.idioms import as_array
from unified._tensor.tensor import Tensor

Cotangents: TypeAlias = list[Tensor | None]
Gradients: TypeAlias = dict[int, Tensor]  # by the position of an input or an output


class MultiOutputBackward(ABC):
    """The backward pass of an op with several outputs, not all of which need have a gradient.

    `flags` marks the values whose gradients are wanted. It and the result of a call have an entry
    for each input, and then one for each output.
    """

    def reached(self, flags: list[bool], arity: int) -> Sequence[bool]:
        """Tell for each output whether it depends on a flagged value."""
        return [any(flags[:arity])] * (len(flags) - arity)

    @abstractmethod
    def __call__(self, given: Cotangents, flags: list[bool], totals: Gradients) -> Sequence[Any]:
        """Return the gradients of the flagged values, given some of the outputs'.

        It may take an input's running total out of `totals`, and return the sum with that.
        """


class SparseBackward:
    """The backward function of an op that reads a small part of the first of its `arity` inputs.

    `whole(g)` returns that input's gradient, which is mostly zeros. `add(total, g)` adds it to
    another gradient, in the time of the part. Its last op may write over `total`.
    """

    __slots__ = ("whole", "add", "_arity")

    def __init__(
        self, whole: Callable[[Tensor], Tensor], add: Callable[[Tensor, Tensor], Tensor], arity: int
    ) -> None:
        self.whole = whole
        self.add = add
        self._arity = arity

    def __call__(self, g: Tensor) -> list[Tensor | None]:
        return [self.whole(g), *[None] * (self._arity - 1)]


class ConsumingBackward:
    """A backward function whose last op updates a part of the cotangent, and may do so in place."""

    __slots__ = ("backward",)

    def __init__(self, backward: Backward) -> None:
        self.backward = backward

    def __call__(self, g: Tensor) -> Sequence[Tensor | None]:
        return self.backward(g)


class SelectiveBackward:
    """A backward function that takes None, not zeros, for an output that has no gradient."""

    __slots__ = ("backward",)

    def __init__(self, backward: Backward) -> None:
        self.backward = backward

    def __call__(self, *gradients: Tensor | None) -> Sequence[Tensor | None]:
        return self.backward(*gradients)


# The op's name, its backward pass (None if it has no rule), its inputs (0 where one is not
# followed), and its output: several, for a MultiOutputBackward. A plain tuple, for speed.
Record: TypeAlias = tuple[str, Any, Sequence[int], Any]


_own_pauses: ContextVar[frozenset[object]] = ContextVar("unified.pauses", default=frozenset())


class Recording:
    """The ops that ran on followed values, in order."""

    def __init__(self, registry: GradientRegistry, is_persistent: bool = False) -> None:
        self.registry = registry
        self.is_persistent = is_persistent  # so that it may record its own backward pass
        self.followed: dict[int, Result] = {}
        self.records: list[Record] = []
        self.pauses: list[object] = []  # one for each open `stop_recording`, on any thread
        self.is_spent = False
        self.roots: set[int] = set()  # the values that are followed because they were watched
        self._watched: dict[int, tuple[weakref.ref[Tensor], list[int]]] = {}

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Record nothing of this thread or task, or of the tasks that it starts, in a block."""
        pause = object()
        self.pauses.append(pause)
        _own_pauses.set(_own_pauses.get() | {pause})
        try:
            yield
        finally:
            self.pauses.remove(pause)
            _own_pauses.set(_own_pauses.get() - {pause})

    def is_paused(self) -> bool:
        """Tell whether ops here stay off the recording."""
        return self.is_spent or (
            len(self.pauses) > 0 and not _own_pauses.get().isdisjoint(self.pauses)
        )

    def watch(self, handle: TensorHandle) -> None:
        """Follow a value from now on, if it can have a gradient."""
        if handle.serial_number not in self.followed and handle.dtype in DIFFERENTIABLE:
            self.followed[handle.serial_number] = (handle.shape, handle.dtype)
            self.roots.add(handle.serial_number)

    def watch_tensor(self, tensor: Tensor, handle: TensorHandle) -> None:
        """Follow a tensor, whose gradient is taken at the value that it has when first watched.

        A variable's gradient is the sum over its reads. So each later value is watched too, unless
        it was computed from an earlier one.
        """
        serials = self.watched_values(tensor)
        if not serials:
            as_array(tensor)  # it is known by its identity, which `+=` must keep
            self._watched[id(tensor)] = (weakref.ref(tensor), [handle.serial_number])
        elif tensor._is_variable and handle.serial_number not in self.followed:
            serials.append(handle.serial_number)
        self.watch(handle)

    def watched_values(self, tensor: Tensor) -> list[int]:
        """Return the values whose gradients add up to that of a watched tensor."""
        reference, serials = self._watched.get(id(tensor), (None, []))
        return serials if reference is not None and reference() is tensor else []

    def followed_among(self, handles: Iterable[TensorHandle]) -> list[int]:
        """Return the serial number of each handle that is followed, and 0 for the others."""
        serials = []
        for handle in handles:
            serial = serial_of(handle)
            serials.append(serial if serial in self.followed else 0)
        return serials

    def add(
        self,
        name: str,
        backward: Backward | None,
        inputs: Sequence[int],
        outputs: Sequence[TensorHandle],
    ) -> None:
        """Record an op, and follow those of its outputs that can have a gradient."""
        if len(outputs) > 1:
            self.add_multi_output(name, _ZeroFilling(name, backward, outputs), inputs, outputs)
        elif outputs and dtype_of(outputs[0]) in DIFFERENTIABLE:
            output, serial = outputs[0], serial_of(outputs[0])
            self.followed[serial] = (shape_of(output), dtype_of(output))
            self.records.append((name, backward, inputs, serial))

    def add_multi_output(
        self,
        name: str,
        backward: MultiOutputBackward,
        inputs: Sequence[int],
        outputs: Sequence[TensorHandle],
    ) -> None:
        """Record an op whose backward pass is told which outputs have gradients."""
        flags = [*map(bool, inputs), *[False] * len(outputs)]
        for output, is_reached in zip(outputs, backward.reached(flags, len(inputs)), strict=True):
            if is_reached and output.dtype in DIFFERENTIABLE:
                self.followed[output.serial_number] = (output.shape, output.dtype)
        self.records.append((name, backward, inputs, tuple([x.serial_number for x in outputs])))

    def reach(self, sources: Iterable[int]) -> set[int]:
        """Return the sources, and all values that depend on one."""
        reached = set(sources)
        for _, backward, inputs, output in self.records:
            if type(output) is tuple:
                flags = [serial in reached for serial in (*inputs, *output)]
                reached.update(compress(output, backward.reached(flags, len(inputs))))
            elif not reached.isdisjoint(inputs):
                reached.add(output)
        return reached


class _ZeroFilling(MultiOutputBackward):
    """Gives a plain backward function zeros for the outputs that have no gradient."""

    def __init__(self, name: str, backward: Backward | None, outputs: Sequence[TensorHandle]):
        self._name = name
        self._backward = backward
        self._outputs = [(output.shape, output.dtype) for output in outputs]

    def __call__(self, given: Cotangents, flags: list[bool], totals: Gradients) -> Sequence[Any]:
        arity = len(flags) - len(given)
        if not any(flags[:arity]):
            return [*[None] * arity, *given]
        if self._backward is None:
            raise missing_rule(self._name)
        fills = type(self._backward) is not SelectiveBackward
        pairs = zip(given, self._outputs, strict=True)
        results = self._backward(*[zeros(*spec) if g is None and fills else g for g, spec in pairs])
        check_count(self._name, results, arity)
        return [*results, *given]


def check_count(name: str, gradients: Any, count: int) -> None:
    """Refuse what a backward function returned, unless it has one entry per input."""
    if not isinstance(gradients, list | tuple) or len(gradients) != count:
        got = len(gradients) if isinstance(gradients, list | tuple) else type(gradients).__name__
        raise GradientError(
            f"{name}: its backward function must return a list with one gradient per input, "
            f"{count} here; got {got}. Give None for an input that has no gradient."
        )


def fitting_gradient(name: str, gradient: Any, shape: tuple[int, ...]) -> Tensor:
    """Return what a backward function gave for an input of `shape`, as a tensor."""
    try:
        tensor = as_tensor(name, gradient)
    except UnifiedError:
        raise GradientError(
            f"{name}: its backward function must give tensors or None; got {gradient!r:.60}."
        ) from None
    if tensor.shape != shape:
        raise GradientError(
            f"{name}: its backward function gave a gradient of the shape {tensor.shape} for an "
            f"input of the shape {shape}. If the op broadcasts, sum over the added axes."
        )
    return tensor
