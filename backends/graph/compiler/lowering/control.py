"""Lowering loops and branches. Their subgraphs become blocks, which read outer values directly."""

from collections.abc import Sequence

from unified._graph.graph import Node
from unified._interface.dtypes import bool_, int64

from ..loops.expressions import Buffer, Index, Load, index_of, weighted_sum
from ..loops.statements import Copy, If, Loop
from .builder import Builder
from .graphs import Lowering, rule
from .values import Stored, Value


@rule("cond")
def cond(lowering: Lowering, node: Node, predicate: Value, *inputs: Value) -> Sequence[Value]:
    builder, depth = lowering.builder, lowering.builder.depth
    condition = builder.copy(predicate, depth).view.buffer
    operands = [builder.cheap(x) for x in inputs]
    results = [builder.allocate(spec.shape, spec.dtype, depth) for spec in node.outputs]
    blocks = []
    for key in ("if_true", "if_false"):
        with builder.inside(is_branch=True) as block:
            _assign(builder, results, lowering.subgraph(node.attrs[key], operands))
        blocks.append(block)
    builder.add(If(depth, condition, *blocks), depth)
    return results


@rule("scan")
def scan(lowering: Lowering, node: Node, *inputs: Value) -> Sequence[Value]:
    builder, depth = lowering.builder, lowering.builder.depth
    carried, length = node.attrs["carried"], node.attrs["length"]
    end = carried + node.attrs["sliced"]
    stacks = [builder.allocate(spec.shape, spec.dtype, depth) for spec in node.outputs[carried:]]
    if length == 0:
        return [*inputs[:carried], *stacks]
    xs = [builder.stored(x) for x in inputs[carried:end]]
    others = [builder.cheap(x) for x in inputs[end:]]
    state = [builder.copy(x, depth, is_contiguous=True) for x in inputs[:carried]]
    counter = Buffer(int64, 1, depth + 1)
    step = index_of(Load(counter, Index()))
    if node.attrs["reverse"]:
        step = weighted_sum(Index(length - 1), [(step, -1)])
    with builder.inside(is_branch=False) as body:
        given = [*_changing(builder, state), *[_row(builder, x, step) for x in xs], *others]
        graph, rows = node.attrs["body"], [_row(builder, stack, step) for stack in stacks]
        # A gradient keeps the state of each step. If that goes first, the step can overwrite it.
        at_hand = dict(zip([spec.name for spec in graph.inputs], given, strict=True))
        for row, spec in zip(rows, graph.outputs[carried:], strict=True):
            if spec.name in at_hand:
                builder.store(row, at_hand[spec.name], builder.depth)
        outputs = lowering.subgraph(graph, given)
        for row, spec, y in zip(rows, graph.outputs[carried:], outputs[carried:], strict=True):
            if spec.name not in at_hand:
                builder.store(row, y, builder.depth)
        _assign(builder, state, outputs[:carried])
    builder.add(Loop(depth, counter, length, body, [], None), depth)
    return [*state, *stacks]


@rule("while_loop")
def while_loop(lowering: Lowering, node: Node, *inputs: Value) -> Sequence[Value]:
    builder, depth, carried = lowering.builder, lowering.builder.depth, len(node.outputs)
    others = [builder.cheap(x) for x in inputs[carried:]]
    state = [builder.copy(x, depth, is_contiguous=True) for x in inputs[:carried]]
    goes_on = builder.allocate((), bool_, depth)
    with builder.inside(is_branch=False) as test:
        given = [*_changing(builder, state), *others]
        _assign(builder, [goes_on], lowering.subgraph(node.attrs["condition"], given))
    with builder.inside(is_branch=False) as body:
        given = [*_changing(builder, state), *others]
        _assign(builder, state, lowering.subgraph(node.attrs["body"], given))
    counter, steps = Buffer(int64, 1, depth + 1), node.attrs["max_steps"]
    steps = None if type(steps) is int and steps >= 1 << 63 else steps  # it would never be reached
    builder.add(Loop(depth, counter, steps, body, test, goes_on.view.buffer), depth)
    return state


def _changing(builder: Builder, state: Sequence[Stored]) -> list[Stored]:
    """Return a loop's state as its body sees it, so that nothing that reads it moves out."""
    return [Stored(x.view, builder.depth) for x in state]


def _row(builder: Builder, x: Stored, step: Index) -> Stored:
    start = weighted_sum(x.view.start, [(step, x.view.strides[0])])
    row = x.laid_out(start, x.shape[1:], x.view.strides[1:])
    row.depth = builder.depth
    return row


def _assign(builder: Builder, targets: Sequence[Stored], values: Sequence[Value]) -> None:
    """End a block by setting some buffers, all at once: a value may read any of them."""
    # Whole buffers go last: once nothing else reads one, it can stay where it is.
    is_whole = [isinstance(x, Stored) and x.is_whole for x in values]
    order = sorted(range(len(values)), key=is_whole.__getitem__)
    copies = {i: builder.copy(values[i], builder.depth, is_contiguous=True) for i in order}
    for i, target in enumerate(targets):
        builder.add(Copy(target.view.buffer, copies[i].view.buffer), builder.depth)
