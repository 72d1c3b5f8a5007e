"""The rows of the outside workloads: each one's run and first call, their mean, and the worst."""

from functools import cache, partial
from statistics import geometric_mean

from ..rows import Row, ratio
from ..timing import check_agreement
from .libraries import PEER
from .processes import in_new_process
from .workloads import NESTED, WORKLOADS

# JAX has no reverse mode through a while loop, so it reaches the same answer in forward mode.
STAND_INS = {"particle_rr": "particle"}
SUMMARISED = [name for name in WORKLOADS if name not in NESTED]

timing_of = cache(in_new_process)  # the rows of one run share their processes


def times(name, backend, which):
    ours, theirs = timing_of(name, backend), timing_of(STAND_INS.get(name, name), PEER)
    check_agreement(ours.answer, theirs.answer)
    return getattr(ours, which), getattr(theirs, which)


def means(backend, which):
    pairs = [times(name, backend, which) for name in SUMMARISED]
    return [geometric_mean(side) for side in zip(*pairs, strict=True)]


def worst(backend, which):
    return max((times(name, backend, which) for name in SUMMARISED), key=ratio)


def _rows(backend, which, title):
    def row(name, measure):
        peer = f"{PEER}, {STAND_INS[name]}" if name in STAND_INS else PEER
        return Row(backend, "compiled", f"{title}: {name}", peer, partial(measure, backend, which))

    each = [row(name, partial(times, name)) for name in WORKLOADS]
    return [*each, row("geometric mean", means), row("the worst", worst)]


ROWS = [
    row
    for backend in ("graph", "jax")
    for which, title in (("best", "outside, run"), ("first", "outside, first call"))
    for row in _rows(backend, which, title)
]
MEANS = [row for row in ROWS if row.measure.func is means]
