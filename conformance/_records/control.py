"""Control flow and checkpoints, each around a few products and sums that are rounded alike."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source

_DTYPES = (un.int32, un.int64, un.float32, un.float64)
_SHARED: dict[str, Any] = {
    "rounding": Rounding.CORRECT,
    "dtypes": _DTYPES,
    "is_linear": False,
    "zero_beats_nan": False,
}


def _cond_sample(source: Source) -> Example:
    x, y = map(source.array, source.broadcastable(source.shape(), 2))
    return Example(source.integers((), 0, 2).astype(bool), x, y)


Record(
    "cond",
    lambda pred, x, y: un.cond(pred, lambda a: a * y, lambda a: a - y, x),
    lambda pred, x, y: x * y if pred else x - y,
    _cond_sample,
    invalid=[(Example(VECTOR > 0, VECTOR, VECTOR), un.ShapeError)],
    **_SHARED,
)


def _scan(x: un.Tensor, reverse: bool = False) -> Any:
    def step(total: un.Tensor, row: un.Tensor) -> tuple[un.Tensor, un.Tensor]:
        return total + row, total * row

    total, products = un.scan(step, un.zeros(x.shape[1:], x.dtype), x, reverse=reverse)
    return un.concat([products, total[None]])


def _scan_reference(x: Array, reverse: bool = False) -> Array:
    order = slice(None, None, -1 if reverse else 1)
    totals = np.cumsum(np.concatenate([np.zeros((1, *x.shape[1:]), x.dtype), x[order]]), 0, x.dtype)
    return np.concatenate([(totals[:-1] * x[order])[order], totals[-1:]])


def _scan_sample(source: Source) -> Example:
    shape = source.shape(1)
    short = shape if shape[0] <= 21 else (2, *shape)  # eager, each step takes its time
    return Example(source.array(short), reverse=source.choice([False, True]))


Record(
    "scan",
    _scan,
    _scan_reference,
    _scan_sample,
    invalid=[(Example(np.array(1.0)), un.ShapeError)],
    **_SHARED,
)


def _power(count: un.Tensor, x: un.Tensor, max_steps: int) -> Any:
    return un.while_loop(
        lambda state: state[0] < count,
        lambda state: (state[0] + 1, state[1] * x),
        (0, x),
        max_steps,
    )[1]


def _power_reference(count: Array, x: Array, max_steps: int) -> Array:
    return np.multiply.reduce([x] * (1 + min(int(count), max_steps)), dtype=x.dtype)  # type: ignore[no-any-return]


Record(
    "while_loop",
    _power,
    _power_reference,
    lambda source: Example(
        source.integers((), 0, 4), source.array(source.shape()), max_steps=source.choice([4, 1, 0])
    ),
    invalid=[
        (Example(np.array(1), VECTOR, max_steps=-1), un.ShapeError),
        (Example(np.arange(2), VECTOR, max_steps=1), un.ShapeError),
    ],
    **_SHARED,
)

Record(
    "checkpoint",
    lambda x, y: un.checkpoint(lambda a: (a + a) * y)(x),
    lambda x, y: (x + x) * y,
    lambda source: Example(*map(source.array, source.broadcastable(source.shape(), 2))),
    invalid=[(Example(MATRIX, np.ones(7)), un.ShapeError)],
    **_SHARED,
)
