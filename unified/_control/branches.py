"""Choosing between two functions by the value of a tensor."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from unified._control.state import adapted, check_alike, values_in
from unified._control.structured import Attrs, Runner, Structured, Through, check_fit
from unified._errors import ShapeError, check_functions
from unified._graph.edits import with_distinct_outputs
from unified._graph.tracing import merged, spec_like, trace
from unified._interface.dtypes import bool_
from unified._interface.graph import Graph
from unified._interface.spec import Shaped, ValueSpec
from unified._interface.stack import active_stack
from unified._support.trees import tree_map
from unified._tensor.access import read
from unified._tensor.conversion import as_tensor, is_array
from unified._tensor.dispatch import apply_many, cast
from unified._tensor.tensor import Tensor, TensorLike
from unified._tensor.updates import write_back
from unified._tensor.weak import in_place_of, weak_scalar

PREDICATE = ValueSpec((), bool_, "predicate")


def cond(
    pred: TensorLike, true_fn: Callable[..., Any], false_fn: Callable[..., Any], *operands: Any
) -> Any:
    """Return `true_fn(*operands)` if the scalar `pred` holds, and else `false_fn(*operands)`.

    Eager, only that function runs; but if it returns a Python number, the other is traced to find
    the dtype, side effects and all. In a graph both are traced, to one node, and their results must
    have the same structure, shapes and dtypes.
    """
    check_functions("cond", true_fn, false_fn)
    predicate, operands = as_predicate("cond", pred), as_arguments("cond", operands)
    branches = _Branch(true_fn, operands), _Branch(false_fn, operands)
    if not is_known(predicate):
        return _as_node(predicate, *branches)
    taken, other = branches if predicate else branches[::-1]
    values = taken.values()
    if any(x._is_weak for x in values):  # a number takes its dtype from the other branch
        with suppress(Exception):  # that branch was not taken, so it may fail in any way
            other.trace()
        values = _adapted(values, other.specs)
    return taken.structure.unflatten(values)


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


def as_arguments(op: str, tree: Any) -> Any:
    """Return a tree with its arrays as tensors, and all else as it is."""

    def converted(x: Any) -> Any:
        is_kept = isinstance(x, Tensor | str | bytes) or not is_array(x)
        return x if is_kept else in_place_of(x, as_tensor(op, x)._handle)

    return tree_map(converted, tree)


class _Branch:
    def __init__(self, fn: Callable[..., Any], operands: Sequence[Any]) -> None:
        self._fn = fn
        self._operands = operands
        self.specs: list[ValueSpec] = []

    def values(self, like: Sequence[ValueSpec] = ()) -> list[Tensor]:
        values, self.structure = values_in("cond", self._fn(*self._operands))
        values = _adapted(values, like)
        self.specs = [spec_like(x, "result") for x in values]
        return values

    def trace(self, like: Sequence[ValueSpec] = ()) -> None:
        self.body = trace("cond", lambda _: self.values(like))


def _adapted(values: list[Tensor], like: Sequence[ValueSpec]) -> list[Tensor]:
    return list(map(adapted, values, like)) if len(like) == len(values) else values


def _as_node(predicate: Tensor, yes: _Branch, no: _Branch) -> Any:
    yes.trace()
    no.trace(yes.specs)
    if any(a.weak and a.dtype != b.dtype for a, b in zip(yes.specs, no.specs, strict=False)):
        yes.trace(no.specs)
    what = "the results of the two branches"
    check_alike("cond", what, (yes.specs, yes.structure), (no.specs, no.structure))
    updated = merged(yes.body.updated, no.body.updated)
    closed = merged(updated, yes.body.captured, no.body.captured)
    graphs = []
    for body in (yes.body, no.body):
        inputs, finals = body.ports(closed)
        graph = body.graph.replace(inputs=inputs, outputs=(*body.results, *finals[: len(updated)]))
        graphs.append(with_distinct_outputs(graph))
    outputs = apply_many(COND, predicate, *closed, if_true=graphs[0], if_false=graphs[1])
    write_back(updated, outputs[len(yes.specs) :])
    return yes.structure.unflatten(
        weak_scalar(x._handle) if a.weak and b.weak else x
        for x, a, b in zip(outputs, yes.specs, no.specs, strict=False)
    )


class _Cond(Structured):
    """Inputs: a bool scalar, and then those of either branch."""

    def outputs(self, inputs: Sequence[Shaped], attrs: Attrs) -> Sequence[Shaped]:
        yes, no = attrs["if_true"], attrs["if_false"]
        for branch in (yes, no):
            check_fit(self.name, "its inputs", (PREDICATE, *branch.inputs), inputs)
        check_fit(self.name, "the outputs of both branches", yes.outputs, no.outputs)
        return list(yes.outputs)

    def interpret(self, run: Runner, inputs: list[Tensor], attrs: Attrs) -> list[Tensor]:
        return run(attrs["if_true" if inputs[0] else "if_false"], inputs[1:])

    def propagate(
        self, through: Through, marks: list[int], attrs: Attrs, *, decisions: bool
    ) -> list[int]:
        yes, no = (through(attrs[key], marks[1:]) for key in ("if_true", "if_false"))
        return [a | b | marks[0] * decisions for a, b in zip(yes, no, strict=True)]


COND = _Cond("cond", if_true=Graph, if_false=Graph)
