"""Running sums and products along an axis, and differences."""

from typing import Any

from unified._errors import ShapeError
from unified._interface.definitions import Definition
from unified._interface.dtypes import bool_, int64
from unified._interface.shapes import as_axis, as_int, resized
from unified._ops.creation import full
from unified._ops.indexing import part
from unified._ops.manipulation import broadcast_to, concat, reshape
from unified._ops.reductions import accumulator_dtype
from unified._primitives.reductions import CUMULATIVE_PROD, CUMULATIVE_SUM
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, copy, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def cumulative_sum(
    x: TensorLike, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tensor:
    """Return the running sums, in the dtype that `sum` gives; a vector needs no `axis`."""
    return _running(CUMULATIVE_SUM, x, axis, dtype, 0 if include_initial else None)


@planned
def cumulative_prod(
    x: TensorLike, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tensor:
    """Return the running products, whose gradients are right also at zeros."""
    return _running(CUMULATIVE_PROD, x, axis, dtype, 1 if include_initial else None)


@planned
def diff(
    x: TensorLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: TensorLike = None,
    append: TensorLike = None,
) -> Tensor:
    """Return the differences of neighbours, `n` times over; for bools, where they differ."""
    x, n = as_tensor("diff", x), as_int("diff", "n", n)
    if n < 0:
        raise ShapeError(f"diff: expected an order of 0 or more; got {n}.")
    axis = as_axis("diff", axis, x.ndim)
    if not n:
        return copy(x)
    if prepend is not None or append is not None:
        parts = [as_tensor("diff", end) for end in (prepend, x, append) if end is not None]
        shapes = [p.shape for p in parts if p.ndim]
        if len({(len(shape), resized(shape, axis, 1)) for shape in shapes}) > 1:
            raise ShapeError(
                f"diff: what is added may differ only along axis {axis}; got {shapes}."
            )
        x = concat(
            [p if p.ndim else broadcast_to(p, resized(x.shape, axis, 1)) for p in parts], axis
        )
    for _ in range(min(n, x.shape[axis] + 1) if type(x.shape[axis]) is int else n):
        later, earlier = part(x, axis, 1, None), part(x, axis, None, -1)
        x = later != earlier if x.dtype == bool_ else later - earlier
    return as_tensor("diff", x)


def _running(
    op: Definition, x: TensorLike, axis: int | None, dtype: Any, initial: int | None
) -> Tensor:
    x = as_tensor(op.name, x)
    if axis is None and x.ndim > 1:
        raise ShapeError(f"{op.name}: expected an axis for the shape {x.shape}; got None.")
    x = x if x.ndim else reshape(x, (1,))
    axis = as_axis(op.name, 0 if axis is None else axis, x.ndim)
    dtype = accumulator_dtype(op.name, x, dtype)
    terms = cast(cast(x, bool_), int64) if dtype == bool_ else widened(cast(x, dtype))
    result = cast(apply(op, terms, axis=axis), dtype)
    if initial is None:
        return result
    return concat([full(resized(x.shape, axis, 1), initial, dtype), result], axis)
