"""`jvp`: derivatives in forward mode."""

from collections.abc import Callable, Sequence
from typing import Any

from unified._autodiff.runs import differentiated, split_result
from unified._autodiff.tangent_context import push_forward
from unified._autodiff.tangent_table import Tangent, defined
from unified._errors import ArgumentError, GradientError
from unified._interface.dtypes import keeps_kind
from unified._interface.spec import describe
from unified._interface.stack import active_stack
from unified._ops.creation import zeros_like
from unified._support.trees import Structure, leaf_paths
from unified._tensor.access import read
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import cast, copy
from unified._tensor.tensor import Tensor, box
from unified._tensor.variable import with_updates_kept
from unified._tensor.weak import in_place_of


def jvp(
    fn: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `fn(*primals)`, and its derivative along `tangents`, which are trees like `primals`.

    With `has_aux`, the `aux` that `fn` returns comes third. Tangents are carried along with the
    values, so nothing is kept. A custom backward function that is not linear is a `GradientError`.
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise ArgumentError(
            "jvp: expected the primals and the tangents in tuples, as in jvp(f, (x,), (v,)); got "
            f"{type(primals).__name__} and {type(tangents).__name__}."
        )
    originals, sources, structure = differentiated("jvp", primals, range(len(primals)))
    stack, trees = active_stack(), []
    directions = [read(v, stack) for v in _directions(sources, structure, tuple(tangents))]

    def flat(leaves: list[Tensor]) -> list[Tensor]:
        given = [in_place_of(x, y._handle) for x, y in zip(originals, leaves, strict=True)]
        arguments: Any = structure.unflatten(given)
        result = with_updates_kept(lambda: fn(*arguments), originals, given)
        outputs, *rest = split_result("jvp", result, has_aux)
        trees.extend(rest)
        return outputs

    outputs, found = push_forward(flat, sources, directions)
    derivatives = as_derivatives(outputs, found)
    result, aux = trees
    pair = result.unflatten(outputs), result.unflatten(derivatives)
    return (*pair, aux) if has_aux else pair


def as_derivatives(outputs: Sequence[Tensor], tangents: Sequence[Tangent]) -> list[Tensor]:
    """Return tangents as tensors of their own, or raise for one that is undefined."""
    handles = [t and defined(t) for t in tangents]
    active_stack().note_gradients(list(filter(None, handles)))
    return [copy(box(t)) if t else zeros_like(y) for y, t in zip(outputs, handles, strict=True)]


def _directions(specs: Sequence[Tensor], structure: Structure, tangents: Any) -> list[Tensor]:
    try:
        leaves = structure.flatten_up_to(tangents)
    except ValueError as error:
        raise GradientError(
            f"jvp: expected tangents in a tree like the primals: {str(error).partition(';')[0]}."
        ) from None
    directions = [as_tensor("jvp", leaf) for leaf in leaves]
    for index, (spec, v) in enumerate(zip(specs, directions, strict=True)):
        if v.shape != spec.shape or not keeps_kind(v.dtype, spec.dtype):
            raise GradientError(
                f"jvp: expected {describe(spec)} as tangents{leaf_paths(structure)[index]}, like "
                f"its primal; got {describe(v)}."
            )
    return [cast(v, spec.dtype) for spec, v in zip(specs, directions, strict=True)]
