"""The JAX kernel of each op: a table per family, with a function wherever XLA differs from NumPy.

A kernel with several outputs returns a tuple.
"""

from . import (
    elementwise,
    fft,
    layout,
    linalg,
    neural,
    pooling,
    products,
    random,
    reductions,
    special,
    transcendental,
)

KERNELS = {
    name: kernel
    for family in (
        elementwise,
        transcendental,
        reductions,
        layout,
        linalg,
        fft,
        special,
        neural,
        pooling,
        products,
        random,
    )
    for name, kernel in family.KERNELS.items()
}
