"""The collectives as ops. Each is linear, and its gradient is another, so all orders follow.

No op holds the number of its rank, so every rank traces the same graph.
"""

from collections.abc import Callable
from itertools import compress
from typing import Any

from unified._autodiff.registry import Backward, ForwardOperation, gradient_registry
from unified._distributed import transfers
from unified._interface.dtypes import DIFFERENTIABLE, bool_
from unified._interface.spec import TensorSpec
from unified._primitives.custom import CustomOp
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor


def _collective(kernel: Callable[..., Any], infer: Callable[..., Any]) -> CustomOp:
    op = CustomOp(f"distributed.{kernel.__name__}", {"numpy": kernel}, infer, stateful=True)
    op._can_repeat = True  # all ranks repeat it alike, and it keeps no state
    return op


def _same(*specs: TensorSpec, **attrs: Any) -> tuple[TensorSpec, ...]:
    return specs


def _stacked(*specs: TensorSpec, size: int, **attrs: Any) -> list[TensorSpec]:
    return [TensorSpec((size, *x.shape), x.dtype) for x in specs]


def _one_row(*specs: TensorSpec, **attrs: Any) -> list[TensorSpec]:
    return [TensorSpec(x.shape[1:], x.dtype) for x in specs]


ALL_SUM = _collective(transfers.all_sum, _same)
ALL_GATHER = _collective(transfers.all_gather, _stacked)
SUM_AND_SCATTER = _collective(transfers.sum_and_scatter, _one_row)
BROADCAST = _collective(transfers.broadcast, _same)
SUM_TO_ROOT = _collective(transfers.sum_to_root, _same)
BARRIER = _collective(transfers.barrier, lambda size: TensorSpec((), bool_))


def _set_transpose(op: CustomOp, transpose: CustomOp, **more: Any) -> None:
    def rule(forward: ForwardOperation) -> Backward:
        # Send the gradients of all floats, since another rank may follow one that this rank does
        # not.
        is_sent = [x.dtype in DIFFERENTIABLE for x in forward.inputs]
        attrs = {key: x for key, x in forward.attrs.items() if key != "purpose"} | more

        def backward(*gradients: Tensor) -> list[Tensor | None]:
            results = iter(apply_many(transpose, *compress(gradients, is_sent), **attrs))
            return [next(results) if flag else None for flag in is_sent]

        return backward

    # `register` would load all other rules, and have compiled gradients traced again.
    gradient_registry._rules[op.name] = rule


_set_transpose(ALL_SUM, ALL_SUM, purpose="all_reduce (backward)")
_set_transpose(ALL_GATHER, SUM_AND_SCATTER)
_set_transpose(SUM_AND_SCATTER, ALL_GATHER, purpose="all_gather")
_set_transpose(BROADCAST, SUM_TO_ROOT)
_set_transpose(SUM_TO_ROOT, BROADCAST, purpose="broadcast")
