"""Reading the arguments of a distribution's methods."""

from collections.abc import Mapping, Sequence
from typing import Any

import unified as un
from unified._errors import ArgumentError, DTypeError, ShapeError
from unified._interface.dtypes import DType
from unified._interface.floats import widest_real, within_default
from unified._support.source import at
from unified._tensor.dispatch import operand
from unified._tensor.tensor import Tensor, TensorLike


def bind(
    op: str,
    shapes: Sequence[str],
    defaults: Mapping[str, float],
    args: Sequence[Any],
    kwds: Mapping[str, Any],
) -> list[Any]:
    """Return the shape parameters, and then those with defaults, however they were passed."""
    names = [*shapes, *defaults]
    given = {**defaults, **dict(zip(names, args, strict=False)), **kwds}
    if len(args) > len(names) or given.keys() != set(names) or kwds.keys() & names[: len(args)]:
        expected = ", ".join([*shapes, *(f"{name}={value}" for name, value in defaults.items())])
        raise ArgumentError(
            f"{op}: expected the parameters ({expected}); got {len(args)} by position and "
            f"{', '.join(kwds) or 'none'} by keyword.{at()}"
        )
    return [given[name] for name in names]


def reals(op: str, *values: TensorLike) -> tuple[list[Tensor], DType]:
    """Return the values in the widest float, in which SciPy works too, and the result's dtype."""
    operands = [operand(op, value) for value in values]
    dtypes = [x.dtype for x in operands if isinstance(x, Tensor)]
    if un.result_type(0.0, *operands, un.float32).kind == "c":
        raise DTypeError(f"{op}: expected real numbers; got complex ones. Take un.real.{at()}")
    wide = widest_real()
    return [un.asarray(x, wide) for x in operands], within_default(wide, *dtypes)


def common_shape(op: str, *shapes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the shape to which the arguments broadcast."""
    try:
        return un.broadcast_shapes(*shapes)
    except ShapeError:
        listed = ", ".join(map(str, shapes))
        raise ShapeError(
            f"{op}: expected arguments that broadcast together; got the shapes {listed}.{at()}"
        ) from None
