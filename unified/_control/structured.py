"""What the ops that run subgraphs have in common."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, TypeAlias

from unified._errors import DTypeError, ShapeError
from unified._graph.tracing import replayed
from unified._interface.context import Context, Handles, Operation, OperationFrom
from unified._interface.definitions import Definition, Result
from unified._interface.graph import Graph
from unified._interface.spec import Shaped, describe
from unified._interface.stack import Stack, root_stack
from unified._tensor.access import read
from unified._tensor.dispatch import copy
from unified._tensor.tensor import Tensor, box

Attrs: TypeAlias = Mapping[str, Any]
Runner: TypeAlias = Callable[[Graph, Sequence[Tensor]], list[Tensor]]
# Dependency analysis gives each value a mark: an int whose bits say, for example, which inputs it
# depends on. A `Through` maps the marks of a graph's inputs to those of its outputs.
Through: TypeAlias = Callable[[Graph, list[int]], list[int]]


class Structured(Definition):
    """An op whose attributes are graphs. A backend without a kernel gets `interpret`."""

    runs_subgraphs: ClassVar[bool] = True

    def __init__(self, name: str, **attrs: Any) -> None:
        super().__init__(name, self._shape_rule, attrs=attrs, output_count=None)

    def outputs(self, inputs: Sequence[Shaped], attrs: Attrs) -> Sequence[Shaped]:
        """Check the inputs, and return values with the shapes and dtypes of the outputs."""
        raise NotImplementedError

    def interpret(self, run: Runner, inputs: list[Tensor], attrs: Attrs) -> list[Tensor]:
        """Do the op in Python, with `run` for each subgraph."""
        raise NotImplementedError

    def propagate(
        self, through: Through, marks: list[int], attrs: Attrs, *, decisions: bool
    ) -> list[int]:
        """Return the marks of the outputs. With `decisions`, they include the condition's."""
        raise NotImplementedError

    def _shape_rule(self, op: Definition, /, *inputs: Shaped, **attrs: Any) -> list[Result]:
        return _types(self.outputs(inputs, attrs))

    def _portable(self, backend: Context) -> Operation:
        return self._interpreted(root_stack(backend))

    def _interpreted(self, stack: Stack) -> Operation:
        def run_op(inputs: Handles, attrs: Attrs) -> Handles:
            run = partial(_compiled, stack) if stack.wrapper is None else replayed
            return tuple(
                [copy(x)._handle for x in self.interpret(run, list(map(box, inputs)), attrs)]
            )

        return OperationFrom(self.name, partial(stack.call, run_op))


def _types(values: Sequence[Shaped]) -> list[Result]:
    return [(x.shape, x.dtype) for x in values]


def _compiled(stack: Stack, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    return list(map(box, stack.run_graph(graph, [read(x, stack) for x in inputs])))


def check_fit(op: str, what: str, expected: Sequence[Shaped], given: Sequence[Shaped]) -> None:
    """Refuse values that differ from those expected in number, shape or dtype."""
    if _types(expected) != _types(given):
        wanted, got = (", ".join(map(describe, side)) for side in (expected, given))
        same_shapes = [x.shape for x in expected] == [x.shape for x in given]
        error = DTypeError if same_shapes else ShapeError
        raise error(f"{op}: expected ({wanted}) as {what}; got ({got}).")
