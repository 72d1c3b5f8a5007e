"""Keeping what the user has set in JAX, or is in the middle of, out of our own calls to it."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def own_settings() -> Iterator[None]:
    """Work in 64 bits, and outside the user's mesh and transforms, on this thread alone.

    Under `jax.jit` even a new array would be a tracer, which our caches would keep past its trace.
    """
    with jax.core.eval_context(), jax.set_mesh(None), jax.enable_x64(True), jax.disable_jit(False):
        yield
