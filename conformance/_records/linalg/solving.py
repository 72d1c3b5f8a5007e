"""Linear systems, inverses, determinants and the Cholesky factor."""

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np
import scipy.linalg

import unified as un
from unified._interface.dtypes import Array
from unified._ops.linalg.cofactors import cofactors

from ..elementwise import MATRIX, VECTOR
from ..record import Example, Source, picking
from .matrices import (
    DENSE,
    NO_MATRICES,
    NO_MATRIX,
    NOT_SQUARE,
    ONE_SINGULAR,
    Invalid,
    condition,
    per_matrix,
    record,
    regular,
    small,
)

_BAD_SYSTEMS: Invalid = [
    (Example(MATRIX, VECTOR), un.ShapeError),
    (Example(np.eye(2), VECTOR), un.ShapeError),
    (Example(np.eye(3), MATRIX), un.ShapeError),
    (Example(np.eye(3), np.array(1.0)), un.ShapeError),
    (Example(ONE_SINGULAR, np.ones((3, 3, 1))), un.ShapeError),
]
_SQUARES = [Example(x) for x in (DENSE, ONE_SINGULAR, NO_MATRICES, np.eye(2, dtype=bool))]
_SYSTEMS = [
    Example(DENSE, DENSE[0, :, :2]),
    Example(DENSE[0], DENSE),
    Example(ONE_SINGULAR * [[1], [0], [1]], np.array([1, 2, 3], np.int8)),
    Example(ONE_SINGULAR, np.array([[1, np.inf], [2, 3], [4, 5]])),
]


def _pivoting(source: Source, *, square: bool = True) -> Array:
    """Return regular matrices whose largest elements are off the diagonal."""
    return np.roll(regular(source, square=square), 1, -2)


def _right_side(source: Source, a: Array) -> Array:
    *batch, size, _ = a.shape
    shapes = [(*batch, size, size)] * 3 + [(size,), (2, *[1] * len(batch), size, 1), (size, size)]
    return small(source, source.choice(shapes))


def _system_sample(source: Source) -> Example:
    a = _pivoting(source)
    return Example(a, _right_side(source, a))


def _triangular_sample(source: Source) -> Example:
    a = regular(source)
    return Example(a, _right_side(source, a), lower=source.choice([False, True, True]))


def _solver(reference: Callable[..., Array], read: Any = None) -> Callable[..., Array]:
    def solve(a: Array, b: Array, **options: Any) -> Array:
        columns = b[:, None] if b.ndim == 1 else b
        batch = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
        stacks = [np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, columns)]
        x = per_matrix(reference, read)(*stacks, **options)
        x = np.where(np.isfinite(x).all(-2, keepdims=True), x, np.nan)
        return x[..., 0] if b.ndim == 1 else x

    return solve


def _triangle(x: Array, lower: bool = False) -> Array:
    return np.tril(x) if lower else np.triu(x)


def _substitute(a: Array, b: Array, lower: bool = False) -> Array:
    if a.ndim > 2 or not b.size:  # SciPy would loop
        return np.linalg.solve(a, b)
    return np.asarray(scipy.linalg.solve_triangular(a, b, lower=lower, check_finite=False))


def _power(x: Array, n: int) -> Array:
    if n < 0:
        return np.asarray(per_matrix(lambda y: np.linalg.matrix_power(y, n))(x))
    wide = x.astype(np.float32) if x.dtype == np.float16 else x
    return np.linalg.matrix_power(wide, n).astype(x.dtype)


def _power_condition(x: Array) -> float:
    """Which elements of a product an infinity makes NaN depends on the order of the factors."""
    return np.inf if np.isinf(x).any() else condition(x)


def _det_condition(x: Array) -> float:
    """NumPy goes by the logarithm, whose rounding the exponential magnifies."""
    logs = abs(np.linalg.slogdet(x).logabsdet)
    return condition(x) + float(np.max(logs, where=np.isfinite(logs), initial=0))


