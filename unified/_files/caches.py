"""Reading through an fsspec cache, which on its own would serve the first version for ever."""

import hashlib
import os
import shutil
from contextlib import suppress
from typing import Any, BinaryIO

from unified._files.header import CHECKSUM
from unified._files.replacing import replacing_locally


def open_present_copy(cache: Any, system: Any, path: str) -> BinaryIO:
    """Open a copy of the file as it is now, which is fetched unless the cache's folder has it.

    Each version has a name of its own, so processes that share the folder need no lock.
    """
    # Our checksum tells two versions apart even on a system that reports no time of change.
    start = system.cat_file(path, start=0, end=CHECKSUM.stop)[: CHECKSUM.stop]
    version = sorted(system.info(path).items()), start
    folder, prefix = cache.storage[-1], f"unified-{_digest(system.unstrip_protocol(path))}-"
    ending = os.path.splitext(path)[1]  # it tells how an archive is compressed
    name = prefix + _digest((version, cache.compression)) + ending * ending[1:].isalnum()
    while True:  # another process may remove the copy before it is opened
        with suppress(FileNotFoundError):
            return open(os.path.join(folder, name), "rb")
        os.makedirs(folder, exist_ok=True)
        for old in os.listdir(folder):
            if old.startswith(prefix) and old != name:
                with suppress(OSError):
                    os.unlink(os.path.join(folder, old))
        with replacing_locally(os.path.join(folder, name)) as copy:
            if cache.compression:
                with system.open(path, "rb", compression=cache.compression) as source:
                    shutil.copyfileobj(source, copy)
            else:
                system.get_file(path, copy.name)  # unlike `open`, it needs no ranges of a server


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
