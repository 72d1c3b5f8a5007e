"""Random nestings of transforms and control flow give what JAX gives."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un


def bounded_loop(cond_fn, body_fn, state, max_steps):
    """JAX cannot differentiate its own while_loop in reverse."""

    def step(state, _):
        return jax.lax.cond(cond_fn(state), body_fn, lambda same: same, state), None

    return jax.lax.scan(step, state, length=max_steps)[0]


JAX = SimpleNamespace(
    **{name: getattr(jnp, name) for name in ("sin", "tanh", "sum", "stack", "argmax", "flip")},
    **{name: getattr(jax, name) for name in ("grad", "jvp", "vmap", "jacobian", "checkpoint")},
    cond=jax.lax.cond,
    scan=jax.lax.scan,
    while_loop=bounded_loop,
    function=jax.jit,
    stop_gradient=jax.lax.stop_gradient,
)

# Each takes a library and two vectors of three elements, and gives another such vector.
LEAVES = {
    "product": lambda u, x, y: u.sin(x) * y,
    "mixing": lambda u, x, y: u.tanh(u.stack([x, y, x * y]) @ u.flip(x)),
    "picking": lambda u, x, y: x * y[u.argmax(x)],
    "stopped": lambda u, x, y: u.stop_gradient(x) * x + y,
    "second": lambda u, x, y: y,
}


def scanned(reverse, u, f, g, x, y):
    state, rows = u.scan(
        lambda h, row: (u.tanh(f(h, row)), g(h, y)), x, u.stack([x, y]), reverse=reverse
    )
    return state + rows[0] * rows[1]


def looped(u, f, g, x, y):
    return u.while_loop(
        lambda state: state[0] < 1 + y[0],
        lambda state: (state[0] + 0.7, u.tanh(f(state[1], y))),
        (0.0, x),
        max_steps=3,
    )[1]


# Each also takes two such functions.
NESTINGS = {
    "then": lambda u, f, g, x, y: g(u.sin(f(x, y)), x),
    "cond": lambda u, f, g, x, y: u.cond(x[0] > y[1], lambda a: f(a, y), lambda a: g(y, a), x),
    "scan": partial(scanned, False),
    "reverse scan": partial(scanned, True),
    "while": looped,
    "checkpoint": lambda u, f, g, x, y: u.checkpoint(lambda a: f(a, y))(x),
    "function": lambda u, f, g, x, y: u.function(lambda a: f(a, y))(x),
    "grad": lambda u, f, g, x, y: u.grad(lambda a: u.sum(u.sin(f(a, y))))(x),
    "grad in y": lambda u, f, g, x, y: u.grad(lambda a, b: u.sum(f(a, b) * x), 1)(x, y),
    "jvp": lambda u, f, g, x, y: u.jvp(f, (x, y), (y, x))[1],
    "jacobian": lambda u, f, g, x, y: u.jacobian(f)(x, y) @ y,
    "vmap x": lambda u, f, g, x, y: u.sum(u.vmap(f, (0, None))(u.stack([x, -y]), y), axis=0),
    "vmap y": lambda u, f, g, x, y: u.vmap(f, (None, 1), 1)(x, u.stack([y, -x], axis=1))[:, 1],
}


def expressions(depth):
    leaves = st.sampled_from(list(LEAVES))
    if not depth:
        return leaves
    return st.tuples(st.sampled_from(list(NESTINGS)), expressions(depth - 1), leaves)


def built(u, expression):
    if isinstance(expression, str):
        return partial(LEAVES[expression], u)
    name, first, second = expression
    return partial(NESTINGS[name], u, built(u, first), built(u, second))


def check(expression, seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 3))
    with jax.enable_x64(True):
        expected = np.asarray(jax.jit(built(JAX, expression))(x, y))
    fn = built(un, expression)
    graph = un.make_graph(fn, x, y).optimize()
    for name, run in [("numpy", fn), ("graph", fn), ("numpy", graph), ("jax", un.function(fn))]:
        with un.backend(name):
            found = run(un.asarray(x), un.asarray(y)).numpy()
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-12)


@settings(max_examples=20)
@given(expressions(3), st.integers(0, 99))
def test_nestings_match_jax(expression, seed):
    check(expression, seed)


def test_eager_on_xla():
    x, y = np.random.default_rng(0).normal(size=(2, 3))
    expression = (
        "grad",
        ("vmap x", ("while", ("cond", "product", "mixing"), "second"), "second"),
        "second",
    )
    with jax.enable_x64(True):
        expected = jax.jit(built(JAX, expression))(x, y)
    with un.backend("jax"):
        found = built(un, expression)(un.asarray(x), un.asarray(y))
    np.testing.assert_allclose(found.numpy(), expected, rtol=1e-10)
