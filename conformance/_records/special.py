"""Special functions."""

from collections.abc import Callable
from math import factorial, pi, sqrt
from typing import Any

import numpy as np
from scipy import special

import unified as un
from unified._interface.dtypes import Array
from unified._ops.special import log_ndtr_slope, polygamma

from .._dtypes import ORDERED, widest
from .._tolerances import Rounding
from .elementwise import VECTOR, elementwise, positive, unsettled
from .record import Example, Record, Source

_ORDERS = (1, 2, 3)

# Where kernels change from one formula to another, and where plain formulas lose their digits.
_SWEEP = Example(np.outer([1, -1], np.geomspace(1e-9, 1e5, 200)))
_STEPS = Example(np.linspace(-39.95, 39.95, 400).reshape(2, 200))
_GAPS = np.geomspace(1e-15, 0.45, 100)
_FRACTIONS = Example(np.reshape([_GAPS, 0.5 - _GAPS, 0.5 + _GAPS, 1 - _GAPS], (2, 200)))


def _in_64_bits(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Round once, to the float or complex dtype of the arguments; integers give float64."""

    def rounded(*args: Any, **kwargs: Any) -> Any:
        common = np.result_type(*args)
        dtype = common if common.kind in "fc" else np.dtype(np.float64)
        return reference(*[widest(np.asarray(x, dtype)) for x in args], **kwargs).astype(dtype)

    return rounded


def _density(x: Array) -> Any:
    return np.exp(-x * x / 2) / sqrt(2 * pi)


def _log_ndtr_slope(x: Array) -> Any:
    below = np.where(x < -1e6, -x - 1 / x, sqrt(2 / pi) / special.erfcx(-x / sqrt(2)))
    return np.where(x < 0, below, _density(x) / special.ndtr(x))


def _log_ndtr_curvature(x: Array) -> list[Any]:
    slope = _log_ndtr_slope(x)
    far = -1 + x**-2.0 - 6 * x**-4.0
    near = np.where(slope == 0, 0, -slope * (x + slope))
    return unsettled((x >= -1e3) & (x < -10), np.where(x < -1e3, far, near))  # both fail between


def _polygamma_terms(x: Array, order: int) -> list[Any]:
    """Return terms that add up to it. Below 0, SciPy takes a step per unit and loses digits."""

    def at(y: Array) -> Any:
        return special.polygamma(order, np.where(x < 0, y, 1))

    if order:
        plain = (-1) ** (order + 1) * factorial(order) * special.zeta(order + 1, abs(x))
        plain = np.where(x == 0, plain * np.copysign(1, x) ** (order + 1), plain)
    else:
        plain = special.digamma(np.where(x < 0, 1, x))
    sign = (-1) ** order
    terms = [at(x - np.floor(x)), -sign * at(np.ceil(x) - x), sign * at(1 - x)]
    return [np.where(x < 0, *pair) for pair in zip(terms, [plain, 0, 0], strict=True)]


def _polygamma(x: Array, order: int) -> Any:
    return sum(_polygamma_terms(x, order))


def _cancellation(x: Array, *orders: int) -> Any:
    all_terms = [_polygamma_terms(x, order) for order in orders]
    return np.fmax.reduce([sum(map(abs, terms)) / abs(sum(terms)) for terms in all_terms])


def _polygamma_sample(source: Source) -> Example:
    return Example(source.array(source.shape()), order=source.choice(_ORDERS))


def _polygamma_slope(x: Array, order: int) -> Any:
    return unsettled(_cancellation(x, order) > 100, _polygamma(x, order))[0]


def _between_poles(x: Array) -> list[Array]:
    return [np.floor(x) + 0.3 + 0.4 * (x % 1)]


def _upper_tail(x: Array) -> Any:
    return np.clip(x, 0, 40) ** 2  # beyond, the tail is 0


def _xlogy_slopes(x: Array, y: Array) -> list[Any]:
    return [np.log(y), np.where((x == 0) | np.isinf(y), 0, x / y)]


def _function(ours: Callable[..., Any], slope: Callable[[Array], Any], **fields: Any) -> None:
    elementwise(
        ours,
        _in_64_bits(fields.pop("reference", None) or getattr(special, ours.__name__)),
        fields.pop("rounding", Rounding.FUNCTION),
        dtypes=ORDERED,
        slopes=lambda x: [slope(x)],
        always=[_SWEEP, _STEPS, _FRACTIONS],
        **fields,
    )


# These are formulas in every library: SciPy's erfc is itself 3 epsilons from the truth.
_function(un.special.erf, lambda x: 2 / sqrt(pi) * np.exp(-x * x))
_function(un.special.erfc, lambda x: -2 / sqrt(pi) * np.exp(-x * x), rounding=Rounding.FORMULA)
_function(
    un.special.erfinv,
    lambda y: sqrt(pi) / 2 * np.exp(special.erfinv(y) ** 2),
    rounding=Rounding.FORMULA,
    smooth=lambda y: [y * 0.35],
    keeps_zero_signs=False,  # SciPy loses the sign of -0.0
)
_function(un.special.ndtr, _density, rounding=Rounding.FORMULA, condition=lambda x: _upper_tail(-x))
_function(
    un.special.log_ndtr,
    _log_ndtr_slope,
    rounding=Rounding.FORMULA,
    condition=_upper_tail,
    keeps_zero_signs=False,
)
_function(
    log_ndtr_slope,
    lambda x: _log_ndtr_curvature(x)[0],
    reference=_log_ndtr_slope,
    rounding=Rounding.FORMULA,
    condition=_upper_tail,
)
_function(
    un.special.gammaln,
    lambda x: _polygamma_slope(x, 0),
    rounding=Rounding.FORMULA,
    smooth=_between_poles,
    # Near its zeros SciPy is accurate only beside 1, and below 0 beside the terms that cancel.
    condition=lambda x: (
        np.maximum(special.gammaln(1 - np.minimum(x, 0)), 1) / abs(special.gammaln(x))
    ),
    keeps_zero_signs=False,
)
_function(
    un.special.digamma,
    lambda x: _polygamma(x, 1),
    reference=lambda x: _polygamma(x, 0),
    rounding=Rounding.FORMULA,
    smooth=_between_poles,
    condition=lambda x: _cancellation(x, 0),
)
Record(
    "polygamma",
    polygamma,
    lambda x, order: _in_64_bits(_polygamma)(x, order=order),
    _polygamma_sample,
    Rounding.FORMULA,
    (un.float32, un.float64),
    invalid=[
        (Example(VECTOR, order=0), un.DomainError),
        (Example(VECTOR * 1j, order=1), un.DTypeError),
    ],
    always=[
        *[Example(*_STEPS.args, order=order) for order in _ORDERS],
        Example(np.geomspace(1e10, 1e300, 400).reshape(2, 200), order=1),
    ],
    smooth=_between_poles,
    gradient=lambda g, x, order: [g * _polygamma_slope(x, order + 1)],
    is_elementwise=True,
    keeps_zero_signs=False,
    condition=lambda x: _cancellation(x, *_ORDERS),
)
_function(un.special.expit, lambda x: special.expit(x) * special.expit(-x))
_function(
    un.special.logit,
    lambda p: unsettled((p < 0) | (p > 1), 1 / (p * (1 - p)))[0],
    smooth=lambda p: [0.5 + p * 0.17],
)
elementwise(
    un.special.xlogy,
    _in_64_bits(special.xlogy),
    Rounding.FUNCTION,
    arity=2,
    slopes=_xlogy_slopes,
    smooth=lambda x, y: [x, *positive(y)],
)
