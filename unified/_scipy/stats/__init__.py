"""Distributions and statistics, and which of ours stands for which of SciPy's."""

import sys
from typing import Any

from unified._scipy.stats import discrete, exponential, gamma_beta, normal, simplex, symmetric
from unified._scipy.stats import multivariate_normal as vector
from unified._scipy.stats.distribution import Named

_OURS: dict[str, Any] = {
    ours.name: ours
    for module in (discrete, exponential, gamma_beta, normal, simplex, symmetric, vector)
    for ours in vars(module).values()
    if isinstance(ours, Named)
}


def counterpart(thing: Any) -> Any:
    """Return ours for one of SciPy's distributions, frozen or not, and None if we lack it."""
    kind = type(thing)
    if not str(kind.__module__).startswith("scipy.stats."):  # a user's subclass may be anything
        return None
    match kind.__name__:
        case "rv_continuous_frozen" | "rv_discrete_frozen":
            family = counterpart(thing.dist)
            return family and family(*thing.args, **thing.kwds)
        case "multivariate_normal_frozen":
            is_singular = bool(thing.cov_object.rank < thing.dim)
            return vector.multivariate_normal(thing.mean, thing.cov, is_singular)
        case "dirichlet_frozen":
            return simplex.dirichlet(thing.alpha)
        case "multinomial_frozen":
            return simplex.multinomial(thing.n, thing.p)
    name = kind.__name__.removesuffix("_gen")
    theirs = getattr(sys.modules["scipy.stats"], name, None)
    # Another support makes another distribution of the same class, as vonmises_line is.
    is_same = all(getattr(thing, end, None) == getattr(theirs, end, None) for end in "ab")
    return _OURS.get(name) if kind is type(theirs) and is_same else None
