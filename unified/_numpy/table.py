"""Which of our functions stands for which of NumPy's and SciPy's."""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

Function: TypeAlias = Callable[..., Any]
Ours = TypeVar("Ours", bound=Function)

FUNCTIONS: dict[Function, Function] = {}
# A ufunc's function gets tensors in the dtypes of the loop that NumPy would run.
UFUNCS: dict[np.ufunc, Function] = {}
SCIPY_UFUNCS: dict[str, Function] = {}  # by name, since SciPy may never be imported


class Lacking(Exception):
    """Raised for a case that we do not implement, so that NumPy runs the call on the host."""


def implements(*theirs: Function) -> Callable[[Ours], Ours]:
    """Make the decorated function the one that runs when one of `theirs` is given a tensor."""

    def register(ours: Ours) -> Ours:
        for function in theirs:
            if isinstance(function, np.ufunc):
                UFUNCS[function] = ours
            else:
                FUNCTIONS[function] = ours
        return ours

    return register


def implements_scipy(ours: Ours) -> Ours:
    """Make the decorated function stand for the ufunc of the same name in `scipy.special`."""
    SCIPY_UFUNCS[ours.__name__] = ours
    return ours


def is_scipys(ufunc: np.ufunc) -> bool:
    """Tell whether a ufunc is one of `scipy.special`, without importing SciPy."""
    return scipys(ufunc.__name__) is ufunc


def scipys(name: str) -> np.ufunc | None:
    """Return the ufunc of a name in `scipy.special`, which may have wrapped it, if it is loaded."""
    found = getattr(sys.modules.get("scipy.special"), name, None)
    ufunc = getattr(found, "__wrapped__", found)
    return ufunc if isinstance(ufunc, np.ufunc) else None
