"""Sums of products over labelled axes, as a chain of matrix products."""

import string
from collections.abc import Collection, Sequence
from functools import lru_cache, reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np

from unified._errors import ArgumentError, DTypeError, ShapeError
from unified._interface.dtypes import as_dtype
from unified._interface.shapes import Shape, as_int, as_option
from unified._ops.creation import arange
from unified._ops.data_types import can_cast
from unified._ops.linear_algebra import matmul
from unified._ops.manipulation import permute_dims, reshape
from unified._ops.reductions import sum
from unified._primitives.indexing import GATHER
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, promoted_dtype, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_FIRST_UNNAMED = 0x4E00  # the axes that `...` stands for get labels from here on


class _Term(NamedTuple):
    """A tensor, and one character per axis."""

    tensor: Tensor
    labels: str


@planned
def einsum(
    *operands: Any,
    out: None = None,
    dtype: Any = None,
    order: str = "K",
    casting: Any = "safe",
    optimize: Any = True,
) -> Tensor:
    """Return `numpy.einsum(subscripts, *tensors)`, also in its form with lists of ints.

    Whatever `optimize` says, the tensors are multiplied in pairs, in a cheap order. A tensor has
    no memory order, and nothing to write `out` to.
    """
    if out is not None:
        raise DTypeError("einsum: there is no `out`. Assign the result with out[...] = .")
    as_option("einsum", "casting", casting, ("no", "equiv", "safe", "same_kind", "unsafe"))
    subscripts, values = _as_subscripts(operands)
    tensors = [as_tensor("einsum", value) for value in values]
    dtype = promoted_dtype(*tensors) if dtype is None else as_dtype("einsum", dtype)
    for x in tensors:
        if not can_cast(x, dtype) and not np.can_cast(x.dtype, dtype, casting):
            raise DTypeError(f"einsum: casting={casting!r} does not allow {x.dtype} as {dtype}.")
    inputs, output, sizes, path = _plan(subscripts, tuple([x.shape for x in tensors]))
    is_one_product = len(tensors) == 2 and set(inputs[0]) ^ set(inputs[1]) <= set(output)
    terms = [
        _simplified(x if is_one_product else widened(x), labels, sizes)
        for x, labels in zip([cast(x, dtype) for x in tensors], inputs, strict=True)
    ]
    for positions in path:
        chosen = [terms.pop(position) for position in sorted(positions, reverse=True)][::-1]
        while len(chosen) > 1:
            right, left = chosen.pop(), chosen.pop()
            needed = set(output).union(*[term.labels for term in (*terms, *chosen)])
            chosen.append(_contracted(left, right, needed))
        terms += chosen
    (term,) = terms
    return cast(_arranged(_summed(term, output), *output), dtype)


