"""The ways in which a command ends."""

from enum import IntEnum

from unified._cli.streams import printable
from unified._errors import UnifiedError


class Status(IntEnum):
    """The exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE."""

    PASSED = 0
    FAILED = 1
    WRONG_CALL = 2
    INTERRUPTED = 130
    CLOSED_PIPE = 141


class WrongCall(Exception):
    """The command cannot do what it was asked. The message says why."""


def one_line(error: Exception) -> str:
    """Return an error's message on one line, after its class unless it is one of ours."""
    is_ours = isinstance(error, WrongCall | UnifiedError)
    message = str(error) if is_ours else f"{type(error).__name__}: {error}"
    return printable(" ".join(line.strip() for line in message.splitlines()))
