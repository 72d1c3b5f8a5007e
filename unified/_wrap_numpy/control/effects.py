"""`try`, `with` and printing, which a graph has no ops for."""

import contextlib
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from unified._errors import GradientError, TraceError
from unified._interface.stack import active_stack
from unified._support.source import user_source, warn_user
from unified._wrap_numpy.session import Retrace, session

_OURS = (Retrace, TraceError, GradientError)
_WITHOUT_EFFECTS = (
    np.errstate,
    contextlib.suppress,
    contextlib.nullcontext,
    warnings.catch_warnings,
)


@contextlib.contextmanager
def catching(kinds: Callable[[], Any]) -> Iterator[None]:
    """Surrounds the body of a `try`. `kinds` gives the exceptions that it handles."""
    handlers = session().handlers
    handlers.append(kinds)
    try:
        yield
    finally:
        handlers.pop()


def handling() -> None:
    """Runs first in an `except` block, which must not hide what we cannot do."""
    if isinstance(sys.exception(), _OURS):
        raise


def managed(manager: Any) -> Any:
    """Return the context manager to enter for that of a `with` statement."""
    if isinstance(manager, contextlib.suppress):
        return _suppressing(vars(manager)["_exceptions"])
    is_ours = type(manager).__module__.partition(".")[0] == "unified"
    if not is_ours and not isinstance(manager, _WITHOUT_EFFECTS):
        session().before_side_effect(f"entering a {type(manager).__name__}")
    return manager


@contextlib.contextmanager
def _suppressing(kinds: tuple[type[BaseException], ...]) -> Iterator[None]:
    try:
        with catching(lambda: kinds):
            yield
    except kinds:
        handling()


def output(fn: Any, statement: Callable[[], Any]) -> None:
    """Run a statement that calls `fn`. Output that a graph cannot give is left out, and warns."""
    is_logging = isinstance(getattr(fn, "__self__", None), logging.Logger)
    is_output = (
        is_logging or fn is print or getattr(fn, "__module__", "") in ("logging", "_warnings")
    )
    if not is_output or not active_stack().is_building:
        statement()
        return
    state = session()
    if all(region.can_unroll for region in state.regions):
        state.before_side_effect("printing")
        with contextlib.suppress(TraceError):  # it formats a traced value
            statement()
            return
    if state.is_first("output", user_source()):
        warn_user("wrap_numpy: this line's output depends on traced values, so it is left out.")
