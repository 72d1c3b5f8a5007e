"""A loop over the first axis of some tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from unified._control.state import as_if_traced, check_alike, next_state, settled, strong, values_in
from unified._control.structured import Attrs, Runner, Structured, Through, check_fit
from unified._errors import DTypeError, ShapeError, check_functions
from unified._graph.tracing import merged
from unified._interface.dim import Dim
from unified._interface.graph import Graph
from unified._interface.shapes import as_shape
from unified._interface.spec import Shaped, ValueSpec
from unified._interface.stack import active_stack
from unified._ops.creation import zeros
from unified._ops.indexing import part
from unified._ops.manipulation import concat, reshape, stack
from unified._support.source import at
from unified._support.trees import Structure, flatten
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply_many, cast
from unified._tensor.tensor import Tensor
from unified._tensor.updates import write_back

Step = Callable[[Any, Any], tuple[Any, Any]]

# Rows are cut out and joined in groups of this many, so the gradient of n rows takes n log n time.
_GROUP = 32


def scan(
    fn: Step, init: Any, xs: Any = None, length: Any = None, reverse: bool = False
) -> tuple[Any, Any]:
    """Run `state, y = fn(state, x)` for each row `x` of `xs`; return the state, and `y` stacked.

    All are trees, and the state keeps its shapes and dtypes. Eager, it is a Python loop. In a graph
    it is one node, whatever the length.
    """
    loop = Scan(fn, init, xs, length, reverse)
    return loop.as_node() if active_stack().is_building or loop.length == 0 else loop.in_python()


class Scan:
    """The arguments of one call of `scan`, and the two ways to run it."""

    def __init__(self, fn: Step, init: Any, xs: Any, length: Any, reverse: bool) -> None:
        check_functions("scan", fn)
        self._fn, self._reverse = fn, bool(reverse)
        self._state, self._state_structure = values_in("scan", init)
        leaves, self._row_structure = flatten(xs)
        self._xs = [as_tensor("scan", x) for x in leaves]
        self.length = _length(self._xs, length)

    def in_python(self) -> tuple[Any, Any]:
        """Call the function at each step."""
        state, columns, count = self._state, list(map(_rows, self._xs)), len(self._state)
        emitted: list[tuple[list[Tensor], Structure]] = []
        for index in range(self.length)[:: -1 if self._reverse else 1]:
            outputs = self._step([*state, *[rows[index] for rows in columns]])
            state = outputs[:count]
            emitted.append((outputs[count:], self._y_structure))
        last: tuple[Sequence[Shaped], Structure] = emitted[-1]
        if self.length == 1 and [x.dtype for x in state] != [x.dtype for x in self._state]:
            specs = as_if_traced("scan", self._step, self._state, self._row_specs())
            last = specs[count:] or last[0], last[1]
        for ys, structure in emitted:  # at first, a number in the state may not have had its dtype
            ys[: len(last[0])] = [cast(y, z.dtype) for y, z in zip(ys, last[0], strict=False)]
            check_alike("scan", "the outputs of all steps", (ys, structure), last)
        steps = [ys for ys, _ in emitted[:: -1 if self._reverse else 1]]
        return self._results(strong("scan", state), list(map(_stacked, zip(*steps, strict=True))))

    def as_node(self) -> tuple[Any, Any]:
        """Trace the function. What it updates in place is carried along with the state."""
        rows = self._row_specs()
        body, state = settled("scan", self._step, self._state, rows)
        count, updated = len(state), body.updated
        closed = merged(updated, body.captured)
        (ports, finals), given, results = body.ports(closed), body.parameters, body.results
        split = len(updated)
        graph = body.graph.replace(
            inputs=(*given[:count], *ports[:split], *given[count:], *ports[split:]),
            outputs=(*results[:count], *finals[:split], *results[count:]),
        )
        outputs = apply_many(
            SCAN,
            *state,
            *updated,
            *self._xs,
            *closed[split:],
            body=graph,
            carried=count + split,
            sliced=len(rows),
            length=self.length,
            reverse=self._reverse,
        )
        write_back(updated, outputs[count : count + split])
        return self._results(outputs[:count], outputs[count + split :])

    def _row_specs(self) -> list[ValueSpec]:
        return [ValueSpec(x.shape[1:], x.dtype, "x") for x in self._xs]

    def _step(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        state, rows = inputs[: len(self._state)], inputs[len(self._state) :]
        result = self._fn(
            self._state_structure.unflatten(state), self._row_structure.unflatten(rows)
        )
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise DTypeError(
                "scan: the function must return a pair (state, y), where y may be None; got "
                f"{type(result).__name__}.{at()}"
            )
        ys, self._y_structure = values_in("scan", result[1])
        return [*next_state("scan", state, self._state_structure, result[0]), *strong("scan", ys)]

    def _results(self, state: Sequence[Tensor], ys: Sequence[Tensor]) -> tuple[Any, Any]:
        return self._state_structure.unflatten(state), self._y_structure.unflatten(ys)


def _length(xs: Sequence[Tensor], length: Any) -> Any:
    if not all(x.ndim for x in xs):
        raise ShapeError("scan: a scalar in xs has no axis to scan along. Close over it instead.")
    sizes = [x.shape[0] for x in xs] + ([] if length is None else [*as_shape("scan", (length,))])
    if not sizes:
        raise ShapeError("scan: with no xs, it needs the length.")
    if len(set(sizes)) > 1:
        raise ShapeError(f"scan: the first axes of xs, and the length, must be equal; got {sizes}.")
    return sizes[0]


def _rows(x: Tensor) -> list[Tensor]:
    count = x.shape[0]
    if count == 1:
        return [reshape(x, x.shape[1:])]
    size = -(-count // _GROUP)
    return [row for i in range(0, count, size) for row in _rows(part(x, 0, i, i + size))]


def _stacked(rows: Sequence[Tensor]) -> Tensor:
    parts = [stack(rows[i : i + _GROUP]) for i in range(0, len(rows), _GROUP)]
    while len(parts) > 1:
        parts = [concat(parts[i : i + _GROUP]) for i in range(0, len(parts), _GROUP)]
    return parts[0]


def until_stable(through: Through, body: Graph, marks: list[int], carried: int) -> list[int]:
    """Return the marks of a loop's outputs: the fixed point of passing them through the body."""
    state = marks[:carried]
    while True:
        outputs = through(body, state + marks[carried:])
        wider = [a | b for a, b in zip(state, outputs, strict=False)]
        if wider == state:
            return state + outputs[carried:]
        state = wider


