"""Questions that Python code asks of a named size, and the errors when they have no answer."""

from __future__ import annotations

import sys
from types import FrameType

import numpy as np

from unified._errors import TraceError
from unified._interface.dim_algebra import Size
from unified._interface.dim_bounds import bounds, may_be_equal
from unified._support.source import at, is_users, running_rule


def not_a_number(size: Size) -> TraceError:
    """Return the error for code that needs the number behind a name."""
    return TraceError(
        f"{_asking_op()}the size {size} is known by name only, and a number is needed here. "
        "Use x.shape[0] for len(x), un.scan for a loop and the functions of `unified` for "
        f"arithmetic, or give the size as a number.{at()}"
    )


def at_least(size: Size, other: Size, margin: int, symbol: str) -> bool:
    """Tell whether `size >= other + margin`, if that is the same for all numbers."""
    least, most = bounds(size - other)
    if least < margin <= most:
        raise _undecided(f"{size} {symbol} {other}")
    return least >= margin


def refuse_if_maybe_equal(a: Size, b: Size) -> None:
    """Raise if two sizes are equal for some numbers only."""
    if a != b and may_be_equal(a, b):
        raise _undecided(f"{a} == {b}")


def _asking_op() -> str:
    """Return the prefix of an error: the op that the user called, or whose gradient rule runs."""
    if rule := running_rule():
        return f"the gradient of {rule[0]}: "
    frame, opening = sys._getframe(1), ""
    while frame.f_back and not is_users(frame):
        if frame.f_globals["__name__"].startswith("unified._ops."):
            opening = f"{frame.f_code.co_name.lstrip('_')}: "
        frame = frame.f_back
    return opening


def _undecided(question: str) -> TraceError:
    return TraceError(
        f"{_asking_op()}whether {question} depends on a size that is known by name only. Choose "
        f"with un.where or un.cond on un.asarray(size), or give the size as a number.{at()}"
    )


def asked_while_tracing() -> bool:
    """Tell whether a user's code compares sizes in a trace, where "maybe equal" must raise.

    In the library's own code, `==` means that two sizes are equal for all numbers.
    """
    from unified._interface.stack import active_stack  # here, to avoid a cycle

    caller = sys._getframe(2)
    while caller.f_back and _package(caller) in ("collections", "functools", "weakref"):
        caller = caller.f_back  # a container compares on behalf of its owner
    return (_package(caller) == np.__name__ or is_users(caller)) and active_stack().is_building


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
