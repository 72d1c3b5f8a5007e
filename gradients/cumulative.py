"""Products, and running sums and products. None divides by 0, so all are right there."""

import math

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import size_minimum, times_slope

from ._shared import between, conjugated, is_out_of_range, over_slope, resized, times


@register_gradient("cumulative_sum")
def cumulative_sum(op: ForwardOperation) -> Backward:
    axis = op.attrs["axis"]
    return lambda g: [un.flip(un.cumulative_sum(un.flip(g, axis), axis=axis), axis)]


@register_gradient("cumulative_prod")
def cumulative_prod(op: ForwardOperation) -> Backward:
    (x,), (y,), axis = op.inputs, op.outputs, op.attrs["axis"]

    def backward(g: Tensor) -> list[Tensor]:
        # Solve r[i] = g[i] + x[i + 1] * r[i + 1], doubling at each step how far ahead it has seen.
        factors, reach = _shifted(conjugated(x), axis, -1, 0), 1
        if type(x.shape[axis]) is un.Dim:  # the number of doublings is not known
            return [times_slope(_one_by_one(g, factors, axis), _shifted(y, axis, 1, 1))]
        while reach < x.shape[axis]:
            g = g + times(factors, _shifted(g, axis, -reach, 0))
            factors, reach = times(factors, _shifted(factors, axis, -reach, 0)), 2 * reach
        return [times_slope(g, _shifted(y, axis, 1, 1))]

    return backward


@register_gradient("prod")
def prod(op: ForwardOperation) -> Backward:
    (x,), (y,), axes = op.inputs, op.outputs, op.attrs["axis"]

    def backward(g: Tensor) -> list[Tensor]:
        last = range(x.ndim - len(axes), x.ndim)
        moved = un.moveaxis(x, axes, last)
        kept = moved.shape[: last.start]
        rows = un.reshape(moved, (math.prod(kept), math.prod(moved.shape[last.start :])))
        g, total = (un.reshape(z, (rows.shape[0], 1)) for z in (g, y))
        others = _others(rows)
        # The product of the other elements may overflow or underflow where the whole product does
        # not. No element is 0 then, so divide the whole by the element instead.
        is_lost = is_out_of_range(others) & ~is_out_of_range(total)
        gradient = un.where(
            is_lost, over_slope(times_slope(g, total), rows), times_slope(g, others)
        )
        return [un.moveaxis(un.reshape(gradient, moved.shape), last, axes)]

    return backward


def _one_by_one(g: Tensor, factors: Tensor, axis: int) -> Tensor:
    """Solve `r[i] = g[i] + factors[i] * r[i + 1]` along an axis, in a loop from its end."""

    def step(later: Tensor, row: list[Tensor]) -> tuple[Tensor, Tensor]:
        total = row[0] + times(row[1], later)
        return total, total

    rows = [un.flip(un.moveaxis(z, axis, 0), 0) for z in (g, factors)]
    _, totals = un.scan(step, un.zeros(rows[0].shape[1:], g.dtype), rows)
    return un.moveaxis(un.flip(totals, 0), 0, axis)


def _others(rows: Tensor) -> Tensor:
    """Return, for each element, the product of the others in its row."""

    def before(x: Tensor) -> Tensor:
        return _shifted(un.cumulative_prod(x, axis=1), 1, 1, 1)

    return times(before(rows), un.flip(before(un.flip(rows, 1)), 1))


def _shifted(x: Tensor, axis: int, places: int, fill: int) -> Tensor:
    """Move the elements towards the end of an axis, or for negative `places` its start."""
    size = x.shape[axis]
    if not size:
        return x
    count = size_minimum(abs(places), size)
    gap = un.full(resized(x.shape, axis, count), fill, x.dtype)
    if places > 0:
        return un.concat([gap, between(x, axis, 0, size - count)], axis)
    return un.concat([between(x, axis, count, size), gap], axis)
