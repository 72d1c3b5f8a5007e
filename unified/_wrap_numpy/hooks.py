"""All that rewritten code calls. `syntax/` says which syntax becomes which of these."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from unified._ops.checks import ensure
from unified._support.source import at
from unified._wrap_numpy.arrays.values import Scalar
from unified._wrap_numpy.calls.callees import callee, iterable
from unified._wrap_numpy.calls.objects import (
    attributes,
    binary,
    items,
    lifted,
    unary,
    updated,
)
from unified._wrap_numpy.control import loops, unrolling
from unified._wrap_numpy.control.branches import (
    Truth,
    asserted,
    both,
    branch,
    compared,
    either,
    identical,
    negated,
    one_of,
    raised,
    truth,
)
from unified._wrap_numpy.control.effects import catching, handling, managed, output
from unified._wrap_numpy.control.loops import repeat
from unified._wrap_numpy.control.steps import STEPPING
from unified._wrap_numpy.session import session

# fmt: off
__all__ = [
    "lifted", "callee", "attributes", "items", "keys", "binary", "updated", "made", "side_effect",
    "truth", "negated", "both", "one_of", "either", "compared", "branch", "asserted", "raised",
    "for_each", "repeat", "unrolled", "stepping", "returned", "catching", "handling",
    "managed", "output", "identical", "matched", "unary",
]
# fmt: on

keys = np.s_


def made(thing: Any) -> Any:
    """Return a list, a dict, a set or a generator that the program has just written out."""
    return session().made(thing)


def side_effect(name: str) -> None:
    """Run ahead of an assignment to a global or nonlocal variable."""
    state = session()
    state.before_side_effect(f"assigning to the outer variable `{name}`")
    state.assigned_globals[name] = sys._getframe(1).f_globals


def matched(subject: Any) -> Any:
    """Return the subject of a `match`. A pattern such as `True` compares by identity."""
    is_flag = type(subject) is Scalar and subject.__class__ is bool
    return bool(subject) if is_flag else subject


def for_each(items: Any, *parts: Any) -> None:
    """Run a `for` statement."""
    loops.for_each(iterable(items), *parts)


def unrolled(items: Any) -> Any:
    """Return the items for a loop that stays Python's."""
    return unrolling.unrolled(iterable(items))


def stepping(fn: Any) -> Any:
    """Like `callee`, for a call in the header of a `for` loop."""
    ours = STEPPING.get(fn) if isinstance(fn, type) else None
    if ours is None:
        return callee(fn)

    def steps(*args: Any, **kwargs: Any) -> Any:
        found = ours(*args, **kwargs)
        return callee(fn)(*args, **kwargs) if found is None else found

    return steps


def returned(has_returned: Truth, result: Callable[[], Any]) -> Any:
    """Return the result of a function, whose `return` statements have only stored it."""
    if has_returned is False:
        return None
    value = lifted(result())
    if type(has_returned) is Scalar and value is not None:
        ensure(has_returned._tensor, f"wrap_numpy: the function ended without a `return`.{at()}")
    return value
