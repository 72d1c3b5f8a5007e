"""Elementwise functions of floats."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._ops.transcendental import tanh_slope

from .._tolerances import Rounding
from .elementwise import elementwise, positive, unsettled
from .record import Example

FUNCTION = Rounding.FUNCTION


def _sech_squared(x: Array) -> Any:
    """Computed in the widest float, and rounded once."""
    slope = (1 / np.cosh(x.astype(np.longdouble))) ** 2
    return slope.astype(np.result_type(x.dtype, np.float16))


elementwise(un.exp, np.exp, FUNCTION, slopes=lambda x: [np.exp(x)])
elementwise(un.log, np.log, FUNCTION, smooth=positive, slopes=lambda x: unsettled(x < 0, 1 / x))
elementwise(
    un.log1p,
    np.log1p,
    FUNCTION,
    smooth=positive,
    slopes=lambda x: unsettled(x < -1, 1 / (1 + x)),
    always=[Example(np.linspace(-0.5, 0.5, 101))],
)
elementwise(
    un.sqrt, np.sqrt, Rounding.CORRECT, smooth=positive, slopes=lambda x: [0.5 / np.sqrt(x)]
)
elementwise(un.sin, np.sin, FUNCTION, slopes=lambda x: [np.cos(x)])
elementwise(un.cos, np.cos, FUNCTION, slopes=lambda x: [-np.sin(x)])
elementwise(un.tanh, np.tanh, FUNCTION, slopes=lambda x: [_sech_squared(x)])
elementwise(
    tanh_slope,
    _sech_squared,
    Rounding.FORMULA,
    slopes=lambda x: [-2 * np.tanh(x) * _sech_squared(x)],
)
