"""The gradients of control flow and checkpoints. They are such ops again, so they nest.

A tape keeps the inputs of the op, and for a scan the state before each step. The backward pass
computes the rest of a subgraph again. If a subgraph reads small parts of a large array, those parts
are kept, so that a loop need not keep the array at every step. If an inner loop reads the array,
the backward loop gets it back by undoing the writes (`undoing.py`).
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from unified._autodiff.flow import through_op, union
from unified._autodiff.passes import BackwardPass, Passes, Request
from unified._autodiff.recording import Cotangents, Gradients, MultiOutputBackward, Recording
from unified._autodiff.registry import GradientRegistry, own_gradient
from unified._autodiff.reversal import Tensors, counting_steps, reverse_loop
from unified._autodiff.tape_context import gradients_of
from unified._autodiff.undoing import Log, with_logs
from unified._control.branches import COND, cond
from unified._control.checkpoint import CHECKPOINT
from unified._control.scan import SCAN, scan
from unified._control.while_loop import WHILE_LOOP
from unified._errors import GradientError
from unified._graph.parts import small_results, writes_before
from unified._graph.passes.views import without_views
from unified._graph.tracing import derived, replayed
from unified._interface.context import Handles, Operation, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import int64
from unified._interface.graph import Graph
from unified._interface.spec import ValueSpec
from unified._interface.stack import active_stack
from unified._ops.creation import zeros, zeros_like
from unified._primitives.markers import BARRIER
from unified._support.source import at, on_behalf_of, user_source
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor, box


def record(
    recording: Recording,
    operation: Operation,
    inputs: Sequence[TensorHandle],
    attrs: Mapping[str, Any],
) -> Handles:
    """Run control flow, a checkpoint or a barrier, and add it to `recording`."""
    name, serials = operation.name, recording.followed_among(inputs)
    make_rule = DEFINITIONS[name]._own_gradient
    assert make_rule is not None
    rule: _Rule = make_rule(name, recording.registry, inputs, attrs, _bits(map(bool, serials)))
    outputs = rule.run(operation, inputs)
    recording.add_multi_output(name, rule, serials, outputs)
    return outputs[: rule.output_count]


def _bits(flags: Iterable[bool]) -> int:
    return sum(1 << index for index, flag in enumerate(flags) if flag)


class _Rule(MultiOutputBackward):
    """The record of one run of an op. A set of inputs, such as `followed`, is a bit mask."""

    def __init__(
        self,
        name: str,
        registry: GradientRegistry,
        inputs: Sequence[TensorHandle],
        attrs: Mapping[str, Any],
        followed: int,
    ) -> None:
        self.name, self.registry, self.attrs, self.followed = name, registry, attrs, followed
        self.inputs, self.source = list(map(box, inputs)), user_source()
        self.needs = self._dependencies(attrs)  # for each output, the inputs that it depends on
        self.output_count = len(self.needs)

    def run(self, operation: Operation, inputs: Sequence[TensorHandle]) -> Handles:
        """Run the op. Further outputs may follow its own, for the backward pass."""
        return operation.execute(*inputs, **self.attrs)

    @abstractmethod
    def gradients(self, sources: list[int], seeds: Gradients, totals: Gradients) -> Gradients:
        """Return the gradients of the inputs `sources`, given `seeds`: some outputs' cotangents."""

    def reached(self, flags: list[bool], arity: int) -> Sequence[bool]:
        flagged = _bits(flags[:arity])
        return [bool(needs & flagged) for needs in self.needs]

    def __call__(self, given: Cotangents, flags: list[bool], totals: Gradients) -> Sequence[Any]:
        arity = len(flags) - len(given)
        wanted = _bits(flags[:arity])
        seeds = {i: g for i, g in enumerate(given) if g is not None and self.needs[i] & wanted}
        connected = wanted & union(self.needs[index] for index in seeds)
        sources = [index for index in range(arity) if connected >> index & 1]
        found: Gradients = {}
        if seeds:
            self._refuse_to_repeat()
            found = on_behalf_of(self.source, self.gradients, sources, seeds, totals)
        return [*map(found.get, range(arity)), *given]

    def run_with(
        self, operation: Operation, inputs: Sequence[TensorHandle], **subgraphs: Graph
    ) -> Handles:
        """Run the op on subgraphs that have further outputs."""
        self.needs = self._dependencies({**self.attrs, **subgraphs})
        return operation.execute(*inputs, **{**self.attrs, **subgraphs})

    def passes(self, graph: Graph, followed: int) -> Passes:
        """Return the two passes of a subgraph."""
        flags = tuple([bool(followed >> index & 1) for index in range(len(graph.inputs))])
        make = partial(Passes, without_views(graph), flags, self.registry, looks_ahead=False)
        passes: Passes = graph.cached((Passes, flags, self.registry._version), make)
        return passes

    def _dependencies(self, attrs: Mapping[str, Any]) -> list[int]:
        results = DEFINITIONS[self.name].infer(*self.inputs, **attrs)
        marks = [1 << index for index in range(len(self.inputs))]
        return through_op(self.registry, self.name, marks, attrs, results)

    def _refuse_to_repeat(self) -> None:
        graphs = [x for x in self.attrs.values() if type(x) is Graph and x.has_effects]
        for node in (node for graph in graphs for node in graph.all_nodes()):
            if not node.is_constant and not DEFINITIONS[node.op]._can_repeat:
                raise GradientError(
                    f"{self.name}: its gradient runs the function again, and {node.op} is "
                    f"stateful. Call that outside, and pass its results in.{at(node.source)}"
                )


