"""Ops on sliding windows: convolution and pooling."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import unified as un
from unified._interface.dtypes import Array
from unified._ops import convolution, pooling, windows
from unified._ops.windows import Ints

from .._dtypes import NUMBERS, REAL_NUMBERS
from .._tolerances import Rounding
from .record import LONG, Example, Record, Source
from .reductions import in_float32

_IMAGES = np.sin(np.arange(120.0)).reshape(2, 2, 5, 6)
_FILTERS = np.cos(np.arange(36.0)).reshape(3, 2, 2, 3)
_ALIKE = _IMAGES[..., :2, :3], _FILTERS[:2]  # no shape tells their gradients apart
_PLAIN = {"stride": (1, 1), "dilation": (1, 1)}
_WIDE = (un.float32, un.float64, un.complex64, un.complex128)

# The window, stride and dilation of successive axes.
_GEOMETRIES = [(2, 1, 1), (2, 2, 1), (2, 1, 2), (1, 2, 1), (3, 2, 1), (2, 3, 2)]


def _layout(source: Source) -> tuple[int, int, Ints]:
    """Return a batch size, a number of channels, and 1 to 3 spatial sizes."""
    shape = source.shape(1)
    batch, channels, *sizes = (1,) * (3 - len(shape)) + shape
    return batch * (0 not in sizes), channels, tuple([size or 2 for size in sizes[-3:]])


def _geometry(source: Source, sizes: Ints) -> tuple[Ints, Ints, dict[str, Any]]:
    """Return a window that fits, how many places it takes, and its stride and dilation."""
    first = source.choice(range(len(_GEOMETRIES)))
    window, stride, dilation = zip(*(_GEOMETRIES * 2)[first : first + len(sizes)], strict=True)
    window = tuple(np.minimum(window, np.subtract(sizes, 1) // dilation + 1).tolist())
    counts = _unfold(np.empty(sizes), window, stride, dilation).shape[len(sizes) :]
    return window, counts, {"stride": stride, "dilation": dilation}


def convolution_shapes(source: Source) -> tuple[Ints, Ints, Ints, dict[str, Any]]:
    """Return the shapes of an input, a weight and their result, and the settings."""
    batch, channels, sizes = _layout(source)
    window, counts, settings = _geometry(source, sizes)
    groups = source.choice([1, 1, channels if 0 < channels < LONG else 1])
    filters = groups * source.choice([2, 1, 2, 2])
    x, weight = (batch, channels, *sizes), (filters, channels // groups, *window)
    return x, weight, (batch, filters, *counts), {**settings, "groups": groups}


def _unfold_sample(source: Source) -> Example:
    batch, channels, sizes = _layout(source)
    window, _, settings = _geometry(source, sizes)
    return Example(source.array((batch, channels, *sizes)), window, **settings)


def _fold_sample(source: Source) -> Example:
    batch, channels, sizes = _layout(source)
    window, counts, settings = _geometry(source, sizes)
    return Example(source.array((*window, batch, channels, *counts)), sizes, **settings)


def _conv_sample(source: Source) -> Example:
    x, weight, _, settings = convolution_shapes(source)
    same = "same" if max(settings["stride"]) == 1 else "valid"
    padding = source.choice([0, 1, same, (2, 0, 1)[: len(x) - 2]])
    return Example(source.array(x), source.array(weight), padding=padding, **settings)


def _transpose_sample(source: Source) -> Example:
    x, weight, y, settings = convolution_shapes(source)
    return Example(source.array(y), source.array(weight), sizes=x[2:], **settings)


def _transposed_layer_sample(source: Source) -> Example:
    _, weight, y, settings = convolution_shapes(source)
    stride, dilation = np.array(settings["stride"]), np.array(settings["dilation"])
    most = np.maximum(stride, dilation) - 1
    extra = source.choice([0 * most, most, most])
    full = np.subtract(y[2:], 1) * stride + np.subtract(weight[2:], 1) * dilation + 1
    padding = np.minimum(source.choice([0, 1, 0, 2]), (full + extra - 1) // 2)
    settings |= {"padding": tuple(padding.tolist()), "output_padding": tuple(extra.tolist())}
    return Example(source.array(y), source.array(weight), **settings)


def _weight_sample(source: Source) -> Example:
    x, weight, y, settings = convolution_shapes(source)
    return Example(source.array(x), source.array(y), window=weight[2:], **settings)


def _pool_sample(source: Source) -> Example:
    batch, channels, sizes = _layout(source)
    window, _, settings = _geometry(source, sizes)
    is_padded = source.choice([False, True, True])
    return Example(
        source.array((batch, channels, *sizes)),
        window=window,
        stride=settings["stride"],
        padding=tuple([size // 2 * is_padded for size in window]),
    )


def _unfold(x: Array, window: Ints, stride: Ints, dilation: Ints) -> Any:
    axes = tuple(range(-len(window), 0))
    view: Any = sliding_window_view(x, tuple(np.subtract(window, 1) * dilation + 1), axes)
    picked = view[..., *[slice(None, None, step) for step in (*stride, *dilation)]]
    return np.moveaxis(picked, axes, range(len(window)))


def _taps(window: Ints, counts: Ints, stride: Ints, dilation: Ints) -> Iterator[tuple[Any, Any]]:
    """Yield each offset in the window, and the index of the elements that it meets."""
    for offset in np.ndindex(window):
        starts = np.multiply(offset, dilation)
        yield offset, (..., *map(slice, starts, starts + np.multiply(counts, stride), stride))


def _fold(x: Array, sizes: Ints, stride: Ints, dilation: Ints) -> Any:
    ndim = len(sizes)
    total = np.zeros(x.shape[ndim:-ndim] + sizes, x.dtype)
    for offset, met in _taps(x.shape[:ndim], x.shape[-ndim:], stride, dilation):
        total[met] += x[offset]
    return total


def _split(x: Array, axis: int, groups: int) -> Array:
    return np.stack(np.split(x, groups, axis))


def conv_reference(
    x: Array,
    weight: Array,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    einsum: Any = np.einsum,
) -> Any:
    window, weight = weight.shape[2:], weight.astype(x.dtype)
    stride, dilation = (tuple(np.broadcast_to(n, len(window))) for n in (stride, dilation))
    if padding == "same":
        total = np.subtract(window, 1) * dilation
    else:
        total = 2 * np.broadcast_to(0 if padding == "valid" else padding, len(window))
    x = np.pad(x, [(0, 0), (0, 0), *zip(total // 2, total - total // 2, strict=True)])
    met = _unfold(_split(x, 1, groups), window, stride, dilation)
    filters = _split(weight, 0, groups)
    terms = [einsum("gnc...,gfc->gnf...", met[i], filters[..., *i]) for i in np.ndindex(window)]
    return np.concatenate(list(np.sum(terms, 0, x.dtype)), 1)


def _conv_transpose(
    y: Array, weight: Array, sizes: Ints, groups: int, einsum: Any = np.einsum, **geometry: Ints
) -> Any:
    filters = _split(weight, 0, groups)
    x = np.zeros((groups, len(y), weight.shape[1], *sizes), y.dtype)
    for offset, met in _taps(weight.shape[2:], y.shape[2:], **geometry):
        x[met] += einsum("gnf...,gfc->gnc...", _split(y, 1, groups), filters[..., *offset])
    return np.concatenate(list(x), 1)


def _transposed_layer(
    x: Array,
    weight: Array,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    **given: Any,
) -> Any:
    geometry, window = _PLAIN | given, weight.shape[2:]
    reach = np.subtract(window, 1) * geometry["dilation"] + 1
    sizes = np.subtract(x.shape[2:], 1) * geometry["stride"] + reach + output_padding
    full = _conv_transpose(x, weight.astype(x.dtype), tuple(sizes), groups, np.einsum, **geometry)
    return full[..., *map(slice, np.broadcast_to(padding, len(window)), sizes - padding)]


def _conv_weight(
    x: Array, y: Array, window: Ints, groups: int, einsum: Any = np.einsum, **geometry: Ints
) -> Any:
    weight = np.zeros((groups, y.shape[1] // groups, x.shape[1] // groups, *window), x.dtype)
    places = "uvw"[: len(window)]
    for offset, met in _taps(window, y.shape[2:], **geometry):
        factors = _split(x, 1, groups)[met], _split(y, 1, groups)
        weight[..., *offset] = einsum(f"gnc{places},gnf{places}->gfc", *factors)
    return np.concatenate(list(weight))


def _pool_windows(x: Array, fill: Any, window: Ints, stride: Ints, padding: Ints) -> Any:
    """Return the elements of each window along the first axis."""
    x = np.pad(x, [(n, n) for n in (0, 0, *padding)], constant_values=fill)
    met = _unfold(x, window, stride, (1,) * len(window))
    return np.stack([met[offset] for offset in np.ndindex(window)])


def _max_pool(x: Array, **settings: Ints) -> Any:
    least = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return _pool_windows(x, least, **settings).max(0)


def _max_pool_gradient(g: Array, x: Array, **settings: Ints) -> list[Any]:
    owners = _pool_windows(np.arange(x.size).reshape(x.shape), -1, **settings)
    values = x.ravel()[owners]
    wins = (owners >= 0) & ((values == _max_pool(x, **settings)) | np.isnan(values))
    return [np.bincount(owners[wins], (g / wins.sum(0) * wins)[wins], x.size).reshape(x.shape)]


def _sum_pool(x: Array, **settings: Ints) -> Any:
    return _pool_windows(x, 0, **settings).sum(0)


def _avg_pool(x: Array, **settings: Ints) -> Any:
    return _pool_windows(x, 0, **settings).mean(0)


_BAD_POOLS: list[tuple[Example, type[Exception]]] = [
    (Example(_IMAGES, 6), un.ShapeError),
    (Example(_IMAGES, 0), un.ShapeError),
    (Example(_IMAGES, 2.0), un.DTypeError),
    (Example(_IMAGES, (2,)), un.ShapeError),
    (Example(_IMAGES, 2, stride=0), un.ShapeError),
    (Example(_IMAGES, 3, padding=2), un.ShapeError),
    (Example(_IMAGES[0, 0], 2), un.ShapeError),
    (Example(_IMAGES[:, :, :0], 2, padding=1), un.ShapeError),
]
_sum_record = partial(Record, rounding=Rounding.SUM, keeps_zero_signs=False)

Record(
    "unfold",
    windows.unfold,
    _unfold,
    _unfold_sample,
    invalid=[(Example(_IMAGES, (6, 1), **_PLAIN), un.ShapeError)],
)
_sum_record(
    "fold",
    windows.fold,
    in_float32(_fold),
    _fold_sample,
    dtypes=NUMBERS,
    invalid=[(Example(_IMAGES, (5, 6), **_PLAIN), un.ShapeError)],
)
_sum_record(
    "conv",
    un.nn.conv,
    in_float32(conv_reference),
    _conv_sample,
    dtypes=NUMBERS,
    also_smooth=[Example(*_ALIKE)],
    always=[
        Example(_IMAGES.astype(np.float32), _FILTERS, padding="same"),
        Example(np.ones((1, 1, 3000), np.float16), np.ones((1, 1, 3000), np.float16)),
    ],
    invalid=[
        (Example(_IMAGES, _FILTERS[:, :1]), un.ShapeError),
        (Example(_IMAGES, _FILTERS[:, :1], groups=2), un.ShapeError),
        (Example(_IMAGES, _FILTERS, groups=0), un.ShapeError),
        (Example(_IMAGES, _FILTERS[0]), un.ShapeError),
        (Example(_IMAGES, _FILTERS[..., :0]), un.ShapeError),
        (Example(_IMAGES, _FILTERS, dilation=3), un.ShapeError),
        (Example(_IMAGES, _FILTERS, stride=(1, 1, 1)), un.ShapeError),
        (Example(_IMAGES, _FILTERS, stride=1.5), un.DTypeError),
        (Example(_IMAGES, _FILTERS, padding=-1), un.ShapeError),
        (Example(_IMAGES, _FILTERS, padding="full"), un.ShapeError),
        (Example(_IMAGES, _FILTERS, padding="same", stride=2), un.ShapeError),
        (Example(_IMAGES > 0, _FILTERS > 0), un.DTypeError),
    ],
    is_product=True,
)
_sum_record(
    "conv_transpose",
    convolution.conv_transpose,
    _conv_transpose,
    _transpose_sample,
    dtypes=_WIDE,
    also_smooth=[Example(*_ALIKE, sizes=(3, 5), groups=1, **_PLAIN)],
    invalid=[(Example(_IMAGES, _FILTERS, sizes=(6, 8), groups=1, **_PLAIN), un.ShapeError)],
    is_product=True,
)
# The layer. The record above is that of the op which it shares with the gradient of `conv`.
_sum_record(
    "nn.conv_transpose",
    un.nn.conv_transpose,
    in_float32(_transposed_layer),
    _transposed_layer_sample,
    dtypes=NUMBERS,
    also_smooth=[Example(*_ALIKE)],
    always=[Example(_IMAGES.astype(np.float32), _FILTERS[:2], padding=1)],
    invalid=[
        (Example(_IMAGES, _FILTERS), un.ShapeError),
        (Example(_IMAGES, _FILTERS[0]), un.ShapeError),
        (Example(_IMAGES, _FILTERS[:2, ..., :0]), un.ShapeError),
        (Example(_IMAGES[:, :, :0], _FILTERS[:2]), un.ShapeError),
        (Example(*_ALIKE, groups=3), un.ShapeError),
        (Example(*_ALIKE, padding=2), un.ShapeError),
        (Example(*_ALIKE, padding="same"), un.DTypeError),
        (Example(*_ALIKE, stride=2, output_padding=2), un.ShapeError),
        (Example(_IMAGES > 0, _FILTERS[:2] > 0), un.DTypeError),
    ],
    is_product=True,
)
_sum_record(
    "conv_weight",
    convolution.conv_weight,
    _conv_weight,
    _weight_sample,
    dtypes=_WIDE,
    also_smooth=[Example(*_ALIKE, window=(1, 1), groups=1, **_PLAIN)],
    invalid=[(Example(_IMAGES, _IMAGES, window=(2, 2), groups=1, **_PLAIN), un.ShapeError)],
    is_product=True,
)
Record(
    "max_pool",
    un.nn.max_pool,
    _max_pool,
    _pool_sample,
    dtypes=REAL_NUMBERS,
    gradient=_max_pool_gradient,
    invalid=[*_BAD_POOLS, (Example(_IMAGES * 1j, 2), un.DTypeError)],
    keeps_zero_signs=False,
)
_sum_record(
    "sum_pool",
    pooling.sum_pool,
    _sum_pool,
    _pool_sample,
    dtypes=_WIDE,
    invalid=[(Example(_IMAGES, window=(6, 6), stride=(1, 1), padding=(0, 0)), un.ShapeError)],
)
_sum_record("avg_pool", un.nn.avg_pool, in_float32(_avg_pool), _pool_sample, invalid=_BAD_POOLS)
