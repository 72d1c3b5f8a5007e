"""A matrix that fails gives NaN. Where that can be seen at once, it is an error, as in SciPy."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

import unified as un
from unified._errors import DomainError, TraceError
from unified._interface.dtypes import Array
from unified._interface.spec import TensorSpec
from unified._numpy.arguments import is_tracing
from unified._support.source import at
from unified._tensor.tensor import Tensor, TensorLike

SINGULAR = "the matrix is singular"
INDEFINITE = "the matrix is not positive definite"


def surely(condition: Callable[[], Tensor]) -> bool:
    """Tell whether a condition holds and can be read, which it cannot in a trace or under vmap."""
    try:
        return not is_tracing() and bool(condition())
    except TraceError:
        return False


def checked(
    op: str, result: Tensor, failure: str, *inputs: TensorLike, check_finite: bool = True
) -> Tensor:
    """Return a result, or raise if it is known to hold NaN."""
    if not surely(lambda: un.any(un.isnan(result))):
        return result
    if all(un.all(un.isfinite(x)) for x in inputs):
        raise np.linalg.LinAlgError(f"{op}: {failure}.{at()}")
    if check_finite:
        raise DomainError(f"{op}: expected finite numbers; got an infinity or NaN.{at()}")
    return result


def per_matrix(kernel: Callable[..., Array]) -> Callable[..., Array]:
    """Make a kernel take stacks, and give NaN where it fails. Its result is like its last input."""

    @wraps(kernel)
    def on_stacks(*stacks: Array, **attrs: Any) -> Array:
        result = np.full(stacks[-1].shape, np.nan, stacks[-1].dtype)
        for index in np.ndindex(result.shape[:-2]) if result.size else ():
            try:
                result[index] = kernel(*[x[index] for x in stacks], **attrs)
            except np.linalg.LinAlgError:
                continue
        return result

    return on_stacks


def like_last(*specs: TensorSpec, **_: Any) -> TensorSpec:
    """The shape rule of a kernel from `per_matrix`."""
    return specs[-1]


def require_finite(*arrays: Array) -> None:
    """Fail in a kernel for what LAPACK's iterations cannot take."""
    if not all(np.isfinite(x).all() for x in arrays):
        raise np.linalg.LinAlgError


def spared(g: Tensor, *gradients: Tensor | None) -> list[Tensor | None]:
    """Return the gradients, with 0 for NaN in each matrix whose cotangent `g` is all zeros."""
    with un.name_scope("edge_case"):  # or `jvp` would refuse the rule as not linear
        is_masked = un.all(un.stop_gradient(g) == 0, (-2, -1), keepdims=True)
        masks = [x is not None and is_masked & un.isnan(un.stop_gradient(x)) for x in gradients]
    pairs = zip(gradients, masks, strict=True)
    return [None if x is None else un.where(mask, 0, x) for x, mask in pairs]