@own_gradient(BARRIER)
class _Barrier(_Rule):
    def run(self, operation: Operation, inputs: Sequence[TensorHandle]) -> Handles:
        self.inputs.clear()
        return super().run(operation, inputs)

    def gradients(self, sources: list[int], seeds: Gradients, totals: Gradients) -> Gradients:
        return seeds


@own_gradient(CHECKPOINT)
class _Checkpoint(_Rule):
    def gradients(self, sources: list[int], seeds: Gradients, totals: Gradients) -> Gradients:
        count, body = len(self.inputs), partial(replayed, self.attrs["body"])
        values = apply_many(BARRIER, *self.inputs, *seeds.values(), count=count + len(seeds))
        seeds = dict(zip(seeds, values[count:], strict=True))
        return gradients_of(self.registry, body, values[:count], sources, seeds)


class _Subgraph:
    """The forward and backward passes of a branch or a loop's body.

    `kept` are the values that the backward pass need not compute again: the first `changing`
    inputs, and the small values that are read from the first `large` inputs. Of an input that has
    one of the `logs`, that is kept instead.
    """

    def __init__(self, passes: Passes, changing: int, large: int, logs: Mapping[int, Log]) -> None:
        self._passes = passes
        forward = passes.forward
        self._count = min([log.outputs.start for log in logs.values()] or [len(forward.results)])
        self.undone = [
            _Undone(i, log, forward.results[log.outputs], found.versions)
            for i, log in logs.items()
            if (found := writes_before(forward.graph, i))
        ]
        state = [x for i, x in enumerate(forward.parameters[:changing]) if i not in logs]
        parts = [*small_results(forward.graph, large), *forward.results[self._count :]]
        self.kept = list(dict.fromkeys([*state, *parts]))
        self._inputs = [spec.name for spec in forward.parameters]
        self._outputs = [spec.name for spec in (*forward.results[: self._count], *self.kept)]

    def forward(self, inputs: Sequence[Tensor], kept: Sequence[ValueSpec]) -> list[Tensor]:
        """Return the outputs, and then some of the kept values."""
        traced = self._passes.with_outputs([spec.name for spec in kept])
        outputs = replayed(traced.graph, [*inputs, *traced.captured])
        return outputs[: self._count] + outputs[len(self._passes.forward.results) :]

    def backward(self, seeds: Iterable[int], sums: Iterable[int], sources: Iterable[int]) -> _Step:
        """Return the backward pass from the outputs `seeds` to the inputs `sources`.

        For each input in `sums`, it also takes a running total, and adds the gradient to that.
        """
        given = [*[self._outputs[i] for i in seeds], *[self._inputs[i] for i in sums]]
        wanted = {index: self._inputs[index] for index in sources}
        backward = self._passes.backward(Request(tuple(given), tuple(wanted.values())))
        versions = [name for x in self.undone for names in x.versions for name in names]
        at_hand = frozenset([*self._inputs, *versions, *[spec.name for spec in self.kept]])
        read = {spec.name for spec in backward.recomputation(at_hand).inputs}
        undone = [x for x in self.undone if any(map(read.intersection, x.versions))]
        needed = read.union(spec.name for x in undone for spec in x.entries)
        kept = [x for x in self.kept if x.name in needed]
        return _Step(backward, self._passes.forward.parameters, wanted, kept, read, undone)


