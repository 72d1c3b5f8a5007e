"""`trace`: turning a function on tensors into a graph. All but hand-built graphs use it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import NamedTuple

from unified._graph.edits import computing, with_distinct_outputs, without_dead_code
from unified._graph.trace import Trace, Versioned
from unified._interface.graph import Graph, Node
from unified._interface.replay import NodeRunner, replay, run_node
from unified._interface.scopes import Names
from unified._interface.spec import TensorSpec, ValueSpec
from unified._interface.stack import active_stack
from unified._ops.complex_numbers import as_gradient
from unified._ops.creation import zeros
from unified._primitives.markers import MAX_TRACED_ORDER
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

    def results() -> list[ValueSpec]:
        tensors = fn([_parameter(builder, x) for x in parameters])
        specs = [builder.spec_of(read(tensor, builder.stack)) for tensor in tensors]
        if traces_backward:  # which may add constants after the nodes that it is given
            count = len(builder.nodes)
            builder.nodes[:count] = with_traced_backward(builder, builder.nodes, builder.inputs)
        return specs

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


def with_traced_backward(
    builder: Trace, nodes: Sequence[Node], inputs: Sequence[ValueSpec]
) -> list[Node]:
    """Return some nodes of an open trace, with each custom backward function as a graph.

    This is closure conversion: what the function closes over becomes further inputs of its node.
    """
    made, result = set[str](), list(nodes)
    if not any(node.attrs and node._has_closure for node in nodes):
        return result
    for index, node in enumerate(result):
        made.update(spec.name for spec in node.outputs)
        if node._has_closure and _order.get() >= MAX_TRACED_ORDER:
            result[index] = node._replace(attrs={**node.attrs, "backward": None})
        elif node._has_closure:
            with suppress(Exception):  # the Python function may never run, or work on real values
                result[index] = copy_context().run(_converted, builder, node, made, inputs)
    return result


def _converted(builder: Trace, node: Node, made: set[str], inputs: Sequence[ValueSpec]) -> Node:
    _order.set(_order.get() + 1)
    count, label = len(node.outputs), f"{node.attrs['label']}_backward"
    cotangents = [ValueSpec(x.shape, x.dtype, "gradient") for x in node.outputs]

    def gradients(given: Sequence[Tensor]) -> list[Tensor]:
        pairs = zip(node.attrs["backward"](*given), node.inputs[count:], strict=False)
        return [zeros(x.shape, x.dtype) if g is None else as_gradient(g, x.dtype) for g, x in pairs]

    traced = trace(label, gradients, cotangents, check_bounds=True)
    needed = [builder.spec_of(read(x, builder.stack)) for x in traced.captured]
    # A value that is made after the node cannot be its input, so the graph computes that again.
    is_later = any(x.name not in made and builder.maker(x) for x in needed)
    supply = computing(needed, builder.nodes if is_later else (), made)
    saved = [x for x in supply.inputs if x not in node.outputs]

    def backward(values: Sequence[Tensor]) -> list[Tensor]:
        known = dict(zip([*saved, *node.outputs], values, strict=False))
        closed_over = replayed(supply, [known[x] for x in supply.inputs])
        return replayed(traced.graph, [*values[-count:], *closed_over])

    graph = derived(label, backward, [*saved, *node.outputs, *cotangents]).graph
    is_whole = not (traced.updated or supply.has_effects or graph._has_closures)
    if not is_whole or any(x in builder.inputs and x not in inputs for x in saved):
        return node
    attrs = {**node.attrs, "backward": without_dead_code(graph)}
    return node._replace(inputs=(*node.inputs, *saved), attrs=attrs)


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
