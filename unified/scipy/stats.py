"""Distributions and functions of `scipy.stats`."""

from unified._scipy.stats.discrete import bernoulli, betabinom, binom, geom, nbinom, poisson
from unified._scipy.stats.exponential import (
    expon,
    genextreme,
    gumbel_r,
    pareto,
    rayleigh,
    weibull_min,
)
from unified._scipy.stats.gamma_beta import beta, chi2, f, gamma, invgamma
from unified._scipy.stats.multivariate_normal import multivariate_normal
from unified._scipy.stats.normal import halfnorm, lognorm, norm, skewnorm, truncnorm, vonmises
from unified._scipy.stats.samples import entropy, gmean, kurtosis, skew, zscore
from unified._scipy.stats.simplex import dirichlet, multinomial
from unified._scipy.stats.symmetric import cauchy, laplace, logistic, t, uniform

__all__ = [
    "bernoulli",
    "beta",
    "betabinom",
    "binom",
    "cauchy",
    "chi2",
    "dirichlet",
    "entropy",
    "expon",
    "f",
    "gamma",
    "genextreme",
    "geom",
    "gmean",
    "gumbel_r",
    "halfnorm",
    "invgamma",
    "kurtosis",
    "laplace",
    "logistic",
    "lognorm",
    "multinomial",
    "multivariate_normal",
    "nbinom",
    "norm",
    "pareto",
    "poisson",
    "rayleigh",
    "skew",
    "skewnorm",
    "t",
    "truncnorm",
    "uniform",
    "vonmises",
    "weibull_min",
    "zscore",
]
