"""Running and differentiating a function of PyTorch for one of our ops."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from importlib import import_module
from math import prod
from typing import Any, TypeVar
from warnings import catch_warnings

import numpy as np

from unified._bridges.foreign import Foreign, Library, Positions, foreign_op
from unified._bridges.torch_faults import hidden_fault
from unified._bridges.torch_tensors import copied_to_torch, host_values
from unified._errors import GradientError
from unified._interface.dtypes import Array
from unified._interface.spec import TensorSpec
from unified._primitives.custom import CustomOp
from unified._support.locks import ProcessLock

Result = TypeVar("Result")
Pairs = Sequence[tuple[Any, Any]]

_running = ProcessLock()


class Torch(Library):
    """By `torch.autograd`, which unlike `torch.func` takes any `autograd.Function`."""

    name = "PyTorch"

    def __init__(self, op: CustomOp) -> None:
        self.op, self._torch = op, import_module("torch")

    def pull(
        self, of: Foreign, arrays: Sequence[Any], wanted: Positions, cotangents: Mapping[int, Any]
    ) -> Sequence[Any]:
        torch, is_nested = self._torch, self._torch.is_grad_enabled()
        linear = range(of.primal_count, len(arrays))
        with torch.enable_grad():
            sources = {i: _as_source(arrays[i]) for i in (*wanted, *linear)}
            outputs = of.run(*[sources.get(i, x) for i, x in enumerate(arrays)])
            followed = [i for i in cotangents if outputs[i].requires_grad]
            found = dict.fromkeys(sources)
            if followed:
                targets, seeds = [outputs[i] for i in followed], [cotangents[i] for i in followed]
                options = {"allow_unused": True, "create_graph": is_nested}
                gradients = torch.autograd.grad(targets, list(sources.values()), seeds, **options)
                found.update(zip(sources, gradients, strict=True))
        if linear:
            seen = [(arrays[i], found[i]) for i in linear if found[i] is not None]
            _check_transpose(of, [(outputs[i], g) for i, g in cotangents.items()], seen, arrays)
        return [torch.zeros_like(arrays[i]) if found[i] is None else found[i] for i in wanted]

    def push(
        self, of: Foreign, arrays: Sequence[Any], tangents: Mapping[int, Any], wanted: Positions
    ) -> Any:
        torch = self._torch
        duals = torch.autograd.forward_ad
        if of.adjoint is None and not torch.is_grad_enabled():
            # It raises if an op has no forward mode, or if the caller is in forward mode already.
            with suppress(RuntimeError), duals.dual_level():
                # The first use loads code that PyTorch itself has deprecated.
                with catch_warnings(action="ignore", category=DeprecationWarning):
                    moved = {i: duals.make_dual(arrays[i], v) for i, v in tangents.items()}
                outputs = of.run(*[moved.get(i, x) for i, x in enumerate(arrays)])
                found = [duals.unpack_dual(outputs[i]).tangent for i in wanted]
                if all(v is not None for v in found):
                    return found
        return None

    def any_cotangent(self, spec: TensorSpec) -> Any:
        # Irregular values, so that `_check_transpose` has something to compare.
        values = np.cos(np.arange(prod(spec.shape))).reshape(spec.shape) / 8
        return copied_to_torch(np.asarray(values).astype(spec.dtype))

    def hidden_fault(
        self, of: Foreign, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> str | None:
        return alone(hidden_fault, of.replay, [*inputs, outputs[-1]]) if of.replay else None


def _as_source(x: Any) -> Any:
    """A view, so that at a higher order only the paths through this call count."""
    return x.view_as(x) if x.requires_grad else x.detach().requires_grad_()


def _check_transpose(
    derivative: Foreign, results: Pairs, transposed: Pairs, arrays: Sequence[Any]
) -> None:
    """Refuse a backward function of which autograd has seen only a part, or none.

    Such a function `B` is linear in its cotangents `g`, so `<B g, v>` must equal `<g, B' v>`.
    """
    torch = import_module("torch")
    with torch.no_grad():
        left, right = ([(x.conj() * y).real.double() for x, y in z] for z in (results, transposed))
        gap = abs(sum(x.sum() for x in left) - sum(x.sum() for x in right))
        size = sum(x.abs().sum() for x in (*left, *right))
        # Where the derivative is 0, both sides are rounding errors.
        floor = _norm(arrays[derivative.primal_count :]) * _norm([v for _, v in results])
        eps = max(torch.finfo(x.dtype).eps for x, _ in results)
        if gap > eps ** (1 / 3) * size + 100 * eps * floor:
            raise GradientError(
                f"wrap_torch: the backward function of {derivative.label} has no derivative, which "
                "forward mode and higher orders need. Write it in PyTorch's ops, linear in its "
                "gradients and without once_differentiable; or ask for gradients alone."
            )


def _norm(arrays: Sequence[Any]) -> Any:
    return sum(x.abs().double().square().sum() for x in arrays) ** 0.5


def _on_host(*arrays: Array, function: Foreign) -> tuple[Array, ...]:
    return tuple(map(host_values, alone(function.run, *map(copied_to_torch, arrays))))


def alone(fn: Callable[..., Result], *args: Any) -> Result:
    """Call PyTorch code outside its autograd, and outside our tapes and traces.

    One call runs at a time, since a call sets a module's parameters and the random generator.
    """
    torch = import_module("torch")
    with _running(), torch.inference_mode(False), torch.no_grad():
        return Context().run(fn, *args)


PURE = foreign_op("wrap_torch", {"numpy": _on_host})
# For a function that draws random numbers, or a module that updates its buffers.
STATEFUL = foreign_op("wrap_torch_stateful", {"numpy": _on_host}, stateful=True)
