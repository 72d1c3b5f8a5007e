"""The processes of `unified launch`: starting them, passing on their output, and ending them."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Self, TextIO

from unified._cli.ranks import Rank
from unified._cli.status import WrongCall
from unified._distributed import launcher_link as link

_TICK = 0.05
_SECONDS_TO_OBEY = 2  # from SIGTERM to SIGKILL
_LONGEST_LINE = 1 << 16

# Leads the process group of the ranks and their children. Its input closes when the launcher dies,
# even by SIGKILL, and then it ends them all.
_KEEPER = """
import os, signal
for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGTTOU:
    signal.signal(number, signal.SIG_IGN)
os.read(0, 1)
try:
    os.write(2, b"unified: error: the launcher has died. Ending all ranks.\\n")
finally:
    os.killpg(0, signal.SIGKILL)
"""


class _Lines:
    """Cuts what comes from a pipe into lines, so that those of two ranks never mix."""

    def __init__(self, take: Callable[[bytes], None]) -> None:
        self._take = take
        self._rest = b""

    def add(self, data: bytes) -> None:
        """Pass on the lines that `data` completes. No data means the end."""
        *lines, self._rest = (self._rest + data).split(b"\n")
        if self._rest and (not data or len(self._rest) > _LONGEST_LINE):
            lines.append(self._rest)
            self._rest = b""
        for line in lines:
            self._take(line)


class Job:
    """A process group, which ends with the `with` block."""

    def __init__(self) -> None:
        self.ranks: list[Rank] = []
        self._processes: list[subprocess.Popen[bytes]] = []
        self._pipes = selectors.DefaultSelector()
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )

    def __enter__(self) -> Self:
        return self

    def start(
        self, command: Sequence[str], environment: Mapping[str, str], timeout: float | None
    ) -> None:
        """Start the next rank."""
        rank = Rank(len(self.ranks), timeout or link.DEFAULT_TIMEOUT)
        prefix = f"[{rank.number}] ".encode()
        takers: list[Callable[[bytes], None]] = [
            partial(_print, sys.stdout, prefix),
            partial(_print, sys.stderr, prefix),
            rank.hear,
        ]
        ends: list[int] = []
        try:
            for take in takers:
                ends.append(self._pipe_to(take))
            process = subprocess.Popen(
                command,
                env={**environment, link.REPORTS: link.pipe_name(ends[2])},
                stdin=subprocess.DEVNULL,
                stdout=ends[0],
                stderr=ends[1],
                pass_fds=ends[2:],
                process_group=self._keeper.pid,
            )
        except OSError as error:
            raise WrongCall(f"cannot start rank {rank.number}: {error.strerror}.") from None
        finally:
            for end in ends:
                os.close(end)
        self.ranks.append(rank)
        self._processes.append(process)

    def watch(self) -> None:
        """Wait a moment, and bring the ranks up to date."""
        self._read(_TICK)
        self._poll()
        self._read(0)  # what a rank said before it ended

    def __exit__(self, *exception: object) -> None:
        try:
            self._signal(signal.SIGTERM)
            self._signal(signal.SIGCONT)
            deadline = time.monotonic() + _SECONDS_TO_OBEY
            while any(x.status is None for x in self.ranks) and time.monotonic() < deadline:
                self.watch()
        finally:
            self._signal(signal.SIGKILL)
            for process in [*self._processes, self._keeper]:
                process.wait()
            assert self._keeper.stdin is not None
            self._keeper.stdin.close()
        # The pipes close as the last children die, unless one of them has left the group.
        deadline = time.monotonic() + _SECONDS_TO_OBEY
        while self._pipes.get_map() and time.monotonic() < deadline:
            self._read(_TICK)
        for key in list(self._pipes.get_map().values()):
            self._close(key)
        self._pipes.close()

    def _signal(self, number: signal.Signals) -> None:
        # The keeper has not been waited for, so no other group can have its number.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._keeper.pid, number)

    def _pipe_to(self, take: Callable[[bytes], None]) -> int:
        ours, theirs = os.pipe()
        self._pipes.register(ours, selectors.EVENT_READ, _Lines(take))
        return theirs

    def _read(self, seconds: float) -> None:
        for key, _ in self._pipes.select(seconds):
            if data := os.read(key.fd, _LONGEST_LINE):
                key.data.add(data)
            else:
                self._close(key)

    def _close(self, key: selectors.SelectorKey) -> None:
        self._pipes.unregister(key.fd)
        os.close(key.fd)
        key.data.add(b"")

    def _poll(self) -> None:
        for rank, process in zip(self.ranks, self._processes, strict=True):
            if rank.status is not None:
                continue
            changed, status = os.waitpid(process.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
            if not changed:
                continue
            if os.WIFSTOPPED(status) or os.WIFCONTINUED(status):
                rank.stopped_at = time.monotonic() if os.WIFSTOPPED(status) else None
            else:
                process.returncode = os.waitstatus_to_exitcode(status)
                rank.end(process.returncode)


def _print(stream: TextIO, prefix: bytes, line: bytes) -> None:
    stream.buffer.write(prefix + line + b"\n")
    stream.buffer.flush()
