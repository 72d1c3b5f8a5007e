"""`cond` as If, and both loops as Loop. A subgraph reads what it closes over from outside."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from unified._interface.dim import Dim
from unified._interface.dtypes import bool_, int64, real_dtype
from unified._interface.graph import Graph, Node
from unified._interface.spec import Shaped, TensorSpec
from unified._onnx.builder import Builder, stored_shape
from unified._onnx.value import Value

Emit: TypeAlias = Callable[[Graph, Sequence[Value]], list[Value]]

_FLAG = TensorSpec((), bool_)
_COUNTER = TensorSpec((), int64)


def branch(
    predicate: Value, specs: Sequence[Shaped], *branches: Callable[[], Sequence[Value]]
) -> list[Value]:
    """Return the values of the first branch if `predicate` holds, and else those of the second."""
    builder = predicate.builder
    spare = [] if specs else [predicate]  # a node needs an output, though it may only check
    ports = specs or [_FLAG]

    def as_graph(fill: Callable[[], Sequence[Value]]) -> Any:
        return builder.subgraph([], ports, lambda: [*fill(), *spare])

    first, second = map(as_graph, branches)
    dtypes = [real_dtype(spec.dtype) for spec in ports]
    results = builder.multiple("If", [predicate], dtypes, then_branch=first, else_branch=second)
    return results[: len(specs)]


def loop(
    limit: int | Dim | None,
    goes_on: Value,
    state: Sequence[Value],
    specs: Sequence[Shaped],
    step: Callable[..., Sequence[Value]],
) -> list[Value]:
    """Repeat `goes_on, *state, *ys = step(index, *state)`; return the state, and each y stacked.

    `specs` describe the state, and then the ys.
    """
    builder = goes_on.builder
    if not specs:  # as in `branch`
        loop(limit, goes_on, [goes_on], [_FLAG], lambda index, spare: [*step(index), spare])
        return []
    body = builder.subgraph(
        [_COUNTER, _FLAG, *specs[: len(state)]],
        [_FLAG, *specs],
        lambda index, _, *state: step(index, *state),
    )
    inputs = [None if limit is None else builder.size(limit), goes_on, *state]
    return builder.multiple("Loop", inputs, [real_dtype(x.dtype) for x in specs], body=body)


def _shared(values: Sequence[Value]) -> list[Value]:
    """Return values for a subgraph to read from outside.

    ONNX Runtime drops a Cast that undoes another, even if a subgraph reads it. So each value goes
    through a Reshape, which it keeps.
    """
    return [x if x.known is not None else x.reshape(*x.shape) for x in values]


def _cond(builder: Builder, emit: Emit, node: Node, inputs: list[Value]) -> list[Value]:
    predicate, operands = inputs[0], _shared(inputs[1:])
    return branch(
        predicate,
        node.outputs,
        lambda: emit(node.attrs["if_true"], operands),
        lambda: emit(node.attrs["if_false"], operands),
    )


def _scan(builder: Builder, emit: Emit, node: Node, inputs: list[Value]) -> list[Value]:
    # ONNX's Scan needs something to slice, and one step or more.
    body, carried, length = node.attrs["body"], node.attrs["carried"], node.attrs["length"]
    sliced, always = node.attrs["sliced"], builder.constant(True)
    outer = _shared(inputs[carried:])

    def step(index: Value, *state: Value) -> list[Value]:
        row = builder.size(length - 1) - index if node.attrs["reverse"] else index
        rows = [x.apply("Gather", row) for x in outer[:sliced]]
        return [always, *emit(body, [*state, *rows, *outer[sliced:]])]

    if type(length) is int and length == 0:  # ONNX Runtime might fault the body's constants
        empty = [
            builder.zeros(stored_shape(x), real_dtype(x.dtype)) for x in node.outputs[carried:]
        ]
        return [*inputs[:carried], *empty]
    results = loop(length, always, inputs[:carried], body.outputs, step)
    # After no steps, ONNX Runtime does not know the named sizes of a row.
    ys = [
        y.reshape(*stored_shape(spec))
        for y, spec in zip(results[carried:], node.outputs[carried:], strict=True)
    ]
    if node.attrs["reverse"]:
        backwards = builder.size(length - 1) - builder.count(length)
        ys = [y.apply("Gather", backwards) for y in ys]
    return [*results[:carried], *ys]


def _while_loop(builder: Builder, emit: Emit, node: Node, inputs: list[Value]) -> list[Value]:
    condition, body, limit = node.attrs["condition"], node.attrs["body"], node.attrs["max_steps"]
    first, closed = inputs[: len(body.outputs)], _shared(inputs[len(body.outputs) :])

    def test(steps: Value, state: Sequence[Value]) -> Value:
        def asked() -> list[Value]:
            return emit(condition, [*state, *closed])

        if limit is None or not any(x.must_run for x in condition.nodes):
            return asked()[0]
        # Once the steps are spent the condition is not asked, so it cannot fail.
        has_steps = steps < builder.size(limit)
        return branch(has_steps, [_FLAG], asked, lambda: [has_steps])[0]

    def step(index: Value, *state: Value) -> list[Value]:
        after = emit(body, [*state, *closed])
        return [test(index + 1, after), *after]

    return loop(limit, test(builder.size(0), first), first, body.outputs, step)


RULES = {"cond": _cond, "scan": _scan, "while_loop": _while_loop}
