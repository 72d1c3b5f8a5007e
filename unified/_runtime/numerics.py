"""Finding the op that made a NaN or an infinity.

In a backward pass, a zero cotangent may still mask such a value. So there the value is only marked
with the op that made it. The mark spreads to results that are not finite either, and the error is
raised if one of those leaves the backward pass.
"""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np

from unified._errors import NumericsError
from unified._interface.annotations import CHECK_NUMERICS, GRADIENT_OF, annotation
from unified._interface.context import Handles, Operation, OperationFrom, TensorHandle
from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.dtypes import DIFFERENTIABLE, Array
from unified._interface.graph import Graph
from unified._interface.ownership import withholding
from unified._interface.replay import replay
from unified._interface.spec import describe
from unified._interface.stack import Stack
from unified._runtime.blocks import Block, Underlay
from unified._support.source import at


class check_numerics(Block):
    """Raise `NumericsError` at the first op that makes a NaN, or an infinity from finite inputs.

    Values that come from outside are exempt, and so are those of a backward pass that a zero masks.
    Inside the `with` block, compiled functions run op by op.
    """

    __module__ = "unified"

    _annotations = ((CHECK_NUMERICS, "on"),)

    def _stack(self, outer: Stack) -> Stack:
        return outer.over(_Checking(), without=_Checking)


def run_checked(graph: Graph, stack: Stack, *inputs: TensorHandle) -> Handles:
    """Run a graph that was traced with a `check_numerics` block inside."""
    return stack.pushed(_Checking()).run_graph(graph, inputs)


class _Checking(Underlay):
    name = "check_numerics"
    _wants_sources: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__()
        self._origins: dict[int, str] = {}  # an error message, by the serial number of a value

    def _operation_over(self, below: Stack, name: str) -> Operation:
        operation, definition = below.operation(name), DEFINITIONS.get(name)
        if definition is None or below.is_building:  # nodes are checked when they run
            return operation
        if definition.runs_subgraphs:
            return definition._interpreted(below.pushed(self))

        def run(inputs: Handles, attrs: dict[str, Any]) -> Handles:
            outputs = withholding(partial(operation.execute, *inputs, **attrs))
            self.examine(name, inputs, attrs, outputs)
            return outputs

        return OperationFrom(name, run)

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        outputs = layer.call(replay, graph, layer, inputs)
        self._note_gradients(outputs)
        return outputs

    def _note_gradients(self, handles: Iterable[TensorHandle]) -> None:
        if annotation(GRADIENT_OF) is None and (origin := self._origin_among(handles)):
            raise NumericsError(origin)

    def _origin_among(self, handles: Iterable[TensorHandle]) -> str | None:
        return next(
            (self._origins[x.serial_number] for x in handles if x.serial_number in self._origins),
            None,
        )

    def examine(
        self, name: str, inputs: Handles, attrs: Mapping[str, Any], outputs: Handles
    ) -> None:
        """Raise if an op made a NaN or an infinity; in a backward pass, mark the result instead."""
        self._note_gradients(inputs)
        inherited, rule = self._origin_among(inputs), annotation(GRADIENT_OF)
        if inherited is None and annotation(CHECK_NUMERICS) != "on":
            return
        for output in outputs:
            if output.dtype not in DIFFERENTIABLE or np.isfinite(output.numpy()).all():
                continue
            origin = inherited or _complaint(DEFINITIONS[name], inputs, attrs, output, rule)
            if origin is not None and rule is None:
                raise NumericsError(origin)
            if origin is not None:
                self._origins[output.serial_number] = origin
                weakref.finalize(output, self._origins.pop, output.serial_number, None)


def _complaint(
    op: Definition,
    inputs: Handles,
    attrs: Mapping[str, Any],
    output: TensorHandle,
    rule: str | None,
) -> str | None:
    """Return what to say if an op made a value that is not finite, and None if it passed one on."""
    if op.is_marker:
        return None
    result, arrays = output.numpy(), [handle.numpy() for handle in inputs]
    floats = [array for array in arrays if array.dtype in DIFFERENTIABLE]
    for what, is_made, is_given in (
        ("NaN", np.isnan(result), map(np.isnan, floats)),
        ("an infinity", np.isinf(result), [~np.isfinite(array) for array in floats]),
    ):
        excuses: Iterable[Any] = is_given if op.is_elementwise else map(np.any, is_given)
        is_new = is_made & ~reduce(np.logical_or, excuses, np.False_)
        if is_new.any():
            place = tuple(np.argwhere(is_new)[0].tolist())
            within = {None: "", "": " in a backward pass"}.get(rule, f" in the gradient of {rule}")
            return (
                f"{op.name}{within} made {what}{_where(is_new, place, output)}, "
                f"from {_causes(op, inputs, arrays, place, result.shape)}.{at()}"
            )
    return None


def _where(is_new: Array, place: tuple[int, ...], output: TensorHandle) -> str:
    others = int(is_new.sum()) - 1
    more = f" and {others} more places" * bool(others)
    return f" at {list(place)}{more} of {describe(output)}" if place else f" in {output.dtype}"


def _causes(
    op: Definition,
    inputs: Handles,
    arrays: Sequence[Array],
    place: tuple[int, ...],
    shape: tuple[int, ...],
) -> str:
    if op.is_elementwise:
        return " and ".join(str(np.broadcast_to(array, shape)[place]) for array in arrays)
    return " and ".join(map(describe, inputs)) or "no input"
