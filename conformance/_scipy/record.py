"""What the suite knows about a function of `unified.scipy`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

SCIPY_RECORDS: dict[str, SciPyRecord] = {}


@dataclass(frozen=True)
class SciPyRecord:
    """A use of a function, written once for `scipy`, which is the reference, and `unified.scipy`.

    `use(sp, *inputs)` gets either package, and gives one array. With SciPy the inputs are NumPy's
    arrays, and otherwise tensors; NumPy's functions take both.
    """

    name: str  # the public one, such as "scipy.special.j0" or "scipy.stats.norm"
    use: Callable[..., Any]
    # Inputs at which it is smooth in each float or complex one. Each is made an array.
    smooth: Sequence[Sequence[Any]]
    # Inputs at which only the value is compared: tails, ends of the domain, and what lies outside.
    edges: Sequence[Sequence[Any]] = ()
    tolerance: float = 1e-12  # of a value, relative to itself if `is_elementwise`, or the largest
    is_elementwise: bool = False

    def __post_init__(self) -> None:
        SCIPY_RECORDS[self.name] = self
