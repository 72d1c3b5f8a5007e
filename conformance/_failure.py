"""What went wrong in one run of a check, as plain data."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ._known_differences import DTYPE_NAMES
from ._report import Mismatch
from ._trial import WRONG_VALUE, Violation

CRASH = "a crash"

# What one error says differently from call to call: addresses, shapes, dtypes and numbers.
_PARTICULARS = re.compile(
    rf"0x[0-9a-f]+|[(\[][-\d, ]*[)\]]|\b(?:{'|'.join(DTYPE_NAMES)})\b|(?<!\w)-?\d[\d.e+-]*"
)


class Failure(NamedTuple):
    """A message, and what `Violation` says of the other fields."""

    message: str
    cause: str
    manner: str = ""
    op: str | None = None

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        """Describe the error that a check raised."""
        if isinstance(error, Violation):
            return cls(str(error), error.cause, error.manner, error.op)
        message = str(error).partition("\n  at ")[0]  # that line only started the suite
        if isinstance(error, Mismatch):
            return cls(message, WRONG_VALUE, op=error.op)
        root = error.__cause__ or error  # a kernel's own error is the same eager and compiled
        gist = _PARTICULARS.sub("_", str(root).partition("\n")[0])
        return cls(f"it raised {type(error).__name__}: {message}", f"{type(root).__name__}: {gist}")

    @classmethod
    def of_death(cls, how: str) -> "Failure":
        """Describe a check that ended its process."""
        return cls(f"it killed the process ({how})", CRASH)


def failure_of(check: Callable[[], object]) -> Failure | None:
    """Run a check, and return how it failed, or None if it passed."""
    try:
        check()
    except Exception as error:
        return Failure.of(error)
    return None
