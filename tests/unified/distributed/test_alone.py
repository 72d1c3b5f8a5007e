"""Without `initialize`, the process is a group of one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unified as un
from unified import distributed as dist


def test_initialize_without_a_group_changes_nothing():
    dist.initialize()
    dist.initialize("127.0.0.1:1", 1, 0)
    dist.shutdown()
    assert (dist.rank(), dist.size(), dist.alive()) == (0, 1, [0])


def test_the_collectives_and_their_gradients(mode):
    def fn(x):
        dist.barrier()
        tree = dist.broadcast({"x": dist.all_reduce(x, "mean"), "none": None, "empty": ()})
        return dist.all_gather(dist.all_reduce(tree["x"], "max") ** 2)

    x = np.array([1.0, -2.0])
    assert_array_equal(mode(fn)(x).numpy(), [[1.0, 4.0]], strict=True)
    assert_array_equal(mode(un.grad(lambda x: un.sum(fn(x))))(x), 2 * x)
    assert dist.all_reduce({}) == {}


def test_a_graph_with_collectives_survives_a_file(tmp_path):
    un.make_graph(lambda x: dist.all_gather(dist.all_reduce(x)), un.ones(2)).save(tmp_path / "g")
    assert un.load_graph(tmp_path / "g")(un.ones(2)).tolist() == [[1, 1]]


def test_data_parallel_updates_arguments_as_the_function_does(backend):
    def step(weights, batch, same, *, scale, other):
        weights.assign_add(un.sum(batch, axis=0) * scale)
        batch += 1
        return same * 1, other

    weights, batch, other = un.Variable(np.zeros(2)), un.ones((3, 2)), un.ones(3)
    doubled, returned = dist.data_parallel(step)(weights, batch, batch, scale=0.5, other=other)
    assert weights.tolist() == [1.5, 1.5]
    assert batch.tolist() == doubled.tolist() == [[2, 2]] * 3
    assert returned.tolist() == [1, 1, 1]


def test_data_parallel_takes_a_new_float_at_each_call(backend):
    scaled = dist.data_parallel(lambda x, scale: un.sum(x * scale), (0, None))
    assert [scaled(un.ones(4), n + 0.125).item() for n in range(3)] == [0.5, 4.5, 8.5]


def test_data_parallel_marks_only_the_batches():
    weights = un.Variable(np.ones(2))
    fn = dist.data_parallel(lambda a, b, n: a["x"] * a["y"] * b * n, ({"x": -1, "y": None}, 0, 0))
    graph = un.make_graph(
        lambda x, y: fn({"x": x, "y": y}, weights, 2.0), un.ones((3, 2)), un.ones(2)
    )
    assert [node.attrs["axis"] for node in graph.nodes if node.op == "shard"] == [1]


def test_data_parallel_under_other_transforms(backend):
    fn = dist.data_parallel(lambda x: un.sum(x**3))
    x = np.arange(6.0).reshape(2, 3)
    assert_allclose(un.vmap(fn)(x), (x**3).sum(1))
    assert_allclose(un.hessian(fn)(x[1]), np.diag(6 * x[1]))
    assert_allclose(un.jvp(fn, (x,), (np.ones((2, 3)),))[1], (3 * x**2).sum())


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: dist.all_reduce(1, "median"), un.NotFoundError, "'prod'"),
        (lambda: dist.all_reduce({"a": "text"}), un.DTypeError, "all_reduce"),
        (lambda: dist.broadcast(1, root=1), un.BoundsError, "0 to 0"),
        (lambda: dist.broadcast(1, root=0.0), un.DTypeError, "root"),
        (un.function(dist.alive), un.TraceError, "alive"),
        (lambda: dist.data_parallel(3), un.DTypeError, "function"),
        (lambda: dist.data_parallel(un.sum, (0, 0))(np.ones(2)), un.ShapeError, "in_axes"),
        (lambda: dist.data_parallel(un.sum, 1)(np.ones(2)), un.BoundsError, "data_parallel"),
        (lambda: dist.initialize("127.0.0.1:1"), un.DTypeError, "num_processes and process_id"),
        (lambda: dist.initialize("127.0.0.1", 2, 0), un.DomainError, "host:port"),
        (lambda: dist.initialize("127.0.0.1:70000", 2, 0), un.DomainError, "host:port"),
        (lambda: dist.initialize("127.0.0.1:1", 2, 2), un.BoundsError, "process_id"),
        (lambda: dist.initialize("127.0.0.1:1", 0, 0), un.DomainError, "num_processes"),
        (lambda: dist.initialize(timeout=0), un.DomainError, "timeout"),
        (lambda: dist.initialize(timeout="1"), un.DTypeError, "timeout"),
    ],
)
def test_bad_input_is_explained(call, error, text):
    with pytest.raises(error, match=text):
        call()
