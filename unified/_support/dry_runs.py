"""Giving up a dry run (see `_tensor/plans/`), ahead of something that a plan cannot repeat."""

from contextvars import ContextVar

is_dry_run: ContextVar[bool] = ContextVar("unified.is_dry_run", default=False)


class NoPlan(BaseException):
    """Ends a dry run. It is no `Exception`, so that no fallback catches it."""


def leave_dry_run() -> None:
    """End the dry run, if this is one."""
    if is_dry_run.get():
        raise NoPlan
