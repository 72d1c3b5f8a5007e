"""The function that `wrap_numpy` was given, run on plain NumPy arrays as a reference."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from types import MethodType, ModuleType
from typing import Any

import numpy as np

import unified as un
from unified._graph.function import Function
from unified._interface.dtypes import Array
from unified._support.trees import flatten, leaf_paths
from unified._tensor.conversion import is_array, is_python_scalar
from unified._tensor.idioms import is_scalar

from ._problem import Outputs, Problem, numbers_in, values_of
from ._variables import pointed_at


class NotPlain(Exception):
    """The original met tensors, and used them as only `wrap_numpy` can. It is no reference then."""


def original_of(fn: Any) -> partial[Any] | None:
    """Return the NumPy function in `fn`, with what is bound to it, or None if none is wrapped."""
    wrapping = sys.modules.get("unified._wrap_numpy.wrapping")  # unloaded, it has wrapped nothing
    if wrapping is None:
        return None
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}
    is_wrapped = False
    while True:
        if isinstance(fn, wrapping.Wrapped):
            fn, is_wrapped = fn.original, True
        elif isinstance(fn, Function):
            fn = fn._fn
        elif isinstance(fn, MethodType):
            args, fn = (fn.__self__, *args), fn.__func__
        elif isinstance(fn, partial):
            args, kwargs, fn = (*fn.args, *args), fn.keywords | kwargs, fn.func
        elif isinstance(call := type(fn).__call__, wrapping.Wrapped | Function):
            fn, args = call, (fn, *args)
        else:
            return partial(fn, *args, **kwargs) if is_wrapped else None


class TwoWays:
    """One call of a wrapped function, to be made on tensors, and of its original on arrays.

    The outputs are the results and the final values of the arrays among the arguments. Scalars stay
    scalars, since a tensor without axes would be an array, which `+=` changes under all its names.
    """

    def __init__(
        self,
        op: str,
        fn: Callable[..., Any],
        original: partial[Any],
        args: Sequence[Any],
        variables: Sequence[un.Variable],
        has_aux: bool,
    ) -> None:
        self._variables, self._has_aux = variables, has_aux
        leaves, self._structure = flatten(tuple(args), ordered=True)
        paths = list(leaf_paths(self._structure))
        ours = [x.numpy()[()] if _is_scalar_tensor(x) else x for x in leaves]
        self._places = [i for i, x in enumerate(ours) if _is_updatable(x)]
        self.problem = Problem(
            lambda *tensors: un.tree_map(un.asarray, self._call(fn, ours, tensors)),
            tuple([values_of(op, ours[place]) for place in self._places]),
            tuple([f"args{paths[place]}" for place in self._places]),
        )
        self._copies = [x if _is_updatable(x) else _plain_copy(x) for x in ours]
        bound, keywords = un.tree_map(_plain_copy, (original.args, original.keywords))
        self._original = partial(original.func, *bound, **keywords)

    def run_original(self, like: dict[str, Array]) -> dict[str, Array]:
        """Return the outputs of the original. A Python number takes the dtype that `like` has."""
        arrays = [np.array(x, order="C") for x in self.problem.arrays]
        # Any other warning has been given by the wrapped function.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                outputs = self._call(self._original, self._copies, arrays)
            except un.UnifiedError as error:
                raise NotPlain(_gist(error)) from error
        for warning in caught:
            if issubclass(warning.category, un.MeaningWarning):
                raise NotPlain(_gist(warning.message))
        return {name: _as_array(x, like.get(name)) for name, x in outputs.items()}

    def _call(self, fn: Callable[..., Any], leaves: list[Any], arrays: Sequence[Any]) -> Outputs:
        given = dict(zip(self._places, arrays, strict=True))
        with pointed_at(zip(self._variables, self._variables, strict=True)):
            result = fn(*self._structure.unflatten([given.get(i, x) for i, x in enumerate(leaves)]))
            outputs = numbers_in("result", result[0] if self._has_aux else result)
        names = [f"final value of {name}" for name in self.problem.names]
        return outputs | dict(zip(names, arrays, strict=True))


def _gist(complaint: object) -> str:
    return str(complaint).partition(". ")[0] + "."  # its remedy would be `wrap_numpy`


def _is_scalar_tensor(x: Any) -> bool:
    return isinstance(x, un.Tensor) and is_scalar(x)


def _is_updatable(x: Any) -> bool:
    return is_array(x) and not isinstance(x, np.generic)


def _plain_copy(x: Any) -> Any:
    """Return a copy of an array, or of an object that has state, for the original to change."""
    if isinstance(x, un.Tensor):
        return x.numpy()[()] if is_scalar(x) else np.array(x.numpy(), order="C")
    has_state = getattr(x, "__dict__", None) and not isinstance(x, ModuleType)
    if isinstance(x, np.ndarray) or has_state:
        with suppress(Exception):  # it may hold a file or a lock, or refuse in its own way
            return copy.deepcopy(x)
    return x


def _as_array(x: Any, like: Array | None) -> Array:
    if is_python_scalar(x) and like is not None and np.result_type(like, x) == like.dtype:
        with np.errstate(all="ignore"), suppress(OverflowError):
            return np.asarray(x, like.dtype)
    return x.numpy() if isinstance(x, un.Tensor) else np.asarray(x)
