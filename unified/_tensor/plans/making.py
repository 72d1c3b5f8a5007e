"""Making a plan by a dry run: a call on tensors that have shapes and dtypes, but no values.

A function that asks for more, or that does more than run ops, gets no plan for that signature.
"""

import contextvars
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextvars import copy_context
from functools import partial
from itertools import chain
from math import prod
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeVar

from unified._interface.annotations import Annotations, active_annotations
from unified._interface.context import (
    Context,
    Device,
    Handles,
    Operation,
    OperationFrom,
    TensorHandle,
)
from unified._interface.definitions import Definition, get_definition
from unified._interface.direct import Memo
from unified._interface.dtypes import Array, DType
from unified._interface.shapes import Shape
from unified._interface.stack import Stack
from unified._interface.wrapper import WrapperContext
from unified._support.dry_runs import NoPlan, is_dry_run
from unified._tensor.boxes import SCALAR
from unified._tensor.idioms import is_scalar, referent
from unified._tensor.plans.following import Output, Plan, Step
from unified._tensor.tensor import Tensor, box

MAX_STEPS = 256
MAX_CONSTANT_BYTES = 4096  # of one plan
_MAX_FOLDED_BYTES = 1024  # of the result of one op on constants

_UNTOUCHED = object()

Result = TypeVar("Result")


def make_plan(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], stack: Stack
) -> Plan | None:
    """Return the plan for calls like this one, or None if they must run the function."""
    return dry_run(partial(_plan_call, fn, args, kwargs), stack, stack.wrapper is not None)


def dry_run(
    work: "Callable[[DryRun], Result]", stack: Stack, may_be_followed: bool
) -> Result | None:
    """Return what `work` does with a dry run as the backend, or None if it fails or gives up."""

    def run() -> Result:
        is_dry_run.set(True)
        active_annotations.set(())
        backend = DryRun(stack.root, outside)
        own = Stack(backend)
        own.plans = None
        return (own.pushed(WrapperContext()) if may_be_followed else own).call(work, backend)

    outside = copy_context()
    try:
        return copy_context().run(run)
    except (NoPlan, Exception):  # the real call will raise that error
        return None


def refuse() -> NoReturn:
    """Give up the dry run."""
    raise NoPlan


def _plan_call(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], backend: "DryRun"
) -> Plan:
    arguments: list[Tensor] = []

    def stand_in(value: Any) -> Any:
        if isinstance(value, Tensor):
            arguments.append(box(backend.value(value.shape, value.dtype)))
            arguments[-1]._origin = _UNTOUCHED
            return arguments[-1]
        if type(value) is slice:
            return slice(*map(stand_in, (value.start, value.stop, value.step)))
        return type(value)(map(stand_in, value)) if type(value) in (tuple, list) else value

    args, kwargs = stand_in(args), {name: stand_in(value) for name, value in kwargs.items()}
    given = [y for x in arguments for y in (x, x._handle)]
    result = fn(*args, **kwargs)
    container = _container_of(result)
    tensors = [result] if container is None else list(result)
    made = {x._handle for x in tensors if type(x) is Tensor} - {x._handle for x in arguments}
    is_changed = any(
        x._handle is not handle or x._origin is not _UNTOUCHED
        for x, handle in zip(arguments, given[1::2], strict=True)
    )
    if is_changed or len(made) < len(tensors):  # each result must be a new value
        refuse()
    return backend.take_plan(given, tensors, container)


def _container_of(result: Any) -> Callable[[list[Tensor]], Any] | None:
    """Return the function that makes a result like this from its tensors; None for one tensor."""
    if type(result) in (tuple, list):
        return type(result)
    return getattr(result, "_make", None) if isinstance(result, tuple) else None


class _Value(TensorHandle):
    """An argument, the result of an op, or with an `array`, a constant."""

    context: "DryRun"

    def __init__(self, context: "DryRun", shape: Shape, dtype: DType, array: Array | None) -> None:
        self.context, self.shape, self.dtype, self.array = context, shape, dtype, array

    def numpy(self) -> Array:
        return refuse() if self.array is None else self.array

    @property
    def native(self) -> NoReturn:
        refuse()

    @property
    def device(self) -> Device:  # type: ignore[override]
        only, *others = self.context.devices()
        return refuse() if others else only


class _Call(NamedTuple):
    op: Definition
    inputs: Handles
    attrs: dict[str, Any]
    outputs: Handles
    annotations: Annotations


