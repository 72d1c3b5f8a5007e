"""The NumPy kernel of each op: a table per family, with a function only where NumPy's differs.

A kernel that has a parameter `out` may be given an input's buffer there, to overwrite. One with
several outputs returns a tuple.
"""

from . import (
    convolutions,
    elementwise,
    fft,
    gelu,
    layout,
    linalg,
    neural,
    pooling,
    products,
    random,
    reductions,
    special,
    standardizing,
    sums,
    windows,
)

_FAMILIES = (
    elementwise, reductions, sums, products, layout, linalg, fft, special, neural, gelu,
    standardizing, windows, pooling, convolutions, random,
)  # fmt: skip

KERNELS = {name: kernel for family in _FAMILIES for name, kernel in family.KERNELS.items()}
