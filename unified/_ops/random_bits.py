"""The generator, Threefry-2x32 with 20 rounds (Salmon et al., 2011), and arithmetic on its words.

All is in int64, which every backend has, and which wraps as an unsigned integer would.
"""

from math import prod

from unified._errors import DTypeError, ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import int32, int64, uint32
from unified._interface.promotion import INTEGERS
from unified._interface.shapes import Shape, as_shape
from unified._interface.spec import Shaped, describe
from unified._interface.traits import traits
from unified._ops.creation import arange
from unified._ops.manipulation import reshape, stack
from unified._primitives.elementwise import ternary_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast
from unified._tensor.tensor import Tensor, TensorLike

# Four rounds, each with its rotation, come between two additions of the key.
ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24)) * 2 + ((13, 15, 26, 6),)
PARITY = 0x1BD11BDA

_HALF = 0xFFFFFFFF
_SIGN = -(2**63)


def as_key(op: str, key: TensorLike) -> Tensor:
    """Return `key` as a tensor: two int64, of each of which the low 32 bits count.

    It may come as two integers of 32 bits, as JAX's keys do.
    """
    tensor = as_tensor(op, key)
    if tensor.dtype in (int32, uint32) and tensor.shape == (2,):
        tensor = cast(tensor, int64)
    _check_key(op, tensor)
    return tensor


def random_bits(key: TensorLike, shape: Shape) -> Tensor:
    """Return 64 bits for each element: its place in row-major order, encrypted with the key."""
    return apply(_random_bits, as_tensor("random_bits", key), shape=as_shape("random_bits", shape))


def top_bits(words: Tensor, count: int) -> Tensor:
    """Return the highest `count` bits of each word, as a number that is not negative."""
    return (words >> (64 - count)) & ((1 << count) - 1)


def halves(words: Tensor) -> Tensor:
    """Return the high and the low half of each word along a new last axis, as a key has them."""
    return stack([top_bits(words, 32), words & _HALF], -1)


def scale_bits(high: Tensor, low: Tensor, size: Tensor) -> Tensor:
    """Return `size` times a fraction of 128 bits, rounded down; all words are unsigned."""
    return apply(_scale_bits, high, low, size)


def _check_key(op: str, key: Shaped) -> None:
    if key.dtype != int64 or key.shape != (2,):
        is_several = key.dtype == int64 and key.shape[-1:] == (2,)
        remedy = "Take one of them, as in keys[0]" if is_several else "Make one with un.random.key"
        raise (ShapeError if key.dtype == int64 else DTypeError)(
            f"{op}: expected a key, int64 of the shape (2,); got {describe(key)}. {remedy}."
        )


@traits(arity=1, fits_any_size=True)
def _bits_rule(op: Definition, key: Shaped, *, shape: Shape) -> Result:
    _check_key(op.name, key)
    return shape, int64


@composition(_bits_rule, INTEGERS, shape=tuple[int, ...])
def _random_bits(key: Tensor, *, shape: Shape) -> Tensor:
    keys = key[0], key[1], key[0] ^ key[1] ^ PARITY
    place = arange(prod(shape), dtype=int64)
    # What overflows the low half of `a` does no harm: it never moves down.
    a, b = (place >> 32) + keys[0], (place + keys[1]) & _HALF
    for count, rotations in enumerate(ROTATIONS, 1):
        for rotation in rotations:
            a = a + b
            b = (((b << rotation) | (b >> (32 - rotation))) ^ a) & _HALF
        a, b = a + keys[count % 3], (b + (keys[(count + 1) % 3] + count)) & _HALF
    return reshape((a << 32) | b, shape)


@composition(ternary_rule, INTEGERS)
def _scale_bits(high: Tensor, low: Tensor, size: Tensor) -> Tensor:
    middle = high * size
    carries = ((middle + _high_product(low, size)) ^ _SIGN) < (middle ^ _SIGN)
    return _high_product(high, size) + carries


def _high_product(x: Tensor, y: Tensor) -> Tensor:
    """Return the upper 64 bits of an unsigned product, by long multiplication of halves."""
    x1, x0, y1, y0 = top_bits(x, 32), x & _HALF, top_bits(y, 32), y & _HALF
    first = x1 * y0 + top_bits(x0 * y0, 32)
    second = x0 * y1 + (first & _HALF)
    return x1 * y1 + top_bits(first, 32) + top_bits(second, 32)
