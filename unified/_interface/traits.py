"""Traits: facts about an op that passes, transforms and backends rely on, such as linearity.

A shape rule declares the traits of all the ops that share it, and an op adds its own.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, TypedDict, TypeVar, Unpack

AnyRule = TypeVar("AnyRule", bound=Callable[..., Any])


class Linear(Enum):
    """The inputs in which an op is linear over the reals, while the others stay fixed."""

    TOGETHER = auto()  # all its float and complex inputs at once, as in a sum
    EACH = auto()  # any one input, as in a product
    FIRST = auto()  # the first input, as in a quotient


class Traits(TypedDict, total=False):
    """A declaration. Each key sets the attribute of `HasTraits` that has its name."""

    arity: int | None
    output_count: int | None
    linear: Linear
    only_copies: bool
    may_be_view: bool
    updates_first: bool
    is_elementwise: bool
    works_along_axes: bool
    takes_batch_axes: bool
    must_run: bool
    fits_any_size: bool
    needs_float64: bool


class HasTraits:
    """The traits of an op, with their defaults."""

    # The numbers of inputs and outputs, or None for a number that varies.
    arity: int | None = None
    output_count: int | None = 1
    linear: Linear | None = None
    # Each element of the result is one of an input, which attributes and indices choose.
    only_copies = False
    # The result of its NumPy kernel may share memory with the first input. No other kernel's may.
    may_be_view = False
    # It returns its first input with a part changed.
    updates_first = False
    # Its inputs broadcast, and it works on each element alone.
    is_elementwise = False
    # It works along the axes that its attribute `axis` names, and treats the others as batch axes.
    works_along_axes = False
    # Given one more leading axis on each input, it maps over that.
    takes_batch_axes = False
    # It may raise, so it runs even if nothing uses its result.
    must_run = False
    # If its shape rule passed with named sizes, it passes with any numbers for them that make all
    # sizes of the inputs and outputs positive.
    fits_any_size = False
    # A composition whose parts work in float64, whatever its inputs and its result are. For a
    # backend that lacks float64 it stays whole, and runs on the host. It has no gradient.
    needs_float64 = False

    def _declare(self, rule: Callable[..., Any], own: Traits) -> None:
        for key, value in {**getattr(rule, "traits", {}), **own}.items():
            setattr(self, key, value)


def traits(**declared: Unpack[Traits]) -> Callable[[AnyRule], AnyRule]:
    """Declare what is true of every op that has the decorated shape rule."""

    def declare(rule: AnyRule) -> AnyRule:
        vars(rule)["traits"] = declared
        return rule

    return declare


def elementwise(arity: int | None) -> Callable[[AnyRule], AnyRule]:
    """Declare a shape rule for ops that broadcast, and work on each element alone."""
    return traits(arity=arity, is_elementwise=True, fits_any_size=True)


def along_axes(arity: int | None = 1) -> Callable[[AnyRule], AnyRule]:
    """Declare a shape rule for ops that work along `axis`, which may have any positive length."""
    return traits(arity=arity, works_along_axes=True, fits_any_size=True)


def stacked(arity: int | None = 1, outputs: int = 1) -> Callable[[AnyRule], AnyRule]:
    """Declare a shape rule for ops that work on the last axes, and map over the leading ones."""
    return traits(arity=arity, output_count=outputs, takes_batch_axes=True, fits_any_size=True)
