"""Combining and ordering the elements along axes."""

from functools import partial
from math import inf, nan, prod

from unified._interface.dtypes import bool_, int64, uint8, uint64
from unified._interface.shapes import Axes, reduced
from unified._interface.spec import TensorSpec
from unified._onnx.control import loop
from unified._onnx.layout import permute_dims
from unified._onnx.value import Rule, Value, where

_SIGN = -(2**63)


def reduce(op: str, x: Value, axis: Axes, keepdims: bool) -> Value:
    """Apply one of ONNX's reductions, which would take no axes for all of them."""
    return x.apply(op, x.builder.sizes(axis), keepdims=int(keepdims)) if axis else x


def _wrapping(x: Value) -> Value:
    """Return integers as int64, whose sums and products have the same low bits."""
    return x if x.dtype.kind == "f" else x.cast(int64)


def _as_columns(x: Value, axis: Axes) -> Value:
    """Return a matrix with a column for each result of a reduction."""
    others = tuple(index for index in range(len(x.shape)) if index not in axis)
    rows, columns = (prod([x.shape[index] for index in axes]) for axes in (axis, others))
    return permute_dims(_wrapping(x), axes=(*axis, *others)).reshape(rows, columns)


def total(x: Value, *, axis: Axes, keepdims: bool) -> Value:
    """Sum. For integers, ONNX Runtime's ReduceSum goes through float64 and does not wrap."""
    if x.dtype.kind == "f":
        return reduce("ReduceSum", x, axis, keepdims)
    columns = _as_columns(x, axis)
    ones = columns.like(1)._expand(1, columns.shape[0])
    return ones.apply("MatMul", columns).reshape(*reduced(x.shape, axis, keepdims))


def _running_product(columns: Value) -> list[Value]:
    """Return the product of each column, and all the products on the way."""
    length, width = columns.shape
    always, row = columns.builder.constant(True), TensorSpec((width,), columns.dtype)

    def step(index: Value, product: Value) -> list[Value]:
        product = product * columns.apply("Gather", index)
        return [always, product, product]

    return loop(length, always, [columns.like(1)._expand(width)], [row, row], step)


def _prod(x: Value, *, axis: Axes, keepdims: bool) -> Value:
    if x.dtype.kind == "f":
        return reduce("ReduceProd", x, axis, keepdims)
    return _running_product(_as_columns(x, axis))[0].reshape(*reduced(x.shape, axis, keepdims))


def _cumulative_prod(x: Value, *, axis: int) -> Value:
    products = _running_product(_as_columns(x, (axis,)))[1]
    stacked = products.reshape(x.shape[axis], *reduced(x.shape, (axis,), False))
    return permute_dims(stacked, axes=(*range(1, axis + 1), 0, *range(axis + 1, len(x.shape))))


def _ordered(x: Value) -> Value:
    """Return numbers in the same order, of a dtype that ONNX Runtime can search and sort."""
    if x.dtype == uint64:
        return x.cast(int64) ^ _SIGN
    return x.cast(uint8) if x.dtype == bool_ else x


def is_any(flags: Value, axis: Axes, keepdims: bool) -> Value:
    """Tell whether any is true. On bools, ONNX Runtime refuses an empty axis."""
    return reduce("ReduceMax", flags.cast(uint8), axis, keepdims).cast(bool_)


def _extremum(op: str, x: Value, *, axis: Axes, keepdims: bool) -> Value:
    found = reduce(op, _ordered(x), axis, keepdims)
    if x.dtype.kind == "f":
        return where(is_any(x.is_nan(), axis, keepdims), nan, found)
    return found ^ _SIGN if x.dtype == uint64 else found


def _position(op: str, x: Value, *, axis: int) -> Value:
    def search(op: str, keys: Value) -> Value:
        return x.builder.node(op, [keys], int64, axis=axis, keepdims=0)

    found = search(op, _ordered(x))
    if x.dtype.kind != "f":
        return found
    return where(
        is_any(x.is_nan(), (axis,), False), search("ArgMax", x.is_nan().cast(uint8)), found
    )


def _argsort(x: Value, *, axis: int) -> Value:
    def order(keys: Value) -> Value:  # TopK is stable
        inputs = [keys, x.builder.sizes([x.shape[axis]])]
        return x.builder.multiple("TopK", inputs, [keys.dtype, int64], axis=axis, largest=0)[1]

    if x.dtype.kind != "f":
        return order(_ordered(x))
    # NaN has no place in TopK's order. Sort it among the infinities, and then past them.
    is_nan = x.is_nan()
    first = order(where(is_nan, inf, x))
    second = order(is_nan.cast(uint8).apply("GatherElements", first, axis=axis))
    return first.apply("GatherElements", second, axis=axis)


def matmul(x: Value, y: Value) -> Value:
    """Multiply stacks of matrices."""
    if x.dtype.kind != "f":
        return x.cast(int64).apply("MatMul", y.cast(int64))
    return x.fenced().apply("MatMul", y.fenced()).fenced()


RULES: dict[str, Rule] = {
    "sum": total,
    "prod": _prod,
    "max": partial(_extremum, "ReduceMax"),
    "min": partial(_extremum, "ReduceMin"),
    "argmax": partial(_position, "ArgMax"),
    "argmin": partial(_position, "ArgMin"),
    "cumulative_sum": lambda x, *, axis: _wrapping(x).apply("CumSum", x.builder.size(axis)),
    "cumulative_prod": _cumulative_prod,
    "argsort": _argsort,
    "matmul": matmul,
}
