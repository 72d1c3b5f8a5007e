"""Finding the line of the user's program that called into the library."""

import linecache
import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")

# Frames of these packages stand between the user's code and ours without being either.
_NOT_THE_USER = ("unified.", "optree.", "contextlib.", "numpy.")


class Source(NamedTuple):
    """A line of the user's program."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def _quoted(self) -> str:
        """Return the place, followed by the code there if it can be read."""
        code = linecache.getline(self.file, self.line).strip()
        return f"{self}: {code}" if code else str(self)


def on_behalf_of(
    source: Source, rule: str | None, fn: Callable[..., Result], /, *args: Any, **kwargs: Any
) -> Result:
    """Call `fn` as if from `source`: to replay a node, or to run the gradient rule of an op.

    The functions below find this call on the stack, so it costs next to nothing until they look.
    """
    return fn(*args, **kwargs)


def user_source() -> Source:
    """Return the innermost line outside the library, or that which the library is acting for."""
    frame = sys._getframe(1)
    while frame.f_back and not is_users(frame):
        if frame.f_code is on_behalf_of.__code__:
            source: Source = frame.f_locals["source"]
            return source
        frame = frame.f_back
    return Source(frame.f_code.co_filename, frame.f_lineno)


def running_rule() -> tuple[str, Source] | None:
    """Return the op whose gradient rule is running, and the line that called that op."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code is on_behalf_of.__code__ and frame.f_locals["rule"] is not None:
            return frame.f_locals["rule"], frame.f_locals["source"]
        frame = frame.f_back
    return None


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """Give a warning that points at the innermost line outside the library."""
    frame, level = sys._getframe(), 1
    while frame.f_back and not is_users(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_users(frame: FrameType) -> bool:
    """Tell whether a frame of the call stack runs code from outside the library."""
    return not f"{frame.f_globals.get('__name__')}.".startswith(_NOT_THE_USER)


def at(source: Source | None = None) -> str:
    """Return the closing line of an error message: `source`, or else the user's present line."""
    return f"\n  at {(source or user_source())._quoted()}"
