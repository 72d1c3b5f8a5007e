"""JAX's random keys, which have a dtype of their own. They cross as two words of 32 bits."""

from typing import Any

import jax
import jax.numpy as jnp


def is_key(leaf: Any) -> bool:
    """Tell whether a leaf is an array of keys, as `jax.random.key` makes."""
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def without_key_type(leaf: Any) -> Any:
    """Return a key's bits, which JAX's functions also take, and any other leaf as it is."""
    return jax.random.key_data(leaf) if is_key(leaf) else leaf
