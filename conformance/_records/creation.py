"""Making tensors, and converting them."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array, DType

from .._dtypes import ALL, INEXACT, widest
from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source

_BAD_SHAPES: list[tuple[Example, type[Exception]]] = [
    (Example((2, -1)), un.ShapeError),
    (Example((2.5,)), un.DTypeError),
    (Example((2,), dtype="text"), un.DTypeError),
]


def _convertible(x: Array, dtype: DType) -> Array:
    """Replace the floats that do not fit an integer dtype: C leaves their conversion undefined."""
    if x.dtype.kind not in "fV" or dtype.kind not in "iu":
        return x
    info, wide = np.iinfo(dtype), widest(x)
    return np.where((wide > info.min - 1) & (wide < info.max), x, x.dtype.type(1.5))


def _astype_sample(source: Source) -> Example:
    others = [
        un.float32,
        un.float64,
        un.int32,
        un.bool,
        un.float16,
        un.uint8,
        un.int64,
        un.uint64,
        un.int8,
        un.complex64,
    ]
    is_complex = source.dtype.kind == "c"  # to lose an imaginary part would warn
    dtype = source.choice([un.complex64, un.complex128, un.bool] if is_complex else others)
    return Example(_convertible(source.array(source.shape()), dtype), dtype)


def _widening_sample(source: Source) -> Example:
    if source.dtype.kind == "c":
        dtype = source.choice([un.complex64, un.float64])
        return Example(source.array(source.shape(), dtype), un.complex128)
    dtype = un.float32 if source.dtype == un.float64 else source.dtype
    return Example(source.array(source.shape(), dtype), un.float64)


def _filled(source: Source, *fill: Any) -> Example:
    return Example(source.shape(), *fill, dtype=source.dtype)


def _like(source: Source, *fill: Any) -> Example:
    return Example(source.array(source.shape()), *fill, dtype=source.choice([None, un.float32]))


def _arange_sample(source: Source) -> Example:
    limits = source.choice([(5,), (2, 9, 3), (0,), (9, 2), (0.5, 3.0, 0.75)])
    return Example(*limits, dtype=source.dtype if type(limits[0]) is int else None)


def _linspace_sample(source: Source) -> Example:
    ends = [
        source.integers(shape, -9, 9).astype(source.dtype)
        for shape in source.broadcastable((2,), 2)
    ]
    return Example(*ends, source.choice([5, 1, 0, 2]), endpoint=source.choice([True, False, True]))


def _eye_sample(source: Source) -> Example:
    rows, columns = source.choice([(3, None), (2, 4), (0, 2), (1, 1)])
    return Example(rows, columns, k=source.choice([0, 1, -2]), dtype=source.dtype)


def _astype_gradient(g: Array, x: Array, dtype: DType) -> list[Any]:
    return [g.real if dtype in INEXACT else None]


_BETWEEN_FLOAT16S = np.array([1 + 2**-11 + 2**-30, 1 + 2**-11, 65519.999, 2049.0])

Record(
    "astype",
    un.astype,
    lambda x, dtype: x.astype(dtype),
    _astype_sample,
    Rounding.CORRECT,
    smooth_sample=_widening_sample,
    knows_bfloat16=True,
    gradient=_astype_gradient,
    always=[
        Example(_BETWEEN_FLOAT16S, un.float16),
        Example(np.array([np.nan, -np.inf, -0.0, 0.1]), un.float32),
        Example(np.array([np.nan, -0.0, 0.1]), un.bool),
        *[Example(np.array([-1, 300, 2**40 + 1, 2**63 - 1]), dtype) for dtype in ALL],
        *[Example(np.array([0.9, 2.5, 100.7]), dtype) for dtype in ALL],
        Example(np.array([-0.9, -2.5]), un.int32),
        Example(np.array([1e-60j, 0]), un.bool),
    ],
    invalid=[(Example(VECTOR, "text"), un.DTypeError), (Example(VECTOR, None), un.DTypeError)],
)
Record(
    "asarray",
    lambda *items, **kwargs: un.asarray(list(items), **kwargs),
    lambda *items, **kwargs: np.asarray(list(items), **kwargs),
    lambda source: Example(*[source.array(shape) for shape in [source.shape()] * 2]),
    always=[Example(1, 2.5), Example(True), Example([1, 2], [3, 4], dtype=un.uint8), Example()],
    invalid=[
        (Example([1], [1, 2]), un.ShapeError),
        (Example(VECTOR, MATRIX), un.ShapeError),
        (Example("text"), un.DTypeError),
        (Example(300, dtype=un.uint8), un.DomainError),
    ],
)
Record(
    "from_dlpack",
    lambda *, values: un.from_dlpack(values),
    lambda *, values: np.from_dlpack(values),
    lambda source: Example(values=np.array(source.array(source.shape()))),
    dtypes=[dtype for dtype in ALL if dtype != un.bfloat16],  # NumPy does not export it
    smooth=None,
    invalid=[(Example(values=[1.0]), un.DTypeError)],
)
for _name in ("zeros", "ones", "empty"):  # ours holds zeros when it is empty
    _theirs = _name.replace("empty", "zeros")
    Record(
        _name,
        getattr(un, _name),
        getattr(np, _theirs),
        _filled,
        smooth=None,
        always=[Example(2)],
        invalid=_BAD_SHAPES,
    )
    Record(
        f"{_name}_like",
        getattr(un, f"{_name}_like"),
        getattr(np, f"{_theirs}_like"),
        _like,
        smooth=None,
        invalid=[(Example("text"), un.DTypeError)],
    )
Record(
    "full",
    un.full,
    np.full,
    lambda source: _filled(source, source.array(())),
    # With no dtype, finite differences of the reference are in 64 bits for a float32 too.
    smooth_sample=lambda source: Example(source.shape(), source.array(())),
    knows_bfloat16=True,
    always=[Example((2,), 7), Example((2,), -0.0), Example((2,), True)],
    invalid=[
        (Example((2,), VECTOR), un.ShapeError),
        (Example((2,), 300, dtype=un.int8), un.DomainError),
    ],
)
Record(
    "full_like",
    un.full_like,
    np.full_like,
    lambda source: _like(source, 1),
    smooth=None,
    invalid=[(Example(np.array([1], np.int8), 300), un.DomainError)],
)
Record(
    "arange",
    un.arange,
    np.arange,
    _arange_sample,
    dtypes=ALL[1:],
    smooth=None,
    invalid=[(Example(0, 5, 0), un.DomainError), (Example("text"), un.DTypeError)],
)
Record(
    "linspace",
    un.linspace,
    np.linspace,
    _linspace_sample,
    Rounding.UNKNOWN,
    dtypes=INEXACT,
    always=[Example(-1.0, 1.0, 7, dtype=un.int64)],
    invalid=[(Example(0.0, 1.0, -1), un.ShapeError), (Example(0.0, 1.0, 2.5), un.DTypeError)],
    keeps_zero_signs=False,
)
Record("eye", un.eye, np.eye, _eye_sample, smooth=None, invalid=[(Example(-1), un.ShapeError)])
