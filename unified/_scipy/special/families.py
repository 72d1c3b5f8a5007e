"""The gamma and beta densities on the host, as `tails` needs them.

Each is log-concave in u, which is log(x) or logit(x). Arguments go by their position, with x last.
"""

from math import log, pi

import numpy as np
from scipy import special

from unified._scipy.special.expansions import BERNOULLI, LARGE, Array, zeta_difference


class Gamma:
    """The density of the gamma distribution with shape `a`, at `x`."""

    def __init__(self, a: Array, x: Array) -> None:
        self.args = self.a, self.x = a, x
        self.is_inside = (a > 0) & (a < np.inf) & (x > 0) & (x < np.inf)
        self.stretch, self.bend = x, 1.0  # dx/du, and its derivative in x

    def tail(self, upper: bool) -> Array:
        return (special.gammaincc if upper else special.gammainc)(*self.args)

    def log_height(self) -> Array:
        """Return the logarithm of the density of u."""
        a, x = self.args
        return _log_peak(a) + _log_fall(a, x, np.log(x))

    def density_at_end(self, order: int) -> Array:
        """Return the density of x, or its slope, by the formula that holds at the ends too."""
        a, x = self.args

        def power(n: Array) -> Array:
            return np.where(x == np.inf, 0, np.exp(special.xlogy(n, x) - x - special.gammaln(a)))

        return times(a - 1, power(a - 2)) - power(a - 1) if order else power(a - 1)

    def score(self, i: int) -> Array:
        """Return the derivative of the log density of x in an argument."""
        a, x = self.args
        if i == 1:
            return (a - 1 - x) / x
        series = 0.5 / a + sum(c / n * a**-n for n, c in BERNOULLI.items())
        return np.where(a < LARGE, np.log(x) - special.psi(a), _log_ratio(a, x, np.log(x)) + series)

    def slope(self) -> Array:
        """Return the derivative of `log_height` in u."""
        return self.a - self.x

    def moved(self, s: Array) -> tuple[Array, list[Array]]:
        """Return the changes in `log_height`, and in its first derivatives, as u moves by `s`."""
        rise = np.where(s < 700, self.x * np.expm1(s), np.exp(np.log(self.x) + s))
        return self.a * s - rise, [s, -rise]

    def second(self, i: int, j: int, changes: list[Array]) -> Array:
        """Return a second derivative of `log_height`, with i <= j, where `moved` has led."""
        if j == 0:
            return -special.zeta(2, self.a)
        return 1.0 if i == 0 else -np.exp(np.log(self.x) + changes[0])

    def remoteness(self, s: Array) -> Array:
        """Return how far u + s lies from where `log_height` is curved."""
        return -np.log(self.x) - s


class Beta:
    """The density of the beta distribution with shapes `a` and `b`, at `x`. It is like `Gamma`."""

    def __init__(self, a: Array, b: Array, x: Array) -> None:
        self.args = self.a, self.b, self.x = a, b, x
        self.is_inside = (a > 0) & (b > 0) & (a + b < np.inf) & (x > 0) & (x < 1)
        self.stretch, self.bend = x * (1 - x), 1 - 2 * x
        self.logs = np.log(x), np.log1p(-x)

    def tail(self, upper: bool) -> Array:
        return (special.betaincc if upper else special.betainc)(*self.args)

    def log_height(self) -> Array:
        a, b, x = self.args
        n = a + b
        left = _log_fall(a, n * x, np.log(n) + self.logs[0])
        right = _log_fall(b, n * (1 - x), np.log(n) + self.logs[1])
        return _log_peak(a) + _log_peak(b) - _log_peak(n) + left + right

    def density_at_end(self, order: int) -> Array:
        a, b, x = self.args

        def power(m: Array, n: Array) -> Array:
            return np.exp(special.xlogy(m, x) + special.xlog1py(n, -x) - special.betaln(a, b))

        if order:
            return times(a - 1, power(a - 2, b - 1)) - times(b - 1, power(a - 1, b - 2))
        return power(a - 1, b - 1)

    def score(self, i: int) -> Array:
        a, b, x = self.args
        if i == 2:
            return (a - 1) / x - (b - 1) / (1 - x)
        return self.logs[i] + zeta_difference(self.args[i], self.args[1 - i], s=1)

    def slope(self) -> Array:
        return self.a * (1 - self.x) - self.b * self.x

    def moved(self, s: Array) -> tuple[Array, list[Array]]:
        a, b, x = self.args
        (log_x, log_y), is_near = self.logs, abs(s) < 0.5
        left = -np.where(is_near, np.log1p((1 - x) * np.expm1(-s)), np.logaddexp(log_x, log_y - s))
        right = -np.where(is_near, np.log1p(x * np.expm1(s)), np.logaddexp(log_y, log_x + s))
        rise = np.where(s < 0, x * np.expm1(left), (x - 1) * np.expm1(right))
        return a * left + b * right, [left, right, -(a + b) * rise]

    def second(self, i: int, j: int, changes: list[Array]) -> Array:
        n = self.a + self.b
        if j < 2:
            return (
                -zeta_difference(self.args[i], self.args[1 - i], s=2)
                if i == j
                else special.zeta(2, n)
            )
        x, y = np.exp(self.logs[0] + changes[0]), np.exp(self.logs[1] + changes[1])
        return (y, -x, -n * x * y)[i]

    def remoteness(self, s: Array) -> Array:
        return abs(self.logs[0] - self.logs[1] + s) - np.log1p(self.a + self.b)


def times(factor: Array, other: Array) -> Array:
    """Return the product, which is 0 where `factor` is."""
    return np.where(factor == 0, 0, factor * other)


def _log_peak(a: Array) -> Array:
    """Return `a * log(a) - a - gammaln(a)`, whose terms cancel for a large `a`."""
    series = sum(c / (n * (n - 1)) * a ** (1 - n) for n, c in BERNOULLI.items())
    direct = a * np.log(a) - a - special.gammaln(a)
    return np.where(a < LARGE, direct, (np.log(a) - log(2 * pi)) / 2 - series)


def _log_fall(a: Array, x: Array, log_x: Array) -> Array:
    return a * _log_ratio(a, x, log_x) - (x - a)


def _log_ratio(a: Array, x: Array, log_x: Array) -> Array:
    return np.where(abs(x - a) < a / 2, np.log1p((x - a) / a), log_x - np.log(a))