class DryRun(Context):
    """A backend that only notes which ops it is asked for."""

    is_trusted: ClassVar[bool] = True

    def __init__(self, real: Stack, outside: contextvars.Context) -> None:
        self.name = real.backend.name
        self.calls: list[_Call] = []
        self._real, self._outside = real, outside

    @property
    def dtypes(self) -> frozenset[DType]:  # type: ignore[override]
        return self._real.backend.dtypes  # only if asked, since that loads bfloat16 in a second

    def _widest_float(self) -> DType:
        return self._real.widest_float

    def operation(self, name: str) -> Operation:
        return OperationFrom(name, partial(self._note, get_definition(name)))

    def handle(self, array: Array, device: Device | None = None) -> TensorHandle:
        return refuse() if device else self.take_array(array)

    def take_array(self, array: Array) -> TensorHandle:
        return _Value(self, array.shape, array.dtype, array)

    def devices(self) -> tuple[Device, ...]:
        return self._real.backend.devices()

    def value(self, shape: Shape, dtype: DType) -> TensorHandle:
        """Return a handle that has no elements."""
        return _Value(self, shape, dtype, None)

    def take_plan(self, given: Sequence[Any], results: Sequence[Any], container: Any) -> Plan:
        """Return the plan of the ops so far, and forget them.

        It starts from values like `given`: handles, and tensors of which a result may be a view.
        """
        kept = {x._handle for x in results if x is not None}
        calls, self.calls = self.calls, []
        # Users can reach the memory of a result, so it must not be that of a constant array.
        shown = _sharing_memory(calls, kept)
        if any(_is_literal(x) and (x.shape or x in kept) for x in shown):
            refuse()
        calls, constants = self._outside.run(self._folded, calls, shown)
        made = [x for call in calls for x in call.outputs]
        positions = {id(x): index for index, x in enumerate(chain(given, constants, made))}
        outputs = [
            None
            if x is None
            else Output(
                positions[id(x._handle)],
                positions.get(id(referent(x)), -1),
                SCALAR if is_scalar(x) else None,
                x._is_slice,
            )
            for x in results
        ]
        steps = list(_steps(calls, positions, kept))
        return Plan(list(constants.values()), steps, outputs, container)

    def _note(self, op: Definition, inputs: Handles, attrs: dict[str, Any]) -> Handles:
        if op.has_effects or op.runs_subgraphs or len(self.calls) >= MAX_STEPS:
            refuse()
        outputs = tuple([self.value(*result) for result in op.output_types(inputs, attrs)])
        self.calls.append(_Call(op, inputs, attrs, outputs, active_annotations.get()))
        return outputs

    def _folded(
        self, calls: list[_Call], shown: Set[TensorHandle]
    ) -> tuple[list[_Call], dict[TensorHandle, TensorHandle]]:
        """Run the ops on constants. Return the others, and the backend's handles that they read."""
        literals = {x for call in calls for x in call.inputs if _is_literal(x)}
        if _bytes(literals) > MAX_CONSTANT_BYTES:
            refuse()
        known, rest = {x: self._real.constant(x.numpy()) for x in literals}, []
        for call in calls:
            # Only exact ops, which no annotation such as a precision can change.
            is_exact = call.op.is_elementwise or call.op.only_copies or call.op.must_run
            is_constant = is_exact and all(x in known for x in call.inputs)
            is_small = _bytes(call.outputs) <= _MAX_FOLDED_BYTES
            if is_constant and is_small and shown.isdisjoint(call.outputs):
                inputs = tuple([known[x] for x in call.inputs])
                found = self._real.operation(call.op.name).execute(*inputs, **call.attrs)
                known.update(zip(call.outputs, found, strict=True))
            else:
                rest.append(call)
        constants = {x: known[x] for call in rest for x in call.inputs if x in known}
        return refuse() if _bytes(constants) > MAX_CONSTANT_BYTES else (rest, constants)


def _is_literal(handle: TensorHandle) -> bool:
    return getattr(handle, "array", None) is not None


def _bytes(handles: Iterable[TensorHandle]) -> int:
    return sum(prod(x.shape) * x.dtype.itemsize for x in handles)


def _sharing_memory(calls: Sequence[_Call], results: Set[TensorHandle]) -> set[TensorHandle]:
    """Return the results, and the values of which they may be views."""
    shared = set(results)
    for call in reversed(calls):
        if (call.op.may_be_view or call.op.is_marker) and not shared.isdisjoint(call.outputs):
            shared.add(call.inputs[0])
    return shared


def _steps(
    calls: Sequence[_Call], positions: Mapping[int, int], kept: Set[TensorHandle]
) -> Iterator[Step]:
    last_reader = {x: call for call in calls for x in call.inputs}
    for call in calls:
        (first, *others), inputs = call.outputs, [positions[id(x)] for x in call.inputs]
        memo = None if others else Memo(first.shape, first.dtype)
        spent = [positions[id(x)] for x in call.inputs if last_reader[x] is call and x not in kept]
        yield Step(call.op.name, inputs, call.attrs, memo, spent, call.annotations)
