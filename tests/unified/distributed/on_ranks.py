"""Tests that all ranks of a group run together. `test_group.py` starts them."""

import sys

import jax
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unified as un
from unified import distributed as dist

DTYPES = [
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    ml_dtypes.bfloat16, "float16", "float32", "float64", "complex64", "complex128",
]  # fmt: skip


def rows(*shape, seed=0):
    """Return the values of all ranks, and this rank's."""
    whole = np.random.default_rng(seed).normal(size=(dist.size(), *shape))
    return whole, un.asarray(whole[dist.rank()])


@pytest.fixture
def on_jax():
    with un.backend("jax"):
        yield


def test_the_worked_values(mode):
    assert mode(lambda: dist.all_reduce(1.0))().item() == 2.0
    assert mode(dist.all_gather)(un.asarray(dist.rank())).tolist() == [0, 1]
    assert dist.alive() == [0, 1]


@pytest.mark.parametrize("op", ["sum", "mean", "max", "min", "prod"])
def test_all_reduce_is_numpys_reduction(op):
    whole = {
        "floats": rows(2, 3)[0],
        "empty": np.zeros((2, 0, 2), np.float32),
        "others": [np.int8([[100, -3], [100, 5]]), np.array([True, True]), np.float16([1.5, 3])],
        "nan": np.array([[1, np.nan], [np.nan, 2]]),
        "large": np.array([2**60 + 1, 2]),
    }
    found = dist.all_reduce(un.tree_map(lambda x: x[dist.rank()], whole), op)
    for got, x in zip(un.tree_leaves(found), un.tree_leaves(whole), strict=True):
        assert_array_equal(got.numpy(), getattr(np, op)(x, axis=0), strict=True)


def test_the_mean_of_halves_does_not_overflow_and_complex_numbers_add():
    assert dist.all_reduce(np.float16(60000), "mean").item() == 60000
    assert dist.all_reduce(1j + dist.rank()).item() == 1 + 2j


def test_every_bit_of_every_dtype_arrives():
    noise = np.random.default_rng(0).integers(256, size=(2, 48), dtype=np.uint8)
    noise[:, :16], noise[:, 16:24] = 255, np.array([-0.0]).view(np.uint8)  # NaNs, and a signed zero
    whole = [noise > 99 if dtype == "bool" else noise.view(dtype) for dtype in DTYPES]
    whole += [np.zeros((2, 0)), np.arange(12).reshape(2, 3, 2).mT, np.int8([1, 2])]
    own = [x[dist.rank()] for x in whole]
    for x, gathered, sent in zip(whole, dist.all_gather(own), dist.broadcast(own, 1), strict=True):
        for got, expected in ((gathered.numpy(), x), (sent.numpy(), x[1])):
            assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
            assert got.tobytes() == expected.tobytes()


COLLECTIVES = {
    "sum": (dist.all_reduce, lambda x: x.sum(0)),
    "mean": (lambda x: dist.all_reduce([x, 1], "mean")[0], lambda x: x.mean(0)),
    "max": (lambda x: dist.all_reduce(x, "max"), lambda x: x.max(0)),
    "prod": (lambda x: dist.all_reduce(x, "prod"), lambda x: x.prod(0)),
    "gather": (lambda x: dist.all_gather(x)[::-1] * x, None),
    "broadcast": (lambda x: dist.broadcast([x, x, 3], 1)[0], lambda x: x[1]),
}


@pytest.mark.parametrize("wrap", [lambda f: f, un.function], ids=["eager", "compiled"])
@pytest.mark.parametrize("name", COLLECTIVES)
def test_two_orders_of_gradients_are_those_of_the_sum_over_ranks(name, wrap):
    ours, reference = COLLECTIVES[name]
    (whole, _), (weights, weight) = rows(3), rows(3, seed=1)
    whole[:, 0] = 0.5  # a tie

    def total(x):
        results = [reference(x) if reference else x[::-1] * own for own in x]
        return sum((w * y**3).sum() for w, y in zip(weights, results, strict=True))

    with jax.enable_x64(True):
        first = jax.jit(jax.grad(total))(whole)
        second = jax.jit(jax.grad(lambda x: (jax.grad(total)(x) ** 2).sum()))(whole)
    gradient = un.grad(wrap(lambda x: un.sum(weight * ours(x) ** 3)))
    x = un.asarray(whole[dist.rank()])
    assert_allclose(gradient(x), np.asarray(first)[dist.rank()], rtol=1e-12)
    found = wrap(un.grad(lambda x: un.sum(gradient(x) ** 2)))(x)
    assert_allclose(found, np.asarray(second)[dist.rank()], rtol=1e-12)


