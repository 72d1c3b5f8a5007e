"""A function and its arguments, flattened so that they can be run anywhere, and differentiated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import DIFFERENTIABLE, Array, float_info
from unified._interface.spec import describe
from unified._ops.complex_numbers import from_parts
from unified._support.trees import flatten, leaf_paths
from unified._tensor.conversion import host_array, is_array, is_python_scalar

from ._dtypes import widest
from ._tolerances import largest
from ._variables import pointed_at, variables_read_by

Outputs = dict[str, Any]  # tensors or arrays, by what a message calls them


@dataclass(frozen=True)
class Problem:
    """`fn` takes one tensor for each of `arrays`, and returns named tensors.

    `variables` are those that the user's function reads or updates.
    """

    fn: Callable[..., Outputs]
    arrays: tuple[Array, ...]
    names: tuple[str, ...]
    variables: tuple[un.Variable, ...] = field(default=(), kw_only=True)

    @classmethod
    def of(cls, op: str, fn: Callable[..., Any], args: Sequence[Any], *, floats: bool) -> Problem:
        """Flatten `fn(*args)`.

        The inputs are its arrays, its Python floats if `floats`, and its trainable variables,
        whether they are passed or closed over.
        """
        if not callable(fn):
            raise un.ArgumentError(
                f"{op}: expected a function, then its arguments; got {fn!r:.60}."
            )
        leaves, structure = flatten(tuple(args))
        paths = [f"args{path}" for path in leaf_paths(structure)]
        places = [
            index
            for index, x in enumerate(leaves)
            if (is_array(x) and not isinstance(x, un.Variable))
            or (floats and type(x) in (float, complex))
        ]
        arrays = [values_of(op, leaves[place]) for place in places]

        def call(tensors: Sequence[un.Tensor]) -> Any:
            given = dict(zip(places, tensors, strict=True))
            return fn(*structure.unflatten([given.get(i, x) for i, x in enumerate(leaves)]))

        passed = {
            x: path for x, path in zip(leaves, paths, strict=True) if isinstance(x, un.Variable)
        }
        read = variables_read_by(lambda: call([un.asarray(array) for array in arrays]))
        trained = {
            x: f"variable {x.name or ''}<{n}: {describe(x)}>"
            for n, x in enumerate(read)
            if x.trainable
        } | passed
        others = [x for x in read if x not in trained]

        def flat(*tensors: un.Tensor) -> Outputs:
            values = zip(trained, tensors[len(places) :], strict=True)
            with pointed_at([*values, *zip(others, others, strict=True)]):
                boxes = [*tensors[: len(places)], *trained]
                before = [box.handle for box in boxes]
                outputs = _named("result", call(tensors[: len(places)]))
                # An update in place is a result too, but one that passes no gradient.
                for name, box, handle in zip(names, boxes, before, strict=True):
                    if box.handle is not handle and not floats:
                        outputs |= _named(f"updated {name}", box)
                return outputs

        names = (*[paths[place] for place in places], *trained.values())
        return cls(
            flat,
            (*arrays, *[variable.numpy() for variable in trained]),
            names,
            variables=tuple(read),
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
        return self.at({i: widest(self.arrays[i]) for i in self.floats})

    def in_parts(self) -> Problem:
        """Return the problem in real numbers: a complex array gets a last axis for its parts."""
        split = [index for index, x in enumerate(self.arrays) if x.dtype.kind == "c"]

        def on_parts(*tensors: un.Tensor) -> Outputs:
            joined = [
                from_parts(x[..., 0], x[..., 1]) if index in split else x
                for index, x in enumerate(tensors)
            ]
            return {
                name: un.stack([un.real(y), un.imag(y)], -1) if y.dtype.kind == "c" else y
                for name, y in self.fn(*joined).items()
            }

        parts = {i: np.stack([self.arrays[i].real, self.arrays[i].imag], -1) for i in split}
        names = [f"(real, imag) of {x}" if i in split else x for i, x in enumerate(self.names)]
        return replace(self.at(parts), fn=on_parts, names=tuple(names))

    def tensors(self) -> list[un.Tensor]:
        """Return new tensors for the inputs, on the active backend."""
        return [un.asarray(array) for array in self.arrays]

    def run(
        self,
        backend: un.Context,
        *,
        compiled: bool = False,
        under: AbstractContextManager[Any] | None = None,
    ) -> dict[str, Array]:
        """Return the values of the outputs, computed on `backend`, with a wrapper on top of it."""
        with un.backend(backend), under or nullcontext():
            fn = partial(call_between_zeros, un.function(self.fn)) if compiled else self.fn
            outputs = fn(*self.tensors())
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


def call_between_zeros(compiled: Callable[..., Any], *args: Any) -> Any:
    """Return `compiled(*args)`. Calls on zeros come before and after, to show stale buffers."""

    def on_zeros() -> None:
        with suppress(un.BackendError, un.BoundsError, un.DomainError):  # zeros need not be valid
            compiled(*un.tree_map(lambda x: un.asarray(np.zeros(x.shape, x.dtype)), args))

    on_zeros()
    result = compiled(*args)
    on_zeros()
    return result


def _named(name: str, tree: Any) -> Outputs:
    return {path: un.asarray(leaf) for path, leaf in numbers_in(name, tree).items()}


def numbers_in(name: str, tree: Any) -> Outputs:
    """Return the arrays and scalars of a tree by their paths, with the values of its variables."""
    leaves, structure = flatten(tree)
    return {
        name + path: un.asarray(leaf, copy=True) if isinstance(leaf, un.Variable) else leaf
        for path, leaf in zip(leaf_paths(structure), leaves, strict=True)
        if is_array(leaf) or is_python_scalar(leaf)
    }


def values_of(op: str, x: Any) -> Array:
    """Return the values of a tensor, or of anything that can become one."""
    return x.numpy() if isinstance(x, un.Tensor) else host_array(op, x)


def random_weights(outputs: dict[str, Array], rng: np.random.Generator) -> dict[str, Array]:
    """Return a cotangent for each float output: never 1, and 0 where the output is not finite.

    The outputs count about equally, however different their sizes, and the first is not rescaled.
    """
    floats = {name: x for name, x in outputs.items() if x.dtype in DIFFERENTIABLE}
    sizes = {name: largest(x) for name, x in floats.items()}
    first = next((size for size in sizes.values() if size), 1.0)
    return {
        name: np.where(np.isfinite(x), noise_like(rng, x), 0)
        * _balance(first, sizes[name], x.dtype)
        for name, x in floats.items()
    }


def _balance(first: float, size: float, dtype: np.dtype[Any]) -> float:
    limit = float(float_info(dtype).max) ** 0.25
    return min(max(first / size, 1 / limit), limit) if size else 1.0


def noise_like(rng: np.random.Generator, x: Any) -> Array:
    """Return `signed_noise` in the shape of `x`, and in both parts if that is complex."""
    noise = signed_noise(rng, x.shape)
    return np.asarray(noise + 1j * signed_noise(rng, x.shape)) if x.dtype.kind == "c" else noise


def signed_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return random numbers of either sign, with magnitudes from 1/4 to 3/4."""
    values = rng.uniform(-0.5, 0.5, shape)
    return np.asarray(values + np.copysign(0.25, values))
