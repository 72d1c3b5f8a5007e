"""Choosing the device for the ops of a block."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from unified._interface.context import (
    Context,
    Device,
    Handles,
    Operation,
    OperationFrom,
    TensorHandle,
)
from unified._interface.devices import TRACED, as_device, moved
from unified._interface.dtypes import bool_
from unified._interface.graph import Graph
from unified._interface.spec import ValueSpec
from unified._interface.stack import Stack, active_stack
from unified._primitives.markers import ASSIGN, TO_DEVICE
from unified._runtime.blocks import Block, Underlay

_ANCHOR = ValueSpec((), bool_, "/anchor")


class device(Block):
    """Make tensors and run ops on one device of the active backend, in a `with` block.

    It takes a `Device`, or a name such as "cpu:1". Inputs from other devices are copied.
    """

    __module__ = "unified"

    def __init__(self, name: Device | str) -> None:
        self._name = name

    def __enter__(self) -> Device:
        super().__enter__()
        return as_device("device", self._name, active_stack().backend)

    def _stack(self, outer: Stack) -> Stack:
        return outer.over(
            _Placing(as_device("device", self._name, outer.backend)), without=_Placing
        )


class _Placing(Underlay):
    name = "device"

    def __init__(self, device: Device) -> None:
        super().__init__()
        self._device = device

    def _device_on(self, backend: Context) -> Device | None:
        """Return the block's device, or None under a nested `backend()` that lacks it."""
        is_there = backend._is_trace or self._device in backend.devices()
        return self._device if is_there and self._device != TRACED else None

    def _operation_over(self, below: Stack, name: str) -> Operation:
        operation = below.operation(name)
        if self._device_on(below.backend) is None or name in (TO_DEVICE.name, ASSIGN.name):
            return operation
        return OperationFrom(name, partial(_run_on, self._device, below, operation))

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        backend, device = layer.backend, self._device_on(layer.backend)
        if device is None:
            return layer.below.run_graph(graph, inputs)
        if not inputs:  # a graph runs where its inputs are, so it gets one
            graph = graph.cached("anchored", partial(graph.replace, inputs=[_ANCHOR]))
            inputs = [layer.constant(np.zeros((), _ANCHOR.dtype))]
        return layer.below.run_graph(graph, moved(backend, inputs, device))


def _run_on(
    device: Device, below: Stack, operation: Operation, inputs: Handles, attrs: dict[str, Any]
) -> Handles:
    if not below.is_building:
        inputs = moved(below.backend, inputs, device)
    move = below.operation(TO_DEVICE.name).execute
    outputs = operation.execute(*inputs, **attrs)
    return tuple([x if x.device == device else move(x, device=str(device))[0] for x in outputs])
