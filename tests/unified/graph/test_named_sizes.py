"""One graph with a named size, and its gradient, serve every size on every backend."""

import math

import numpy as np
import pytest

import unified as un
from unified import nn

ROWS = un.TensorSpec(("batch", 4), un.float64)
WEIGHTS = np.random.default_rng(0).normal(size=(4, 4))
NAMES = {"un": un, "np": np, "nn": nn, "math": math, "W": WEIGHTS}

# In each, `x` has the shape `(b, 4)`.
ON_EVERY_BACKEND = [
    "nn.cross_entropy(un.tanh(x @ W), un.arange(b) % 4)",
    "x[un.arange(b), un.arange(b) % 4], x[1:], x[::2], x[-1], x[b // 2 :]",
    "x.reshape(-1), x.reshape(b, -1), x.reshape(2, -1, 2), un.mean(x, 0), un.var(x, 0)",
    "un.pad(x, ((0, -b % 4), (0, 0))), un.pad(x, ((2, 3), (0, 0)), 'reflect')",
    "un.eye(b, k=1) @ x * un.linspace(0, 1, b)[:, None], un.top_k(x, 1, axis=0)",
    "un.prod(x, 0), un.searchsorted(un.sort(x[:, 0]), x)",
    "nn.max_pool(nn.conv(x[:, None], W[:2, None, :2]), 2), nn.avg_pool(x[:, None], 2)",
    "nn.dropout(un.random.key(0), x, 0.5) + un.random.normal(un.random.key(1), x.shape)",
    "un.scan(lambda c, row: (un.tanh(c + row), c * b), un.zeros(4), x)",
    "un.vmap(un.grad(lambda w, row: un.sum(un.tanh(row @ w))), (None, 0))(un.asarray(W), x)",
]
OTHERS = [
    "un.astype(abs(x) * 50, un.uint8) < 100 * b, un.astype(abs(x), un.uint64) > -b",
    "un.astype(x, un.float32) / b, un.astype(x, un.float32) * b**-0.5, un.astype(x, un.int32) * b",
    "x * np.sqrt(b) / math.prod(x.shape), x * (np.int64(2) * b), x * math.ceil(b) * (b >> 1)",
    "un.asarray(x.shape), un.arange(b, 0, -2), un.arange(0.0, b, 2.0), un.full((b, 2), b)",
    "x[1:][1:] + x[2:] + x[1:-1] + un.diff(x, 2, 0), x[: b // 2 * 2].reshape(-1, 8)",
    "un.tile(x, (b, 1)), un.repeat(x, b, 1), un.roll(x, b // 2, 0), np.array_split(x, 3)",
    "un.fft.irfft(un.fft.rfft(x, axis=0), b, 0), un.fft.fftfreq(b), nn.one_hot(un.arange(b), b)",
    "un.random.permutation(un.random.key(0), x), un.random.integers(un.random.key(0), 0, b, (b,))",
    "un.vmap(lambda key: un.random.uniform(key, (b,)))(un.random.split(un.random.key(0), b))",
    "un.vmap(lambda column: un.mean(column) * column[::2], 1)(x)",
    "un.jvp(lambda x: un.cumulative_prod(x, axis=0), (x,), (x,))",
    "un.jacobian(lambda x: un.sin(x) @ W)(x), un.hessian(lambda x: un.var(x) ** 2)(x)",
    "un.scan(lambda c, _: (un.tanh(c), c), x, length=b, reverse=True)",
    "un.while_loop(lambda s: s[0] < b, lambda s: (s[0] + 1, un.sin(s[1])), (0, x), max_steps=b)",
    "un.cond(un.asarray(b) > 2, lambda x: x / b, lambda x: x * b, x)",
    "un.function(lambda x, n: x.reshape(n, 2, 2) / x.shape[0])(x, b)",
    "un.checkpoint(lambda x: un.mean(un.sin(x), 0))(x)",
    "un.make_graph(lambda x: un.mean(x, 0), un.TensorSpec(('m', 4), x.dtype))(x[::2])",
]
NEED_A_NUMBER = [
    "len(x)", "list(x)", "int(b)", "float(b)", "range(b)", "[0] * b", "math.sqrt(b)", "b & 1",
    "max(b, 2)", "b == 3", "b != 3", "bool(b)", "b in (1, 2)", "x.shape == (3, 4)",
    "f'{b:d}'", "np.eye(b)", "np.arange(b)", "np.concatenate(x)",
    "np.piecewise(x, x > 0, [np.exp])",
]  # fmt: skip


