"""`custom_gradient`: functions that come with their own backward function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, ClassVar, NoReturn

from unified._autodiff.recording import check_count, fitting_gradient
from unified._autodiff.registry import Backward
from unified._errors import GradientError, check_functions
from unified._graph.tracing import replayed
from unified._interface.closures import Closure
from unified._interface.context import Handles, Operation, OperationFrom, TensorHandle
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.graph import Graph
from unified._interface.shapes import Shape
from unified._interface.stack import Stack, active_stack
from unified._interface.wrapper import WrapperContext
from unified._ops import reductions
from unified._primitives.markers import (
    CUSTOM_GRADIENT,
    MAX_TRACED_ORDER,
    STOP_GRADIENT,
    saved_count,
)
from unified._support.source import at, on_behalf_of
from unified._support.trees import Structure, flatten
from unified._tensor.conversion import as_tensor, is_array
from unified._tensor.dispatch import apply_many, copy
from unified._tensor.tensor import Tensor, box
from unified._tensor.variable import with_updates_kept
from unified._tensor.weak import in_place_of, weak_scalar


def custom_gradient(fn: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Give a function a gradient of its own: `fn` returns `(outputs, backward)`.

    `backward` takes a gradient per output, and returns a list with one per positional argument,
    or None for none. Higher orders differentiate `backward`. It is a `GradientError` for `fn` to
    use a followed tensor that is not among its positional arguments.
    """
    check_functions("custom_gradient", fn)
    label = getattr(fn, "__name__", type(fn).__name__)

    @wraps(fn)
    def with_custom_gradient(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten(args)
        inputs = {
            index: copy(as_tensor(label, leaf))
            for index, leaf in enumerate(leaves)
            if is_array(leaf)
        }
        weak = {index for index in inputs if getattr(leaves[index], "_is_weak", False)}
        given = {i: in_place_of(leaves[i], x._handle) for i, x in inputs.items()}
        given.update((i, weak_scalar(inputs[i]._handle)) for i in weak)
        arguments: Any = structure.unflatten([given.get(i, x) for i, x in enumerate(leaves)])
        enclosure, raw = _Enclosure(x._handle for x in inputs.values()), list[Tensor]()

        def enclosed() -> Any:
            with enclosure:
                result = _checked_pair(label, fn(*arguments, **kwargs))
                raw.extend([copy(as_tensor(label, leaf)) for leaf in flatten(result[0])[0]])
            return result

        originals = [leaves[i] for i in given]
        result = with_updates_kept(enclosed, originals, list(given.values()), cut=True)
        returned, output_structure = flatten(result[0])
        shapes = {index: x.shape for index, x in inputs.items()}
        spread = isinstance(result[0], tuple | list)
        backward = partial(_flat_backward, label, result[1], structure, shapes, weak)
        backward = partial(_with_output_trees, backward, output_structure, spread)
        outputs = apply_many(
            CUSTOM_GRADIENT,
            *raw,
            *inputs.values(),
            *map(box, enclosure.foreign.values()),
            count=len(raw),
            arity=len(inputs),
            label=label,
            backward=Closure(backward, active_stack().builder),
        )
        # `backward` may close over a result. Higher orders then need its custom gradient too.
        for leaf, output in zip(returned, outputs, strict=True):
            if type(leaf) is Tensor and leaf._handle.serial_number in enclosure.made:
                leaf._handle = output._handle
        return output_structure.unflatten([copy(output) for output in outputs])

    return with_custom_gradient


def backward_of(
    attrs: Mapping[str, Any], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> tuple[Backward, int]:
    """Return the backward function of a node, and how many of its inputs were saved for that."""
    backward, count = attrs["backward"], saved_count(attrs)
    saved = inputs[len(inputs) - count :]
    if backward is None:
        return partial(_refuse_order, attrs["label"]), count
    if type(backward) is Graph:
        return lambda *gradients: replayed(backward, [*saved, *outputs, *gradients]), count
    return backward, count


def _refuse_order(label: str, *gradients: Tensor) -> NoReturn:
    raise GradientError(
        f"{label}: this needs a higher order of derivative than there is. If it is a custom "
        f"gradient that uses itself, a graph holds {MAX_TRACED_ORDER} orders: differentiate the "
        f"Python function.{at()}"
    )


def _with_output_trees(
    backward: Callable[..., Any], outputs: Structure, spread: bool, *gradients: Tensor
) -> Any:
    tree = outputs.unflatten(gradients)
    return backward(*tree) if spread else backward(tree)


def _checked_pair(label: str, result: Any) -> Any:
    if not (isinstance(result, tuple | list) and len(result) == 2 and callable(result[1])):
        raise GradientError(
            f"{label}: a function with a custom gradient must return (outputs, backward); "
            f"got {type(result).__name__}."
        )
    return result


def _flat_backward(
    label: str,
    backward: Callable[..., Any],
    arguments: Structure,
    shapes: dict[int, Shape],
    weak: set[int],
    *gradients: Any,
) -> list[Tensor | None]:
    """Call the user's function, and return a gradient for each leaf that `shapes` lists."""
    results = on_behalf_of(None, backward, *gradients)
    check_count(label, results, arguments.num_children)
    flat: list[Any] = []
    for argument, result in zip(arguments.children(), results, strict=True):
        try:
            flat += (
                [None] * argument.num_leaves if result is None else argument.flatten_up_to(result)
            )
        except ValueError as error:
            raise GradientError(
                f"{label}: a gradient must be a tree like its argument: {error}"
            ) from None
    for index in weak:  # eager code passes a Python number here, so allow a gradient of any shape
        flat[index] = reductions.sum(flat[index]) if is_array(flat[index]) else flat[index]
    return [  # copies, since a tensor that `backward` closes over may have a value only now
        None if flat[index] is None else copy(fitting_gradient(label, flat[index], shape))
        for index, shape in shapes.items()
    ]


class _Enclosure(WrapperContext):
    """Notes the values that a function makes, and those it uses that are not its arguments."""

    name = "custom_gradient"
    is_trusted: ClassVar[bool] = True

    def __init__(self, arguments: Iterable[TensorHandle]) -> None:
        super().__init__()
        self.made: set[int] = set()
        self.foreign: dict[int, TensorHandle] = {}
        self._arguments = {handle.serial_number for handle in arguments}

    def _operation_over(self, below: Stack, name: str) -> Operation:
        operation = below.operation(name)

        def run(inputs: Handles, attrs: dict[str, Any]) -> Handles:
            used = () if name == STOP_GRADIENT.name else inputs
            if name == CUSTOM_GRADIENT.name:
                used = inputs[: len(inputs) - saved_count(attrs)]
            return self.note(used, operation.execute(*inputs, **attrs))

        return OperationFrom(name, run)

    def note(self, inputs: Iterable[TensorHandle], outputs: Handles) -> Handles:
        for handle in inputs:
            if handle.dtype in DIFFERENTIABLE and not self._owns(handle):
                self.foreign[handle.serial_number] = handle
        self.made.update(handle.serial_number for handle in outputs)
        return outputs

    def _owns(self, handle: TensorHandle) -> bool:
        return handle.serial_number in self.made or handle.serial_number in self._arguments

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        return self.note(inputs, layer.below.run_graph(graph, inputs))

    def _follows(self, tensor: Tensor | None, handle: TensorHandle) -> bool | None:
        return False if self._owns(handle) else None  # `backward` gives their gradient
