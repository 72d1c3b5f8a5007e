"""Batching rules for control flow, markers and custom ops."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from unified._autodiff.flow import through_graph, through_op
from unified._batching.context import Batch, Call, Rule, Value
from unified._batching.custom_gradient import batch_custom_gradient
from unified._batching.masking import chosen, run_for_lanes, step_for_lanes, updated_in_parts
from unified._control.branches import cond
from unified._control.checkpoint import checkpoint
from unified._control.scan import scan
from unified._control.while_loop import while_loop
from unified._errors import TraceError
from unified._interface.graph import Graph
from unified._ops import reductions
from unified._ops.creation import zeros
from unified._ops.manipulation import moveaxis
from unified._support.source import at
from unified._tensor.tensor import Tensor


def _batched_outputs(call: Call, outputs: Sequence[Any]) -> list[bool]:
    """Tell which outputs may differ between the lanes."""
    marks = [int(value.is_batched) for value in call.inputs]
    return list(map(bool, through_op(None, call.op.name, marks, call.attrs, outputs)))


def _as_flagged(batch: Batch, values: Sequence[Value], flags: Sequence[bool]) -> list[Tensor]:
    pairs = zip(values, flags, strict=True)
    return [batch.spread(value) if flag else value.tensor for value, flag in pairs]


def _values(tensors: Sequence[Tensor], flags: Sequence[bool]) -> list[Value]:
    return list(map(Value, tensors, flags))


def _cond(call: Call) -> Sequence[Tensor | Value]:
    batch, ((predicate, differs), *operands) = call.batch, call.inputs
    yes, no = call.attrs["if_true"], call.attrs["if_false"]
    if not differs:
        flags = _batched_outputs(call, yes.outputs)

        def run(graph: Graph) -> list[Tensor]:
            return _as_flagged(batch, batch.replay(graph, operands), flags)

        return _values(cond(predicate, partial(run, yes), partial(run, no)), flags)

    # To choose between two large arrays costs all of them. So one that is updated in parts goes
    # through both branches in turn, and each writes only in its own lanes.
    updated = updated_in_parts(yes, no)
    sources = {output: position for position, outputs in updated.items() for output in outputs}

    def nothing() -> list[Tensor]:
        return [
            operands[sources[i]].tensor if i in sources else zeros((batch.size, *x.shape), x.dtype)
            for i, x in enumerate(yes.outputs)
        ]

    def masked(mask: Tensor, graph: Graph) -> list[Tensor]:
        run = partial(run_for_lanes, batch, mask, graph, operands, updated)
        outputs: list[Tensor] = cond(reductions.any(mask), run, nothing)
        for position, (output, *_) in updated.items():
            operands[position] = Value(outputs[output], True)
        return outputs

    for position in updated:
        operands[position] = Value(batch.spread(operands[position]), True)
    if batch.size == 0:
        return nothing()
    pairs = zip(masked(predicate, yes), masked(~predicate, no), strict=True)
    return [b if i in sources else chosen(predicate, a, b) for i, (a, b) in enumerate(pairs)]


def _scan(call: Call) -> list[Value]:
    batch, body, carried = call.batch, call.attrs["body"], call.attrs["carried"]
    end = carried + call.attrs["sliced"]
    flags = _batched_outputs(call, body.outputs)
    row_flags = [value.is_batched for value in call.inputs[carried:end]]

    def step(state: list[Tensor], rows: list[Tensor]) -> tuple[Any, Any]:
        inputs = [*_values(state, flags), *_values(rows, row_flags), *call.inputs[end:]]
        outputs = _as_flagged(batch, batch.replay(body, inputs), flags)
        return outputs[:carried], outputs[carried:]

    state, ys = scan(
        step,
        _as_flagged(batch, call.inputs[:carried], flags[:carried]),
        [moveaxis(x, 0, 1) if flag else x for x, flag in call.inputs[carried:end]],
        call.attrs["length"],
        call.attrs["reverse"],
    )
    ys = [moveaxis(y, 1, 0) if flag else y for y, flag in zip(ys, flags[carried:], strict=True)]
    return _values([*state, *ys], flags)


def _while_loop(call: Call) -> list[Value]:
    batch, condition, body = call.batch, call.attrs["condition"], call.attrs["body"]
    flags = _batched_outputs(call, body.outputs)
    first, others = _as_flagged(batch, call.inputs[: len(flags)], flags), call.inputs[len(flags) :]
    marks = [*flags, *[value.is_batched for value in others]]
    differs = through_graph(None, condition, list(map(int, marks)))[0]
    if differs and batch.size == 0:
        return _values(first, flags)

    def goes_on(state: list[Tensor]) -> Tensor:
        (predicate,) = batch.replay(condition, _values(state, flags) + others)
        return batch.spread(predicate) if differs else predicate.tensor

    def step(state: list[Tensor]) -> list[Tensor]:
        inputs = _values(state, flags) + others
        if not differs:
            return _as_flagged(batch, batch.replay(body, inputs), flags)
        return step_for_lanes(batch, goes_on(state), body, inputs)

    last = while_loop(lambda x: reductions.any(goes_on(x)), step, first, call.attrs["max_steps"])
    return _values(last, flags)


def _checkpoint(call: Call) -> list[Value]:
    batch, body = call.batch, call.attrs["body"]
    flags = _batched_outputs(call, body.outputs)
    run = checkpoint(lambda: _as_flagged(batch, batch.replay(body, call.inputs), flags))
    return _values(run(), flags)


def _barrier(call: Call) -> list[Value]:
    tensors, flags = zip(*call.inputs, strict=True)
    return _values(call.run(*tensors), flags)


def _assign(call: Call) -> list[Tensor]:
    raise TraceError(
        "vmap: a Variable has one value, and cannot be assigned a batch of them. Return them, and "
        f"assign their sum or mean.{at()}"
    )


def lane_by_lane(call: Call) -> list[Tensor]:
    """The rule of a custom op, whose kernel knows nothing of batches."""

    def step(_: None, rows: dict[int, Tensor]) -> tuple[None, list[Tensor]]:
        return None, call.run(*[rows.get(i, value.tensor) for i, value in enumerate(call.inputs)])

    batched = {index: x for index, (x, is_batched) in enumerate(call.inputs) if is_batched}
    outputs: list[Tensor] = scan(step, None, batched)[1]
    return outputs


RULES: dict[str, Rule] = {
    "cond": _cond,
    "scan": _scan,
    "while_loop": _while_loop,
    "checkpoint": _checkpoint,
    "barrier": _barrier,
    "assign": _assign,
    "custom_gradient": batch_custom_gradient,
}
