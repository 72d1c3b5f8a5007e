"""Counter-based random numbers: a key gives the same bits on every backend, eager or compiled.

A key is a tensor of two int64. The same key gives the same numbers, so `split` it for more.
"""

from unified._ops.random import (
    bernoulli,
    categorical,
    integers,
    key,
    normal,
    permutation,
    split,
    uniform,
)

__all__ = [
    "bernoulli",
    "categorical",
    "integers",
    "key",
    "normal",
    "permutation",
    "split",
    "uniform",
]
