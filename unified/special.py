"""Special functions, with SciPy's names and meaning. Each keeps the dtype of a float input.

SciPy looks its functions up here by name, so no name may mean anything else than it does there.
"""

import typing as _typing

import unified._upward as _upward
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

if not _typing.TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> _typing.Any:
        # With SCIPY_ARRAY_API=1, SciPy asks here for all its ufuncs, and runs others on the host.
        if name.startswith("_"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _upward.scipy_ufunc(name)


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
