"""Ops that repeat, cut, extend or mask tensors by position."""

import numpy as np

import unified as un

from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source, picking
from .reductions import BAD_AXES

_CUBE = np.arange(24.0).reshape(2, 3, 4) ** 2


def _repeat_sample(source: Source) -> Example:
    shape = source.shape(1)
    axis = source.axis(len(shape))
    each = [index % 3 for index in range(shape[axis])]
    counts, along = source.choice([(2, axis), (each, axis), (2, None), (0, axis), ([3], axis)])
    return Example(source.array(shape), counts, axis=along)


def _roll_sample(source: Source) -> Example:
    shape = source.shape(1)
    shift, axis = source.choice([(1, -1), (-4, None), ((1, 2), (0, -1)), (0, 0), (5, (0, -1))])
    return Example(source.array(shape), shift, axis=axis)


def _split_sample(source: Source) -> Example:
    shape = source.shape(1)
    axis = source.axis(len(shape))
    cuts = source.choice([[1], max(shape[axis], 1), [2, 1], [-1, 9]])
    return Example(source.array(shape), cuts, axis=axis, part=source.choice([-1, 0]))


def _unstack_sample(source: Source) -> Example:
    shape = source.shape(1, empty=False)
    axis = source.axis(len(shape))
    if shape[axis] > 21:  # each part is an op to compile
        axis = shape.index(min(shape))
    return Example(source.array(shape), axis=axis, part=source.choice([-1, 0]))


def _pad_sample(source: Source) -> Example:
    mode = source.choice(["constant", "reflect", "edge", "symmetric", "wrap"])
    shape = source.shape(1, empty=mode == "constant")
    widths = source.choice([1, (2, 0), [(axis, 1) for axis in range(len(shape))], (0, 4)])
    return Example(source.array(shape), widths if len(shape) < 3 else (0, 1), mode)


def _moveaxis_sample(source: Source) -> Example:
    shape = source.shape(2)
    return Example(
        source.array(shape), *source.choice([(0, -1), (-1, 0), ((0, 1), (-1, 0)), (1, 1)])
    )


def _broadcast_sample(source: Source) -> Example:
    arrays = map(source.array, source.broadcastable(source.shape(), 2))
    return Example(*arrays, part=source.choice([0, 1]))


def _meshgrid_sample(source: Source) -> Example:
    sizes = [min(size, 21) for size in source.shape(1)[:3]]
    return Example(
        *[source.array((size,)) for size in sizes],
        indexing=source.choice(["xy", "ij"]),
        part=source.choice([0, -1, -1]),
    )


def _triangle_sample(source: Source) -> Example:
    return Example(source.array(source.shape(2)), k=source.choice([0, 1, -1, 30]))


Record(
    "repeat",
    un.repeat,
    np.repeat,
    _repeat_sample,
    invalid=[
        (Example(VECTOR, -1), un.ShapeError),
        (Example(VECTOR, [1, 2]), un.ShapeError),
        (Example(VECTOR, 1.5), un.DTypeError),
        (Example(VECTOR, 2, axis=1), un.BoundsError),
    ],
)
Record(
    "tile",
    un.tile,
    np.tile,
    lambda source: Example(
        source.array(source.shape()), source.choice([2, (2, 1), (0,), (1, 1, 2)])
    ),
    invalid=[(Example(VECTOR, (-1,)), un.ShapeError), (Example(VECTOR, 1.5), un.DTypeError)],
)
Record(
    "roll",
    un.roll,
    np.roll,
    _roll_sample,
    invalid=[
        (Example(MATRIX, 1, axis=2), un.BoundsError),
        (Example(MATRIX, (1, 2, 3), axis=(0, 1)), un.ShapeError),
        (Example(MATRIX, 0.5), un.DTypeError),
    ],
)
Record(
    "split",
    picking(un.split),
    picking(np.split),
    _split_sample,
    invalid=[(Example(VECTOR, 2), un.ShapeError), (Example(VECTOR, 1, axis=1), un.BoundsError)],
)
Record("unstack", picking(un.unstack), picking(np.unstack), _unstack_sample, invalid=BAD_AXES)
Record(
    "pad",
    un.pad,
    np.pad,
    _pad_sample,
    always=[
        Example(MATRIX, ((1, 0), (2, 1)), constant_values=((7, 8), (9, 10))),
        Example(VECTOR, (7, 9), "reflect"),
        Example(VECTOR, (7, 9), "reflect", reflect_type="odd"),
        Example(VECTOR, (7, 9), "symmetric", reflect_type="odd"),
        Example(_CUBE, 1, "maximum", stat_length=2),
        Example(_CUBE, (1, 2), "minimum"),
        Example(_CUBE[0].astype(np.int32), 1, "mean"),
        Example(_CUBE, 1, "median", stat_length=(3, 2)),
        Example(MATRIX, (4, 2), "linear_ramp", end_values=(8, -2)),
    ],
    invalid=[
        (Example(VECTOR, -1), un.ShapeError),
        (Example(VECTOR, 1.5), un.DTypeError),
        (Example(VECTOR, (1, 2, 3)), un.ShapeError),
        (Example(VECTOR, 1, "mirror"), un.ShapeError),
        (Example(VECTOR, 1, "edge", constant_values=1), un.DTypeError),
        (Example(np.zeros(0), 1, "wrap"), un.ShapeError),
    ],
    is_linear=False,
)
Record(
    "moveaxis",
    un.moveaxis,
    np.moveaxis,
    _moveaxis_sample,
    invalid=[(Example(MATRIX, 0, 2), un.BoundsError), (Example(MATRIX, (0, 1), 0), un.ShapeError)],
)
Record(
    "broadcast_arrays",
    picking(un.broadcast_arrays),
    picking(np.broadcast_arrays),
    _broadcast_sample,
    invalid=[(Example(MATRIX, MATRIX.T), un.ShapeError)],
)
Record(
    "meshgrid",
    picking(un.meshgrid),
    picking(np.meshgrid),
    _meshgrid_sample,
    invalid=[(Example(VECTOR, indexing="yx"), un.ShapeError)],
)
for _ours in (un.tril, un.triu):
    Record(
        _ours.__name__,
        _ours,
        getattr(np, _ours.__name__),
        _triangle_sample,
        always=[Example(VECTOR)],
        invalid=[(Example(np.array(1.0)), un.ShapeError), (Example(MATRIX, k=0.5), un.DTypeError)],
    )
