"""NumPy's functions for arrays whose length is traced. They mask the padded array."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

import unified as un
from unified._ops.checks import ensure
from unified._support.source import at
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.extents import Extent, Mask, Span, along, filling, moved
from unified._wrap_numpy.arrays.linear import Linear
from unified._wrap_numpy.arrays.values import Ragged, Value
from unified._wrap_numpy.session import session

Extents = tuple[Extent | None, ...]


def parts(thing: Any) -> tuple[Any, Extents]:
    """Return any operand as a padded tensor, or a number, and its extents."""
    if type(thing) is Ragged:
        return thing._padded._read(), thing._extents
    if type(thing) in conversion.PYTHON_NUMBERS or thing is None:
        return thing, ()
    x = conversion.operand(thing) if isinstance(thing, Value) else conversion.tensor_of(thing)
    return x, (None,) * x.ndim


def made(x: Tensor, extents: Sequence[Extent | None]) -> Any:
    """Return the value for a padded tensor."""
    return Ragged(conversion.new_array(x), tuple(extents)) if any(extents) else conversion.result(x)


def validity(extents: Sequence[Extent | None]) -> Tensor:
    """Return bools that broadcast against a padded array, and are true at its elements."""
    masks = [along(x.is_valid(), axis, len(extents)) for axis, x in enumerate(extents) if x]
    return reduce(un.logical_and, masks) if masks else un.asarray(True)


def aligned(thing: Any, extents: Extents, shape: Sequence[int] | None = None) -> Any:
    """Return an operand with its elements at the positions of `extents`, for broadcasting.

    Where only the operand has an extent, it must fill the size in `shape`.
    """
    x, own = parts(thing)
    for back in range(1, min(len(own), len(extents)) + 1):
        source, target, size = own[-back], extents[-back], x.shape[-back]
        if source or (target and size != 1):
            target = target or filling((shape or x.shape)[-back])
            x = moved(x, x.ndim - back, source or filling(size), target)
    return x


def elementwise(fn: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """Apply a function of tensors that broadcasts its operands."""
    layouts = [_layout(x) for x in operands]
    rank = max(map(len, layouts))
    extents: list[Extent | None] = []
    shape = []
    for back in range(rank, 0, -1):
        axes = [layout[-back] for layout in layouts if len(layout) >= back]
        sizes = [x for x in axes if isinstance(x, int) and x != 1]
        traced = [x for x in axes if not isinstance(x, int)]
        extents.append(None if sizes or not traced else min(traced, key=lambda x: x.size))
        shape.append(sizes[0] if sizes else 1)
    inputs = [aligned(x, tuple(extents), shape) for x in operands]
    if fn in (np.power, un.pow) and np.ndim(inputs[1]):  # padding must not raise
        inputs[1] = un.where(validity(extents), inputs[1], 1)
    results = fn(*inputs, **options)
    if isinstance(results, tuple):
        return tuple([made(x, extents) for x in results])
    return made(results, extents)


def _layout(thing: Any) -> list[Extent | int]:
    if type(thing) is Ragged:
        return [x or size for x, size in zip(thing._extents, thing._padded.shape, strict=True)]
    return list(np.shape(thing))


def _unary(fn: Callable[..., Any], a: Ragged, *args: Any, **kwargs: Any) -> Any:
    return made(fn(a._padded._read(), *args, **kwargs), a._extents)


def _reduction(
    fn: Callable[..., Any], a: Ragged, axis: Any = None, *, keepdims: bool = False, **options: Any
) -> Any:
    """`fn` takes the padded tensor, its validity, the number of elements, and NumPy's options."""
    x, extents = parts(a)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    reduced = [extents[index] if index in axes else None for index in range(x.ndim)]
    count = prod([a.shape[index] for index in axes])
    valid = validity(reduced)
    if "where" in options:
        valid = un.broadcast_to(valid & aligned(options.pop("where"), extents, x.shape), x.shape)
        count = conversion.result(un.count_nonzero(valid, axis=axes, keepdims=keepdims))
    found = fn(x, valid, count, axis=axes, keepdims=keepdims, **options)
    kept = [None if index in axes else extent for index, extent in enumerate(extents)]
    return made(found, kept if keepdims else [x for i, x in enumerate(kept) if i not in axes])


