"""Matrices to try the factorisations on, and references that fail one matrix at a time."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from ..._dtypes import INEXACT, is_inexact, widest
from ..._tolerances import Rounding
from ..elementwise import MATRIX, VECTOR
from ..record import LONG, Example, Record, Source

# All integers become float64 before any kernel sees them.
DTYPES = (un.int64, *INEXACT)

Invalid = list[tuple[Example, type[Exception]]]
NO_MATRIX: Invalid = [(Example(VECTOR), un.ShapeError)]
NOT_SQUARE: Invalid = [*NO_MATRIX, (Example(MATRIX), un.ShapeError)]

DENSE = np.random.default_rng(0).normal(size=(2, 11, 11))
ONE_SINGULAR = np.array([[[1.0, 2, 0], [2, 4, 0], [0, 1, 3]], [[2, 1, 0], [1, 3, 1], [0, 1, 5]]])
NO_MATRICES = np.zeros((0, 3, 3))

_MAX_FEW, _MAX_MANY = 100, 4096
_STEP = 8  # along the diagonal; more than twice what the other elements of a row add up to


def matrix_shape(source: Source, *, square: bool) -> tuple[int, ...]:
    """Return a shape from a very small pool: XLA compiles each of a rule's many ops for each."""
    shape = source.shape()
    if shape == (1,):
        return (1, 1)
    if 0 in shape:
        return (2, 0, 0 if square else 3)
    if prod(shape) >= LONG:
        return (LONG // 9 + 2, 3, 3)
    if len(shape) > 5:
        return (2, 1, 3, 2, 3, 3)
    if prod(shape) > _MAX_MANY:
        return (456, 3, 3)
    if prod(shape) > _MAX_FEW:
        return (49, 3, 3)
    return (2, 3, 3) if square else source.choice([(2, 3, 2), (2, 3, 2), (2, 3, 2), (2, 2, 3)])


def small(source: Source, shape: tuple[int, ...]) -> Array:
    """Return elements of magnitude 1 or less, and whatever infinities and NaN the source has."""
    x = source.array(shape)
    if not is_inexact(x):
        return np.asarray(x % 2)
    with np.errstate(all="ignore"):
        wide = widest(x)
        shrinks = np.isfinite(wide) & (abs(wide) > 0.25)  # or the least would become subnormal
        return np.asarray(np.where(shrinks, wide / np.fmax(abs(wide), 2), wide), x.dtype)


def regular(source: Source, *, square: bool = True) -> Array:
    """Return matrices whose eigenvalues and singular values are far from 0 and from each other."""
    x = small(source, matrix_shape(source, square=square))
    rows, columns = x.shape[-2:]
    steps = np.eye(rows, columns) * _STEP * np.arange(1, columns + 1)
    return np.where(steps == 0, x, x + steps.astype(x.dtype))  # adding would lose a -0.0


def per_matrix(reference: Callable[..., Any], read: Callable[..., Array] | None = None) -> Any:
    """Return `reference` in float32 or more, with NaN for each matrix that it cannot take.

    Further arrays have the batch axes of the first. `read` gives the part of a matrix that counts.
    """

    def guarded(x: Array, *others: Array, **options: Any) -> Array:
        dtype = x.dtype if is_inexact(x) else np.dtype(float)
        x, *rest = (y.astype(np.result_type(dtype, np.float32)) for y in (x, *others))
        x = x if read is None else read(x, **options)
        is_bad = np.array(~np.isfinite(x).all((-2, -1)))

        def attempt() -> Array:
            identity = np.eye(x.shape[-2], x.shape[-1], dtype=x.dtype)
            return np.array(
                reference(np.where(is_bad[..., None, None], identity, x), *rest, **options)
            )

        try:
            result = attempt()
        except np.linalg.LinAlgError:
            for index in map(tuple, np.argwhere(~is_bad)):
                try:
                    reference(x[index], *[y[index] for y in rest], **options)
                except np.linalg.LinAlgError:
                    is_bad[index] = True
            result = attempt()
        result[is_bad] = np.nan
        return result.astype(dtype) if dtype == np.float16 and result.dtype.kind == "f" else result

    return guarded


def condition(x: Array, *_: Array) -> float:
    """Return the largest condition number among the matrices that have one."""
    if x.ndim < 2 or not x.size:
        return 1
    numbers = np.linalg.cond(x[np.isfinite(x).all((-2, -1))])
    return float(np.max(numbers, where=np.isfinite(numbers), initial=1))


def adjoint(x: Any) -> Any:
    """Return the conjugate transpose of an array or a tensor."""
    return (un.conj(x) if isinstance(x, un.Tensor) else x.conj()).mT


def record(name: str, *fields: Any, **others: Any) -> None:
    """Make the record of a function of whole matrices, in which any element affects all."""
    defaults: dict[str, Any] = {
        "rounding": Rounding.NORMWISE,
        "dtypes": DTYPES,
        "invalid": NOT_SQUARE,
        "is_linear": False,
        "keeps_zero_signs": False,
        "zero_beats_nan": False,
    }
    Record(name, *fields, **defaults | others)
