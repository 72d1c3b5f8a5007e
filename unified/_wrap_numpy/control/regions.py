"""Opening a traced region, starting it again as often as it asks, and undoing it if it fails."""

from collections.abc import Callable
from typing import Any, TypeVar

from unified._errors import TraceError
from unified._support.source import at
from unified._wrap_numpy.control.places import Place, restore, values_of
from unified._wrap_numpy.session import Region, Retrace, session

Result = TypeVar("Result")

MAX_DEPTH = 32


def attempted(
    bound: list[Place],
    live: list[Place],
    attempt: Callable[[Region, dict[Place, Any]], Result],
    *,
    can_unroll: bool = False,
) -> Result:
    """Call `attempt` with a region, and the values that its places have before it.

    Afterwards they have those values again. If it raises, NumPy's arrays are NumPy's again too.
    """
    state, region = session(), Region(list(live), can_unroll=can_unroll)
    if len(state.regions) == MAX_DEPTH:
        raise TraceError(
            f"wrap_numpy: traced loops and branches nest at most {MAX_DEPTH} deep. A recursion "
            f"that ends on a traced condition cannot be compiled: write it as a loop.{at()}"
        )
    try:
        while True:
            before = values_of([*bound, *region.places])
            state.regions.append(region)
            try:
                return attempt(region, before)
            except Retrace as request:
                if request.region is not region:
                    raise
                prepare = request.prepare
            finally:
                state.regions.pop()
                end_path(region, before)
            prepare()
    except BaseException:
        for storage in region.promoted:
            storage.tensor = None
        raise


def end_path(region: Region, before: dict[Place, Any]) -> None:
    """Forget what a path through a region has left in its variables and in links."""
    restore(before)
    while region.linked:
        region.linked.pop().unlink()
