"""Signatures of NumPy's generalised ufuncs, such as "(m,k),(k)->(m)".

The axes that a signature names are an operand's core. The others lead, and broadcast. One index
into the leading axes is a lane: a call of its own, which no other lane affects.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._fillers import Shape

Core = tuple[str, ...]  # names, and fixed sizes as digits

_AXIS = r"(?:[^\W\d]\w*|[1-9][0-9]*)\??"
_CORE = rf"\((?:{_AXIS}(?:,{_AXIS})*)?\)"
_SIGNATURE = re.compile(rf"({_CORE}(?:,{_CORE})*)->({_CORE}(?:,{_CORE})*)")


class Signature(NamedTuple):
    """The core of each input and output. A call may lack the axes that are `optional`."""

    inputs: tuple[Core, ...]
    outputs: tuple[Core, ...]
    optional: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, op: str, text: Any) -> Signature:
        is_text = isinstance(text, str) and not re.search(r"\w\s+\w", text)
        match = _SIGNATURE.fullmatch(re.sub(r"\s", "", text)) if is_text else None
        if match is None:
            raise un.ArgumentError(
                f"{op}: expected a signature with a pair of brackets for each input and output, "
                f'such as "(m,k),(k)->(m)", or "(),()->()" for elementwise; got {text!r:.60}.'
            )
        inputs, outputs = (
            tuple(tuple(re.findall(r"\w+", core)) for core in re.findall(_CORE, side))
            for side in match.groups()
        )
        return cls(inputs, outputs, frozenset(re.findall(r"(\w+)\?", match[0])))

    @property
    def names(self) -> list[str]:
        """The sizes of the inputs that a caller is free to choose."""
        return list(dict.fromkeys(n for core in self.inputs for n in core if not n.isdigit()))

    def without(self, names: Collection[str]) -> Signature:
        """Return the signature of a call that lacks some optional axes."""
        inputs, outputs = (
            tuple(tuple(name for name in core if name not in names) for core in side)
            for side in (self.inputs, self.outputs)
        )
        return Signature(inputs, outputs)

    def core_shapes(self, sizes: Mapping[str, int]) -> list[Shape]:
        """Return the core shape of each input."""
        return [tuple(int(sizes.get(name, name)) for name in core) for core in self.inputs]

    def sizes_of(self, inputs: Sequence[Array]) -> dict[str, int]:
        """Return the size that some inputs give each name."""
        return {
            name: size
            for x, core in zip(inputs, self.inputs, strict=True)
            for name, size in zip(core, core_shape(x, core), strict=True)
        }

    def lanes_of(self, inputs: Sequence[Array]) -> Shape:
        """Return the shape that the leading axes of some inputs broadcast to."""
        return np.broadcast_shapes(*map(leading_shape, inputs, self.inputs))

    def in_rows(self, inputs: Sequence[Array]) -> list[Array]:
        """Return the inputs with one leading axis, which has a row for each lane."""
        lanes = self.lanes_of(inputs)
        return [rows(x, core, lanes) for x, core in zip(inputs, self.inputs, strict=True)]

    def misfit(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> str | None:
        """Say how `outputs` break the signature, if they do."""
        if len(outputs) != len(self.outputs):
            return f"it gives {len(outputs)} result(s), and the signature {len(self.outputs)}"
        lanes, sizes = self.lanes_of(inputs), self.sizes_of(inputs)
        for y, core in zip(outputs, self.outputs, strict=True):
            if y.ndim == len(lanes) + len(core):  # a name that no input has takes any size
                sizes = dict(zip(core, core_shape(y, core), strict=True)) | sizes
            shape = (*lanes, *[int(n) if n.isdigit() else sizes.get(n, n) for n in core])
            if y.shape != shape:
                wanted = str(shape).replace("'", "")
                return f"a result has the shape {y.shape}, and the signature gives it {wanted}"
        return None


def leading_shape(x: Array, core: Core) -> Shape:
    return tuple(x.shape[: x.ndim - len(core)])


def core_shape(x: Array, core: Core) -> Shape:
    return tuple(x.shape[x.ndim - len(core) :])


def rows(x: Array, core: Core, lanes: Shape) -> Array:
    """Return an operand with a row for each of the `lanes` that it broadcasts to."""
    shape = core_shape(x, core)
    return np.broadcast_to(x, (*lanes, *shape)).reshape(int(np.prod(lanes)), *shape)


def flat(x: Array) -> Array:
    """Return rows with their core as one axis."""
    return x.reshape(len(x), int(np.prod(x.shape[1:])))


def summed_to(x: Array, shape: Shape) -> Array:
    """Undo broadcasting: add up the elements that come from one element of that shape."""
    x = np.asarray(x.sum(tuple(range(x.ndim - len(shape)))))
    return np.asarray(x.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True))
