"""Whole matrices of derivatives: one backward pass, batched over the elements of the result."""

from collections.abc import Callable
from typing import Any

from unified._autodiff.transforms import Argnums, Run, checked_argnums, named_after, positions_of
from unified._batching.vmap import vmap
from unified._errors import GradientError
from unified._interface.dtypes import kind
from unified._interface.spec import describe
from unified._ops.creation import eye, ones_like
from unified._ops.manipulation import reshape
from unified._support.trees import flatten, tree_map
from unified._tensor.tensor import Tensor


def jacobian(
    fn: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that gives the derivative of each output for each of `args[argnums]`.

    The result is a tree like the outputs, of trees like the arguments. Each leaf has the output's
    axes, and then the argument's. With `has_aux`, it is the pair `(jacobian, aux)`.
    """
    return _jacobian("jacobian", fn, argnums, has_aux)


def hessian(
    fn: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that gives the Jacobian of the Jacobian."""
    return _jacobian("hessian", _jacobian("hessian", fn, argnums, has_aux), argnums, has_aux)


def _jacobian(
    op: str, fn: Callable[..., Any], argnums: Argnums, has_aux: bool
) -> Callable[..., Any]:
    numbers = checked_argnums(op, fn, argnums)

    @named_after(fn)
    def jacobian_of_fn(*args: Any, **kwargs: Any) -> Any:
        run = Run(op, fn, args, kwargs, positions_of(op, numbers, len(args)), has_aux)
        output, aux = run.take_results()
        values, structure = flatten(output)
        blocks = [_rows(op, run, index, y) for index, y in enumerate(values)]
        result = structure.unflatten(x[0] if type(argnums) is int else x for x in blocks)
        return (result, aux) if has_aux else result

    return jacobian_of_fn


def _rows(op: str, run: Run, index: int, y: Tensor) -> Any:
    if kind(y.dtype) != "f":
        raise GradientError(
            f"{op}: the function must return real floats; got {describe(y)}. Return the real and "
            "imaginary parts of a complex number, and anything else with has_aux=True."
        )
    if not y.shape:
        return run.pull_back_from({index: ones_like(y)}, keep=True)
    basis = reshape(eye(y.size, dtype=y.dtype), (y.size, *y.shape))
    rows = vmap(lambda row: run.pull_back_from({index: row}, keep=True))(basis)
    return tree_map(lambda block: reshape(block, y.shape + block.shape[1:]), rows)
