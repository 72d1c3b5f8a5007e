"""`as_torch`: a function of tensors as one of PyTorch's tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from functools import cache, partial
from importlib import import_module
from typing import Any

from unified._autodiff.forward import jvp
from unified._autodiff.runs import Run
from unified._batching.vmap import vmap
from unified._bridges.torch_tensors import exportable, given_to_torch, import_torch
from unified._bridges.trees import Template, split
from unified._bridges.wrapping import differ, is_data, label_of, named_like
from unified._errors import GradientError, check_functions
from unified._graph.tracing import Flat
from unified._interface.dtypes import float32
from unified._interface.eager import HostHandle
from unified._interface.floats import chosen_floats
from unified._interface.ownership import is_sole_holder
from unified._ops.creation import from_dlpack
from unified._tensor.access import present_handle
from unified._tensor.conversion import as_tensor
from unified._tensor.foreign import is_torch_tensor
from unified._tensor.tensor import Tensor, box

Positions = Sequence[int]


def as_torch(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of tensors as a function of trees of PyTorch's, with our derivatives.

    It runs on the active backend, under autograd and `torch.func`, and runs again for a higher
    order. The default float is PyTorch's, unless an argument has 64-bit floats.
    """
    torch = import_torch("as_torch")
    check_functions("as_torch", fn)

    @named_like(fn)
    def for_torch(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return torch.compiler.disable(for_torch)(*args, **kwargs)
        inputs, arguments = split((args, kwargs), is_torch_tensor)
        is_recording = torch.is_grad_enabled()
        results: list[Template] = []

        def flat(tensors: Sequence[Tensor]) -> list[Tensor]:
            args, kwargs = arguments.filled(tensors)
            # So that PyTorch refuses to hand over a parameter that the function closes over.
            with torch.set_grad_enabled(is_recording):
                leaves, result = split(fn(*args, **kwargs), is_data)
                results.append(result)
                return [as_tensor(label_of(fn), leaf) for leaf in leaves]

        context, dtypes = copy_context(), {torch.get_default_dtype(), *[x.dtype for x in inputs]}
        if not chosen_floats.get() and dtypes.isdisjoint({torch.float64, torch.complex128}):
            context.run(chosen_floats.set, (float32,))
        outputs = _Step(flat, context)(*inputs)
        return results[0].filled(outputs)

    return for_torch


class _Step:
    """One node of PyTorch's graph: our function, or one of its derivatives.

    `quick` gives the same results from what an earlier step has recorded, and has no derivative.
    """

    def __init__(self, fn: Flat, context: Any, quick: Any = None) -> None:
        self.fn, self._context, self._quick = fn, context, quick
        self._wanted: Positions = ()
        self.run: Run | None = None  # until PyTorch has saved it
        self.holder: Callable[[], Any] = lambda: None

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        if import_module("torch").is_grad_enabled():
            self._wanted = [i for i, x in enumerate(inputs) if x.requires_grad]
        outputs: tuple[Any, ...] = _autograd_function().apply(self, *inputs)
        return outputs

    def forward(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        # The backward pass may run outside the `with` blocks of the call, or on another thread.
        outputs = self._context.copy().run(self._forward, inputs)
        device = next((x.device for x in inputs if x.device.type != "cpu"), "cpu")
        return tuple([x.to(device) for x in outputs])

    def _forward(self, inputs: Sequence[Any]) -> list[Any]:
        if self._quick is not None and not self._wanted:
            outputs = self._quick(inputs)
        else:
            # Copies, since PyTorch's optimisers write to memory that a variable of ours may keep.
            tensors = [from_dlpack(exportable(x).clone()) for x in inputs]
            outputs = self._recorded(tensors) if self._wanted else self.fn(tensors)
            del tensors
            if self._quick is not None:
                _check_repeated(self._quick(inputs), outputs)
        outputs = [box(present_handle(x)) for x in outputs]
        return list(map(_handed_over, outputs))

    def _recorded(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        self.run = _run(self.fn, tensors, self._wanted)
        outputs: Sequence[Tensor] = self.run.take_results()[0]
        return outputs

    def backward(self, wanted: Positions, given: Positions) -> _Step:
        """Return the step from the inputs and the cotangents of some outputs to some gradients."""

        def pulled(run: Run, cotangents: Sequence[Tensor]) -> list[Tensor]:
            pairs = [(run.targets[i], g) for i, g in zip(given, cotangents, strict=True)]
            return run.gradients(pairs, keep=True)

        def anew(tensors: Sequence[Tensor]) -> list[Tensor]:
            return pulled(_run(self.fn, tensors[: -len(given)], wanted), tensors[-len(given) :])

        def quick(inputs: Sequence[Any]) -> list[Tensor]:
            return pulled(holder.run, [from_dlpack(exportable(g)) for g in inputs[-len(given) :]])

        holder: Any = self.holder() if wanted == self._wanted else None
        return _Step(anew, self._context, None if holder is None else quick)

    def tangent(self, moving: Positions) -> _Step:
        """Return the step from the inputs and the tangents of some to those of the outputs."""

        def pushed(tensors: Sequence[Tensor]) -> list[Tensor]:
            primals, tangents = tensors[: -len(moving)], tensors[-len(moving) :]
            moved = partial(_with_others, self.fn, primals, moving)
            return list(jvp(moved, [primals[i] for i in moving], tangents)[1])

        return _Step(pushed, self._context)

    def mapped(self, axes: Sequence[int | None]) -> _Step:
        """Return the step for a batch."""
        return _Step(
            lambda xs: vmap(lambda *lanes: self.fn(lanes), tuple(axes))(*xs), self._context
        )


def _check_repeated(first: Sequence[Tensor], again: Sequence[Tensor]) -> None:
    before, now = ([present_handle(x).numpy() for x in xs] for xs in (first, again))
    if differ(before, now, at_any_scale=True):
        raise GradientError(
            "as_torch: a higher order calls the function again, and its gradient is another "
            "now. Pass what changes between calls, such as a random key, as an argument."
        )


def _run(fn: Flat, tensors: Sequence[Tensor], wanted: Positions) -> Run:
    return Run("as_torch", lambda *given: fn(given), tensors, {}, wanted, has_aux=False)


def _with_others(fn: Flat, tensors: Sequence[Tensor], moving: Positions, *moved: Tensor) -> Any:
    given = dict(zip(moving, moved, strict=True))
    return fn([given.get(i, x) for i, x in enumerate(tensors)])


def _handed_over(tensor: Tensor) -> Any:
    """Return a result as PyTorch's: in the same memory, if nothing of ours can still see that."""
    is_own = isinstance(tensor._handle, HostHandle) and is_sole_holder(tensor, "_handle")
    if is_own and is_sole_holder(tensor._handle, "native"):
        array = tensor._handle.native
        if array.shape and array.flags.owndata and array.flags.writeable:
            return given_to_torch(array)
    return import_module("torch").from_dlpack(tensor)


@cache
def _autograd_function() -> Any:
    torch = import_module("torch")

    class Unified(torch.autograd.Function):  # type: ignore[name-defined, misc]
        @staticmethod
        def forward(step: _Step, *inputs: Any) -> tuple[Any, ...]:
            return step.forward(inputs)

        @staticmethod
        def setup_context(ctx: Any, arguments: Sequence[Any], outputs: Sequence[Any]) -> None:
            step, *inputs = arguments
            # Our recording hangs on a saved tensor, so that PyTorch frees it along with its own.
            holder = torch.empty(0)
            if step.run is not None:
                holder.run, step.run, step.holder = step.run, None, weakref.ref(holder)
            ctx.step, ctx.is_float = (
                step,
                [y.is_floating_point() or y.is_complex() for y in outputs],
            )
            ctx.save_for_backward(holder, *inputs)
            ctx.save_for_forward(*inputs)
            ctx.set_materialize_grads(False)

        @staticmethod
        def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
            _, *inputs = ctx.saved_tensors
            wanted = [i for i, is_needed in enumerate(ctx.needs_input_grad[1:]) if is_needed]
            given = _present(cotangents)
            found = (
                ctx.step.backward(wanted, list(given))(*inputs, *given.values()) if given else ()
            )
            gradients = {i: g.to(inputs[i].device) for i, g in zip(wanted, found, strict=False)}
            return None, *map(gradients.get, range(len(inputs)))

        @staticmethod
        def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
            given = _present(tangents)
            found = ctx.step.tangent(list(given))(*ctx.saved_tensors, *given.values())
            return tuple([v if flag else None for v, flag in zip(found, ctx.is_float, strict=True)])

        @staticmethod
        def vmap(info: Any, axes: Sequence[int | None], step: _Step, *inputs: Any) -> Any:
            outputs = step.mapped(axes[1:])(*inputs)
            return outputs, (0,) * len(outputs)

    return Unified


def _present(tensors: Sequence[Any]) -> Mapping[int, Any]:
    return {position: x for position, x in enumerate(tensors) if x is not None}
