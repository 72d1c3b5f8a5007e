"""`pull_back`, the one backward pass: from the cotangents of targets to gradients of sources."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unified._autodiff.recording import (
    ConsumingBackward,
    MultiOutputBackward,
    Recording,
    SparseBackward,
    check_count,
    fitting_gradient,
)
from unified._autodiff.registry import missing_rule
from unified._autodiff.rule_plans import PlannedBackward
from unified._errors import GradientError
from unified._interface.annotations import GRADIENT_OF, annotated
from unified._interface.context import TensorHandle
from unified._interface.definitions import Result
from unified._interface.dtypes import DIFFERENTIABLE, DType, float32
from unified._interface.eager import dtype_of, shape_of
from unified._interface.shapes import Shape
from unified._interface.stack import Stack, active_stack
from unified._ops.complex_numbers import as_gradient
from unified._ops.creation import ones
from unified._tensor.access import read
from unified._tensor.boxes import box, is_plain
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import cast
from unified._tensor.gate import copy, own_handle
from unified._tensor.tensor import Tensor, TensorLike
from unified._tensor.updates import consuming

_Gradients: TypeAlias = dict[int, TensorHandle]  # by serial number
_NOTHING: Any = None
_NO_ATTRS: dict[str, Any] = {}


class Recorded(NamedTuple):
    """A value as a recording knows it. Unlike a handle, this does not keep its elements alive."""

    serial_number: int
    shape: Shape
    dtype: DType

    @classmethod
    def of(cls, handle: TensorHandle) -> "Recorded":
        return tuple.__new__(cls, (handle.serial_number, handle.shape, handle.dtype))  # quicker


class _Sums:
    """The sum so far of each value's gradients, and the dtypes of those that are in float32."""

    def __init__(self, stack: Stack, pending: _Gradients) -> None:
        self.stack = stack
        self.pending = pending
        self.widened: dict[int, DType] = {}

    def add(self, serial: int, term: TensorHandle) -> None:
        if serial in self.pending:
            term = self._widen(serial, term) if dtype_of(term).itemsize == 2 else term
            (term,) = self.stack.run_op("add", (self.pending[serial], term), _NO_ATTRS, None)
        self.pending[serial] = term

    def add_sparse(self, serial: int, backward: SparseBackward, term: TensorHandle) -> None:
        term = self._widen(serial, term) if dtype_of(term).itemsize == 2 else term
        total = box(self.pending.pop(serial))
        self.pending[serial] = read(consuming([total], backward.add, total, box(term)), self.stack)

    def narrow(self, serials: Iterable[int]) -> None:
        for serial in self.widened.keys() & serials:
            self.pending[serial] = self._cast(self.pending[serial], self.widened.pop(serial))

    def _widen(self, serial: int, term: TensorHandle) -> TensorHandle:
        self.widened[serial] = term.dtype
        self.pending[serial] = self._cast(self.pending[serial], float32)
        return self._cast(term, float32)

    def _cast(self, handle: TensorHandle, dtype: DType) -> TensorHandle:
        return read(cast(box(handle), dtype), self.stack)


def pull_back(
    recording: Recording,
    cotangents: Iterable[tuple[Recorded, TensorLike]],
    sources: Sequence[int],
    *,
    keep: bool = False,
    caller: str = "gradient",
    totals: Sequence[tuple[int, Tensor]] = (),
) -> list[Tensor | None]:
    """Return the gradient of each source, known by its serial number, or None if it has none.

    A cotangent of None stands for ones. The pass runs on the active context. Unless `keep`, each
    record is freed as soon as it is used, and the recording ends.

    Half-precision gradients add up in float32. So do the running `totals` of some sources, which
    are given and returned that way.
    """
    stack = active_stack()
    seeds = [
        (target.serial_number, _seed(caller, stack, target, cotangent))
        for target, cotangent in cotangents
        if target.dtype in DIFFERENTIABLE
    ]
    sums = _Sums(stack, {serial: read(x, stack) for serial, x in totals})
    if stack.wants_sources:
        with annotated((GRADIENT_OF, "")):
            found = _run_records(recording, seeds, sums, set(sources), keep)
        stack.note_gradients(found.values())
    else:
        found = _run_records(recording, seeds, sums, set(sources), keep)
    return [copy(box(found[serial])) if serial in found else None for serial in sources]


