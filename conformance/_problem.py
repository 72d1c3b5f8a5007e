"""A function and its arguments, flattened so that they can be run anywhere, and differentiated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import DIFFERENTIABLE, Array
from unified._support.trees import flatten, leaf_paths
from unified._tensor.conversion import host_array, is_array, is_python_scalar

from ._tolerances import largest

Outputs = dict[str, Any]  # tensors or arrays, by what a message calls them


@dataclass(frozen=True)
class Problem:
    """`fn` takes one tensor for each of `arrays`, and returns named tensors."""

    fn: Callable[..., Outputs]
    arrays: tuple[Array, ...]
    names: tuple[str, ...]
    variables: frozenset[int] = frozenset()

    @classmethod
    def of(cls, op: str, fn: Callable[..., Any], args: Sequence[Any], *, floats: bool) -> Problem:
        """Flatten `fn(*args)`. Its arrays become inputs, and so do Python floats, if `floats`."""
        if not callable(fn):
            raise un.DTypeError(f"{op}: expected a function, then its arguments; got {fn!r:.60}.")
        leaves, structure = flatten(tuple(args))
        paths = leaf_paths(structure)
        places = [i for i, x in enumerate(leaves) if is_array(x) or (floats and type(x) is float)]

        def flat(*tensors: un.Tensor) -> Outputs:
            given = dict(zip(places, tensors, strict=True))
            result = fn(*structure.unflatten([given.get(i, x) for i, x in enumerate(leaves)]))
            values, shape = flatten(result)
            return {
                f"result{path}": un.asarray(value)
                for path, value in zip(leaf_paths(shape), values, strict=True)
                if is_array(value) or is_python_scalar(value)
            }

        inputs = [leaves[place] for place in places]
        return cls(
            flat,
            tuple(x.numpy() if isinstance(x, un.Tensor) else host_array(op, x) for x in inputs),
            tuple(f"args{paths[place]}" for place in places),
            frozenset(i for i, x in enumerate(inputs) if isinstance(x, un.Variable)),
        )

    @property
    def floats(self) -> list[int]:
        """The positions of the inputs that have gradients."""
        return [i for i, array in enumerate(self.arrays) if array.dtype in DIFFERENTIABLE]

    def at(self, changed: dict[int, Array]) -> Problem:
        """Return the problem with other values for some inputs."""
        arrays = [np.asarray(changed.get(i, array)) for i, array in enumerate(self.arrays)]
        return replace(self, arrays=tuple(arrays))

    def in_float64(self) -> Problem:
        """Return the problem with all its float inputs widened."""
        return self.at({i: self.arrays[i].astype(np.float64, copy=False) for i in self.floats})

    def tensors(self) -> list[un.Tensor]:
        """Return new tensors for the inputs, on the active backend."""
        return [
            un.Variable(array) if index in self.variables else un.asarray(array)
            for index, array in enumerate(self.arrays)
        ]

    def run(
        self,
        backend: un.Context,
        *,
        compiled: bool = False,
        under: AbstractContextManager[Any] | None = None,
    ) -> dict[str, Array]:
        """Return the values of the outputs, computed on `backend`, with a wrapper on top of it."""
        with un.backend(backend), under or nullcontext():
            outputs = (un.function(self.fn) if compiled else self.fn)(*self.tensors())
            return {name: tensor.numpy() for name, tensor in outputs.items()}

    def gradient(self, weights: Outputs, *, with_values: bool = False) -> Problem:
        """Return the problem whose outputs are the gradients of the weighted sum of this one's."""
        floats = self.floats

        def gradients(*tensors: un.Tensor) -> Outputs:
            def of_floats(*sources: un.Tensor) -> Outputs:
                given = dict(zip(floats, sources, strict=True))
                return self.fn(*[given.get(i, x) for i, x in enumerate(tensors)])

            values, pullback = un.vjp(of_floats, *[tensors[index] for index in floats])
            found = pullback({name: weights.get(name) for name in values})
            again = "second " * any(name.startswith("gradient") for name in values)
            names = [f"{again}gradient for {self.names[index]}" for index in floats]
            return {**(values if with_values else {}), **dict(zip(names, found, strict=True))}

        return replace(self, fn=gradients)


def random_weights(outputs: dict[str, Array], rng: np.random.Generator) -> dict[str, Array]:
    """Return a cotangent for each float output: never 1, and 0 where the output is not finite.

    The outputs count about equally, however different their sizes, and the first keeps its own.
    """
    floats = {name: x for name, x in outputs.items() if x.dtype in DIFFERENTIABLE}
    sizes = {name: largest(x) for name, x in floats.items()}
    first = next((size for size in sizes.values() if size), 1.0)
    return {
        name: np.where(np.isfinite(x), signed_noise(rng, x.shape), 0)
        * _balance(first, sizes[name], x.dtype)
        for name, x in floats.items()
    }


def _balance(first: float, size: float, dtype: np.dtype[Any]) -> float:
    limit = float(np.finfo(dtype).max) ** 0.25
    return min(max(first / size, 1 / limit), limit) if size else 1.0


def signed_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return random numbers of either sign, with magnitudes from 1/4 to 3/4."""
    values = rng.uniform(-0.5, 0.5, shape)
    return np.asarray(values + np.copysign(0.25, values))
