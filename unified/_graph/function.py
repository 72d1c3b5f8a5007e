"""Compiled functions."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Hashable, Iterable
from types import MethodType
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar, overload

import numpy as np

from unified._errors import DTypeError, TraceError
from unified._graph.capture import CapturingTrace, Traced
from unified._graph.shortcuts import MISSED, Shortcut, make_shortcut, shortcut_key
from unified._graph.signature import Call, Parameters, Static
from unified._interface.context import Handles
from unified._interface.spec import NamedSpec
from unified._interface.stack import Stack, active_stack, entered_stack
from unified._support.caching import BoundedCache
from unified._support.garbage import without_collections
from unified._support.source import at, warn_user
from unified._support.trees import Structure, flatten
from unified._tensor.tensor import Tensor, box

Params = ParamSpec("Params")
Result = TypeVar("Result")

MAX_SIGNATURES = 64
TRACES_BEFORE_WARNING = 10
_MAX_TRACES_PER_SIGNATURE = 4  # they differ in which arguments the function also closes over


class Function(Generic[Params, Result]):
    """What `function` returns. `trace_count` says how often the Python code has run."""

    def __init__(
        self, fn: Callable[Params, Result], static: str | Iterable[str], check_bounds: bool
    ) -> None:
        if not callable(fn):
            raise DTypeError(f"function: expected a function; got {fn!r}.")
        functools.update_wrapper(self, fn, updated=())
        self.trace_count = 0
        self._fn = fn
        self._label = getattr(fn, "__name__", type(fn).__name__)
        self._parameters = Parameters(fn, static)
        self._check_bounds = check_bounds
        self._traces: BoundedCache[tuple[_TracedCall, ...]] = BoundedCache(MAX_SIGNATURES)
        self._shortcuts: dict[Hashable, Shortcut] = {}
        self._last: Shortcut | None = None
        self._may_be_plain = not self._parameters.static
        self._last_described: dict[str, str] = {}
        self._tracing = threading.RLock()

    def __call__(self, /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        stack = entered_stack() or active_stack()
        result: Result
        if self._last is not None and not kwargs:
            result = self._last(args, stack)
            if result is not MISSED:
                return result
        is_usual = self._may_be_plain and not kwargs and stack.wrapper is None
        key = shortcut_key(args, stack) if is_usual and not stack.is_building else None
        shortcut = self._shortcuts.get(key)
        if shortcut is not None and (result := shortcut(args, stack)) is not MISSED:
            self._last = shortcut
            return result
        return self._call(args, kwargs, stack, key)

    def _call(self, args: Any, kwargs: Any, stack: Stack, key: Hashable) -> Result:
        call = Call(self._parameters.marked(args, kwargs), stack)
        found = self._find(call, stack)
        is_repeated = found is not None
        if found is None:
            with self._tracing:  # of threads that arrive together, one traces
                found = self._find(call, stack) or self._trace(call, stack)
        traced_call, inputs = found
        if traced_call.traced.written:
            self._warn_of_lost_updates(call, traced_call.traced.written)
        result: Result = traced_call.result(inputs, traced_call.traced.run(inputs, stack))
        if key is not None and is_repeated:
            self._add_shortcut(key, args, stack, traced_call)
        return result

    def _add_shortcut(self, key: Hashable, args: Any, stack: Stack, call: _TracedCall) -> None:
        traced = call.traced
        is_pure = not (traced.captured or traced.ties or traced.written or traced.assigned_into)
        self._may_be_plain = is_pure and call.is_plain
        if self._may_be_plain and not call.numeric_keys and traced.graph._derived.get(stack):
            if len(self._shortcuts) >= MAX_SIGNATURES:
                self._shortcuts.clear()
            self._last = self._shortcuts[key] = make_shortcut(args, stack, traced, call.structure)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # Used as a decorator, it has taken the name by which pickle would find the plain function.
        name: str = getattr(self, "__qualname__", "")
        holder: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            holder = getattr(holder, part, None)
        if holder is self:
            return name
        return Function, (self._fn, self._parameters.static, self._check_bounds)

    def __repr__(self) -> str:
        return f"<compiled function {self._label}>"

    def _find(self, call: Call, stack: Stack) -> tuple[_TracedCall, list[Tensor]] | None:
        for traced_call in self._traces.get(call.key) or ():
            inputs = traced_call.traced.inputs_for(call.tensors, stack)
            keys = traced_call.numeric_keys
            if inputs is not None and (not keys or keys == call.numeric_keys()):
                return traced_call, inputs
        return None

    def _trace(self, call: Call, stack: Stack) -> tuple[_TracedCall, list[Tensor]]:
        self._warn_of_retracing(call)
        # So that no shortcut outlives its trace, and `_traces` sees which are in use.
        self._last, self._shortcuts = None, {}
        trace = CapturingTrace(self._label, stack, check_bounds=self._check_bounds)
        try:
            traced_call = _trace_call(self._fn, call, trace)
            inputs = [*call.tensors, *trace.captured]
        finally:
            trace.close()
        others = (self._traces.get(call.key) or ())[: _MAX_TRACES_PER_SIGNATURE - 1]
        self._traces.put(call.key, (traced_call, *others))
        self.trace_count += 1
        return traced_call, inputs

    def _warn_of_lost_updates(self, call: Call, written: tuple[int, ...]) -> None:
        for leaf, position in zip(call.leaves, call.positions, strict=True):
            if isinstance(leaf, np.ndarray) and position in written:
                warn_user(
                    f"{self._label} updates in place an argument that is a NumPy array. It gets a "
                    "copy, so the array stays as it is. Pass a tensor to have it updated."
                )

    def _warn_of_retracing(self, call: Call) -> None:
        if self.trace_count + 1 not in (TRACES_BEFORE_WARNING - 1, TRACES_BEFORE_WARNING):
            return
        before, now = self._last_described, call.described(self._parameters)
        self._last_described = now
        if self.trace_count + 1 < TRACES_BEFORE_WARNING:
            return
        changes = (
            f"the argument {name} changed from {before.get(name, 'nothing')} to "
            f"{now.get(name, 'nothing')}"
            for name in {**now, **before}
            if before.get(name) != now.get(name)
        )
        cause = next(changes, "an object that it takes or closes over was replaced")
        warn_user(
            f"{self._label} has been traced {TRACES_BEFORE_WARNING} times, and each trace is slow. "
            f"This time {cause}. Pass numbers that change as tensors, keep shapes fixed, and keep "
            "state in a Variable."
        )


class _Leaf(NamedTuple):
    """Where a tensor of the result comes from."""

    is_input: bool
    position: int
    kind: type[Tensor] = Tensor
    is_slice: bool = False


class _TracedCall(NamedTuple):
    """A traced function, and how to build its result."""

    traced: Traced
    structure: Structure
    leaves: list[Any]  # a _Leaf, or what the function returned while it was traced
    numeric_keys: Hashable
    is_plain: bool  # the leaves are the outputs, as plain tensors

    def result(self, inputs: list[Tensor], outputs: Handles) -> Any:
        if self.is_plain:
            return self.structure.unflatten(map(box, outputs))
        made: list[Any] = [None] * len(outputs)
        leaves = []
        for leaf in self.leaves:
            if type(leaf) is not _Leaf:
                leaves.append(leaf.copy() if isinstance(leaf, np.ndarray) else leaf)
            elif leaf.is_input:
                leaves.append(inputs[leaf.position])
            else:
                tensor = made[leaf.position]
                if tensor is None:
                    tensor = made[leaf.position] = object.__new__(leaf.kind)
                    tensor._handle = outputs[leaf.position]
                    if leaf.is_slice:
                        tensor._is_slice = True
                leaves.append(tensor)
        return self.structure.unflatten(leaves)


@without_collections()
def _trace_call(fn: Callable[..., Any], call: Call, trace: CapturingTrace) -> _TracedCall:
    """Run `fn` on stand-ins for its tensors."""
    stand_ins = [trace.add_argument(tensor) for tensor in call.tensors]
    given = [
        leaf if position is None else stand_ins[position]
        for leaf, position in zip(call.leaves, call.positions, strict=True)
    ]
    arguments: Any = call.structure.unflatten(given)
    args, kwargs = arguments
    result = trace.stack.call(
        fn, *map(_unmarked, args), **{name: _unmarked(value) for name, value in kwargs.items()}
    )
    after, structure = flatten(arguments, ordered=True)
    if structure != call.structure or any(a is not b for a, b in zip(after, given, strict=True)):
        raise TraceError(
            f"{trace.label} changes a container that it was given, and a compiled function cannot "
            f"repeat that. Update the tensor in place, as in `state[k] += x`, or return a new "
            f"container.{at()}"
        )

    returned, structure = flatten(result, ordered=True)
    returned = [
        trace.local(leaf, trace.stack) if isinstance(leaf, Tensor) else leaf for leaf in returned
    ]
    # An input that is returned is the caller's own tensor, as it would be without compiling.
    sources = {id(x): _Leaf(True, i) for i, x in enumerate(trace.stand_ins) if not x._is_weak}
    outputs: list[NamedSpec] = []
    for leaf in returned:
        if isinstance(leaf, Tensor) and id(leaf) not in sources:
            is_slice = getattr(leaf, "_is_slice", False)
            sources[id(leaf)] = _Leaf(False, len(outputs), type(leaf), is_slice)
            outputs.append(trace.spec_of(leaf._handle))
    leaves = [sources[id(leaf)] if isinstance(leaf, Tensor) else leaf for leaf in returned]
    is_plain = all(type(x) is _Leaf and x == _Leaf(False, i) for i, x in enumerate(leaves))
    return _TracedCall(trace.finish(outputs), structure, leaves, call.numeric_keys(), is_plain)


def _unmarked(value: Any) -> Any:
    return value.value if type(value) is Static else value


@overload
def function(
    fn: Callable[Params, Result], *, static: str | Iterable[str] = (), check_bounds: bool = True
) -> Function[Params, Result]: ...
@overload
def function(
    *, static: str | Iterable[str] = (), check_bounds: bool = True
) -> Callable[[Callable[Params, Result]], Function[Params, Result]]: ...
def function(
    fn: Callable[..., Any] | None = None,
    *,
    static: str | Iterable[str] = (),
    check_bounds: bool = True,
) -> Any:
    """Trace `fn` once per signature, and run it as compiled by whichever backend is active.

    Tensors that it closes over are read at each call, and those it updates in place are written
    back. Ints, bools, strings, other objects and the arguments named in `static` are fixed per
    trace, as are Python side effects. With `check_bounds=False`, a bad index is clamped.
    """
    if fn is None:
        return functools.partial(function, static=static, check_bounds=check_bounds)
    return Function(fn, static, check_bounds)
