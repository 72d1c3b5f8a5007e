"""`trace`: turning a function on tensors into a graph. All but hand-built graphs use it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from unified._graph.closures import Closure
from unified._graph.edits import with_distinct_outputs, without_dead_code
from unified._graph.trace import Trace, Versioned
from unified._interface.context import Handles, OperationFrom, TensorHandle
from unified._interface.graph import Graph
from unified._interface.replay import NodeRunner, replay, run_node
from unified._interface.scopes import Names
from unified._interface.spec import TensorSpec, ValueSpec
from unified._interface.stack import active_stack
from unified._ops.complex_numbers import as_gradient
from unified._ops.creation import zeros
from unified._primitives.markers import CUSTOM_GRADIENT, MAX_TRACED_ORDER
from unified._tensor.access import read
from unified._tensor.tensor import Tensor, box
from unified._tensor.weak import weak_scalar

# A function from a list of tensors to a list of tensors, with no trees.
Flat = Callable[[Sequence[Tensor]], Sequence[Tensor]]

_order: ContextVar[int] = ContextVar("unified.order_of_traced_backward", default=0)


class Traced(NamedTuple):
    """A traced function, and the tensors from outside that it reads and updates.

    The graph's inputs end with `arguments` and then `captured`. Its outputs end with the new values
    of `updated`.
    """

    graph: Graph
    arguments: list[Tensor]
    captured: list[Tensor]
    updated: list[Tensor]
    assigned_into: list[Tensor]  # by `x[i] = v`
    ties: list[tuple[int, Tensor]]  # captured tensors that are also an argument, and its position
    consulted: Mapping[Versioned, int]

    @property
    def parameters(self) -> tuple[ValueSpec, ...]:
        """The inputs that the function was given."""
        return self.graph.inputs[: len(self.graph.inputs) - len(self.captured)]

    @property
    def results(self) -> tuple[ValueSpec, ...]:
        """The outputs that the function returned."""
        return self.graph.outputs[: len(self.graph.outputs) - len(self.updated)]

    def ports(self, tensors: Sequence[Tensor]) -> tuple[list[ValueSpec], list[ValueSpec]]:
        """Return the graph's input for each of `tensors`, and its value after any update.

        A tensor that was not captured gets a new, unused input. So several subgraphs can share
        inputs.
        """
        graph, names = self.graph, Names(self.graph._names())
        before = dict(zip(map(id, self.captured[::-1]), graph.inputs[::-1], strict=False))
        after = dict(zip(map(id, self.updated[::-1]), graph.outputs[::-1], strict=False))
        inputs = [
            before.get(id(x)) or ValueSpec(x.shape, x.dtype, names.fresh("unused")) for x in tensors
        ]
        return inputs, [after.get(id(x), spec) for x, spec in zip(tensors, inputs, strict=True)]


def trace(
    label: str,
    fn: Flat,
    parameters: Sequence[TensorSpec | Tensor] = (),
    *,
    check_bounds: bool | None = None,
    traces_backward: bool = True,
    copies_outputs: bool = True,
) -> Traced:
    """Trace `fn` on a tensor for each parameter: a spec, or an argument that it may update.

    Bounds are checked as in the enclosing trace, unless `check_bounds` says otherwise. Without
    `traces_backward`, custom gradients keep their Python functions. Without `copies_outputs`, an
    output may be an input, a constant or a repeat.
    """
    caller = active_stack()
    outer = caller.trace
    if check_bounds is None:
        check_bounds = outer is None or outer.checks_bounds
    builder = Trace(label, caller, check_bounds=check_bounds)
    if traces_backward:
        trace_custom_gradients(builder)

    def results() -> list[ValueSpec]:
        tensors = fn([_parameter(builder, x) for x in parameters])
        return [builder.spec_of(read(tensor, builder.stack)) for tensor in tensors]

    try:
        traced = _finished(builder, builder.stack.call(results), copies_outputs)
    finally:
        builder.close()
    if outer is not None:
        outer.consulted.update(traced.consulted)
    return traced


def derived(
    label: str, fn: Flat, parameters: Sequence[TensorSpec] = (), *, copies_outputs: bool = True
) -> Traced:
    """Like `trace`, for a transform of a graph. It is cached, so it ignores enclosing traces."""
    options = {"check_bounds": True, "traces_backward": False, "copies_outputs": copies_outputs}
    return trace(label, fn, parameters, **options)


def _parameter(builder: Trace, x: TensorSpec | Tensor) -> Tensor:
    if isinstance(x, Tensor):
        return builder.add_argument(x)
    return (weak_scalar if x.weak else box)(builder.add_input(x, x.name or "input", x.weak))


def _finished(builder: Trace, results: list[ValueSpec], copies_outputs: bool) -> Traced:
    outside, first = builder.outside, len(builder.inputs) - len(builder.outside)
    finals = [builder.spec_of(x._handle) for x in builder.stand_ins]
    written = [i for i, spec in enumerate(finals) if spec is not builder.inputs[first + i]]
    outputs = [*results, *[finals[i] for i in written]]
    graph = Graph(builder.label, builder.inputs, builder.nodes, outputs)
    return Traced(
        with_distinct_outputs(graph) if copies_outputs else graph,
        outside[: len(outside) - len(builder.captured)],
        builder.captured,
        [outside[i] for i in written],
        [outside[i] for i, x in enumerate(builder.stand_ins) if id(x) in builder.assigned_into],
        builder.ties,
        builder.consulted,
    )


def trace_custom_gradients(builder: Trace) -> None:
    """Have a trace turn each custom backward function into a graph, so that it can be saved."""
    name = CUSTOM_GRADIENT.name
    builder.stack.operations[name] = OperationFrom(name, partial(_with_traced_backward, builder))


def _with_traced_backward(builder: Trace, inputs: Handles, attrs: dict[str, Any]) -> Handles:
    """Add the node of a custom gradient, with a graph as `backward` if that can be traced."""
    closure, count = attrs["backward"], attrs["count"]
    if isinstance(closure, Closure) and _order.get() >= MAX_TRACED_ORDER:
        inputs, attrs["backward"] = inputs[: len(inputs) - closure.saved], None
    elif isinstance(closure, Closure) and (traced := _traced_backward(inputs, attrs)):
        # What it captures is saved too, so that goes ahead of the outputs and their cotangents.
        own, ports = traced.parameters, traced.graph.inputs[len(traced.parameters) :]
        graph = traced.graph.replace(inputs=(*own[: -2 * count], *ports, *own[-2 * count :]))
        inputs = (*inputs, *[read(x, builder.stack) for x in traced.captured])
        attrs["backward"] = without_dead_code(graph)
    return builder.add_op(CUSTOM_GRADIENT.name, inputs, attrs)


def _traced_backward(inputs: Sequence[TensorHandle], attrs: Mapping[str, Any]) -> Traced | None:
    closure, count = attrs["backward"], attrs["count"]
    arguments, saved = inputs[count : count + attrs["arity"]], inputs[len(inputs) - closure.saved :]
    groups = {"saved": saved, "output": inputs[:count], "gradient": inputs[:count]}
    specs = [ValueSpec(x.shape, x.dtype, name) for name, group in groups.items() for x in group]

    def gradients(values: Sequence[Tensor]) -> list[Tensor]:
        backward = closure(values[: -2 * count], values[-2 * count : -count])
        return [
            zeros(x.shape, x.dtype) if g is None else as_gradient(g, x.dtype)
            for g, x in zip(backward(*values[-count:]), arguments, strict=True)
        ]

    token = _order.set(_order.get() + 1)
    try:
        traced = trace(f"{attrs['label']}_backward", gradients, specs, check_bounds=True)
    except Exception:  # keep the Python function: it may never run, or work on real values
        return None
    finally:
        _order.reset(token)
    is_whole = not any(type(x.attrs.get("backward")) is Closure for x in traced.graph.all_nodes())
    return traced if count and is_whole and not traced.updated else None


def spec_like(x: Tensor, name: str) -> ValueSpec:
    """Return the spec of a parameter that stands for `x`."""
    return ValueSpec(x.shape, x.dtype, name, x._is_weak)


def replayed(graph: Graph, inputs: Sequence[Tensor], run: NodeRunner = run_node) -> list[Tensor]:
    """Run a graph node by node on the active context."""
    stack = active_stack()
    return [box(handle) for handle in replay(graph, stack, [read(x, stack) for x in inputs], run)]


def merged(*groups: Sequence[Tensor]) -> list[Tensor]:
    """Return the tensors of all groups, each once."""
    return list({id(x): x for group in groups for x in group}.values())
