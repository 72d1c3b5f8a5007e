"""What `un` stands for when a random program runs on NumPy, SciPy and plain Python.

It raises `ValueError` for what NumPy allows and we do not, so that no such step is chosen.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

import unified as un


def _form(tree: Any) -> Any:
    return tuple(map(_form, tree)) if isinstance(tree, tuple) else np.shape(tree)


def _alike(tree: Any, other: Any) -> Any:
    if _form(tree) != _form(other):
        raise ValueError("the shapes differ")
    return tree


def _cond(pred: Any, true_fn: Any, false_fn: Any, *operands: Any) -> Any:
    if_true, if_false = true_fn(*operands), false_fn(*operands)
    return _alike(if_true, if_false) if pred else _alike(if_false, if_true)


def _scan(fn: Any, state: Any, xs: Any = None, length: int = 0, reverse: bool = False) -> Any:
    order, ys = slice(None, None, -1 if reverse else 1), []
    for x in [None] * length if xs is None else xs[order]:
        following, y = fn(state, x)
        state = _alike(following, state)
        ys.append(y)
    return state, np.stack(ys[order])


def _while_loop(cond_fn: Any, body_fn: Any, state: Any, max_steps: int) -> Any:
    _alike(body_fn(state), state)  # it is traced even if it never runs
    for _ in range(max_steps):
        if not cond_fn(state):
            break
        state = body_fn(state)
    return state


def _scatter_add(x: Any, index: Any, values: Any) -> Any:
    total = np.array(x)
    np.add.at(total, index, np.broadcast_to(values, total[index].shape))
    return total


def _strict(fn: Callable[..., Any]) -> Callable[..., Any]:
    def call(x: Any, *args: Any, **kwargs: Any) -> Any:
        if "axis" in kwargs and not np.ndim(x):
            raise ValueError("a scalar has no axis")
        return fn(x, *args, **kwargs)

    return call


REFERENCE = SimpleNamespace(
    **{name: _strict(getattr(np, name)) for name in un.__all__ if callable(getattr(np, name, 0))},
    cond=_cond,
    scan=_scan,
    while_loop=_while_loop,
    scatter_add=_scatter_add,
    nn=SimpleNamespace(
        relu=lambda x: np.maximum(x, 0),
        softmax=_strict(special.softmax),
        log_softmax=_strict(special.log_softmax),
        logsumexp=_strict(special.logsumexp),
    ),
)
