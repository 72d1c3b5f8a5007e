"""Prefixes for the names of nodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from unified._errors import ArgumentError

# Empty, or a path that ends in "/".
scope: ContextVar[str] = ContextVar("unified.scope", default="")


@contextmanager
def name_scope(name: str) -> Iterator[None]:
    """Name the nodes that a `with` block makes `name/...`. Scopes nest; eager ops ignore them."""
    if not isinstance(name, str) or not name.strip("/"):
        raise ArgumentError(f"name_scope: expected a name; got {name!r}.")
    token = scope.set(f"{scope.get()}{name.strip('/')}/")
    try:
        yield
    finally:
        scope.reset(token)


class Names:
    """Hands out names that are all different."""

    def __init__(self, taken: set[str] | None = None) -> None:
        self.taken = taken or set()
        self._counts: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        """Return `stem`, with a number if it is taken."""
        name = stem
        while name in self.taken:
            count = self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{count}"
        self.taken.add(name)
        return name
