"""The greatest element of each window, and its gradient."""

from functools import reduce
from math import prod
from typing import Any

import numpy as np

from ..._shared.types import Array
from .blocks import by_rows
from .windows import fold, unfold
from .wrappers import Ints, Kernel, in_float32

_MAX_TAPS = 64  # ties are counted in a uint8, so this must stay below 256
_MIN_SIZE_FOR_PHASES = 1 << 12


def max_pool(x: Array, *, window: Ints, stride: Ints, padding: Ints) -> Array:
    """One axis after the other, with no copy of the windows or of the padded input."""
    least = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    for axis, *settings in zip(range(-len(window), 0), window, stride, padding, strict=True):
        length, step, width = settings
        shape = list(x.shape)
        size, shape[axis] = shape[axis], (shape[axis] + 2 * width - length) // step + 1
        source, x = x.swapaxes(0, axis), np.full(shape, least, x.dtype)
        target = x.swapaxes(0, axis)
        if length > 2 * len(target):
            for place, start in enumerate(range(-width, len(target) * step - width, step)):
                target[place] = source[max(start, 0) : start + length].max(0)
            continue
        for offset in range(-width, min(length - width, size)):
            first = max(-(offset // step), 0)  # of the places at which it is no padding
            met = source[first * step + offset :: step][: len(target[first:])]
            own = target[first : first + len(met)]
            np.maximum(own, met, out=own)
    return x


def max_pool_backward(g: Array, x: Array, **settings: Ints) -> Array:
    window, stride, ndim = settings["window"], settings["stride"], len(settings["window"])
    if x.size < _MIN_SIZE_FOR_PHASES or max(prod(window), prod(stride)) > _MAX_TAPS:
        return _by_windows(g, x, **settings)

    def compute(x: Array, g: Array, out: Array) -> None:
        is_plain = np.isfinite(x).all() and np.isfinite(g).all()
        out[...] = (_by_phases if is_plain else _by_windows)(g, x, **settings)

    planes = [y.reshape(-1, *y.shape[-ndim:]) for y in (x, g)]
    return by_rows(compute, *planes).reshape(x.shape)


def _framed(x: Array, sizes: Ints, padding: Ints, fill: float) -> tuple[Array, Any]:
    """Return `x` within a frame of some sizes along the last axes, and where it lies in that."""
    ndim = len(sizes)
    frame = np.full(x.shape[:-ndim] + sizes, fill, x.dtype)
    inner: Any = (..., *map(slice, padding, np.add(padding, x.shape[-ndim:])))
    frame[inner] = x
    return frame, inner


def _outer_sizes(x: Array, padding: Ints) -> Ints:
    return tuple(
        [n + 2 * width for n, width in zip(x.shape[-len(padding) :], padding, strict=True)]
    )


def _by_windows(g: Array, x: Array, *, window: Ints, stride: Ints, padding: Ints) -> Array:
    outer, ones, within = _outer_sizes(x, padding), (1,) * len(window), tuple(range(len(window)))
    frame, inner = _framed(x, outer, padding, -np.inf)
    candidates = unfold(frame, window=window, stride=stride, dilation=ones)
    wins = (candidates == candidates.max(within)) | np.isnan(candidates)
    if any(padding):  # it would tie with elements that are -inf
        inside, _ = _framed(np.ones(x.shape, bool), outer, padding, False)
        wins &= unfold(inside, window=window, stride=stride, dilation=ones)
    shares = np.where(wins, g / wins.sum(within, g.dtype), 0)
    total: Array = fold(shares, sizes=outer, stride=stride, dilation=ones)[inner]
    return total


def _by_phases(g: Array, x: Array, *, window: Ints, stride: Ints, padding: Ints) -> Array:
    """For finite planes. A *phase* is the elements that are whole strides apart.

    With each phase flat in memory, one offset of all windows is one run, which NumPy vectorises.
    The windows that wrap around an edge get a gradient of 0.
    """
    counts = tuple(
        [-(-n // step) for n, step in zip(_outer_sizes(x, padding), stride, strict=True)]
    )
    frame, inner = _framed(x, tuple(np.multiply(counts, stride)), padding, -np.inf)
    views = {at: frame[:, *map(slice, at, frame.shape[1:], stride)] for at in np.ndindex(stride)}
    phases = {at: view.ravel() for at, view in views.items()}
    steps = [prod(counts[axis + 1 :]) for axis in range(len(counts))]
    taps = []  # the phase of each offset in the window, and where in that its run starts
    for offset in np.ndindex(window):
        ahead, at = zip(*map(divmod, offset, stride), strict=True)
        taps.append((at, sum(map(int.__mul__, ahead, steps))))
    length = len(x) * prod(counts) - taps[-1][1]
    runs = [phases[at][start : start + length] for at, start in taps]
    peaks = reduce(np.maximum, runs)
    wins = [run == peaks for run in runs]
    ties = reduce(np.add, [won.view(np.uint8) for won in wins])
    shares = _framed(g, counts, (0,) * len(counts), 0)[0].ravel()[:length] / ties
    totals = {at: np.zeros_like(phase) for at, phase in phases.items()}
    for (at, start), won in zip(taps, wins, strict=True):
        totals[at][start : start + length] += shares * won
    for at, view in views.items():
        view[...] = totals[at].reshape(view.shape)
    result: Array = frame[inner]
    return result


KERNELS: dict[str, Kernel] = {
    "max_pool": max_pool,
    "max_pool_backward": in_float32(max_pool_backward),
}
