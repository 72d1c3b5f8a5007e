"""This process as a member of a group: joining, meeting the other ranks, and leaving."""

import atexit
import hashlib
import struct
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from unified._distributed.launcher_link import Event, report
from unified._distributed.ports import free_port, wait_for_listener
from unified._distributed.settings import Settings
from unified._errors import BackendError, ShapeError
from unified._interface.definitions import DEFINITIONS

# Ranks that send different amounts abort or read garbage. So each exchange starts with a header of
# a fixed size: a hash of what the call is, a checksum or zeros, and the call in words.
_HEADER = struct.Struct("16s16s224s")
_NO_CHECKSUM = bytes(16)
_LEAVING = "shutdown"


class Group:
    """The processes of a job, when there are several."""

    def __init__(self, settings: Settings) -> None:
        from unified._distributed import engine  # only now, since it imports JAX

        self.engine = engine
        self.settings = settings
        self.rank, self.size, self.timeout = settings.rank, settings.size, settings.timeout
        self._turn = threading.RLock()
        self._loss: str | None = None  # once set, the connections are of no more use
        self._has_joined = False

    def join(self) -> None:
        """Wait for all ranks, and connect to them."""
        report(Event.TIMEOUT, self.timeout)
        deadline = time.monotonic() + self.timeout
        with self._waiting():
            self.engine.check_can_start(self.settings)
            if self.rank == 0:
                free_port("initialize", *self.settings.address)
            else:
                self._wait_for_coordinator()
            atexit.register(self._at_exit)  # after JAX's own, and so it runs before that
            try:
                self.engine.start(self.settings, deadline - time.monotonic())
            except self.engine.FAILURES as error:
                report(Event.LOST)
                raise BackendError(
                    f"initialize: not all {self.size} ranks joined at {self.settings.coordinator} "
                    f"within {self.timeout:g} s ({_first_line(error)}). Check that each has "
                    "started, with its own process_id and the same num_processes."
                ) from None
        self._has_joined = True

    def _wait_for_coordinator(self) -> None:
        try:
            wait_for_listener("initialize", *self.settings.address, self.timeout)
        except BackendError:
            report(Event.LOST)
            raise

    @contextmanager
    def meeting(self, op: str, details: str, checksum: bytes = _NO_CHECKSUM) -> Iterator[bool]:
        """Wait until all ranks make the same call, and then explain any transfer that fails.

        It gives whether the checksums agree, among the ranks that have one.
        """
        with self._turn, self._waiting():
            if self._loss is not None:
                raise BackendError(f"{op}: the group broke earlier: {self._loss}")
            try:
                headers = self._exchange_headers(f"{op} {details}".strip(), checksum)
            except self.engine.FAILURES as error:
                raise self._failure(op, error) from None
            if len({header[0] for header in headers}) > 1:
                raise self._disagreement(op, [header[2].rstrip(b"\0") for header in headers])
            try:
                yield len({header[1] for header in headers} - {_NO_CHECKSUM}) < 2
            except self.engine.FAILURES as error:
                if "gloo" not in str(error).lower() and "nccl" not in str(error).lower():
                    raise
                raise self._failure(op, error) from None

    def alive(self) -> list[int]:
        """Return the ranks that are living. Each of them must make this call."""
        with self._turn, self._waiting():
            try:
                if self.engine.is_blocked():
                    raise TimeoutError("an earlier call is still waiting")
                # A death shows only once the heartbeats have been missing for the timeout.
                return self.engine.living_ranks(2 * self.timeout + 1)
            except self.engine.FAILURES as error:
                report(Event.LOST)
                raise BackendError(
                    f"alive: a living rank has not called alive() ({_first_line(error)}). It is "
                    "stuck, or waits in another collective."
                ) from None

    def leave(self) -> None:
        """Wait for the others, up to the timeout: they may still be reading what this rank sent."""
        with self._turn:
            if not self._has_joined:
                return
            self._has_joined = False
            report(Event.LEFT)
            deadline = time.monotonic() + self.timeout
            if self.rank == 0:  # for the others it does no harm to give up
                report(Event.ENTERED)
            if self._loss is None:
                with suppress(*self.engine.FAILURES):
                    self._exchange_headers(_LEAVING)
            if self.rank == 0:
                self._outlive_the_others(deadline)
                report(Event.RETURNED)
            self.engine.stop()

    def _outlive_the_others(self, deadline: float) -> None:
        """JAX aborts any rank that is still in the group when the coordinator ends."""
        with suppress(*self.engine.FAILURES):
            while not self.engine.is_blocked():
                if self.engine.living_ranks(max(deadline - time.monotonic(), 1)) == [0]:
                    return
                if time.monotonic() > deadline:
                    return

    def _at_exit(self) -> None:
        has_crashed = _has_crashed()
        if has_crashed:
            report(Event.CRASHED)
        # After a crash, any rank but 0 just exits, so that the others know soon.
        if self.rank == 0 or not has_crashed:
            self.leave()

    def _exchange_headers(self, call: str, checksum: bytes = _NO_CHECKSUM) -> list[Any]:
        words = call.encode()
        shown = (
            words if len(words) <= 224 else words[:200] + b"... " + _hashed(words).hex().encode()
        )
        header = np.frombuffer(_HEADER.pack(_hashed(words), checksum, shown), np.uint8)
        return [_HEADER.unpack(row.tobytes()) for row in self.engine.gather(header)]

    def _disagreement(self, op: str, encoded: list[bytes]) -> Exception:
        calls = [call.decode(errors="replace") for call in encoded]
        if _LEAVING in calls:
            return self._lost(op, f"rank {calls.index(_LEAVING)} has left the group.")
        other = next((rank for rank, call in enumerate(calls) if call != calls[0]), 1)
        kind = ShapeError if all(call.split()[0] == op for call in calls) else BackendError
        return kind(
            f"{op}: all ranks must make the same calls in the same order, with the same shapes "
            f"and dtypes. Rank 0 called {calls[0]}, and rank {other} called {calls[other]}."
            + (" Pass the whole batch on every rank." if op == "data_parallel" else "")
        )

    def _failure(self, op: str, error: Exception) -> BackendError:
        if "timed out" in str(error).lower():
            return self._lost(op, f"a rank is stuck: it has not answered in {self.timeout:g} s.")
        return self._lost(op, f"a rank is lost: it has died, or given up ({_first_line(error)}).")

    def _lost(self, op: str, why: str) -> BackendError:
        self._loss = why
        report(Event.LOST)
        return BackendError(f"{op}: {why} Restart the job from a checkpoint.")

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        report(Event.ENTERED)
        try:
            yield
        finally:
            report(Event.RETURNED)


def _has_crashed() -> bool:
    """Tell whether an exception is ending the process. Prompts and test runners note theirs too."""
    trace = getattr(sys, "last_traceback", None)
    return trace is not None and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")


def _hashed(words: bytes) -> bytes:
    return hashlib.sha256(words).digest()[:16]


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


_current: Group | None = None
_has_left = False


def current_group() -> Group | None:
    """Return the group of this process, or None if it is alone."""
    return _current


def has_left() -> bool:
    """Tell whether this process was in a group. JAX still counts on that group's coordinator."""
    return _has_left


def set_group(group: Group | None) -> None:
    """Change the group, and have all that was traced or compiled for the old one redone."""
    global _current, _has_left
    _current, _has_left = group, group is None
    DEFINITIONS.generation += 1
