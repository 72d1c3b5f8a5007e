"""What the `with` blocks of this package share."""

from __future__ import annotations

from typing import Any, ClassVar

from unified._interface.annotations import Annotations, active_annotations
from unified._interface.stack import Stack, active_stack, close_block, open_block
from unified._interface.switching import Setting
from unified._interface.wrapper import WrapperContext


class Underlay(WrapperContext):
    """A wrapper that goes under all others, so that it sees the backend's own handles."""

    is_trusted: ClassVar[bool] = True


class Block(Setting):
    """A setting for a `with` block or a decorated function. It can be used again."""

    _annotations: Annotations = ()

    def __enter__(self) -> Any:
        open_block(self, self._stack(active_stack()))
        active_annotations.set(active_annotations.get() + self._annotations)

    def __exit__(self, *exception: object) -> None:
        present = list(active_annotations.get())
        for own in self._annotations:  # after a generator, it need not be the last
            if own in present:
                del present[~present[::-1].index(own)]
        active_annotations.set(tuple(present))
        close_block(self)

    def _stack(self, outer: Stack) -> Stack:
        return outer
