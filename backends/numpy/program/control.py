"""Control flow on NumPy arrays: Python loops around the programs of the subgraphs."""

from collections.abc import Callable
from typing import Any

import numpy as np

import unified as un
from unified import Dim
from unified.extend import substitute_sizes

from ..._shared.types import Array, Shape

Arrays = tuple[Array, ...]
# Called as compiled(graph). The program owns the inputs that the node's plan hands over to it,
# unless it is told `may_write=False`.
Compiler = Callable[..., Callable[..., Arrays]]


def _cond(compiled: Compiler, *, if_true: un.Graph, if_false: un.Graph) -> Callable[..., Arrays]:
    yes, no = compiled(if_true), compiled(if_false)
    return lambda predicate, *inputs: yes(*inputs) if predicate else no(*inputs)


def _scan(
    compiled: Compiler, *, body: un.Graph, carried: int, sliced: int, length: int, reverse: bool
) -> Callable[..., Arrays]:
    step, end = compiled(body), carried + sliced

    def scan(*inputs: Array) -> Arrays:
        state, xs, others = inputs[:carried], inputs[carried:end], inputs[end:]
        if not length:
            return (*state, *_without_rows(body, [x.shape[1:] for x in xs], state, others))
        ys: list[Array] = []
        for index in range(length)[:: -1 if reverse else 1]:
            outputs = step(*state, *[x[index, ...] for x in xs], *others)
            state, rows = outputs[:carried], outputs[carried:]
            if rows and not ys:  # the graph may know their shapes by name only
                ys = [np.empty((length, *row.shape), row.dtype) for row in rows]
            for y, row in zip(ys, rows, strict=True):
                y[index] = row
        return (*state, *ys)

    return scan


def _without_rows(body: un.Graph, rows: list[Shape], state: Arrays, others: Arrays) -> list[Array]:
    """Return the stacked outputs of a scan of no steps."""
    shapes = [*[x.shape for x in state], *rows, *[x.shape for x in others]]
    sizes = {
        str(size): given
        for spec, shape in zip(body.inputs, shapes, strict=True)
        for size, given in zip(spec.shape, shape, strict=True)
        if type(size) is Dim
    }
    return [
        np.empty((0, *substitute_sizes(y.shape, sizes)), y.dtype)
        for y in body.outputs[len(state) :]
    ]


def _while_loop(
    compiled: Compiler, *, condition: un.Graph, body: un.Graph, max_steps: int | None
) -> Callable[..., Arrays]:
    goes_on, step = compiled(condition, may_write=False), compiled(body)
    carried = len(body.outputs)

    def while_loop(*inputs: Array) -> Arrays:
        state, others, steps = inputs[:carried], inputs[carried:], 0
        while steps != max_steps and goes_on(*state, *others)[0]:
            state, steps = step(*state, *others), steps + 1
        return state

    return while_loop


def _barrier(compiled: Compiler, *, count: int) -> Callable[..., Arrays]:
    return lambda *inputs: inputs


# Each makes the kernel for one node. An output may be any of the inputs.
KERNEL_MAKERS: dict[str, Callable[..., Any]] = {
    "cond": _cond,
    "scan": _scan,
    "while_loop": _while_loop,
    "barrier": _barrier,
}
