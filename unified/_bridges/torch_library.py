"""Running and differentiating a function of PyTorch for one of our ops."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from importlib import import_module
from typing import Any
from warnings import catch_warnings

import numpy as np

from unified._bridges.foreign import Foreign, Library, Positions, foreign_op
from unified._bridges.torch_tensors import copied_to_torch, host_values
from unified._errors import GradientError
from unified._interface.dtypes import Array
from unified._interface.spec import TensorSpec
from unified._primitives.custom import CustomOp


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
            is_cut = all(found[i] is None for i in linear)
            _refuse_if_cut(of, [y for y in outputs if is_cut or not y.requires_grad])
        return [torch.zeros_like(arrays[i]) if found[i] is None else found[i] for i in wanted]

    def push(self, of: Foreign, arrays: Sequence[Any], tangents: Mapping[int, Any]) -> Any:
        torch = self._torch
        duals = torch.autograd.forward_ad
        if of.adjoint is None and not torch.is_grad_enabled():  # its forward mode does not nest
            with suppress(NotImplementedError), duals.dual_level():
                # The first use loads code that PyTorch itself has deprecated.
                with catch_warnings(action="ignore", category=DeprecationWarning):
                    moved = {i: duals.make_dual(arrays[i], v) for i, v in tangents.items()}
                outputs = of.run(*[moved.get(i, x) for i, x in enumerate(arrays)])
                pairs = [duals.unpack_dual(outputs[i]) for i in of.floats]
                if all(v is not None for _, v in pairs):
                    return [v for _, v in pairs]
        return None

    def ones(self, spec: TensorSpec) -> Any:
        return copied_to_torch(np.ones(spec.shape, spec.dtype))


def _as_source(x: Any) -> Any:
    """A view, so that at a higher order only the paths through this call count."""
    return x.view_as(x) if x.requires_grad else x.detach().requires_grad_()


def _refuse_if_cut(derivative: Foreign, outputs: Sequence[Any]) -> None:
    """An output of a derivative that seems not to depend on its cotangents must be all zeros."""
    if any(y.any() for y in outputs):
        raise GradientError(
            f"wrap_torch: the backward function of {derivative.label} has no derivative, which "
            "forward mode and higher orders need. Write it in PyTorch's ops, without "
            "once_differentiable, or take first derivatives in reverse mode alone."
        )


def _on_host(*arrays: Array, function: Foreign) -> tuple[Array, ...]:
    torch = import_module("torch")
    with torch.inference_mode(False), torch.no_grad():
        # In a context of its own, so that no tape or trace of ours reaches into it.
        outputs = Context().run(function.run, *map(copied_to_torch, arrays))
    return tuple(map(host_values, outputs))


PURE = foreign_op("wrap_torch", {"numpy": _on_host})
# For a function that draws random numbers, or a module that updates its buffers.
STATEFUL = foreign_op("wrap_torch_stateful", {"numpy": _on_host}, stateful=True)
