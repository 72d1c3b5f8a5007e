"""What the `with` blocks of this package share."""

from __future__ import annotations

from functools import reduce
from typing import Any, ClassVar, TypeVar

from unified._interface.annotations import Annotations, active_annotations
from unified._interface.stack import Stack, active_stack, close_block, open_block
from unified._interface.switching import Setting
from unified._interface.wrapper import WrapperContext

Choice = TypeVar("Choice")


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
        active_annotations.set(reduce(without_last, self._annotations, active_annotations.get()))
        close_block(self)

    def _stack(self, outer: Stack) -> Stack:
        return outer


def without_last(choices: tuple[Choice, ...], own: Choice) -> tuple[Choice, ...]:
    """Remove the choice of a block that ends. After a generator, it need not be the last of all."""
    if own not in choices:
        return choices
    index = len(choices) - 1 - choices[::-1].index(own)
    return choices[:index] + choices[index + 1 :]
