"""Distributions that are symmetric about their middle, the normal one aside."""

import math

import unified as un
from unified._numpy.polynomials import horner
from unified._numpy.special import log_expit
from unified._scipy.stats.distribution import Continuous
from unified._scipy.stats.formulas import LOG_TWO, LOG_TWO_PI, log1p_square, normal_logpdf
from unified._scipy.stats.tails import Quantile, Tail, magnitude
from unified._tensor.tensor import Tensor

# Above this, Student's distribution is the normal one to the last digit, wherever that is not 0.
_NORMAL_DF = 1e30


class Uniform(Continuous):
    """The uniform distribution from `loc` to `loc` + `scale`."""

    _ends = (0, 1)

    def _log_density(self, z: Tensor) -> Tensor:
        return un.where(un.isnan(z), z, 0)

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        if tail.upper:
            return un.log1p(-z) if tail.log else 1 - z
        return un.log(z) if tail.log else z

    def _quantile(self, at: Quantile) -> Tensor:
        return 1 - at.q if at.upper else at.q

    def _mean(self) -> float:
        return 0.5

    def _var(self) -> float:
        return 1 / 12

    def _entropy(self) -> float:
        return 0.0


class Laplace(Continuous):
    """The distribution with the density exp(-abs(z)) / 2."""

    def _log_density(self, z: Tensor) -> Tensor:
        return -un.abs(z) - LOG_TWO

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        return tail.of_symmetric(z, -magnitude(z) - LOG_TWO)

    def _quantile(self, at: Quantile) -> Tensor:
        return at.of_symmetric(-un.log(2 * at.beyond))

    def _mean(self) -> float:
        return 0.0

    def _var(self) -> float:
        return 2.0

    def _entropy(self) -> float:
        return 1 + LOG_TWO


class Logistic(Continuous):
    """The distribution with the mass expit(z) below z."""

    def _log_density(self, z: Tensor) -> Tensor:
        return log_expit(z) + log_expit(-z)

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        z = -z if tail.upper else z
        return log_expit(z) if tail.log else un.special.expit(z)

    def _quantile(self, at: Quantile) -> Tensor:
        z = un.special.logit(at.q)
        return -z if at.upper else z

    def _mean(self) -> float:
        return 0.0

    def _var(self) -> float:
        return math.pi**2 / 3

    def _entropy(self) -> float:
        return 2.0


class Cauchy(Continuous):
    """The distribution with the density 1 / (π (1 + z**2))."""

    def _log_density(self, z: Tensor) -> Tensor:
        return -math.log(math.pi) - log1p_square(z)

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        size = magnitude(z)
        far = -un.log(size)  # the slope of the angle underflows long before that of its logarithm
        log_angle = un.where(size > 1e10, far, un.log(un.atan2(1, size)))
        return tail.of_symmetric(z, log_angle - math.log(math.pi))

    def _quantile(self, at: Quantile) -> Tensor:
        q = at.beyond
        central = un.tan(math.pi * (0.5 - q))
        return at.of_symmetric(un.where(q < 0.25, 1 / un.tan(math.pi * q), central))

    def _mean(self) -> float:
        return math.nan

    _var = _mean

    def _entropy(self) -> float:
        return math.log(4 * math.pi)


class Student(Continuous):
    """Student's t distribution with `df` degrees of freedom, which may be infinite."""

    _shapes = ("df",)

    def _log_density(self, z: Tensor, df: Tensor) -> Tensor:
        log = _log_peak(df) - (df + 1) / 2 * log1p_square(z / un.sqrt(df))
        return un.where(df > _NORMAL_DF, normal_logpdf(z), log)

    def _tail(self, tail: Tail, z: Tensor, df: Tensor) -> Tensor:
        size = magnitude(z)
        odds = size**2 / df
        log = Tail(upper=True, log=True).of_beta_odds(un.full_like(df, 0.5), df / 2, odds) - LOG_TWO
        # The square loses the slope at 0, and overflows far out.
        log = un.where(_is_central(size, df), un.log(0.5 - _central_mass(size, df)), log)
        log = un.where(odds > 1e20, self._log_density(size, df) + un.log(size / df), log)
        return un.where(df > _NORMAL_DF, tail.of_normal(z), tail.of_symmetric(z, log))

    def _quantile(self, at: Quantile, df: Tensor) -> Tensor:
        q = at.beyond
        size = un.sqrt(df * Quantile(2 * q, True).of_beta_odds(un.full_like(df, 0.5), df / 2))
        # The root loses the slope at 0. Each of Newton's steps doubles the orders that are right.
        near = un.stop_gradient(size)
        for _ in range(2):
            near = near - (_central_mass(near, df) - (0.5 - q)) / un.exp(
                self._log_density(near, df)
            )
        size = un.where(_is_central(size, df), near, size)
        # Far out, the beta variable underflows, and the mass is a power of the point.
        log_odds = 2 * (_log_peak(df) - un.log(df) / 2 - un.log(q)) / df
        size = un.where(log_odds > 50, un.sqrt(df) * un.exp(log_odds / 2), size)
        return un.where(df > _NORMAL_DF, at.of_normal(), at.of_symmetric(size))

    def _mean(self, df: Tensor) -> Tensor:
        return un.where(df > 1, un.zeros_like(df), math.inf)

    def _var(self, df: Tensor) -> Tensor:
        return un.where(df > 2, 1 + 2 / (df - 2), un.where(df > 1, math.inf, df * math.nan))

    def _entropy(self, df: Tensor) -> Tensor:
        gap = (df + 1) / 2 * (un.special.digamma((df + 1) / 2) - un.special.digamma(df / 2))
        series = (1 + 1 / df) * horner([-17 / 16, 0, 1 / 4, 0, -1 / 8, 0, 1 / 4, 1 / 2], 1 / df)
        return un.where(df > 100, series, gap) - _log_peak(df)


def _log_peak(df: Tensor) -> Tensor:
    """Return the logarithm of Student's density at 0."""
    half = df / 2
    direct = un.special.gammaln(half + 0.5) - un.special.gammaln(half) - un.log(half) / 2
    # Those cancel for many degrees of freedom, and Stirling's series takes their place.
    series = horner([-31 / 18432, 17 / 14336, -1 / 640, 1 / 192, -1 / 8], 1 / half**2) / half
    return un.where(half > 20, series, direct) - LOG_TWO_PI / 2


def _is_central(size: Tensor, df: Tensor) -> Tensor:
    return size**2 * (1 + 1 / df) < 1e-3


def _central_mass(size: Tensor, df: Tensor) -> Tensor:
    """Return Student's mass from 0 to a point that `_is_central`, by its Taylor series."""
    series, square = un.ones_like(size), size**2
    for k in range(5, 0, -1):
        series = 1 - series * square * (1 + (2 * k - 1) / df) * ((2 * k - 1) / (4 * k * k + 2 * k))
    return un.exp(_log_peak(df)) * size * series


uniform = Uniform("uniform")
laplace = Laplace("laplace")
logistic = Logistic("logistic")
cauchy = Cauchy("cauchy")
t = Student("t")