def _with_neutral(fn: Callable[..., Any], neutral: Any) -> Callable[..., Any]:
    def masked(x: Tensor, valid: Tensor, count: Any, **options: Any) -> Any:
        return fn(un.where(valid, x, un.asarray(neutral, x.dtype)), **options)

    return partial(_reduction, masked)


def _mean(x: Tensor, valid: Tensor, count: Any, **options: Any) -> Any:
    x = x if x.dtype.kind in "fc" else un.astype(x, un.float64)
    total = np.sum(un.where(valid, x, 0), **options)
    return total / conversion.tensor_of(count, total.dtype)


def _variance(x: Tensor, valid: Tensor, count: Any, ddof: Any = 0, **options: Any) -> Any:
    counts = un.count_nonzero(un.broadcast_to(valid, x.shape), axis=options["axis"], keepdims=True)
    centred = un.abs(x - _mean(x, valid, counts, **options | {"keepdims": True}))
    return _mean(centred * centred, valid, np.maximum(count - ddof, 0), **options)


def _deviation(x: Tensor, valid: Tensor, count: Any, **options: Any) -> Any:
    return un.sqrt(_variance(x, valid, count, **options))


def _extreme(fn: Callable[..., Any], sign: int) -> Callable[..., Any]:
    def masked(x: Tensor, valid: Tensor, count: Any, **options: Any) -> Any:
        if options.get("initial") is None and isinstance(count, Value):
            ensure(conversion.tensor_of(count > 0), f"{fn.__name__}: the array is empty.")
        return fn(un.where(valid, x, _worst(x, sign)), **options)

    return partial(_reduction, masked)


def _worst(x: Tensor, sign: int) -> Any:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min if sign > 0 else np.iinfo(x.dtype).max
    return sign < 0 if x.dtype == bool else -sign * np.inf


def _place_of_extreme(fn: Callable[..., Any], a: Ragged, axis: Any = None) -> Any:
    (extent,) = _vector(a)._extents
    assert extent is not None
    x, best = a._padded._read(), conversion.tensor_of(fn(a, axis))
    position = un.argmax(extent.is_valid() & ((x == best) | (x != x)))
    return conversion.result(extent.ranks()[position])


def _vector(a: Any) -> Any:
    if a.ndim != 1:
        a._read()  # raises
    return a


def _norm(x: Ragged, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, "fro", 1, 2, np.inf):
        x._read()  # raises

    def masked(x: Tensor, valid: Tensor, count: Any, axis: Any, keepdims: bool) -> Any:
        axis = None if len(axis) == x.ndim else axis
        return np.linalg.norm(un.where(valid, x, 0), ord, axis, keepdims)

    return _reduction(masked, x, axis, keepdims=keepdims)


def matmul(a: Any, b: Any) -> Any:
    """Return the product of vectors and matrices."""
    if not (0 < np.ndim(a) <= 2 and 0 < np.ndim(b) <= 2):
        return a * b if 0 in (np.ndim(a), np.ndim(b)) else _vector(a)._read() @ b._read()
    (x, left), (y, right) = parts(a), parts(b)
    first, second = left[-1] or filling(x.shape[-1]), right[0] or filling(y.shape[0])
    if left[-1] or right[0]:
        # The vector moves rather than the matrix, and else the longer of the two.
        common = first if (-x.ndim, first.size) <= (-y.ndim, second.size) else second
        valid = common.is_valid()
        x = un.where(valid, moved(x, x.ndim - 1, first, common), un.zeros((), x.dtype))
        y = un.where(along(valid, 0, y.ndim), moved(y, 0, second, common), un.zeros((), y.dtype))
    return made(x @ y, (*left[:-1], *right[1:]))


