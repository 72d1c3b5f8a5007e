"""State that outlives a call, such as a table or a connection, kept by name."""

import atexit
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeAlias

from unified._errors import AlreadyExistsError, ArgumentError, NotFoundError
from unified._support.suggest import did_you_mean

Deleter: TypeAlias = Callable[[Any], object] | None
_Key = tuple[str, str]


class _Resource(NamedTuple):
    value: Any
    deleter: Deleter


class ResourceManager:
    """Objects by container and name, which threads can share. It is a context's `resources`.

    A deleter gets its object exactly once: on `delete`, on `clear`, or when Python exits.
    """

    __module__ = "unified"

    def __init__(self) -> None:
        self._resources: dict[_Key, _Resource] = {}
        self._creators: dict[_Key, int] = {}  # the thread that is making each
        self._changed = threading.Condition()
        self._clears_at_exit = False

    def create(self, container: str, name: str, value: Any, deleter: Deleter = None) -> None:
        """Keep an object under a name, which must be free."""
        key = _key("create", container, name, deleter)
        with self._changed:
            self._wait_for_creator("create", key)
            if key in self._resources:
                raise AlreadyExistsError(
                    f"create: the container {container!r} has a resource called {name!r} already. "
                    "Delete it first, or use lookup_or_create."
                )
            self._store(key, _Resource(value, deleter))

    def lookup(self, container: str, name: str) -> Any:
        """Return the object that has a name."""
        with self._changed:
            return self._found("lookup", _key("lookup", container, name)).value

    def lookup_or_create(
        self, container: str, name: str, create: Callable[[], Any], deleter: Deleter = None
    ) -> Any:
        """Return the object that has a name, first making it if there is none.

        Of threads that race, one calls `create`. If that raises, nothing is kept.
        """
        key = _key("lookup_or_create", container, name, deleter)
        if not callable(create):
            raise ArgumentError(
                f"lookup_or_create: expected a function as create; got {create!r:.60}."
            )
        with self._changed:
            self._wait_for_creator("lookup_or_create", key)
            if key in self._resources:
                return self._resources[key].value
            self._creators[key] = threading.get_ident()
        try:
            value = create()  # without the lock: it may be slow, or use other resources
            with self._changed:
                self._store(key, _Resource(value, deleter))
            return value
        finally:
            with self._changed:
                del self._creators[key]
                self._changed.notify_all()

    def delete(self, container: str, name: str) -> None:
        """Forget the object that has a name, and call its deleter."""
        key = _key("delete", container, name)
        with self._changed:
            resource = self._found("delete", key)
            del self._resources[key]
        _release([resource])

    def clear(self, container: str | None = None) -> None:
        """Delete the objects of a container, or all; the newest first, and even if one raises."""
        if container is not None:
            _key("clear", container, "")
        with self._changed:
            keys = [key for key in self._resources if container in (None, key[0])]
            resources = list(map(self._resources.pop, keys))
        _release(resources)

    def _wait_for_creator(self, op: str, key: _Key) -> None:
        if self._creators.get(key) == threading.get_ident():
            raise AlreadyExistsError(
                f"{op}: the function that makes {key[1]!r} asks for it itself."
            )
        self._changed.wait_for(lambda: key not in self._creators)

    def _store(self, key: _Key, resource: _Resource) -> None:
        if resource.deleter is not None and not self._clears_at_exit:
            atexit.register(self.clear)
            self._clears_at_exit = True
        self._resources[key] = resource

    def _found(self, op: str, key: _Key) -> _Resource:
        if key not in self._resources:
            names = [name for container, name in self._resources if container == key[0]]
            raise NotFoundError(
                f"{op}: the container {key[0]!r} has no resource called {key[1]!r}."
                + did_you_mean(key[1], names)
            )
        return self._resources[key]


def _key(op: str, container: Any, name: Any, deleter: Any = None) -> _Key:
    if not isinstance(container, str) or not isinstance(name, str):
        raise ArgumentError(
            f"{op}: expected strings as the container and the name; got {container!r:.40} and "
            f"{name!r:.40}."
        )
    if deleter is not None and not callable(deleter):
        raise ArgumentError(f"{op}: expected a function or None as deleter; got {deleter!r:.60}.")
    return container, name


def _release(resources: list[_Resource]) -> None:
    with ExitStack() as stack:
        for value, deleter in resources:
            if deleter is not None:
                stack.callback(deleter, value)
