"""Running a function whose source cannot be found, such as one from `exec` or a plain prompt.

Its code stays as it is, so its loops and branches stay Python's. It gets its own view of its
globals, closure and arguments, in which modules, functions and objects are behind proxies.
"""

import builtins
import dis
import sys
from contextlib import suppress
from functools import lru_cache
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from unified._interface.stack import active_stack
from unified._support.source import warn_user
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.values import Value
from unified._wrap_numpy.calls import objects, scipy_functions
from unified._wrap_numpy.calls.callees import callee
from unified._wrap_numpy.calls.origins import is_programs_class
from unified._wrap_numpy.calls.python_functions import BUILT_INS
from unified._wrap_numpy.session import session

_INDEX_TRICKS = (np.r_, np.c_, np.mgrid, np.ogrid)
_PROXIED_BUILT_INS = (*[fn for fn in BUILT_INS if fn is not range], map, isinstance, issubclass)


def call(fn: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function with proxies, and keep what it assigns to outer variables."""
    state, code = session(), fn.__code__
    state.before_side_effect(f"calling {fn.__name__}(), whose source is not to be found,")
    has_control_flow = any("JUMP" in x.opname for x in dis.get_instructions(code))
    if has_control_flow and active_stack().is_building and state.is_first("no source", code):
        warn_user(
            f"wrap_numpy: the source of {fn.__name__} is not to be found, or has changed since it "
            "was defined. So its loops are unrolled, and it cannot branch on traced values. Define "
            "it in a file or a notebook's cell."
        )
    namespace, cells = _Globals(fn.__globals__), fn.__closure__ or ()
    own = tuple(map(_seen_cell, cells))
    first = [_content(cell) for cell in own]
    new = FunctionType(code, namespace, fn.__name__, seen(fn.__defaults__), own)
    new.__kwdefaults__ = seen(fn.__kwdefaults__)
    try:
        return bare(new(*seen(args), **seen(kwargs)))
    finally:
        fn.__globals__.update({k: bare(x) for k, x in namespace.items() if not k.startswith("__")})
        for cell, copy, before in zip(cells, own, first, strict=True):
            if _content(copy) is not before:
                cell.cell_contents = bare(_content(copy))


def _content(cell: CellType) -> Any:
    with suppress(ValueError):
        return cell.cell_contents
    return None


def _seen_cell(cell: CellType) -> CellType:
    content = _content(cell)
    return cell if isinstance(content, type) or (new := seen(content)) is content else CellType(new)


class _Globals(dict[str, Any]):
    """Holds what the function assigns, and looks all else up in its real globals."""

    def __init__(self, real: dict[str, Any]) -> None:
        own = {fn.__name__: seen(fn) for fn in (*_PROXIED_BUILT_INS, __import__)}
        names = vars(builtins) | own | {"super": _super}
        super().__init__(__builtins__=names, __name__=real.get("__name__"))
        self._real = real

    def __missing__(self, name: str) -> Any:
        return seen(self._real[name])


def _super(*args: Any) -> Any:
    if not args:
        frame = sys._getframe(1)
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    return _Proxy(super(*bare(args)))


def seen(thing: Any) -> Any:
    """Return what a function without source sees of something."""
    kind = type(thing)
    if kind in (tuple, list, dict):
        parts = list(thing.values() if kind is dict else thing)
        new = (
            [] if conversion.PYTHON_NUMBERS.issuperset(map(type, parts)) else list(map(seen, parts))
        )
        if all(x is y for x, y in zip(new, parts, strict=False)):
            return thing
        if kind is tuple:
            return tuple(new)
        return _Proxy(thing)
    if isinstance(thing, Value | _Proxy) or (
        issubclass(kind, type) and issubclass(thing, BaseException)
    ):
        return thing
    if issubclass(kind, type):
        return _class_proxy(thing)
    is_object = (
        is_programs_class(kind)
        or kind.__module__.startswith("numpy.random")
        or scipy_functions.is_object(thing)
    )
    if is_object or callable(thing) or kind is ModuleType or any(thing is x for x in _INDEX_TRICKS):
        return _Proxy(thing)
    return conversion.lifted(thing)


def bare(thing: Any) -> Any:
    """Return something without the proxies in it."""
    kind = type(thing)
    if kind in (tuple, list, dict):
        parts = list(thing.values() if kind is dict else thing)
        new = list(map(bare, parts))
        if any(x is not y for x, y in zip(new, parts, strict=True)):
            return dict(zip(thing, new, strict=True)) if kind is dict else kind(new)
    return _target(thing) if kind is _Proxy else thing


def _forwarded(name: str) -> Any:
    def method(self: Any, *args: Any) -> Any:
        special = getattr(_target(self), name, None)
        return NotImplemented if special is None else seen(callee(special)(*bare(args)))

    return method


def _operator(name: str) -> tuple[Any, Any]:
    return (
        lambda self, other: seen(objects.binary(name, _target(self), bare(other))),
        lambda self, other: seen(objects.binary(name, bare(other), _target(self))),
    )


class _Proxy:
    """Stands for a module, a callable, a container or an object, as the hooks would."""

    __slots__ = ("target",)

    def __init__(self, target: Any) -> None:
        object.__setattr__(self, "target", target)

    def __getattribute__(self, name: str) -> Any:
        target = _target(self)
        if name == "dtype" and isinstance(target, type):  # so that NumPy takes it for one
            return np.dtype(target)
        if name == "__class__":
            return type(target)
        return seen(getattr(objects.attributes(target), name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(objects.attributes(_target(self)), name, bare(value))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        found = callee(_target(self))(*bare(args), **bare(kwargs))
        return found if type(found) is list else seen(found)

    def __getitem__(self, key: Any) -> Any:
        return seen(objects.items(_target(self))[bare(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        objects.items(_target(self))[bare(key)] = bare(value)

    def __iter__(self) -> Any:
        return map(seen, _target(self))

    def __len__(self) -> int:
        return len(_target(self))

    def __bool__(self) -> bool:
        return bool(_target(self))

    def __eq__(self, other: object) -> Any:
        return _target(self) == bare(other)

    def __hash__(self) -> int:
        return hash(_target(self))

    def __repr__(self) -> str:
        return repr(_target(self))

    (__add__, __radd__), (__sub__, __rsub__) = map(_operator, ("add", "sub"))
    (__mul__, __rmul__), (__truediv__, __rtruediv__) = map(_operator, ("mul", "truediv"))
    (__pow__, __rpow__), (__matmul__, __rmatmul__) = map(_operator, ("pow", "matmul"))
    __neg__, __abs__, __or__ = map(_forwarded, ("__neg__", "__abs__", "__or__"))
    __enter__, __exit__, __contains__ = map(_forwarded, ("__enter__", "__exit__", "__contains__"))


_target = vars(_Proxy)["target"].__get__
_class_proxy = lru_cache(256)(_Proxy)  # one for each, so that `type(x) is float` holds
