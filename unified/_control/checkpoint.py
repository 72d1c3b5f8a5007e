"""Functions that are run again for their gradient, so that a tape keeps only their inputs."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ClassVar

from unified._control.branches import as_arguments
from unified._control.structured import Attrs, Runner, Structured, Through, check_fit
from unified._errors import check_functions
from unified._graph.layout import filled, with_slots
from unified._graph.tracing import replayed, trace
from unified._interface.graph import Graph
from unified._interface.spec import Shaped
from unified._interface.stack import active_stack
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor
from unified._tensor.updates import write_back


def checkpoint(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function like `fn`, whose backward pass computes the values inside it again.

    That trades time for memory. Under a tape `fn` is traced, so it cannot read values.
    """
    check_functions("checkpoint", fn)

    @wraps(fn, updated=())
    def with_checkpoint(*args: Any, **kwargs: Any) -> Any:
        stack = active_stack()
        args, kwargs = as_arguments("checkpoint", (args, kwargs))
        if not stack.tapes and not stack.is_building:
            return fn(*args, **kwargs)
        trees = []

        def flat(_: Sequence[Tensor]) -> list[Tensor]:
            tree, tensors = with_slots(fn(*args, **kwargs), numbers=False)
            trees.append(tree)
            return tensors

        body = trace(getattr(fn, "__name__", "checkpoint"), flat)
        outputs = apply_many(CHECKPOINT, *body.captured, body=body.graph)
        write_back(body.updated, outputs[len(body.results) :])
        return filled(trees[0], outputs)

    return with_checkpoint


class _Checkpoint(Structured):
    """The op of `checkpoint`. Its inputs and outputs are those of its body."""

    _is_inlined: ClassVar[bool] = True

    def outputs(self, inputs: Sequence[Shaped], attrs: Attrs) -> Sequence[Shaped]:
        check_fit(self.name, "its inputs", attrs["body"].inputs, inputs)
        return list(attrs["body"].outputs)

    def interpret(self, run: Runner, inputs: list[Tensor], attrs: Attrs) -> list[Tensor]:
        return replayed(attrs["body"], inputs)  # it runs once, so it is not worth compiling

    def propagate(
        self, through: Through, marks: list[int], attrs: Attrs, *, decisions: bool
    ) -> list[int]:
        return through(attrs["body"], marks)


CHECKPOINT = _Checkpoint("checkpoint", body=Graph)
