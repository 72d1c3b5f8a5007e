"""Distribution functions and their inverses, from those of a few standard variables.

Neither side is ever computed as one minus the other, which would lose its tail.
"""

import math
from typing import NamedTuple

import unified as un
from unified._scipy.special import incomplete
from unified._scipy.special.error_functions import ndtri
from unified._scipy.stats.formulas import LOG_TWO, log_complement
from unified._tensor.tensor import Tensor


class Tail(NamedTuple):
    """Which of cdf, sf, logcdf and logsf is wanted."""

    upper: bool
    log: bool

    @property
    def other(self) -> "Tail":
        """The same for the other side, as a decreasing change of variable needs."""
        return Tail(not self.upper, self.log)

    def of_normal(self, z: Tensor) -> Tensor:
        return (un.special.log_ndtr if self.log else un.special.ndtr)(-z if self.upper else z)

    def of_gamma(self, a: Tensor, x: Tensor) -> Tensor:
        if self.log:
            return incomplete.log_gammainc(a, x, upper=self.upper)
        return (incomplete.gammaincc if self.upper else incomplete.gammainc)(a, x)

    def of_beta(self, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
        if self.log:
            return incomplete.log_betainc(a, b, x, upper=self.upper)
        return (incomplete.betaincc if self.upper else incomplete.betainc)(a, b, x)

    def of_beta_odds(self, a: Tensor, b: Tensor, odds: Tensor) -> Tensor:
        """For a beta variable at odds / (1 + odds), which may round to 1."""
        below = self.of_beta(a, b, odds / (1 + odds))
        return un.where(odds < 1, below, self.other.of_beta(b, a, 1 / (1 + odds)))

    def of_exponential(self, x: Tensor, log_x: Tensor | None = None) -> Tensor:
        """For an exponential variable at `x`, whose logarithm helps if `x` may underflow."""
        if self.upper:
            return -x if self.log else un.exp(-x)
        if not self.log:
            return -un.expm1(-x)
        if log_x is None:
            return log_complement(-x)
        return un.where(x < 0.01, log_x - x / 2 + x**2 / 24 - x**4 / 2880, log_complement(-x))

    def of_logs(self, lower: Tensor, upper: Tensor) -> Tensor:
        """Given the logarithms of both sides, of which only the smaller has all its digits."""
        own, other = (upper, lower) if self.upper else (lower, upper)
        if self.log:
            return un.where(own < -LOG_TWO, own, un.log1p(-un.exp(other)))
        return un.where(own < -LOG_TWO, un.exp(own), -un.expm1(other))

    def of_symmetric(self, z: Tensor, log_beyond: Tensor) -> Tensor:
        """For a symmetric variable, given the logarithm of its mass above `magnitude(z)`."""
        is_own = (z >= 0) if self.upper else (z < 0)
        if self.log:
            return un.where(is_own, log_beyond, un.log1p(-un.exp(log_beyond)))
        return un.where(is_own, un.exp(log_beyond), -un.expm1(log_beyond))


class Quantile(NamedTuple):
    """The point with the mass `q` below it (ppf), or if `upper`, above it (isf)."""

    q: Tensor
    upper: bool

    @property
    def other(self) -> "Quantile":
        return Quantile(self.q, not self.upper)

    def of_normal(self) -> Tensor:
        z = ndtri(self.q)
        return -z if self.upper else z

    def of_gamma(self, a: Tensor) -> Tensor:
        return (incomplete.gammainccinv if self.upper else incomplete.gammaincinv)(a, self.q)

    def of_beta(self, a: Tensor, b: Tensor) -> Tensor:
        return (incomplete.betainccinv if self.upper else incomplete.betaincinv)(a, b, self.q)

    def of_beta_odds(self, a: Tensor, b: Tensor) -> Tensor:
        rest = self.other.of_beta(b, a)  # SciPy gives the least normal float for any below it
        is_lost = rest <= float(un.finfo(rest.dtype).smallest_normal)
        return un.where(is_lost, math.inf, self.of_beta(a, b) / rest)

    def of_exponential(self) -> Tensor:
        return -un.log(self.q) if self.upper else -un.log1p(-self.q)

    @property
    def beyond(self) -> Tensor:
        """The smaller of the masses on the two sides."""
        return un.where(self.q < 0.5, self.q, 1 - self.q)

    def of_symmetric(self, size: Tensor) -> Tensor:
        """For a symmetric variable, given the point that has the mass `beyond` above it."""
        return un.where((self.q < 0.5) == self.upper, size, -size)


def magnitude(z: Tensor) -> Tensor:
    """Return abs(z), with the slope 1 at 0: a distribution function has no kink there."""
    return un.where(z < 0, -z, z)
