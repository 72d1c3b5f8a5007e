"""Simplified and fused programs give what eager code gives."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from math import prod

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st

import unified as un
from tests.backends.numpy.test_buffers import programs as buffer_programs
from tests.backends.numpy.test_buffers import run
from unified._graph.lowering import lower
from unified.backends.numpy.program import blocks, fusion, threads, writing
from unified.conformance import run_suite, strategies
from unified.extend import optimize


@pytest.fixture(params=["one thread", "threads"])
def tiny_blocks(request, monkeypatch):
    """Fuse whatever has an axis, in blocks of two or so elements."""
    monkeypatch.setattr(fusion, "MIN_BYTES_FOR_BLOCKS", 17)
    monkeypatch.setattr(fusion, "MIN_BYTES_FOR_THREADS", 17)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 16)
    monkeypatch.setattr(blocks, "_SHARED_BLOCK_BYTES", 48)
    with ThreadPoolExecutor(2) as pool:
        if request.param == "threads":
            monkeypatch.setattr(blocks, "MIN_BYTES_FOR_THREADS", 17)
            monkeypatch.setattr(threads, "_pool", lambda: (pool, 2))
        yield


@settings(max_examples=150)
@given(buffer_programs, st.lists(st.integers(1, 14), max_size=2))
def test_views_and_updates_around_groups(tiny_blocks, program, kept):
    arrays = [np.arange(9.0).reshape(3, 3) - 4, np.arange(9.0).reshape(3, 3) ** 2 % 7]
    tensors = list(map(un.asarray, arrays))
    results = un.function(lambda x, y: run(un, program, kept, x, y))(*tensors)
    expected = run(np, program, kept, *arrays)
    for tensor, array in zip([*results, *tensors], [*expected, *arrays], strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


@settings(max_examples=15)
@given(strategies.programs())
def test_random_programs_and_their_gradients(tiny_blocks, program):
    program.check(un.get_backend("numpy"))


@pytest.mark.parametrize("tiny_blocks", ["one thread"], indirect=True)
def test_kernels_that_are_no_ufuncs(tiny_blocks, monkeypatch):
    def blocked(node):  # the suite's largest arrays would make 100,000 blocks of two
        monkeypatch.setattr(blocks, "_BLOCK_BYTES", max(16, prod(node.outputs[0].shape) // 64))
        return blocks.Blocked(node)

    monkeypatch.setattr(writing, "Blocked", blocked)
    report = run_suite("numpy", ops=["pow", "where", "expm1", "tanh", "relu"], examples=0)
    assert report.passed, str(report)


def rosenbrock(x):
    return un.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def large_gradient_is_right():
    x = np.random.default_rng(0).normal(size=600_001)
    found = un.function(un.grad(rosenbrock))(x).numpy()
    np.testing.assert_allclose(found, scipy.optimize.rosen_der(x), rtol=1e-10, atol=1e-10)
    np.testing.assert_array_equal(found, un.grad(rosenbrock)(x).numpy())


def test_at_full_size():
    large_gradient_is_right()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    threads._pool.cache_clear()
    large_gradient_is_right()
    child = multiprocessing.get_context("fork").Process(target=large_gradient_is_right)
    child.start()
    child.join(60)
    threads._pool()[0].shutdown()
    threads._pool.cache_clear()
    assert child.exitcode == 0


def simplified_ops(fn, *args):
    graph = lower(un.make_graph(fn, *args), un.get_backend("numpy").kernels.__contains__)
    return [node.op for node in optimize(graph).nodes if not node.is_constant]


@pytest.mark.parametrize(
    ("fn", "ops"),
    [
        (lambda x: un.sum(un.sin(x)), ["cos"]),
        (lambda x: un.sum(-3 * un.exp(-x)), ["negative", "exp", "multiply", "negative"]),
        (lambda x: un.sum(x[0] + un.ones((5, 4))), []),
    ],
)
def test_ones_and_broadcasts_leave_a_gradient(fn, ops):
    x = np.arange(4.0)
    assert simplified_ops(un.grad(fn), x) == ops
    np.testing.assert_array_equal(un.function(un.grad(fn))(x).numpy(), un.grad(fn)(x).numpy())


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: un.multiply_no_nan(x, 0.0),
        lambda x: un.multiply_no_nan(np.inf, x),
        lambda x: un.multiply_no_nan(np.nan, x),
        lambda x: x * un.ones((2, 1)),
        lambda x: x + un.zeros(5),
        lambda x: 0.0 - (-x),
        lambda x: x + un.pad(x[1:], (1, 0)) * 0,
        lambda x: 1 / x,
    ],
)
def test_no_rewrite_changes_a_special_value(mode, fn):
    x = np.array([-0.0, 0.0, np.inf, np.nan, -2.0])
    with un.backend("numpy"):
        expected = fn(un.asarray(x)).numpy()
    np.testing.assert_array_equal(mode(fn)(un.asarray(x)).numpy(), expected, strict=True)
