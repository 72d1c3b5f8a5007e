"""This library and JAX behind one set of names, so that a workload is written once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

import unified as un

PEER = "jax.jit"


class Library(NamedTuple):
    """An Array API namespace, and transforms with JAX's signatures."""

    xp: Any
    compile: Callable
    grad: Callable
    jvp: Callable
    vmap: Callable
    scan: Callable
    cond: Callable
    while_loop: Callable  # (cond_fn, body_fn, state, max_steps); a library may ignore max_steps
    assign: Callable  # (x, index, value) -> x after x[index] = value


def _our_assign(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def _jax_assign(x, index, value):
    return x.at[index].set(value)


def _jax_while_loop(cond_fn, body_fn, state, max_steps):
    return lax.while_loop(cond_fn, body_fn, state)


OURS = Library(
    un, un.function, un.grad, un.jvp, un.vmap, un.scan, un.cond, un.while_loop, _our_assign
)
JAX = Library(
    jnp, jax.jit, jax.grad, jax.jvp, jax.vmap, lax.scan, lax.cond, _jax_while_loop, _jax_assign
)


def activated(runner):
    """Set this process up for `PEER` or for one of our backends, and return its library."""
    if runner == PEER:
        jax.config.update("jax_enable_x64", True)
        return JAX
    un.set_default_backend(runner)
    return OURS
