"""The base of the results of solvers. They are dataclasses, so that they are trees."""

from typing import Any


class Result:
    """As in SciPy, each field is also an item."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]
