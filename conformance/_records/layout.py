"""Ops that rearrange elements, or pass them on."""

from math import prod
from typing import Any

import numpy as np

import unified as un

from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source
from .reductions import BAD_AXES


def _reshape_sample(source: Source) -> Example:
    shape = source.shape()
    targets = [shape[::-1], (prod(shape),), (1, *shape, 1)]
    return Example(
        source.array(shape), source.choice([*targets, (-1, *shape[:1])] if prod(shape) else targets)
    )


def _permute_sample(source: Source) -> Example:
    shape = source.shape()
    order = tuple(range(len(shape)))
    # A rotation of three axes is not its own inverse.
    orders = [order[1:] + order[:1], order[::-1], tuple(axis - len(shape) for axis in order)]
    return Example(source.array(shape), source.choice(orders))


def _broadcast_sample(source: Source) -> Example:
    shape = source.shape()
    return Example(
        source.array(source.broadcastable(shape, 2)[1]), source.choice([shape, (2, *shape)])
    )


def _flip_sample(source: Source) -> Example:
    shape = source.shape()
    return Example(source.array(shape), axis=source.axes(len(shape)))


def _expand_sample(source: Source) -> Example:
    shape = source.shape()
    return Example(source.array(shape), axis=source.choice([source.axis(len(shape) + 1), (0, -1)]))


def _squeeze_sample(source: Source) -> Example:
    return Example(
        source.array((1, *source.shape(), 1)), axis=source.choice([0, None, -1, (0, -1)])
    )


def _concat_sample(source: Source) -> Example:
    shape = source.shape(1)
    axis = source.axis(len(shape))
    lengths = source.choice(
        [(shape[axis], 1), (shape[axis],) * 2, (shape[axis], 0, 2), (shape[axis],)]
    )
    before, after = shape[: axis % len(shape)], shape[axis % len(shape) + 1 :]
    return Example(*[source.array((*before, n, *after)) for n in lengths], axis=axis)


def _stack_sample(source: Source) -> Example:
    shape = source.shape()
    parts = [source.array(shape) for _ in range(source.choice([2, 1, 3]))]
    return Example(*parts, axis=source.axis(len(shape) + 1))


def _one(source: Source) -> Example:
    return Example(source.array(source.shape()))


def _listed(fn: Any) -> Any:
    return lambda *parts, **kwargs: fn(list(parts), **kwargs)


Record(
    "reshape",
    un.reshape,
    np.reshape,
    _reshape_sample,
    invalid=[
        (Example(MATRIX, (4, 2)), un.ShapeError),
        (Example(MATRIX, (-1, 4)), un.ShapeError),
        (Example(MATRIX, (-1, -1)), un.ShapeError),
        (Example(MATRIX, (1.5, 4)), un.DTypeError),
    ],
)
Record(
    "permute_dims",
    un.permute_dims,
    np.permute_dims,
    _permute_sample,
    invalid=[
        (Example(MATRIX, (0, 0)), un.ShapeError),
        (Example(MATRIX, (0,)), un.ShapeError),
        (Example(MATRIX, (0, 2)), un.BoundsError),
    ],
)
Record(
    "matrix_transpose",
    un.matrix_transpose,
    np.matrix_transpose,
    lambda source: Example(source.array(source.shape(2))),
    invalid=[(Example(VECTOR), un.ShapeError)],
)
Record(
    "broadcast_to",
    un.broadcast_to,
    np.broadcast_to,
    _broadcast_sample,
    invalid=[(Example(MATRIX, (3,)), un.ShapeError), (Example(VECTOR, (-1, 3)), un.ShapeError)],
)
Record("flip", un.flip, np.flip, _flip_sample, invalid=BAD_AXES)
Record(
    "expand_dims",
    un.expand_dims,
    np.expand_dims,
    _expand_sample,
    invalid=[(Example(VECTOR, axis=2), un.BoundsError)],
)
Record(
    "squeeze",
    un.squeeze,
    np.squeeze,
    _squeeze_sample,
    invalid=[*BAD_AXES, (Example(MATRIX, axis=0), un.ShapeError)],
)
Record(
    "concat",
    _listed(un.concat),
    _listed(np.concatenate),
    _concat_sample,
    always=[
        Example(MATRIX, np.array([1, 2], np.int8), axis=None),
        Example(*[MATRIX * n for n in range(20)]),
    ],
    invalid=[*BAD_AXES, (Example(MATRIX, MATRIX.T), un.ShapeError), (Example(), un.ShapeError)],
)
Record(
    "stack",
    _listed(un.stack),
    _listed(np.stack),
    _stack_sample,
    invalid=[(Example(MATRIX, VECTOR), un.ShapeError), (Example(VECTOR, axis=2), un.BoundsError)],
)
Record(
    "identity_n",
    lambda *xs: un.identity_n(xs)[-1],
    lambda *xs: xs[-1].copy(),
    lambda source: Example(source.array((2,)), source.array(source.shape())),
    invalid=[(Example("text"), un.DTypeError)],
)
Record(
    "stop_gradient",
    un.stop_gradient,
    np.copy,
    _one,
    smooth=None,
    gradient=lambda g, x: [np.zeros_like(x)],
    invalid=[(Example(np.array(["text"])), un.DTypeError)],
)
