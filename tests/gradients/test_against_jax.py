"""First and second derivatives of every differentiable op, against JAX's."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un
from tests.unified.ops.keys import KINDS, SHAPE, with_tensors
from tests.unified.ops.support import assert_same, tensors

QUICK_TO_COMPILE = {"xla_backend_optimization_level": 0}
M, ROW, COLUMN = (2, 3), (3,), (2, 1)
LABELS, REPEATS = np.array([2, 0]), np.array([[2, 2, 0], [-1, 1, 2]])


def assigned(x, key, values):
    x = x.copy()
    x[with_tensors(key)] = values
    return x


def jax_assigned(x, key, values):
    """JAX leaves open which value stays where an index repeats, so NumPy picks."""
    source = np.arange(x.size).reshape(x.shape)
    source[key] = x.size + np.arange(values.size).reshape(values.shape)
    return jnp.concatenate([x.ravel(), values.ravel()])[source]


# What the two libraries spell differently.
OURS = SimpleNamespace(
    **vars(un.nn),
    assigned=assigned,
    scatter_add=un.scatter_add,
    multiply_no_nan=un.multiply_no_nan,
    div_no_nan=un.div_no_nan,
    identity_n=un.identity_n,
    stop_gradient=un.stop_gradient,
)
THEIRS = SimpleNamespace(
    relu=jax.nn.relu,
    softmax=jax.nn.softmax,
    log_softmax=jax.nn.log_softmax,
    logsumexp=jax.nn.logsumexp,
    cross_entropy=lambda x, labels: -jax.nn.log_softmax(x)[np.arange(len(labels)), labels],
    bias_add=lambda x, bias, layout: x + bias[:, None],
    assigned=jax_assigned,
    scatter_add=lambda x, key, values: x.at[key].add(values),
    multiply_no_nan=jnp.multiply,
    div_no_nan=jnp.divide,
    identity_n=list,
    stop_gradient=jax.lax.stop_gradient,
)


def named(name, *shapes, **options):
    return lambda xp, ex, *args: getattr(xp, name)(*args, **options), *shapes


UNARY = ["negative", "positive", "conj", "abs", "square", "exp", "sin", "cos", "tanh"]
BINARY = ["add", "subtract", "multiply", "divide", "remainder", "maximum", "minimum"]
CASES = {
    **{name: named(name, M) for name in UNARY},
    **{name: named(name, COLUMN, ROW) for name in BINARY},
    "log": (lambda xp, ex, x: xp.log(abs(x)), M),
    "log1p": (lambda xp, ex, x: xp.log1p(x / 3), M),
    "sqrt": (lambda xp, ex, x: xp.sqrt(abs(x)), M),
    "pow": (lambda xp, ex, x, y: abs(x) ** y, COLUMN, ROW),
    "pow of scalars": (lambda xp, ex, x: x**3 + x**2 + x**-1 + 1.5**x, M),
    "flat ops": (lambda xp, ex, x: x * (xp.sign(x) + xp.floor(x) + x // 0.7), M),
    "clip": named("clip", M, COLUMN, ROW),
    "where": (lambda xp, ex, x, y: xp.where(x > y, x, y * y), COLUMN, ROW),
    "no_nan": (lambda xp, ex, x, y: ex.multiply_no_nan(x, y) + ex.div_no_nan(x, y), COLUMN, ROW),
    "identities": (lambda xp, ex, x, y: ex.identity_n([x, y])[1] * ex.stop_gradient(x), M, M),
    "sum": named("sum", SHAPE, axis=(0, -1)),
    "mean": named("mean", M, axis=1, keepdims=True),
    "max": named("max", M, axis=-1),
    "min": named("min", M),
    "matmul": named("matmul", M, (3, 2)),
    "matmul of vectors": (lambda xp, ex, x, y: (x @ y) @ x @ y[0, 0], ROW, (3, 3, 3)),
    "matmul with shared weights": named("matmul", SHAPE, (4, 2)),
    "matmul of batches": named("matmul", (2, 1, 2, 3), (3, 3, 1)),
    "reshape": (lambda xp, ex, x: xp.squeeze(xp.expand_dims(x.mT.reshape(2, -1), 1)), M),
    "permute_dims": named("permute_dims", SHAPE, axes=(1, 2, 0)),
    "broadcast_to": named("broadcast_to", COLUMN, shape=(2, 2, 3)),
    "flip": named("flip", M, axis=1),
    "concat": (lambda xp, ex, x, y: xp.concat([x, y, x[:, :0], x], axis=-1), M, COLUMN),
    "stack": (lambda xp, ex, x, y: xp.stack([x, y], axis=1) * xp.asarray([y, x]).T, ROW, ROW),
    "creation": (lambda xp, ex, x, y: xp.linspace(x, y, 3) * xp.full(3, x), (), ()),
    "take": (lambda xp, ex, x: xp.take(x, REPEATS, axis=1), M),
    "take_along_axis": (lambda xp, ex, x: xp.take_along_axis(x, REPEATS, axis=1), M),
    "read slices": (lambda xp, ex, x: x[KINDS["negative steps"]], SHAPE),
    "read arrays": (lambda xp, ex, x: x[KINDS["arrays apart"]], SHAPE),
    "read mask": (lambda xp, ex, x: x[KINDS["mask"]], SHAPE),
    "write slices": (lambda xp, ex, x, v: ex.assigned(x, np.s_[:, ::-2], v), M, COLUMN),
    "write repeats": (lambda xp, ex, x, v: ex.assigned(x, (..., REPEATS[0]), v), M, M),
    "scatter_add": (lambda xp, ex, x, v: ex.scatter_add(x, (..., REPEATS[0]), v), M, ROW),
    "relu": (lambda xp, ex, x: ex.relu(x), M),
    "softmax": (lambda xp, ex, x: ex.softmax(x, axis=0), M),
    "log_softmax": (lambda xp, ex, x: ex.log_softmax(x, axis=0), M),
    "logsumexp": (lambda xp, ex, x: ex.logsumexp(x, axis=1), M),
    "cross_entropy": (lambda xp, ex, x: ex.cross_entropy(x, LABELS), M),
    "bias_add": (lambda xp, ex, x, bias: ex.bias_add(x, bias, "NCHW"), SHAPE, ROW),
}


def derivatives(grad, fn, args, cotangent, directions):
    """Return the gradient of <fn, cotangent>, then that of <this gradient, directions>.

    The second is also taken in the cotangent, so that it tests the rules of linear ops too.
    """

    def first(args, cotangent):
        return grad(lambda args: (fn(*args) * cotangent).sum())(args)

    def projected(args, cotangent):
        gradients = first(args, cotangent)
        total = sum((g * d).sum() for g, d in zip(gradients, directions, strict=True))
        return total, gradients

    (second, mixed), gradients = grad(projected, (0, 1), has_aux=True)(args, cotangent)
    return [*gradients, *second, mixed]


@pytest.mark.parametrize("name", CASES)
def test_first_and_second_derivatives(name):
    fn, *shapes = CASES[name]
    theirs = partial(fn, jnp, THEIRS)
    oracle = jax.jit(partial(derivatives, jax.grad, theirs), compiler_options=QUICK_TO_COMPILE)
    eager = partial(derivatives, un.grad, partial(fn, un, OURS))
    runs = {"eager": eager, "compiled": un.function(eager)}
    with jax.enable_x64(True):
        result_shape = jax.eval_shape(theirs, *map(np.ones, shapes)).shape

    @settings(max_examples=3)
    @given(st.integers(0, 2**32).map(np.random.default_rng))
    def check(rng):
        def sample(shape):  # of either sign, and clear of the poles at 0
            return np.asarray(rng.uniform(0.25, 2, shape) * rng.choice([-1, 1], shape))

        args, directions = [*map(sample, shapes)], [*map(sample, shapes)]
        cotangent = sample(result_shape)
        with jax.enable_x64(True):
            expected = jax.device_get(oracle(args, cotangent, directions))
        for backend in ("numpy", "graph", "jax"):
            for mode, run in runs.items():
                with un.backend(backend):
                    actual = run(tensors(*args), un.asarray(cotangent), tensors(*directions))
                for index, (ours, wanted) in enumerate(zip(actual, expected, strict=True)):
                    assert_same(ours, wanted, ulps=1000, floor=1, label=(backend, mode, index))

    check()
