"""The backward pass of a `while_loop`, in fixed memory though the number of steps is unknown.

The steps are taken in blocks, the last block first. A block runs forwards again, and writes what
each step keeps into a log. The backward steps then read that log. The state at the start of a block
is computed again from a stack of snapshots, placed as in Griewank's binomial checkpointing. So n
steps take n log n time, with so large a base that a few forward passes serve for any loop.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from unified._control.branches import cond
from unified._control.while_loop import while_loop
from unified._graph.parts import size_in_bytes
from unified._graph.tracing import derived, replayed
from unified._interface.dtypes import float32, int64
from unified._interface.graph import Graph
from unified._interface.spec import Shaped, ValueSpec
from unified._ops.arithmetic import clip, minimum
from unified._ops.comparison import where
from unified._ops.creation import zeros
from unified._ops.floats import ceil
from unified._ops.transcendental import log
from unified._primitives.indexing import GATHER, SCATTER
from unified._tensor.dispatch import apply, cast
from unified._tensor.tensor import Tensor

Tensors = list[Tensor]
_Backward = Callable[[Tensors, Tensors, Tensors], tuple[Tensors, Tensors]]

# Each gradient first fills the log and the stack with zeros, so these are kept small for short
# loops.
_LOG_BYTES, _MIN_BLOCK, _MAX_BLOCK = 1 << 18, 4, 1 << 10
_STACK_BYTES, _MIN_SNAPSHOTS, _MAX_SNAPSHOTS = 1 << 26, 8, 32


def counting_steps(condition: Graph, body: Graph) -> dict[str, Graph]:
    """Return the subgraphs of a `while_loop` whose state ends with the number of steps so far."""
    count = len(body.outputs)

    def with_counter(graph: Graph) -> Graph:
        def fn(inputs: Sequence[Tensor]) -> Tensors:
            outputs = replayed(graph, [*inputs[:count], *inputs[count + 1 :]])
            return [*outputs, inputs[count] + 1] if graph is body else outputs

        specs = [*graph.inputs[:count], ValueSpec((), int64, "steps"), *graph.inputs[count:]]
        return derived(graph.name, fn, specs).graph

    graphs = {"condition": condition, "body": body}
    return {key: x.cached("counting", partial(with_counter, x)) for key, x in graphs.items()}


def reverse_loop(
    forward: Callable[[Tensors], Tensors],
    backward: _Backward,
    kept: Sequence[Shaped],
    undone: Sequence[int],
    first: Tensors,
    cotangents: Tensors,
    steps: Tensor,
    max_steps: Any,
) -> Tensors:
    """Return the cotangents before a loop, given those after `steps` steps from the state `first`.

    `forward(state)` gives the next state, and then values like `kept`. `backward` takes those, the
    cotangents after that step, and the parts of the state at the positions `undone`. It gives the
    cotangents and those parts before the step.
    """
    state_bytes, row_bytes = (max(sum(map(size_in_bytes, xs)), 1) for xs in (first, kept))
    # With a log as large as the state, a snapshot costs no more than the block that it starts.
    block = max(min(_LOG_BYTES // row_bytes, _MAX_BLOCK), state_bytes // row_bytes, _MIN_BLOCK)
    if type(max_steps) is int and max_steps <= block:
        return _Loop(forward, backward, kept, undone, max(max_steps, 1)).reverse_block(
            first, steps, cotangents
        )
    loop = _Loop(forward, backward, kept, undone, block)
    snapshots = min(max(_STACK_BYTES // state_bytes, _MIN_SNAPSHOTS), _MAX_SNAPSHOTS)
    in_blocks = partial(loop.reverse_blocks, first, steps, cotangents, snapshots)
    if snapshots * state_bytes <= _LOG_BYTES:
        return in_blocks()
    found: Tensors = cond(
        steps <= block, partial(loop.reverse_block, first, steps, cotangents), in_blocks
    )
    return found


class _Loop(NamedTuple):
    forward: Callable[[Tensors], Tensors]
    backward: _Backward
    kept: Sequence[Shaped]
    undone: Sequence[int]
    block: int

    def reverse_block(self, first: Tensors, steps: Tensor, cotangents: Tensors) -> Tensors:
        """Reverse at most `block` steps."""

        def record(index: Tensor, state: tuple[Tensors, Tensors]) -> tuple[Tensors, Tensors]:
            outputs = self.forward(state[0])
            return outputs[: len(first)], _with_row(state[1], index, outputs[len(first) :])

        last, log = _repeat(steps, record, (first, _table(self.block, self.kept)))
        found: Tensors = _repeat(
            steps,
            lambda index, later: self.backward(_row(log, steps - 1 - index), *later),
            (cotangents, [last[position] for position in self.undone]),
        )[0]
        return found

    def reverse_blocks(
        self, first: Tensors, steps: Tensor, cotangents: Tensors, snapshots: int
    ) -> Tensors:
        """Reverse any number of steps. A snapshot is the number of a block, and its first state."""
        zero, blocks = zeros((), int64), (steps + (self.block - 1)) // self.block

        def step(index: Tensor, state: tuple[Tensor, Tensors, Tensors]) -> Any:
            (top, stack, later), number = state, blocks - 1 - index
            top, stack = self._with_snapshot(number, top, stack)
            length = minimum(steps - number * self.block, self.block)
            return top - 1, stack, self.reverse_block(_row(stack, top)[1:], length, later)

        stack = _with_row(_table(snapshots, [zero, *first]), zero, [zero, *first])
        found: Tensors = _repeat(blocks, step, (zero, stack, cotangents))[2]
        return found

    def _with_snapshot(self, number: Tensor, top: Tensor, stack: Tensors) -> Any:
        """Run forwards from the top snapshot, and push new ones until the top is of this block."""

        def push(state: tuple[Tensor, Tensors]) -> tuple[Tensor, Tensors]:
            top, stack = state
            start, *values = _row(stack, top)
            stride = _stride(number - start, stack[0].shape[0] - 1 - top)
            values = _repeat(stride * self.block, lambda _, x: self.forward(x)[: len(x)], values)
            return top + 1, _with_row(stack, top + 1, [start + stride, *values])

        return while_loop(lambda x: apply(GATHER, x[1][0], x[0]) < number, push, (top, stack))


def _stride(distance: Tensor, free: Tensor) -> Tensor:
    """Return how far ahead the next snapshot goes. The last free place takes the whole distance."""
    far, room = cast(distance, float32), cast(free, float32)
    passes = ceil(log(far + 1) / log(room + 1))
    stride = cast(ceil(far * passes / (room + passes - 1)), int64)
    return where(free == 1, distance, clip(stride, 1, distance))


def _repeat(count: Tensor, step: Callable[[Tensor, Any], Any], state: Any) -> Any:
    first = (zeros((), int64), state)
    return while_loop(lambda x: x[0] < count, lambda x: (x[0] + 1, step(*x)), first)[1]


def _table(length: int, rows: Sequence[Shaped]) -> Tensors:
    return [zeros((length, *x.shape), x.dtype) for x in rows]


def _row(table: Tensors, index: Tensor) -> Tensors:
    return [apply(GATHER, column, index) for column in table]


def _with_row(table: Tensors, index: Tensor, row: Tensors) -> Tensors:
    return [apply(SCATTER, column, x, index) for column, x in zip(table, row, strict=True)]
