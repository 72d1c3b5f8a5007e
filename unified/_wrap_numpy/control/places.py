"""What a traced region can assign to: variables, and attributes and items of the call's objects."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from types import CellType
from typing import Any

UNBOUND: Any = object()


class Place:
    """The entry `key` of a dict or a list. `label` names it for the user."""

    def __init__(self, owner: Any, key: Any, label: str) -> None:
        self._owner, self._key, self.label = owner, key, label

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self._owner is other._owner and self._key == other._key

    def __hash__(self) -> int:
        return hash((id(self._owner), self._key))

    def get(self) -> Any:
        """Return the value, or `UNBOUND`."""
        return self._owner[self._key]

    def set(self, value: Any) -> None:
        """Set the value."""
        self._owner[self._key] = value


class Attribute(Place):
    """An attribute of an object, or the content of a variable's cell."""

    def get(self) -> Any:
        try:
            return getattr(self._owner, self._key)
        except (AttributeError, ValueError):
            return UNBOUND

    def set(self, value: Any) -> None:
        if value is not UNBOUND:
            object.__setattr__(self._owner, self._key, value)
        elif self.get() is not UNBOUND:
            with suppress(AttributeError):
                object.__delattr__(self._owner, self._key)


def variable(label: str, cell: CellType | None = None) -> Place:
    """Return the variable of a cell, or a new one."""
    return Attribute(CellType() if cell is None else cell, "cell_contents", label)


def variables(naming: Callable[[], Any]) -> list[Place]:
    """Return the variables that a lambda closes over."""
    pairs = zip(naming.__code__.co_freevars, naming.__closure__ or (), strict=True)
    return [variable(_label(name), cell) for name, cell in pairs]


def _label(name: str) -> str:
    return "the result" if name == "__result__" else f"`{name}`"


def values_of(places: Iterable[Place]) -> dict[Place, Any]:
    """Return what some places hold."""
    return {place: place.get() for place in places}


def restore(values: Mapping[Place, Any]) -> None:
    """Give places values."""
    for place, value in values.items():
        place.set(value)
