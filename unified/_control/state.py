"""The values that a loop carries or a branch returns, and the dtypes of Python numbers in them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from unified._errors import DTypeError, ShapeError
from unified._graph.tracing import Traced, spec_like, trace
from unified._interface.dim import Dim
from unified._interface.dtypes import bool_, complex128, float64, int64, keeps_kind
from unified._interface.floats import weak_dtype, weak_dtype_of
from unified._interface.graph import Graph
from unified._interface.spec import TensorSpec, describe
from unified._ops.checks import in_range
from unified._primitives.elementwise import ASTYPE
from unified._support.source import at
from unified._support.trees import Structure, flatten, leaf_paths
from unified._tensor.conversion import as_tensor, is_python_scalar
from unified._tensor.dispatch import cast, copy
from unified._tensor.tensor import Tensor
from unified._tensor.weak import weak_scalar


def values_in(op: str, tree: Any) -> tuple[list[Tensor], Structure]:
    """Return the leaves of a tree as tensors of their own; numbers as weak ones."""
    leaves, structure = flatten(tree)
    return [_value(op, leaf) for leaf in leaves], structure


def _value(op: str, leaf: Any) -> Tensor:
    is_weak = is_python_scalar(leaf) or type(leaf) is Dim or getattr(leaf, "_is_weak", False)
    dtype = getattr(leaf, "dtype", None) if is_weak else None
    if is_weak and isinstance(leaf, float | complex):
        dtype = weak_dtype_of(leaf)
    tensor = copy(as_tensor(op, leaf, dtype))
    return weak_scalar(tensor._handle) if is_weak and tensor.dtype.kind in "ifc" else tensor


def strong(op: str, values: Sequence[Tensor]) -> list[Tensor]:
    """Return the values as tensors that are not weak, and so keep their dtypes from now on."""
    return [as_tensor(op, x) for x in values]


def adapted(x: Tensor, other: Tensor | TensorSpec) -> Tensor:
    """Return a weak value in the dtype of its counterpart, if that can hold it; else as it is."""
    is_weak = other._is_weak if isinstance(other, Tensor) else other.weak
    fits = keeps_kind(x.dtype, other.dtype) or x.dtype.kind + other.dtype.kind == "iu"
    if not x._is_weak or not fits:
        return x
    result = as_tensor("astype", x, other.dtype)
    if other.dtype.kind in "iu" and other.dtype != x.dtype:
        info = np.iinfo(other.dtype)
        result = in_range(result, info.min, info.max + 1, other.dtype.name, "number")
    result = cast(result, other.dtype)
    return weak_scalar(result._handle) if is_weak else result


def check_alike(
    op: str,
    what: str,
    first: tuple[Sequence[Any], Structure],
    second: tuple[Sequence[Any], Structure],
) -> None:
    """Refuse two trees of values that differ in structure, or in a shape or a dtype."""
    (a, structure), (b, other) = first, second
    if structure != other:
        raise ShapeError(
            f"{op}: {what} must be trees of one structure; got {_shown(structure)} and "
            f"{_shown(other)}.{at()}"
        )
    for index, (x, y) in enumerate(zip(a, b, strict=True)):
        if x.shape != y.shape or x.dtype != y.dtype:
            path = leaf_paths(structure)[index]
            error = DTypeError if x.shape == y.shape else ShapeError
            raise error(
                f"{op}: {what} must have the same shapes and dtypes; got {describe(x)} and "
                f"{describe(y)}{' at ' * bool(path)}{path}.{at()}"
            )


def _shown(structure: Structure) -> str:
    return str(structure).removeprefix("PyTreeSpec(").removesuffix(")").partition(", namespace")[0]


def next_state(op: str, before: Sequence[Tensor], structure: Structure, tree: Any) -> list[Tensor]:
    """Return the leaves of the state after a step, checking that it is like the state before."""
    after, found = values_in(op, tree)
    if found == structure:
        after = [adapted(y, x) for x, y in zip(before, after, strict=True)]
        before = [adapted(x, y) for x, y in zip(before, after, strict=True)]
    check_alike(op, "the state before and after a step", (before, structure), (after, found))
    return after


def settled(
    op: str,
    step: Callable[[Sequence[Tensor]], list[Tensor]],
    state: list[Tensor],
    others: Sequence[TensorSpec] = (),
) -> tuple[Traced, list[Tensor]]:
    """Trace a step until its state's dtypes stop changing. Return it, and `state` cast to those."""
    count = len(state)
    after: list[TensorSpec] = []

    def noting(inputs: Sequence[Tensor]) -> list[Tensor]:
        outputs = step(inputs)
        after[:] = [spec_like(x, "state") for x in outputs[:count]]
        return outputs

    while True:
        before = [spec_like(x, "state") for x in state]
        body = trace(op, noting, [*before, *others])
        keeps_dtypes = all(a.dtype == b.dtype for a, b in zip(before, after, strict=True))
        if before == after or (keeps_dtypes and not _may_adapt_numbers(body.graph)):
            return body, state
        state = [adapted(x, spec) for x, spec in zip(state, after, strict=True)]


def _may_adapt_numbers(graph: Graph) -> bool:
    """Tell whether a Python number may have taken another dtype than a tensor in its place would.

    If not, there is no need to trace the step again, which would double the time at each level of
    nested loops.
    """
    of_numbers = int64, weak_dtype(float64), weak_dtype(complex128)
    casts = (node for node in graph.all_nodes() if node.op == ASTYPE.name)
    return any(
        node.inputs[0].dtype in of_numbers and node.outputs[0].dtype not in (bool_, *of_numbers)
        for node in casts
    )


def as_if_traced(
    op: str,
    step: Callable[[Sequence[Tensor]], list[Tensor]],
    state: list[Tensor],
    others: Sequence[TensorSpec] = (),
) -> Sequence[TensorSpec]:
    """Return the specs that `settled` finds, for an eager loop too short to show them; or ()."""
    try:
        return settled(op, step, state, others)[0].results
    except Exception:  # eager code need not be traceable
        return ()
