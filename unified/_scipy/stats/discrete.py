"""Distributions of counts."""

import math
from typing import Any

import unified as un
from unified._numpy.special import betaln, entr, xlog1py
from unified._scipy.stats.distribution import Discrete
from unified._scipy.stats.formulas import is_count
from unified._scipy.stats.tails import Tail
from unified._tensor.tensor import Tensor
from unified.special import gammaln, xlogy


class Bernoulli(Discrete):
    """The distribution that gives 1 with the probability `p`, and otherwise 0."""

    _shapes = ("p",)
    _ends = (0, 1)

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        (p,) = shapes
        return [p >= 0, p <= 1]

    def _log_density(self, k: Tensor, p: Tensor) -> Tensor:
        return xlogy(k, p) + xlog1py(1 - k, -p)

    def _mass(self, k: Tensor, p: Tensor) -> Tensor:
        return p**k * (1 - p) ** (1 - k)

    def _tail(self, tail: Tail, k: Tensor, p: Tensor) -> Tensor:
        outcome = un.full_like(k, int(tail.upper))
        return self._log_density(outcome, p) if tail.log else self._mass(outcome, p)

    def _mean(self, p: Tensor) -> Tensor:
        return p

    def _var(self, p: Tensor) -> Tensor:
        return p * (1 - p)

    def _entropy(self, p: Tensor) -> Tensor:
        return entr(p) - xlog1py(1 - p, -p)


class Binomial(Discrete):
    """The number of successes in `n` trials, each with the probability `p`."""

    _shapes = ("n", "p")

    def _support(self, *shapes: Any) -> tuple[float, Tensor]:
        return 0, shapes[0]

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        n, p = shapes
        return [is_count(n), p >= 0, p <= 1]

    def _log_density(self, k: Tensor, n: Tensor, p: Tensor) -> Tensor:
        return _log_ways(k, n - k) + xlogy(k, p) + xlog1py(n - k, -p)

    def _mass(self, k: Tensor, n: Tensor, p: Tensor) -> Tensor:
        return _trials(_log_ways(k, n - k), k, n - k, p)

    def _tail(self, tail: Tail, k: Tensor, n: Tensor, p: Tensor) -> Tensor:
        return tail.other.of_beta(k + 1, n - k, p)

    def _mean(self, n: Tensor, p: Tensor) -> Tensor:
        return n * p

    def _var(self, n: Tensor, p: Tensor) -> Tensor:
        return n * p * (1 - p)


class Poisson(Discrete):
    """The Poisson distribution with the mean `mu`."""

    _shapes = ("mu",)

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        return [shapes[0] >= 0]

    def _log_density(self, k: Tensor, mu: Tensor) -> Tensor:
        return xlogy(k, mu) - gammaln(k + 1) - mu

    def _mass(self, k: Tensor, mu: Tensor) -> Tensor:
        at_zero = mu**k * un.exp(-gammaln(k + 1) - mu)
        return un.where(mu == 0, at_zero, un.exp(self._log_density(k, mu)))

    def _tail(self, tail: Tail, k: Tensor, mu: Tensor) -> Tensor:
        return tail.other.of_gamma(k + 1, mu)

    def _mean(self, mu: Tensor) -> Tensor:
        return mu

    _var = _mean


class NegativeBinomial(Discrete):
    """The number of failures before `n` successes of the probability `p`; `n` is any real."""

    _shapes = ("n", "p")

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        n, p = shapes
        return [n > 0, p > 0, p <= 1]

    def _log_density(self, k: Tensor, n: Tensor, p: Tensor) -> Tensor:
        return self._log_orders(k, n) + n * un.log(p) + xlog1py(k, -p)

    def _mass(self, k: Tensor, n: Tensor, p: Tensor) -> Tensor:
        return _trials(self._log_orders(k, n), n, k, p)

    def _log_orders(self, k: Tensor, n: Tensor) -> Tensor:
        return un.where(k == 0, 0, -un.log(n + k) - betaln(n, k + 1))

    def _tail(self, tail: Tail, k: Tensor, n: Tensor, p: Tensor) -> Tensor:
        return tail.of_beta(n, k + 1, p)

    def _mean(self, n: Tensor, p: Tensor) -> Tensor:
        return n * (1 - p) / p

    def _var(self, n: Tensor, p: Tensor) -> Tensor:
        return n * (1 - p) / p**2


class Geometric(Discrete):
    """The number of trials up to the first success, of the probability `p`."""

    _shapes = ("p",)
    _ends = (1, math.inf)

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        (p,) = shapes
        return [p > 0, p <= 1]

    def _log_density(self, k: Tensor, p: Tensor) -> Tensor:
        return un.log(p) + xlog1py(k - 1, -p)

    def _mass(self, k: Tensor, p: Tensor) -> Tensor:
        return _trials(un.zeros_like(p), un.ones_like(p), k - 1, p)

    def _tail(self, tail: Tail, k: Tensor, p: Tensor) -> Tensor:
        above = (1 - p) ** k  # it has the slope at p = 1, which its logarithm loses
        if tail.upper:
            certain = un.log(above) if tail.log else above
        else:
            certain = un.log1p(-above) if tail.log else 1 - above
        return un.where(p == 1, certain, tail.of_exponential(-k * un.log1p(-p)))

    def _mean(self, p: Tensor) -> Tensor:
        return 1 / p

    def _var(self, p: Tensor) -> Tensor:
        return (1 - p) / p**2

    def _entropy(self, p: Tensor) -> Tensor:
        return bernoulli._entropy(p) / p


class BetaBinomial(Discrete):
    """The number of successes in `n` trials that share a probability drawn from beta(`a`, `b`)."""

    _shapes = ("n", "a", "b")

    def _support(self, *shapes: Any) -> tuple[float, Tensor]:
        return 0, shapes[0]

    def _conditions(self, *shapes: Any) -> list[Tensor]:
        n, a, b = shapes
        return [is_count(n), a > 0, b > 0]

    def _log_density(self, k: Tensor, n: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return _log_ways(k, n - k) + betaln(k + a, n - k + b) - betaln(a, b)

    def _mass(self, k: Tensor, n: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return un.exp(self._log_density(k, n, a, b))

    def _mean(self, n: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return n * a / (a + b)

    def _var(self, n: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return n * a * b * (a + b + n) / (a + b) ** 2 / (a + b + 1)


def _log_ways(successes: Tensor, failures: Tensor) -> Tensor:
    """Return the logarithm of a binomial coefficient, which is exactly 0 at the ends."""
    log = -un.log1p(successes + failures) - betaln(successes + 1, failures + 1)
    return log - un.where((successes == 0) | (failures == 0), un.stop_gradient(log), 0)


def _trials(log_ways: Tensor, successes: Tensor, failures: Tensor, p: Tensor) -> Tensor:
    """Return the probability of some outcomes. As powers, it has a slope where `p` is 0 or 1."""
    powers = un.multiply_no_nan(p**successes * (1 - p) ** failures, un.exp(log_ways))
    log = log_ways + xlogy(successes, p) + xlog1py(failures, -p)
    return un.where((p == 0) | (p == 1), powers, un.exp(log))


bernoulli = Bernoulli("bernoulli")
binom = Binomial("binom")
poisson = Poisson("poisson")
nbinom = NegativeBinomial("nbinom")
geom = Geometric("geom")
betabinom = BetaBinomial("betabinom")
