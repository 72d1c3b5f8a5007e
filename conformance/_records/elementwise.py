"""What the records of elementwise ops share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import ALL
from .._tolerances import Rounding
from .record import Example, Record, Source

VECTOR, MATRIX = np.array([1.5, -2.0, 0.25]), np.arange(6.0).reshape(2, 3)


def elementwise(
    function: Callable[..., Any],
    reference: Callable[..., Any],
    rounding: Rounding = Rounding.NONE,
    *,
    arity: int = 1,
    slopes: Callable[..., Sequence[Any]] | None = None,
    **fields: Any,
) -> Record:
    """Record an elementwise op. `slopes` gives its derivative in each input, from the inputs."""

    def sample(source: Source) -> Example:
        return Example(*map(source.array, source.broadcastable(source.shape(), arity)))

    def gradient(g: Array, *inputs: Array) -> list[Any]:
        assert slopes is not None
        found = slopes(*np.broadcast_arrays(*inputs))
        return [unbroadcast(g * slope, x.shape) for slope, x in zip(found, inputs, strict=True)]

    dtypes = fields.setdefault("dtypes", ALL)
    like = np.ones(3, un.float64 if un.float64 in dtypes else dtypes[-1])
    invalid: list[tuple[Example, type[Exception]]] = [(Example(*["text"] * arity), un.DTypeError)]
    invalid += [(Example(*[like.astype(d)] * arity), un.DTypeError) for d in ALL if d not in dtypes]
    always = list(fields.pop("always", ()))
    if arity > 1:
        invalid.append((Example(like[:2], *[like] * (arity - 1)), un.ShapeError))
    if arity == 2:  # promotion, with weak scalars and without
        always += [Example(like, 2), Example(3, like), Example(like.astype(np.uint8), like)]
        if un.float32 in dtypes:
            single = VECTOR.astype(np.float32)
            always += [
                Example(single, 0.5 + 2**-30),
                Example(single, np.array([3, 1, 2], np.int32)),
            ]
    fields.setdefault("sample", sample)
    return Record(
        fields.pop("name", function.__name__),
        function,
        reference,
        rounding=rounding,
        invalid=[*invalid, *fields.pop("invalid", ())],
        always=always,
        is_elementwise=True,
        gradient=slopes and gradient,
        **fields,
    )


def unbroadcast(g: Any, shape: tuple[int, ...]) -> Any:
    """Sum over the axes that broadcasting added. A sum is masked if any of its terms is."""
    added = np.ndim(g) - len(shape)
    axes = (*range(added), *[added + axis for axis, size in enumerate(shape) if size == 1])
    total, mask = np.ma.filled(g, 0).sum(axes), np.ma.getmaskarray(g).any(axes)
    return np.ma.array(np.reshape(total, shape), mask=np.reshape(mask, shape))


def unsettled(where: Any, *slopes: Any) -> list[Any]:
    """Mask the slopes where no convention says what they are."""
    return [np.ma.array(np.broadcast_to(s, np.shape(where)), mask=where) for s in slopes]


def positive(*arrays: Array) -> list[Array]:
    return [np.abs(x) for x in arrays]
