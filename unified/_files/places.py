"""Opening a path or a URL, and replacing a file so that it is always whole: the old, or the new."""

import errno
import os
import re
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeAlias

from unified._errors import ArgumentError, FormatError

Path: TypeAlias = str | os.PathLike[str]
Options: TypeAlias = Mapping[str, Any] | None

# fsspec would also take a plain `a::b` for a chain of file systems.
_URL = re.compile(r"([A-Za-z][\w+.-]*::)*[A-Za-z][\w+.-]*://")


class Place:
    """Where one file is. Only a URL loads fsspec."""

    def __init__(self, op: str, path: Path, options: Options) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ArgumentError(f"{op}: expected a path or a URL; got {path!r:.60}.")
        if not isinstance(options, Mapping | None):
            raise ArgumentError(f"{op}: storage_options is a dict; got {type(options).__name__}.")
        self.name = os.fsdecode(path)
        self._path = os.path.expanduser(self.name)
        self._system: Any = None
        if _URL.match(self.name):
            from fsspec.core import url_to_fs
            from fsspec.implementations.local import LocalFileSystem

            try:
                system, self._path = url_to_fs(self.name, **(options or {}))
            except ValueError as error:
                error.add_note(f"{op}: fsspec cannot open {self.name!r}.")
                raise
            self._system = None if type(system) is LocalFileSystem else system

    @property
    def is_local(self) -> bool:
        """Whether it is the operating system's file, in which a writer can go back."""
        return self._system is None

    def reading(self) -> AbstractContextManager[Any]:
        """Return the file, open for reading."""
        if not self.is_local:
            self._system.invalidate_cache(self._path)  # another process may have replaced the file
            return self._system.open(self._path, "rb")  # type: ignore[no-any-return]
        if not _is_file_or_folder(os.stat(self._path).st_mode):
            raise FormatError("it is a pipe or a device")  # opening one may block for ever
        return open(self._path, "rb")

    def replacing(self) -> AbstractContextManager[Any]:
        """Return a new file, which takes this place if the block ends without an error."""
        if self.is_local:
            return _replacing_locally(self._path)
        return _replacing_by_a_move(self._system, self._path)


def _is_file_or_folder(mode: int) -> bool:
    return stat.S_ISREG(mode) or stat.S_ISDIR(mode)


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


@contextmanager
def _replacing_locally(path: str) -> Iterator[Any]:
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
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    with suppress(OSError):  # not every system lets a folder be opened or synchronised
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _replacing_by_a_move(system: Any, path: str) -> Iterator[Any]:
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
