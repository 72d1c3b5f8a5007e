"""Refusing those of SciPy's options that we lack."""

from typing import TYPE_CHECKING, Any, NoReturn

from unified._errors import UnsupportedOpError
from unified._support.source import at


def lacks(function: str, option: str) -> NoReturn:
    """Raise for an option, such as "events" or "method='hybr'"."""
    raise UnsupportedOpError(f"{function}: unified.scipy does not support {option}.{at()}")


def refuse_options(function: str, **options: Any) -> None:
    """Raise for the first of some options that is neither None nor False."""
    for name, value in options.items():
        if value is not None and value is not False:
            lacks(function, f"the option `{name}`")


class _MissingAttributeError(UnsupportedOpError, AttributeError):
    """So that `hasattr` still answers."""


class Partial:
    """The base of a class that has only some of the attributes of SciPy's, and says so."""

    if not TYPE_CHECKING:  # or type checkers would accept any name

        def __getattr__(self, name):
            raise _MissingAttributeError(
                f"{type(self).__name__}: unified.scipy does not support the attribute `{name}`."
            )
