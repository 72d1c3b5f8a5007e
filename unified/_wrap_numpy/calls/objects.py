"""Attributes, items and operators of the objects that a wrapped program uses.

Arrays that come out of an object become values. A change to an object is first shown to the open
regions. The special methods and properties of the program's own classes are rewritten.
"""

import operator
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from unified._wrap_numpy.arrays import conversion, functions
from unified._wrap_numpy.arrays.conversion import PYTHON_NUMBERS
from unified._wrap_numpy.arrays.matrices import Matrix
from unified._wrap_numpy.arrays.methods import Flat
from unified._wrap_numpy.arrays.values import Scalar, Value
from unified._wrap_numpy.calls import libraries, numpy_functions, scipy_functions
from unified._wrap_numpy.calls.callees import callee
from unified._wrap_numpy.calls.origins import is_programs_class
from unified._wrap_numpy.control.merging import usable
from unified._wrap_numpy.control.places import UNBOUND, Attribute, Place
from unified._wrap_numpy.session import session


def lifted(thing: Any) -> Any:
    """Return what the program sees of something that it has named."""
    return conversion.lifted(usable(thing))


def _special(thing: Any, name: str) -> Any:
    """Return a rewritten special method of one of the program's objects, or else None."""
    kind = type(thing)
    method = getattr(kind, name, None) if is_programs_class(kind) else None
    return callee(method) if type(method) is FunctionType else None


def attributes(owner: Any) -> Any:
    """Return something with the attributes of an object."""
    return owner if isinstance(owner, Value) else _Attributes(owner)


class _Attributes:
    __slots__ = ("owner",)

    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "owner", owner)

    def __getattribute__(self, name: str) -> Any:
        owner = _owner(self)
        found = _property(owner, name)
        cached = getattr(type(owner), name, None)
        if type(cached) is cached_property and name not in vars(owner):
            setattr(_Attributes(owner), name, callee(cached.func)(owner))
        return lifted(callee(found.fget)(owner) if found and found.fget else getattr(owner, name))

    def __setattr__(self, name: str, value: Any) -> None:
        owner = _owner(self)
        found = _property(owner, name)
        if found and found.fset:
            callee(found.fset)(owner, value)
            return
        place = Attribute(owner, name, f"`.{name}`")
        if not _holds(place.get(), value):
            session().before_change(owner, f"assigning to `.{name}`", place)
            if libraries.is_our_object(owner):
                value = conversion.mapped(libraries.to_tensor, value)
            elif scipy_functions.is_scipys(owner):
                value = conversion.mapped(lambda x: x if (y := x._found()) is None else y, value)
            setattr(owner, name, value)

    def __delattr__(self, name: str) -> None:
        session().before_change(_owner(self), f"deleting `.{name}`")
        delattr(_owner(self), name)


_owner = vars(_Attributes)["owner"].__get__


def _property(owner: Any, name: str) -> property | None:
    found = getattr(type(owner), name, None)
    return found if type(found) is property and is_programs_class(type(owner)) else None


def _holds(present: Any, value: Any) -> bool:
    """Tell whether an assignment only ends an update in place, such as `self.x += y`."""
    return (
        isinstance(value, Value) and present is not UNBOUND and conversion.lifted(present) is value
    )


def items(owner: Any) -> Any:
    """Return something with the items of an object."""
    return owner if isinstance(owner, Value | Flat | Matrix) else _Items(owner)


class _Items:
    __slots__ = ("_owner",)

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, key: Any) -> Any:
        owner, kind = self._owner, type(self._owner)
        if (
            kind in (list, tuple, range)
            and type(key) is Scalar
            and key._found(may_cut=True) is None
        ):
            return _looked_up(owner, key)
        if kind.__module__.startswith("numpy"):
            if conversion.is_concrete(key):
                return conversion.result(owner[conversion.on_host(key)])
            if owner is np.r_ or owner is np.c_:
                return numpy_functions.concatenated(owner, key)
        if scipy_functions.is_object(owner) and not isinstance(owner, dict):
            return scipy_functions.operate(operator.getitem, owner, key)
        if method := _special(owner, "__getitem__"):
            return lifted(method(owner, key))
        if kind is list and type(key) is slice:
            return session().made(owner[key])
        return lifted(owner[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        owner, place = self._owner, None
        if method := _special(owner, "__setitem__"):
            method(owner, key, value)
            return
        scipy_functions.refuse_item_assignment(owner, value)
        is_item = type(owner) is list and type(key) is int and -len(owner) <= key < len(owner)
        if is_item or (type(owner) is dict and key in owner):
            place = Place(owner, key % len(owner) if is_item else key, f"the item {key!r:.30}")
            if _holds(place.get(), value):
                return
        session().before_change(owner, f"assigning into a {type(owner).__name__}", place)
        if not isinstance(owner, list | dict) and conversion.is_concrete((key, value)):
            key, value = conversion.on_host((key, value))
        owner[key] = value

    def __delitem__(self, key: Any) -> None:
        session().before_change(self._owner, f"deleting from a {type(self._owner).__name__}")
        del self._owner[key]


def _looked_up(sequence: Any, index: Scalar) -> Any:
    """Return the item of a Python sequence at a traced index, if all are numbers of one type."""
    kinds = {x.__class__ for x in sequence}
    if len(kinds) != 1 or not issubclass(kind := kinds.pop(), int | float | complex | np.number):
        return sequence[index]  # raises
    table = functions.call(np.array, sequence)
    if type(table) is np.ndarray:  # its ints are too large
        return sequence[index]
    return table[index].item() if kind in PYTHON_NUMBERS else table[index]


def binary(name: str, left: Any, right: Any) -> Any:
    """Return the result of an operator, such as "add"."""
    if is_programs_class(type(left)) or is_programs_class(type(right)):
        for owner, other, method in ((left, right, f"__{name}__"), (right, left, f"__r{name}__")):
            if hasattr(type(owner), method) and not isinstance(owner, Value):
                found = (_special(owner, method) or getattr(type(owner), method))(owner, other)
                if found is not NotImplemented:
                    return lifted(found)
    if scipy_functions.is_object(left) or scipy_functions.is_object(right):
        return scipy_functions.binary(name, _OPERATORS[name], left, right)
    found = _OPERATORS[name](left, right)
    if type(found) is np.ndarray:  # such as from a NumPy scalar and a list
        return conversion.result(found)
    return session().made(found) if type(found) is list else found


def unary(name: str, operand: Any) -> Any:
    """Return the result of an operator or a built-in with one operand, such as "neg"."""
    return lifted((_special(operand, f"__{name}__") or _OPERATORS[name])(operand))


def updated(name: str, target: Any, other: Any) -> Any:
    """Return the result of an update in place, such as `+=` for "add"."""
    method = f"__i{name}__"
    if not hasattr(type(target), method) or scipy_functions.replaces(target, other):
        return binary(name, target, other)
    if special := _special(target, method):
        found = special(target, other)
        return binary(name, target, other) if found is NotImplemented else found
    if not isinstance(target, Value):
        session().before_change(target, f"updating a {type(target).__name__} in place")
    return getattr(operator, method)(target, other)


_OPERATORS = {name.strip("_"): fn for name, fn in vars(operator).items() if name.startswith("__")}
_OPERATORS["mod"] = lambda a, b: a % b  # written out, so that `__float__` sees formatting
