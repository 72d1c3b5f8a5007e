"""Cutting a tensor into parts along an axis."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from unified._errors import ShapeError
from unified._interface.shapes import as_axis, as_int, as_size
from unified._ops.indexing import part
from unified._tensor.boxes import as_view
from unified._tensor.conversion import as_tensor
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def split(ary: TensorLike, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """Cut along `axis` into so many equal parts, or before each of some indices."""
    x = as_tensor("split", ary)
    axis = as_axis("split", axis, x.ndim)
    if isinstance(indices_or_sections, tuple | list | range) or np.ndim(indices_or_sections):
        cuts = [as_size("split", "each index", n) for n in indices_or_sections]  # type: ignore[union-attr]
    else:
        count, size = as_int("split", "the number of parts", indices_or_sections), x.shape[axis]
        if count < 1 or size // count * count != size:
            raise ShapeError(
                f"split: a size of {size} does not make {count} equal parts. Give the indices to "
                "cut at."
            )
        cuts = [index * (size // count) for index in range(1, count)]
    return [as_view(part(x, axis, *ends), x) for ends in pairwise([None, *cuts, None])]


@planned
def unstack(x: TensorLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Return the tensors that `stack` would join along `axis` to give `x`."""
    x = as_tensor("unstack", x)
    axis = as_axis("unstack", axis, x.ndim)
    return tuple([x[(*[slice(None)] * axis, index)] for index in range(x.shape[axis])])
