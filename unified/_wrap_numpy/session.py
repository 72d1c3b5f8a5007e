"""The state of one call of a wrapped function, and the traced regions that are open in it.

A region is the body of a rolled loop, or a branch on a traced value. Python runs it once, however
often the graph will. So whatever it changes outside itself must be known before it is traced: on
finding more, it raises `Retrace`. A change that a graph cannot make is a `TraceError`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from itertools import count
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar
from weakref import WeakValueDictionary

from unified._errors import TraceError
from unified._interface.stack import active_stack
from unified._support.source import at

if TYPE_CHECKING:
    from unified._wrap_numpy.arrays.storage import Storage
    from unified._wrap_numpy.arrays.values import Array
    from unified._wrap_numpy.control.places import Place

Made = TypeVar("Made")

# Gives rising numbers. Something is outside a region if it was born before it.
now: Callable[[], int] = count().__next__


class Region:
    """A loop or a branch that is being traced."""

    def __init__(self, places: list[Place], *, can_unroll: bool) -> None:
        self.born, self.can_unroll = now(), can_unroll
        self.places = places  # the variables, attributes and items that it assigns to
        self.promoted: list[Storage] = []  # NumPy buffers that became tensors, as it writes to them
        self.linked: list[Storage] = []  # born in it, and perhaps the same array as another


class Retrace(BaseException):
    """Ends the trace of a region, which starts again after `prepare`. User code cannot catch it."""

    def __init__(self, region: Region, prepare: Callable[[], object] = tuple) -> None:
        self.region, self.prepare = region, prepare


class Session:
    """What is remembered during a call. `package` is the top-level package of the function."""

    def __init__(self, package: str = "") -> None:
        self.born = now()
        self.package = package
        self.regions: list[Region] = []
        # By the id of the NumPy array or the tensor, which each of these keeps alive.
        self.storages: WeakValueDictionary[int, Storage] = WeakValueDictionary()
        self.arrays: WeakValueDictionary[int, Array] = WeakValueDictionary()
        self.constants: dict[int, Array] = {}  # kept, with the tensors that they were copied to
        self.foreign_calls = 0  # any of which may have written to any NumPy array
        self.handlers: list[Any] = []  # of each open `try`, a function that gives what it catches
        self.unrolled_steps = 1  # the product of the lengths of the short loops that are open
        self.loop_habits: dict[Hashable, Exception | None] = {}
        self.told: set[Hashable] = set()
        self.changed: dict[int, Any] = {}  # objects from before the call, which may now hold values
        self.assigned_globals: dict[str, dict[str, Any]] = {}  # the namespace of each name
        self._new_ids: set[int] = set()
        self._objects: dict[int, tuple[Any, int | None]] = {}

    def made(self, thing: Made) -> Made:
        """Note that the program has just made a Python object that can change."""
        self._new_ids.add(id(thing))
        if self.regions or active_stack().is_building:
            self._objects.setdefault(id(thing), (thing, now()))
        return thing

    def freeze(self, thing: Any) -> None:
        """Refuse later changes to a container that may or may not be the same as another."""
        self._objects[id(thing)] = thing, None

    def birth_of(self, thing: Any) -> int:
        """Return when the program made an object, or -1."""
        return self._objects.get(id(thing), (thing, None))[1] or -1

    def outside_of(self, born: int) -> list[Region]:
        """Return the open regions that are younger than something, outermost first."""
        return [region for region in self.regions if region.born > born]

    def before_change(self, thing: Any, act: str, place: Place | None = None) -> None:
        """Allow a change to a Python object, or raise. A graph can carry a change to `place`."""
        _, born = self._objects.get(id(thing), (thing, -1))
        if born is None:
            raise TraceError(
                f"{act} changes a {type(thing).__name__} that a traced value chose between others. "
                f"Change a copy of it.{at()}"
            )
        for region in self.outside_of(born):
            if place is None or born < self.born:
                refuse_side_effect(act)
            if place not in region.places:
                raise Retrace(region, lambda: region.places.append(place))  # noqa: B023
        if id(thing) not in self._new_ids:
            self.changed[id(thing)] = thing

    def before_side_effect(self, act: str) -> None:
        """Raise if a region is open."""
        if self.regions:
            refuse_side_effect(act)

    def is_first(self, *event: Hashable) -> bool:
        """Tell whether something that is worth one warning has not happened yet."""
        is_first = event not in self.told
        self.told.add(event)
        return is_first


def refuse_side_effect(act: str) -> NoReturn:
    """Raise for a Python side effect in a region."""
    raise TraceError(
        f"{act} is a Python side effect, which a compiled loop or branch cannot repeat or skip. "
        f"Move it out, or keep the values in an array that is made beforehand.{at()}"
    )


running: ContextVar[Session | None] = ContextVar("unified.wrap_numpy", default=None)


def session() -> Session:
    """Return the running session, or an empty one for a value that has outlived its call."""
    return running.get() or Session()
