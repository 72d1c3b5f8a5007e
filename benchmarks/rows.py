"""One line of the table: a figure of ours beside a peer's."""

from collections.abc import Callable
from typing import NamedTuple

from .timing import best_times, check_agreement, waiting


class Row(NamedTuple):
    backend: str
    mode: str
    workload: str
    peer: str
    measure: Callable  # gives (ours, theirs); called under our backend, with JAX in 64 bits
    unit: str = "s"  # or "s/op", or "B"


def ratio(figures):
    ours, theirs = figures
    return ours / theirs


def median(runs):
    """Return the figures of the run with the median ratio: of two in the middle, the worse."""
    return sorted(runs, key=ratio)[len(runs) // 2]


def timed(backend, mode, workload, peer, build, ops=1):
    """Return a row for the two functions that `build` gives, which must agree."""

    def measure():
        functions = build()
        check_agreement(*[fn() for fn in functions])
        return [seconds / ops for seconds in best_times(*map(waiting, functions))]

    return Row(backend, mode, workload, peer, measure, "s/op" if ops > 1 else "s")