class _Undone(NamedTuple):
    """An array in a loop's state, its log, and its names in a step, as `Writes` has them."""

    position: int
    log: Log
    entries: Sequence[ValueSpec]
    versions: list[list[str]]


class _Step(NamedTuple):
    """The backward pass of a subgraph, and the kept values that it reads."""

    backward: BackwardPass
    inputs: Sequence[ValueSpec]
    wanted: Mapping[int, str]
    kept: list[ValueSpec]
    read: set[str]
    undone: list[_Undone]

    def __call__(
        self,
        kept: Sequence[Tensor],
        last_inputs: Sequence[Tensor],
        cotangents: Sequence[Tensor],
        arrays: Sequence[Tensor] = (),
    ) -> tuple[Gradients, list[Tensor]]:
        """Return the gradients. Given the `undone` arrays after the step, also those before it."""
        specs = [*self.kept, *self.inputs[len(self.inputs) - len(last_inputs) :]]
        values = {x.name: y for x, y in zip(specs, [*kept, *last_inputs], strict=True)}
        remaining = []
        for (_, log, entries, versions), x in zip(self.undone, arrays, strict=True):
            earlier = log.versions(x, [values[spec.name] for spec in entries])
            # An array is copied if it is read after it is undone, so the other writes wait.
            count = 1 + max(i for i, names in enumerate(versions) if self.read.intersection(names))
            for names, x in zip(versions[:count], earlier, strict=False):
                values.update(dict.fromkeys(names, x))
            remaining.append(chain([x], earlier))
        read = {name: x for name, x in values.items() if name in self.read}
        found = self.backward.run_from(read, cotangents)
        return {
            i: found[name] if name in found else zeros(self.inputs[i].shape, self.inputs[i].dtype)
            for i, name in self.wanted.items()
        }, [list(earlier)[-1] for earlier in remaining]


@own_gradient(COND)
class _Cond(_Rule):
    """Adds outputs for the values that each branch keeps. The branch not taken gives zeros."""

    def run(self, operation: Operation, inputs: Sequence[TensorHandle]) -> Handles:
        graphs = {key: self.attrs[key] for key in ("if_true", "if_false")}
        self._branches = [
            _Subgraph(self.passes(graph, self.followed >> 1), 0, len(graph.inputs), {})
            for graph in graphs.values()
        ]
        if any(branch.kept for branch in self._branches):
            graphs = {
                key: derived("cond", partial(self._forward, branch), graph.inputs).graph
                for (key, graph), branch in zip(graphs.items(), self._branches, strict=True)
            }
        outputs = self.run_with(operation, inputs, **graphs)
        self._kept = list(map(box, outputs[self.output_count :]))
        return outputs

    def _forward(self, taken: _Subgraph, inputs: Sequence[Tensor]) -> list[Tensor]:
        outputs = taken.forward(inputs, taken.kept)
        outputs, kept = outputs[: self.output_count], outputs[self.output_count :]
        for branch in self._branches:
            outputs += kept if branch is taken else [zeros(x.shape, x.dtype) for x in branch.kept]
        return outputs

    def gradients(self, sources: list[int], seeds: Gradients, totals: Gradients) -> Gradients:
        count = self.output_count
        sums = {index - 1: totals.pop(index) for index in sources if index in totals}

        def backward(branch: _Subgraph, first: int) -> Gradients:
            own = {i: g for i, g in seeds.items() if i < count} | {
                i - first: g for i, g in seeds.items() if 0 <= i - count - first < len(branch.kept)
            }
            step = branch.backward(own, sums, [index - 1 for index in sources])
            kept = [self._kept[first + branch.kept.index(spec)] for spec in step.kept]
            found = step(kept, self.inputs[1:], [*own.values(), *sums.values()])[0]
            return {index + 1: g for index, g in found.items()}

        yes, no = self._branches
        found: Gradients = cond(
            self.inputs[0], partial(backward, yes, 0), partial(backward, no, len(yes.kept))
        )
        return found


