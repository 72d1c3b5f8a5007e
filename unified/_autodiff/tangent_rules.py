"""The tangent of one op, from its traits or from its gradient rule. No op has a second rule.

Each function here runs on the contexts below forward mode, and gives None for a tangent of zeros.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from unified._autodiff.linearity import check_linear
from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording
from unified._autodiff.registry import ForwardOperation, Rule, gradient_registry
from unified._autodiff.tape_context import gradients_of, recorded
from unified._graph.edits import without_dead_code
from unified._graph.tracing import derived, replayed, trace
from unified._interface.context import Handles, TensorHandle
from unified._interface.definitions import Definition
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.graph import Graph, Node
from unified._interface.replay import replay, run_node
from unified._interface.spec import ValueSpec
from unified._interface.stack import Stack, active_stack
from unified._ops.creation import zeros
from unified._ops.manipulation import broadcast_to
from unified._support.caching import BoundedCache, exact_key
from unified._support.source import on_behalf_of, user_source
from unified._tensor.tensor import Tensor, box


class Undefined(NamedTuple):
    """The tangent of a value that has none. Its error is raised only if a result depends on it."""

    error: Exception


Tangent: TypeAlias = TensorHandle | Undefined | None
Tangents: TypeAlias = Sequence[TensorHandle | None]

_new = object.__new__
_graphs: BoundedCache[tuple[Graph, list[bool]]] = BoundedCache(256)


def linear_inputs(inputs: Handles, tangents: Tangents) -> list[TensorHandle]:
    """Return the inputs on which an op that is linear in all its floats gives its own tangent."""
    return [
        t or (zeros(x.shape, x.dtype)._handle if x.dtype in DIFFERENTIABLE else x)
        for x, t in zip(inputs, tangents, strict=True)
    ]


def of_product(
    name: str, inputs: Handles, attrs: Mapping[str, Any], tangents: Tangents
) -> TensorHandle:
    """For an op that is linear in each input: the product rule."""
    stack, total = active_stack(), None
    for i, tangent in enumerate(tangents):
        if tangent is not None:
            (term,) = stack.operation(name).execute(*inputs[:i], tangent, *inputs[i + 1 :], **attrs)
            total = term if total is None else stack.operation("add").execute(total, term)[0]
    assert total is not None
    return total


def of_elementwise(
    name: str,
    rule: Rule,
    inputs: Handles,
    attrs: Mapping[str, Any],
    outputs: Handles,
    tangents: Tangents,
) -> TensorHandle | None:
    """For a real elementwise op. Its Jacobian is diagonal, so its backward function serves."""
    shape, total = outputs[0].shape, None
    for index, tangent in enumerate(tangents):
        if tangent is None:
            continue
        op = _new(ForwardOperation)
        op.name, op.attrs, op._inputs, op._outputs = name, attrs, inputs, outputs
        op._followed = followed = [False] * len(inputs)
        followed[index] = True
        if tangent.shape != shape:  # or the rule would sum over the repeats
            wide, tangent = (broadcast_to(box(x), shape)._handle for x in (inputs[index], tangent))
            op._inputs = (*inputs[:index], wide, *inputs[index + 1 :])
        term = rule(op)(box(tangent))[index]
        if term is not None:
            total = term if total is None else total + term
    return None if total is None else total._handle


def by_transposing(
    name: str, inputs: Sequence[TensorHandle], attrs: Mapping[str, Any], tangents: Tangents
) -> tuple[Handles, Sequence[Tangent]]:
    """For any op: run it under a tape, and differentiate its backward pass, which is linear."""
    recording = Recording(gradient_registry)
    directions = {x.serial_number: box(t) for x, t in zip(inputs, tangents, strict=True) if t}
    for x in inputs:
        if x.serial_number in directions:
            recording.watch(x)
    outputs = recorded(recording, lambda: active_stack().operation(name).execute(*inputs, **attrs))
    targets = [Recorded.of(y) for y in outputs if y.serial_number in recording.followed]
    found: dict[Recorded, Tangent]
    try:
        found = dict(zip(targets, _transposed(recording, targets, directions), strict=True))
    except Exception as error:  # reverse mode would not have run this backward function either
        found = dict.fromkeys(targets, Undefined(error))
    return outputs, [found.get(Recorded.of(y)) for y in outputs]


def _transposed(
    recording: Recording, targets: Sequence[Recorded], directions: Mapping[int, Tensor]
) -> list[TensorHandle]:
    connected: list[Tensor] = []

    def backward(cotangents: Sequence[Tensor]) -> list[Tensor]:
        found = pull_back(recording, zip(targets, cotangents, strict=True), list(directions))
        connected.extend(
            t for t, g in zip(directions.values(), found, strict=True) if g is not None
        )
        return [g for g in found if g is not None]

    def transposed(_: Sequence[Tensor]) -> list[Tensor]:
        origin = [zeros(x.shape, x.dtype) for x in targets]
        fn, sources = partial(replayed, linear.graph), range(len(targets))
        inputs, seeds = origin + linear.captured, dict(enumerate(connected))
        return list(gradients_of(gradient_registry, fn, inputs, sources, seeds).values())

    linear = trace("jvp", backward, [ValueSpec(x.shape, x.dtype, "cotangent") for x in targets])
    check_linear(without_dead_code(linear.graph, keep_checks=False), len(targets))
    # Traced, so that the run on zeros, whose results nothing needs, can be left out.
    traced = trace("jvp", transposed)
    graph = without_dead_code(traced.graph, keep_checks=False)
    return [x._handle for x in replayed(graph, traced.captured)]


def by_cached_transposing(
    op: Definition, inputs: Handles, attrs: Mapping[str, Any], tangents: Tangents
) -> tuple[Handles, Sequence[Tangent]]:
    """Like `by_transposing`, for a rule of ours, which gives the same graph for the same shapes."""
    signature = [(x.shape, x.dtype, t is None) for x, t in zip(inputs, tangents, strict=True)]
    key = (op, exact_key(dict(attrs)), gradient_registry._version, *signature)
    graph, flags = _graphs.get(key) or _graphs.put(key, _tangent_graph(op, inputs, attrs, tangents))
    stack = active_stack()
    run = partial(_run_at, user_source()) if stack.wants_sources else run_node
    values = iter(replay(graph, stack, [*inputs, *filter(None, tangents)], run))
    outputs = tuple([next(values) for _ in flags])
    return outputs, [next(values) if flag else None for flag in flags]


def _tangent_graph(
    op: Definition, inputs: Handles, attrs: Mapping[str, Any], tangents: Tangents
) -> tuple[Graph, list[bool]]:
    flags: list[bool] = []

    def both(values: Sequence[Tensor]) -> list[Tensor]:
        primals, given = [x._handle for x in values[: len(inputs)]], iter(values[len(inputs) :])
        outputs, found = by_transposing(
            op.name, primals, attrs, [t and next(given)._handle for t in tangents]
        )
        flags.extend(t is not None for t in found)
        return [*map(box, outputs), *[box(defined(t)) for t in found if t is not None]]

    specs = [ValueSpec(x.shape, x.dtype, "input") for x in (*inputs, *filter(None, tangents))]
    return derived(op.name, both, specs).graph.optimize(), flags


def _run_at(source: Any, node: Node, stack: Stack, inputs: list[TensorHandle]) -> Handles:
    return on_behalf_of(source, run_node, node._replace(source=source), stack, inputs)


def defined(tangent: TensorHandle | Undefined) -> TensorHandle:
    """Return a tangent, or raise the error that says why there is none."""
    if isinstance(tangent, Undefined):
        raise tangent.error
    return tangent
