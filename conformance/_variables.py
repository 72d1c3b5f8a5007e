"""Treating the variables that a function uses as its inputs, and leaving them as they were."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar

import unified as un
from unified._interface.stack import active_stack
from unified._tensor.access import local


def variables_read_by(run: Callable[[], object]) -> list[un.Variable]:
    """Return the variables that `run` reads or updates, with its updates undone."""
    with _Reads() as reads:
        try:
            with suppress(un.UnsupportedOpError):  # it needs another backend; the checks find one
                run()
        finally:
            for variable, handle in reads.first.values():
                variable._handle = handle
    return [variable for variable, _ in reads.first.values()]


class _Reads(un.WrapperContext):
    _is_tape: ClassVar[bool] = True  # to be told of each read

    def __init__(self) -> None:
        super().__init__()
        self.first: dict[int, tuple[un.Variable, un.TensorHandle]] = {}

    def _note_variable(self, variable: un.Variable, handle: un.TensorHandle) -> None:
        if not variable._handle.context._is_trace:
            self.first.setdefault(id(variable), (variable, variable._handle))


@contextmanager
def pointed_at(pairs: Iterable[tuple[un.Variable, un.Tensor]]) -> Iterator[None]:
    """Give each variable the value, and so the gradient, of a tensor, for one `with` block."""
    stack = active_stack()
    changes = [(local(variable, stack), value.handle) for variable, value in pairs]
    before = [(box, box._handle) for box, _ in changes]
    try:
        for box, handle in changes:
            box._handle = handle
        yield
    finally:
        for box, handle in before:
            box._handle = handle
