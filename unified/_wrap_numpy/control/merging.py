"""Merging the values that a variable has at the ends of several paths into tensors of a graph.

An `Outcome` is the end of one path: a branch, the code before a loop, or a step. A `Layout` says
which leaves of the variables differ between the paths, and has a `Slot` for each of those.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import unified as un
from unified._errors import TraceError
from unified._ops.checks import ensure
from unified._support.source import at
from unified._support.trees import Structure, children, flatten
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.knowledge import snapshot
from unified._wrap_numpy.arrays.links import Link, either_state
from unified._wrap_numpy.arrays.ragged import settled
from unified._wrap_numpy.arrays.storage import Storage
from unified._wrap_numpy.arrays.values import Array, Ragged, Scalar
from unified._wrap_numpy.arrays.views import View
from unified._wrap_numpy.control.places import UNBOUND, Place
from unified._wrap_numpy.control.slots import Slot, common_slot, described, is_same, slot_of
from unified._wrap_numpy.session import session

Key = tuple[Place, int]  # a leaf of a variable


class Lost:
    """What a variable holds if its values could not be merged. Using it raises."""

    def __init__(self, problem: str) -> None:
        self.problem = problem

    def error(self) -> TraceError:
        """Return the error for a use."""
        return TraceError(f"wrap_numpy: {self.problem}{at()}")


class Maybe:
    """What a variable holds that is None on some paths: `value` if `is_set`."""

    def __init__(self, is_set: Tensor, value: Any) -> None:
        self.is_set, self.value = is_set, value


def usable(value: Any) -> Any:
    """Return what a merged variable holds, for any use but a comparison with None."""
    if type(value) is Lost:
        raise value.error()
    if type(value) is Maybe:
        ensure(value.is_set, f"wrap_numpy: compiled code cannot use or return None here.{at()}")
        return value.value
    return value


class Alias(NamedTuple):
    """A leaf may be `view` of a storage from outside, or of another leaf. See `Link`."""

    leaf: Key
    source: Storage | Key
    view: View | None


class Outcome:
    """Variables at the end of a path. `tensors` has all that is needed of values made on it."""

    def __init__(self, values: Mapping[Place, Any], born: int) -> None:
        self.values = values
        self.tensors: dict[Hashable, Tensor] = {}
        self.aliases: list[Alias] = []
        self.leaves: dict[Key, Any] = {}
        self._born = born
        self._inner: dict[Storage, list[tuple[Key, Link]]] = {}

    def note(self, place: Place, *, is_from_outside: bool = False) -> None:
        """Take a variable into account: while the path's trace is open, unless it is older."""
        value = self.values[place]
        if type(value) is Maybe:
            if not is_from_outside:
                self.tensors[place] = snapshot(value.is_set)
            value = value.value
        for index, leaf in enumerate(
            () if value is UNBOUND else _tree(value, checks=not is_from_outside)[0]
        ):
            self.leaves[place, index] = leaf
            view = (leaf._known_view or leaf._located()) if type(leaf) is Array else None
            is_new = type(leaf) is Array and (
                leaf._storage.born > self._born or self._is_inner(view)
            )
            if not is_from_outside and (is_new or type(leaf) is Scalar):
                self.tensors[place, index] = snapshot(leaf._read())
            if view is not None and is_new:
                own = Link(leaf._storage, view, un.asarray(True))
                further = leaf._storage.links if leaf._storage.born > self._born else []
                for link in [own, *map(own.then, further)]:
                    self._note_link((place, index), link)
            elif view is not None:
                self.aliases.append(Alias((place, index), leaf._storage, view))

    def _is_inner(self, view: View | None) -> bool:
        return view is None or any(x.position.born > self._born for x in view.shifts)

    def _note_link(self, key: Key, link: Link) -> None:
        if link.source.born < self._born:
            if self._is_inner(link.view):
                link = Link(link.source, None, link.positions())
            self._add(Alias(key, link.source, link.view), link.state)
            return
        for other, other_link in self._inner.setdefault(link.source, []):
            if other != key:
                view, state = link.within(other_link, self.leaves[other].shape)
                self._add(Alias(key, other, view), state)
        self._inner[link.source].append((key, link))

    def _add(self, alias: Alias, state: Tensor) -> None:
        if alias in self.tensors:
            state = either_state(alias.view, self.tensors[alias], state)
        else:
            self.aliases.append(alias)
        self.tensors[alias] = snapshot(state)


def _tree(value: Any, *, checks: bool = False) -> tuple[list[Any], Structure]:
    leaves, structure = flatten(value, ordered=True)
    return [settled(conversion.lifted(x), checks=checks) for x in leaves], structure


class Form(NamedTuple):
    """A variable's tree. Each leaf is a `Slot`, or else what it is on all paths."""

    structure: Structure
    leaves: list[Any]


