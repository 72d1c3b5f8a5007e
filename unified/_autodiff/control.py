"""The gradients of the ops that run subgraphs. Each is such an op again, so higher orders work.

A tape keeps their inputs, and for a scan the state before each step. The backward pass computes
the rest of a subgraph again, under a tape of its own.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from unified._autodiff.flow import through_op, union
from unified._autodiff.recording import MultiOutputBackward, Recorder, Recording
from unified._autodiff.registry import own_gradient
from unified._control.branches import COND, cond
from unified._control.checkpoint import CHECKPOINT
from unified._control.scan import SCAN, Scan, scan
from unified._control.while_loop import WHILE_LOOP
from unified._errors import GradientError
from unified._graph.bodies import Flat, replayed
from unified._graph.edits import with_distinct_outputs
from unified._interface.context import Handles, Operation, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import Graph
from unified._interface.stack import active_stack
from unified._ops.creation import zeros_like
from unified._primitives.markers import BARRIER
from unified._support.source import at, on_behalf_of, user_source
from unified._tensor.access import read
from unified._tensor.dispatch import apply_many, copy
from unified._tensor.tensor import Tensor, box

Gradients = dict[int, Tensor]  # by the position of an input or an output


def pull_back(
    recording: Recording,
    recorder: Recorder,
    fn: Flat,
    inputs: Sequence[Tensor],
    sources: Collection[int],
    seeds: Gradients,
) -> Gradients:
    """Run `fn` on the active context, and return the gradient of each source, if only zeros."""
    stack, inputs = active_stack(), list(inputs)
    serials = {}
    for index in sources:
        inputs[index] = copy(inputs[index])
        recording.watch(inputs[index]._handle)
        serials[index] = inputs[index]._handle.serial_number
    outputs = stack.pushed(recorder(recording)).call(fn, inputs)
    starts = [(outputs[index]._handle.serial_number, read(g, stack)) for index, g in seeds.items()]
    del outputs
    found = recording.backpropagate(starts, set(serials.values()), keep=False)
    return {i: box(found[n]) if n in found else zeros_like(inputs[i]) for i, n in serials.items()}


def record(
    recording: Recording,
    recorder: Recorder,
    operation: Operation,
    inputs: Sequence[TensorHandle],
    attrs: Mapping[str, Any],
) -> Handles:
    """Run control flow, a checkpoint or a barrier, and add it to `recording`."""
    name, serials, extra = operation.name, recording.followed_among(inputs), 0
    if name == SCAN.name:
        extra, body = attrs["carried"], attrs["body"]
        attrs = {**attrs, "body": body.cached("history", partial(_with_history, body, extra))}
    outputs = operation.execute(*inputs, **attrs)
    call = _Call(recording, recorder, name, inputs, outputs, attrs)
    call.history = list(map(box, outputs[len(outputs) - extra :]))
    recording.add_multi_output(name, call, serials, outputs)
    return outputs[: len(outputs) - extra]


def _with_history(body: Graph, carried: int) -> Graph:
    return with_distinct_outputs(body.replace(outputs=body.outputs + body.inputs[:carried]))


class _Call(MultiOutputBackward):
    """One run of an op, as its backward pass needs it."""

    history: list[Tensor]

    def __init__(
        self,
        recording: Recording,
        recorder: Recorder,
        name: str,
        inputs: Sequence[TensorHandle],
        outputs: Sequence[TensorHandle],
        attrs: Mapping[str, Any],
    ) -> None:
        self.name, self.attrs, self.source = name, attrs, user_source()
        self.inputs = [] if name == BARRIER.name else list(map(box, inputs))
        self._registry, self._recorder = recording.registry, recorder
        marks = [1 << index for index in range(len(inputs))]
        self.needs = through_op(recording.registry, name, marks, attrs, outputs)

    def reached(self, flags: list[bool], arity: int) -> Sequence[bool]:
        flagged = _bits(flags[:arity])
        return [bool(needs & flagged) for needs in self.needs]

    def __call__(self, gradients: list[TensorHandle | None], flags: list[bool]) -> Sequence[Any]:
        arity = len(flags) - len(gradients)
        wanted = _bits(flags[:arity])
        given = [None if g is None else box(g) for g in gradients]
        seeds = {i: g for i, g in enumerate(given) if g is not None and self.needs[i] & wanted}
        connected = wanted & union(self.needs[index] for index in seeds)
        sources = [index for index in range(arity) if connected >> index & 1]
        found: Gradients = {}
        if seeds:
            self._refuse_to_repeat()
            rule = DEFINITIONS[self.name]._own_gradient
            assert rule is not None
            found = on_behalf_of(self.source, None, rule, self, sources, seeds)
        return [*map(found.get, range(arity)), *given]

    def _refuse_to_repeat(self) -> None:
        graphs = [x for x in self.attrs.values() if type(x) is Graph and x.has_effects]
        for node in (node for graph in graphs for node in graph.all_nodes()):
            if not node.is_constant and not DEFINITIONS[node.op]._can_repeat:
                raise GradientError(
                    f"{self.name}: its gradient runs the function again, and {node.op} is "
                    f"stateful. Call that outside, and pass its results in.{at(node.source)}"
                )

    def pull_back(
        self, fn: Flat, inputs: Sequence[Tensor], sources: Collection[int], seeds: Gradients
    ) -> Gradients:
        return pull_back(Recording(self._registry), self._recorder, fn, inputs, sources, seeds)


def _bits(flags: Sequence[bool]) -> int:
    return sum(1 << index for index, flag in enumerate(flags) if flag)


@own_gradient(COND)
def _cond(call: _Call, sources: list[int], seeds: Gradients) -> Gradients:
    def branch(graph: Graph) -> Gradients:
        return call.pull_back(lambda xs: replayed(graph, xs[1:]), call.inputs, sources, seeds)

    yes, no = (partial(branch, call.attrs[key]) for key in ("if_true", "if_false"))
    found: Gradients = cond(call.inputs[0], yes, no)
    return found


@own_gradient(SCAN)
def _scan(call: _Call, sources: list[int], seeds: Gradients) -> Gradients:
    body, carried = call.attrs["body"], call.attrs["carried"]
    end = carried + call.attrs["sliced"]
    # A part of the state has a gradient if it lies between a source and a seed, at any step.
    needed, wanted = union(call.needs[index] for index in seeds), sum(1 << i for i in sources)
    flowing = [i for i in range(carried) if needed >> i & 1 and call.needs[i] & wanted]
    stacked = [index for index in sources if carried <= index < end]
    summed = [index for index in sources if index >= end]

    def step(state: tuple[Gradients, Gradients], row: Any) -> tuple[Any, Gradients]:
        (later, sums), (before, xs, emitted) = state, row
        inputs = [*before, *xs, *call.inputs[end:]]
        found = call.pull_back(
            partial(replayed, body), inputs, flowing + stacked + summed, later | emitted
        )
        state = {i: found[i] for i in flowing}, {i: sums[i] + found[i] for i in summed}
        return state, {i: found[i] for i in stacked}

    last = {i: seeds[i] if i in seeds else zeros_like(call.inputs[i]) for i in flowing}
    (first, sums), rows = scan(
        step,
        (last, {index: zeros_like(call.inputs[index]) for index in summed}),
        (call.history, call.inputs[carried:end], {i: g for i, g in seeds.items() if i >= carried}),
        call.attrs["length"],
        not call.attrs["reverse"],
    )
    found: Gradients = first | sums | rows
    return found


@own_gradient(WHILE_LOOP)
def _while_loop(call: _Call, sources: list[int], seeds: Gradients) -> Gradients:
    condition, body, max_steps = (call.attrs[key] for key in ("condition", "body", "max_steps"))
    if max_steps is None:
        raise GradientError(
            "while_loop: in a graph or under vmap, its derivatives need max_steps, to know how "
            f"many steps to keep room for. Pass max_steps, or use un.scan.{at(call.source)}"
        )

    def as_scan(inputs: Sequence[Tensor]) -> list[Tensor]:
        count = len(body.outputs)

        def step(state: list[Tensor], _: None) -> tuple[Any, None]:
            given = [*state, *inputs[count:]]
            goes_on = replayed(condition, given)[0]
            return cond(goes_on, partial(replayed, body, given), lambda: state), None

        return list(Scan(step, list(inputs[:count]), None, max_steps, False).as_node()[0])

    return call.pull_back(as_scan, call.inputs, sources, seeds)


@own_gradient(CHECKPOINT)
def _checkpoint(call: _Call, sources: list[int], seeds: Gradients) -> Gradients:
    count = len(call.inputs)
    values = apply_many(BARRIER, *call.inputs, *seeds.values(), count=count + len(seeds))
    seeds = dict(zip(seeds, values[count:], strict=True))
    return call.pull_back(partial(replayed, call.attrs["body"]), values[:count], sources, seeds)


@own_gradient(BARRIER)
def _barrier(call: _Call, sources: list[int], seeds: Gradients) -> Gradients:
    return seeds
