"""Calling a compiled graph on handles."""

from collections.abc import Hashable
from functools import partial
from itertools import repeat
from math import prod
from typing import Any

import unified as un
from unified.extend import annotation, may_consume

from .._shared.types import Executable, Handles
from .devices import default_place, device_at, on_device
from .executable import Failure, compile_graph
from .floats import NumberPassing
from .handles import MIN_DONATED_BYTES, HostNumber, is_donatable, new_handle, operands
from .memory import within_memory
from .usual_calls import Usual, with_usual_case


def caller(context: un.Context, graph: un.Graph) -> Executable:
    """Return the function that runs a graph, and compiles it per device and precision."""
    results = [(spec.shape, spec.dtype) for spec in graph.outputs]
    updated = [graph.inputs[position] for position in graph.updates]
    is_large = sum(prod(x.shape) * x.dtype.itemsize for x in updated) >= MIN_DONATED_BYTES
    updates = graph.updates if is_large else ()
    graph = graph.replace()  # the original holds `run`: no cycle
    variants: dict[Hashable, Any] = {}
    usual, numbers = Usual(), NumberPassing()

    def run(*inputs: Any) -> Handles:
        donated: tuple[int, ...] = ()
        if updates and any(may_consume(inputs[position]) for position in updates):
            donated, inputs = updates, _with_private_arrays(inputs, updates)
        arrays: list[Any] = []
        floats: list[int] = []
        place = default_place()
        for handle in inputs:  # the usual case of `operands`, spelled out to save a call
            if handle.context is not context or handle.place is not None or place is not None:
                (arrays, place), floats = operands(context, inputs), []
                break
            if type(handle) is HostNumber and handle.is_new:
                handle.is_new = False
                floats.append(len(arrays))
                arrays.append(handle.value.item())
            else:
                arrays.append(handle.native)
        precision = annotation("matmul_precision")
        key = (place, precision, donated) if precision or donated else place
        compiled = variants.get(key)
        if compiled is None:
            compiled = variants[key] = compile_graph(graph, place, donated=donated)
            if key is None:
                usual.take(compiled)
        try:
            outputs = numbers.call(compiled, arrays, floats) if floats else compiled(*arrays)
        except Failure as failure:
            for position, array in zip(donated[::-1], failure.outputs[::-1], strict=False):
                if inputs[position].native.is_deleted():
                    inputs[position].native = array  # the same values again
            raise failure.error from failure.error.__cause__
        return tuple(map(new_handle, repeat(context), outputs, results, repeat(place)))

    return run if updates else with_usual_case(run, context, graph, usual)


def _with_private_arrays(inputs: tuple[Any, ...], donated: tuple[int, ...]) -> tuple[Any, ...]:
    """Copy each input that is to be donated but is still in use."""
    private = list(inputs)
    for position in donated:
        if not is_donatable(x := inputs[position]):
            copy = partial(on_device, x.native, x.place, copy=True)
            array = within_memory(device_at(x.place), x.native.nbytes, copy)
            private[position] = new_handle(x.context, array, (x.shape, x.dtype), x.place)
    return tuple(private)
