"""Opening a path or a URL."""

import errno
import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeAlias

from unified._errors import ArgumentError, FormatError
from unified._files.caches import open_present_copy
from unified._files.replacing import replacing_by_a_move, replacing_locally
from unified._files.urls import Archived, Target, archived, target_of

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
        self._op, self._options = op, dict(options or {})
        self._target: Target | Archived
        if not _URL.match(self.name):
            makes_folders = bool(self._options.get("auto_mkdir"))
            self._target = Target(os.path.expanduser(self.name), makes_folders=makes_folders)
            return
        try:
            self._target = archived(self.name, self._options) or target_of(self.name, self._options)
        except ValueError as error:
            error.add_note(f"{op}: fsspec cannot open {self.name!r}.")
            raise

    @property
    def is_local(self) -> bool:
        """Whether it is the operating system's file, in which a writer can go back."""
        return isinstance(self._target, Target) and self._target.is_local

    @property
    def file_name(self) -> str:
        """The last part of the path."""
        return self._around_file_name()[1]

    def beside(self, file_name: str) -> "Place":
        """Return the place of another file in the same folder."""
        before, _, after = self._around_file_name()
        return Place(self._op, before + file_name + after, self._options)

    @contextmanager
    def reading(self) -> Iterator[Any]:
        """Open the file for reading."""
        target = self._target
        with ExitStack() as files:
            if isinstance(target, Archived):
                archive = Place(self._op, target.archive, target.archive_options)
                # Held until the end, since a zip closes its archive when it is freed.
                target = target.within(files.enter_context(archive.reading()))
            yield files.enter_context(_opened(target))

    def replacing(self) -> AbstractContextManager[Any]:
        """Return a new file, which takes this place if the block ends without an error."""
        target = self._target
        if isinstance(target, Archived):
            raise OSError(errno.EROFS, "A file in an archive cannot be replaced", self.name)
        if not target.is_local:
            return replacing_by_a_move(target.system, target.path)
        if target.makes_folders:
            os.makedirs(os.path.dirname(target.path) or os.curdir, exist_ok=True)
        return replacing_locally(target.path)

    def _around_file_name(self) -> tuple[str, str, str]:
        """In a chain of URLs, the first that has a path names the file."""
        if not _URL.match(self.name):
            own = os.path.basename(self.name)
            return self.name.removesuffix(own), own, ""
        found = re.search(r"(?<=/)(?!::)[^/]+?(?=::|\Z)", self.name)
        if found is None:
            return self.name, "", ""
        return self.name[: found.start()], found[0], self.name[found.end() :]


def _opened(target: Target) -> Any:
    if target.is_local:
        mode = os.stat(target.path).st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise FormatError("it is a pipe or a device")  # opening one may block for ever
    else:
        target.system.invalidate_cache(target.path)  # another process may have replaced the file
    if target.cache is not None:
        return open_present_copy(target.cache, target.system, target.path)
    return open(target.path, "rb") if target.is_local else target.system.open(target.path, "rb")
