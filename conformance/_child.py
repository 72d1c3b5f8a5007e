"""A forked process that serves requests, and is started anew after it has died."""

import atexit
import faulthandler
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

CAN_FORK = hasattr(os, "fork")

Send = Callable[[Any], None]


class Died(Exception):
    """The child ended before it had answered."""

    def __init__(self, how: str) -> None:
        super().__init__(how)
        self.how = how


class Child:
    """Calls `serve(send, *request)` in a child process, for each request."""

    def __init__(self, serve: Callable[..., None]) -> None:
        self._serve = serve
        self._running: tuple[int, Connection] | None = None
        self._has_died = False

    def ask(self, *request: Any, timeout: float | None = None) -> Iterator[Any]:
        """Yield what the child sends. Raise what it raises, `Died`, or `TimeoutError`."""
        _, connection = self._running = self._running or self._started()
        with suppress(ConnectionError):  # it has died already, which reading will show
            connection.send(request)
        while True:
            if not connection.poll(timeout):
                raise TimeoutError
            try:
                kind, content = connection.recv()
            except (EOFError, OSError):
                self._has_died = True
                raise Died(_described(self.end())) from None
            if kind == "done":
                return
            if kind == "raised":
                raise content
            yield content

    def end(self, *, at_once: bool = False) -> int:
        """Wait for the child to end, or kill it. Return its exit status, or minus its signal."""
        if self._running is None:
            return 0
        (pid, connection), self._running = self._running, None
        connection.close()
        if at_once:
            os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _started(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        _flush()  # or both processes would write what is waiting
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of threads; the caller's timeout guards against them
            pid = os.fork()
        if not pid:
            ours.close()
            self._live(theirs)
        theirs.close()
        return pid, ours

    def _live(self, connection: Connection) -> NoReturn:
        """Be the child. It must never return into its copy of the parent's code."""
        status = 1
        try:
            atexit._clear()  # the parent's handlers are the parent's to run
            if self._has_died:
                _die_quietly()
            with suppress(EOFError, ConnectionError):
                while True:
                    self._answer(connection, connection.recv())
            atexit._run_exitfuncs()
            status = 0
        except SystemExit as error:
            status = error.code if isinstance(error.code, int) else 1
        finally:
            _flush()
            os._exit(status)

    def _answer(self, connection: Connection, request: tuple[Any, ...]) -> None:
        try:
            self._serve(lambda content: connection.send(("sent", content)), *request)
        except (Exception, KeyboardInterrupt) as error:
            connection.send(("raised", _portable(error)))
        else:
            _flush()
            connection.send(("done", None))


def _portable(error: BaseException) -> BaseException:
    """Return an error that can be pickled, with the traceback that pickling loses as a note."""
    trace = "".join(traceback.format_exception(error))
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note(f"In the child process:\n{trace}")
    return copy


def _die_quietly() -> None:
    """One core dump and one traceback are of use, and a hundred more are not."""
    import resource  # not on Windows

    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):  # it may be closed, or None
            stream.flush()


def _described(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return names.get(-status, f"signal {-status}")
