"""Zero beats infinity and NaN in the gradients of matrix products and convolutions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unified as un
from tests.unified.onnx.runtime import Exported
from unified.extend import apply, fallback_operation, lower


def noise(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def padded(*shape):
    """Return a batch whose odd samples are NaN or infinite, the same with zeros, and its mask."""
    x, keep = noise(*shape), np.arange(shape[0]) % 2 == 0
    x[1::4], x[3::4] = np.nan, np.inf
    return x, np.nan_to_num(x, posinf=0), keep


def masked_loss(layer):
    return lambda w, x, keep: un.sum(un.sin(un.where(keep, layer(x, w).T, 0)))


def dense_gradient(w, x):
    return x.T @ np.cos(x @ w)


# For each way to run a product: in registers, with a vector, in tiles with tails, and by BLAS.
@pytest.mark.parametrize("sizes", [(4, 2, 2), (50, 40, 1), (301, 19, 53), (270, 260, 250)])
def test_padded_rows_do_not_reach_the_weights(backend, sizes):
    (x, clean, keep), w = padded(*sizes[:2]), noise(*sizes[1:])
    slope = un.function(un.grad(masked_loss(un.matmul)))
    for batch in (clean, x, clean):
        assert_allclose(slope(w, batch, keep).numpy(), dense_gradient(w, clean), atol=1e-9)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x, w: un.einsum("ni,ij->nj", x, w),
        lambda x, w: un.tensordot(x, w, 1),
        lambda x, w: un.vecdot(x[:, None], w.T),
        lambda x, w: un.vmap(lambda row: row @ w)(x),
        lambda x, w: un.nn.conv(x[:, None], w.T[:, None])[..., 0],
    ],
)
def test_each_kind_of_product_at_first_and_second_order(layer):
    (x, clean, keep), w, v = padded(6, 3), noise(3, 2), noise(1, 3, 2)[0]

    def slope(w):
        return un.grad(masked_loss(layer))(w, x, keep)

    assert_allclose(slope(w).numpy(), dense_gradient(w, clean))
    curvature = -clean.T @ (np.sin(clean @ w) * (clean @ v))
    assert_allclose(un.grad(lambda w: un.sum(slope(w) * v))(w).numpy(), curvature)
    assert_allclose(un.jvp(slope, (w,), (v,))[1].numpy(), curvature)


def test_gradients_per_example(backend):
    (x, clean, keep), w = padded(6, 3), noise(3, 2)
    slopes = un.function(un.vmap(un.grad(masked_loss(un.matmul)), (None, 0, 0)))(w, x, keep)
    assert_allclose(slopes.numpy(), clean[..., None] * np.cos(clean @ w)[:, None])


def test_a_cropped_convolution_in_groups(backend):
    def loss(x, w):
        return un.sum(un.sin(un.nn.conv(x, w, groups=2, stride=2)[:, :3, :2]))

    x, w = noise(2, 4, 9), noise(4, 2, 3)
    with un.backend("numpy"):
        expected = un.grad(loss, (0, 1))(x, w)
    x[..., 5:], w[3] = np.nan, np.inf
    for found, wanted in zip(un.function(un.grad(loss, (0, 1)))(x, w), expected, strict=True):
        assert_allclose(found.numpy(), wanted.numpy())


@pytest.mark.parametrize("copies", [1, 9])
def test_what_is_not_masked_stays(mode, copies):
    inf, nan = np.inf, np.nan
    a = np.tile([[inf, 1], [inf, -inf], [nan, 2], [0, 3]], (copies, copies))
    b = np.tile([[0, 1, -1, 0], [1, 1, 1, -inf]], (copies, copies))
    expected = [[1, inf, -inf, -inf], [-inf, nan, -inf, inf], [2, nan, nan, -inf], [3, 3, 3, -inf]]
    found = mode(lambda a, b: apply("matmul_no_nan", a, b))(a, b)
    assert_array_equal(found.numpy(), np.tile(expected, (copies, copies)) * copies)


def test_forward_mode_keeps_the_zeros_of_a_matrix():
    matrix = np.array([[0.0, 3], [2, 0], [0, -1]])
    found = un.jacobian(lambda p: matrix @ un.sqrt(p))(np.array([0.0, 1]))
    assert_array_equal(found.numpy(), [[0, 1.5], [np.inf, 0], [0, -0.5]])


def test_a_step_that_meets_its_first_nan_updates_its_variable_once(backend):
    (x, clean, keep), expected = padded(8, 300), noise(300, 200) / 20
    w = un.Variable(expected)

    @un.function
    def step(x):
        w.assign_sub(un.grad(masked_loss(un.matmul))(w, x, keep) / 1000)

    for batch in (clean, x, x):
        step(batch)
        expected = expected - dense_gradient(expected, clean) / 1000
    assert_allclose(w.numpy(), expected, atol=1e-12)


def test_a_step_that_meets_its_first_nan_has_its_effects_once(backend):
    (x, clean, keep), w, seen = padded(8, 300), noise(300, 200) / 20, []

    def log(gradient):
        seen.append(np.array(gradient))
        return gradient

    logged = un.define_op("logging_a_gradient", {"numpy": log}, replace=True, stateful=True)
    un.function(lambda x: logged(un.grad(masked_loss(un.matmul))(w, x, keep)))(x).numpy()
    assert_allclose(seen, [dense_gradient(w, clean)], atol=1e-12)


def test_inside_a_loop(backend):
    (x, clean, keep), w = padded(24, 10), noise(10, 12)

    def loss(w):
        def step(total, batch):
            return total + masked_loss(un.matmul)(w, batch, keep), None

        return un.scan(step, 0.0, np.stack([clean, x, clean]))[0]

    assert_allclose(un.function(un.grad(loss))(w).numpy(), 3 * dense_gradient(w, clean))


def test_a_saved_an_exported_and_a_lowered_graph(tmp_path):
    (x, clean, keep), w = padded(6, 3), noise(3, 2)
    graph = un.make_graph(un.grad(masked_loss(un.matmul)), w, x, keep)
    graph.save(tmp_path / "graph")
    for run in (un.load_graph(tmp_path / "graph"), lower(graph, lambda op: False), Exported(graph)):
        assert_allclose(un.tree_leaves(run(w, x, keep))[0], dense_gradient(w, clean))


def test_a_backend_without_the_kernel():
    (x, clean, keep), context = padded(6, 3), un.get_backend("numpy")
    operation = fallback_operation(context, "matmul_no_nan")
    for batch in (x, clean):
        (found,) = operation.execute(context.handle(np.diag(keep * 1.0)), context.handle(batch))
        assert_array_equal(found.numpy(), clean)
