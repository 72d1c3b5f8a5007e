"""Special functions, with SciPy's names and meaning. Each keeps the dtype of a float input.

SciPy looks its functions up here by name, so no name may mean anything else than it does there.
"""

from unified._ops.special import (
    digamma,
    erf,
    erfc,
    erfinv,
    expit,
    gammaln,
    log_ndtr,
    logit,
    ndtr,
    xlogy,
)

psi = digamma

__all__ = [
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "expit",
    "gammaln",
    "log_ndtr",
    "logit",
    "ndtr",
    "psi",
    "xlogy",
]
