"""Converting the arguments of a factorisation, and rounding its results back."""

from unified._interface.dtypes import DType, is_half
from unified._interface.floats import inexact_dtype
from unified._primitives.linalg import check_matrices
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import cast, widened
from unified._tensor.tensor import Tensor, TensorLike


def as_floats(op: str, x: TensorLike) -> tuple[Tensor, DType]:
    """Return `x` in the dtype to compute in, and the dtype that results belong in."""
    x = as_tensor(op, x)
    dtype = inexact_dtype(x.dtype)
    return widened(cast(x, dtype)), dtype


def as_matrices(op: str, x: TensorLike, *, square: bool = False) -> tuple[Tensor, DType]:
    """Like `as_floats`, for a stack of matrices."""
    x, dtype = as_floats(op, x)
    check_matrices(op, x.shape, square=square)
    return x, dtype


def narrowed(result: Tensor, dtype: DType) -> Tensor:
    """Round a result to `dtype`, if that is one of half precision."""
    return cast(result, dtype) if is_half(dtype) else result
