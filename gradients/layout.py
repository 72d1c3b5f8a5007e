"""Ops that rearrange elements."""

from itertools import accumulate, pairwise

import unified as un
from unified import Backward, ForwardOperation, register_gradient
from unified.extend import unbroadcast

from ._shared import between


@register_gradient("reshape")
def reshape(op: ForwardOperation) -> Backward:
    shape = op.inputs[0].shape
    return lambda g: [un.reshape(g, shape)]


@register_gradient("permute_dims")
def permute_dims(op: ForwardOperation) -> Backward:
    axes = op.attrs["axes"]
    return lambda g: [un.permute_dims(g, [axes.index(axis) for axis in range(len(axes))])]


@register_gradient("broadcast_to")
def broadcast_to(op: ForwardOperation) -> Backward:
    shape = op.inputs[0].shape
    return lambda g: [unbroadcast(g, shape)]


@register_gradient("flip")
def flip(op: ForwardOperation) -> Backward:
    axes = op.attrs["axis"]
    return lambda g: [un.flip(g, axes)]


@register_gradient("concat")
def concat(op: ForwardOperation) -> Backward:
    axis, skipped = op.attrs["axis"], set(op.skip_input_indices)
    ends = accumulate([x.shape[axis] for x in op.inputs], initial=0)
    parts = list(enumerate(pairwise(ends)))
    return lambda g: [None if i in skipped else between(g, axis, *part) for i, part in parts]
