"""Closure conversion for the backward function of a custom gradient.

That function may close over tracers, and runs after their trace has ended. So the node takes those
tensors as further inputs, its saved values. While the function runs, the tensors point at the
values that those inputs have in that run.
"""

import gc
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NoReturn, TypeAlias

from unified._errors import GradientError
from unified._graph.trace import Trace
from unified._interface.context import Context, TensorHandle
from unified._interface.definitions import Definition
from unified._interface.graph import Graph
from unified._interface.stack import Stack, active_stack
from unified._interface.wrapper import WrapperContext
from unified._support.source import at, is_ours, user_source
from unified._tensor.dispatch import copy
from unified._tensor.tensor import Tensor

# From the cotangent of each output to the gradient of each argument, or None for none.
BackwardFunction: TypeAlias = Callable[..., Sequence[Tensor | None]]
Binder: TypeAlias = Callable[[Sequence[Tensor], Sequence[Tensor]], BackwardFunction]


class Closure:
    """A Python backward function, as the attribute of a node.

    Called with the last `saved` inputs of the node and with its outputs, it gives the function.
    """

    def __init__(self, label: str, saved: int, bind: Binder) -> None:
        self.saved = saved
        self._label, self._bind = label, bind
        self._source = user_source() if active_stack().is_building else None

    def __call__(self, saved: Sequence[Tensor], outputs: Sequence[Tensor]) -> BackwardFunction:
        return self._bind(saved, outputs)

    def refuse(self, act: str) -> NoReturn:
        """Raise for an attempt to save or pickle a graph that holds this function."""
        raise GradientError(
            f"{act}: the custom gradient of {self._label} cannot be saved, since its backward "
            "function cannot be traced. Write that in ops, with no reading of values and no update "
            f"of a tensor from outside.{at(self._source)}"
        )

    def __reduce__(self) -> NoReturn:
        self.refuse("pickle")


def saved_count(attrs: Mapping[str, Any]) -> int:
    """Return how many of the last inputs of a custom gradient's node are saved for `backward`."""
    backward = attrs["backward"]
    if type(backward) is Graph:
        return len(backward.inputs) - 2 * int(attrs["count"])
    return 0 if backward is None else int(backward.saved)


def converted(
    label: str, fn: BackwardFunction, results: Mapping[int, int]
) -> tuple[Closure, list[Tensor]]:
    """Return a function as a `Closure`, and the tensors that its node must save.

    If `fn` closes over a result of the forward function, that tensor is bound to the node's output
    and not saved. `results` maps the id of each such tensor to the position of its output.
    """
    builder = active_stack().builder
    found = list(filter(_is_symbolic, _tensors_in(fn))) if builder and builder.is_open else []
    saved = [x for x in found if id(x) not in results]
    returned = [x for x in found if id(x) in results]
    positions = [results[id(x)] for x in returned]
    originals = [*[x._handle for x in saved], *[None] * len(returned)]
    lock = builder.closure_lock if builder and found else threading.RLock()

    def bind(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> BackwardFunction:
        values = [*inputs, *[outputs[position] for position in positions]]
        bindings = list(zip([*saved, *returned], originals, values, strict=True))
        return partial(_call_bound, fn, bindings, lock) if bindings else fn

    return Closure(label, len(saved), bind), saved


def _call_bound(
    fn: BackwardFunction,
    bindings: Sequence[tuple[Tensor, TensorHandle | None, Tensor]],
    lock: AbstractContextManager[Any],
    *cotangents: Tensor,
) -> list[Tensor | None]:
    """Call a function while the tensors that it closes over point at the values of this run."""
    with lock:
        before = [(tensor, tensor._handle) for tensor, _, _ in bindings]
        handles = [copy(value)._handle for _, _, value in bindings]
        try:
            for (tensor, original, _), handle in zip(bindings, handles, strict=True):
                # Leave alone a tensor that was updated after the call: that value was not saved.
                now = tensor._handle
                if original is None or now is original or now.context is not original.context:
                    tensor._handle = handle
            return [None if g is None else copy(g) for g in fn(*cotangents)]
        finally:
            for tensor, handle in before:
                tensor._handle = handle


def _is_symbolic(tensor: Tensor) -> bool:
    """Tell whether a tensor is a tracer, or a lane of a `vmap`, whose call is still running."""
    context = tensor._handle.context
    return isinstance(context, Trace | WrapperContext) and getattr(context, "is_open", False)


# The search skips these. They hold no tensor that a backward function reads, or only converted
# ones.
_OPAQUE = (ModuleType, FrameType, Context, Stack, Graph, Definition, Closure, TensorHandle)


def _tensors_in(root: object) -> Iterator[Tensor]:
    """Yield the tensors that an object refers to, directly or through other objects."""
    seen, waiting = {id(root): root}, [root]
    while waiting:
        item = waiting.pop()
        if isinstance(item, Tensor) and hasattr(item, "_handle"):
            yield item
        for other in _referents(item):
            if gc.is_tracked(other) and id(other) not in seen and not isinstance(other, _OPAQUE):
                seen[id(other)] = other
                waiting.append(other)


def _referents(item: object) -> list[Any]:
    if isinstance(item, type):
        return [x for x in vars(item).values() if not callable(x)] * (not is_ours(item))
    if not isinstance(item, FunctionType):
        return gc.get_referents(item)
    names = set() if is_ours(item) else _global_names(item.__code__)
    named = [item.__globals__[name] for name in sorted(names & item.__globals__.keys())]
    attributes = [vars(x).get(n) for x in named if type(x) is ModuleType for n in sorted(names)]
    own = [item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item)]
    return [*own, *named, *[x for x in attributes if not callable(x)]]


def _global_names(code: CodeType) -> set[str]:
    inner = [_global_names(x) for x in code.co_consts if isinstance(x, CodeType)]
    return set(code.co_names).union(*inner)
