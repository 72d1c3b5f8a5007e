"""The base of the results of solvers. They are dataclasses, so that they are trees."""

from typing import Any

from unified._scipy.options import Partial


class Result(Partial):
    """As in SciPy, each field is also an item."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]
