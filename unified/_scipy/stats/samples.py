"""Statistics of samples."""

import math
from typing import Any

import unified as un
from unified._numpy.arguments import inexact, promoted
from unified._numpy.special import entr, rel_entr
from unified._ops.checks import ensure
from unified._ops.reductions import Axis
from unified._scipy.options import lacks
from unified._tensor.tensor import Tensor, TensorLike


def entropy(
    pk: TensorLike,
    qk: TensorLike = None,
    base: TensorLike = None,
    axis: Axis = 0,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Tensor:
    """Return the entropy of the weights `pk`, or that relative to `qk`, each scaled to sum to 1."""
    given = promoted("stats.entropy", *([pk] if qk is None else [pk, qk]))
    weights = un.broadcast_arrays(*(_sample("entropy", x, nan_policy) for x in given))
    p, *q = (x / un.sum(x, axis=axis, keepdims=True) for x in weights)
    nats = un.sum(rel_entr(p, *q) if q else entr(p), axis=axis, keepdims=keepdims)
    if base is None:
        return nats
    base = un.asarray(base, nats.dtype)
    ensure(base > 0, "stats.entropy: expected a positive `base`")
    return nats / un.log(base)


def gmean(
    a: TensorLike,
    axis: Axis = 0,
    dtype: Any = None,
    weights: TensorLike = None,
    *,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Tensor:
    """Return the geometric mean; NaN if a value is negative."""
    logs = un.log(_sample("gmean", un.asarray(a, dtype), nan_policy))
    if weights is None:
        return un.exp(un.mean(logs, axis=axis, keepdims=keepdims))
    logs, weights = un.broadcast_arrays(logs, un.asarray(weights, dtype))
    total = un.sum(weights, axis=axis, keepdims=keepdims)
    return un.exp(un.sum(logs * weights, axis=axis, keepdims=keepdims) / total)


def zscore(a: TensorLike, axis: Axis = 0, ddof: int = 0, nan_policy: str = "propagate") -> Tensor:
    """Return how many standard deviations each value is above the mean; NaN if all are equal."""
    return _scores(_sample("zscore", a, nan_policy), axis, ddof)


def skew(
    a: TensorLike,
    axis: Axis = 0,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Tensor:
    """Return the skewness of a sample; NaN if all its values are equal."""
    moment, n = _standard_moment(_sample("skew", a, nan_policy), 3, axis, keepdims)
    if bias:
        return moment
    return un.where(n > 2, moment * un.sqrt(n * (n - 1)) / (n - 2), moment)


def kurtosis(
    a: TensorLike,
    axis: Axis = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Tensor:
    """Return the kurtosis of a sample, less 3 if `fisher`; NaN if all its values are equal."""
    moment, n = _standard_moment(_sample("kurtosis", a, nan_policy), 4, axis, keepdims)
    excess = moment - 3
    if not bias:
        excess = un.where(n > 3, (n - 1) / (n - 2) * ((n + 1) * excess + 6) / (n - 3), excess)
    return excess if fisher else excess + 3


def _sample(name: str, a: TensorLike, nan_policy: str) -> Tensor:
    if nan_policy != "propagate":
        lacks(f"stats.{name}", f"nan_policy={nan_policy!r}")
    x = inexact(a)
    return un.reshape(x, (1,)) if x.ndim == 0 else x


def _scores(x: Tensor, axis: Axis, ddof: int) -> Tensor:
    mean = un.mean(x, axis=axis, keepdims=True)
    std = un.std(x, axis=axis, correction=ddof, keepdims=True)
    is_rounding = std <= float(un.finfo(x.dtype).eps) * un.abs(mean)
    return (x - mean) / un.where(is_rounding, math.nan, std)


def _standard_moment(x: Tensor, order: int, axis: Axis, keepdims: bool) -> tuple[Tensor, Tensor]:
    """Return the mean of a power of the scores, and how many there are."""
    moment = un.mean(_scores(x, axis, 0) ** order, axis=axis, keepdims=keepdims)
    return moment, un.sum(un.ones_like(un.real(x)), axis=axis, keepdims=keepdims)
