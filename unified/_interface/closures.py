"""The Python backward function of a custom gradient, as the attribute of a node.

It may close over tracers, and it runs after their trace has ended. So a replay binds it to the
values that it computes in place of those tracers.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, NamedTuple

from unified._interface.context import Context, TensorHandle


class Binding(NamedTuple):
    """What the values of a trace are, by name, for one call of a backward function."""

    values: Mapping[str, TensorHandle]
    stand_ins: dict[int, Any]  # by the id of a tensor that was read: it, and its stand-in


bindings: ContextVar[Mapping[Context | None, Binding]]
bindings = ContextVar("unified.bindings", default=MappingProxyType({}))


class Closure:
    """A function from cotangents to gradients, and the trace that its node is in, if any."""

    def __init__(self, fn: Callable[..., Any], trace: Context | None) -> None:
        self._fn, self._trace = fn, trace

    def __call__(self, *cotangents: Any) -> Any:
        return self._fn(*cotangents)

    def bound(self, values: Mapping[str, TensorHandle], trace: Context | None) -> Closure:
        """Return the function for a replay, which has these values and runs in `trace`."""

        def call(*cotangents: Any) -> Any:
            token = bindings.set({**bindings.get(), self._trace: Binding(values, {})})
            try:
                return self._fn(*cotangents)
            finally:
                bindings.reset(token)

        return Closure(call, trace)
