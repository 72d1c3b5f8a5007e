"""Calling a compiled graph on handles."""

from collections.abc import Hashable
from itertools import repeat
from typing import Any

import jax

import unified as un
from unified._support.references import holders
from unified.extend import annotation

from .._shared.types import Executable, Handles
from .devices import sharding_for
from .executable import Failure, compile_graph
from .handles import new_handle, operands


def caller(context: un.Context, graph: un.Graph) -> Executable:
    """Return the function that runs a graph, and compiles it per device and precision."""
    results = [(spec.shape, spec.dtype) for spec in graph.outputs]
    only = results[0] if len(results) == 1 else None
    donated, graph = graph._donated, graph.replace()  # the original holds `run`: no cycle
    variants: dict[Hashable, Any] = {}

    def run(*inputs: Any) -> Handles:
        if donated:
            _make_private(inputs, donated)
        arrays: list[jax.Array] = []
        place = None
        for handle in inputs:  # the usual case of `operands`, spelled out to save a call
            if handle.context is not context or handle.place is not None:
                arrays, place = operands(context, inputs)
                break
            arrays.append(handle.native)
        precision = annotation("matmul_precision")
        key = (place, precision) if precision else place
        compiled = variants.get(key)
        if compiled is None:
            compiled = variants[key] = compile_graph(graph, place, donated=donated)
        try:
            outputs = compiled(*arrays)
        except Failure as failure:
            for position, array in zip(donated[::-1], failure.outputs[::-1], strict=False):
                if inputs[position].native.is_deleted():
                    inputs[position].native = array  # the same values again
            raise failure.error from failure.error.__cause__
        if only is not None:
            return (new_handle(context, outputs[0], only, place),)
        return tuple(map(new_handle, repeat(context), outputs, results, repeat(place)))

    return run


def _make_private(inputs: tuple[Any, ...], donated: tuple[int, ...]) -> None:
    """Copy each array that is to be donated, if more than its handle holds it."""
    for position in donated:
        handle = inputs[position]
        if holders(handle, "native") > 1:
            with jax.enable_x64(True):
                sharding = sharding_for(handle.place)
                handle.native = jax.device_put(handle.native, sharding, may_alias=False)