def _function(expression):
    return lambda x: eval(expression, {**NAMES, "x": x, "b": x.shape[0]})


def _rows(count):
    return np.random.default_rng(count).normal(size=(count, 4))


def _check(expression, counts):
    def with_gradient(x):
        with un.GradientTape() as tape:
            tape.watch(x)
            values = un.tree_leaves(_function(expression)(x))
            loss = un.sum(x) + sum(un.sum(un.sin(y)) for y in values if y.dtype.kind == "f")
        return [*values, tape.gradient(loss, x)]

    graph = un.make_graph(with_gradient, ROWS)
    for x in map(_rows, counts):
        with un.backend("numpy"):
            expected = [y.numpy() for y in with_gradient(un.asarray(x))]
        for found, wanted in zip(graph(x), expected, strict=True):
            np.testing.assert_allclose(found.numpy(), wanted, 1e-9, 1e-12, strict=True)


@pytest.mark.parametrize("expression", ON_EVERY_BACKEND)
def test_one_graph_serves_every_size_on_every_backend(expression, backend):
    _check(expression, (1, 5))


@pytest.mark.parametrize("expression", OTHERS)
def test_one_graph_serves_every_size(expression):
    _check(expression, (1, 2, 3, 6))


def test_the_gradient_graph_of_a_mean_divides_by_each_batch_size(backend):
    graph = un.make_graph(lambda x: un.mean(x**2), ROWS).gradients().optimize()
    for x in map(_rows, (1, 3, 8)):
        value, gradient = un.tree_leaves(graph(x))
        np.testing.assert_allclose(value.numpy(), np.mean(x**2))
        np.testing.assert_allclose(gradient.numpy(), 2 * x / x.size)


@pytest.mark.parametrize("expression", NEED_A_NUMBER)
def test_python_cannot_read_a_named_size(expression):
    with pytest.raises(un.TraceError, match="by name only"):
        un.make_graph(_function(expression), ROWS)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x.reshape(3, 4)", "^reshape: "),
        ("x.reshape(-1, 8)", "^reshape: "),
        ("un.split(x, 2)", "^split: "),
        ("x + un.ones((3, 4))", "^add: .* fits only itself"),
        ("x[: b + 1]", "^getitem: "),
    ],
)
def test_a_shape_that_fits_some_sizes_only_is_refused_when_traced(expression, message):
    with pytest.raises(un.ShapeError, match=message):
        un.make_graph(_function(expression), ROWS)


@pytest.mark.parametrize("edit", [lambda graph: graph, un.Graph.optimize])
@pytest.mark.parametrize(
    ("expression", "fits", "misfits"),
    [
        ("x[2]", 3, 2),
        ("x[1:]", 1, 0),
        ("x[:, :b]", 4, 5),
        ("un.top_k(x, 2, axis=0)", 2, 1),
        ("un.astype(x, un.uint8) + 100 * b", 2, 3),
        ("nn.max_pool(x.T[None], 3)", 3, 2),
    ],
)
def test_a_size_that_does_not_fit_is_refused_when_called(expression, fits, misfits, edit):
    graph = edit(un.make_graph(_function(expression), ROWS))
    graph(abs(_rows(fits)))
    with pytest.raises(un.ShapeError, match=f"batch is {misfits}"):
        graph(abs(_rows(misfits)))


def test_one_name_stands_for_one_size(backend):
    graph = un.make_graph(un.add, ROWS, ROWS)
    with pytest.raises(un.ShapeError, match="batch is 3, and a name stands for one size"):
        graph(_rows(3), _rows(1))


def test_each_none_is_a_size_of_its_own():
    spec = un.TensorSpec((None, None), un.float64)
    graph = un.make_graph(lambda x: x.T / x.shape[0], spec)
    np.testing.assert_array_equal(graph(_rows(2)).numpy(), _rows(2).T / 2)
    with pytest.raises(un.ShapeError, match="fits only itself"):
        un.make_graph(lambda x: x + x.T, spec)
