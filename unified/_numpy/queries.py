"""Questions about shape and dtype alone, which also traced and followed tensors can answer."""

import math
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import DType
from unified._interface.shapes import Shape, as_axes
from unified._numpy.table import implements
from unified._ops.reductions import Axis
from unified._tensor.tensor import Tensor


@implements(np.shape)
def shape(a: Tensor) -> Shape:
    return a.shape


@implements(np.ndim)
def ndim(a: Tensor) -> int:
    return a.ndim


@implements(np.size)
def size(a: Tensor, axis: Axis = None) -> int:
    count: int = math.prod([a.shape[index] for index in as_axes("size", axis, a.ndim)])
    return count


@implements(np.iscomplexobj)
def iscomplexobj(x: Tensor) -> bool:
    return x.dtype.kind == "c"


@implements(np.isrealobj)
def isrealobj(x: Tensor) -> bool:
    return x.dtype.kind != "c"


@implements(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> DType:
    return un.result_type(*arrays_and_dtypes)


@implements(np.can_cast)
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(_blank(from_), to, casting)


@implements(np.common_type)
def common_type(*arrays: Any) -> Any:
    return np.common_type(*map(_blank, arrays))


@implements(np.diag_indices_from)
def diag_indices_from(arr: Tensor) -> Any:
    return np.diag_indices_from(_blank(arr))


@implements(np.tril_indices_from)
def tril_indices_from(arr: Tensor, k: int = 0) -> Any:
    return np.tril_indices_from(_blank(arr), k)


@implements(np.triu_indices_from)
def triu_indices_from(arr: Tensor, k: int = 0) -> Any:
    return np.triu_indices_from(_blank(arr), k)


@implements(np.einsum_path)
def einsum_path(*operands: Any, **options: Any) -> Any:
    return np.einsum_path(*map(_blank, operands), **options)


def _blank(x: Any) -> Any:
    """Return, for a tensor, an array of its shape and dtype that takes no memory."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape) if isinstance(x, Tensor) else x
