"""Choosing the backend that runs ops."""

from contextlib import ContextDecorator
from functools import wraps
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import Any

from unified._errors import ArgumentError
from unified._interface.context import Context
from unified._interface.plugins import get_backend
from unified._interface.stack import active_stack, close_block, open_block, set_default_stack
from unified._interface.wrapper import WrapperContext, stacked


class Setting(ContextDecorator):
    """A `with` block that also decorates a function or a coroutine."""

    def __call__(self, fn: Any) -> Any:
        if isgeneratorfunction(fn) or isasyncgenfunction(fn):
            raise ArgumentError(
                f"{type(self).__name__}: a generator runs after its call has returned, so it "
                "cannot be decorated. Put the `with` block around the loop that uses it."
            )
        if not iscoroutinefunction(fn):
            return super().__call__(fn)

        @wraps(fn)
        async def within(*args: Any, **kwargs: Any) -> Any:
            with self:  # type: ignore[attr-defined]
                return await fn(*args, **kwargs)

        return within


class backend(Setting):
    """Run the ops of a `with` block, or of a decorated function, on a backend.

    It takes a name or a `Context`. The choice holds for this thread or asyncio task alone, and
    tapes and other wrappers that are active stay so.
    """

    __module__ = "unified"

    def __init__(self, name: str | Context) -> None:
        self._context = as_context(name)

    def __enter__(self) -> Context:
        open_block(self, stacked(active_stack(), self._context))
        return self._context

    def __exit__(self, *exception: object) -> None:
        close_block(self)


def as_context(name: str | Context) -> Context:
    """Return a context as it is, or the backend that has a name."""
    return name if isinstance(name, Context) else get_backend(name)


def current_backend() -> Context:
    """Return the backend that runs ops here, under any wrappers."""
    return active_stack().backend


def set_default_backend(name: str | Context) -> None:
    """Choose the backend for all threads, outside any `with backend(...)` block."""
    context = as_context(name)
    if isinstance(context, WrapperContext):
        raise ArgumentError(
            f"set_default_backend: expected a backend; got the wrapper {context!r}. "
            "Enter a wrapper with a `with` block."
        )
    set_default_stack(context)
