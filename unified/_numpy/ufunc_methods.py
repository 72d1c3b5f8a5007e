"""What all ufuncs share: their keywords, and `reduce`, `accumulate`, `outer` and `at`."""

from functools import partial
from functools import reduce as fold
from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.dtypes import DType, as_dtype
from unified._interface.floats import within_default
from unified._interface.shapes import as_axes, as_axis, reduced
from unified._numpy import nan_reductions, reductions
from unified._numpy.host import INTO_ARRAY
from unified._numpy.table import SCIPY_UFUNCS, UFUNCS, Function, Lacking, is_scipys
from unified._ops.indexing import part
from unified._tensor.dispatch import operand, widened
from unified._tensor.numpy_calls import SAME_AS_OURS
from unified._tensor.tensor import Tensor, TensorLike
from unified._tensor.updates import refuse_slice, update

# Each takes `axis`, `keepdims`, `initial` and `where`.
_REDUCTIONS: dict[np.ufunc, Function] = {
    np.add: reductions.sum,
    np.multiply: reductions.prod,
    np.maximum: reductions.max,
    np.minimum: reductions.min,
    np.fmax: nan_reductions.nanmax,
    np.fmin: nan_reductions.nanmin,
}
_RUNNING: dict[np.ufunc, Function] = {np.add: un.cumulative_sum, np.multiply: un.cumulative_prod}
_LOGICAL = (np.logical_and, np.logical_or, np.logical_xor)
_OUTER_KEEPS_SCALARS_WEAK = np.add.outer(np.float32(1), 1.0).dtype == np.float32  # as in NumPy 2.6
# These can combine in any grouping, so a long axis takes few ops.
_ASSOCIATIVE = (
    *_REDUCTIONS, *_LOGICAL, np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.hypot,
    np.logaddexp, np.logaddexp2,
)  # fmt: skip


