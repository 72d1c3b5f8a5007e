"""Mapping a function over an axis, without a loop."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from unified._batching.context import Batch, Value
from unified._batching.rules import rule_for
from unified._control.scan import scan
from unified._errors import ShapeError, check_functions
from unified._graph.layout import Slot, with_slots
from unified._graph.tracing import Flat
from unified._interface.shapes import as_axis, as_int
from unified._interface.spec import describe
from unified._ops.indexing import part
from unified._ops.manipulation import concat, moveaxis, reshape
from unified._support.trees import children, flatten, leaf_paths, spread
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import copy
from unified._tensor.tensor import Tensor
from unified._tensor.variable import Variable, VariableArgument


def vmap(
    fn: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, chunk_size: int | None = None
) -> Callable[..., Any]:
    """Return a function that applies `fn` to each slice along an axis, and stacks the results.

    `in_axes` is an axis, None for an argument that all share, or a tree of those over the
    positional arguments; keywords are mapped along axis 0. `out_axes` is the same for the result.
    With `chunk_size`, `fn` runs in a loop on that many slices at a time, which bounds the memory.
    """
    check_functions("vmap", fn)
    chunk_size = checked_chunk_size("vmap", chunk_size)

    @wraps(fn, updated=())
    def mapped_fn(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs))
        axes = _axes("in_axes", in_axes, args) + _axes("in_axes", 0, kwargs)
        mapped = {i: _in_front(leaves[i], axis) for i, axis in enumerate(axes) if axis is not None}
        batch = Batch(_size(mapped, structure), rule_for)
        trees, variables = [], [i for i in mapped if isinstance(leaves[i], Variable)]
        updated: list[int] = []

        def flat(lanes: Sequence[Tensor]) -> list[Tensor]:
            given = dict(zip(mapped, lanes, strict=True))
            given.update((i, VariableArgument(leaves[i], given[i]._handle)) for i in variables)
            arguments: Any = structure.unflatten([given.get(i, x) for i, x in enumerate(leaves)])
            before = {i: given[i]._handle for i in variables}
            tree, tensors = with_slots(fn(*arguments[0], **arguments[1]))
            trees.append(tree)
            updated[:] = [i for i in variables if given[i]._handle is not before[i]]
            return tensors + [given[i] for i in updated]

        if chunk_size is None or (type(batch.size) is int and batch.size <= chunk_size):
            values = batch.call(flat, [Value(x, True) for x in mapped.values()])
        else:
            values = _in_chunks(flat, list(mapped.values()), chunk_size, _has_none(out_axes))
        for index, value in zip(updated[::-1], values[::-1], strict=False):
            leaves[index].assign(_placed(batch, value, axes[index]))
        slots, result = flatten(trees[0])
        return result.unflatten(
            _placed(batch, values[x.index], axis) if type(x) is Slot else x
            for x, axis in zip(slots, _axes("out_axes", out_axes, trees[0]), strict=True)
        )

    return mapped_fn


def checked_chunk_size(op: str, chunk_size: Any) -> int | None:
    """Return the number of slices to take at a time, or None for all."""
    size = None if chunk_size is None else as_int(op, "chunk_size", chunk_size)
    if size is not None and size < 1:
        raise ShapeError(f"{op}: expected a chunk_size of at least 1, or None; got {size}.")
    return size


def _has_none(axes: Any) -> bool:
    return axes is None or any(map(_has_none, (children(axes) or {}).values()))


def _in_chunks(fn: Flat, inputs: list[Tensor], chunk_size: int, shares: bool) -> list[Value]:
    """Map over whole chunks in a `scan`, and then over what is left.

    A result that all lanes share comes from what is left, so that the scan need not stack it. With
    `shares`, something is always left.
    """
    size, flags = inputs[0].shape[0], list[bool]()
    count = (size - 1 if shares and type(size) is int else size) // chunk_size
    has_rest = type(size) is not int or count * chunk_size < size

    def mapped(chunk: list[Tensor], with_shared: bool) -> list[Any]:
        values = Batch(chunk[0].shape[0], rule_for).call(fn, [Value(x, True) for x in chunk])
        flags.extend([value.is_batched for value in values] if not flags else [])
        return [x if is_batched or with_shared else None for x, is_batched in values]

    whole = [part(x, 0, None, count * chunk_size) for x in inputs]
    chunks = [reshape(x, (count, chunk_size, *x.shape[1:])) for x in whole]
    stacks = scan(lambda _, chunk: (None, mapped(chunk, not has_rest)), None, chunks)[1]
    rest = (
        mapped([part(x, 0, count * chunk_size, None) for x in inputs], True) if has_rest else None
    )
    values = []
    for index, (stack, is_batched) in enumerate(zip(stacks, flags, strict=True)):
        if is_batched:
            x = reshape(stack, (count * chunk_size, *stack.shape[2:]))
            values.append(Value(x if rest is None else concat([x, rest[index]]), True))
        else:
            values.append(Value(stack[-1] if rest is None else rest[index], False))
    return values


def _axes(what: str, prefix: Any, tree: Any) -> list[Any]:
    try:
        return spread(prefix, tree)
    except ValueError as error:
        raise ShapeError(
            f"vmap: expected an axis, None, or a tree of those over the values as {what}: {error}."
        ) from None


def _in_front(leaf: Any, axis: Any) -> Tensor:
    x = as_tensor("vmap", leaf)
    if not x.ndim:
        raise ShapeError(
            f"vmap: a scalar ({describe(x)}) has no axis to map over. Give None for it in in_axes."
        )
    axis = as_axis("vmap", axis, x.ndim)
    return moveaxis(x, axis, 0) if axis else x


def _size(mapped: dict[int, Tensor], structure: Any) -> Any:
    sizes = {x.shape[0]: index for index, x in reversed(mapped.items())}
    if not sizes:
        raise ShapeError("vmap: no argument is mapped. At least one needs an axis in in_axes.")
    if len(sizes) > 1:
        paths = [("args" if p[1] == "0" else "kwargs") + p[3:] for p in leaf_paths(structure)]
        found = ", ".join(
            f"{size} in {paths[i]}" for size, i in sorted(sizes.items(), key=lambda x: x[1])
        )
        raise ShapeError(f"vmap: the mapped axes must have one size; got {found}.")
    return next(iter(sizes))


def _placed(batch: Batch, value: Value, axis: Any) -> Tensor:
    if axis is None:
        if value.is_batched:
            raise ShapeError("vmap: out_axes is None for a result that differs between the lanes.")
        return copy(value.tensor)
    whole = batch.spread(value)
    axis = as_axis("vmap", axis, whole.ndim)
    return moveaxis(whole, 0, axis) if axis else copy(whole)
