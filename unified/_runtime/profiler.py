"""Timing the ops and the compiled calls of a block."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from time import perf_counter_ns
from typing import Any, Self

from unified._errors import AlreadyExistsError, ArgumentError, DTypeError, TraceError
from unified._interface.context import Context, Handles, Operation, OperationFrom, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import Graph
from unified._interface.stack import Stack, active_stack, close_block, open_block
from unified._primitives.markers import TO_DEVICE
from unified._runtime.blocks import Underlay
from unified._runtime.profile_log import Call, Log
from unified._support.source import at

# The backends whose own trace is running, by id. Each has one for the whole process.
_tracing: dict[int, object] = {}


class profile:
    """Time each op and each compiled call of a `with` block, waiting for its result.

    With `outdir`, it writes `trace.json` there for Perfetto, and the backend's own trace. It does
    so even if the block raises.
    """

    __module__ = "unified"

    def __init__(self, outdir: str | os.PathLike[str] | None = None) -> None:
        if not isinstance(outdir, str | os.PathLike | None):
            raise ArgumentError(
                f"profile: expected a folder or None as outdir; got {outdir!r:.60}."
            )
        self._outdir = None if outdir is None else os.fsdecode(outdir)
        if self._outdir is not None and "://" in self._outdir:
            raise DTypeError(f"profile: expected a local folder; got the URL {outdir!r:.60}.")
        self._log = Log(keeps_calls=outdir is not None)
        self._cleanup: ExitStack | None = None

    @property
    def graphs(self) -> list[Graph]:
        """The graphs that ran, each once, in the order of their first calls."""
        return list(self._log.graphs)

    def table(self) -> str:
        """Return a line per op, the slowest first: its calls, time and the bytes of its results."""
        return self._log.table()

    def __enter__(self) -> Self:
        stack = active_stack()
        if stack.trace is not None:
            raise TraceError(
                "profile: the Python code of a compiled function only builds a graph, so there is "
                f"nothing to time inside it. Put the block around the call.{at()}"
            )
        if self._cleanup is not None:
            raise AlreadyExistsError("profile: this one is running already. Make another to nest.")
        with ExitStack() as cleanup:
            folder = None
            if self._outdir is not None:
                folder = os.path.abspath(os.path.expanduser(self._outdir))
                os.makedirs(folder, exist_ok=True)
                self._log.write(folder)  # what would fail after the work fails now
                cleanup.callback(self._log.write, folder)
            timer = _Timing(self._log, folder)
            cleanup.callback(timer.stop)
            timer.meet(stack.backend)
            open_block(self, stack.over(timer))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        close_block(self)
        cleanup, self._cleanup = self._cleanup, None
        if cleanup is not None:
            cleanup.close()


class _Timing(Underlay):
    name = "profile"

    def __init__(self, log: Log, folder: str | None) -> None:
        super().__init__()
        self._log = log
        self._folder = folder
        self._is_on = True  # an asyncio task may still have this wrapper after the block
        self._met: list[Context] = []
        self._own_traces = ExitStack()
        self._counted: dict[int, int] = {}  # the nanoseconds logged so far, by thread

    def meet(self, backend: Context) -> None:
        """Start a backend's own trace, when the block first uses it."""
        if self._folder is not None and not any(backend is known for known in self._met):
            self._met.append(backend)
            self._own_traces.enter_context(_own_trace(backend, self._folder))

    def stop(self) -> None:
        """Let ops pass from now on, and end the backends' traces."""
        self._is_on = False
        self._own_traces.close()

    def _operation_over(self, below: Stack, name: str) -> Operation:
        operation, definition = below.operation(name), DEFINITIONS.get(name)
        does_nothing = definition is not None and definition.is_marker and name != TO_DEVICE.name

        def run(inputs: Handles, attrs: dict[str, Any]) -> Handles:
            return self.timed(name, below, partial(operation.execute, *inputs, **attrs), inputs)

        return operation if does_nothing else OperationFrom(name, run)

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        return self.timed(graph, layer.below, partial(layer.below.run_graph, graph, inputs), inputs)

    def timed(
        self,
        what: str | Graph,
        below: Stack,
        run: Callable[[], Handles],
        inputs: Sequence[TensorHandle],
    ) -> Handles:
        """Run an op or a graph, and log how long it took until its results were there."""
        if not self._is_on or below.is_building:
            return run()
        backend, thread = below.backend, threading.get_native_id()
        self.meet(backend)
        _wait(backend, inputs)  # or work from before the block would count as this op's
        outputs: Handles = ()
        counted, start = self._counted.get(thread, 0), perf_counter_ns()
        try:
            outputs = run()
            _wait(backend, outputs)
            return outputs
        finally:
            length = perf_counter_ns() - start
            inner = self._counted.get(thread, 0) - counted  # a kernel may run ops itself
            self._counted[thread] = counted + length
            call = Call(what, backend.name, thread, start, length, length - inner)
            self._log.add(call, inputs, outputs)


def _wait(backend: Context, handles: Sequence[TensorHandle]) -> None:
    natives = [handle.native for handle in handles]  # which a lazy backend computes now
    if all(hasattr(native, "block_until_ready") for native in natives):
        for native in natives:  # `synchronize` would visit every JAX array in the process
            native.block_until_ready()
    else:
        backend.synchronize()


@contextmanager
def _own_trace(backend: Context, folder: str) -> Iterator[None]:
    """Run a backend's own trace, unless another block has it running."""
    claim = object()
    if _tracing.setdefault(id(backend), claim) is not claim:
        yield
        return
    try:
        with backend.profile(folder):
            yield
    finally:
        del _tracing[id(backend)]
