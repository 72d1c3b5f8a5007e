"""The values that examples are filled with: special ones, ordinary ones, ties and so on."""

from collections.abc import Callable
from itertools import product
from math import prod

import numpy as np

from unified._interface.dtypes import Array, DType, float_info, kind

Shape = tuple[int, ...]
# Makes the nth array of an example.
Filler = Callable[[Shape, DType, int, np.random.Generator], Array]


def special_values(dtype: DType) -> Array:
    """Return the values at which kernels go wrong. Subnormal numbers are tried on their own."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        return _special_complex(dtype)
    if kind(dtype) == "f":
        info = float_info(dtype)
        ordinary = [1, 1 + info.eps, -1, 0.5, 2, 3, -2.5, 0.1, 49, -20, 1e-4, 1000]
        ordinary.append(2.0 ** (info.nmant - 1) + 0.5)  # the largest size that has a fraction
        extremes = [info.max, info.min, info.tiny, np.inf, -np.inf, np.nan]
        return np.array([0.0, -0.0, *ordinary, *extremes], dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    signed = [-1, -2, -7, low, low + 1] if low else []
    return np.array([0, 1, 2, 3, 7, 64, high // 2 + 1, high - 1, high, *signed], dtype)


def _special_complex(dtype: DType) -> Array:
    """Both sides of the branch cuts, the branch points, and numbers whose squares do not fit."""
    info = float_info(dtype)
    huge, tiny = float(info.max) ** 0.6, float(info.tiny) ** 0.6
    parts = [
        (0, 0), (1, 0), (-1, 0), (0, 1), (info.max, info.min), (-2.5, 0), (-2.5, -0.0), (0, -2),
        (-0.0, 3), (0.5, 0.25), (-3, 4), (1e-4, -1e-5), (-20, 1), (0.1, 49), (huge, -huge),
        (tiny, tiny), (np.inf, 0), (-np.inf, 1), (1, np.inf), (np.nan, 1), (0, np.nan),
    ]  # fmt: skip
    return np.array([complex(*pair) for pair in parts], dtype)


def gradient_specials(dtype: DType) -> Array:
    """Kinks, poles and tails, without the extremes at which a formula's order of steps matters."""
    if dtype.kind == "c":
        parts = (0, 1, -2.5, np.inf, np.nan)
        return np.array([complex(*pair) for pair in product(parts, (0, 1, np.inf))], dtype)
    values = [0.0, -0.0, 1, -1, 0.5, 2, 3, -2.5, 30, -30, 1e-20, 1e20, np.inf, -np.inf, np.nan]
    return np.array(values, dtype)


def ordinary(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    if dtype.kind == "c":
        return np.asarray(rng.normal(0, 2, shape) + 1j * rng.normal(0, 2, shape), dtype)
    if kind(dtype) == "f":
        return np.asarray(rng.normal(0, 2, shape), dtype)
    low, high = {"b": (0, 2), "u": (0, 10), "i": (-9, 10)}[dtype.kind]
    return np.asarray(rng.integers(low, high, shape), dtype)


def ties(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    return np.asarray(rng.integers(0, 3, shape), dtype)


def subnormal(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    least = np.finfo(dtype).smallest_subnormal
    return np.asarray(rng.choice([least, -3 * least, 1000 * least, 0, 2], shape), dtype)


def packed(specials: Callable[[DType], Array], turn: int = 0) -> Filler:
    """Fill square arrays so that the first two hold every pair of special values between them.

    The first has one value per row; or with a `turn` of 1, all of them in each row.
    """

    def fill(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
        values = specials(dtype)
        row, column = np.divmod(np.arange(prod(shape)), len(values))
        return np.take(
            values, [row, column, row + 2 * column][(nth + turn) % 3], mode="wrap"
        ).reshape(shape)

    return fill


def paired(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    """Rows of two elements, with every pair of special values: each can decide a reduction."""
    return np.resize(np.array(list(product(special_values(dtype), repeat=2)), dtype), shape)


def sprinkled(specials: Callable[[DType], Array], shift: int = 0) -> Filler:
    """In a square, each row and column has one special value, so that a reduction can show it."""

    def fill(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
        array, values = ordinary(shape, dtype, nth, rng), specials(dtype)
        places = np.arange(0, array.size, max(len(values) + 1, array.size // len(values)))
        array.flat[(places + nth + shift) % max(array.size, 1)] = np.resize(values, len(places))
        return array

    return fill


def alone(value: float, owner: int) -> Filler:
    """One special value in the array numbered `owner`, so that no other can hide its effect."""

    def fill(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
        array = ordinary(shape, dtype, nth, rng)
        if nth == owner and array.size and kind(dtype) in "fc":
            array.flat[array.size // 3] = value
        return array

    return fill


def smooth(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    """Values at least 0.02 from each other, from those of two other arrays, and from integers."""
    grid = np.arange(0.31, 1.98, 0.02)
    sizes = grid[abs(grid - 1) > 0.02][nth % 3 :: 3]
    pool = np.concatenate([sizes, -sizes])
    values = rng.choice(pool, shape, replace=prod(shape) > len(pool))
    return np.asarray(values + 1j * rng.choice(pool, shape) if dtype.kind == "c" else values, dtype)


def moderate(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    """Floats of the magnitudes that `smooth` gives, but all distinct; or ordinary integers."""
    if kind(dtype) != "f":
        return ordinary(shape, dtype, nth, rng)
    values = rng.uniform(-1.66, 1.66, shape)
    return np.asarray(values + np.copysign(0.31, values), dtype)


def spread(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    """Smooth values, times 1, 4 or 16."""
    return np.asarray(smooth(shape, dtype, nth, rng) * 4 ** rng.integers(0, 3, shape), dtype)


def sparse(shape: Shape, dtype: DType, nth: int, rng: np.random.Generator) -> Array:
    """Smooth values, but for a 0 in every fourth place."""
    array = smooth(shape, dtype, nth, rng)
    array.flat[1::4] = 0
    return array
