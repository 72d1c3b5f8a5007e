"""Distributions of an elementary function of an exponential variable."""

import math
from typing import Any

import numpy as np

import unified as un
from unified._numpy.special import exprel
from unified._scipy.stats.distribution import Continuous
from unified._scipy.stats.formulas import LOG_TWO, log1p_ratio
from unified._scipy.stats.tails import Quantile, Tail
from unified._tensor.tensor import Tensor


class Exponential(Continuous):
    """The exponential distribution, with the rate 1 / `scale`."""

    _ends = (0, math.inf)

    def _log_density(self, z: Tensor) -> Tensor:
        return -z

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        return tail.of_exponential(z)

    def _quantile(self, at: Quantile) -> Tensor:
        return at.of_exponential()

    def _mean(self) -> float:
        return 1.0

    _var = _entropy = _mean


class Weibull(Continuous):
    """The Weibull distribution, with the mass exp(-z**`c`) above z."""

    _shapes = ("c",)
    _ends = (0, math.inf)

    def _log_density(self, z: Tensor, c: Tensor) -> Tensor:
        return un.log(c) + un.special.xlogy(c - 1, z) - z**c

    def _tail(self, tail: Tail, z: Tensor, c: Tensor) -> Tensor:
        return tail.of_exponential(z**c, c * un.log(z))

    def _quantile(self, at: Quantile, c: Tensor) -> Tensor:
        return at.of_exponential() ** (1 / c)

    def _mean(self, c: Tensor) -> Tensor:
        return un.exp(un.special.gammaln(1 + 1 / c))

    def _var(self, c: Tensor) -> Tensor:
        return self._mean(c / 2) - self._mean(c) ** 2

    def _entropy(self, c: Tensor) -> Tensor:
        return np.euler_gamma * (1 - 1 / c) - un.log(c) + 1


class Rayleigh(Continuous):
    """The distribution of the length of a standard normal vector in the plane."""

    _ends = (0, math.inf)
    _is_open = True

    def _log_density(self, z: Tensor) -> Tensor:
        return un.log(z) - z**2 / 2

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        return tail.of_exponential(z**2 / 2, 2 * un.log(z) - LOG_TWO)

    def _quantile(self, at: Quantile) -> Tensor:
        return un.sqrt(2 * at.of_exponential())

    def _mean(self) -> float:
        return math.sqrt(math.pi / 2)

    def _var(self) -> float:
        return 2 - math.pi / 2

    def _entropy(self) -> float:
        return 1 + (np.euler_gamma - LOG_TWO) / 2


class Pareto(Continuous):
    """The Pareto distribution, with the mass z**-`b` above z, from 1 on."""

    _shapes = ("b",)
    _ends = (1, math.inf)

    def _log_density(self, z: Tensor, b: Tensor) -> Tensor:
        return un.log(b) - (b + 1) * un.log(z)

    def _tail(self, tail: Tail, z: Tensor, b: Tensor) -> Tensor:
        return tail.of_exponential(b * un.log(z))

    def _quantile(self, at: Quantile, b: Tensor) -> Tensor:
        return un.exp(at.of_exponential() / b)

    def _mean(self, b: Tensor) -> Tensor:
        return un.where(b > 1, b / (b - 1), math.inf)

    def _var(self, b: Tensor) -> Tensor:
        return un.where(b > 2, b / (b - 2) / (b - 1) ** 2, math.inf)

    def _entropy(self, b: Tensor) -> Tensor:
        return 1 + 1 / b - un.log(b)


class Gumbel(Continuous):
    """The Gumbel distribution of maxima, with the mass exp(-exp(-z)) below z."""

    def _log_density(self, z: Tensor) -> Tensor:
        return -z - un.exp(-z)

    def _tail(self, tail: Tail, z: Tensor) -> Tensor:
        return tail.other.of_exponential(un.exp(-z), -z)

    def _quantile(self, at: Quantile) -> Tensor:
        return -un.log(at.other.of_exponential())

    def _mean(self) -> float:
        return np.euler_gamma

    def _var(self) -> float:
        return math.pi**2 / 6

    def _entropy(self) -> float:
        return np.euler_gamma + 1


class ExtremeValue(Continuous):
    """The generalised extreme value distribution: smooth in `c` at 0, where it is Gumbel's."""

    _shapes = ("c",)

    def _support(self, *shapes: Any) -> tuple[Tensor, Tensor]:
        (c,) = shapes
        return un.where(c < 0, 1 / c, -math.inf), un.where(c > 0, 1 / c, math.inf)

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        return [un.isfinite(*shapes)]

    def _log_density(self, z: Tensor, c: Tensor) -> Tensor:
        log = -z * log1p_ratio(-c * z)
        at_end = un.where(c == 1, un.zeros_like(c), -math.inf)
        return un.where(c * z >= 1, at_end, (1 - c) * log - un.exp(log))

    def _tail(self, tail: Tail, z: Tensor, c: Tensor) -> Tensor:
        log = -z * log1p_ratio(-c * z)
        return tail.other.of_exponential(un.exp(log), log)

    def _quantile(self, at: Quantile, c: Tensor) -> Tensor:
        log = un.log(at.other.of_exponential())
        return -log * exprel(c * log)

    def _entropy(self, c: Tensor) -> Tensor:
        return np.euler_gamma * (1 - c) + 1


expon = Exponential("expon")
weibull_min = Weibull("weibull_min")
rayleigh = Rayleigh("rayleigh")
pareto = Pareto("pareto")
gumbel_r = Gumbel("gumbel_r")
genextreme = ExtremeValue("genextreme")