def test_collectives_run_in_loops_checkpoints_and_vmap(mode):
    whole, x = rows(3)

    def loss(x):
        step = un.checkpoint(lambda y: dist.all_reduce(y * x))
        return un.sum(un.scan(lambda y, _: (step(y), None), un.ones(3), un.zeros(2))[0])

    assert_allclose(mode(un.grad(loss))(x), 4 * whole.sum(0))  # of two ranks' squared sums
    assert_array_equal(mode(un.vmap(dist.all_gather))(x), whole.T)


def test_an_unused_collective_still_runs_at_each_call(backend):
    def unused(x):
        dist.barrier()
        dist.all_reduce(x)
        return x

    if dist.rank() == 0:
        compiled = un.function(unused)
        compiled(un.ones(())), compiled(un.ones(()))
    else:
        for _ in range(2):
            dist.barrier()
            assert dist.all_reduce(2.0).item() == 3


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda rank: dist.all_reduce(np.ones(2 + rank)), un.ShapeError, "2.*3"),
        (lambda rank: dist.all_gather([1, 1.0][rank]), un.ShapeError, "int64.*float64"),
        (lambda rank: dist.all_reduce(1.0, ["sum", "mean"][rank]), un.ShapeError, "mean"),
        (lambda rank: dist.all_reduce({"ab"[rank]: 1.0}), un.ShapeError, "'a'.*'b'"),
        (lambda rank: dist.broadcast([[1], 2] if rank else [1, [2]]), un.ShapeError, "at"),
        (lambda rank: dist.broadcast(1, root=rank), un.ShapeError, "from rank 1"),
        (lambda rank: dist.all_reduce([1] * 99) if rank else dist.barrier(), un.BackendError, ""),
    ],
)
def test_ranks_that_disagree_are_told_and_can_go_on(call, error, text):
    with pytest.raises(error, match=f"same calls.*{text}"):
        call(dist.rank())
    assert dist.all_reduce(1).item() == 2


def test_what_was_traced_before_initialize_is_traced_again_or_refused():
    early = sys.modules["__main__"]
    assert early.compiled(1.0).shape == (2,)
    with pytest.raises(un.BackendError, match="group of 1"):
        early.graph(un.ones(()))
    with pytest.raises(un.BackendError, match="already"):
        dist.initialize()


def squared_error(w, x, y):
    return un.mean((x @ w - y) ** 2)


def problem(batch):
    rng = np.random.default_rng(batch)
    w, x, y = rng.normal(size=5), rng.normal(size=(batch, 5)), rng.normal(size=batch)
    return w, x, y, x @ w - y


@pytest.mark.parametrize("batch", [1, 7, 16])
def test_data_parallel_gradients_inside_and_outside(backend, batch):
    w, x, y, residual = problem(batch)
    expected = [2 * residual @ x / batch, 2 * np.outer(residual, w) / batch]
    inside = dist.data_parallel(un.grad(squared_error, (0, 1)), (None, 0, 0))
    outside = un.grad(dist.data_parallel(squared_error, (None, 0, 0)), (0, 1))
    for gradient in (inside, outside):
        for got, wanted in zip(gradient(w, x, y), expected, strict=True):
            assert_allclose(got, wanted, rtol=1e-12)


