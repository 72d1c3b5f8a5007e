"""The gate that every op goes through: from tensors to handles, to the operation, and back.

Inputs that are known to fit go straight through. For all others, `dispatch.py` promotes dtypes and
checks shapes, and the op remembers the signature that it has accepted.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import unified._upward as upward
from unified._interface.context import Handles
from unified._interface.definitions import Definition
from unified._interface.direct import Memo
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.eager import HostHandle, context_of, dtype_of, shape_of
from unified._interface.stack import (
    Stack,
    active_stack,
    foreign_transforms,
    joined,
    others_are_transforming,
)
from unified._primitives.markers import IDENTITY
from unified._tensor.boxes import SCALAR, Box, box, is_plain

if TYPE_CHECKING:
    from unified._tensor.tensor import Tensor

_MAX_ACCEPTED = 256
_ABSENT: Any = object()
_NO_ATTRS: dict[str, Any] = {}

_FLOATS = DIFFERENTIABLE
_ordinary_classes: set[type] = set()


def declare_ordinary(*classes: type) -> None:
    """Name subclasses of `Tensor` whose arithmetic is that of a plain one."""
    _ordinary_classes.update(classes)


def apply(
    op: Definition, x: Any = _ABSENT, y: Any = _ABSENT, /, *more: "Tensor", **attrs: Any
) -> "Tensor":
    """Run an op that has one output.

    An elementwise op of one or two inputs takes anything like a tensor, and promotes it. Any other
    op takes tensors that have the dtypes it runs in.
    """
    if y is _ABSENT:
        if x is _ABSENT:
            return _apply(op, (), attrs)
        return _apply(op, (x,), attrs) if attrs or not op._promotes else _apply_to_one(op, x)
    if more or attrs or not op._promotes:
        return _apply(op, (x, y, *more), attrs)
    return apply_to_pair(op, x, y)


def apply_many(op: Definition, /, *inputs: "Tensor", **attrs: Any) -> "list[Tensor]":
    """Like `apply`, for an op with any number of outputs, which come in a list."""
    outputs: Any = _apply(op, inputs, attrs)
    return outputs if type(outputs) is list else [outputs]


def apply_to_pair(op: Definition, x: Any, y: Any) -> "Tensor":
    """Like `apply`, for an elementwise op of two inputs."""
    stack = active_stack()
    a, b = _host_handle(x, stack), _host_handle(y, stack)
    if a is None and b is not None:
        a = _known_number(x, b.dtype, stack)
    elif b is None and a is not None:
        b = _known_number(y, a.dtype, stack)
    if (a is None and not _needs_promoting(x, b)) or (b is None and not _needs_promoting(y, a)):
        return _apply(op, (x, y), _NO_ATTRS)
    if a is None or b is None or a.dtype is not b.dtype or not _is_ready(op, a):
        return upward.apply_to_mixed(op, x, y)
    if not _end_alike(a.shape, b.shape):
        return _apply(op, (x, y), _NO_ATTRS)
    return _result(op, stack.run_op(op.name, (a, b), _NO_ATTRS, None))


def apply_promoted(op: Definition, x: Any, y: Any) -> "Tensor":
    """Like `apply_to_pair`, with no shortcut."""
    return _apply(op, (x, y), _NO_ATTRS)


def copy(x: "Tensor") -> "Tensor":
    """Return the value of `x` with a new serial number. Gradients flow through the copy."""
    return _apply(IDENTITY, (x,), _NO_ATTRS)


def _apply_to_one(op: Definition, x: Any) -> "Tensor":
    stack = active_stack()
    a = _host_handle(x, stack)
    if a is None or not _is_ready(op, a):
        return _apply(op, (x,), _NO_ATTRS)
    return _result(op, stack.run_op(op.name, (a,), _NO_ATTRS, None))


def _apply(op: Definition, inputs: tuple[Any, ...], attrs: dict[str, Any]) -> "Tensor":
    if others_are_transforming():
        foreign = foreign_transforms([x._handle for x in inputs if isinstance(x, Box)])
        if foreign:
            return joined(foreign, partial(apply, op, *inputs, **attrs))
    stack, accepted, memo = active_stack(), op._accepted, None
    if op.output_count != 1:  # its attributes may be graphs, or a user's objects
        handles = upward.promoted_inputs(op, stack, inputs)
        op.output_types(handles, attrs)
        outputs: Any = [box(x) for x in stack.run_op(op.name, handles, attrs, None)]
        return outputs  # type: ignore[no-any-return]  # see apply_many
    handles = _own_handles(op, inputs, stack)
    if handles is not None:
        memo = accepted.get(_signature(handles, attrs))
    if memo is None:
        handles = upward.promoted_inputs(op, stack, inputs)
        signature = _signature(handles, attrs)
        memo = accepted.get(signature)
        if memo is None:
            memo = Memo(*op.output_types(handles, attrs)[0])  # slower than a small kernel
            if len(accepted) >= _MAX_ACCEPTED:
                accepted.clear()
            accepted[signature] = memo
    return _result(op, stack.run_op(op.name, handles, attrs, memo))


def own_handle(value: Any, stack: Stack) -> Any:
    """Return `read(value, stack)` for an ordinary tensor on that backend, and otherwise None."""
    is_subclass = not is_plain(value)
    if is_subclass and type(value) not in _ordinary_classes:
        return None
    tensor = value
    handle = tensor._handle
    if context_of(handle) is not stack.handle_context:
        return None
    if is_subclass and len(stack.tapes) > 0 and value._is_variable:
        for tape in stack.tapes:
            tape._note_variable(value, handle)
    return handle


def _own_handles(op: Definition, inputs: tuple[Any, ...], stack: Stack) -> Any:
    """Return the handles of inputs that need no conversion, or else None."""
    handles = [own_handle(x, stack) for x in inputs]
    for index in range(len(handles)):
        if handles[index] is None:
            other = handles[1 - index] if len(handles) == 2 and op._promotes else None
            if other is None or op._promotion.get(other.dtype) is not other.dtype:
                return None
            handles[index] = _number(inputs[index], other.dtype, stack)
            if handles[index] is None:
                return None
    return tuple(handles)


def _host_handle(value: Any, stack: Stack) -> Any:
    handle = own_handle(value, stack)
    return handle if type(handle) is HostHandle else None


def _needs_promoting(value: Any, other: Any) -> bool:
    """Tell whether a value beside a host handle is more than a new number beside floats."""
    is_number = type(value) is float or type(value) is int
    return other is not None and not (is_number and other.dtype in _FLOATS)


def _known_number(value: Any, dtype: Any, stack: Stack) -> Any:
    handle = _number(value, dtype, stack)
    return handle if type(handle) is HostHandle else None


def _number(value: Any, dtype: Any, stack: Stack) -> Any:
    """Return the handle that a Python number has had beside floats, as in `2 * x`, or None."""
    if (type(value) is float or type(value) is int) and dtype in _FLOATS:
        return stack.scalars.get((value or repr(value), dtype))
    return None


def _end_alike(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Tell whether one shape is the end of the other, so that they broadcast."""
    for index in range(1, min(len(a), len(b)) + 1):  # a generator is slow
        if a[-index] is not b[-index] and a[-index] != b[-index]:
            return False
    return True


def _is_ready(op: Definition, x: Any) -> bool:
    """Tell whether an elementwise op runs in the dtype of a handle, and on this thread's stack."""
    promotion = op._promotion
    return dict.get(promotion, x.dtype) is x.dtype and not others_are_transforming()


def _result(op: Definition, outputs: Handles) -> "Tensor":
    result = box(outputs[0])
    if not shape_of(outputs[0]) and not op.only_copies and not op.is_marker:
        result._origin = SCALAR
    return result


def _signature(handles: Handles, attrs: dict[str, Any]) -> tuple[Any, ...]:
    signature: list[Any] = []
    for handle in handles:
        signature.append(shape_of(handle))
        signature.append(dtype_of(handle))
    for value in attrs.values():
        signature.append(value)
    return tuple(signature)
