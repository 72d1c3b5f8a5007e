"""Batching rules for convolution and pooling. The batch is merged into the samples or groups."""

from typing import Any

from unified._batching.context import Call, Rule
from unified._ops.creation import zeros
from unified._ops.manipulation import moveaxis, reshape
from unified._tensor.tensor import Tensor


def _joined(x: Tensor, axis: int) -> Tensor:
    """Merge the batch axis with the lanes' `axis`, so that each lane is one contiguous run."""
    moved = moveaxis(x, 0, axis) if axis else x
    shape = moved.shape
    return reshape(moved, (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]))


def _parted(x: Tensor, axis: int, size: Any, shape: tuple[Any, ...]) -> Tensor:
    """Undo `_joined`, for lanes of `shape`."""
    parted = reshape(x, (*shape[:axis], size, *shape[axis:]))
    return moveaxis(parted, axis, 0) if axis else parted


def _lane_shape(call: Call) -> tuple[Any, ...]:
    lanes = [call.batch.lanes(value) for value in call.inputs]
    return call.op.output_types(lanes, call.attrs)[0][0]


def _as_groups(call: Call, axes: tuple[int, int, int]) -> list[Tensor]:
    """Run each lane as its own groups. `axes` are the group axes of both inputs and the output."""
    size, shape = call.batch.size, _lane_shape(call)
    if size == 0:
        return [zeros((0, *shape), call.inputs[0].tensor.dtype)]
    inputs = map(_joined, call.whole(), axes)
    (result,) = call.run(*inputs, groups=call.attrs["groups"] * size)
    return [_parted(result, axes[2], size, shape)]


def _as_samples(call: Call) -> list[Tensor]:
    x, *others = [value.tensor for value in call.inputs]
    (result,) = call.run(_joined(x, 0), *others)
    return [_parted(result, 0, call.batch.size, _lane_shape(call))]


def _conv(call: Call) -> list[Tensor]:
    return _as_groups(call, (1, 0, 1)) if call.inputs[1].is_batched else _as_samples(call)


def _conv_weight(call: Call) -> list[Tensor]:
    return _as_groups(call, (1, 1, 0))


def _unfold(call: Call) -> list[Tensor]:
    (windows,) = call.run(*call.whole())
    return [moveaxis(windows, len(call.attrs["window"]), 0)]


def _fold(call: Call) -> list[Tensor]:
    return call.run(moveaxis(call.inputs[0].tensor, 0, len(call.attrs["sizes"])))


RULES: dict[str, Rule] = {
    "conv": _conv,
    "conv_transpose": _conv,
    "conv_weight": _conv_weight,
    "conv_no_nan": _conv,
    "conv_transpose_no_nan": _conv,
    "conv_weight_no_nan": _conv_weight,
    "max_pool": _as_samples,
    "sum_pool": _as_samples,
    "unfold": _unfold,
    "fold": _fold,
}
