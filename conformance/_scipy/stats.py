"""Records of `scipy.stats`."""

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from .record import SciPyRecord

# These reach each of a distribution's formulas once. Its other methods are put together from them.
_CONTINUOUS = "logpdf cdf logsf ppf mean var entropy"
_DISCRETE = "logpmf pmf logcdf sf mean var"
_AROUND = [-3.0, 0.0, 0.5, 1.0, 6.0, nan]  # the ends of supports, and what lies beyond


def _methods(family: Any, methods: str, x: Any, parameters: Sequence[Any]) -> Any:
    frozen = family(*parameters)
    values = []
    for method in methods.split():
        point = [] if method in ("mean", "var", "entropy") else [x]
        values.append(np.ravel(getattr(frozen, method)(*point)))
    return np.concatenate(values)


def _continuous(name: str, *shapes: float, methods: str = _CONTINUOUS, loc: float = -0.2) -> None:
    """The point is also the mass that `ppf` gets, so it is below 1."""
    SciPyRecord(
        f"scipy.stats.{name}",
        lambda sp, x, parameters: _methods(getattr(sp.stats, name), methods, x, list(parameters)),
        [(0.7, [*shapes, loc, 1.3])],
        [(_AROUND, [*shapes, 0.0, 1.0]), (0.7, [*shapes, loc, -1.0])],
    )


def _discrete(name: str, *shapes: float, trials: int = 0, methods: str = _DISCRETE) -> None:
    def use(sp: Any, k: Any, parameters: Any) -> Any:
        counts = [trials] if trials else []
        return _methods(getattr(sp.stats, name), methods, k, [*counts, *parameters])

    SciPyRecord(
        f"scipy.stats.{name}",
        use,
        [([0 if name == "bernoulli" else 2], shapes)],
        [(_AROUND, shapes)],
    )


_continuous("beta", 2.5, 1.7)
_continuous("cauchy", methods="logpdf cdf logsf ppf entropy")
_continuous("chi2", 3.5)
_continuous("expon")
_continuous("f", 3.5, 6.5)
_continuous("gamma", 2.5)
_continuous("genextreme", 0.3, methods="logpdf cdf logsf ppf entropy")
_continuous("gumbel_r")
_continuous("halfnorm")
_continuous("invgamma", 3.5)
_continuous("laplace")
_continuous("logistic")
_continuous("lognorm", 0.6)
_continuous("norm")
_continuous("pareto", 3.5, loc=-1.5)
_continuous("rayleigh")
_continuous("skewnorm", -1.5, methods="logpdf mean var")
_continuous("t", 4.5)
_continuous("truncnorm", -0.8, 1.6)
_continuous("uniform")
_continuous("vonmises", 1.5, methods="logpdf")
_continuous("weibull_min", 1.7)

_discrete("bernoulli", 0.3, methods=f"{_DISCRETE} entropy")
_discrete("betabinom", 1.5, 2.5, trials=6, methods="logpmf pmf mean var")
_discrete("binom", 0.3, trials=6)
_discrete("geom", 0.3, methods=f"{_DISCRETE} entropy")
_discrete("nbinom", 2.5, 0.4)
_discrete("poisson", 1.7)

SciPyRecord(
    "scipy.stats.multivariate_normal",
    lambda sp, x, mean, cov: _methods(sp.stats.multivariate_normal, "logpdf", x, [mean, cov]),
    [([[0.3, -1.0], [1.2, 0.4]], [0.1, 0.5], [[2.0, 0.6], [0.6, 1.0]])],
    [([0.3, -1.0], [0.1, 0.5], [2.0, 1.0]), ([0.3, -1.0], 0.1, 2.0)],
)
SciPyRecord(
    "scipy.stats.dirichlet",
    lambda sp, x, alpha: _methods(sp.stats.dirichlet, "logpdf mean var entropy", x, [alpha]),
    [([0.2, 0.5], [1.5, 0.7, 2.5])],
    [([[0.0, 0.3], [1.0, 0.7]], [1.0, 2.0])],
)
SciPyRecord(
    "scipy.stats.multinomial",
    lambda sp, x, p: _methods(sp.stats.multinomial, "logpmf pmf", x, [4, p / np.sum(p)]),
    [([1, 0, 3], [0.2, 0.5, 0.9])],
    [([[1, 0, 3], [1, 1, 2], [1, 0, 2], [-1, 0, 5]], [0.2, 0.0, 0.9])],
)

_SAMPLE = [[0.3, 1.2], [0.9, 0.4], [2.1, 0.7], [0.5, 1.6]]

SciPyRecord(
    "scipy.stats.entropy",
    lambda sp, p, q: np.stack([sp.stats.entropy(p), sp.stats.entropy(p, q, base=2)]),
    [([0.3, 1.2, 0.5], [0.9, 0.4, 0.7])],
    [([0.0, 1.0, 2.0], [0.0, 0.0, 1.0])],
)
SciPyRecord(
    "scipy.stats.gmean",
    lambda sp, x, weights: np.stack([sp.stats.gmean(x), sp.stats.gmean(x, weights=weights)]),
    [([0.3, 1.2, 0.5], [0.9, 0.4, 0.7])],
)
SciPyRecord("scipy.stats.zscore", lambda sp, x: sp.stats.zscore(x, ddof=1), [(_SAMPLE,)])
SciPyRecord("scipy.stats.skew", lambda sp, x: sp.stats.skew(x, bias=False), [(_SAMPLE,)])
SciPyRecord("scipy.stats.kurtosis", lambda sp, x: sp.stats.kurtosis(x, bias=False), [(_SAMPLE,)])
