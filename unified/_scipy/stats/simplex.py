"""The Dirichlet and multinomial distributions: of shares that add up to 1, and of counts."""

import math
from typing import Any

import unified as un
from unified._errors import ShapeError
from unified._interface.dtypes import DType
from unified._numpy.arguments import inexact, ranked
from unified._ops.checks import ensure
from unified._scipy.stats.arguments import common_shape, reals
from unified._scipy.stats.distribution import Frozen, Named
from unified._scipy.stats.formulas import is_count, nan_unless
from unified._support.source import at
from unified._tensor.tensor import Tensor, TensorLike
from unified.special import digamma, gammaln, xlogy


class Dirichlet(Named):
    """The Dirichlet distribution with the concentrations `alpha`, a vector."""

    name = "dirichlet"

    def __call__(self, alpha: TensorLike, seed: Any = None) -> Frozen:
        """Return the distribution with its parameters fixed."""
        return Frozen(self, (alpha,), {})

    def pdf(self, x: TensorLike, alpha: TensorLike) -> Tensor:
        """Return the density at shares along the first axis, of which the last may be left out."""
        return un.exp(self.logpdf(x, alpha))

    def logpdf(self, x: TensorLike, alpha: TensorLike) -> Tensor:
        """Return the logarithm of `pdf`; shares off the simplex raise."""
        op = "stats.dirichlet"
        alpha, dtype = _concentrations(alpha)
        (shares,), own_dtype = reals(op, x)
        shares, slack = ranked(op, shares, 1), _slack(x)
        if shares.shape[0] + 1 == alpha.shape[0]:
            shares = un.concat([shares, 1 - un.sum(shares, axis=0, keepdims=True)])
        if shares.shape[0] != alpha.shape[0]:
            raise ShapeError(
                f"{op}: expected {alpha.shape[0]} shares, or one fewer, along the first axis of "
                f"`x`; got the shape {shares.shape}.{at()}"
            )
        powers = un.reshape(alpha - 1, alpha.shape + (1,) * (shares.ndim - 1))
        is_off = (shares < 0) | (un.abs(un.sum(shares, axis=0) - 1) > slack)
        ensure(~is_off, f"{op}: expected shares from 0 to 1 that add up to 1 along the first axis")
        ensure((shares != 0) | (powers >= 0), f"{op}: expected no share of 0 with alpha below 1")
        log = un.sum(xlogy(powers, shares), axis=0) - _log_beta(alpha)
        squeezed = un.reshape(log, tuple(size for size in log.shape if size != 1))
        return un.asarray(squeezed, un.result_type(dtype, own_dtype))

    def mean(self, alpha: TensorLike) -> Tensor:
        """Return the mean of each share."""
        alpha, dtype = _concentrations(alpha)
        return un.asarray(alpha / un.sum(alpha), dtype)

    def var(self, alpha: TensorLike) -> Tensor:
        """Return the variance of each share."""
        alpha, dtype = _concentrations(alpha)
        total = un.sum(alpha)
        return un.asarray(alpha * (total - alpha) / total**2 / (total + 1), dtype)

    def entropy(self, alpha: TensorLike) -> Tensor:
        """Return the entropy, in nats."""
        alpha, dtype = _concentrations(alpha)
        mean_logs = digamma(alpha) - digamma(un.sum(alpha))
        return un.asarray(_log_beta(alpha) - un.sum((alpha - 1) * mean_logs), dtype)


class Multinomial(Named):
    """The counts of the outcomes of `n` trials, with the probabilities `p` along the last axis."""

    name = "multinomial"

    def __call__(self, n: TensorLike, p: TensorLike, seed: Any = None) -> Frozen:
        """Return the distribution with its parameters fixed."""
        return Frozen(self, (n, p), {})

    def pmf(self, x: TensorLike, n: TensorLike, p: TensorLike) -> Tensor:
        """Return the mass at the counts `x`; NaN unless `p` adds up to 1."""
        return self._at(x, n, p, log=False)

    def logpmf(self, x: TensorLike, n: TensorLike, p: TensorLike) -> Tensor:
        """Return the logarithm of `pmf`, which is -inf unless the counts add up to `n`."""
        return self._at(x, n, p, log=True)

    def _at(self, x: TensorLike, n: TensorLike, p: TensorLike, log: bool) -> Tensor:
        op = "stats.multinomial"
        (x, n, shares), dtype = reals(op, x, n, p)
        if x.ndim == 0 or x.shape[-1:] != shares.shape[-1:]:
            raise ShapeError(
                f"{op}: expected a count for each probability, along the last axes; got the "
                f"shapes {x.shape} and {shares.shape}.{at()}"
            )
        common_shape(op, x.shape[:-1], n.shape, shares.shape[:-1])
        is_whole = un.abs(un.sum(shares, axis=-1) - 1) <= _slack(p)
        is_valid = is_count(n) & un.all(shares >= 0, axis=-1) & is_whole
        is_inside = un.all(is_count(x), axis=-1) & (un.sum(x, axis=-1) == n)
        log_ways = gammaln(n + 1) - un.sum(gammaln(x + 1), axis=-1)
        if log:
            value = log_ways + un.sum(xlogy(x, shares), axis=-1)
        else:  # as a power, a probability of 0 keeps its slope
            is_zero = shares == 0
            rest = un.exp(log_ways + un.sum(un.where(is_zero, 0, xlogy(x, shares)), axis=-1))
            value = un.multiply_no_nan(un.prod(un.where(is_zero, shares**x, 1), axis=-1), rest)
        value = un.where(is_inside, value, -math.inf if log else 0)
        return un.asarray(nan_unless(is_valid, value), dtype)


def _concentrations(alpha: TensorLike) -> tuple[Tensor, DType]:
    (alpha,), dtype = reals("stats.dirichlet", alpha)
    alpha = ranked("stats.dirichlet", alpha, 1, 1)
    ensure(~(alpha <= 0), "stats.dirichlet: expected each of `alpha` to be above 0")
    return alpha, dtype


def _log_beta(alpha: Tensor) -> Tensor:
    return un.sum(gammaln(alpha)) - gammaln(un.sum(alpha))


def _slack(shares: TensorLike) -> float:
    """Return how far from 1 the sum of some shares may be, for the rounding in their dtype."""
    return max(1e-9, 10 * float(un.finfo(inexact(shares).dtype).eps))


dirichlet = Dirichlet()
multinomial = Multinomial()
