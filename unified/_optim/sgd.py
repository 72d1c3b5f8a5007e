"""Gradient descent, with or without momentum."""

from typing import Any

from unified._optim.leaves import FloatLeaves, narrowed, zero_average
from unified._optim.optimiser import Optimiser, count_in, first_count, next_count
from unified._optim.settings import Scalar, Schedule, as_scalar, as_scheduled, at_step, beside
from unified._tensor.dispatch import cast, widened


def sgd(learning_rate: Scalar | Schedule, *, momentum: Scalar | None = None) -> Optimiser:
    """Return gradient descent. The rate may be a function of the step, which starts at 0.

    With `momentum`, it follows the gradient plus that share of its last direction.
    """
    return SGD(learning_rate, momentum)


class SGD:
    """With momentum, its state has the last direction as `trace`."""

    def __init__(self, rate: Any, momentum: Any) -> None:
        self._rate = as_scheduled("sgd", "learning_rate", rate)
        self._momentum = None if momentum is None else as_scalar("sgd", "momentum", momentum)

    def init(self, params: Any) -> Any:
        """Return the state before the first step."""
        leaves = FloatLeaves("sgd", "params", params)
        if self._momentum is None:
            return {"count": first_count()}
        traces = [zero_average(x) for x in leaves.tensors]
        return {"count": first_count(), "trace": leaves.rebuilt(traces)}

    def update(self, grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        """Return what to add to the parameters, and the next state."""
        count = count_in("sgd", state, *([] if self._momentum is None else ["trace"]))
        gradients = FloatLeaves("sgd", "grads", grads)
        targets = gradients if params is None else gradients.partners("params", params)
        targets.check_holds(gradients)
        rate = at_step("sgd", "learning_rate", self._rate, count)
        next_state = {"count": next_count(count)}
        if self._momentum is None:
            directions = [widened(g) for g in gradients.tensors]
        else:
            traces = gradients.partners("state['trace']", state["trace"])
            traces.check_holds(gradients)
            directions = [
                cast(g, trace.dtype) + beside(trace, self._momentum) * trace
                for g, trace in zip(gradients.tensors, traces.tensors, strict=True)
            ]
            next_state["trace"] = gradients.rebuilt(directions)
        updates = [
            narrowed(-beside(direction, rate) * direction, target)
            for direction, target in zip(directions, targets.tensors, strict=True)
        ]
        return gradients.rebuilt(updates), next_state
