"""Writing a report so that its file is always whole: the old one, or the new."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unified._cli.status import WrongCall


def check_writable(name: str) -> None:
    """Raise now what `write_whole` would raise after a long run. It leaves nothing behind."""
    with _explained(name):
        if not os.path.basename(name) or os.path.isdir(name):
            raise OSError("expected the name of a file, not of a folder")
        if Path(name).exists() and not os.access(name, os.W_OK):
            raise OSError("the file is read-only")
        if not _is_stream(name):
            with _draft_beside(Path(os.path.realpath(name))):
                pass


def write_whole(name: str, text: str) -> None:
    """Write `text` as UTF-8 beside the file, and only then move it into the file's place."""
    data = text.encode("utf-8", "backslashreplace")  # a message may hold a lone surrogate
    with _explained(name):
        if _is_stream(name):
            Path(name).write_bytes(data)
            return
        path = Path(os.path.realpath(name))  # a link stays a link
        with _draft_beside(path) as draft:
            draft.write_bytes(data)
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)


def _is_stream(name: str) -> bool:
    """Tell whether it is a pipe or a device, which must be written to and never replaced."""
    return os.path.exists(name) and not os.path.isfile(name)


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".unified-{uuid.uuid4().hex}.tmp")
    draft.touch(exist_ok=False)  # not tempfile, whose files only their owner may read
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise WrongCall(f"cannot write {name!r}: its folder does not exist.") from None
    except OSError as error:
        raise WrongCall(f"cannot write {name!r}: {error.strerror or error}.") from None
