"""Bringing the arguments of an op into the dtype in which it runs, on their way to the gate."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.exceptions import ComplexWarning

from unified._interface.context import Handles, TensorHandle
from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.dim import Dim
from unified._interface.dtypes import DIFFERENTIABLE, DType, bool_, float32, is_half, promote_types
from unified._interface.floats import within_default
from unified._interface.stack import Stack, active_stack
from unified._primitives.elementwise import ASTYPE, NOT_EQUAL, REAL
from unified._support.source import warn_user
from unified._tensor.access import read
from unified._tensor.conversion import as_tensor, is_python_scalar, scalar
from unified._tensor.gate import apply as apply
from unified._tensor.gate import apply_many as apply_many
from unified._tensor.gate import apply_promoted, apply_to_pair
from unified._tensor.gate import copy as copy
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike, box

_NUMBERS = frozenset({int, float})


def promoted_inputs(op: Definition, stack: Stack, inputs: Sequence[Any]) -> Handles:
    """Return the handles for the inputs of an op, promoted if it is one that promotes."""
    if not op._promotes:
        return tuple([read(x, stack) for x in inputs])
    if type(inputs[0]) in _NUMBERS and _sets_dtype(op, inputs[-1]):
        return scalar(op.name, inputs[0], inputs[1]._handle.dtype, stack), read(inputs[1], stack)
    if len(inputs) == 2 and type(inputs[1]) in _NUMBERS and _sets_dtype(op, inputs[0]):
        return read(inputs[0], stack), scalar(op.name, inputs[1], inputs[0]._handle.dtype, stack)
    return tuple(_promoted_handles(op, stack, *inputs))


def apply_to_mixed(op: Definition, x: TensorLike, y: TensorLike) -> Tensor:
    """Like `apply_to_pair`, for operands that may need converting or promoting."""
    if type(x) is np.ndarray or isinstance(x, np.generic):
        return apply_to_pair(op, as_tensor(op.name, x), y)
    if type(y) is np.ndarray or isinstance(y, np.generic):
        return apply_to_pair(op, x, as_tensor(op.name, y))
    return _apply_by_name(op.name, x, y)


@planned
def _apply_by_name(name: str, x: TensorLike, y: TensorLike) -> Tensor:
    return apply_promoted(DEFINITIONS[name], x, y)


def promote(op: Definition, *values: TensorLike) -> list[Tensor]:
    """Return the arguments as inputs for `apply`, all in the dtype in which `op` runs."""
    return [box(handle) for handle in _promoted_handles(op, active_stack(), *values)]


def operand(op: str, value: TensorLike) -> TensorLike:
    """Return a Python scalar or a named size as it is, and anything else as a tensor."""
    is_kept = isinstance(value, Tensor | Dim) or is_python_scalar(value)
    return value if is_kept else as_tensor(op, value)


def promoted_dtype(*operands: TensorLike) -> DType:
    """Return the dtype that NumPy gives to a mix of tensors and Python scalars."""
    return _result_type(*map(_promotion_kind, operands))


def cast(x: Tensor, dtype: DType) -> Tensor:
    """Return `x` in `dtype`; that is `x` itself if it has it."""
    if x._handle.dtype is dtype or x._handle.dtype == dtype:
        return x
    if x._handle.dtype.kind != "c" or dtype.kind == "c":
        return apply(ASTYPE, x, dtype=dtype)
    if dtype == bool_:
        return apply(NOT_EQUAL, x, 0)
    warn_user(f"converting {x.dtype} to {dtype} discards the imaginary part.", ComplexWarning)
    return cast(apply(REAL, x), dtype)


def widened(x: Tensor) -> Tensor:
    """Return `x` in the dtype that its sums accumulate in: float32 for half precision."""
    dtype = x._handle.dtype
    return cast(x, float32) if dtype.itemsize == 2 and is_half(dtype) else x


def _sets_dtype(op: Definition, x: TensorLike) -> bool:
    """Tell whether `op` runs in the dtype of `x` for any Python number beside it, as in `2 * x`."""
    if not isinstance(x, Tensor):
        return False
    dtype = x._handle.dtype
    return dtype in DIFFERENTIABLE and op._promotion.get(dtype) is dtype


def _promoted_handles(op: Definition, stack: Stack, *values: TensorLike) -> list[TensorHandle]:
    operands = [operand(op.name, value) for value in values]
    common = _result_type(*map(_promotion_kind, operands))
    dtype = within_default(op._kernel_dtype(common), common)
    return [
        read(cast(x, dtype), stack) if isinstance(x, Tensor) else scalar(op.name, x, dtype, stack)
        for x in operands
    ]


def _promotion_kind(value: TensorLike) -> DType | str:
    """Return the dtype of a tensor, or the name of the kind of a weak scalar."""
    if isinstance(value, Tensor):
        dtype = value._handle.dtype
        return _WEAK_KINDS[dtype.kind] if value._is_weak else dtype
    if isinstance(value, float):
        return "weak float"
    if isinstance(value, complex):
        return "weak complex"
    return "weak bool" if isinstance(value, bool) else "weak int"


_WEAK_KINDS = {"i": "weak int", "f": "weak float", "c": "weak complex"}
_WEAK_EXAMPLES: dict[Any, Any] = {
    "weak bool": False,
    "weak int": 0,
    "weak float": 0.0,
    "weak complex": 0j,
}


def _result_type(*kinds: DType | str) -> DType:
    return within_default(_result_type_of(frozenset(kinds)), *kinds)


@cache
def _result_type_of(kinds: frozenset[DType | str]) -> DType:
    return promote_types(*[_WEAK_EXAMPLES.get(k, k) for k in kinds])
