"""Running one of SciPy's solvers on functions of tensors.

With values at hand, it calls them. Otherwise they are traced, and an op runs it on their graphs.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import DomainError, TraceError, UnifiedError
from unified._graph.tracing import trace
from unified._interface.dtypes import Array
from unified._interface.graph import Graph
from unified._interface.host import host_backend
from unified._interface.spec import TensorSpec
from unified._interface.stack import active_stack, root_stack
from unified._scipy.host import scipy_op
from unified._support.source import at
from unified._tensor.tensor import Tensor

Function = Callable[[Tensor], Tensor]


class _NotConvergedError(UnifiedError, RuntimeError):
    """SciPy's error, as one of ours, which passes through a backend as it is."""


class Found(NamedTuple):
    """What a solver gives. `report` is SciPy's own result, which compiled code lacks."""

    x: Any
    is_solved: Any
    status: Any
    calls: Any
    report: Any = None


# Takes the functions, for NumPy's arrays, and the arrays that say where to start.
Solver = Callable[[Sequence[Callable[[Any], Array]], Sequence[Array]], Found]


def search(
    name: str, solver: Solver, functions: Sequence[Function], starts: Sequence[Tensor]
) -> Found:
    """Return what a solver finds. The unknown has the shape and dtype of the first start."""
    like = TensorSpec(starts[0].shape, starts[0].dtype)
    starts = list(map(un.stop_gradient, starts))
    if not active_stack().is_building and all(map(is_known, (*starts, functions[0](starts[0])))):
        on_host = [partial(_eagerly, fn, like) for fn in functions]
        found = solver(on_host, [x.numpy() for x in starts])
        return found._replace(x=un.asarray(np.reshape(found.x, like.shape), like.dtype))
    traced = [trace(name, lambda xs: [fn(xs[0])], [like]) for fn in functions]  # noqa: B023
    if any(x.updated for x in traced):
        raise TraceError(
            f"{name}: the function updates an array from outside. Make it inside.{at()}"
        )
    captured = [un.stop_gradient(y) for x in traced for y in x.captured]
    job = _Job(solver, [x.graph for x in traced], len(starts))
    return Found(*_search(*starts, *captured, job=job))


def _eagerly(fn: Function, like: TensorSpec, x: Any) -> Array:
    return np.array(fn(un.asarray(np.reshape(x, like.shape), like.dtype)).numpy())


class _Job:
    """The attribute of the op. It hides its graphs, since they run on the host as they are."""

    def __init__(self, solver: Solver, graphs: Sequence[Graph], start_count: int) -> None:
        self._solver, self._graphs, self._start_count = solver, graphs, start_count

    def __repr__(self) -> str:
        return "<a solver of SciPy>"

    def run(self, inputs: Sequence[Array]) -> tuple[Array, ...]:
        starts, others = inputs[: self._start_count], iter(inputs[self._start_count :])
        functions = [
            partial(_on_host, graph, [next(others) for _ in graph.inputs[1:]])
            for graph in self._graphs
        ]
        try:
            found = self._solver(functions, starts)
        except UnifiedError:
            raise
        except ValueError as error:
            raise DomainError(str(error)) from None
        except RuntimeError as error:
            raise _NotConvergedError(str(error)) from None
        x = np.reshape(found.x, starts[0].shape).astype(starts[0].dtype)
        return (
            x,
            np.array(found.is_solved, bool),
            np.array(found.status, int),
            np.array(found.calls, int),
        )


def _on_host(graph: Graph, captured: list[Array], x: Any) -> Array:
    host, like = host_backend(), graph.inputs[0]
    arrays = [np.array(x, like.dtype).reshape(like.shape), *map(np.array, captured)]
    stack = root_stack(host)
    return np.array(
        stack.call(stack.run_graph, graph, list(map(host.take_array, arrays)))[0].numpy()
    )


def _results(start: TensorSpec, *others: TensorSpec, job: _Job) -> tuple[TensorSpec, ...]:
    return start, TensorSpec((), un.bool), TensorSpec((), un.int64), TensorSpec((), un.int64)


_search = scipy_op("optimize.search", lambda *inputs, job: job.run(inputs), None, _results)
