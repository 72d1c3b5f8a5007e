"""Running one op at a time, each as an executable of its own."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import numpy as np

import unified as un
from unified.extend import (
    CustomOp,
    Definition,
    Node,
    ValueSpec,
    annotation,
    attrs_key,
    fallback_operation,
    get_definition,
    user_source,
)

from .._shared.types import Handles, Result, Shaped
from .compiling import THOROUGH, compile_function, eager_options
from .devices import Place, sharding_for
from .emitter import CONTROL_FLOW
from .executable import Failure, compile_graph
from .handles import MIN_DONATED_BYTES, is_donatable, new_handle, operands
from .kernels.layout import slice_from, spans, update_slice_from

if TYPE_CHECKING:
    from .context import JaxContext

Compiled = tuple[Callable[..., Sequence[jax.Array]], Sequence[Result]]


class JaxOperation(un.Operation):
    """Runs an executable, compiling it on the first use of each set of shapes and attributes."""

    __slots__ = ("name", "_context")

    def __init__(self, context: JaxContext, name: str) -> None:
        self.name = name
        self._context = context

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        context = self._context
        definition = get_definition(self.name)
        donated = _donated(inputs) if definition.updates_first else ()
        arrays, place = operands(context, inputs)
        key = _signature(definition, inputs, attrs, place)
        key = (key, donated) if donated else key
        found = context.executables.get(key)
        if found is None:
            if _runs_in_python(definition, attrs):
                return fallback_operation(context, self.name).execute(*inputs, **attrs)
            handles = None if place else self._without_compiling(key, inputs, arrays, attrs)
            if handles is not None:
                return handles
            found = context.executables.put(key, self._compile(inputs, attrs, place, donated))
        compiled, results = found
        try:
            outputs = compiled(*arrays)
        except Failure as failure:
            raise failure.error from failure.error.__cause__
        if len(results) == 1:
            return (new_handle(context, outputs[0], results[0], place),)
        return tuple(map(new_handle, repeat(context), outputs, results, repeat(place)))

    def _without_compiling(
        self,
        key: Hashable,
        inputs: Sequence[Shaped],
        arrays: Sequence[jax.Array],
        attrs: Mapping[str, Any],
    ) -> Handles | None:
        context, definition = self._context, get_definition(self.name)
        if not context.new_shapes.serves(definition):
            return None
        (result,) = definition.output_types(inputs, attrs)
        array = context.new_shapes.run(key, definition, arrays, attrs, result, self._executable)
        return None if array is None else (new_handle(context, array, result, None),)

    def _executable(
        self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]
    ) -> Callable[..., Sequence[jax.Array]]:
        key, cache = (
            _signature(get_definition(self.name), inputs, attrs, None),
            self._context.executables,
        )
        return (cache.get(key) or cache.put(key, self._compile(inputs, attrs, None)))[0]

    def _compile(
        self,
        inputs: Sequence[Shaped],
        attrs: Mapping[str, Any],
        place: Place,
        donated: tuple[int, ...] = (),
    ) -> Compiled:
        results = get_definition(self.name).output_types(inputs, attrs)
        specs = tuple(ValueSpec(x.shape, x.dtype, f"x{i}") for i, x in enumerate(inputs))
        outputs = tuple(ValueSpec(*result, f"y{i}") for i, result in enumerate(results))
        node = Node(self.name, self.name, specs, outputs, attrs, user_source())
        graph = un.Graph(self.name, specs, [node], outputs)
        options = THOROUGH if self.name in CONTROL_FLOW else eager_options(specs + outputs, place)
        return compile_graph(graph, place, options, donated), results


def _donated(inputs: Sequence[un.TensorHandle]) -> tuple[int, ...]:
    """Return the inputs of an update that XLA is to write over: the first, or none."""
    x = inputs[0]
    is_free = is_donatable(x) and not any(x is other for other in inputs[1:])
    return (0,) if is_free and x.native.nbytes >= MIN_DONATED_BYTES else ()


def _runs_in_python(op: Definition, attrs: Mapping[str, Any]) -> bool:
    if op.runs_subgraphs:
        return any(x.has_effects for x in attrs.values() if type(x) is un.Graph)
    return type(op) is CustomOp and (op.has_effects or "jax" not in op.kernels)


def _signature(
    op: Definition, inputs: Sequence[Shaped], attrs: Mapping[str, Any], place: Place
) -> Hashable:
    key = [op, attrs_key(attrs) if attrs else None, place, annotation("matmul_precision")]
    for x in inputs:
        key += (x.shape, x.dtype)
    return tuple(key)


class WindowOperation(JaxOperation):
    """Passes the start of a window as an operand, so that `x[i]` does not compile for each `i`."""

    __slots__ = ()

    KERNELS: ClassVar[dict[str, Any]] = {"slice": slice_from, "update_slice": update_slice_from}

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        context = self._context
        (result,) = get_definition(self.name).output_types(inputs, attrs)
        span, step = spans(attrs["start"], attrs["stop"]), attrs["step"]
        start = np.array(attrs["start"], np.uint32)  # the widest that JAX passes on unchanged
        donated = _donated(inputs) if len(inputs) > 1 else ()
        arrays, place = operands(context, inputs)
        key = (self.name, span, step, inputs[0].shape, inputs[0].dtype, place, donated)
        found = context.executables.get(key)
        if found is None:
            handles = None if place else self._without_compiling(key, inputs, arrays, attrs)
            if handles is not None:
                return handles
            kernel = partial(self.KERNELS[self.name], span=span, step=step)
            compiled = compile_function(
                lambda *xs: (kernel(*xs),),
                [*inputs, start],
                eager_options(inputs, place),
                sharding_for(place),
                donated,
            )
            found = context.executables.put(key, (compiled, [result]))
        return (new_handle(context, found[0](*arrays, start)[0], result, place),)
