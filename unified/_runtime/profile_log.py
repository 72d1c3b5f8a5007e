"""What a profile has seen, as a table and in the Trace Event format that Perfetto reads."""

import json
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from time import perf_counter_ns
from typing import Any, NamedTuple

from unified._graph.graph import Graph
from unified._interface.context import TensorHandle
from unified._interface.spec import describe

_HEADINGS = ("op", "calls", "total ms", "longest ms", "bytes")


class Call(NamedTuple):
    """One run of an op or a graph. Times are in nanoseconds."""

    what: str | Graph
    backend: str
    thread: int
    start: int
    length: int
    own: int  # without the calls inside it


@dataclass
class _Row:
    calls: int = 0
    time: int = 0
    longest: int = 0
    bytes: int = 0


class Log:
    """Sums up calls. Unless it `keeps_calls`, its memory does not grow with their number."""

    def __init__(self, *, keeps_calls: bool) -> None:
        self.graphs: dict[Graph, None] = {}
        self._rows: dict[str, _Row] = {}
        self._events: list[str] | None = [] if keeps_calls else None
        self._origin = perf_counter_ns()
        self._lock = threading.Lock()

    def add(
        self, call: Call, inputs: Sequence[TensorHandle], outputs: Sequence[TensorHandle]
    ) -> None:
        """Count a call. No handle is kept."""
        name = call.what if isinstance(call.what, str) else f"{call.what.name} (compiled)"
        size = sum(prod(x.shape) * x.dtype.itemsize for x in outputs)
        with self._lock:
            if not isinstance(call.what, str):
                self.graphs[call.what] = None
            row = self._rows.setdefault(name, _Row())
            row.calls += 1
            row.time += call.own
            row.longest = max(row.longest, call.own)
            row.bytes += size
            if self._events is not None:
                details = {"inputs": _listed(inputs), "outputs": _listed(outputs), "bytes": size}
                self._events.append(self._event(name, call, details))

    def table(self) -> str:
        """Return the rows in columns, under their headings."""
        with self._lock:
            lines = [_HEADINGS] + [
                (name, str(x.calls), f"{x.time / 1e6:.3f}", f"{x.longest / 1e6:.3f}", str(x.bytes))
                for name, x in sorted(self._rows.items(), key=lambda pair: -pair[1].time)
            ]
        first, *widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
        )

    def write(self, folder: str) -> None:
        """Replace `trace.json` in a folder."""
        from unified._files.places import Place  # so that only those who use files pay for them

        title = {"name": "process_name", "ph": "M", "pid": os.getpid(), "args": {"name": "unified"}}
        with Place("profile", os.path.join(folder, "trace.json"), None).replacing() as file:
            file.write(b'{"traceEvents":[\n' + json.dumps(title).encode())
            file.writelines(f",\n{event}".encode() for event in self._events or ())
            file.write(b"\n]}\n")

    def _event(self, name: str, call: Call, details: dict[str, Any]) -> str:
        event = {
            "name": name,
            "cat": "op" if isinstance(call.what, str) else "graph",
            "ph": "X",  # a span with a start and a length, in microseconds
            "ts": (call.start - self._origin) / 1e3,
            "dur": call.length / 1e3,
            "pid": os.getpid(),
            "tid": call.thread,
            "args": {"backend": call.backend, **details},
        }
        return json.dumps(event)


def _listed(handles: Sequence[TensorHandle]) -> str:
    return ", ".join(map(describe, handles))