def run(ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a method of a ufunc, and store the results in the tensors that `out` names."""
    if ufunc not in SAME_AS_OURS and _composed(ufunc) is None:
        raise Lacking("this ufunc")
    if method not in _METHODS:
        raise Lacking("this method")
    # NumPy passes the first argument of a reduction twice if it came by keyword.
    options = {key: value for key, value in kwargs.items() if key not in ("out", "array")}
    targets = kwargs.get("out", (None,) * ufunc.nout)
    if not all(target is None or isinstance(target, Tensor) for target in targets):
        raise Lacking(INTO_ARRAY)
    is_elementwise = method in ("__call__", "outer") and ufunc.signature is None
    mask = options.pop("where", True) if is_elementwise else True
    result = _METHODS[method](ufunc, *args, **options)
    if result is None:
        return None
    results = [
        _stored(ufunc.__name__, x, target, mask, is_elementwise)
        for x, target in zip(result if ufunc.nout > 1 else [result], targets, strict=True)
    ]
    return tuple(results) if ufunc.nout > 1 else results[0]


def call(
    ufunc: np.ufunc,
    *args: TensorLike,
    dtype: Any = None,
    casting: Any = "same_kind",
    order: str = "K",
    subok: bool = True,
    **others: Any,
) -> Any:
    """Return `ufunc(*args)`, in the dtypes that NumPy would use."""
    if others.keys() - ({"axis"} if ufunc is np.vecdot else set()):
        raise Lacking(f"the keyword {', '.join(others)}")
    name = SAME_AS_OURS.get(ufunc)
    if name is not None and dtype is None and casting == "same_kind":
        return getattr(un, name)(*args, **others)
    operands = [operand(ufunc.__name__, x) for x in args]
    dtypes = loop_dtypes(ufunc, operands, dtype, casting)
    inputs = [un.asarray(x, one) for x, one in zip(operands, dtypes, strict=False)]
    if name is not None:
        return getattr(un, name)(*inputs, **others)
    result = _composed(ufunc)(*map(widened, inputs))
    if ufunc.nout == 1:
        return un.asarray(result, dtypes[-1])
    return tuple(map(un.asarray, result, dtypes[ufunc.nin :]))


def outer(ufunc: np.ufunc, a: TensorLike, b: TensorLike, **options: Any) -> Any:
    """Return the ufunc of each element of `a` with each of `b`."""
    if _OUTER_KEEPS_SCALARS_WEAK and not (np.ndim(a) and np.ndim(b)):
        return call(ufunc, a, b, **options)
    a, b = un.asarray(a), un.asarray(b)
    return call(ufunc, un.reshape(a, a.shape + (1,) * b.ndim), b, **options)


def reduce(
    ufunc: np.ufunc,
    array: TensorLike,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Any:
    """Return the elements along `axis` combined by the ufunc, from first to last."""
    x = un.asarray(array)
    axes = as_axes("reduce", axis if x.ndim or axis else None, x.ndim)
    if ufunc in _REDUCTIONS:
        options = {"dtype": dtype} if ufunc in _RUNNING else {}
        x = x if options else un.asarray(x, dtype)
        return _REDUCTIONS[ufunc](
            x, axes, keepdims=keepdims, initial=initial, where=where, **options
        )
    if where is not True:
        raise Lacking("the keyword where")
    if len(axes) > 1 and ufunc not in _ASSOCIATIVE:
        raise ShapeError(f"reduce: the order matters to {ufunc.__name__}, so name just one axis.")
    x = _as_terms(ufunc, x, dtype)
    shape = reduced(x.shape, axes, False)
    if initial is None and (ufunc.identity is not None and (not x.size or ufunc is np.hypot)):
        initial = np.array(ufunc.identity).astype(x.dtype)
    count = int(np.prod([x.shape[index] for index in axes]))
    terms = un.reshape(un.moveaxis(x, axes, tuple(range(len(axes)))), (count, *shape))
    if initial is not None:
        terms = un.concat([un.full((1, *shape), initial, x.dtype), terms])
    if not len(terms):
        raise ShapeError(f"reduce: {ufunc.__name__} has no result for an empty axis. Give initial.")
    while ufunc in _ASSOCIATIVE and (half := len(terms) // 2):
        terms = un.concat([call(ufunc, terms[:half], terms[half : 2 * half]), terms[2 * half :]])
    return un.reshape(fold(partial(call, ufunc), terms), reduced(x.shape, axes, keepdims))


def accumulate(ufunc: np.ufunc, array: TensorLike, axis: int = 0, dtype: Any = None) -> Any:
    """Return, for each element along `axis`, it and all before it combined by the ufunc."""
    x = un.asarray(array)
    axis = as_axis("accumulate", axis, x.ndim)
    if ufunc in _RUNNING:
        return _RUNNING[ufunc](x, axis=axis, dtype=dtype)
    x, size = _as_terms(ufunc, x, dtype), x.shape[axis]
    if ufunc not in _ASSOCIATIVE:
        results = [part(x, axis, 0, 1)]
        for index in range(1, size):
            results.append(call(ufunc, results[-1], part(x, axis, index, index + 1)))
        return un.concat(results, axis)
    for gap in [1 << bit for bit in range(max(int(size) - 1, 0).bit_length())]:
        later = call(ufunc, part(x, axis, None, -gap), part(x, axis, gap, None))
        x = un.concat([part(x, axis, None, gap), later], axis)
    return x.copy()


def at(ufunc: np.ufunc, a: Any, indices: Any, b: TensorLike = None) -> None:
    """Add `b` to `a[indices]`, or subtract it, in place; where an index repeats, they add up."""
    if not isinstance(a, Tensor):
        raise Lacking(INTO_ARRAY)
    if ufunc not in (np.add, np.subtract):
        raise Lacking("this method")
    refuse_slice(a)
    if ufunc is np.add:
        update("at", a, lambda x: un.scatter_add(x, indices, b))
    else:
        update("at", a, lambda x: -un.scatter_add(-x, indices, b))


_METHODS: dict[str, Function] = {
    "__call__": call,
    "outer": outer,
    "reduce": reduce,
    "accumulate": accumulate,
    "at": at,
}


def _composed(ufunc: np.ufunc) -> Any:
    return SCIPY_UFUNCS.get(ufunc.__name__) if is_scipys(ufunc) else UFUNCS.get(ufunc)


def _stored(op: str, result: Tensor, target: Tensor | None, mask: Any, spreads: bool) -> Tensor:
    if mask is not True:
        result = un.where(mask, result, un.zeros((), result.dtype) if target is None else target)
    if target is None:
        return result
    refuse_slice(target)
    update(op, target, lambda _: un.broadcast_to(result, target.shape) if spreads else result)
    return target


def _as_terms(ufunc: np.ufunc, x: Tensor, dtype: Any) -> Tensor:
    """Return `x` in the dtype that the ufunc both takes and gives."""
    if ufunc in _LOGICAL:
        return un.asarray(x, un.bool)
    x = un.asarray(x, dtype)
    *inputs, output = loop_dtypes(ufunc, [x, x], None, "same_kind")
    if inputs[0] != output:
        raise DTypeError(f"{ufunc.__name__} gives {output} for {x.dtype}, so it cannot combine it.")
    return un.asarray(x, output)


def loop_dtypes(ufunc: np.ufunc, operands: list[Any], dtype: Any, casting: Any) -> list[DType]:
    """Return the dtypes of the inputs, and then of the outputs, that NumPy would compute in."""
    op = ufunc.__name__
    given = [*map(_as_numpy_sees, operands), None if dtype is None else as_dtype(op, dtype)]
    # bfloat16 promotes as float16 does, unless the two meet.
    bfloat = next((one for one in given if isinstance(one, np.dtype) and one.kind == "V"), None)
    stand_in = un.float32 if any(one is un.float16 for one in given) else un.float16
    if bfloat is not None:
        given = [stand_in if one is bfloat else one for one in given]
    *inputs, wanted = given
    try:
        resolved = ufunc.resolve_dtypes(
            (*inputs, *[None] * ufunc.nout),
            signature=(*[None] * ufunc.nin, *[wanted] * ufunc.nout),
            casting=casting,
        )
    except TypeError as error:
        raise DTypeError(f"{op}: {error}") from None
    sources = [one for one in given if isinstance(one, np.dtype)]
    dtypes = [within_default(as_dtype(op, one), *sources) for one in resolved]
    return [bfloat if bfloat is not None and one == un.float16 else one for one in dtypes]


def _as_numpy_sees(x: Any) -> Any:
    """Return the dtype of a tensor, or the type of a weak scalar."""
    if isinstance(x, Tensor):
        return (complex if x.dtype.kind == "c" else float) if x._is_weak else x.dtype
    if isinstance(x, bool):
        return un.bool
    return next(kind for kind in (int, float, complex) if isinstance(x, kind))
