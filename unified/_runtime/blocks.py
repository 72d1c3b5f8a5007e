"""What the `with` blocks of this package share."""

from __future__ import annotations

from contextlib import ContextDecorator
from typing import Any, ClassVar

from unified._interface.annotations import Annotations, active_annotations
from unified._interface.stack import Stack, active_stack, close_scope, open_scope
from unified._interface.wrapper import WrapperContext


class Underlay(WrapperContext):
    """A wrapper that goes under all others, so that it sees the backend's own handles."""

    is_trusted: ClassVar[bool] = True


class Block(ContextDecorator):
    """A setting for a `with` block or a decorated function. It can be used again."""

    _annotations: Annotations = ()

    def __enter__(self) -> Any:
        open_scope(self, self._stack(active_stack()))
        active_annotations.set(active_annotations.get() + self._annotations)

    def __exit__(self, *exception: object) -> None:
        present = active_annotations.get()
        active_annotations.set(present[: len(present) - len(self._annotations)])
        close_scope(self)

    def _stack(self, outer: Stack) -> Stack:
        return outer