def _flip(m: Ragged, axis: Any = None) -> Any:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple([slice(None, None, -1 if index in axes else 1) for index in range(m.ndim)])]


def _transpose(a: Ragged, axes: Any = None) -> Ragged:
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return Ragged(a._padded.transpose(tuple(order)), tuple([a._extents[i] for i in order]))


def _cumsum(a: Ragged, axis: Any = None) -> Any:
    x, extents = parts(_vector(a) if axis is None else a)
    return made(un.where(validity(extents), x, un.zeros((), x.dtype)).cumsum(axis), extents)


def _diff(a: Ragged) -> Any:
    return a[..., 1:] - a[..., :-1]


def nonzero(a: Any) -> tuple[Any, ...]:
    """Return the indices of the true elements of an array that has no values yet."""
    x = conversion.tensor_of(a, np.dtype(bool))
    mask = Mask(un.reshape(x, (x.size,)))
    return tuple([made(un.asarray(i.ravel()), [mask]) for i in np.indices(x.shape)])


def settled(x: Any, *, checks: bool = True) -> Any:
    """Return a window as an ordinary array, with a check that it is not cut short.

    Anything else stays as it is. So does a window if a loop can be unrolled, which needs no check.
    """
    if type(x) is not Ragged or any(region.can_unroll for region in session().regions):
        return x
    spans = [extent for extent in x._extents if extent is not None]
    if not all(type(span) is Span and span.is_window for span in spans):
        return x
    for span in spans if checks else ():
        message = "wrap_numpy: compiled code cannot use a slice here that runs past its array."
        ensure(span.length.tensor() == span.size, message + at())
    return x._padded


def compacted(a: Ragged) -> Ragged:
    """Return a copy that has spans in place of masks. Writing to it would be lost, and raises."""
    spans = tuple([Span(Linear(0), x.length, x.size) if type(x) is Mask else x for x in a._extents])
    padded = conversion.new_array(aligned(a, spans))
    padded._is_writeable = False
    return Ragged(padded, spans)


_SAME_SHAPE = (
    np.real, np.imag, np.round, np.copy, np.array, np.astype, np.angle, np.sinc, np.nan_to_num,
    np.zeros_like, np.ones_like, np.empty_like,
)  # fmt: skip

# A call with arguments that its entry does not take cannot be compiled.
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    **{fn: partial(_unary, fn) for fn in _SAME_SHAPE},
    **{fn: partial(elementwise, fn) for fn in (np.where, np.clip, np.isclose)},
    np.sum: _with_neutral(np.sum, 0),
    np.prod: _with_neutral(np.prod, 1),
    np.any: _with_neutral(np.any, 0),
    np.all: _with_neutral(np.all, 1),
    np.nansum: _with_neutral(np.nansum, 0),
    np.count_nonzero: _with_neutral(np.count_nonzero, 0),
    np.mean: partial(_reduction, _mean),
    np.var: partial(_reduction, _variance),
    np.std: partial(_reduction, _deviation),
    **dict.fromkeys((np.max, np.amax), _extreme(np.max, 1)),
    **dict.fromkeys((np.min, np.amin), _extreme(np.min, -1)),
    np.argmax: partial(_place_of_extreme, np.max),
    np.argmin: partial(_place_of_extreme, np.min),
    np.linalg.norm: _norm,
    np.matmul: matmul,
    np.dot: matmul,
    np.inner: lambda a, b: matmul(a, np.transpose(b)),
    np.vdot: lambda a, b: matmul(np.conj(_vector(a)), b),
    np.outer: lambda a, b: _vector(a)[:, None] * _vector(b)[None, :],
    np.flip: _flip,
    np.transpose: _transpose,
    np.ravel: _vector,
    np.cumsum: _cumsum,
    np.diff: _diff,
    np.shape: lambda a: a.shape,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.ndim: lambda a: a.ndim,
}