class _Scan(Structured):
    """Inputs: `carried` values of the state, `sliced` ones to take rows of, and any others.

    The body takes the same, with one row of each sliced input. It gives the next state, and then
    the values to stack. The op gives the last state, and then the stacks.
    """

    def outputs(self, inputs: Sequence[Shaped], attrs: Attrs) -> Sequence[Shaped]:
        body, carried, length = attrs["body"], attrs["carried"], attrs["length"]
        end = carried + attrs["sliced"]
        if not 0 <= carried <= end <= len(body.inputs) or (type(length) is int and length < 0):
            raise ShapeError(f"scan: its counts do not fit a body of {len(body.inputs)} inputs.")
        whole = [ValueSpec((length, *x.shape), x.dtype, "") for x in body.inputs[carried:end]]
        check_fit(
            "scan", "its inputs", [*body.inputs[:carried], *whole, *body.inputs[end:]], inputs
        )
        check_fit("scan", "the state after a step", body.inputs[:carried], body.outputs[:carried])
        stacked = [ValueSpec((length, *y.shape), y.dtype, "") for y in body.outputs[carried:]]
        return [*body.outputs[:carried], *stacked]

    def interpret(self, run: Runner, inputs: list[Tensor], attrs: Attrs) -> list[Tensor]:
        body, carried, length = attrs["body"], attrs["carried"], attrs["length"]
        end = carried + attrs["sliced"]
        if not length:
            empty = [zeros((0, *y.shape), y.dtype) for y in body.outputs[carried:]]
            return inputs[:carried] + empty

        def step(state: list[Tensor], rows: list[Tensor]) -> tuple[Any, Any]:
            outputs = run(body, [*state, *rows, *inputs[end:]])
            return outputs[:carried], outputs[carried:]

        loop = Scan(step, inputs[:carried], inputs[carried:end], length, attrs["reverse"])
        state, ys = loop.in_python()
        return [*state, *ys]

    def propagate(
        self, through: Through, marks: list[int], attrs: Attrs, *, decisions: bool
    ) -> list[int]:
        return until_stable(through, attrs["body"], marks, attrs["carried"])


SCAN = _Scan("scan", body=Graph, carried=int, sliced=int, length=int | Dim, reverse=bool)
