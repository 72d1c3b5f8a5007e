"""The gamma and beta distributions, and those of simple functions of such variables."""

import math

import unified as un
from unified._numpy.polynomials import horner
from unified._numpy.special import betaln, xlog1py
from unified._scipy.stats.distribution import Continuous
from unified._scipy.stats.formulas import LOG_TWO, LOG_TWO_PI
from unified._scipy.stats.tails import Quantile, Tail
from unified._tensor.tensor import Tensor
from unified.special import digamma, gammaln, xlogy


class Gamma(Continuous):
    """The gamma distribution with the shape `a` and the rate 1 / `scale`."""

    _shapes = ("a",)
    _ends = (0, math.inf)

    def _log_density(self, z: Tensor, a: Tensor) -> Tensor:
        return xlogy(a - 1, z) - z - gammaln(a)

    def _tail(self, tail: Tail, z: Tensor, a: Tensor) -> Tensor:
        return tail.of_gamma(a, z)

    def _quantile(self, at: Quantile, a: Tensor) -> Tensor:
        return at.of_gamma(a)

    def _mean(self, a: Tensor) -> Tensor:
        return a

    _var = _mean

    def _entropy(self, a: Tensor) -> Tensor:
        direct = a + gammaln(a) + (1 - a) * digamma(a)  # which cancels for a large shape
        series = horner([1 / 210, 1 / 120, -1 / 90, -1 / 12, -1 / 3, 0], 1 / a)
        return un.where(a > 250, (1 + LOG_TWO_PI + un.log(a)) / 2 + series, direct)


class ChiSquared(Continuous):
    """The distribution of the sum of the squares of `df` standard normal variables."""

    _shapes = ("df",)
    _ends = (0, math.inf)

    def _log_density(self, z: Tensor, df: Tensor) -> Tensor:
        return gamma._log_density(z / 2, df / 2) - LOG_TWO

    def _tail(self, tail: Tail, z: Tensor, df: Tensor) -> Tensor:
        return tail.of_gamma(df / 2, z / 2)

    def _quantile(self, at: Quantile, df: Tensor) -> Tensor:
        return 2 * at.of_gamma(df / 2)

    def _mean(self, df: Tensor) -> Tensor:
        return df

    def _var(self, df: Tensor) -> Tensor:
        return 2 * df

    def _entropy(self, df: Tensor) -> Tensor:
        return gamma._entropy(df / 2) + LOG_TWO


class InverseGamma(Continuous):
    """The distribution of the reciprocal of a gamma variable with the shape `a`."""

    _shapes = ("a",)
    _ends = (0, math.inf)
    _is_open = True

    def _log_density(self, z: Tensor, a: Tensor) -> Tensor:
        return -(a + 1) * un.log(z) - 1 / z - gammaln(a)

    def _tail(self, tail: Tail, z: Tensor, a: Tensor) -> Tensor:
        return tail.other.of_gamma(a, 1 / z)

    def _quantile(self, at: Quantile, a: Tensor) -> Tensor:
        return 1 / at.other.of_gamma(a)

    def _mean(self, a: Tensor) -> Tensor:
        return un.where(a > 1, 1 / (a - 1), math.inf)

    def _var(self, a: Tensor) -> Tensor:
        return un.where(a > 2, 1 / (a - 1) ** 2 / (a - 2), math.inf)

    def _entropy(self, a: Tensor) -> Tensor:
        return gamma._entropy(a) - 2 * digamma(a)


class Beta(Continuous):
    """The beta distribution with the shapes `a` and `b`."""

    _shapes = ("a", "b")
    _ends = (0, 1)

    def _log_density(self, z: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return xlogy(a - 1, z) + xlog1py(b - 1, -z) - betaln(a, b)

    def _tail(self, tail: Tail, z: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return tail.of_beta(a, b, z)

    def _quantile(self, at: Quantile, a: Tensor, b: Tensor) -> Tensor:
        return at.of_beta(a, b)

    def _mean(self, a: Tensor, b: Tensor) -> Tensor:
        return a / (a + b)

    def _var(self, a: Tensor, b: Tensor) -> Tensor:
        return a * b / (a + b) ** 2 / (a + b + 1)

    def _entropy(self, a: Tensor, b: Tensor) -> Tensor:
        # A gamma variable is the sum of two, and independent of their shares in it.
        return gamma._entropy(a) + gamma._entropy(b) - gamma._entropy(a + b) - digamma(a + b)


class Fisher(Continuous):
    """The F distribution, with `dfn` degrees of freedom above the line and `dfd` below."""

    _shapes = ("dfn", "dfd")
    _ends = (0, math.inf)

    def _log_density(self, z: Tensor, dfn: Tensor, dfd: Tensor) -> Tensor:
        a, b = dfn / 2, dfd / 2
        odds = z * a / b
        return xlogy(a - 1, odds) - (a + b) * un.log1p(odds) - betaln(a, b) + un.log(a / b)

    def _tail(self, tail: Tail, z: Tensor, dfn: Tensor, dfd: Tensor) -> Tensor:
        return tail.of_beta_odds(dfn / 2, dfd / 2, z * dfn / dfd)

    def _quantile(self, at: Quantile, dfn: Tensor, dfd: Tensor) -> Tensor:
        return at.of_beta_odds(dfn / 2, dfd / 2) * dfd / dfn

    def _mean(self, dfn: Tensor, dfd: Tensor) -> Tensor:
        return un.where(dfd > 2, dfd / (dfd - 2), math.inf)

    def _var(self, dfn: Tensor, dfd: Tensor) -> Tensor:
        var = 2 * (dfd / (dfd - 2)) ** 2 * (dfn + dfd - 2) / (dfn * (dfd - 4))
        return un.where(dfd > 4, var, math.inf)

    def _entropy(self, dfn: Tensor, dfd: Tensor) -> Tensor:
        a, b = dfn / 2, dfd / 2
        return beta._entropy(a, b) + 2 * (digamma(a + b) - digamma(b)) + un.log(b / a)


gamma = Gamma("gamma")
chi2 = ChiSquared("chi2")
invgamma = InverseGamma("invgamma")
beta = Beta("beta")
f = Fisher("f")
