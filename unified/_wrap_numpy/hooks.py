"""All that rewritten code calls. `syntax/` says which syntax becomes which of these."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from unified._errors import GradientError, TraceError
from unified._ops.checks import ensure
from unified._support.source import at
from unified._wrap_numpy.arrays.values import Scalar
from unified._wrap_numpy.calls.callees import callee
from unified._wrap_numpy.calls.objects import attributes, binary, items, lifted, updated
from unified._wrap_numpy.control.branches import (
    Truth,
    asserted,
    both,
    branch,
    compared,
    either,
    negated,
    one_of,
    raised,
    truth,
)
from unified._wrap_numpy.control.loops import for_each, repeat, unrolled
from unified._wrap_numpy.control.steps import STEPPING
from unified._wrap_numpy.session import Retrace, session

# fmt: off
__all__ = [
    "lifted", "callee", "attributes", "items", "keys", "binary", "updated", "made", "side_effect",
    "truth", "negated", "both", "one_of", "either", "compared", "branch", "asserted", "raised",
    "for_each", "repeat", "unrolled", "stepping", "returned", "catching", "handling",
]
# fmt: on

keys = np.s_


def made(thing: Any) -> Any:
    """Return a list, a dict, a set or a generator that the program has just written out."""
    return session().made(thing)


def side_effect(act: str) -> None:
    """Run ahead of an assignment to a global or nonlocal variable."""
    session().before_side_effect(act)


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


@contextmanager
def catching(kinds: Callable[[], Any]) -> Iterator[None]:
    """Surrounds the body of a `try`. `kinds` gives the exceptions that it handles."""
    handlers = session().handlers
    handlers.append(kinds)
    try:
        yield
    finally:
        handlers.pop()


def handling() -> None:
    """Runs first in an `except` block, which must not hide what we cannot do."""
    if isinstance(sys.exception(), Retrace | TraceError | GradientError):
        raise
