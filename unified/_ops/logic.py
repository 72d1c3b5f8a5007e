"""Logic on truth values, and on the bits of integers."""

from unified._interface.promotion import BOOLS
from unified._ops.comparison import truth
from unified._primitives import elementwise as primitive
from unified._primitives.elementwise import comparison_rule
from unified._tensor.composition import composition
from unified._tensor.dispatch import apply
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


def bitwise_and(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 & x2`, for bools and integers."""
    return apply(primitive.BITWISE_AND, x1, x2)


def bitwise_or(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 | x2`, for bools and integers."""
    return apply(primitive.BITWISE_OR, x1, x2)


def bitwise_xor(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 ^ x2`, for bools and integers."""
    return apply(primitive.BITWISE_XOR, x1, x2)


def bitwise_invert(x: TensorLike, /) -> Tensor:
    """Return `~x`, for bools and integers."""
    return apply(primitive.BITWISE_INVERT, x)


def bitwise_left_shift(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 << x2`; a negative count, or one of the dtype's width or more, gives 0."""
    return apply(primitive.BITWISE_LEFT_SHIFT, x1, x2)


def bitwise_right_shift(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 >> x2`, which keeps the sign; a count out of range gives 0 or -1."""
    return apply(primitive.BITWISE_RIGHT_SHIFT, x1, x2)


@planned
def logical_and(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return where both are true; any number but 0 is."""
    return apply(_logical_and, truth("logical_and", x1), truth("logical_and", x2))


@planned
def logical_or(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return where either is true; any number but 0 is."""
    return apply(_logical_or, truth("logical_or", x1), truth("logical_or", x2))


@planned
def logical_xor(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return where just one is true; any number but 0 is."""
    return apply(_logical_xor, truth("logical_xor", x1), truth("logical_xor", x2))


@planned
def logical_not(x: TensorLike, /) -> Tensor:
    """Return where `x` is False or 0."""
    return ~truth("logical_not", x)


@composition(comparison_rule, BOOLS)
def _logical_and(x: Tensor, y: Tensor) -> Tensor:
    return x & y


@composition(comparison_rule, BOOLS)
def _logical_or(x: Tensor, y: Tensor) -> Tensor:
    return x | y


@composition(comparison_rule, BOOLS)
def _logical_xor(x: Tensor, y: Tensor) -> Tensor:
    return x ^ y
