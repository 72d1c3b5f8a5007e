"""`un.function`: finding the trace that fits a call, or making one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

import numpy as np

from unified._errors import check_functions
from unified._graph.function_plan import FunctionPlan, plan_call
from unified._graph.recent_calls import RecentCalls
from unified._graph.signature import Call, Parameters
from unified._interface.stack import Stack
from unified._printable import printable
from unified._support.caching import BoundedCache
from unified._support.locks import ProcessLock
from unified._support.pickling import name_for_pickle
from unified._support.source import warn_user
from unified._tensor.tensor import Tensor

Params = ParamSpec("Params")
Result = TypeVar("Result")

MAX_SIGNATURES = 64
TRACES_BEFORE_WARNING = 10
_MAX_TRACES_PER_SIGNATURE = 4  # they differ in which arguments the function also closes over
_MAX_RECENT = 8


class Function(RecentCalls, Generic[Params, Result]):
    """What `function` returns. `trace_count` says how often the Python code has run."""

    def __init__(
        self, fn: Callable[Params, Result], static: str | Iterable[str], check_bounds: bool
    ) -> None:
        check_functions("function", fn)
        functools.update_wrapper(self, fn, updated=())
        self.trace_count = 0
        self._fn = fn
        self._label = getattr(fn, "__name__", type(fn).__name__)
        self._parameters = Parameters(fn, static)
        self._check_bounds = check_bounds
        self._plans: BoundedCache[tuple[FunctionPlan, ...]] = BoundedCache(MAX_SIGNATURES)
        self._recent = ()
        self._mark_static = self._parameters.marked if self._parameters.static else None
        self._last_described: dict[str, str] = {}
        self._tracing = ProcessLock()

    if TYPE_CHECKING:

        def __call__(self, /, *args: Params.args, **kwargs: Params.kwargs) -> Result: ...

    def _call_by_plan(self, args: tuple[Any, ...], kwargs: dict[str, Any], stack: Stack) -> Any:
        call = Call((args, kwargs), stack)
        found = self._find(call, stack)
        is_repeated = found is not None
        if found is None:
            with self._tracing():  # of threads that arrive together, one traces
                found = self._find(call, stack) or self._trace(call)
        plan, inputs = found
        plan.check_attributes(call.leaves)
        if plan.written:
            self._warn_of_lost_updates(call, plan.written)
        result = plan.result.built(inputs, plan.run(inputs, stack))
        if is_repeated and (quick := plan.quick_call(call, stack)) and quick not in self._recent:
            self._recent = (quick, *self._recent[: _MAX_RECENT - 1])
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        arguments = self._fn, self._parameters.static, self._check_bounds
        return name_for_pickle(self) or (Function, arguments)

    def __repr__(self) -> str:
        return f"<compiled function {printable(self._label)}>"

    def _find(self, call: Call, stack: Stack) -> tuple[FunctionPlan, list[Tensor]] | None:
        for plan in self._plans.get(call.key) or ():
            inputs, keys = plan.inputs_for(call.tensors, stack), plan.numeric_keys
            if inputs is not None and (not keys or keys == call.numeric_keys()):
                return plan, inputs
        return None

    def _trace(self, call: Call) -> tuple[FunctionPlan, list[Tensor]]:
        self._warn_of_retracing(call)
        # No quick call may outlive its plan, and `_plans` must see what is in use.
        self._recent = ()
        plan, inputs = plan_call(self._label, self._fn, call, self._check_bounds)
        others = (self._plans.get(call.key) or ())[: _MAX_TRACES_PER_SIGNATURE - 1]
        self._plans.put(call.key, (plan, *others))
        self.trace_count += 1
        return plan, inputs

    def _warn_of_lost_updates(self, call: Call, written: list[int]) -> None:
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
