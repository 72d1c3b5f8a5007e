"""Making a failing example smaller and plainer, down to the elements at fault.

Each step is a guess, which is kept if the example still fails. So it works for any example, planned
or drawn, and needs to know nothing of which calls an op accepts.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import prod

import numpy as np

from unified._interface.dtypes import Array

from ._cases import Case
from ._literals import MAX_SHOWN
from ._neighbours import plain
from ._records import Example
from ._samples import Lanes
from ._tolerances import silence
from ._trial import Trial

MAX_ATTEMPTS = 150  # each may compile

Axes = tuple[tuple[int, int], ...]  # of one size, each as the position of an array and its axis


def shrunk(
    trial: Trial,
    example: Example,
    still_fails: Callable[[Example], bool],
    *,
    keeps_values: bool = False,
    is_dear: bool = False,
) -> Example:
    """Return the simplest example found that `still_fails`.

    With `keeps_values` no new values are made up, so that an op stays where it is smooth. With
    `is_dear` only the first few guesses are tried.
    """
    shrinker = _Shrinker(trial, example, still_fails, 3 if is_dear else MAX_ATTEMPTS)
    shrinker.take_first_elements()
    shrinker.drop_neighbours()
    shrinker.cut_axes()
    shrinker.repeat_patterns()
    if not keeps_values:
        shrinker.blank_out()
    shrinker.cut_axes()  # an index that has become 0 allows a shorter axis
    shrinker.drop_axes()
    return shrinker.best


class _Shrinker:
    def __init__(
        self, trial: Trial, example: Example, still_fails: Callable[[Example], bool], attempts: int
    ) -> None:
        self.best = example
        self._trial, self._still_fails = trial, still_fails
        self._attempts_left = attempts
        self._refused: set[int] = set()
        self._patterned: set[int] = set()  # arrays whose pattern blanks would break

    def take_first_elements(self) -> None:
        """Try one element of each array, which is enough for an op that is always wrong."""
        if any(x.size > 1 for x in self._arrays):
            self._try([np.array(x[(slice(1),) * x.ndim]) for x in self._arrays])

    def drop_neighbours(self) -> None:
        """Leave out the ops and the views around the tested op that play no part."""
        if not isinstance(self.best, Case):
            return
        if self.best.consumer is not None:
            self._keep(Case(self.best, self.best.feeds))
        for index, x in enumerate(self.best.arrays):
            case = self.best
            if case.feeds[index].name:
                feeds = [*case.feeds[:index], plain(x), *case.feeds[index + 1 :]]
                self._keep(case.with_surroundings(feeds, case.consumer))

    def cut_axes(self) -> None:
        """Cut either end off the axes, alone and together with others of the same size."""
        for axes in list(_alike_axes(self._arrays)):
            sizes = {self._arrays[index].shape[axis] for index, axis in axes}
            size = sizes.pop()
            if sizes or size < 2 or self._try_cut(axes, slice(1)):
                continue
            step = size // 2
            while step:
                if self._try_cut(axes, slice(size - step)) or self._try_cut(
                    axes, slice(step, None)
                ):
                    size -= step
                    step = min(step, size // 2)
                else:
                    step //= 2

    def drop_axes(self) -> None:
        """Leave out leading axes of size 1, but for the last."""
        while any(droppable := [x.ndim > 1 and len(x) == 1 for x in self._arrays]):
            pairs = zip(self._arrays, droppable, strict=True)
            if not self._try([x[0] if drops else x for x, drops in pairs]):
                return

    def repeat_patterns(self) -> None:
        """Fill an array that had to stay large with its first values, so that it prints briefly."""
        for index, x in enumerate(self._arrays):
            blocks = [prod(x.shape[axis:]) for axis in range(x.ndim - 1, 0, -1)]
            for period in dict.fromkeys([1, 7, *blocks] if x.size > MAX_SHOWN else []):
                if period <= MAX_SHOWN and self._try_one(
                    index, np.resize(x.flat[:period], x.shape)
                ):
                    self._patterned |= {index} if period > 1 else set()
                    break

    def blank_out(self) -> None:
        """Replace by 1, or an integer by 0, ever shorter stretches of the elements."""
        for index, x in enumerate(self._arrays):
            blank = np.ones((), x.dtype) if x.dtype.kind in "fcV" else np.zeros((), x.dtype)
            if index in self._patterned:
                continue
            stretches = [(0, x.size)] if x.size else []
            while stretches and self._attempts_left:
                start, stop = stretches.pop(0)
                changed = self._arrays[index].copy()
                if (changed.flat[start:stop] == blank).all():
                    continue
                changed.flat[start:stop] = blank
                if not self._try_one(index, changed) and stop - start > 1:
                    middle = (start + stop) // 2
                    stretches += [(start, middle), (middle, stop)]

    @property
    def _arrays(self) -> list[Array]:
        """The arrays that the best example is made from."""
        if isinstance(self.best, Case):
            return self.best.sources
        return [*self.best.arrays, *(self.best.second if isinstance(self.best, Lanes) else ())]

    def _try_cut(self, axes: Axes, kept: slice) -> bool:
        arrays = self._arrays
        for index, axis in axes:
            arrays[index] = arrays[index][(*[slice(None)] * axis, kept)].copy()
        return self._try(arrays)

    def _try_one(self, index: int, x: Array) -> bool:
        arrays = self._arrays
        arrays[index] = x
        return self._try(arrays)

    def _try(self, arrays: Sequence[Array]) -> bool:
        key = hash(tuple((x.shape, x.tobytes()) for x in arrays))
        if not self._attempts_left or key in self._refused:
            return False
        try:
            with silence():
                candidate = self._made_from(arrays)
        except Exception:  # the reference refuses the call
            candidate = None
        if candidate is not None and self._keep(candidate):
            return True
        self._refused.add(key)
        return False

    def _made_from(self, arrays: Sequence[Array]) -> Example | None:
        best = self.best
        if isinstance(best, Case):
            case = best.with_sources(arrays)
            result = self._trial.expected(case)
            consumer = best.consumer.again(result) if best.consumer else None
            return best.with_surroundings(case.feeds, consumer)
        example = best.with_arrays(arrays)
        self._trial.expected(example)
        if not isinstance(best, Lanes):
            return example
        lanes = Lanes(*example.args, **example.kwargs)
        lanes.second = list(arrays[len(best.arrays) :])
        return lanes if example.with_arrays(lanes.second).signature == example.signature else None

    def _keep(self, candidate: Example) -> bool:
        if not self._attempts_left:
            return False
        self._attempts_left -= 1
        if not self._still_fails(candidate):
            return False
        self.best = candidate
        return True


def _alike_axes(arrays: Sequence[Array]) -> Iterator[Axes]:
    """Yield groups of axes that may have to stay equal in size, the likeliest first."""
    every = [(index, axis) for index, x in enumerate(arrays) for axis in range(x.ndim)]
    groups: dict[tuple[str, int, int], list[tuple[int, int]]] = {}
    for kind in ("from the end", "from the start", "anywhere"):
        for index, axis in every:
            place = {"from the end": axis - arrays[index].ndim, "from the start": axis}.get(kind, 0)
            groups.setdefault((kind, place, arrays[index].shape[axis]), []).append((index, axis))
    pairs = [
        (a, b)
        for a, b in combinations(every, 2)
        if arrays[a[0]].shape[a[1]] == arrays[b[0]].shape[b[1]]
    ]
    yield from dict.fromkeys([*map(tuple, groups.values()), *pairs, *[(one,) for one in every]])
