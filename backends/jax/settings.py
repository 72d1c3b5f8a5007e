"""Keeping what the user has set in JAX, or is in the middle of, out of our own calls to it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

import jax

Result = TypeVar("Result")


def undisturbed(fn: Callable[..., Result], /, *args: Any) -> Result:
    """Call `fn` with 64 bits, and outside the user's mesh and transforms.

    Under `jax.jit` even a new array would be a tracer, which our caches would keep past its trace.
    """
    with jax.core.eval_context(), jax.enable_x64(True), jax.disable_jit(False):
        try:
            no_mesh = jax.set_mesh(None)
        except ValueError:  # under a named axis, as in `shard_map`
            pass
        else:
            with no_mesh:
                return fn(*args)
    with ThreadPoolExecutor(1) as pool:  # another thread has none of this one's settings
        return pool.submit(copy_context().run, lambda: undisturbed(fn, *args)).result()
