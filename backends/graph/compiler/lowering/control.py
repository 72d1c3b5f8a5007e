"""Lowering loops and branches. Their subgraphs become blocks, which read outer values directly."""

from collections.abc import Sequence

from unified import Dim, int64
from unified import bool as bool_
from unified.extend import Node, size_names

from ..loops.expressions import Buffer, Index, Load, index_of, is_at_most, weighted_sum
from ..loops.statements import Block, Copy, If, Loop
from .builder import Builder
from .graphs import Lowering, is_native, rule
from .values import Stored, Value, filled

_MAX_WASTED_WORK = 1 << 14


def _has_native_work(node: Node) -> bool:
    """If NumPy would run every node inside, its own loop is quicker than a call for each step."""
    inner = [x for graph in node.subgraphs().values() for x in graph.all_nodes()]
    ops = [x for x in inner if not x.is_constant and not x.runs_subgraphs]
    shapes = [spec.shape for x in (node, *inner) for spec in (*x.inputs, *x.outputs)]
    is_named = any(size_names(x.attrs) for x in (node, *inner)) or any(
        Dim in map(type, x) for x in shapes
    )
    return not ops or is_named or any(map(is_native, ops))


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


@rule("scan", when=_has_native_work)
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
    """The loop stands in a branch, with what has moved out of it: it may take no step at all."""
    builder, depth, carried = lowering.builder, lowering.builder.depth, len(node.outputs)
    steps = node.attrs["max_steps"]
    if steps == 0:
        return inputs[:carried]
    others = [builder.cheap(x) for x in inputs[carried:]]
    state = [builder.copy(x, depth, is_contiguous=True) for x in inputs[:carried]]

    def run(key: str, targets: Sequence[Stored]) -> Block:
        with builder.inside(is_branch=False) as block:
            given = [*_changing(builder, state), *others]
            _assign(builder, targets, lowering.subgraph(node.attrs[key], given))
        return block

    with builder.inside(is_branch=True) as around:
        goes_on = builder.allocate((), bool_, depth + 1)
        test, body = run("condition", [goes_on]), run("body", state)
    is_cheap = is_at_most(sum(statement.work for statement in around), _MAX_WASTED_WORK)
    limit = None if type(steps) is int and steps >= 1 << 63 else steps  # it is never reached
    around.append(
        Loop(depth + 1, Buffer(int64, 1, depth + 2), limit, body, test, goes_on.view.buffer)
    )
    if is_cheap:
        starts: Value = filled((), True, bool_)
    else:
        (starts,) = lowering.subgraph(node.attrs["condition"], [*state, *others])
    builder.add(If(depth, builder.copy(starts, depth).view.buffer, around, []), depth)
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
