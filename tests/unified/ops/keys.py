"""Index expressions of every kind that NumPy has."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import unified as un

SHAPE = (2, 3, 4)
_ROWS, _COLUMNS = np.array([[1], [0], [1]]), np.array([-1, 3])
_MASK = np.array([[True, False, True], [False, False, True]])

# For SHAPE. XLA gets few random keys, so each kind is also spelled out.
KINDS = {
    "ints": np.s_[1, -1, 2],
    "negative steps": np.s_[::-1, 2:0:-1, ::-3],
    "new axes and ellipsis": np.s_[None, ..., 1::2, None],
    "empty slice": np.s_[:, 2:1],
    "repeats": np.s_[:, np.array([2, 0, -1, 2])],
    "arrays apart": np.s_[_ROWS, ::-1, _COLUMNS],
    "arrays together": np.s_[:, _ROWS, _COLUMNS],
    "int apart from array": np.s_[1, :, _COLUMNS],
    "apart by an empty ellipsis": np.s_[:, 1, ..., _COLUMNS],
    "scalar array": np.s_[:, np.array(-2, "int8")],
    "empty array": np.s_[np.zeros(0, int)],
    "mask": np.s_[_MASK, 1:],
    "bool scalar": np.s_[:, True, 1],
}


@st.composite
def keys(draw, shape):
    """A valid key for `shape`, as a tuple; its index arrays and masks broadcast together."""
    length = draw(st.sampled_from([2, 3, 1, 0]))
    items, axis = [], 0
    while axis < len(shape):
        kind = draw(st.sampled_from(["array", "slice", "int", "mask"]))
        covered = shape[axis : axis + (draw(st.integers(1, 2)) if kind == "mask" else 1)]
        size = int(np.prod(covered))
        if kind == "mask" and size >= length:
            mask = np.array(draw(st.permutations(range(size))), int).reshape(covered) < length
            items.append(mask)
            axis += len(covered)
            continue
        size = shape[axis]
        if kind == "int" and size:
            items.append(draw(st.integers(-size, size - 1)))
        elif kind == "array" and size:
            items.append(draw(_index_arrays(size, length)))
        else:
            end = st.none() | st.integers(-size - 2, size + 2)
            step = st.sampled_from([None, -1, 2, -2, 1, 3, -3])
            items.append(slice(draw(end), draw(end), draw(step)))
        axis += 1
    if draw(st.booleans()):
        start = draw(st.integers(0, len(items)))
        items[start : draw(st.integers(start, len(items)))] = [...]
    elif draw(st.booleans()):
        items = items[: draw(st.integers(0, len(items)))]
    extras = [None, True, False] if length == 0 else [None, True]
    for extra in draw(st.lists(st.sampled_from(extras), max_size=2)):
        items.insert(draw(st.integers(0, len(items))), extra)
    return tuple(items)


@st.composite
def _index_arrays(draw, size, length):
    shape = draw(st.sampled_from([(length,), (2, 1), (2, length), (1,), ()]))
    dtype = draw(st.sampled_from(["int64", "int8", "int32", "uint8", "uint64"]))
    low = 0 if dtype.startswith("u") else -size
    return draw(hnp.arrays(dtype, shape, elements=st.integers(low, size - 1), fill=st.nothing()))


def with_tensors(key):
    """Return `key` with tensors in place of its integer arrays."""
    items = key if isinstance(key, tuple) else (key,)
    return tuple(
        un.asarray(item) if isinstance(item, np.ndarray) and item.dtype != bool else item
        for item in items
    )


def written(x, key, values):
    """Return what assignment makes of a copy of the array `x`: one element at a time, in order."""
    positions = np.arange(x.size).reshape(x.shape)[key]
    result = x.flatten()
    for position, value in np.broadcast(positions, values):
        result[position] = value
    return result.reshape(x.shape)
