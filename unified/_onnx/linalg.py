"""Solvers and determinants of real matrices, as loops of a step per column, in float64."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, nan

from unified._interface.dtypes import float64, int64
from unified._interface.spec import TensorSpec
from unified._onnx.control import loop
from unified._onnx.layout import concat, part
from unified._onnx.reductions import is_any, reduce
from unified._onnx.transcendental import ln, sqrt
from unified._onnx.value import Rule, Value, where


def _for_each_row(step: Callable[..., list[Value]], *state: Value) -> list[Value]:
    """Run `state = step(index, *state)` as often as the first matrix has rows."""
    always = state[0].builder.constant(True)
    specs = [TensorSpec(x.shape, x.dtype) for x in state]
    results = loop(state[0].shape[-2], always, state, specs, lambda *xs: [always, *step(*xs)])
    return [replace(x, shape=spec.shape) for x, spec in zip(results, specs, strict=True)]


def _row(a: Value, index: Value) -> Value:
    return a.apply("Gather", index.unsqueeze(0), axis=-2)


def _column(a: Value, index: Value) -> Value:
    return a.apply("Gather", index.unsqueeze(0), axis=-1)


def _grid(a: Value) -> tuple[Value, Value]:
    """Return the row and the column of each element of a square matrix."""
    numbers = a.builder.count(a.shape[-2])
    return numbers.unsqueeze(1), numbers


def _diagonal(a: Value) -> Value:
    """Return the diagonal as a column."""
    places = _grid(a)[0]._expand(*a.shape[:-1], 1)
    return a.apply("GatherElements", places, axis=-1)


def _is_not_finite(a: Value, ndim: int, *axes: int) -> Value:
    return is_any(~(abs(a) < inf), tuple(ndim + axis for axis in axes), True)


def _eliminated(a: Value) -> list[Value]:
    """Return the upper triangle that partial pivoting leaves, and the sign of its swaps."""
    rows = _grid(a)[0]

    def step(index: Value, m: Value, sign: Value) -> list[Value]:
        sizes = where(rows < index, -1, abs(_column(m, index)))
        best = a.builder.node("ArgMax", [sizes], int64, axis=-2)
        order = where(rows.equals(index), best, where(rows.equals(best), index, rows))
        m = m.apply("GatherElements", order._expand(*a.shape), axis=-2)
        row, column = _row(m, index), _column(m, index)
        pivot = _column(row, index)
        is_changed = (rows > index) & ~pivot.equals(0)
        return [
            where(is_changed, m - column / pivot * row, m),
            where(best.equals(index), sign, -sign),
        ]

    return _for_each_row(step, a, a.like(1)._expand(*a.shape[:-2], 1, 1))


def _solve_triangular(a: Value, b: Value, *, lower: bool) -> Value:
    (rows, columns), ndim = _grid(a), len(a.shape)
    last = a.builder.size(a.shape[-2] - 1)
    triangle = where(rows >= columns if lower else rows <= columns, a.cast(float64), 0)

    def step(count: Value, x: Value) -> list[Value]:
        index = count if lower else last - count
        column = _column(triangle, index)
        solved = _row(x, index) / _row(column, index)
        rest = where(rows > index if lower else rows < index, x - column * solved, x)
        return [where(rows.equals(index), solved, rest)]

    x = _for_each_row(step, b.cast(float64))[0].cast(b.dtype)
    return where(_is_not_finite(triangle, ndim, -2, -1) | _is_not_finite(x, ndim, -2), nan, x)


def _solve(a: Value, b: Value) -> Value:
    ndim, size, width = len(a.shape), a.shape[-1], a.shape[-1] + b.shape[-1]
    both = replace(concat(a, b, axis=-1).cast(float64), shape=(*a.shape[:-1], width))
    both, _ = _eliminated(both)
    upper, right = part(both, ndim - 1, 0, size), part(both, ndim - 1, size, width)
    x = _solve_triangular(upper, right, lower=False).cast(b.dtype)
    return where(_is_not_finite(a, ndim, -2, -1) | _is_not_finite(x, ndim, -2), nan, x)


def _cholesky(a: Value) -> Value:
    (rows, columns), ndim = _grid(a), len(a.shape)
    swapped = (*range(ndim - 2), ndim - 1, ndim - 2)

    def step(index: Value, m: Value) -> list[Value]:
        column = _column(m, index)
        column = column / sqrt(_row(column, index))
        rest = where(columns > index, m - column * column.apply("Transpose", perm=swapped), m)
        return [where(columns.equals(index), column, rest)]

    factor = where(rows >= columns, _for_each_row(step, a.cast(float64))[0], 0)
    return where(_is_not_finite(factor, ndim, -2, -1), nan, factor)


def _slogdet(a: Value) -> list[Value]:
    diagonal, sign, last = _pivots(a)
    signs = diagonal.apply("Sign")
    sign = sign * reduce("ReduceProd", signs, last, True)
    sign = where(sign.equals(0), 0, sign)  # never -0.0
    return _per_matrix(a, sign, reduce("ReduceSum", ln(abs(diagonal)), last, True))


def _det(a: Value) -> list[Value]:
    diagonal, sign, last = _pivots(a)
    product = reduce("ReduceProd", diagonal, last, True)
    # A partial product may leave the range of floats, which a sum of logarithms does not.
    signs = reduce("ReduceProd", diagonal.apply("Sign"), last, True)
    by_logs = signs * reduce("ReduceSum", ln(abs(diagonal)), last, True).apply("Exp")
    is_in_range = (abs(product) > 1e-300) & (abs(product) < inf)
    return _per_matrix(a, where(signs.equals(0), 0, sign * where(is_in_range, product, by_logs)))


def _pivots(a: Value) -> tuple[Value, Value, tuple[int]]:
    """Return the pivots as a column, the sign of the swaps, and the axis of that column."""
    upper, sign = _eliminated(a.cast(float64))
    return _diagonal(upper), sign, (len(a.shape) - 2,)


def _per_matrix(a: Value, *results: Value) -> list[Value]:
    is_bad = _is_not_finite(a, len(a.shape), -2, -1)
    return [where(is_bad, nan, x).reshape(*a.shape[:-2]) for x in results]


RULES: dict[str, Rule] = {
    "solve": _solve,
    "solve_triangular": _solve_triangular,
    "cholesky": _cholesky,
    "det": _det,
    "slogdet": _slogdet,
}
