"""The call of a compiled function, as far as it repeats a recent one."""

from collections.abc import Callable
from typing import Any

from unified._interface.stack import Stack, active_stack, running_transforms

# Takes the arguments, the keywords and the active stack. It gives the result, or else MISSED.
QuickCall = Callable[[tuple[Any, ...], dict[str, Any], Stack], Any]

MISSED = object()

_MISSED, _running = MISSED, running_transforms  # the same, for compiled code to read in C


class RecentCalls:
    """The base of `Function`. It tries the quick calls of the latest plans."""

    _recent: tuple[QuickCall, ...]
    _mark_static: Callable[..., tuple[Any, Any]] | None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        stack = active_stack()
        if self._mark_static is not None:
            args, kwargs = self._mark_static(args, kwargs)
        if not _running:
            for quick_call in self._recent:
                result = quick_call(args, kwargs, stack)
                if result is not _MISSED:
                    return result
        return self._call_by_plan(args, kwargs, stack)

    def _call_by_plan(self, args: tuple[Any, ...], kwargs: dict[str, Any], stack: Stack) -> Any:
        raise NotImplementedError
