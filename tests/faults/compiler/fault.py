"""One fault of the compiler, and its trial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

import unified as un
from unified.conformance import _shrinking
from unified.conformance._report import Result
from unified.conformance._suite import PROGRAMS, SuiteRun, _Shrinking


@dataclass(frozen=True)
class Fault:
    """`spoil(right, *args)` stands in for `right`, the function that `owner` has under `key`.

    `witness` gives a result that the fault changes. The suite does not know of it.
    """

    name: str
    owner: Any
    key: str
    spoil: Callable[..., Any]
    ops: Sequence[str]
    witness: Callable[[], Any]

    def planted(self):
        is_table = isinstance(self.owner, dict)
        right = self.owner[self.key] if is_table else getattr(self.owner, self.key)

        def wrong(*args):
            return self.spoil(right, *args)

        if is_table:
            return mock.patch.dict(self.owner, {self.key: wrong})
        return mock.patch.object(
            self.owner, self.key, property(wrong) if type(right) is property else wrong
        )

    def changes_a_result(self) -> bool:
        """A wrapper that no longer fits raises here, so its error is not taken for a catch."""
        with self.planted():  # first, or what it leaves unwritten may still hold the right values
            wrong = _outcome(self.witness)
        return wrong != _outcome(self.witness)

    def first_failure(self) -> Result | None:
        with self.planted():
            return first_failure([*self.ops, PROGRAMS])


FAULTS: dict[str, Fault] = {}


def fault(owner, key, ops, witness):
    """Add the decorated function as a fault, under its name. `ops` are checked for it."""

    def add(spoil):
        FAULTS[spoil.__name__] = Fault(spoil.__name__, owner, key, spoil, ops.split(), witness)
        return spoil

    return add


def compiled(fn, *inputs):
    """Return a witness that compiles `fn` anew. A shape stands for random floats."""

    def witness():
        rng = np.random.default_rng(0)
        arrays = [rng.normal(size=x) if type(x) is tuple else x for x in inputs]
        return un.function(lambda *xs: fn(*xs))(*map(un.asarray, arrays))

    return witness


def _outcome(witness):
    with un.backend("graph"):
        try:
            return un.tree_map(lambda x: x.numpy().tobytes(), witness())
        except un.BoundsError:
            return un.BoundsError


def first_failure(ops: Sequence[str]) -> Result | None:
    """Run what `run_suite("graph", ops)` does, up to the first failure, which is not shrunk."""
    run = SuiteRun("graph")
    with (
        mock.patch.object(_Shrinking, "MAX_ATTEMPTS", 0),
        mock.patch.object(_shrinking, "MAX_ATTEMPTS", 0),
    ):
        return next((x for op in ops for x in run.results(op) if x.status == "failed"), None)


def trial(name: str) -> tuple[bool, Result | None]:
    """Return whether a fault changes the result of its witness, and where the suite fails."""
    return FAULTS[name].changes_a_result(), FAULTS[name].first_failure()
