"""The arguments of `initialize`, checked, and completed from the environment."""

import numbers
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from unified._distributed import launcher_link as link
from unified._errors import ArgumentError, BoundsError, DomainError, DTypeError

MAX_TIMEOUT = 10**6  # the engine counts in 32 bits


class Settings(NamedTuple):
    """How to join a group."""

    coordinator: str
    size: int
    rank: int
    timeout: float

    @property
    def address(self) -> tuple[str, int]:
        """The coordinator, as a socket takes it."""
        host, _, port = self.coordinator.rpartition(":")
        return host.removeprefix("[").removesuffix("]"), int(port)


def settings_from(coordinator: Any, size: Any, rank: Any, timeout: Any) -> Settings | None:
    """Return the settings, or None if neither the arguments nor the environment name a group."""
    timeout = _from_environment(link.TIMEOUT, float, timeout)
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
        raise ArgumentError(f"initialize: expected seconds as the timeout; got {timeout!r}.")
    if not 0 < float(timeout) <= MAX_TIMEOUT:
        raise DomainError(
            f"initialize: expected a timeout above 0, and up to {MAX_TIMEOUT} s; got {timeout}."
        )
    if coordinator is None:
        coordinator = _from_environment(link.COORDINATOR, str)
    size = _from_environment(link.NUM_PROCESSES, int) if size is None else size
    rank = _from_environment(link.PROCESS_ID, int) if rank is None else rank
    given = {"coordinator": coordinator, "num_processes": size, "process_id": rank}
    missing = [name for name, value in given.items() if value is None]
    if len(missing) == len(given):
        return None
    if missing:
        raise DTypeError(
            f"initialize: {' and '.join(missing)} must be given too. Or give none of the three, "
            "and start the script with `unified launch`."
        )
    size = whole_number("initialize", "num_processes", size)
    if size < 1:
        raise DomainError(f"initialize: expected 1 or more as num_processes; got {size}.")
    rank = as_rank("initialize", "process_id", rank, size)
    _check_address(coordinator)
    return Settings(coordinator, size, rank, float(timeout))


def whole_number(op: str, name: str, value: Any) -> int:
    """Return an argument as an int."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ArgumentError(f"{op}: expected an int as {name}; got {value!r}.")
    return int(value)


def as_rank(op: str, name: str, value: Any, size: int) -> int:
    """Return an argument as one of `size` ranks."""
    rank = whole_number(op, name, value)
    if not 0 <= rank < size:
        raise BoundsError(f"{op}: expected a rank from 0 to {size - 1} as {name}; got {rank}.")
    return rank


def _check_address(coordinator: Any) -> None:
    problem = f"initialize: expected 'host:port' as the coordinator; got {coordinator!r}."
    if not isinstance(coordinator, str):
        raise ArgumentError(problem)
    host, _, port = coordinator.rpartition(":")
    if not (host.strip("[]") and port.isascii() and port.isdecimal() and 0 < int(port) < 1 << 16):
        raise DomainError(problem)


def _from_environment(name: str, parse: Callable[[str], Any], default: Any = None) -> Any:
    text = os.environ.get(name)
    try:
        return parse(text) if text else default
    except ValueError:
        raise DTypeError(f"initialize: expected a number in {name}; got {text!r}.") from None
