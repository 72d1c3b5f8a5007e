"""The pieces of a check that run a backend's code, and so may end the process."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

Outcome = TypeVar("Outcome")


class Death(NamedTuple):
    """How a process ended, and the kernel that it had announced."""

    how: str
    op: str | None = None
    dtypes: frozenset[str] = frozenset()


class Attempts:
    """Runs each piece as it comes. The subclass in `_isolation.py` outlives those that kill."""

    deadly: frozenset[str] = frozenset()  # dtypes whose crash an earlier property has reported

    def run(self, work: Callable[[], Outcome]) -> Outcome | Death:
        """Return what `work` returns, which must be plain data, or how it ended the process."""
        return work()

    def announce(self, op: str | None, dtypes: frozenset[str] = frozenset()) -> None:
        """Say which kernel is about to run, or with None, that it has run."""
