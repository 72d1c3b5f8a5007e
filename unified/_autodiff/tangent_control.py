"""Forward mode through graphs: compiled calls, branches and loops.

Each becomes the same op again, on a graph that computes values and tangents together.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

from unified._autodiff.flow import through_graph, through_op
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tangent_context import push_forward
from unified._autodiff.tangent_table import Pushed, Tangent, Undefined
from unified._control.branches import COND, cond
from unified._control.checkpoint import checkpoint
from unified._control.scan import SCAN, scan
from unified._control.while_loop import WHILE_LOOP, while_loop
from unified._graph.calling import CallPlan
from unified._graph.tracing import derived, replayed
from unified._interface.context import Handles, TensorHandle
from unified._interface.definitions import Definition
from unified._interface.graph import Graph
from unified._interface.spec import ValueSpec
from unified._interface.stack import active_stack
from unified._ops.creation import zeros
from unified._tensor.access import read
from unified._tensor.tensor import Tensor, box

Directions = dict[int, Tensor]  # tangents, by the position of an input or an output


class _Pusher:
    """Runs subgraphs in forward mode, and returns a tangent for each flagged output.

    A graph cannot carry an undefined tangent, so that becomes zeros and is noted in `undefined`.
    """

    def __init__(self, flags: Sequence[Any]) -> None:
        self.positions = list(compress(range(len(flags)), flags))
        self.undefined: dict[int, Undefined] = {}

    def __call__(
        self, graph: Graph, inputs: Sequence[Tensor], directions: Directions
    ) -> tuple[list[Tensor], Directions]:
        stack = active_stack()
        tangents = [
            read(directions[i], stack) if i in directions else None for i in range(len(inputs))
        ]
        outputs, found = push_forward(partial(replayed, graph), inputs, tangents)
        self.undefined.update((i, t) for i, t in enumerate(found) if type(t) is Undefined)
        return outputs, {i: _or_zeros(found[i], outputs[i]) for i in self.positions}


def _or_zeros(tangent: Tangent, like: Tensor) -> Tensor:
    return box(tangent) if isinstance(tangent, TensorHandle) else zeros(like.shape, like.dtype)


def _directions(tangents: Sequence[Tangent]) -> Directions:
    return {i: box(t) for i, t in enumerate(tangents) if isinstance(t, TensorHandle)}


def _merged(
    found: Directions,
    own: Mapping[int, Undefined],
    sources: Sequence[Tangent],
    needs: Sequence[int],
) -> list[Tangent]:
    """Return each output's tangent: undefined if it depends on one of `sources` that is."""
    tangents: list[Tangent] = [found[i]._handle if i in found else None for i in range(len(needs))]
    for position, source in enumerate(sources):
        if type(source) is Undefined:
            tangents = [
                source if bits >> position & 1 else t
                for t, bits in zip(tangents, needs, strict=True)
            ]
    return [own.get(index, tangent) for index, tangent in enumerate(tangents)]


def push_call(graph: Graph, inputs: Sequence[TensorHandle], tangents: Sequence[Tangent]) -> Pushed:
    """Run a compiled call with its tangents, as one compiled call."""
    stack, directions = active_stack(), _directions(tangents)
    key = (push_call, gradient_registry._version, *directions)
    needs = through_graph(gradient_registry, graph, [1 << i for i in range(len(inputs))])
    cached: Any = graph._derived.get(key) or (None, None)
    plan, push = cached
    captured = plan and plan.inputs_for([], stack)
    if captured is None:
        push = _Pusher([any(bits >> i & 1 for i in directions) for bits in needs])

        def both(values: Sequence[Tensor]) -> list[Tensor]:
            given = dict(zip(directions, values[len(inputs) :], strict=True))
            outputs, found = push(graph, values[: len(inputs)], given)
            return [*outputs, *found.values()]

        specs = [ValueSpec(x.shape, x.dtype, "tangent") for x in directions.values()]
        traced = derived(graph.name, both, [*graph.inputs, *specs])
        (plan, _), captured = graph._derived.put(key, (CallPlan(traced), push)), traced.captured
    outputs = plan.run(captured, stack, *inputs, *[read(t, stack) for t in directions.values()])
    found = dict(zip(push.positions, map(box, outputs[len(needs) :]), strict=True))
    return outputs[: len(needs)], _merged(found, push.undefined, tangents, needs)


def push_control(
    op: Definition, inputs: Handles, attrs: Mapping[str, Any], tangents: Sequence[Tangent]
) -> Pushed:
    """Run control flow or a checkpoint with its tangents."""
    marks, directions = [1 << index for index in range(len(inputs))], _directions(tangents)
    needs = through_op(gradient_registry, op.name, marks, attrs, op.infer(*inputs, **attrs))
    push = _Pusher([any(bits >> i & 1 for i in directions) for bits in needs])
    rule = {COND.name: _cond, SCAN.name: _scan, WHILE_LOOP.name: _while_loop}.get(
        op.name, _checkpoint
    )
    outputs, found = rule(push, list(map(box, inputs)), attrs, directions)
    # If a step leaves a tangent of the state undefined, it is undefined for the next step too.
    carried = len(outputs) if op is WHILE_LOOP else attrs.get("carried", 0)
    sources = [push.undefined.get(i, t) if i < carried else t for i, t in enumerate(tangents)]
    return tuple([y._handle for y in outputs]), _merged(found, push.undefined, sources, needs)


def _cond(
    push: _Pusher, inputs: list[Tensor], attrs: Mapping[str, Any], directions: Directions
) -> Any:
    given = {index - 1: t for index, t in directions.items()}
    yes, no = (partial(push, attrs[key], inputs[1:], given) for key in ("if_true", "if_false"))
    return cond(inputs[0], yes, no)


def _checkpoint(
    push: _Pusher, inputs: list[Tensor], attrs: Mapping[str, Any], directions: Directions
) -> Any:
    return checkpoint(lambda: push(attrs["body"], inputs, directions))()


def _first_state(push: _Pusher, state: list[Tensor], directions: Directions) -> Any:
    flowing = [index for index in push.positions if index < len(state)]
    return state, {
        i: directions[i] if i in directions else _or_zeros(None, state[i]) for i in flowing
    }


def _scan(
    push: _Pusher, inputs: list[Tensor], attrs: Mapping[str, Any], directions: Directions
) -> Any:
    carried, end = attrs["carried"], attrs["carried"] + attrs["sliced"]
    fixed = {i: t for i, t in directions.items() if i >= end}

    def step(state: Any, row: Any) -> tuple[Any, Any]:
        outputs, found = push(
            attrs["body"], [*state[0], *row[0], *inputs[end:]], state[1] | row[1] | fixed
        )
        emitted = {i: found.pop(i) for i in push.positions if i >= carried}
        return (outputs[:carried], found), (outputs[carried:], emitted)

    rows = inputs[carried:end], {i: t for i, t in directions.items() if carried <= i < end}
    first = _first_state(push, inputs[:carried], directions)
    state, ys = scan(step, first, rows, attrs["length"], attrs["reverse"])
    return [*state[0], *ys[0]], state[1] | ys[1]


def _while_loop(
    push: _Pusher, inputs: list[Tensor], attrs: Mapping[str, Any], directions: Directions
) -> Any:
    count = len(attrs["body"].outputs)
    others, fixed = inputs[count:], {i: t for i, t in directions.items() if i >= count}
    return while_loop(
        lambda state: replayed(attrs["condition"], state[0] + others)[0],
        lambda state: push(attrs["body"], state[0] + others, state[1] | fixed),
        _first_state(push, inputs[:count], directions),
        attrs["max_steps"],
    )
