"""Small windows as shifted slices, of which XLA makes one vectorised loop.

A *tap* is one offset in the window. Its slice has the element at that offset of every window.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from math import prod

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.kernels import spans
from ..in_place import as_call, in_order
from .wrappers import Ints, Kernel

MAX_TAPS = 64  # more would take XLA too long to compile
_MAX_PHASES = 16


def are_few(window: Ints, stride: Ints) -> bool:
    """Tell whether to spell out such windows."""
    return prod(window) <= MAX_TAPS and prod(stride) <= _MAX_PHASES


def taps_of(x: Array, window: Ints, stride: Ints, dilation: Ints) -> list[Array]:
    """Return the slice of each tap along the last axes, in row-major order."""
    others = x.ndim - len(window)
    reach = np.subtract(x.shape[others:], spans(window, dilation)) + 1
    starts = [np.multiply(tap, dilation) for tap in np.ndindex(window)]
    return [
        lax.slice(x, (*[0] * others, *at), (*x.shape[:others], *at + reach), (1,) * others + stride)
        for at in starts
    ]


def folded(taps: Sequence[Array], window: Ints, sizes: Ints, stride: Ints, dilation: Ints) -> Array:
    """Return the sum of some slices, each put where `taps_of` takes it from.

    The elements that are whole strides apart, a *phase*, are added up first, and then interleaved.
    That takes a sixth of the time of putting zeros between the elements of each slice.
    """
    ndim, dtype = len(sizes), taps[0].dtype
    others, places = taps[0].shape[:-ndim], taps[0].shape[-ndim:]
    counts = [-(-size // step) for size, step in zip(sizes, stride, strict=True)]
    terms: dict[Ints, list[Array]] = {phase: [] for phase in np.ndindex(stride)}
    for tap, values in zip(np.ndindex(window), taps, strict=True):
        before, phase = np.divmod(np.multiply(tap, dilation), stride)
        after = np.subtract(counts, places) - before
        terms[tuple(phase)].append(padded(values, before, after, 0))
    zeros = jnp.zeros((*others, *counts), dtype)
    parts = [reduce(lax.add, own) if own else zeros for own in terms.values()]
    for axis, step in reversed(list(enumerate(stride, len(others)))):
        runs = [parts[first : first + step] for first in range(0, len(parts), step)]
        parts = [lax.collapse(jnp.stack(run, axis + 1), axis, axis + 2) for run in runs]
    return lax.slice(parts[0], (0,) * parts[0].ndim, others + sizes)


def padded(x: Array, before: Iterable[int], after: Iterable[int], value: float) -> Array:
    """Return `x` with `value` around its last axes."""
    widths = [(int(low), int(high), 0) for low, high in zip(before, after, strict=True)]
    return lax.pad(x, np.array(value, x.dtype), [(0, 0, 0)] * (x.ndim - len(widths)) + widths)


def stored(x: Array) -> Array:
    """Return `x`, computed once for all its readers."""
    return in_order([x])[0]


def unfused(kernel: Kernel) -> Kernel:
    """Return a kernel for a CPU whose inputs and result are in memory.

    XLA would compute an input anew for each tap, and the result for each of its readers. That is
    slow, and the copies may round differently, so that none of them equals their maximum.
    """
    return lambda *inputs: as_call(lambda: [kernel(*inputs)])[0]
