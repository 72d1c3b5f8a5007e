"""Replacing a file so that it is always whole: the old, or the new."""

import errno
import os
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_UNSUPPORTED = {errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY, errno.ENODEV}


def _draft_name() -> str:
    return f".unified-{uuid.uuid4().hex}.tmp"


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def _mode_to_keep(path: str) -> int | None:
    """Return the permissions of the old file, or refuse what a rename must not replace."""
    if not os.path.basename(path) or os.path.isdir(path):
        raise _error(errno.EISDIR, path)
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "Not a regular file", path)
    if not os.access(path, os.W_OK):
        raise _error(errno.EACCES, path)
    return stat.S_IMODE(mode)


def _synchronise(descriptor: int) -> None:
    """On macOS `fsync` leaves the data in the drive's own cache, which a power cut empties."""
    if sys.platform != "win32":
        import fcntl

        if (request := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
            try:
                fcntl.fcntl(descriptor, request)
                return
            except OSError as error:
                if error.errno not in _UNSUPPORTED:  # as it is on network drives
                    raise
    os.fsync(descriptor)


@contextmanager
def replacing_locally(path: str) -> Iterator[Any]:
    """Write a draft, flush it to the disk, and rename it."""
    mode, target = _mode_to_keep(path), os.path.realpath(path)  # a link stays a link
    folder = os.path.dirname(target)
    draft = os.path.join(folder, _draft_name())

    def create(name: str, flags: int) -> int:
        try:
            return os.open(name, flags, 0o666 if mode is None else mode)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None

    try:
        with open(draft, "xb", opener=create) as file:
            if mode is not None:
                os.chmod(draft, mode)  # the umask may have narrowed it
            yield file
            file.flush()
            _synchronise(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    with suppress(OSError):  # not every system lets a folder be opened or synchronised
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _synchronise(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing_by_a_move(system: Any, path: str) -> Iterator[Any]:
    """Write a draft, and move it into place. fsspec's transactions are shared by all threads."""
    from fsspec import AbstractFileSystem

    if system.isdir(path):
        raise _error(errno.EISDIR, path)
    draft = path[: path.rfind("/") + 1] + _draft_name()
    try:
        with system.open(draft, "wb") as file:
            yield file
        if type(system).mv is not AbstractFileSystem.mv:
            system.mv(draft, path)
            return
        system.cp_file(draft, path)  # fsspec's own `mv` does this, but takes `[1]` for a pattern
    except BaseException:
        with suppress(Exception):
            system.rm_file(draft)
        raise
    system.rm_file(draft)
