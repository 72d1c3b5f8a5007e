"""Splitting the arguments of a compiled function into tensors, and a key for all the rest."""

import inspect
import reprlib
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from unified._errors import ArgumentError, NotFoundError
from unified._interface.definitions import DEFINITIONS
from unified._interface.floats import default_real, weak_dtype_of
from unified._interface.spec import describe
from unified._interface.stack import Stack
from unified._support.caching import exact_key
from unified._support.trees import flatten, leaf_paths
from unified._tensor.access import local
from unified._tensor.conversion import as_tensor, is_array, is_python_scalar, scalar
from unified._tensor.tensor import Tensor
from unified._tensor.weak import in_place_of, weak_scalar

Parameter = inspect.Parameter

_UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):  # a lazy annotation may name what only a type checker knows
    from annotationlib import Format

    _UNEVALUATED["annotation_format"] = Format.STRING

_PLAIN = frozenset({Tensor})
_shape_and_dtype = attrgetter("_handle.shape", "_handle.dtype")


class Static:
    """An argument that the function gets as it is, even if it is a container or a float."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Parameters:
    """The names of a function's parameters, and which of them are static."""

    def __init__(self, fn: Callable[..., Any], static: str | Iterable[str]) -> None:
        try:
            parameters = list(inspect.signature(fn, **_UNEVALUATED).parameters.values())
        except (TypeError, ValueError):  # a built-in
            parameters = [Parameter("args", Parameter.VAR_POSITIONAL)]
        self._positional = [p.name for p in parameters if p.kind < Parameter.VAR_POSITIONAL]
        rest = {p.kind: p.name for p in parameters}
        self._more_positional = rest.get(Parameter.VAR_POSITIONAL, "args")
        self._more_keywords = rest.get(Parameter.VAR_KEYWORD)
        self._names = [p.name for p in parameters]
        self.static = (
            (static,)
            if isinstance(static, str) or not isinstance(static, Iterable)
            else tuple(static)
        )
        for name in self.static:
            if not isinstance(name, str):
                raise ArgumentError(f"function: expected argument names in `static`; got {name!r}.")
            if name not in self._names and self._more_keywords is None:
                raise NotFoundError(
                    f"function: `static` names {name!r}, and the parameters are {self._names}."
                )
        self._is_static = [name in self.static for name in self._positional]

    def name(self, position: int) -> str:
        """Return what to call a positional argument."""
        extra = position - len(self._positional)
        return self._positional[position] if extra < 0 else f"{self._more_positional}[{extra}]"

    def marked(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """Return the arguments with the static ones wrapped in `Static`."""
        static, rest = self.static, self._more_keywords in self.static
        positions = chain(self._is_static, repeat(self._more_positional in static))
        names = [name for name in kwargs if name in static or (rest and name not in self._names)]
        marked = [Static(x) if flag else x for x, flag in zip(args, positions, strict=False)]
        return tuple(marked), kwargs | {name: Static(kwargs[name]) for name in names}


class Call:
    """One call's arguments. Two calls can share a trace only if their keys are equal."""

    __slots__ = ("arguments", "leaves", "structure", "positions", "tensors", "key")

    def __init__(self, arguments: tuple[Any, Any], stack: Stack) -> None:
        self.arguments = arguments
        self.leaves, self.structure = flatten(arguments, ordered=True)
        leaves = self.leaves
        # Distinct plain tensors, as in nearly every call, need no loop in Python.
        is_plain = _PLAIN.issuperset(map(type, leaves)) and len(set(map(id, leaves))) == len(leaves)
        if is_plain and stack.trace is None:
            self.tensors: list[Tensor] = leaves
            self.positions: Sequence[int | None] = range(len(leaves))  # of each leaf, in `tensors`
            parts: Iterable[Any] = map(_shape_and_dtype, leaves)
        else:
            parts = self._sort_leaves(stack)
        floats = default_real(), stack.widest_float
        self.key = (self.structure, DEFINITIONS.generation, *floats, *parts)

    def _sort_leaves(self, stack: Stack) -> list[Any]:
        """Find the tensors among any leaves, and return what each leaf adds to the key."""
        self.tensors = []
        self.positions = positions = list[int | None]()
        found: dict[int, int] = {}  # a tensor that is passed twice is one input
        parts: list[Any] = []
        for leaf in self.leaves:
            tensor = _traced_part(leaf, stack)
            if tensor is None:
                positions.append(None)
                parts.append(("static", exact_key(leaf.value if type(leaf) is Static else leaf)))
                continue
            tensor = local(tensor, stack)
            position = found.setdefault(id(tensor), len(found))
            positions.append(position)
            if position < len(self.tensors):
                parts.append(position)
                continue
            self.tensors.append(tensor)
            spec = _shape_and_dtype(tensor)
            parts.append(spec if type(tensor) is Tensor else (*spec, _kind(tensor)))
        return parts

    def numeric_keys(self) -> Hashable:
        """Return exact keys for non-string dict keys: a structure equates 1, 1.0 and True."""
        entries = [entry for path in self.structure.accessors() for entry in path]
        keys = [entry.entry for entry in entries if entry.kind.name.endswith("DICT")]
        return tuple([exact_key(key) for key in keys if not isinstance(key, str)])

    def described(self, parameters: Parameters) -> dict[str, str]:
        """Return what the key holds in words, by the path of each leaf."""
        args, kwargs = self.arguments
        named = [*[(parameters.name(i), value) for i, value in enumerate(args)], *kwargs.items()]
        return dict(item for name, value in named for item in _described(name, value))


def _traced_part(leaf: Any, stack: Stack) -> Tensor | None:
    """Return a leaf as a tensor, or None if it is fixed per trace."""
    if isinstance(leaf, Tensor):
        return leaf
    if isinstance(leaf, float | complex) and is_python_scalar(leaf):
        dtype = weak_dtype_of(leaf)
        return weak_scalar(scalar("function", leaf, dtype, stack))
    if is_array(leaf) and not isinstance(leaf, np.str_ | np.bytes_):
        return in_place_of(leaf, as_tensor("function", leaf)._handle)
    return None


def _kind(tensor: Tensor) -> tuple[Any, ...]:
    attributes = getattr(tensor, "__dict__", None)  # of a user's subclass
    return (
        type(tensor),
        getattr(tensor, "trainable", None),
        (attributes and exact_key(attributes)) or None,
    )


def _described(name: str, value: Any) -> Iterator[tuple[str, str]]:
    leaves, structure = flatten(value, ordered=True)
    for path, leaf in zip(leaf_paths(structure), leaves, strict=True):
        if type(leaf) is Static:
            yield name + path, reprlib.repr(leaf.value)
        elif is_array(leaf):
            yield name + path, f"{type(leaf).__name__} {describe(leaf)}"
        else:
            yield name + path, "a float" if isinstance(leaf, float) else reprlib.repr(leaf)
    if not structure.is_leaf():
        yield name, str(structure).removeprefix("PyTreeSpec(").rpartition(", namespace")[0]
