"""A graph with named sizes is compiled once."""

import numpy as np
import pytest

import unified as un
from benchmarks.memory import allocated_by
from unified.backends.graph.compiler import executable
from unified.backends.graph.compiler.lowering import products

RNG = np.random.default_rng(0)


def attention(x, w, labels):
    h = un.nn.layer_norm(un.tanh(x @ w))
    logits = un.nn.softmax(h @ h.T) @ h
    return un.mean(un.nn.cross_entropy(logits, labels))


def differences(x, w, labels):
    y = un.concat([x[:1], x[1:] - x[:-1], x[::-2]]) @ w
    return un.sum(un.cumulative_sum(y, axis=0) ** 2) / x.shape[0] + un.max(un.sort(x, axis=0)[-1])


def recurrence(x, w, labels):
    def step(h, row):
        return un.tanh(h + row[0] @ w), h[row[1]]

    h, picks = un.scan(step, w[0], (x, labels), reverse=True)
    return un.sum(h) + un.sum(picks * un.arange(x.shape[0])) + un.sum(x[labels % x.shape[0]])


def on_the_host(x, w, labels):
    spectrum = un.abs(un.fft.rfft(x @ w, axis=0) + 1)
    return un.sum(spectrum) + un.sum(un.linalg.cholesky(x @ x.T + un.eye(x.shape[0])))


@pytest.fixture
def compilations(monkeypatch):
    made, make = [], executable.Code
    monkeypatch.setattr(executable, "Code", lambda x: made.append(1) or make(x))
    return made


@pytest.mark.parametrize("fn", [attention, differences, recurrence, on_the_host])
def test_one_compilation_serves_every_size(fn, compilations, monkeypatch):
    monkeypatch.setattr(products, "MAX_TILED_WORK", 2_000_000)
    specs = (
        un.TensorSpec(("n", "m"), float),
        un.TensorSpec(("m", 20), float),
        un.TensorSpec(["n"], int),
    )
    graph = un.make_graph(un.value_and_grad(fn, (0, 1)), *specs)
    for n, m in [(2, 1), (3, 7), (37, 16), (16, 33), (400, 300), (5, 2)]:
        args = RNG.normal(size=(n, m)), RNG.normal(size=(m, 20)) / m, RNG.integers(20, size=n)
        with un.backend("numpy"):
            expected = un.tree_leaves(un.value_and_grad(fn, (0, 1))(*map(un.asarray, args)))
        with un.backend("graph"):
            found = un.tree_leaves(graph(*args))
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a.numpy(), b.numpy(), atol=1e-11 * np.abs(b.numpy()).max())
    assert len(compilations) == 1


def test_sizes_that_do_not_fit_raise_and_empty_ones_run(on_graph):
    spec = un.TensorSpec(["n"], float)
    third, total = (un.make_graph(fn, spec) for fn in (lambda x: x[2] + un.max(x[3:]), un.sum))
    assert third(np.arange(5.0)).item() == 6
    for size in range(4):
        with pytest.raises(un.ShapeError):
            third(np.zeros(size))
    assert [total(np.ones(size)).item() for size in (3, 0, 1)] == [3, 0, 1]


def test_a_size_near_the_end_of_int64(on_graph):
    graph = un.make_graph(lambda x: un.sum(x) / x.shape[0] ** 4, un.TensorSpec(["n"], float))
    assert graph(np.ones(50_000)).item() == 50_000 / 50_000**4


def test_sizes_that_differ_share_memory(on_graph):
    def smoothed(x):
        for _ in range(40):
            x = un.tanh(x[1:] + x[:-1])
        return x

    graph, x = un.make_graph(smoothed, un.TensorSpec(["n"], float)), un.asarray(np.ones(200_000))
    graph(np.ones(50))
    assert allocated_by(lambda: graph(x)) < 5 * x.numpy().nbytes


def test_a_named_size_that_cannot_be_allocated(on_graph):
    graph = un.make_graph(lambda x: x[:, None, None] * x[:, None] * x, un.TensorSpec(["n"], float))
    assert graph(np.ones(2)).shape == (2, 2, 2)
    for size in (4000, 3_000_000):
        with pytest.raises(MemoryError):
            graph(np.ones(size))
