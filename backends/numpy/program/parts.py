"""Reading and writing a block of an array by a slice, in place of an index for each element."""

from collections.abc import Sequence
from typing import Any

from unified.extend import Node, Rewriter, ValueSpec

from ..._shared.indices import Run, as_block, indices_of
from ..._shared.types import Array
from ..kernels.layout import writable_copy
from .ops import ADD_PART, READ_PART, WRITE_PART

_OPS = {"gather": READ_PART, "scatter": WRITE_PART, "scatter_add": ADD_PART}


def as_part(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """The rule. The new node takes the starts that vary, in place of the indices."""
    runs = as_block(rewriter.maker, node) if node.op in _OPS else None
    if runs is None:
        return None
    starts = [run.base for run in runs if run.base is not None]
    selected = (node.outputs[0] if node.op == "gather" else node.inputs[1]).shape
    rank = len(selected) - len(node.inputs[0].shape) + len(runs)
    inputs = (*node.inputs[: -len(indices_of(node))], *starts)
    attrs = {"part": Part(runs, selected[:rank])}
    return rewriter.add(node._replace(op=_OPS[node.op], inputs=inputs, attrs=attrs))


class Part:
    """Makes NumPy's key for a block. `shape` is what the indices broadcast to."""

    def __init__(self, runs: Sequence[Run], shape: tuple[int, ...]) -> None:
        self._moving = [(axis, run) for axis, run in enumerate(runs) if run.base is not None]
        self._key: list[Any] = [*[_item(run, run.offset) for run in runs], ...]
        self._count = len(runs)
        # An int in a key drops its axis, and no axis of size 1 comes in its place.
        self._shape = shape if 1 in shape else None

    def view(self, x: Array, starts: Sequence[Array]) -> Array:
        """Return the block, in the shape that its indices select."""
        key = self._key.copy()
        for (axis, run), start in zip(self._moving, starts, strict=True):
            key[axis] = first = start.item() + run.offset
            if run.axis is not None:
                if not (0 <= first < x.shape[axis] and 0 <= first + run.reach < x.shape[axis]):
                    raise IndexError(f"a window from {first} leaves a size of {x.shape[axis]}")
                key[axis] = _item(run, first)
        block: Array = x[tuple(key)]
        return block if self._shape is None else block.reshape(self._shape + x.shape[self._count :])


def _item(run: Run, first: int) -> int | slice:
    stop = first + run.reach + run.step
    return first if run.axis is None else slice(first, None if stop < 0 else stop, run.step)


def read_part(x: Array, *starts: Array, part: Part) -> Array:
    """The kernel of `READ_PART`. A view would keep `x` from being updated in place."""
    return part.view(x, starts).copy()


def write_part(
    x: Array, values: Array, *starts: Array, part: Part, out: Array | None = None
) -> Array:
    """The kernel of `WRITE_PART`."""
    result = x if out is x else writable_copy(x)
    part.view(result, starts)[...] = values
    return result


def add_part(
    x: Array, values: Array, *starts: Array, part: Part, out: Array | None = None
) -> Array:
    """The kernel of `ADD_PART`."""
    result = x if out is x else writable_copy(x)
    block = part.view(result, starts)
    block += values
    return result
