"""Getting back the old values of a large array in a loop's state, without a copy of it per step.

A step logs what each of its small writes overwrites. The backward loop starts from the last value
of the array, and puts those parts back.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from unified._control.branches import COND, cond
from unified._control.scan import SCAN, scan
from unified._graph.parts import is_small_beside, size_in_bytes, writes_before
from unified._graph.tracing import derived, replayed
from unified._interface.context import Handles, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import Graph, Node
from unified._interface.replay import run_node
from unified._interface.stack import Stack
from unified._ops.creation import zeros
from unified._primitives.indexing import GATHER, SCATTER, SLICE, UPDATE_SLICE
from unified._tensor.dispatch import apply, apply_many
from unified._tensor.tensor import Tensor, box

# Takes an array after a write, and that write's entries in the log. Gives the array before it.
_Undo = Callable[[Tensor, Sequence[Tensor]], Tensor]


class Log(NamedTuple):
    """The outputs of a graph that hold what some writes overwrote, and how to undo each write."""

    outputs: slice
    undos: list[tuple[_Undo, slice]]

    def versions(self, x: Tensor, entries: Sequence[Tensor]) -> Iterator[Tensor]:
        """Yield the array after each write, the last one first, and then before all of them."""
        yield x
        for undo, own in reversed(self.undos):
            x = undo(x, entries[own])
            yield x

    def undone(self, x: Tensor, entries: Sequence[Tensor]) -> Tensor:
        """Return the array before all of the writes."""
        return list(self.versions(x, entries))[-1]


def with_logs(body: Graph, carried: int) -> tuple[Graph, dict[int, Log]]:
    """Return a loop's body with further outputs: a log for each array that it writes in parts.

    Only a step with a loop or a checkpoint inside needs that, since their gradients read whole
    inputs. Any other step can keep the parts that it reads.
    """
    logs: dict[int, Log] = {}
    if any(node.runs_subgraphs and node.op != COND.name for node in body.all_nodes()):
        for position, x in enumerate(body.inputs[:carried]):
            if (found := writes_before(body, position)) and found.source == position:
                graph, log = _with_log(body, position)
                if is_small_beside(sum(map(size_in_bytes, graph.outputs[log.outputs])), x):
                    body, logs[position] = graph, log
    return body, logs


def _with_log(graph: Graph, output: int) -> tuple[Graph, Log]:
    found = writes_before(graph, output)
    assert found is not None
    entries, undos = list[Tensor](), list[tuple[_Undo, slice]]()

    def run(node: Node, stack: Stack, inputs: list[TensorHandle]) -> Handles:
        if node.name not in found.writes:
            return run_node(node, stack, inputs)
        logged = {COND.name: _cond, SCAN.name: _scan}.get(node.op, _write)
        outputs, undo = logged(node, found.writes[node.name], list(map(box, inputs)))
        first, count = len(entries), len(node.outputs)
        entries.extend(outputs[count:])
        undos.append((undo, slice(first, len(entries))))
        return tuple([x._handle for x in outputs[:count]])

    new = derived(graph.name, lambda xs: [*replayed(graph, xs, run), *entries], graph.inputs).graph
    return new, Log(slice(len(graph.outputs), len(new.outputs)), undos)


def _write(node: Node, output: int, inputs: list[Tensor]) -> tuple[list[Tensor], _Undo]:
    x, _, *indices = inputs
    read, write = (GATHER, SCATTER) if indices else (SLICE, UPDATE_SLICE)
    old = apply(read, x, *indices, **node.attrs)
    new = apply(DEFINITIONS[node.op], *inputs, **node.attrs)
    return [new, old, *indices], lambda x, entries: apply(write, x, *entries, **node.attrs)


def _scan(node: Node, output: int, inputs: list[Tensor]) -> tuple[list[Tensor], _Undo]:
    body, log = _with_log(node.attrs["body"], output)

    def undo(x: Tensor, entries: Sequence[Tensor]) -> Tensor:
        length, reverse = node.attrs["length"], not node.attrs["reverse"]
        before: Tensor = scan(
            lambda x, row: (log.undone(x, row), None), x, entries, length, reverse
        )[0]
        return before

    return apply_many(SCAN, *inputs, **{**node.attrs, "body": body}), undo


def _cond(node: Node, output: int, inputs: list[Tensor]) -> tuple[list[Tensor], _Undo]:
    """The entries are the predicate, and those of both branches. The one not taken gives zeros."""
    branches = node.attrs["if_true"], node.attrs["if_false"]
    (yes, yes_log), (no, no_log) = (_with_log(x, output) for x in branches)
    count = len(node.outputs)

    def run(taken: Graph) -> list[Tensor]:
        outputs = replayed(taken, inputs[1:])
        outputs, own = [*outputs[:count], inputs[0]], outputs[count:]
        for x in (yes, no):
            outputs += own if x is taken else [zeros(y.shape, y.dtype) for y in x.outputs[count:]]
        return outputs

    def undo(x: Tensor, entries: Sequence[Tensor]) -> Tensor:
        split = 1 + len(yes.outputs) - count
        before: Tensor = cond(
            entries[0],
            lambda: yes_log.undone(x, entries[1:split]),
            lambda: no_log.undone(x, entries[split:]),
        )
        return before

    return cond(inputs[0], partial(run, yes), partial(run, no)), undo
