"""`wrap_torch`: a function or a module of PyTorch as a function of tensors."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from unified._bridges.foreign import Foreign
from unified._bridges.torch_library import PURE, STATEFUL, Torch, alone
from unified._bridges.torch_state import CallState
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
from unified._errors import NotFoundError, ShapeError, check_functions
from unified._interface.dtypes import Array
from unified._interface.floats import default_real
from unified._interface.spec import TensorSpec, describe
from unified._interface.stack import active_stack
from unified._support.caching import BoundedCache
from unified._support.suggest import did_you_mean
from unified._tensor.foreign import is_torch_tensor
from unified._tensor.tensor import Tensor

_MADE_UP = (
    "wrap_torch called the function on made-up values, since a trace or a vmap has none: floats "
    "between 0 and 1, and the integer 0. If it cannot take those, call it eagerly first."
)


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
        key = arguments.key, default_real(), *modes, *[(x.shape, x.dtype, x.weak) for x in specs]
        found = known.get(key)
        if found is None or active_stack().trace:  # a trace must know of effects as they are now
            flat = _Flat(fn, arguments, specs)
            try:
                found = known.put(key, alone(flat.examined, values_at_hand(tensors)))
            except Exception:
                if found is None:  # else it has refused only the made-up values
                    raise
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
    # A tied parameter has several names. Those that are left out go with the one that is given.
    by_identity = {id(names[name]): x for name, x in candidate.items()}
    tied = {name: by_identity[id(x)] for name, x in names.items() if id(x) in by_identity}
    others = {name: x for name, x in kwargs.items() if name != "params"}
    return tied | dict(candidate), args if "params" in kwargs else args[1:], others


class _Examined(NamedTuple):
    """The outputs of `function` are the result, the `updated` inputs, and a `CallState`."""

    function: Foreign
    result: Template
    updated: list[int]


class _Flat:
    """The user's function on a list of PyTorch's tensors."""

    def __init__(self, fn: Any, arguments: Template, specs: list[TensorSpec]) -> None:
        self._fn, self._arguments, self._specs = fn, arguments, specs
        self._torch, self._label, self._float = import_module("torch"), label_of(fn), default_real()
        self._state = CallState(self._label, fn)
        self._updated: list[int] = []
        self._returned: list[TensorSpec] = []

    def examined(self, values: Sequence[Array] | None) -> _Examined:
        """Call it once, with no lasting effect, to see what it returns and what it changes."""
        torch, state = self._torch, self._state
        before = list(map(copied_to_torch, values or map(_example, self._specs)))
        generator, buffers = torch.get_rng_state(), state.copied_buffers()
        after = [x.clone() for x in before]
        try:
            outputs, result = self._called(buffers, after)
            is_random = not torch.equal(generator, torch.get_rng_state())
        except Exception as error:
            if values is None:
                error.add_note(_MADE_UP)
            raise
        finally:
            torch.set_rng_state(generator)
        # Batch normalisation does not count its updates, and others may leave these values alone.
        pairs = enumerate(zip(before, after, strict=True))
        self._updated = [i for i, (x, y) in pairs if _is_updated(x, y)]
        state.updated = [k for k, x in state.copied_buffers().items() if _is_updated(x, buffers[k])]
        self._returned = self._specs_of([*outputs, *[after[i] for i in self._updated]])
        (snapshot,), label = self._specs_of([state.snapshot()]), self._label
        library = Torch(STATEFUL if is_random or state.updated else PURE)
        function = Foreign(library, label, self._run, self._specs, [*self._returned, snapshot])
        inputs = [*self._specs, snapshot]
        function.replay = Foreign(Torch(PURE), label, self._replay, inputs, self._returned)
        return _Examined(function, result, self._updated)

    def _run(self, *arrays: Any) -> list[Any]:
        snapshot = self._state.snapshot()
        outputs = self._outputs({}, arrays)
        if (found := self._specs_of(outputs)) != self._returned:
            now, first = (", ".join(map(describe, x)) for x in (found, self._returned))
            raise ShapeError(
                f"wrap_torch: {self._label} returned {now}, and before that {first} for arguments "
                "like these. Shapes and dtypes must not depend on values: use a mask."
            )
        return [*outputs, self._state.without_unused(snapshot)]

    def _replay(self, *arrays: Any) -> list[Any]:
        *inputs, snapshot = arrays
        with self._state.restored(snapshot) as buffers:
            # Autograd refuses an update in place of a tensor whose gradient is asked for.
            return self._outputs(buffers, [x.clone() if x.requires_grad else x for x in inputs])

    def _outputs(self, buffers: dict[str, Any], arrays: Sequence[Any]) -> list[Any]:
        return [*self._called(buffers, arrays)[0], *[arrays[i] for i in self._updated]]

    def _called(self, buffers: dict[str, Any], arrays: Sequence[Any]) -> tuple[list[Any], Template]:
        pairs = zip(arrays, self._specs, strict=True)
        given = [x.item() if spec.weak and not x.requires_grad else x for x, spec in pairs]
        parameters, args, kwargs = self._arguments.filled(given)
        if values := buffers | parameters:
            call = self._torch.func.functional_call
            result = call(self._fn, values, args, kwargs, tie_weights=False)
            buffers.update((name, values[name]) for name in buffers.keys() - parameters.keys())
        else:
            result = self._fn(*args, **kwargs)
        leaves, template = split(result, is_output)
        return list(map(self._as_output, leaves)), template

    def _as_output(self, leaf: Any) -> Any:
        if is_torch_tensor(leaf):
            return leaf
        return copied_to_torch(np.asarray(leaf, self._float if type(leaf) is float else None))

    def _specs_of(self, outputs: Sequence[Any]) -> list[TensorSpec]:
        return [TensorSpec(tuple(y.shape), dtype_of(self._label, y)) for y in outputs]


def _example(spec: TensorSpec) -> Array:
    """Return an input that most functions accept: probabilities, a regular matrix, or index 0."""
    if spec.dtype.kind in "biu":
        return np.full(spec.shape, spec.dtype.kind == "b", spec.dtype)
    values = np.full(spec.shape, 0.25)
    if len(spec.shape) > 1:
        values += np.eye(*spec.shape[-2:]) / 2
    return values.astype(spec.dtype)


def _is_updated(old: Any, new: Any) -> bool:
    is_same = old.shape == new.shape and ((old == new) | (old.isnan() & new.isnan())).all()
    return bool(new._version or not is_same)
