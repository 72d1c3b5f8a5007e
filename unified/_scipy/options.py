"""Refusing those of SciPy's options that we lack."""

from typing import Any, NoReturn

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
