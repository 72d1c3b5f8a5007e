"""Finding the line of the user's program that called into the library."""

import linecache
import sys
from types import FrameType
from typing import NamedTuple

# Frames of these packages stand between the user's code and ours without being either.
_NOT_THE_USER = ("unified.", "optree.", "contextlib.", "numpy.")


class Source(NamedTuple):
    """A line of the user's program."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def quoted(self) -> str:
        """Return the place, followed by the code there if it can be read."""
        code = linecache.getline(self.file, self.line).strip()
        return f"{self}: {code}" if code else str(self)


def user_frame() -> tuple[FrameType, int]:
    """Return the innermost frame outside the library, and its `stacklevel` from the caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(_NOT_THE_USER):
        frame, level = frame.f_back, level + 1
    return frame, level


def user_source() -> Source:
    """Return the innermost line outside the library."""
    frame, _ = user_frame()
    return Source(frame.f_code.co_filename, frame.f_lineno)


def at(source: Source | None = None) -> str:
    """Return the closing line of an error message: `source`, or else the user's present line."""
    return f"\n  at {(source or user_source()).quoted()}"
