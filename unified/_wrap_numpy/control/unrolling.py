"""Warning of a loop that Python runs step by step, while a graph grows with it."""

from collections.abc import Iterable, Iterator
from typing import Any

from unified._interface.stack import active_stack
from unified._support.source import user_source, warn_user
from unified._wrap_numpy.session import session

# A loop warns once it has added ops for this many steps, or this many ops.
MAX_QUIET_STEPS, MAX_QUIET_OPS = 100, 10_000
MAX_SHORT_STEPS = 4  # short loops, taken together, are quicker unrolled


def unrolled(iterable: Any, reason: str = "it is in a comprehension or a generator") -> Any:
    """Return the items for a loop that Python runs, with a warning if it grows a graph a lot."""
    if not active_stack().is_building:
        return iterable
    if isinstance(iterable, Iterator):
        session().before_change(iterable, "advancing an iterator")
    return _watched(iter(iterable), Unrolling(reason))


def _watched(items: Iterable[Any], watch: "Unrolling") -> Iterator[Any]:
    for item in items:
        yield item
        watch.after_step()


class Unrolling:
    """Counts the ops that the steps of a loop add to a graph. `problem` is why it is not rolled."""

    def __init__(self, problem: Exception | str | None = None) -> None:
        self.problem = problem
        self._nodes = getattr(active_stack().builder, "nodes", ())
        self._first = self._last = len(self._nodes)
        self._steps = 0

    def after_step(self) -> bool:
        """Tell whether the step added ops, and warn if the loop has grown large."""
        if len(self._nodes) == self._last:
            return False
        self._last, self._steps = len(self._nodes), self._steps + 1
        is_large = self._steps > MAX_QUIET_STEPS or self._last - self._first > MAX_QUIET_OPS
        if is_large and self.problem is not None and self._steps > MAX_SHORT_STEPS:
            source, reason = user_source(), str(self.problem).removeprefix("wrap_numpy: ")
            if session().is_first("unrolled", source):
                warn_user(
                    f"wrap_numpy: the loop at {source._quoted()} is unrolled, so it is slow to "
                    f"compile: {reason}"
                )
        return True