class _Loop(_Rule):
    """What `scan` and `while_loop` share. Their first inputs, and first outputs, are the state."""

    carried: int

    def body(self) -> _Subgraph:
        state = _bits(bool(needs & self.followed) for needs in self.needs[: self.carried])
        body = self.attrs["body"]
        body, logs = body.cached(("logs", self.carried), partial(with_logs, body, self.carried))
        return _Subgraph(self.passes(body, self.followed | state), self.carried, self.carried, logs)

    def first_sums(self, sources: list[int], totals: Gradients) -> Gradients:
        """Return what the gradients of some inputs that all steps share start from."""
        return {i: totals.pop(i) if i in totals else zeros_like(self.inputs[i]) for i in sources}

    def state_cotangents(self, sources: list[int], seeds: Gradients) -> Gradients:
        """Return a cotangent for each part of the state that is on a path from source to seed."""
        needed, wanted = union(self.needs[index] for index in seeds), sum(1 << i for i in sources)
        flowing = [i for i in range(self.carried) if needed >> i & 1 and self.needs[i] & wanted]
        return {i: seeds[i] if i in seeds else zeros_like(self.inputs[i]) for i in flowing}


@own_gradient(SCAN)
class _Scan(_Loop):
    """Adds outputs for the values that each step keeps. A compiler drops those that go unread."""

    def run(self, operation: Operation, inputs: Sequence[TensorHandle]) -> Handles:
        self.carried = self.attrs["carried"]
        self._body = body = self.body()
        graph = derived("scan", lambda xs: body.forward(xs, body.kept), self.attrs["body"].inputs)
        outputs = self.run_with(operation, inputs, body=graph.graph)
        self._history = dict(zip(body.kept, map(box, outputs[self.output_count :]), strict=True))
        self._last = {x.position: box(outputs[x.position]) for x in body.undone}
        return outputs

    def gradients(self, sources: list[int], seeds: Gradients, totals: Gradients) -> Gradients:
        carried, end = self.carried, self.carried + self.attrs["sliced"]
        last = self.state_cotangents(sources, seeds)
        emitted = {i: g for i, g in seeds.items() if i >= carried}
        sums = self.first_sums([index for index in sources if index >= end], totals)
        stacked = [index for index in sources if carried <= index < end]
        backward = self._body.backward([*last, *emitted], sums, [*last, *sums, *stacked])

        def step(carry: tuple[list[Tensor], list[Tensor]], row: Any) -> tuple[Any, Any]:
            (state, arrays), (kept, xs, given) = carry, row
            cotangents = [*state[: len(last)], *given, *state[len(last) :]]
            found, arrays = backward(kept, [*xs, *self.inputs[end:]], cotangents, arrays)
            return ([found[i] for i in (*last, *sums)], arrays), [found[i] for i in stacked]

        history = [self._history[spec] for spec in backward.kept]
        (state, _), rows = scan(
            step,
            ([*last.values(), *sums.values()], [self._last[x.position] for x in backward.undone]),
            (history, self.inputs[carried:end], list(emitted.values())),
            self.attrs["length"],
            not self.attrs["reverse"],
        )
        return dict(zip([*last, *sums, *stacked], [*state, *rows], strict=True))


@own_gradient(WHILE_LOOP)
class _WhileLoop(_Loop):
    """Only counts the steps, since a graph cannot keep an unknown number of states."""

    def run(self, operation: Operation, inputs: Sequence[TensorHandle]) -> Handles:
        self.carried = count = self.output_count
        zero = active_stack().constant(np.zeros((), int64))
        attrs = {**self.attrs, **counting_steps(self.attrs["condition"], self.attrs["body"])}
        *outputs, steps = operation.execute(*inputs[:count], zero, *inputs[count:], **attrs)
        self._steps = box(steps)
        return tuple(outputs)

    def gradients(self, sources: list[int], seeds: Gradients, totals: Gradients) -> Gradients:
        body, others = self.body(), self.inputs[self.carried :]
        last = self.state_cotangents(sources, seeds)
        sums = self.first_sums([index for index in sources if index >= self.carried], totals)
        backward = body.backward(last, sums, [*last, *sums])

        def step(kept: Tensors, cotangents: Tensors, arrays: Tensors) -> tuple[Tensors, Tensors]:
            found, arrays = backward(kept, others, cotangents, arrays)
            return list(found.values()), arrays

        found = reverse_loop(
            lambda state: body.forward([*state, *others], backward.kept),
            step,
            backward.kept,
            [x.position for x in backward.undone],
            self.inputs[: self.carried],
            [*last.values(), *sums.values()],
            self._steps,
            self.attrs["max_steps"],
        )
        return dict(zip([*last, *sums], found, strict=True))
