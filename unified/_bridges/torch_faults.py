"""Faults of a backward function of PyTorch that a call of its own, on copies, would not show."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from unified._bridges.foreign import Foreign
from unified._bridges.torch_tensors import copied_to_torch, host_values
from unified._bridges.wrapping import differ
from unified._interface.dtypes import DIFFERENTIABLE, Array


def hidden_fault(of: Foreign, arrays: Sequence[Array]) -> str | None:
    """Run the backward function as a larger PyTorch program would, and say what goes wrong."""
    with import_module("torch").enable_grad():
        return _hidden_fault(of, arrays)


def _hidden_fault(of: Foreign, arrays: Sequence[Array]) -> str | None:
    call = _Call(of, arrays)
    if not call.cotangents:
        return None
    given = [g.clone() for g in call.cotangents]
    expected = call.gradients(given)
    if differ(*[list(map(host_values, x)) for x in (call.cotangents, given)]):
        return "its backward function writes to the gradient that it is given, which others share"
    with suppress(RuntimeError):  # PyTorch has noticed, and refuses a second pass
        if differ(expected, call.gradients()):
            return "its backward function changes what it has saved"
    call = _Call(of, arrays)
    with suppress(Exception):  # such values may be outside its domain
        _Call(of, arrays, lambda x: x * 0.75)
    if differ(expected, call.gradients()):
        return "a later call changes its gradient, so it keeps something outside `ctx`"
    with suppress(RuntimeError):  # a function may insist on contiguous arguments
        if differ(expected, _Call(of, arrays, _strided).gradients()):
            return "its gradient is another for inputs that are not contiguous"
    try:
        is_wrong = differ(expected, _Call(of, arrays).gradients(list(map(_strided, given))))
    except RuntimeError:
        is_wrong = True
    return "its backward function fails for a gradient that is not contiguous" if is_wrong else None


class _Call:
    """One call under autograd, whose float inputs go through `change` first."""

    def __init__(
        self, of: Foreign, arrays: Sequence[Array], change: Callable[[Any], Any] = lambda x: x
    ) -> None:
        inputs = list(map(copied_to_torch, arrays))
        floats = [i for i, x in enumerate(of.inputs) if x.dtype in DIFFERENTIABLE and not x.weak]
        for i in floats:
            inputs[i] = change(inputs[i]).requires_grad_()
        pairs = [
            (y, x) for y, x in zip(of.run(*inputs), of.outputs, strict=True) if y.requires_grad
        ]
        self._sources, self._targets = [inputs[i] for i in floats], [y for y, _ in pairs]
        self.cotangents = [of.library.any_cotangent(spec) for _, spec in pairs if floats]

    def gradients(self, cotangents: Sequence[Any] = ()) -> list[Array]:
        given = cotangents or [g.clone() for g in self.cotangents]
        options = {"retain_graph": True, "materialize_grads": True}
        found = import_module("torch").autograd.grad(self._targets, self._sources, given, **options)
        return [host_values(g).copy() for g in found]


def _strided(x: Any) -> Any:
    """Return the same values, with the axes in the opposite order in memory."""
    backwards = tuple(reversed(range(x.ndim)))
    return x.permute(backwards).contiguous().permute(backwards)
