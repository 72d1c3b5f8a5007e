"""What the ops that run subgraphs have in common."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, TypeAlias

from unified._errors import DTypeError, ShapeError
from unified._graph.tracing import replayed
from unified._interface.context import Context, Handles, Operation, OperationFrom
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import bool_
from unified._interface.graph import Graph
from unified._interface.promotion import ANY_DTYPE
from unified._interface.spec import Shaped, describe
from unified._interface.stack import Stack, active_stack, root_stack
from unified._tensor.access import read
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import cast, copy
from unified._tensor.tensor import Tensor, TensorLike, box
from unified._tensor.updates import point

Runner: TypeAlias = Callable[[Graph, Sequence[Tensor]], list[Tensor]]
# Dependency analysis gives each value a mark: an int whose bits say, for example, which inputs it
# depends on. A `Through` maps the marks of a graph's inputs to those of its outputs.
Through: TypeAlias = Callable[[Graph, list[int]], list[int]]


class Structured(Definition):
    """An op whose attributes are graphs. A backend without a kernel gets `interpret`."""

    runs_subgraphs: ClassVar[bool] = True

    def __init__(self, name: str, **attrs: Any) -> None:
        super().__init__(name, self.rule, ANY_DTYPE, attrs, output_count=None)

    def rule(self, op: Definition, /, *inputs: Shaped, **attrs: Any) -> list[Result]:
        """The shape rule."""
        raise NotImplementedError

    def interpret(
        self, run: Runner, inputs: list[Tensor], attrs: Mapping[str, Any]
    ) -> list[Tensor]:
        """Do the op in Python, with `run` for each subgraph."""
        raise NotImplementedError

    def propagate(
        self, through: Through, marks: list[int], attrs: Mapping[str, Any], *, decisions: bool
    ) -> list[int]:
        """Return the marks of the outputs. With `decisions`, they include the condition's."""
        raise NotImplementedError

    def _portable(self, backend: Context) -> Operation:
        return self._interpreted(root_stack(backend))

    def _interpreted(self, stack: Stack) -> Operation:
        def run_op(inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
            run = partial(_compiled, stack) if stack.wrapper is None else replayed
            return tuple(
                [copy(x)._handle for x in self.interpret(run, list(map(box, inputs)), attrs)]
            )

        return OperationFrom(self.name, partial(stack.call, run_op))


def _compiled(stack: Stack, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    return list(map(box, stack.run_graph(graph, [read(x, stack) for x in inputs])))


def check_fit(op: str, what: str, expected: Sequence[Shaped], given: Sequence[Shaped]) -> None:
    """Refuse values that differ from those expected in number, shape or dtype."""
    wanted, got = (", ".join(map(describe, side)) for side in (expected, given))
    if wanted != got or [x.shape for x in expected] != [x.shape for x in given]:
        same_shapes = [x.shape for x in expected] == [x.shape for x in given]
        error = DTypeError if same_shapes else ShapeError
        raise error(f"{op}: expected ({wanted}) as {what}; got ({got}).")


def results_of(specs: Sequence[Shaped]) -> list[Result]:
    """Return specs as a shape rule does."""
    return [(spec.shape, spec.dtype) for spec in specs]


def as_predicate(op: str, value: TensorLike) -> Tensor:
    """Return a scalar as a bool."""
    predicate = as_tensor(op, value)
    if predicate.shape:
        raise ShapeError(
            f"{op}: expected a scalar as the condition; got the shape {predicate.shape}. Reduce it "
            "with un.any or un.all, or choose for each element with un.where."
        )
    return cast(predicate, bool_)


def is_known(predicate: Tensor) -> bool:
    """Tell whether Python can branch on a value: it is neither traced, nor a batch."""
    stack = active_stack()
    return not stack.is_building and not read(predicate, stack).context._is_within(stack)


def write_back(tensors: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """Give the tensors that a subgraph updated their new values."""
    point(tensors, [value._handle for value in values], active_stack())
