"""Naming devices, and deciding on which one an op runs."""

from collections.abc import Sequence
from typing import TypeAlias

from unified._errors import ArgumentError, NotFoundError
from unified._interface.context import Context, Device, Handles, TensorHandle

DeviceLike: TypeAlias = Device | str | None

# The device of a traced value. It stands for whichever device the function will run on.
TRACED = Device("traced", 0)


def as_device(op: str, device: DeviceLike, backend: Context) -> Device:
    """Return the device of `backend` that a user names. A trace takes any, until it is run."""
    if isinstance(device, str):
        kind, colon, index = device.partition(":")
        if not kind or (colon and not (index.isascii() and index.isdecimal() and len(index) < 9)):
            raise NotFoundError(f"{op}: expected a device such as 'cpu:1'; got {device!r:.60}.")
        device = Device(kind, int(index or 0))
    if not isinstance(device, Device):
        raise ArgumentError(
            f"{op}: expected a Device, or a name such as 'cpu:1'; got {device!r:.60}."
        )
    if not backend._is_trace and device != TRACED and device not in backend.devices():
        raise NotFoundError(
            f"{op}: the {backend.name!r} backend has no device {device}. It has "
            f"{', '.join(map(str, backend.devices()))}."
        )
    return device


def moved(backend: Context, handles: Sequence[TensorHandle], device: Device) -> Handles:
    """Return the handles on `device`: as they are, if they are there."""
    return tuple([x if x.device == device else backend.transfer(x, device) for x in handles])


def shared_device(backend: Context, inputs: Sequence[TensorHandle]) -> Device:
    """Return where an op runs: on the first device among its inputs that is not the default one."""
    default = backend.devices()[0]
    return next((x.device for x in inputs if x.device != default), default)


def beside(backend: Context, inputs: Sequence[TensorHandle], outputs: Handles) -> Handles:
    """Return the results of an op that ran on the host, on the device of its inputs."""
    if len(backend.devices()) == 1:
        return outputs
    return moved(backend, outputs, shared_device(backend, inputs))