class Layout:
    """What is in the variables that differ between paths. `is_exact` refuses to widen a dtype."""

    def __init__(self, *, is_exact: bool) -> None:
        self.forms: dict[Place, Form | Lost] = {}
        self.aliases: list[Alias] = []
        self._is_exact = is_exact
        self._may_be_none: dict[Place, None] = {}

    def widen(self, place: Place, value: Any) -> bool:
        """Make room for a value of a variable. Tell whether that changed anything."""
        old = self.forms.get(place)
        if (value is None or type(value) is Maybe) and place not in self._may_be_none:
            self._may_be_none[place] = None
            self.widen(place, value)
            return True
        if value is UNBOUND or value is None or type(old) is Lost:
            return False
        value = value.value if type(value) is Maybe else value
        new = value if type(value) is Lost else self._joined(place, old, *_tree(value))
        self.forms[place] = new
        if not isinstance(old, Form) or not isinstance(new, Form):
            return True
        return any(not is_same(x, y) for x, y in zip(old.leaves, new.leaves, strict=True))

    def open_values(self, place: Place) -> None:
        """Give a slot to each value in a variable that is unbound on some path."""
        form = self.forms.get(place)
        if isinstance(form, Form):
            leaves = [slot_of(x) if type(x) in (Array, Scalar) else x for x in form.leaves]
            is_ragged = any(type(x) is Ragged for x in leaves)
            problem = (
                f"{place.label} has a traced length, so it cannot leave a traced loop or branch."
            )
            self.forms[place] = Lost(problem) if is_ragged else Form(form.structure, leaves)

    def add_aliases(self, outcome: Outcome) -> bool:
        """Make room for the aliases of an outcome. Tell whether that changed anything."""
        slots = {key for key, slot in self._slots() if slot.kind == "array"}
        new = [
            alias
            for alias in outcome.aliases
            if alias not in self.aliases
            and alias.leaf in slots
            and (type(alias.source) is Storage or alias.source in slots)
        ]
        self.aliases += new
        return bool(new)

    def _joined(self, place: Place, old: Any, leaves: list[Any], structure: Structure) -> Any:
        if old is None:
            return Form(structure, leaves)
        if old.structure != structure:
            return _mismatch(
                place,
                *[x.unflatten(["a value"] * x.num_leaves) for x in (old.structure, structure)],
            )
        joined = []
        for a, b in zip(old.leaves, leaves, strict=True):
            joined.append(a if is_same(a, b) else common_slot(a, b, is_exact=self._is_exact))
            if joined[-1] is None:
                return _mismatch(place, described(a), described(b))
        return Form(structure, joined)

    def _optional(self) -> list[Place]:
        return [x for x in self._may_be_none if isinstance(self.forms.get(x), Form)]

    def _slots(self) -> Iterator[tuple[Key, Slot]]:
        for place, form in self.forms.items():
            for index, leaf in enumerate(form.leaves if isinstance(form, Form) else ()):
                if type(leaf) is Slot:
                    yield (place, index), leaf

    def tensors(self, outcome: Outcome) -> list[Tensor]:
        """Return a tensor for each slot, and a bool for each possible None and for each alias."""
        found, slots = [], dict(self._slots())
        for key, slot in slots.items():
            if key in outcome.tensors or key in outcome.leaves:
                value = outcome.tensors[key] if key in outcome.tensors else outcome.leaves[key]
                found.append(snapshot(conversion.tensor_of(value, slot.dtype)))
            else:  # it is unbound, so the program does not read it
                found.append(un.zeros(slot.shape, slot.dtype))
        for place in self._optional():
            value = outcome.values[place]
            known = value.is_set if type(value) is Maybe else un.asarray(value is not None)
            found.append(outcome.tensors.get(place, known))
        for alias in self.aliases:
            if alias in outcome.tensors:
                found.append(outcome.tensors[alias])
            elif alias.view is None:
                found.append(un.full(slots[alias.leaf].shape, -1))
            else:
                found.append(un.asarray(alias in outcome.aliases))
        return found

    def values(
        self, tensors: Sequence[Tensor], possible: Sequence[Alias] | None = None
    ) -> dict[Place, Any]:
        """Return the variables for such tensors. Of the aliases, only the `possible` may hold."""
        remaining, made = iter(tensors), dict[Key, Any]()
        for key, slot in self._slots():
            x = snapshot(next(remaining))
            is_array = slot.kind == "array"
            made[key] = conversion.new_array(x) if is_array else Scalar(x, slot.kind == "python")
            if is_array:
                made[key]._storage.is_row_major = slot.is_row_major
        flags = {place: next(remaining) for place in self._optional()}
        states, order = dict(zip(self.aliases, remaining, strict=True)), list(made)
        for alias in sorted(states, key=lambda x: order.index(x.leaf)):  # sources come first
            if possible is None or alias in possible:
                source = alias.source
                other = source if isinstance(source, Storage) else made[source]._storage
                made[alias.leaf]._storage.link(Link(other, alias.view, snapshot(states[alias])))
        values: dict[Place, Any] = dict.fromkeys(self._may_be_none) | self.forms
        for place, form in self.forms.items():
            if isinstance(form, Form):
                leaves = [made.get((place, index), x) for index, x in enumerate(form.leaves)]
                value = form.structure.unflatten(leaves)
                values[place] = Maybe(flags[place], value) if place in flags else value
        return values


def mutable_containers(tree: Any) -> Iterator[Any]:
    """Yield the lists, dicts and other nodes of a tree that can change."""
    parts = None if tree is None or tree is UNBOUND else children(tree)
    if parts is not None:
        yield from [tree] * (not isinstance(tree, tuple))
        for part in parts.values():
            yield from mutable_containers(part)


def guard_containers(merged: Any, sources: Sequence[Any], born: int) -> None:
    """Let the program change merged containers, unless they may be ones from before `born`."""
    state = session()
    older = [x for tree in sources for x in mutable_containers(tree) if state.birth_of(x) < born]
    for container in (*mutable_containers(merged), *older):
        state.freeze(container) if older else state.made(container)


def _mismatch(place: Place, first: object, second: object) -> Lost:
    return Lost(
        f"{place.label} is {first!s:.60} on one path through a traced loop or branch, and "
        f"{second!s:.60} on another. Only numbers and arrays of one shape can differ, "
        "also in tuples, lists, dicts and dataclasses."
    )
