"""Putting a tensor on a device."""

from unified._interface.context import Device
from unified._interface.devices import TRACED, DeviceLike, as_device
from unified._interface.stack import active_stack
from unified._primitives.markers import TO_DEVICE
from unified._tensor.access import read
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor


def placed(op: str, x: Tensor, device: DeviceLike) -> Tensor:
    """Return `x` on a device, differentiably: that is `x` itself for None, or if it is there."""
    if device is None:
        return x
    stack = active_stack()
    wanted = as_device(op, device, stack.backend)
    if read(x, stack).device == wanted:
        return x
    return moved_copy(op, x, wanted)


def moved_copy(op: str, x: Tensor, device: DeviceLike) -> Tensor:
    """Like `placed`, but always a tensor of its own."""
    return apply_many(TO_DEVICE, x, device=str(as_device(op, device, active_stack().backend)))[0]


def kept_on(x: Tensor, device: Device) -> Tensor:
    """Return a gradient or a new value on the device of the tensor that it is for."""
    own = x._handle.device
    if own == device or TRACED in (own, device) or device not in active_stack().backend.devices():
        return x
    return apply_many(TO_DEVICE, x, device=str(device))[0]
