"""The normal distribution and its kin."""

import math
from typing import Any

import unified as un
from unified._numpy.special import cosm1
from unified._scipy.special.bessel import i0e
from unified._scipy.special.error_functions import ndtri, ndtri_exp
from unified._scipy.stats.distribution import Continuous
from unified._scipy.stats.formulas import LOG_TWO, LOG_TWO_PI, log_complement, normal_logpdf
from unified._scipy.stats.tails import Quantile, Tail
from unified._tensor.tensor import Tensor

_ENTROPY = (1 + LOG_TWO_PI) / 2
_ROOT_TWO = math.sqrt(2)


class Normal(Continuous):
    """The normal distribution, with the mean `loc` and the standard deviation `scale`."""

    def _log_density(self, z: Tensor) -> Tensor:
        return normal_logpdf(z)

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        return tail.of_normal(z)

    def _quantile(self, at: Quantile) -> Tensor:
        return at.of_normal()

    def _mean(self) -> float:
        return 0.0

    def _var(self) -> float:
        return 1.0

    def _entropy(self) -> float:
        return _ENTROPY


class LogNormal(Continuous):
    """The distribution of exp(`s` z), for a standard normal z."""

    _shapes = ("s",)
    _ends = (0, math.inf)
    _is_open = True

    def _log_density(self, z: Tensor, s: Tensor) -> Tensor:
        log = un.log(z)
        return normal_logpdf(log / s) - log - un.log(s)

    def _tail(self, tail: Tail, z: Tensor, s: Tensor) -> Tensor:
        return tail.of_normal(un.log(z) / s)

    def _quantile(self, at: Quantile, s: Tensor) -> Tensor:
        return un.exp(s * at.of_normal())

    def _mean(self, s: Tensor) -> Tensor:
        return un.exp(s**2 / 2)

    def _var(self, s: Tensor) -> Tensor:
        return un.exp(s**2) * un.expm1(s**2)

    def _entropy(self, s: Tensor) -> Tensor:
        return _ENTROPY + un.log(s)


class HalfNormal(Continuous):
    """The distribution of the absolute value of a standard normal variable."""

    _ends = (0, math.inf)

    def _log_density(self, z: Tensor) -> Tensor:
        return LOG_TWO + normal_logpdf(z)

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        lower = un.log(un.special.erf(z / _ROOT_TWO))
        return tail.of_logs(lower, LOG_TWO + un.special.log_ndtr(-z))

    def _quantile(self, at: Quantile) -> Tensor:
        return -ndtri(at.q / 2) if at.upper else _ROOT_TWO * un.special.erfinv(at.q)

    def _mean(self) -> float:
        return math.sqrt(2 / math.pi)

    def _var(self) -> float:
        return 1 - 2 / math.pi

    def _entropy(self) -> float:
        return _ENTROPY - LOG_TWO


class TruncatedNormal(Continuous):
    """A standard normal variable, given that it is from `a` to `b`, which may be infinite."""

    _shapes = ("a", "b")

    def _support(self, *shapes: Any) -> tuple[Tensor, Tensor]:
        a, b = shapes
        return a, b

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        a, b = shapes
        return [a < b]

    def _log_density(self, z: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return normal_logpdf(z) - _log_mass(a, b)

    def _tail(self, tail: Tail, z: Tensor, a: Tensor, b: Tensor) -> Tensor:
        whole = _log_mass(a, b)
        return tail.of_logs(_log_mass(a, z) - whole, _log_mass(z, b) - whole)

    def _quantile(self, at: Quantile, a: Tensor, b: Tensor) -> Tensor:
        whole = _log_mass(a, b)
        below = un.logaddexp(un.special.log_ndtr(a), whole - at.other.of_exponential())
        above = un.logaddexp(un.special.log_ndtr(-b), whole - at.of_exponential())
        z = ndtri_exp(un.where(below < above, below, above))
        return un.where(below < above, z, -z)

    def _mean(self, a: Tensor, b: Tensor) -> Tensor:
        return un.exp(self._log_density(a, a, b)) - un.exp(self._log_density(b, a, b))

    def _var(self, a: Tensor, b: Tensor) -> Tensor:
        mean = self._mean(a, b)
        return 1 + self._at_ends(a, b, mean)

    def _entropy(self, a: Tensor, b: Tensor) -> Tensor:
        return _ENTROPY + _log_mass(a, b) + self._at_ends(a, b, 0.0) / 2

    def _at_ends(self, a: Tensor, b: Tensor, centre: Tensor | float) -> Tensor:
        """Return (z - centre) times the density, at `a` less at `b`."""
        low, high = (
            un.where(un.isinf(z), 0, (z - centre) * un.exp(self._log_density(z, a, b)))
            for z in (a, b)
        )
        return low - high


class SkewNormal(Continuous):
    """The distribution with the density 2 φ(z) Φ(`a` z)."""

    _shapes = ("a",)

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        return [un.isfinite(*shapes)]

    def _log_density(self, z: Tensor, a: Tensor) -> Tensor:
        return LOG_TWO + normal_logpdf(z) + un.special.log_ndtr(a * z)

    def _mean(self, a: Tensor) -> Tensor:
        return math.sqrt(2 / math.pi) * a / un.hypot(1, a)

    def _var(self, a: Tensor) -> Tensor:
        return 1 - self._mean(a) ** 2


class VonMises(Continuous):
    """The distribution of an angle with the concentration `kappa`. Its density is periodic."""

    _shapes = ("kappa",)

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        return [shapes[0] >= 0]

    def _log_density(self, z: Tensor, kappa: Tensor) -> Tensor:
        # i0e has a kink at 0, where the density has none.
        series = kappa**2 / 4 - kappa**4 / 64 - kappa
        log_i0e = un.where(kappa < 1e-3, series, un.log(i0e(kappa)))
        return kappa * cosm1(z) - LOG_TWO_PI - log_i0e


def _log_mass(a: Tensor, b: Tensor) -> Tensor:
    """Return the logarithm of the standard normal mass from `a` to `b`."""
    is_mirrored = a > -b
    low, high = un.where(is_mirrored, -b, a), un.where(is_mirrored, -a, b)
    central = un.log((un.special.erf(high / _ROOT_TWO) - un.special.erf(low / _ROOT_TWO)) / 2)
    below = un.special.log_ndtr(high)
    return un.where(high > -0.5, central, below + log_complement(un.special.log_ndtr(low) - below))


norm = Normal("norm")
lognorm = LogNormal("lognorm")
halfnorm = HalfNormal("halfnorm")
truncnorm = TruncatedNormal("truncnorm")
skewnorm = SkewNormal("skewnorm")
vonmises = VonMises("vonmises")
