"""Derivatives in forward mode, from the rules of reverse mode.

The backward pass is linear in the cotangents, and its own backward pass is the derivative.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from unified._autodiff.control import pull_back
from unified._autodiff.linearity import check_linear
from unified._autodiff.recording import Recording
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tape_context import TapeContext
from unified._autodiff.transforms import Run
from unified._errors import DTypeError, GradientError
from unified._graph.bodies import Body, replayed, trace_body
from unified._graph.edits import without_dead_code
from unified._interface.dtypes import DIFFERENTIABLE, keeps_kind
from unified._interface.spec import NamedSpec, describe
from unified._interface.stack import active_stack
from unified._ops.creation import zeros, zeros_like
from unified._support.trees import flatten, leaf_paths
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor


def jvp(
    fn: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `fn(*primals)`, and its derivative along `tangents`, which are trees like `primals`.

    With `has_aux`, the `aux` that `fn` returns comes third. A backward function that is not linear
    is a `GradientError`.
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise DTypeError(
            "jvp: expected the primals and the tangents in tuples, as in jvp(f, (x,), (v,)); got "
            f"{type(primals).__name__} and {type(tangents).__name__}."
        )
    run = Run("jvp", fn, primals, {}, range(len(primals)), has_aux)
    directions = _directions(run.source_specs, tuple(primals), tuple(tangents))
    output, aux = run.take_results()
    values, structure = flatten(output)
    floats = [index for index, y in enumerate(values) if y.dtype in DIFFERENTIABLE]

    def backward(cotangents: Sequence[Tensor]) -> list[Tensor]:
        given = dict(zip(floats, cotangents, strict=True))
        tree = structure.unflatten([given.get(i, y) for i, y in enumerate(values)])
        return flatten(run.pull_back(tree, keep=False))[0]

    specs = [NamedSpec(values[i].shape, values[i].dtype, "cotangent") for i in floats]
    linear = trace_body("jvp", backward, specs)
    check_linear(without_dead_code(linear.graph, keep_checks=False), len(specs))
    transposed = trace_body("jvp", partial(_transposed, linear), run.source_specs)
    # Traced, so that the run on zeros, whose results nothing needs, can be left out.
    graph = without_dead_code(transposed.graph, keep_checks=False)
    found = dict(zip(floats, replayed(graph, directions + transposed.captured), strict=False))
    active_stack().note_gradients([x._handle for x in found.values()])
    derivative = structure.unflatten(
        found[i] if i in found else zeros_like(y) for i, y in enumerate(values)
    )
    return (output, derivative, aux) if has_aux else (output, derivative)


def _transposed(linear: Body, tangents: Sequence[Tensor]) -> list[Tensor]:
    origin = [zeros(spec.shape, spec.dtype) for spec in linear.parameters]
    found = pull_back(
        Recording(gradient_registry),
        TapeContext._onto,
        partial(replayed, linear.graph),
        origin + linear.captured,
        range(len(origin)),
        dict(enumerate(tangents)),
    )
    return list(found.values())


def _directions(specs: Sequence[NamedSpec], primals: Any, tangents: Any) -> list[Tensor]:
    structure = flatten(primals)[1]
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
