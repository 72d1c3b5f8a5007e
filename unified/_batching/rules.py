"""How each op runs on a whole batch. A composition without a rule here is taken apart.

So a composition with its own gradient rule needs a batching rule, from here or from its traits.
Otherwise a tape outside `vmap` would see only its parts.
"""

from collections.abc import Callable, Sequence
from math import prod

from unified._autodiff.registry import gradient_registry
from unified._autodiff.tape_context import TapeContext
from unified._batching import control, convolution
from unified._batching.context import Call, Rule, Value
from unified._interface.definitions import Definition
from unified._interface.shapes import broadcast
from unified._interface.stack import active_stack
from unified._ops.arithmetic import multiply_no_nan
from unified._ops.creation import arange
from unified._ops.direct_indices import is_small_part
from unified._ops.manipulation import matrix_transpose, moveaxis, reshape
from unified._primitives.custom import CustomOp
from unified._tensor.composition import Composition
from unified._tensor.tensor import Tensor

_RULES: dict[str, Rule] = {**control.RULES, **convolution.RULES}


def rule_for(op: Definition) -> Rule | None:
    """Return the batching rule of an op, if it has one."""
    if isinstance(op, CustomOp):
        # Were an op with a gradient rule taken apart, a tape outside `vmap` would miss that rule.
        is_taken_apart = isinstance(op, Composition) and not _has_gradient_rule(op.name)
        return op._batching_rule or (None if is_taken_apart else control.lane_by_lane)
    if op.name in _RULES:
        return _RULES[op.name]
    if op.works_along_axes:
        return _along_axes
    if op.is_elementwise:
        return _elementwise
    return _stacked if op.takes_batch_axes else None


def _has_gradient_rule(name: str) -> bool:
    stack = active_stack()
    if stack.trace is not None:  # so that registering one retraces
        stack.trace.consulted[gradient_registry] = gradient_registry._version
    own = [x._recording.registry for x in stack.tapes if isinstance(x, TapeContext)]
    return any(name in registry for registry in (gradient_registry, *own))


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _aligned(values: Sequence[Value], ndim: int | None = None) -> list[Tensor]:
    """Return tensors that broadcast as the lanes do, with the batch in front of `ndim` axes."""
    rank = max(value.ndim for value in values) if ndim is None else ndim
    return [
        reshape(x, (x.shape[0], *[1] * (rank + 1 - x.ndim), *x.shape[1:]))
        if is_batched and x.ndim <= rank
        else x
        for x, is_batched in values
    ]


def _elementwise(call: Call) -> list[Tensor]:
    return call.run(*_aligned(call.inputs))


def _along_axes(call: Call) -> list[Tensor]:
    axis = call.attrs["axis"]
    return call.run(
        *call.whole(), axis=axis + 1 if type(axis) is int else tuple(n + 1 for n in axis)
    )


def _stacked(call: Call) -> list[Tensor]:
    return call.run(*call.whole())


@_rule("reshape")
def _reshape(call: Call) -> list[Tensor]:
    return call.run(*call.whole(), shape=(call.batch.size, *call.attrs["shape"]))


@_rule("broadcast_to")
def _broadcast_to(call: Call) -> list[Tensor]:
    shape = call.attrs["shape"]
    return call.run(*_aligned(call.inputs, len(shape)), shape=(call.batch.size, *shape))


@_rule("permute_dims")
def _permute_dims(call: Call) -> list[Tensor]:
    return call.run(*call.whole(), axes=(0, *[axis + 1 for axis in call.attrs["axes"]]))


@_rule("slice", "update_slice")
def _window(call: Call) -> list[Tensor]:
    first = {"start": 0, "stop": call.batch.size, "step": 1}
    return call.run(*call.whole(), **{key: (n, *call.attrs[key]) for key, n in first.items()})


@_rule("gather")
def _gather(call: Call) -> list[Tensor]:
    (x, is_batched), *indices = call.inputs
    if not is_batched:
        return call.run(x, *_aligned(indices))
    if any(index.is_batched for index in indices) or _reads_little(x, indices):
        return call.run(x, *_with_lane(call, indices))
    (picked,) = call.run(moveaxis(x, 0, len(indices)), *_aligned(indices))
    return [moveaxis(picked, max(index.ndim for index in indices), 0)]


def _reads_little(x: Tensor, indices: Sequence[Value]) -> bool:
    """In a graph, a small part is read straight from `x`, so that its gradient stays small too."""
    part = broadcast("gather", *[index.tensor.shape for index in indices])
    whole = x.shape[1 : 1 + len(indices)]
    return active_stack().is_building and is_small_part(part, whole, is_block=True)


@_rule("scatter", "scatter_add")
def _scatter(call: Call) -> list[Tensor]:
    x, values = map(call.batch.spread, call.inputs[:2])
    return call.run(x, values, *_with_lane(call, call.inputs[2:]))


def _with_lane(call: Call, indices: Sequence[Value]) -> list[Tensor]:
    """Return the indices with `arange(batch size)` in front, so each lane indexes its own row."""
    return _aligned([Value(arange(call.batch.size), True), *indices])


@_rule("matmul", "matmul_no_nan")
def _matmul(call: Call) -> list[Tensor]:
    (a, a_is_batched), (b, b_is_batched) = call.inputs
    # A shared matrix meets the rows of all lanes in one product.
    if not b_is_batched and b.ndim == 2:
        return [_times_matrix(call, a, b)]
    if not a_is_batched and a.ndim == 2 and b.shape[-1] == 1:
        rows = _times_matrix(call, reshape(b, b.shape[:-1]), matrix_transpose(a))
        return [reshape(rows, (*rows.shape, 1))]
    if a.shape[-1] == 1 and a.dtype.kind != "b":  # outer products, as of per-example gradients
        a, b = _aligned(call.inputs)
        return [a * b if call.op.name == "matmul" else multiply_no_nan(a, b)]
    return call.run(*_aligned(call.inputs))


def _times_matrix(call: Call, a: Tensor, b: Tensor) -> Tensor:
    (product,) = call.run(reshape(a, (prod(a.shape[:-1]), a.shape[-1])), b)
    return reshape(product, (*a.shape[:-1], b.shape[1]))
