"""Running a group of elementwise nodes block by block, so that what lies between stays in cache."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from unified.extend import Node

from ..._shared.types import Array, DType, Shape
from ..kernels import KERNELS
from .ops import takes_out
from .threads import share_out

MIN_BYTES_FOR_BLOCKS = 1 << 19
MIN_BYTES_FOR_THREADS = 1 << 22
_BLOCK_BYTES = 1 << 17
_SHARED_BLOCK_BYTES = 1 << 18  # threads hand the GIL over at each op, so their ops are longer


class Blocked:
    """The kernel of a fused node. `out` may give a buffer for each output."""

    def __init__(self, node: Node) -> None:
        nodes: Sequence[Node] = node.attrs["nodes"]
        self._outputs = node.outputs
        self._shape = shape = node.outputs[0].shape
        width = max(x.dtype.itemsize for inner in nodes for x in (*inner.inputs, *inner.outputs))
        self._is_shared = prod(shape) * width >= MIN_BYTES_FOR_THREADS
        size = (_SHARED_BLOCK_BYTES if self._is_shared else _BLOCK_BYTES) // width
        # A block is some rows of one axis, with all of the later axes.
        self._axis = next(i for i in range(len(shape)) if prod(shape[i + 1 :]) <= size)
        self._rows = min(size // prod(shape[self._axis + 1 :]), shape[self._axis])
        self._function, self._scratch = _written(node)

    def __call__(self, *inputs: Array, out: Sequence[Array | None] = ()) -> list[Array]:
        given = out or [None] * len(self._outputs)
        outputs = [
            np.empty(spec.shape, spec.dtype) if buffer is None else buffer
            for spec, buffer in zip(self._outputs, given, strict=True)
        ]
        whole = [_fitted(x, self._shape) for x in inputs]
        work = partial(self._work, whole + outputs, self._blocks())
        share_out(work) if self._is_shared else work()
        return outputs

    def _blocks(self) -> Iterator[tuple[Any, ...]]:
        """The iterator is Python's own, so threads can take from it at the same time."""
        rows, length = self._rows, self._shape[self._axis]
        spans = [slice(start, min(start + rows, length)) for start in range(0, length, rows)]
        return product(*map(range, self._shape[: self._axis]), spans)

    def _work(self, arrays: list[Array], blocks: Iterator[tuple[Any, ...]]) -> None:
        shape = (self._rows, *self._shape[self._axis + 1 :])
        scratch = [np.empty(shape, dtype) for dtype in self._scratch]
        for block in blocks:
            rows = block[-1].stop - block[-1].start
            spare = scratch if rows == self._rows else [buffer[:rows] for buffer in scratch]
            self._function(*[x[block] if x.ndim else x for x in arrays], *spare)


def _fitted(x: Array, shape: Shape) -> Array:
    if x.shape == shape:
        return x
    return x.reshape(()) if x.size == 1 else np.broadcast_to(x, shape)


def _written(node: Node) -> tuple[Any, list[DType]]:
    """Return a function of a block of each input, output and scratch buffer; and their dtypes."""
    nodes: Sequence[Node] = node.attrs["nodes"]
    parameters = [f"x{index}" for index in range(len(node.inputs) + len(node.outputs))]
    names = dict(zip([x.name for x in (*node.inputs, *node.outputs)], parameters, strict=True))
    last_use = {x.name: index for index, inner in enumerate(nodes) for x in inner.inputs}
    scratch: dict[str, DType] = {}
    spare: list[str] = []
    kernels, lines = {}, []
    for index, inner in enumerate(nodes):
        (result,), kernel = inner.outputs, KERNELS[inner.op]
        kernels[f"k{index}"] = partial(kernel, **inner.attrs) if inner.attrs else kernel
        call = f"k{index}({', '.join(names[x.name] for x in inner.inputs)}"
        ended = dict.fromkeys(names[x.name] for x in inner.inputs if last_use[x.name] == index)
        spare += [name for name in ended if name in scratch]
        if result.name in names:  # an output
            target = names[result.name]
            is_direct = isinstance(kernel, np.ufunc)
            lines.append(f"{call}, out={target})" if is_direct else f"{target}[...] = {call})")
        elif takes_out(inner.op):
            target = next((x for x in reversed(spare) if scratch[x] == result.dtype), "")
            spare = [name for name in spare if name != target]
            names[result.name] = target = target or f"s{len(scratch)}"
            scratch[target] = result.dtype
            lines.append(f"{target} = {call}, out={target})")
        else:
            names[result.name] = f"v{index}"
            lines.append(f"v{index} = {call})")
        lines += [f"del {name}" for name in ended if name.startswith("v")]
    source = "\n    ".join([f"def block({', '.join([*parameters, *scratch])}):", *lines])
    exec(compile(source, "<unified block>", "exec"), kernels)
    return kernels.pop("block"), list(scratch.values())