def _cofactors(x: Array, *directions: Array) -> Array:
    """The determinant is linear in each row, so each derivative replaces one."""
    size = x.shape[-1]
    result = np.zeros_like(x)
    for row, *others in permutations(range(size), 1 + len(directions)):
        replaced = np.repeat(x[..., None, :, :], size, -3)
        replaced[..., row, :] = np.eye(size)
        for other, direction in zip(others, directions, strict=True):
            replaced[..., other, :] = direction[..., None, other, :]
        result[..., row, :] += np.linalg.det(replaced)
    return result


def _cofactors_sample(source: Source) -> Example:
    x = _pivoting(source)
    directions = [small(source, x.shape) for _ in range(source.choice([0, 0, 0, 1]))]
    # The rule of det passes on only cotangents, in which infinities spread as in any product.
    return Example(x, *[np.nan_to_num(y, posinf=1, neginf=-1) for y in directions])


record(
    "solve",
    un.linalg.solve,
    _solver(np.linalg.solve),
    _system_sample,
    always=_SYSTEMS,
    invalid=_BAD_SYSTEMS,
    condition=condition,
)
record(
    "solve_triangular",
    un.linalg.solve_triangular,
    _solver(_substitute, _triangle),
    _triangular_sample,
    always=_SYSTEMS,
    invalid=_BAD_SYSTEMS,
    condition=lambda a, _: max(condition(np.tril(a)), condition(np.triu(a))),
)
record(
    "inv",
    un.linalg.inv,
    per_matrix(np.linalg.inv),
    lambda source: Example(_pivoting(source)),
    always=_SQUARES,
    condition=condition,
)
record(
    "pinv",
    un.linalg.pinv,
    per_matrix(lambda x, rtol=None: np.linalg.pinv(x, rtol=rtol)),
    lambda source: Example(_pivoting(source, square=False), rtol=source.choice([None, None, 0.42])),
    always=[
        Example(DENSE[:, :3]),
        Example(ONE_SINGULAR * [[1], [0], [1]]),
        Example(np.zeros((2, 2, 3))),
    ],
    invalid=[
        *NO_MATRIX,
        (Example(MATRIX, rcond=0.1, rtol=0.1), un.ShapeError),
        (Example(MATRIX, rtol=[0.1, 0.2]), un.ShapeError),
    ],
    condition=condition,
)
record(
    "matrix_power",
    lambda x, n: un.linalg.matrix_power(x, n),
    _power,
    lambda source: Example(_pivoting(source), n=source.choice([2, -1, 0, 3, 1, -2])),
    always=[Example(DENSE, n=6), Example(ONE_SINGULAR, n=-3)],
    invalid=[(Example(MATRIX, n=2), un.ShapeError), (Example(np.eye(2), n=0.5), un.DTypeError)],
    condition=_power_condition,
)
record(
    "cholesky",
    un.linalg.cholesky,
    per_matrix(np.linalg.cholesky, lambda x, upper=False: _triangle(x, not upper)),
    lambda source: Example(regular(source), upper=source.choice([False, True])),
    always=[Example(DENSE @ DENSE.mT), *_SQUARES],
    condition=lambda x: condition(np.tril(x) + np.tril(x, -1).conj().mT),
)
record(
    "det",
    un.linalg.det,
    per_matrix(np.linalg.det),
    lambda source: Example(_pivoting(source)),
    always=_SQUARES,
    also_smooth=[Example(ONE_SINGULAR)],
    condition=_det_condition,
)
record(
    "slogdet",
    picking(un.linalg.slogdet),
    per_matrix(picking(np.linalg.slogdet)),
    lambda source: Example(_pivoting(source), part=source.choice([1, 1, 0])),
    always=[*_SQUARES, Example(ONE_SINGULAR, part=1), Example(DENSE * 1e200, part=1)],
    condition=condition,
)
record(
    "cofactors",
    cofactors,
    per_matrix(_cofactors),
    _cofactors_sample,
    dtypes=(un.float32, un.float64, un.complex64, un.complex128),
    always=[
        Example(ONE_SINGULAR),
        Example(DENSE[0, :5, :3] @ DENSE[1, :3, :5], DENSE[0, :5, :5], DENSE[1, :5, :5]),
    ],
    invalid=[*NOT_SQUARE, (Example(np.eye(2), np.eye(3)), un.ShapeError)],
    condition=lambda x, *_: 8 + _det_condition(x),
)
