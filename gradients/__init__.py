"""The gradient rules. Importing this package puts them in `unified.gradient_registry`.

A rule sees the forward op once, and returns a closure that keeps only what the backward pass needs.
It runs ops only in that closure: the rules of those ops would run in turn, without end.
"""

from . import (  # noqa: F401
    arithmetic,
    cumulative,
    fft,
    indexing,
    layout,
    linalg,
    neural,
    reductions,
    special,
    transcendental,
    windows,
)
