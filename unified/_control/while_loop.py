"""A loop that runs for as long as a tensor says."""

from collections.abc import Callable, Sequence
from typing import Any

from unified._control.branches import PREDICATE, as_predicate, is_known
from unified._control.scan import until_stable
from unified._control.state import adapted, as_if_traced, next_state, settled, strong, values_in
from unified._control.structured import Attrs, Runner, Structured, Through, check_fit
from unified._errors import ShapeError, TraceError, check_functions
from unified._graph.tracing import Flat, merged, spec_like, trace
from unified._interface.dim import Dim
from unified._interface.graph import Graph
from unified._interface.shapes import as_shape
from unified._interface.spec import Shaped
from unified._interface.stack import active_stack
from unified._support.source import at
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor
from unified._tensor.updates import write_back


def while_loop(
    cond_fn: Callable[[Any], Any], body_fn: Callable[[Any], Any], state: Any, max_steps: Any = None
) -> Any:
    """Repeat `state = body_fn(state)` while `cond_fn(state)`, but at most `max_steps` times.

    The state is a tree, and keeps its shapes and dtypes. Eager, it is a Python loop. In a graph it
    is one node. Its derivatives cost the steps that were taken, with or without `max_steps`.
    """
    check_functions("while_loop", cond_fn, body_fn)
    left = None if max_steps is None else as_shape("while_loop", (max_steps,))[0]
    values, structure = values_in("while_loop", state)

    def test(state: Sequence[Tensor]) -> list[Tensor]:
        own = [x._standing_for(x._handle) for x in state]  # its updates must not reach the body
        return [as_predicate("while_loop", cond_fn(structure.unflatten(own)))]

    def step(state: Sequence[Tensor]) -> list[Tensor]:
        return next_state("while_loop", state, structure, body_fn(structure.unflatten(state)))

    needs_node, first = active_stack().is_building, values
    while not needs_node and left != 0:
        (predicate,) = test(values)
        needs_node = not is_known(predicate)  # under vmap, it may differ within the batch
        if needs_node or not predicate:
            break
        values, left = step(values), None if left is None else left - 1
    if needs_node:
        values = _as_node(test, step, values, left)
    elif values is first and any(x._is_weak for x in values):
        specs = as_if_traced("while_loop", step, values)
        values = list(map(adapted, values, specs)) or values
    return structure.unflatten(strong("while_loop", values))


def _as_node(test: Flat, step: Any, state: list[Tensor], max_steps: Any) -> list[Tensor]:
    body, state = settled("while_loop", step, state)
    condition = trace("while_loop", test, [spec_like(x, "state") for x in state])
    if condition.updated:
        raise TraceError(
            f"while_loop: the condition updates a tensor in place. Do that in the body.{at()}"
        )
    closed = merged(body.updated, body.captured, condition.captured)
    outputs = apply_many(
        WHILE_LOOP,
        *state,
        *closed,
        condition=condition.graph.replace(
            inputs=(*condition.parameters, *condition.ports(closed)[0])
        ),
        body=body.graph.replace(inputs=(*body.parameters, *body.ports(closed)[0])),
        max_steps=max_steps,
    )
    write_back(body.updated, outputs[len(state) :])
    return outputs[: len(state)]


class _WhileLoop(Structured):
    """Inputs: the state, and any others. Both subgraphs take them all; the body gives the state."""

    def outputs(self, inputs: Sequence[Shaped], attrs: Attrs) -> Sequence[Shaped]:
        condition, body, max_steps = attrs["condition"], attrs["body"], attrs["max_steps"]
        if type(max_steps) is int and max_steps < 0:
            raise ShapeError(f"while_loop: max_steps cannot be negative; got {max_steps}.")
        for graph in (condition, body):
            check_fit(self.name, "its inputs", graph.inputs, inputs)
        check_fit(self.name, "the condition", [PREDICATE], condition.outputs)
        check_fit(self.name, "the state after a step", inputs[: len(body.outputs)], body.outputs)
        return list(body.outputs)

    def interpret(self, run: Runner, inputs: list[Tensor], attrs: Attrs) -> list[Tensor]:
        count = len(attrs["body"].outputs)
        state, others, left = inputs[:count], inputs[count:], attrs["max_steps"]
        while left != 0 and run(attrs["condition"], state + others)[0]:
            state, left = run(attrs["body"], state + others), left and left - 1
        return state

    def propagate(
        self, through: Through, marks: list[int], attrs: Attrs, *, decisions: bool
    ) -> list[int]:
        count = len(attrs["body"].outputs)
        state = until_stable(through, attrs["body"], marks, count)
        steering = through(attrs["condition"], state + marks[count:])[0] if decisions else 0
        return [mark | steering for mark in state]


WHILE_LOOP = _WhileLoop("while_loop", condition=Graph, body=Graph, max_steps=int | Dim | None)
