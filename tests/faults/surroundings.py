"""Mutators that are wrong by 1% only for some layouts or sizes, in a kernel or in a rule."""

from functools import partial
from itertools import combinations

import numpy as np

import unified as un
from unified._interface.dtypes import kind

from . import mutator as m
from .backend import Handle, Viewing
from .kernels import spoiled
from .mutator import Mutator, when

_LONG = 2**16
_TILE = 16


def off(x):
    """Return `x` larger by 1%, with 0.01 for 0; an integer or a bool, with a bit flipped."""
    return np.where(x == 0, 0.01, x * 1.01).astype(x.dtype) if kind(x.dtype) in "fc" else spoiled(x)


def _has_many_axes(arrays):
    return any(x.ndim >= 5 for x in arrays)


def _is_long(arrays):
    return any(x.size >= _LONG for x in arrays)


def _strides(x):
    return [stride for stride, size in zip(x.strides, x.shape, strict=True) if size > 1]


def _is_transposed(arrays):
    steps = [[abs(stride) for stride in _strides(x) if stride] for x in arrays]
    return any(found != sorted(found, reverse=True) for found in steps)


def _is_stepped(arrays):
    return any(min(map(abs, _strides(x)), default=0) > x.itemsize for x in arrays)


def _is_reversed(arrays):
    return any(stride < 0 for x in arrays for stride in _strides(x))


def _is_broadcast(arrays):
    return any(0 in _strides(x) and x.size for x in arrays)


def _is_one_twice(arrays):
    return any(x is y for x, y in combinations(arrays, 2))


def _is_overlapping(arrays):
    return any(x is not y and np.shares_memory(x, y) for x, y in combinations(arrays, 2))


def _kernel_wrong_if(condition, call):
    result = call.run()
    return off(result) if condition(call.inputs) else result


def _wrong_past_16_bits(call):
    """Of the positions that it writes, or else of those that it reads."""
    result = call.run()
    if result.size > _LONG:
        result.flat[_LONG:] = off(result.flat[_LONG:])
        return result
    if call.op.first_index is not None:
        indices = call.inputs[call.op.first_index :]
        return off(result) if any((index >= _LONG).any() for index in indices) else result
    return off(result) if _is_long(call.inputs) else result


def _wrong_past_a_tile(call):
    """In the tail of a last axis that has at least two whole tiles before it."""
    result = call.run()
    if result.ndim and result.shape[-1] > 2 * _TILE:
        tail = np.s_[..., result.shape[-1] // _TILE * _TILE :]
        result[tail] = off(result[tail])
        return result
    has_tail = any(n > 2 * _TILE and n % _TILE for x in call.inputs for n in x.shape)
    return off(result) if has_tail else result


def _kernel_wrong_in_a_range(call):
    result, masks = call.run(), [_is_in_range(x) for x in call.operands() if x.dtype.kind != "b"]
    return off(result) if any(mask.any() for mask in masks) else result


def _is_in_range(x):
    return (abs(x) > 5) & (abs(x) < 9)


def _rule_wrong_if(condition, step):
    handles = [x.handle for x in step.forward.inputs]
    if condition([x.native for x in handles if _has_memory(x)]):
        return step.changed(lambda gradient, x: gradient * 1.01)
    return step.run()


def _has_memory(handle):
    return isinstance(handle, Handle) or handle.context.name == "numpy"


def _rule_wrong_in_a_range(step):
    return step.changed(lambda gradient, x: un.where(_is_in_range(x), gradient * 1.01, gradient))


_ONE_INPUT = when(lambda op: len(op.operands) < 2 and op.name != "concat", "it has one operand")
_SIZES = {"with five or more axes": _has_many_axes, "from 65,536 elements up": _is_long}
_LAYOUTS = {
    "for a transposed input": (_is_transposed, []),
    "for a stepped input": (_is_stepped, []),
    "for a reversed input": (_is_reversed, []),
    "for a broadcast input": (_is_broadcast, []),
    "for one tensor twice": (_is_one_twice, [_ONE_INPUT]),
}


def _of(wrong_if):
    for name, condition in _SIZES.items():
        yield Mutator("size", f"wrong {name}", partial(wrong_if, condition))
    for name, (condition, reasons) in _LAYOUTS.items():
        yield Mutator("layout", f"wrong {name}", partial(wrong_if, condition), reasons, Viewing)


OF_KERNELS = [
    *_of(_kernel_wrong_if),
    Mutator(
        "layout",
        "wrong for overlapping inputs",
        partial(_kernel_wrong_if, _is_overlapping),
        [_ONE_INPUT],
        Viewing,
    ),
    Mutator("size", "wrong past an index of 16 bits", _wrong_past_16_bits),
    Mutator("size", "wrong in the tail past a tile", _wrong_past_a_tile),
    Mutator("edge", "wrong for 5 < |x| < 9", _kernel_wrong_in_a_range, [m.NO_INEXACT_INPUT]),
]
OF_RULES = [
    *_of(_rule_wrong_if),
    Mutator("edge", "wrong for 5 < |x| < 9", _rule_wrong_in_a_range),
]