@pytest.mark.parametrize("axis", [0, -1])
def test_data_parallel_splits_the_work(on_jax, monkeypatch, axis):
    programs, compile_ = [], jax.stages.Lowered.compile

    def spy(*args):
        programs.append(compile_(*args))
        return programs[-1]

    x, w = np.ones((48, 48)), np.ones((48, 5))
    monkeypatch.setattr(jax.stages.Lowered, "compile", spy)
    found = dist.data_parallel(lambda x, w: un.sum(un.tanh(x) @ w), (axis, None))(x, w)
    assert_allclose(found, 48 * 48 * 5 * np.tanh(1))
    text = programs[-1].as_text()
    assert ("f64[12,48]" if axis == 0 else "f64[48,12]") in text  # a quarter on each of 4 devices
    assert "all-reduce" in text
    assert "all-gather" not in text


def test_data_parallel_ops_that_look_across_the_batch(on_jax):
    def fn(xp, x):
        return [
            xp.argmax(x, axis=0), xp.sort(x, axis=0), xp.cumulative_sum(x, axis=0), xp.any(x > 2),
            xp.all(x > -9), xp.prod(x), x[::-1], x[1:] - x[:-1], xp.max(x), xp.sum(x * 1j),
        ]  # fmt: skip

    x = problem(7)[1]
    for got, expected in zip(dist.data_parallel(lambda x: fn(un, x))(x), fn(np, x), strict=True):
        assert_allclose(got, expected, rtol=1e-12)
    assert dist.data_parallel(un.sum)(np.zeros((0, 3))).item() == 0


def test_data_parallel_checks_bounds_on_every_rank(on_jax):
    pick = dist.data_parallel(lambda table, index: table[index], (None, 0))
    with pytest.raises(un.BoundsError, match="7"):
        pick(np.arange(5.0), np.array([0, 1, 2, 3, 7]))
    assert pick(np.arange(5.0), np.array([0, 1, 2, 3, -1])).tolist() == [0, 1, 2, 3, 4]


def test_data_parallel_with_a_collective_and_a_numpy_kernel(on_jax):
    double = un.define_op("double_on_host", {"numpy": lambda x: 2 * x}, replace=True)
    x = problem(7)[1]
    found = dist.data_parallel(lambda x: dist.all_reduce(un.sum(double(x + 1), axis=0)) + 1)(x)
    assert_allclose(found, 4 * (x + 1).sum(0) + 1, rtol=1e-12)


def test_data_parallel_refuses_different_batches(on_jax):
    total = dist.data_parallel(un.sum)
    for _ in range(2):
        with pytest.raises(un.BackendError, match=r"whole batch.*all_reduce"):
            total(rows(4)[1])
    with pytest.raises(un.ShapeError, match="whole batch"):
        total(np.ones(5 + dist.rank()))
    assert total(np.ones(4)).item() == 4


def test_data_parallel_refuses_different_constants(on_jax):
    own = np.full(4, dist.rank() + 1.0)
    for fn in (lambda x: un.sum(x * own), lambda x: un.sum(x[dist.rank() :: 2])):
        with pytest.raises(un.BackendError, match="closes over"):
            dist.data_parallel(fn)(np.ones(4))


def test_a_failed_numpy_kernel_is_an_error_on_every_rank(on_jax):
    fail = un.define_op("fail_on_host", {"numpy": lambda x: {}["key"]}, replace=True)
    with pytest.raises(un.BackendError, match="kernel failed"):
        dist.data_parallel(lambda x: fail(x))(np.ones(4))


def test_after_shutdown_each_rank_is_alone(on_jax):
    total = dist.data_parallel(un.sum)
    assert total(np.ones(4)).item() == 4
    own = dist.rank() + 1.0
    dist.shutdown()
    assert (dist.rank(), dist.size(), dist.alive()) == (0, 1, [0])
    assert total(np.full(4, own)).item() == 4 * own
    assert dist.all_reduce(own).item() == own
    with pytest.raises(un.BackendError, match="already"):
        dist.initialize()


if __name__ == "__main__":
    compiled = un.function(dist.all_gather)
    assert compiled(1.0).shape == (1,)
    graph = un.make_graph(dist.all_gather, un.ones(()))
    dist.initialize()
    sys.exit(pytest.main([__file__, "-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
