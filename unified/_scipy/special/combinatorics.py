"""Factorials and quotients of them."""

import unified as un
from unified._errors import DomainError
from unified._scipy.options import refuse_options
from unified._scipy.special.expansions import zeta_difference
from unified._scipy.special.gammas import gamma, psi, rgamma, rgamma_slope, zeta
from unified._scipy.special.ufuncs import define, run, run_in_double, ufunc
from unified._tensor.tensor import Tensor, TensorLike


def binom(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Return the binomial coefficient of real numbers."""
    return ufunc("binom", x, y)


def poch(z: TensorLike, m: TensorLike, /) -> Tensor:
    """Return the rising factorial, `gamma(z + m) / gamma(z)`."""
    return ufunc("poch", z, m)


def factorial(n: TensorLike, exact: bool = False, extend: str = "zero") -> Tensor:
    """Return `gamma(n + 1)`, but 0 below 0 unless `extend` is "complex"."""
    refuse_options("factorial", exact=exact)
    if extend not in ("zero", "complex"):
        raise DomainError(f"factorial: expected 'zero' or 'complex' for `extend`; got {extend!r}.")

    def using(n: Tensor) -> Tensor:
        result: Tensor = run("gamma", n + 1)
        return un.where(n < 0, 0, result) if extend == "zero" else result

    return run_in_double("factorial", using, n, takes_complex=extend == "complex")


def comb(N: TensorLike, k: TensorLike, *, exact: bool = False, repetition: bool = False) -> Tensor:
    """Return the number of ways to choose `k` of `N` things, which is 0 unless `0 <= k <= N`."""
    refuse_options("comb", exact=exact)

    def using(n: Tensor, k: Tensor) -> Tensor:
        top = n + k - 1 if repetition else n
        result = un.where((k >= 0) & (k <= top), binom(top, k), 0)
        return un.where((k == 0) & (n >= 0) & (top < 0), 1, result) if repetition else result

    return ufunc("comb", N, k, using=using, like="binom")


def psi_difference(a: Tensor, b: Tensor) -> Tensor:
    """Return `psi(a + b) - psi(a)`, accurate also where `a` is far greater than `b`."""
    result: Tensor = run("zeta_difference", a, b, s=1)
    return result


def _is_pole(x: Tensor) -> Tensor:
    return (x <= 0) & (x == un.floor(x))


# At a zero of the function, a slope that is the value times `psi` would be 0 * inf.
def _poch_slope(y: Tensor, z: Tensor, m: Tensor) -> Tensor:
    at_zero = gamma(z + m) * (rgamma_slope(z) + rgamma(z) * psi(z + m))
    return un.where(_is_pole(z) & ~_is_pole(z + m), at_zero, y * psi_difference(z, m))


def _binom_slope_in_n(y: Tensor, n: Tensor, k: Tensor) -> Tensor:
    rest = n - k + 1
    at_zero = y * psi(n + 1) + gamma(n + 1) * rgamma(k + 1) * rgamma_slope(rest)
    return un.where(_is_pole(rest), at_zero, y * psi_difference(rest, k))


def _binom_slope_in_k(y: Tensor, n: Tensor, k: Tensor) -> Tensor:
    rest = n - k + 1
    at_zero = gamma(n + 1) * (
        rgamma_slope(k + 1) * rgamma(rest) - rgamma(k + 1) * rgamma_slope(rest)
    )
    return un.where(_is_pole(rest) | _is_pole(k + 1), at_zero, y * psi_difference(k + 1, n - 2 * k))


define("poch", _poch_slope, lambda y, z, m: y * psi(z + m))
define("binom", _binom_slope_in_n, _binom_slope_in_k)
define(
    "zeta_difference",
    lambda y, a, b, s: -s * run("zeta_difference", a, b, s=s + 1),
    lambda y, a, b, s: s * zeta(s + 1, a + b),
    kernel=zeta_difference,
)
