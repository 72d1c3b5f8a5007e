"""Primitives that combine the elements along axes. Axes are sorted, and count from the front."""

from unified._errors import BoundsError, ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import int64
from unified._interface.promotion import NUMBERS, ORDERED
from unified._interface.shapes import Axes, broadcast, reduced
from unified._interface.spec import Shaped
from unified._interface.traits import Linear, along_axes, traits
from unified._primitives.primitive import Primitive, common_dtype

REDUCTION_ATTRS = {"axis": Axes, "keepdims": bool}


def check_axes(op: Definition, x: Shaped, axes: Axes) -> None:
    """Refuse axes that the namespace would have normalised."""
    if not all(0 <= axis < len(x.shape) for axis in axes):
        raise BoundsError(f"{op.name}: the axes {axes} are out of range for the shape {x.shape}.")


@along_axes()
def reduction_rule(op: Definition, x: Shaped, *, axis: Axes, keepdims: bool) -> Result:
    check_axes(op, x, axis)
    return reduced(x.shape, axis, keepdims), common_dtype(op, x)


@along_axes()
def _extremum_rule(op: Definition, x: Shaped, *, axis: Axes, keepdims: bool) -> Result:
    result = reduction_rule(op, x, axis=axis, keepdims=keepdims)
    for index in axis:
        if x.shape[index] == 0:
            raise ShapeError(
                f"{op.name}: there is no element to pick: axis {index} of the shape {x.shape} is "
                "empty."
            )
    return result


@along_axes()
def position_rule(op: Definition, x: Shaped, *, axis: int) -> Result:
    return _extremum_rule(op, x, axis=(axis,), keepdims=False)[0], int64


@along_axes()
def along_axis_rule(op: Definition, x: Shaped, *, axis: int) -> Result:
    check_axes(op, x, (axis,))
    return x.shape, common_dtype(op, x)


@along_axes()
def _order_rule(op: Definition, x: Shaped, *, axis: int) -> Result:
    return along_axis_rule(op, x, axis=axis)[0], int64


@traits(arity=2, fits_any_size=True)
def _matmul_rule(op: Definition, x: Shaped, y: Shaped) -> Result:
    a, b = x.shape, y.shape
    if len(a) < 2 or len(b) < 2:
        raise ShapeError(f"matmul: an operation takes two axes or more; got {a} @ {b}.")
    if a[-1] != b[-2]:
        raise inner_size_error(x, y)
    try:
        batch = broadcast(op.name, a[:-2], b[:-2])
    except ShapeError:
        raise ShapeError(
            f"matmul: the batch axes do not broadcast: {a} @ {b}. All but the last two sizes must "
            "be equal or 1."
        ) from None
    return (*batch, a[-2], b[-1]), common_dtype(op, x, y)


def inner_size_error(x: Shaped, y: Shaped) -> ShapeError:
    """Return the error for a matrix product whose operands do not meet."""
    return ShapeError(
        f"matmul: the inner sizes differ: {x.shape} @ {y.shape}. "
        "Did you mean to transpose an operand?"
    )


SUM = Primitive("sum", reduction_rule, NUMBERS, REDUCTION_ATTRS, linear=Linear.TOGETHER)
PROD = Primitive("prod", reduction_rule, NUMBERS, REDUCTION_ATTRS)
MAX = Primitive("max", _extremum_rule, ORDERED, REDUCTION_ATTRS)
MIN = Primitive("min", _extremum_rule, ORDERED, REDUCTION_ATTRS)
ARGMAX = Primitive("argmax", position_rule, ORDERED, {"axis": int})
ARGMIN = Primitive("argmin", position_rule, ORDERED, {"axis": int})
CUMULATIVE_SUM = Primitive(
    "cumulative_sum", along_axis_rule, NUMBERS, {"axis": int}, linear=Linear.TOGETHER
)
CUMULATIVE_PROD = Primitive("cumulative_prod", along_axis_rule, NUMBERS, {"axis": int})
# Ascending and stable, with NaN last, and -0.0 equal to 0.0.
ARGSORT = Primitive("argsort", _order_rule, ORDERED, {"axis": int})
MATMUL = Primitive("matmul", _matmul_rule, linear=Linear.EACH)
