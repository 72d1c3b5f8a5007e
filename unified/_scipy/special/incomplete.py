"""The incomplete gamma and beta functions and their inverses, with two derivatives in all."""

from functools import partial

import unified as un
from unified._errors import MissingGradientError
from unified._scipy.special.combinatorics import poch, psi_difference
from unified._scipy.special.tails import tail_kernel
from unified._scipy.special.ufuncs import define, run, ufunc
from unified._tensor.tensor import Tensor, TensorLike


def gammainc(a: TensorLike, x: TensorLike, /) -> Tensor:
    """Return the regularised lower incomplete gamma function."""
    return ufunc("gammainc", a, x, using=_tail)


def gammaincc(a: TensorLike, x: TensorLike, /) -> Tensor:
    """Return `1 - gammainc(a, x)`, accurate also where that is tiny."""
    return ufunc("gammaincc", a, x, using=partial(_tail, upper=True))


def betainc(a: TensorLike, b: TensorLike, x: TensorLike, /) -> Tensor:
    """Return the regularised incomplete beta function, which is NaN for `x` outside [0, 1]."""
    return ufunc("betainc", a, b, x, using=_tail)


def betaincc(a: TensorLike, b: TensorLike, x: TensorLike, /) -> Tensor:
    """Return `1 - betainc(a, b, x)`, accurate also where that is tiny."""
    return ufunc("betaincc", a, b, x, using=partial(_tail, upper=True))


def log_gammainc(a: TensorLike, x: TensorLike, *, upper: bool) -> Tensor:
    """Return the logarithm of `gammainc`, or of `gammaincc`, also where that underflows."""
    return ufunc("gammainc", a, x, using=partial(_tail, upper=upper, log=True))


def log_betainc(a: TensorLike, b: TensorLike, x: TensorLike, *, upper: bool) -> Tensor:
    """Return the logarithm of `betainc`, or of `betaincc`, also where that underflows."""
    return ufunc("betainc", a, b, x, using=partial(_tail, upper=upper, log=True))


def gammaincinv(a: TensorLike, y: TensorLike, /) -> Tensor:
    """Return the `x` at which `gammainc(a, x)` is `y`."""
    return ufunc("gammaincinv", a, y)


def gammainccinv(a: TensorLike, y: TensorLike, /) -> Tensor:
    """Return the `x` at which `gammaincc(a, x)` is `y`."""
    return ufunc("gammainccinv", a, y)


def betaincinv(a: TensorLike, b: TensorLike, y: TensorLike, /) -> Tensor:
    """Return the `x` at which `betainc(a, b, x)` is `y`."""
    return ufunc("betaincinv", a, b, y)


def betainccinv(a: TensorLike, b: TensorLike, y: TensorLike, /) -> Tensor:
    """Return the `x` at which `betaincc(a, b, x)` is `y`."""
    return ufunc("betainccinv", a, b, y)


def chdtr(v: TensorLike, x: TensorLike, /) -> Tensor:
    """Return the distribution function of chi-square with `v` degrees of freedom."""
    return ufunc("chdtr", v, x, using=lambda v, x: _tail(v / 2, x / 2))


def chdtrc(v: TensorLike, x: TensorLike, /) -> Tensor:
    """Return `1 - chdtr(v, x)`, accurate also where that is tiny."""
    return ufunc("chdtrc", v, x, using=lambda v, x: _tail(v / 2, x / 2, upper=True))


def stdtr(df: TensorLike, t: TensorLike, /) -> Tensor:
    """Return the distribution function of Student's t with `df` degrees of freedom."""
    return ufunc("stdtr", df, t)


def _tail(
    *args: Tensor, upper: bool = False, log: bool = False, by: tuple[int, ...] = ()
) -> Tensor:
    name = "gamma_tail" if len(args) == 2 else "beta_tail"
    if len(by) > 2:
        raise MissingGradientError(
            f"{name}: unified.scipy differentiates the incomplete gamma and beta functions twice "
            "at most; got a third derivative."
        )
    result: Tensor = run(name, *args, upper=upper, log=log, by=tuple(sorted(by)))
    return result


def _tail_slope(
    i: int, y: Tensor, *args: Tensor, upper: bool, log: bool, by: tuple[int, ...]
) -> Tensor:
    return _tail(*args, upper=upper, log=log, by=(*by, i))


def _inverse_slope(upper: bool, i: int, x: Tensor, *args: Tensor) -> Tensor:
    *shapes, y = args
    last = len(shapes)
    if i == last:
        return 1 / _tail(*shapes, x, upper=upper, by=(last,))
    # Those of the logarithm have the same quotient, and do not underflow.
    slope = partial(_tail, *shapes, x, upper=upper, log=True)
    is_at_end = (x == 0) | (y == 0) | (y == 1) | ((x == 1) & (last == 2))
    return un.where(is_at_end, 0, -slope(by=(i,)) / slope(by=(last,)))


def _student_density(df: Tensor, t: Tensor) -> Tensor:
    density = poch(df / 2, 0.5) / un.sqrt(un.pi * df) * un.exp(-(df + 1) / 2 * un.log1p(t * t / df))
    return un.where(df == un.inf, un.exp(-t * t / 2) / (2 * un.pi) ** 0.5, density)


def _stdtr_slope_in_df(y: Tensor, df: Tensor, t: Tensor) -> Tensor:
    half, square, density = un.full_like(df, 0.5), t * t, _student_density(df, t)
    # Two forms of the tail's slope in its shape; each keeps its argument away from 1.
    near = _tail(half, df / 2, square / (df + square), upper=True, by=(1,))
    far = _tail(df / 2, half, df / (df + square), by=(0,))
    by_shape = -un.sign(t) * un.where(square < df, near, far) / 4
    by_shape = un.where(un.abs(t) < 1e-8, t * density * psi_difference(df / 2, half) / 2, by_shape)
    return by_shape - un.multiply_no_nan(density, t) / (2 * df)


define("stdtr", _stdtr_slope_in_df, lambda y, df, t: _student_density(df, t))
define("gamma_tail", *[partial(_tail_slope, i) for i in range(2)], kernel=tail_kernel)
define("beta_tail", *[partial(_tail_slope, i) for i in range(3)], kernel=tail_kernel)
define("gammaincinv", *[partial(_inverse_slope, False, i) for i in range(2)])
define("gammainccinv", *[partial(_inverse_slope, True, i) for i in range(2)])
define("betaincinv", *[partial(_inverse_slope, False, i) for i in range(3)])
define("betainccinv", *[partial(_inverse_slope, True, i) for i in range(3)])
