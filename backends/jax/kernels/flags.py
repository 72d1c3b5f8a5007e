"""Searching arrays of bools in few kernels, each of which takes XLA some 20 ms to compile.

On a CPU it makes one vectorised kernel of the reduction of a pair, and up to four of a single one.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from jax import Array, lax

from .wrappers import Ints

MAX_FUSED = 32  # elements. XLA gives a longer reduction a kernel of its own

_MAX_TOGETHER = 16  # the arrays that they come from stay in memory until their kernel has run
_MAX_PADDED = 1 << 12


def any_set(flags: Sequence[Array]) -> Array:
    """Tell whether any element of some arrays is set."""
    rows = [lax.reshape(x, (x.size,)) for x in flags]
    found = [lax.reduce_or(x, [0]) for x in rows if x.size <= MAX_FUSED]
    found += [_any([x]) for x in rows if x.size > _MAX_PADDED]
    short = [x for x in rows if MAX_FUSED < x.size <= _MAX_PADDED]
    found += [_any(short[i : i + _MAX_TOGETHER]) for i in range(0, len(short), _MAX_TOGETHER)]
    return reduce(lax.bitwise_or, found)


def _any(rows: Sequence[Array]) -> Array:
    length, no = max(x.size for x in rows), np.False_
    merged = reduce(lax.bitwise_or, [lax.pad(x, no, [(0, length - x.size, 0)]) for x in rows])
    pair = lax.reduce((merged, merged), (no, no), lambda a, b: (a[0] | b[0], a[1] | b[1]), [0])
    return lax.bitwise_or(*pair)


def count_set(flags: Array, *, axis: Ints, keepdims: bool) -> Array:
    """Count the set flags in the loop that makes them. XLA would store them for a float sum."""
    ones, zero = flags.astype(np.int64), np.int64(0)
    pair = lax.reduce((ones, ones), (zero, zero), lambda a, b: (a[0] + b[0], a[1] + b[1]), axis)
    return lax.expand_dims(lax.max(*pair), axis if keepdims else ())


def first_flagged(flags: Array, x: Array) -> tuple[Array, Array]:
    """Tell whether any flag is set, and return the element of `x` at the first."""
    if x.size == 1:
        return lax.reshape(flags, ()), lax.reshape(x, ())
    flags, last = lax.reshape(flags, (x.size,)), np.int64(x.size - 1)
    places = lax.select(flags, lax.iota(np.int64, x.size), lax.full(flags.shape, last))
    is_set, place = lax.reduce(
        (flags, places), (np.False_, last), lambda a, b: (a[0] | b[0], lax.min(a[1], b[1])), [0]
    )
    found = lax.dynamic_slice(x.ravel(), [place], [1], allow_negative_indices=False)
    return is_set, lax.reshape(found, ())
