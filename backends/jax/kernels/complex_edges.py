"""Making XLA's complex functions agree with NumPy's on branch cuts, at infinities and at NaN."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .wrappers import Kernel

# One number of each class that a part can be in. The first four are finite.
_CLASSES = [1.0, -1.0, 0.0, -0.0, np.inf, -np.inf, np.nan]
_ZERO, _INFINITE, _NAN = 2, 4, 6


def sided(kernel: Kernel) -> Kernel:
    """On a cut along the real axis XLA ignores the sign of zero, so take the upper side's image."""

    def on_its_side(z: Array) -> Any:
        if z.dtype.kind != "c":
            return kernel(z)
        upper = kernel(lax.complex(z.real, jnp.abs(z.imag)))
        return lax.complex(upper.real, jnp.where(jnp.signbit(z.imag), -upper.imag, upper.imag))

    return on_its_side


def tabled(kernel: Kernel, reference: Callable[[Any], Any]) -> Kernel:
    """Look the result up where the classes of the two parts settle it, as C defines."""

    def with_table(z: Array) -> Any:
        if z.dtype.kind != "c":
            return kernel(z)
        with np.errstate(all="ignore"):
            table = reference(
                np.array([complex(a, b) for a in _CLASSES for b in _CLASSES], z.dtype)
            )
        a, b = _class_of(z.real), _class_of(z.imag)
        low, high = jnp.minimum(a, b), jnp.maximum(a, b)
        is_settled = (high == _NAN) | ((high >= _INFINITE) & (low >= _ZERO))
        settled = jnp.asarray(table).at[a * len(_CLASSES) + b].get(mode="clip")
        return jnp.where(is_settled, settled, kernel(z))

    return with_table


def _class_of(part: Array) -> Array:
    size = jnp.where(part == 0, _ZERO, jnp.where(jnp.isinf(part), _INFINITE, 0))
    return jnp.where(part != part, _NAN, size + jnp.signbit(part).astype(size.dtype))
