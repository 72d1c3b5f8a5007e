"""Primitives that rearrange elements."""

from math import prod

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.promotion import ANY_DTYPE
from unified._interface.shapes import Axes, Shape, broadcasts_to
from unified._interface.spec import Shaped
from unified._interface.traits import Linear, Traits, along_axes, traits
from unified._primitives.primitive import Primitive, common_dtype
from unified._primitives.reductions import check_axes

COPYING = Traits(only_copies=True, linear=Linear.TOGETHER)
VIEWING = COPYING | Traits(may_be_view=True)


@traits(arity=1, fits_any_size=True)
def _reshape_rule(op: Definition, x: Shaped, *, shape: Shape) -> Result:
    if prod(shape) != prod(x.shape):
        raise ShapeError(
            f"reshape: the shape {x.shape} has {prod(x.shape)} elements, and {shape} has "
            f"{prod(shape)}. Write -1 for one size to have it worked out."
        )
    return shape, x.dtype


@traits(arity=1, fits_any_size=True)
def _permute_dims_rule(op: Definition, x: Shaped, *, axes: Axes) -> Result:
    if sorted(axes) != list(range(len(x.shape))):
        raise ShapeError(
            f"permute_dims: expected each axis of the shape {x.shape} once; got {axes}."
        )
    return tuple([x.shape[axis] for axis in axes]), x.dtype


@traits(arity=1, fits_any_size=True)
def _broadcast_to_rule(op: Definition, x: Shaped, *, shape: Shape) -> Result:
    if not broadcasts_to(x.shape, shape):
        raise ShapeError(
            f"broadcast_to: the shape {x.shape} does not broadcast to {shape}. Counted from the "
            "right, each size must be 1 or the target's."
        )
    return shape, x.dtype


@along_axes()
def _flip_rule(op: Definition, x: Shaped, *, axis: Axes) -> Result:
    check_axes(op, x, axis)
    return x.shape, x.dtype


@along_axes(arity=None)
def _concat_rule(op: Definition, first: Shaped, *others: Shaped, axis: int) -> Result:
    check_axes(op, first, (axis,))
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for other in others:
        shape = other.shape
        if len(shape) != len(first.shape) or (shape[:axis], shape[axis + 1 :]) != (before, after):
            raise ShapeError(
                f"concat: shapes may differ only along axis {axis}; got {first.shape} and {shape}."
            )
    size = sum(x.shape[axis] for x in (first, *others))
    return (*before, size, *after), common_dtype(op, first, *others)


RESHAPE = Primitive("reshape", _reshape_rule, ANY_DTYPE, {"shape": tuple[int, ...]}, **VIEWING)
PERMUTE_DIMS = Primitive("permute_dims", _permute_dims_rule, ANY_DTYPE, {"axes": Axes}, **VIEWING)
BROADCAST_TO = Primitive(
    "broadcast_to", _broadcast_to_rule, ANY_DTYPE, {"shape": tuple[int, ...]}, **VIEWING
)
FLIP = Primitive("flip", _flip_rule, ANY_DTYPE, {"axis": Axes}, **VIEWING)
CONCAT = Primitive("concat", _concat_rule, ANY_DTYPE, {"axis": int}, **COPYING)
