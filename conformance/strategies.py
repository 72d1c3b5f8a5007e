"""Hypothesis strategies for users' own tests."""

from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st

import unified as un
from unified._interface.dtypes import as_dtype

from . import _samples as samples
from ._dtypes import ALL
from ._programs import Program, programs

__all__ = ["Program", "programs", "tensors"]


def __dir__() -> list[str]:
    return __all__


def tensors(
    dtype: Any = None,
    shape: int | Sequence[int] | st.SearchStrategy[Any] | None = None,
    *,
    elements: st.SearchStrategy[Any] | None = None,
) -> st.SearchStrategy[un.Tensor]:
    """Return a strategy for tensors on the backend that is active when they are drawn.

    `dtype` and `shape` are values or strategies. By default they are any dtype, and a small pool of
    shapes with scalars and empty ones; the elements include infinities, NaN and the extremes.
    Your own `elements` must fit the dtype, as `floats(width=32)` does float32.
    """
    if isinstance(dtype, st.SearchStrategy):
        dtypes = dtype.map(lambda drawn: as_dtype("tensors", drawn))
    else:
        dtypes = st.sampled_from(ALL[::-1] if dtype is None else [as_dtype("tensors", dtype)])
    shapes: Any = st.sampled_from(samples.SHAPES) if shape is None else shape
    shapes = tuple(shapes) if isinstance(shapes, list) else shapes

    def arrays(drawn: Any) -> st.SearchStrategy[Any]:
        values = samples.elements(drawn) if elements is None else elements
        return samples.arrays(drawn, shapes, values)

    return dtypes.flatmap(arrays).map(un.asarray)
