"""NumPy's functions and SciPy's ufuncs for tensors, with their own signatures.

This package loads when NumPy first hands us a call that needs it. Each family enters its functions
in `table`. They take `out` only to keep NumPy's positions: `calls` deals with it.
"""

from unified._numpy import (
    calculus,
    creation,
    elementwise,
    fft,
    indexing,
    joining,
    linalg,
    matrices,
    nan_reductions,
    polynomials,
    products,
    quantiles,
    queries,
    reductions,
    shapes,
    sorting,
    special,
    statistics,
    ufuncs,
    writing,
)

# fmt: off
__all__ = [
    "calculus", "creation", "elementwise", "fft", "indexing",
    "joining", "linalg", "matrices", "nan_reductions", "polynomials", "products", "quantiles",
    "queries", "reductions", "shapes", "sorting", "special", "statistics", "ufuncs", "writing",
]
# fmt: on
