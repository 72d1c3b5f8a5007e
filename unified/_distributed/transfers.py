"""The kernels of the collectives, on NumPy arrays. All arrays of a call travel together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import numpy as np

from unified._distributed.group import Group, current_group
from unified._errors import BackendError
from unified._interface.dtypes import Array, DType
from unified._interface.spec import describe

Arrays = tuple[Array, ...]


def all_sum(*arrays: Array, size: int, purpose: str) -> Arrays:
    """Give every rank the sums over all ranks."""
    with _meeting(purpose, arrays, size) as group:
        return _sums(group, arrays) if group else arrays


def all_gather(*arrays: Array, size: int, purpose: str) -> Arrays:
    """Give every rank the arrays of all, stacked. `purpose` is the call that the user made."""
    with _meeting(purpose, arrays, size) as group:
        data = _packed(arrays)
        if group and data.size:
            return _unpacked(group.engine.gather(data), arrays)
        return _unpacked(np.tile(data, (size, 1)), arrays)


def sum_and_scatter(*arrays: Array, size: int) -> Arrays:
    """Give each rank its own row of the sums: the transpose of `all_gather`."""
    with _meeting("all_gather (backward)", arrays, size) as group:
        sums = _sums(group, arrays) if group else arrays
        return tuple([x[group.rank if group else 0] for x in sums])


def broadcast(*arrays: Array, size: int, root: int, purpose: str) -> Arrays:
    """Give every rank the arrays of the root."""
    with _meeting(purpose, arrays, size) as group:
        if group is None:
            return arrays
        data = _packed(arrays)  # adding zeros to bytes keeps every bit, also of a NaN or -0.0
        (total,) = _sums(group, [data if group.rank == root else np.zeros_like(data)])
        return _unpacked(total, arrays)


def sum_to_root(*arrays: Array, size: int, root: int) -> Arrays:
    """Give the root the sums, and the others zeros: the transpose of `broadcast`."""
    with _meeting(f"broadcast (backward) to rank {root}", arrays, size) as group:
        if group is None:
            return arrays
        sums = _sums(group, arrays)
        return sums if group.rank == root else tuple(map(np.zeros_like, sums))


def barrier(*, size: int) -> Array:
    """Wait for all ranks. The result is there because every op has one."""
    with _meeting("barrier", (), size):
        return np.array(True)


@contextmanager
def _meeting(call: str, arrays: Sequence[Array], size: int) -> Iterator[Group | None]:
    group = current_group()
    call, semicolon, places = call.partition(";")
    op, _, details = call.partition(" ")
    if size != (now := group.size if group else 1):
        raise BackendError(
            f"{op}: this graph was traced for a group of {size}, and the group has {now} now. "
            "Trace it after initialize."
        )
    if group is None:
        yield None
        return
    operands = f" on {', '.join(map(describe, arrays))}" if arrays else ""
    with group.meeting(op, (details + operands + semicolon + places).strip()):
        yield group


def _sums(group: Group, arrays: Sequence[Array]) -> Arrays:
    """Add up over the ranks, with one vector for each dtype."""
    positions: dict[DType, list[int]] = {}
    for position, x in enumerate(arrays):
        if x.size:
            is_half = x.dtype.name in ("float16", "bfloat16")
            positions.setdefault(np.dtype(np.float32) if is_half else x.dtype, []).append(position)
    vectors = [
        np.concatenate([arrays[i].astype(dtype, copy=False).ravel() for i in members])
        for dtype, members in positions.items()
    ]
    totals = group.engine.add_up(vectors) if vectors else []
    sums = list(arrays)
    for members, total in zip(positions.values(), totals, strict=True):
        parts = np.split(total, list(accumulate(arrays[i].size for i in members[:-1])))
        for i, part in zip(members, parts, strict=True):
            sums[i] = part.reshape(arrays[i].shape).astype(arrays[i].dtype, copy=False)
    return tuple(sums)


def _packed(arrays: Sequence[Array]) -> Array:
    return np.concatenate([np.ascontiguousarray(x).ravel().view(np.uint8) for x in arrays])


def _unpacked(data: Array, likes: Sequence[Array]) -> Arrays:
    """Undo `_packed` along the last axis."""
    parts = np.split(data, list(accumulate(x.nbytes for x in likes[:-1])), axis=-1)
    return tuple(
        np.frombuffer(part.tobytes(), x.dtype).reshape(data.shape[:-1] + x.shape)
        for part, x in zip(parts, likes, strict=True)
    )