def _seed(caller: str, stack: Stack, target: Recorded, cotangent: TensorLike) -> TensorHandle:
    _, shape, dtype = target
    if cotangent is None and not shape:  # as for every loss
        return stack.constant(np.array(1, dtype))
    start = ones(shape, dtype) if cotangent is None else as_tensor(caller, cotangent, dtype)
    if start.shape != shape:
        raise GradientError(
            f"{caller}: an output gradient must have its target's shape, {shape}; "
            f"got {start.shape}."
        )
    return read(cast(start, dtype), stack)


def _run_records(
    recording: Recording,
    seeds: list[tuple[int, TensorHandle]],
    sums: _Sums,
    sources: Collection[int],
    keep: bool,
) -> _Gradients:
    followed = recording.followed
    wanted: Container[int] = followed
    if not recording.roots.issubset(sources):
        wanted = recording.reach(sources)
    records = list(recording.records)
    if not keep:
        recording.records.clear()
        recording.is_spent = True

    found: _Gradients = {}
    stack, pending, widened = sums.stack, sums.pending, sums.widened
    totals = set(pending)
    for serial, handle in seeds:
        if serial in wanted:
            sums.add(serial, handle)
    seeds.clear()
    while records and pending:
        name, backward, inputs, output = records.pop()
        # Drop these references, or the next op could not consume the gradient that they refer to.
        gradients = gradient = handle = planned = _NOTHING
        if widened:
            sums.narrow(output if type(output) is tuple else (output,))
        if type(output) is tuple:
            gradients = _run_multi_output(
                backward, inputs, output, pending, found, sources, wanted, followed
            )
        else:
            if output not in pending:
                continue
            if output in sources:
                found[output] = pending[output]
                if not any([serial in wanted for serial in inputs]):  # noqa: C419
                    del pending[output]
                    continue
            if backward is None:
                raise missing_rule(name)
            if type(backward) is SparseBackward and (serial := inputs[0]) in pending:
                sums.add_sparse(serial, backward, pending.pop(output))
                continue
            if type(backward) is PlannedBackward:
                planned = backward
                gradients = planned.run((box(pending.pop(output)),))
            elif type(backward) is ConsumingBackward:
                gradients = _call_consuming(backward, box(pending.pop(output)))
            else:
                gradients = backward(box(pending.pop(output)))
        if type(gradients) is not list or len(gradients) != len(inputs):
            check_count(name, gradients, len(inputs))
        for index, serial in enumerate(inputs):
            gradient = gradients[index]
            if gradient is None or serial not in wanted:
                continue
            shape, dtype = followed[serial]
            if not (
                is_plain(gradient)
                and (handle := own_handle(gradient, stack)) is not None
                and dtype_of(handle) is dtype
                and shape_of(handle) == shape
            ):
                handle = read(as_gradient(fitting_gradient(name, gradient, shape), dtype), stack)
            sums.add(serial, handle)
    if widened:
        sums.narrow(widened.keys() - totals)
    found.update({serial: pending[serial] for serial in sources if serial in pending})
    return found


def _call_consuming(backward: ConsumingBackward, cotangent: Tensor) -> Any:
    return consuming([cotangent], backward, cotangent)


def _run_multi_output(
    backward: MultiOutputBackward,
    inputs: Sequence[int],
    outputs: tuple[int, ...],
    pending: _Gradients,
    found: _Gradients,
    sources: Container[int],
    wanted: Container[int],
    followed: Mapping[int, Result],
) -> Any:
    """Return the gradients of an op's inputs, and add those of its outputs that are sources."""
    gradients = [box(pending.pop(serial)) if serial in pending else None for serial in outputs]
    if all(gradient is None for gradient in gradients):
        return [None] * len(inputs)
    flags = [x in wanted for x in inputs] + [x in sources for x in outputs]
    offered = {x: i for i, x in enumerate(inputs) if x in pending and followed[x][1].itemsize > 2}
    totals = {i: box(pending.pop(serial)) for serial, i in offered.items()}
    results = backward(gradients, flags, totals)
    pending.update((inputs[i], total._handle) for i, total in totals.items())
    for serial, gradient in zip(outputs, results[len(inputs) :], strict=True):
        if gradient is not None and serial in sources:
            found[serial] = gradient._handle
    return results[: len(inputs)]
