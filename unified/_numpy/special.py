"""The ufuncs of `scipy.special`. They get tensors that are promoted already."""

import math
from collections.abc import Callable

import unified as un
from unified._interface.floats import widest_real
from unified._numpy.polynomials import horner
from unified._numpy.table import SCIPY_UFUNCS, Lacking, implements_scipy
from unified._tensor.tensor import Tensor

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_EXPREL_SERIES = [1 / math.factorial(k + 1) for k in reversed(range(22))]

SCIPY_UFUNCS.update(
    {name: getattr(un.special, name) for name in un.special.__all__ if name != "digamma"},
    expm1=un.expm1,
    log1p=un.log1p,
)


@implements_scipy
def exp10(x: Tensor) -> Tensor:
    return un.pow(10, x)


@implements_scipy
def cosm1(x: Tensor) -> Tensor:
    return -2 * un.sin(x / 2) ** 2


@implements_scipy
def exprel(x: Tensor) -> Tensor:
    is_small = un.abs(x) < 1  # there the quotient's derivatives cancel, and the series' do not
    series = horner(_EXPREL_SERIES, un.where(is_small, x, 0))
    return un.where(is_small, series, un.where(x == math.inf, x, un.expm1(x) / x))


@implements_scipy
def log_expit(x: Tensor) -> Tensor:
    return -un.nn.softplus(-x)


@implements_scipy
def xlog1py(x: Tensor, y: Tensor) -> Tensor:
    log = un.log1p(y)
    return un.where((x == 0) & ~un.isnan(y), un.multiply_no_nan(x, log), x * log)


@implements_scipy
def entr(x: Tensor) -> Tensor:
    return un.where(x < 0, -math.inf, -un.special.xlogy(x, x))


@implements_scipy
def rel_entr(x: Tensor, y: Tensor) -> Tensor:
    is_near = (x < 2 * y) & (y < 2 * x)
    inside = x * un.where(is_near, un.log1p((x - y) / y), un.log(x) - un.log(y))
    outside = un.where((x == 0) & (y >= 0), un.zeros_like(inside), math.inf)
    return un.where(((x > 0) & (y > 0)) | un.isnan(x) | un.isnan(y), inside, outside)


@implements_scipy
def kl_div(x: Tensor, y: Tensor) -> Tensor:
    return rel_entr(x, y) + un.where((x < 0) | (y < 0), 0, y - x)


@implements_scipy
def huber(delta: Tensor, r: Tensor) -> Tensor:
    loss = un.where(un.abs(r) <= delta, r**2 / 2, delta * (un.abs(r) - delta / 2))
    return un.where(delta < 0, math.inf, loss)


@implements_scipy
def boxcox(x: Tensor, power: Tensor) -> Tensor:
    return _box_cox(un.log(x), power)


@implements_scipy
def boxcox1p(x: Tensor, power: Tensor) -> Tensor:
    return _box_cox(un.log1p(x), power)


@implements_scipy
def gammasgn(x: Tensor) -> Tensor:
    is_negative = un.where(x < 0, un.floor(x) % 2 == 1, un.signbit(x))
    sign = un.where(is_negative, -1, un.ones_like(x))
    return un.where(un.isnan(x) | ((x < 0) & (x == un.floor(x))), math.nan, sign)


@implements_scipy
def gamma(x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        raise Lacking("a complex argument")
    wide = un.astype(x, widest_real())  # exp multiplies the error of the logarithm
    value = gammasgn(wide) * un.exp(un.special.gammaln(wide))
    error = un.stop_gradient(un.round(value) - value)
    return value + un.where((x == un.floor(x)) & un.isfinite(error), error, 0)  # for factorials


@implements_scipy
def rgamma(x: Tensor) -> Tensor:
    # By reflection, it is smooth also at the poles of gamma.
    whole = un.round(x)
    sine = un.where(un.isinf(x), 0, un.sin(math.pi * (x - whole)) * (1 - 2 * (whole % 2)))
    return un.where(x < 0.5, un.multiply_no_nan(sine / math.pi, gamma(1 - x)), 1 / gamma(x))


@implements_scipy
def betaln(a: Tensor, b: Tensor) -> Tensor:
    a, b, _ = _off_poles(un.astype(a, widest_real()), un.astype(b, widest_real()))
    large, small, log_gamma = un.where(a < b, b, a), un.where(a < b, a, b), un.special.gammaln
    direct = log_gamma(large) - log_gamma(large + small)
    # Those two cancel if one argument is far greater, and Stirling's series takes their place.
    c = small * (1 - small)
    series = horner([-(c**2) / 12, c * (1 - 2 * small) / 12, c / 2, 0], 1 / large)
    is_far = large > 1e4 * un.maximum(un.abs(small), 1)
    own = log_gamma(small)
    rest = un.where(is_far, series - small * un.log(large), direct)
    return un.where((small <= 0) & un.isinf(own), own, own + rest)


@implements_scipy
def beta(a: Tensor, b: Tensor) -> Tensor:
    a, b, sign = _off_poles(a, b)
    sign = sign * gammasgn(a) * gammasgn(b) * gammasgn(a + b)
    return un.where(un.isnan(sign), 1, sign) * un.exp(betaln(a, b))


@implements_scipy
def ndtri(p: Tensor) -> Tensor:
    quantile: Tensor = _ndtri(un.astype(p, widest_real()))
    return quantile


@implements_scipy
def erfcinv(y: Tensor) -> Tensor:
    return ndtri(y / 2) / -math.sqrt(2)


@un.custom_gradient
def _ndtri(p: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
    # erfinv(2p - 1) loses the tails. There, Newton's method refines an asymptotic guess.
    tail = un.minimum(p, 1 - p)
    log = un.log(tail)
    x = -un.sqrt(-2 * log - un.log(-2 * log) - 2 * _LOG_ROOT_TWO_PI)
    for _ in range(4):
        reached = un.special.log_ndtr(x)
        x = x - (reached - log) * un.exp(reached + x**2 / 2 + _LOG_ROOT_TWO_PI)
    central = math.sqrt(2) * un.special.erfinv(2 * p - 1)
    quantile = un.where((tail > 0) & (tail < 0.02), un.where(p < 0.5, x, -x), central)
    return quantile, lambda g: [
        un.multiply_no_nan(g, un.exp(_ndtri(p) ** 2 / 2 + _LOG_ROOT_TWO_PI))
    ]


def _off_poles(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where a pole of gamma(a + b) cancels another, return what gives the limit, and its sign."""
    low, high = un.minimum(a, b), un.maximum(a, b)
    cancels = (low % 1 == 0) & (high % 1 == 0) & (high > 0) & (low + high <= 0)
    sign = un.where(cancels, 1 - 2 * (high % 2), 1)
    return un.where(cancels, 1 - a - b, a), un.where(cancels, high, b), sign


def _box_cox(log: Tensor, power: Tensor) -> Tensor:
    exponent = un.multiply_no_nan(power, log)
    return un.where(un.abs(exponent) < 1, log * exprel(exponent), un.expm1(exponent) / power)
