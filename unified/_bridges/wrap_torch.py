"""`wrap_torch`: a function or a module of PyTorch as a function of tensors."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import Context
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from unified._bridges.foreign import Foreign
from unified._bridges.torch_library import PURE, STATEFUL, Torch
from unified._bridges.torch_tensors import copied_to_torch, dtype_of, import_torch
from unified._bridges.trees import Template, split
from unified._bridges.wrapping import (
    MAX_SIGNATURES,
    as_inputs,
    is_input,
    is_output,
    label_of,
    named_like,
    values_at_hand,
)
from unified._errors import NotFoundError, check_functions
from unified._interface.dtypes import Array, uint8
from unified._interface.spec import TensorSpec
from unified._interface.stack import active_stack
from unified._support.caching import BoundedCache
from unified._support.suggest import did_you_mean
from unified._tensor.foreign import is_torch_tensor
from unified._tensor.tensor import Tensor


def wrap_torch(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Return a PyTorch function or module as a function of trees of tensors, with its derivatives.

    A module takes a dict of parameters by their names as a further first argument, as in
    `wrapped(params, x)`. Those replace its own, and have gradients. It runs on the CPU, and runs
    again for each derivative, with the same random numbers.
    """
    torch = import_torch("wrap_torch")
    check_functions("wrap_torch", fn)
    known: BoundedCache[_Examined] = BoundedCache(MAX_SIGNATURES)
    is_module = isinstance(fn, torch.nn.Module)

    @named_like(fn)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        given: Any = _with_parameters_apart(fn, args, kwargs) if is_module else ({}, args, kwargs)
        leaves, arguments = split(given, is_input)
        plain = [x.detach() if is_torch_tensor(x) else x for x in leaves]
        tensors, specs = as_inputs(label_of(fn), plain)
        modes = [part.training for part in fn.modules()] if is_module else []  # type: ignore[attr-defined]
        key = arguments.key, *modes, *[(x.shape, x.dtype, x.weak) for x in specs]
        found = None if active_stack().trace else known.get(key)
        if found is None:
            flat = _Flat(fn, arguments, specs)
            found = known.put(key, Context().run(flat.examined, values_at_hand(tensors)))
        *outputs, _ = found.function(*tensors)
        count = len(outputs) - len(found.updated)
        for position, value in zip(found.updated, outputs[count:], strict=True):
            if isinstance(leaves[position], Tensor):
                leaves[position][...] = value
        return found.result.filled(outputs[:count])

    return wrapped


def _with_parameters_apart(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Take the parameters out of the arguments: a dict that names some, first or as `params`."""
    candidate = kwargs.get("params", args[0] if args else None)
    if not isinstance(candidate, Mapping):
        return {}, args, kwargs
    every = {"remove_duplicate": False}
    names = dict([*module.named_parameters(**every), *module.named_buffers(**every)])
    unknown = [name for name in candidate if name not in names]
    if unknown and len(unknown) == len(candidate):
        return {}, args, kwargs
    if unknown:
        raise NotFoundError(
            f"wrap_torch: {label_of(module)} has no parameter or buffer called {unknown[0]!r}."
            f"{did_you_mean(str(unknown[0]), names)}"
        )
    others = {name: x for name, x in kwargs.items() if name != "params"}
    return dict(candidate), args if "params" in kwargs else args[1:], others


class _Examined(NamedTuple):
    """The outputs of `function` are the result, the `updated` inputs, and the generator's state."""

    function: Foreign
    result: Template
    updated: list[int]


class _Flat:
    """The user's function on a list of PyTorch's tensors."""

    def __init__(self, fn: Any, arguments: Template, specs: list[TensorSpec]) -> None:
        self._fn, self._arguments, self._specs = fn, arguments, specs
        self._torch = import_module("torch")
        self._updated: list[int] = []

    def examined(self, values: Sequence[Array] | None) -> _Examined:
        """Call it once, with no lasting effect, to see what it returns and what it changes."""
        torch, label = self._torch, label_of(self._fn)
        with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng(devices=[]):
            state, own = torch.get_rng_state(), self._buffers()
            before = list(map(copied_to_torch, values or map(_example, self._specs)))
            buffers, after = self._copied_buffers(), [x.clone() for x in before]
            outputs, result = self._called(buffers, after)
            is_pure = all(map(_is_same, own.values(), buffers.values()))
            is_pure = is_pure and torch.equal(state, torch.get_rng_state())
        # Batch normalisation does not count its updates, and others may leave these values alone.
        pairs = enumerate(zip(before, after, strict=True))
        self._updated = [i for i, (x, y) in pairs if y._version or not _is_same(x, y)]
        outputs += [after[i] for i in self._updated]
        specs = [TensorSpec(tuple(y.shape), dtype_of(label, y)) for y in outputs]
        generator, library = TensorSpec(tuple(state.shape), uint8), Torch(PURE)
        first = library if is_pure else Torch(STATEFUL)
        function = Foreign(first, label, self._run, self._specs, [*specs, generator])
        function.replay = Foreign(library, label, self._replay, [*self._specs, generator], specs)
        return _Examined(function, result, self._updated)

    def _run(self, *arrays: Any) -> list[Any]:
        """Return the outputs, and the generator's state before them: zeros if it went unused."""
        state = self._torch.get_rng_state()
        outputs = self._outputs({}, arrays)
        return [*outputs, state * (not self._torch.equal(state, self._torch.get_rng_state()))]

    def _replay(self, *arrays: Any) -> list[Any]:
        *inputs, state = arrays
        is_random = bool(state.any())
        with self._torch.random.fork_rng(devices=[], enabled=is_random):
            if is_random:
                self._torch.set_rng_state(state)
            # Autograd refuses an update in place of a tensor whose gradient is asked for.
            inputs = [x.clone() if x.requires_grad else x for x in inputs]
            return self._outputs(self._copied_buffers(), inputs)

    def _outputs(self, buffers: dict[str, Any], arrays: Sequence[Any]) -> list[Any]:
        return [*self._called(buffers, arrays)[0], *[arrays[i] for i in self._updated]]

    def _called(self, buffers: dict[str, Any], arrays: Sequence[Any]) -> tuple[list[Any], Template]:
        torch, pairs = self._torch, zip(arrays, self._specs, strict=True)
        given = [x.item() if spec.weak and not x.requires_grad else x for x, spec in pairs]
        parameters, args, kwargs = self._arguments.filled(given)
        if parameters or buffers:
            result = torch.func.functional_call(self._fn, buffers | parameters, args, kwargs)
        else:
            result = self._fn(*args, **kwargs)
        leaves, template = split(result, is_output)
        return [x if is_torch_tensor(x) else copied_to_torch(x) for x in leaves], template

    def _buffers(self) -> dict[str, Any]:
        is_module = isinstance(self._fn, self._torch.nn.Module)
        return dict(self._fn.named_buffers()) if is_module else {}

    def _copied_buffers(self) -> dict[str, Any]:
        return {name: x.clone() for name, x in self._buffers().items()}


def _example(spec: TensorSpec) -> Array:
    """Return an input that most functions accept: probabilities, a regular matrix, or index 0."""
    if spec.dtype.kind in "biu":
        return np.full(spec.shape, spec.dtype.kind == "b", spec.dtype)
    values = np.full(spec.shape, 0.25)
    if len(spec.shape) > 1:
        values += np.eye(*spec.shape[-2:]) / 2
    return values.astype(spec.dtype)


def _is_same(x: Any, y: Any) -> bool:
    return x.shape == y.shape and bool(((x == y) | (x.isnan() & y.isnan())).all())
