"""The backends by name: built in, registered, or offered by an entry point."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from unified._errors import AlreadyExistsError, ArgumentError, BackendError, NotFoundError
from unified._interface.context import Context
from unified._interface.guard import validate
from unified._support.locks import ProcessLock
from unified._support.suggest import did_you_mean

BUILT_IN = ("numpy", "graph", "jax")
ENTRY_POINT_GROUP = "unified.backends"


def _built_in(name: str) -> Callable[[], Any]:
    return lambda: import_module(f"unified.backends.{name}").create()


_factories: dict[str, Callable[[], Any]] = {name: _built_in(name) for name in BUILT_IN}
_instances: dict[str, Context] = {}
_lock = ProcessLock()  # a factory may ask for another backend


def register_backend(name: str, factory: Callable[[], Context]) -> None:
    """Make a backend available under `name`. `factory` is called once, on first use."""
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"register_backend: expected a name as a string; got {name!r}.")
    if not callable(factory):
        raise ArgumentError(
            f"register_backend: expected a class or a function that makes the Context; got "
            f"{factory!r}. For a context that exists already, pass `lambda: context`."
        )
    with _lock():
        if name in _factories:
            raise AlreadyExistsError(
                f"register_backend: there is a backend called {name!r} already. Pick another name."
            )
        _factories[name] = factory


def list_backends() -> list[str]:
    """Return the names of all backends, the built-in ones first, without loading any."""
    return list({**_factories, **_entry_points()})


def get_backend(name: str) -> Context:
    """Return the one context for `name`, creating it on first use."""
    if not isinstance(name, str):
        raise ArgumentError(
            f"get_backend: expected the name of a backend, such as 'jax'; got {name!r}."
        )
    if name not in _instances:
        with _lock():
            if name not in _instances:
                _instances[name] = _create(name)
    return _instances[name]


def default_backend() -> Context:
    """Return the backend that a process starts with."""
    try:
        return get_backend(os.environ.get("UNIFIED_BACKEND", "").strip() or "numpy")
    except NotFoundError as error:
        raise NotFoundError(f"UNIFIED_BACKEND: {error}") from None


def _entry_points() -> dict[str, Callable[[], Any]]:
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    def factory(point: Any) -> Callable[[], Any]:
        return lambda: point.load()()

    return {point.name: factory(point) for point in entry_points(group=ENTRY_POINT_GROUP)}


def _create(name: str) -> Context:
    factory = _factories.get(name) or _entry_points().get(name)
    if factory is None:
        known = list_backends()
        raise NotFoundError(
            f"there is no backend called {name!r}; the backends are {', '.join(known)}."
            + did_you_mean(name, known)
        )
    try:
        context = factory()
    except Exception as error:
        raise BackendError(
            f"the backend {name!r} could not be created: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(context, Context):
        raise BackendError(
            f"the backend {name!r} is invalid: its factory must return a un.Context, with the "
            f"members name, operation and handle; got {context!r}."
        )
    if not context.is_trusted:
        validate(context, name)
    return context
