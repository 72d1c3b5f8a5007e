"""What a profile has seen, as a table and in the Trace Event format that Perfetto reads."""

import json
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import prod
from time import perf_counter_ns
from typing import NamedTuple

from unified._interface.context import TensorHandle
from unified._interface.graph import Graph
from unified._interface.spec import describe
from unified._printable import printable
from unified._support.locks import new_lock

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

    def cells(self) -> tuple[str, str, str, str]:
        time, longest = f"{self.time / 1e6:.3f}", f"{self.longest / 1e6:.3f}"
        return str(self.calls), time, longest, str(self.bytes)


class Log:
    """Sums up calls. Unless it `keeps_calls`, its memory does not grow with their number."""

    def __init__(self, *, keeps_calls: bool) -> None:
        self.graphs: dict[Graph, None] = {}
        self._rows: dict[str, _Row] = {}
        self._calls: list[tuple[str, Call, str, str, int]] | None = [] if keeps_calls else None
        self._texts: dict[Hashable, str] = {}  # writing a dtype out takes longer than a small op
        self._origin = perf_counter_ns()
        self._lock = new_lock()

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
            if self._calls is not None:
                self._calls.append((name, call, self._listed(inputs), self._listed(outputs), size))

    def table(self) -> str:
        """Return the rows in columns, under their headings."""
        with self._lock:
            rows = sorted(self._rows.items(), key=lambda pair: -pair[1].time)
            lines = [_HEADINGS, *[(printable(name), *row.cells()) for name, row in rows]]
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
            file.writelines(f",\n{self._event(*row)}".encode() for row in self._calls or ())
            file.write(b"\n]}\n")

    def _event(self, name: str, call: Call, inputs: str, outputs: str, size: int) -> str:
        event = {
            "name": name,
            "cat": "op" if isinstance(call.what, str) else "graph",
            "ph": "X",  # a span with a start and a length, in microseconds
            "ts": (call.start - self._origin) / 1e3,
            "dur": call.length / 1e3,
            "pid": os.getpid(),
            "tid": call.thread,
            "args": {"backend": call.backend, "inputs": inputs, "outputs": outputs, "bytes": size},
        }
        return json.dumps(event)

    def _listed(self, handles: Sequence[TensorHandle]) -> str:
        key = tuple([(x.shape, x.dtype) for x in handles])
        if key not in self._texts:
            self._texts[key] = ", ".join(map(describe, handles))
        return self._texts[key]
