"""Names for types."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

from unified import Dim, TensorHandle

Array: TypeAlias = np.ndarray[Any, Any]
DType: TypeAlias = np.dtype[Any]
Size: TypeAlias = int | Dim
Shape: TypeAlias = tuple[Any, ...]  # of sizes
Result: TypeAlias = tuple[Shape, DType]
Handles: TypeAlias = tuple[TensorHandle, ...]
Executable: TypeAlias = Callable[..., Handles]
# Called as kernel(*arrays, **attrs). It returns an array or a scalar, or a tuple of those.
Kernel: TypeAlias = Callable[..., Any]


class Shaped(Protocol):
    """Anything with a shape and a dtype: a spec, a handle or an array."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> DType: ...
