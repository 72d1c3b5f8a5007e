"""Letting a backend write a compiled function's updates over the old values, where nobody can tell.

From the start of such a call until its results are written back, the old values are gone.
"""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from math import prod
from typing import Any

from unified._interface.graph import Graph
from unified._interface.stack import Stack
from unified._primitives.markers import TO_DEVICE
from unified._support.references import holders
from unified._tensor.tensor import Tensor

_MIN_BYTES = 1 << 22  # below that, the precautions cost more than the buffers
_SIGNAL_NAMES = "INT TERM HUP QUIT USR1 USR2 ALRM VTALRM PROF XCPU CHLD WINCH BREAK"
_SIGNALS = [n for name in _SIGNAL_NAMES.split() if (n := getattr(signal, f"SIG{name}", None))]


def donating_twin(
    graph: Graph, written: tuple[int, ...], inputs: Sequence[Tensor], stack: Stack
) -> Graph | None:
    """Return the graph that may use up the inputs at `written`, if it is safe and worth it."""
    twin = graph.cached("donating", lambda: _twin(graph, written))
    if not twin or stack.wrapper is not None or threading.active_count() > 1:
        return None
    for position in written:
        tensor = inputs[position]
        if tensor._handle.context is not stack.handle_context or holders(tensor, "_handle") > 1:
            return None
    donating: Graph = twin
    return donating


def _twin(graph: Graph, written: tuple[int, ...]) -> Graph | bool:
    specs = [graph.inputs[position] for position in written]
    if sum(prod(spec.shape) * spec.dtype.itemsize for spec in specs) < _MIN_BYTES:
        return False
    if any(node.op == TO_DEVICE.name for node in graph.nodes):  # that may fail after the call
        return False
    twin = graph.replace()
    twin._donated = written
    return twin


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Hold Ctrl-C and its like back until the block ends: their handlers would find no values."""
    with ExitStack() as arrived, ExitStack() as restoring:

        def defer(handler: Any, number: int, frame: Any) -> None:
            arrived.callback(handler, number, frame)

        for number in _SIGNALS:
            if callable(handler := signal.getsignal(number)):
                restoring.callback(signal.signal, number, handler)
                signal.signal(number, partial(defer, handler))
        yield
