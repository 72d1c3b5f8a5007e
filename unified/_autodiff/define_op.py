"""Ops that users define from kernels."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from unified._autodiff.registry import Rule, gradient_registry
from unified._errors import AlreadyExistsError, ArgumentError
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import CONSTANT
from unified._primitives.custom import CustomOp
from unified._support.trees import tree_leaves, tree_map
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor, TensorLike


def define_op(
    name: str,
    kernels: Mapping[str, Callable[..., Any]],
    gradient: Rule | None = None,
    infer: Callable[..., Any] | None = None,
    replace: bool = False,
    *,
    stateful: bool = False,
) -> Callable[..., Any]:
    """Define an op, and return the function that runs it: inputs by position, attributes by name.

    A kernel takes and returns its backend's own arrays, and the "numpy" one serves every backend.
    Unless the op is `stateful`, a compiler may merge, drop or reorder its calls. `infer` maps the
    inputs' specs and the attributes to a `TensorSpec`, or to a tuple; by default, the first's.
    """
    _check_definition(name, kernels, gradient, infer)
    exists = name in DEFINITIONS
    if name == CONSTANT or (exists and not isinstance(DEFINITIONS[name], CustomOp)):
        raise AlreadyExistsError(f"define_op: {name!r} is a built-in op. Pick another name.")
    if exists and not replace:
        raise AlreadyExistsError(
            f"define_op: there is an op called {name!r} already. Pass replace=True to redefine it."
        )
    if gradient is not None:
        gradient_registry.register(name, gradient, replace)
    elif exists:
        gradient_registry._set(name, None)
    CustomOp(name, kernels, infer, bool(stateful))

    def run(*inputs: TensorLike, **attrs: Any) -> Any:
        op = DEFINITIONS[name]
        assert isinstance(op, CustomOp)
        tensors = [as_tensor(name, value) for value in inputs]
        attrs = {key: _attribute(name, key, value) for key, value in attrs.items()}
        outputs = apply_many(op, *tensors, **attrs)
        if len(outputs) > 1 or isinstance(op._declared(tensors, attrs), tuple | list):
            return tuple(outputs)
        return outputs[0]

    run.__name__ = run.__qualname__ = name
    return run


def _attribute(op: str, key: str, value: Any) -> Any:
    """Return an attribute that later changes by the caller cannot reach."""
    if any(isinstance(leaf, Tensor) for leaf in tree_leaves(value)):
        raise ArgumentError(
            f"{op}: the keyword {key!r} is an attribute, which cannot hold a tensor. "
            "Pass tensors by position."
        )
    return tree_map(lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf, value)


def _check_definition(name: Any, kernels: Any, gradient: Any, infer: Any) -> None:
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"define_op: expected a name as a string; got {name!r}.")
    if not (isinstance(kernels, Mapping) and kernels and all(map(callable, kernels.values()))):
        raise ArgumentError(
            f"define_op: expected kernels by the name of their backend, as in {{'numpy': fn}}; "
            f"got {kernels!r}."
        )
    for what, value in (("gradient", gradient), ("infer", infer)):
        if value is not None and not callable(value):
            raise ArgumentError(f"define_op: expected a function or None as {what}; got {value!r}.")
