"""Reading the arrays of other libraries."""

import sys
from typing import Any

import numpy as np

from unified._interface.dtypes import Array


def is_torch_tensor(value: object) -> bool:
    """Tell whether `value` is a tensor of PyTorch, without importing that."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def host_view(value: Any) -> Array:
    """Return an array as NumPy's, in the same memory if its library allows that."""
    if is_torch_tensor(value) and value.dtype == sys.modules["torch"].bfloat16:
        from unified._interface.dlpack import array_from  # PyTorch has no other way out for these

        return array_from(value)
    return np.asarray(value)


def host_copy(value: Any) -> Array:
    """Like `np.array`, for PyTorch too, whose `__array__` lacks both `copy` and bfloat16."""
    if is_torch_tensor(value):
        return np.array(host_view(value))
    try:
        return np.array(value)
    except TypeError:
        if not isinstance(value, list | tuple):
            raise
        return np.array([host_copy(item) for item in value])
