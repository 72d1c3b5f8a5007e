"""The gate that every op goes through: it promotes dtypes, checks shapes, and runs the op."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from numpy.exceptions import ComplexWarning

from unified._interface.context import TensorHandle
from unified._interface.definitions import Definition
from unified._interface.dim import Dim
from unified._interface.dtypes import DIFFERENTIABLE, DType, bool_, float32, is_half, promote_types
from unified._interface.stack import (
    Stack,
    active_stack,
    entered_stack,
    foreign_transforms,
    joined,
    own_transforms,
    running_transforms,
)
from unified._primitives.elementwise import ASTYPE, NOT_EQUAL, REAL
from unified._primitives.markers import IDENTITY
from unified._support.source import warn_user
from unified._tensor.access import read
from unified._tensor.conversion import as_tensor, is_python_scalar, scalar
from unified._tensor.idioms import SCALAR
from unified._tensor.tensor import Tensor, TensorLike, box

_new = object.__new__
_NUMBERS = frozenset({int, float})
_MAX_REMEMBERED = 256
_ABSENT: Any = object()


def apply(
    op: Definition, x: Any = _ABSENT, y: Any = _ABSENT, /, *more: Tensor, **attrs: Any
) -> Tensor:
    """Run an op that has one output.

    An elementwise op of one or two inputs takes anything like a tensor, and promotes it. Any other
    op takes tensors that have the dtypes it runs in.
    """
    stack = entered_stack() or active_stack()
    if running_transforms and len(running_transforms) > len(own_transforms()):
        handles = [z._handle for z in (x, y, *more) if isinstance(z, Tensor)]
        if foreign := foreign_transforms(handles):
            return joined(foreign, partial(apply, op, x, y, *more, **attrs))
    operation = stack.operations.get(op.name) or stack.operation(op.name)
    result = _new(Tensor)
    outputs = None
    # Fast paths: one or two plain tensors on this backend, with shapes and dtypes known to fit.
    if type(x) is Tensor and (a := x._handle).context is stack.handle_context:
        dtype = a.dtype
        is_ready = op._promotes and op._promotion.get(dtype) is dtype
        if y is _ABSENT:
            if is_ready and a.shape:
                (result._handle,) = operation.execute(a)
                return result
            if is_ready or (op._accepted and (a.shape, dtype, *attrs.values()) in op._accepted):
                outputs = operation.execute(a, **attrs)
        elif type(y) is Tensor and (b := y._handle).context is a.context:
            if (is_ready and b.dtype is dtype and a.shape == b.shape) or (
                not more and not attrs and (a.shape, dtype, b.shape, b.dtype) in op._accepted
            ):
                outputs = operation.execute(a, b)
        elif is_ready and type(y) in _NUMBERS and dtype in DIFFERENTIABLE:
            outputs = operation.execute(a, scalar(op.name, y, dtype, stack))
    if outputs is None:
        inputs = (x, y, *more) if y is not _ABSENT else () if x is _ABSENT else (x,)
        outputs = operation.execute(*_checked_handles(op, stack, inputs, attrs), **attrs)
        if op.output_count != 1:
            return list(map(box, outputs))  # type: ignore[return-value]  # see apply_many
    result._handle = handle = outputs[0]
    result._origin = None if handle.shape or op.only_copies or op.is_marker else SCALAR
    return result


def apply_pair(op: Definition, x: Tensor, y: Any) -> Tensor:
    """Like `apply`, for an elementwise op. Python calls a function of fixed arity much quicker."""
    stack = entered_stack() or active_stack()
    if type(x) is Tensor is type(y) and (
        not running_transforms or len(running_transforms) <= len(own_transforms())
    ):
        a, b = x._handle, y._handle
        is_ready = op._promotion.get(a.dtype) is a.dtype is b.dtype and a.shape == b.shape
        if is_ready and a.shape and a.context is b.context is stack.handle_context:
            operation = stack.operations.get(op.name) or stack.operation(op.name)
            result = _new(Tensor)
            (result._handle,) = operation.execute(a, b)
            return result
    return apply(op, x, y)


def apply_many(op: Definition, /, *inputs: Tensor, **attrs: Any) -> list[Tensor]:
    """Like `apply`, for an op with any number of outputs, which come in a list."""
    outputs: Any = apply(op, *inputs, **attrs)
    return outputs if type(outputs) is list else [outputs]


def _checked_handles(
    op: Definition, stack: Stack, inputs: Sequence[Tensor], attrs: Mapping[str, Any]
) -> list[TensorHandle]:
    """Return the handles of some inputs, promoted, once the op's shape rule has accepted them."""
    if not op._promotes:
        handles = [read(x, stack) for x in inputs]
    elif type(inputs[0]) in _NUMBERS and _sets_dtype(op, inputs[-1]):
        return [scalar(op.name, inputs[0], inputs[1]._handle.dtype, stack), read(inputs[1], stack)]
    elif len(inputs) == 2 and type(inputs[1]) in _NUMBERS and _sets_dtype(op, inputs[0]):
        return [read(inputs[0], stack), scalar(op.name, inputs[1], inputs[0]._handle.dtype, stack)]
    else:
        handles = _promoted_handles(op, stack, *inputs)
    if op.output_count != 1:  # its attributes may be graphs, or a user's objects
        op.output_types(handles, attrs)
        return handles
    signature: list[Any] = []
    for handle in handles:
        signature += (handle.shape, handle.dtype)
    if (key := (*signature, *attrs.values())) not in op._accepted:
        op.output_types(handles, attrs)  # which takes longer than a small kernel
        _remember(op._accepted, key)
    return handles


def _remember(accepted: set[Hashable], key: Hashable) -> None:
    if len(accepted) >= _MAX_REMEMBERED:
        accepted.clear()
    accepted.add(key)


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


def copy(x: Tensor) -> Tensor:
    """Return the value of `x` with a new serial number. Gradients flow through the copy."""
    return apply(IDENTITY, x)


def _sets_dtype(op: Definition, x: TensorLike) -> bool:
    """Tell whether `op` runs in the dtype of `x` for any Python number beside it, as in `2 * x`."""
    if not isinstance(x, Tensor):
        return False
    dtype = x._handle.dtype
    return dtype in DIFFERENTIABLE and op._promotion.get(dtype) is dtype


def _promoted_handles(op: Definition, stack: Stack, *values: TensorLike) -> list[TensorHandle]:
    operands = [operand(op.name, value) for value in values]
    dtype = op._kernel_dtype(_result_type(*map(_promotion_kind, operands)))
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
    return _result_type_of(frozenset(kinds))


@cache
def _result_type_of(kinds: frozenset[DType | str]) -> DType:
    return promote_types(*[_WEAK_EXAMPLES.get(k, k) for k in kinds])