def _as_subscripts(operands: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    if len(operands) < 2:
        raise ArgumentError("einsum: expected subscripts, and then at least one tensor.")
    if isinstance(operands[0], str):
        return operands[0], operands[1:]
    count = len(operands) // 2
    subscripts = ",".join(map(_spelled, operands[1::2]))
    output = f"->{_spelled(operands[-1])}" if len(operands) % 2 else ""
    return subscripts + output, operands[: 2 * count : 2]


def _spelled(labels: Any) -> str:
    if not isinstance(labels, tuple | list | range) and np.ndim(labels) != 1:
        raise ArgumentError(
            "einsum: expected subscripts first, or a list of ints after each tensor; got "
            f"{type(labels).__name__}."
        )
    numbers = [n if n is Ellipsis else as_int("einsum", "a label", n) for n in labels]
    if not all(n is Ellipsis or 0 <= n < len(_LETTERS) for n in numbers):
        raise ShapeError(f"einsum: expected labels from 0 to {len(_LETTERS) - 1}; got {numbers}.")
    return "".join("..." if n is Ellipsis else _LETTERS[n] for n in numbers)


@lru_cache(maxsize=256)
def _plan(
    subscripts: str, shapes: tuple[Shape, ...]
) -> tuple[list[str], str, dict[str, Any], list[tuple[int, ...]]]:
    """Return the labels of the inputs and of the output, their sizes, and the order of products."""
    try:
        inputs, output = _labels(subscripts, shapes)
        sizes = _sizes(inputs, shapes)
    except ValueError as problem:
        raise ShapeError(
            f"einsum: {subscripts!r} does not fit the shapes {', '.join(map(str, shapes))}: "
            f"{problem}."
        ) from None
    if len(shapes) < 3:
        return inputs, output, sizes, [tuple(range(len(shapes)))]
    import opt_einsum

    guesses = [[n if type(n) is int else 32 for n in map(sizes.get, labels)] for labels in inputs]
    spelled = f"{','.join(inputs)}->{output}"
    return inputs, output, sizes, list(opt_einsum.contract_path(spelled, *guesses, shapes=True)[0])


def _labels(subscripts: str, shapes: Sequence[Shape]) -> tuple[list[str], str]:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    written = left.split(",")
    for term in (*written, right):
        for character in set(term.replace("...", "", 1)).difference(_LETTERS):
            raise ValueError(f"{character!r} is no letter, nor part of one '...' or '->'")
    if len(written) != len(shapes):
        raise ValueError(f"it names {len(written)} tensors")
    spare = [
        len(shape) - len(t.replace("...", "")) for t, shape in zip(written, shapes, strict=True)
    ]
    unnamed = "".join(chr(_FIRST_UNNAMED + index) for index in range(max(spare)))
    inputs = []
    for term, count, shape in zip(written, spare, shapes, strict=True):
        if count < 0 or (count and "..." not in term):
            raise ValueError(f"{term!r} does not name each axis of {shape} once")
        inputs.append(term.replace("...", unnamed[len(unnamed) - count :]))
    if not arrow:
        return inputs, unnamed + "".join([label for label in _LETTERS if left.count(label) == 1])
    for label in right.replace("...", ""):
        if right.count(label) > 1 or label not in left:
            raise ValueError(f"the output's {label!r} must be in an input, and in the output once")
    if unnamed and "..." not in right:
        raise ValueError("the output lacks '...' for the axes that have no letter")
    return inputs, right.replace("...", unnamed)


def _sizes(inputs: Sequence[str], shapes: Sequence[Shape]) -> dict[str, Any]:
    """Between tensors a size of 1 broadcasts. Within one, the axes of a label must be equal."""
    sizes: dict[str, Any] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        for label, size in zip(labels, shape, strict=True):
            own, known = shape[labels.index(label)], sizes.get(label, 1)
            if own != size or (size != known and 1 not in (size, known)):
                name = label if label in _LETTERS else "..."
                raise ValueError(
                    f"{name!r} has the sizes {known if own == size else own} and {size}"
                )
            sizes[label] = known if size == 1 else size
    return sizes


def _simplified(x: Tensor, labels: str, sizes: dict[str, Any]) -> _Term:
    """Take the diagonal for each label that repeats, and drop the axes that only broadcast."""
    for label in dict.fromkeys(labels):
        if (count := labels.count(label)) > 1:
            order = sorted(range(len(labels)), key=lambda axis: labels[axis] != label)
            x = permute_dims(x, order)
            x = apply(GATHER, x, *[arange(x.shape[0])] * count)
            labels = label + labels.replace(label, "")
    kept = "".join([label for label, n in zip(labels, x.shape, strict=True) if n == sizes[label]])
    return _Term(x if kept == labels else reshape(x, [sizes[label] for label in kept]), kept)


def _summed(term: _Term, needed: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    if not axes:
        return term
    kept = "".join([label for label in term.labels if label in needed])
    return _Term(sum(term.tensor, axes, dtype=term.tensor.dtype), kept)


def _arranged(term: _Term, *groups: str) -> Tensor:
    """Return the tensor with one axis for each group of labels; one that it lacks has size 1."""
    x, labels = term
    order = [labels.index(label) for label in "".join(groups) if label in labels]
    sizes = dict(zip(labels, x.shape, strict=True))
    ordered = x if order == sorted(order) else permute_dims(x, order)
    return reshape(ordered, [prod([sizes.get(label, 1) for label in group]) for group in groups])


def _contracted(left: _Term, right: _Term, needed: set[str]) -> _Term:
    left, right = (
        _summed(left, needed | set(right.labels)),
        _summed(right, needed | set(left.labels)),
    )
    shared = [label for label in left.labels if label in right.labels]
    batch = "".join([label for label in shared if label in needed])
    inner = "".join([label for label in shared if label not in needed])
    rows, columns = (_without(term.labels, shared) for term in (left, right))
    labels = batch + rows + columns
    if not inner:
        return _Term(_arranged(left, *labels) * _arranged(right, *labels), labels)
    product = matmul(_arranged(left, batch, rows, inner), _arranged(right, batch, inner, columns))
    sizes = dict(zip(left.labels + right.labels, left[0].shape + right[0].shape, strict=True))
    return _Term(reshape(product, [sizes[label] for label in labels]), labels)


def _without(labels: str, others: Sequence[str]) -> str:
    return reduce(lambda rest, label: rest.replace(label, ""), others, labels)
