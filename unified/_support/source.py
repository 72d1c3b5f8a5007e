"""Finding the line of the user's program that called into the library."""

import linecache
import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, partial
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from types import FrameType
from typing import Any, NamedTuple, TypeVar

from unified._printable import printable_lines
from unified._support.dry_runs import leave_dry_run

Result = TypeVar("Result")

# Frames of these packages stand between the user's code and ours without being either.
_NOT_THE_USER = ("unified.", "optree.", "contextlib.", "numpy.")

OR_WRAP_NUMPY = " Or run NumPy code as it is, with un.wrap_numpy."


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


# The user's line to attribute ops to, if it cannot be found on Python's call stack (as for a
# replayed node); and the op whose gradient rule is running, with the line that called that op.
_acting_for: ContextVar[tuple[Source | None, tuple[str, Source] | None]]
_acting_for = ContextVar("unified.acting_for", default=(None, None))


def on_behalf_of(source: Source | None, fn: Callable[..., Result], /, *args: Any) -> Result:
    """Call `fn`, and attribute its ops to `source`. With None, they get their own lines again."""
    token = _acting_for.set((source, _acting_for.get()[1]))
    try:
        return fn(*args)
    finally:
        _acting_for.reset(token)


def as_rule_of(
    op: str, source: Source, is_users: bool, fn: Callable[..., Result], /, *args: Any
) -> Result:
    """Call `fn` as part of the gradient rule of an op that the user called at `source`."""
    token = _acting_for.set((None if is_users else source, (op, source)))
    try:
        return fn(*args)
    finally:
        _acting_for.reset(token)


def user_source() -> Source:
    """Return the user's line for the running op, also when a graph or a gradient rule runs it."""
    source = _acting_for.get()[0]
    if source is not None:
        return source
    frame = sys._getframe(1)
    while not _is_users_module(frame.f_globals.get("__name__")) and (caller := frame.f_back):
        frame = caller
    return _shared_source(frame.f_code.co_filename, frame.f_lineno)


_shared_source = lru_cache(1024)(Source)  # so that a long trace has fewer objects to collect


def running_rule() -> tuple[str, Source] | None:
    """Return the op whose gradient rule is running, and the line that called that op."""
    return _acting_for.get()[1]


def is_ours(fn: object) -> bool:
    """Tell whether a function was written in the library."""
    return f"{getattr(fn, '__module__', None)}.".startswith("unified.")


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """Give a warning that points at the innermost line outside the library."""
    leave_dry_run()
    frame, level = sys._getframe(), 1
    while frame.f_back and not is_users(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable_lines(message), category, stacklevel=level)


def warning_for_later(message: str, category: type[Warning]) -> Callable[[], None]:
    """Return a function that gives a warning about the user's present line."""
    frame = sys._getframe()
    while frame.f_back and not is_users(frame):
        frame = frame.f_back
    place = frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__")
    registry = frame.f_globals.setdefault("__warningregistry__", {})
    return partial(warnings.warn_explicit, message, category, *place, registry)


def is_in_generator() -> bool:
    """Tell whether a generator is among the callers."""
    frame: FrameType | None = sys._getframe()
    while frame and not frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR):
        frame = frame.f_back
    return frame is not None


def is_users(frame: FrameType) -> bool:
    """Tell whether a frame of the call stack runs code from outside the library."""
    return _is_users_module(frame.f_globals.get("__name__"))


@lru_cache(1024)
def _is_users_module(name: object) -> bool:
    return not f"{name}.".startswith(_NOT_THE_USER)


def or_wrap_numpy(would_help: bool = True) -> str:
    """Return the last remedy of an error about NumPy's idioms, unless `wrap_numpy` is running."""
    frame: FrameType | None = sys._getframe()
    while frame and not f"{frame.f_globals.get('__name__')}".startswith("unified._wrap_numpy."):
        frame = frame.f_back
    return OR_WRAP_NUMPY if would_help and frame is None else ""


def at(source: Source | None = None) -> str:
    """Return the closing line of an error message: `source`, or else the user's present line."""
    return f"\n  at {(source or user_source())._quoted()}"
