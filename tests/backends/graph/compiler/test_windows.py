"""Convolution, pooling and transposing copies. Small whole numbers give exact sums in any order."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import unified as un
from benchmarks.memory import allocated_by
from unified.backends.graph.compiler import executable
from unified.backends.graph.compiler.loops import scheduling
from unified.conformance._records import RECORDS

pytestmark = pytest.mark.usefixtures("on_graph")


def whole(*shapes, dtype="float32"):
    rng = np.random.default_rng(0)
    return [rng.integers(-3, 4, shape).astype(dtype) for shape in shapes]


def with_gradients(fn):
    def both(cotangent, *inputs):
        value, pull_back = un.vjp(fn, *inputs)
        return [value, *pull_back(cotangent)]

    return both


def by_torch(fn, *arrays):
    """Return a cotangent, and the value with its gradients."""
    sources = [torch.tensor(x, requires_grad=True) for x in arrays]
    value = fn(*sources)
    (cotangent,) = whole(value.shape, dtype=arrays[0].dtype)
    gradients = torch.autograd.grad(value, sources, torch.tensor(cotangent))
    return cotangent, [x.detach().numpy() for x in (value, *gradients)]


def assert_all_equal(found, expected):
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(actual.numpy(), wanted, strict=True)


def assert_conv_like_torch(x, weight, settings, dtype="float32", is_turned=False):
    """With `is_turned`, the channels lie last in memory, as an earlier layer leaves them."""
    arrays = whole(x, weight, dtype=dtype)
    theirs = getattr(functional, f"conv{len(x) - 2}d")
    cotangent, expected = by_torch(lambda *xs: theirs(*xs, **settings), *arrays)
    both = with_gradients(lambda *xs: un.nn.conv(*xs, **settings))
    images = [cotangent, arrays[0]]
    if is_turned:
        turned = un.function(lambda g, x, w: both(un.moveaxis(g, -1, 1), un.moveaxis(x, -1, 1), w))
        found = turned(*[np.moveaxis(x, 1, -1).copy() for x in images], arrays[1])
    else:
        found = un.function(both)(*images, arrays[1])
    assert_all_equal(found, expected)


CONVOLUTIONS = {
    "tiles": ((3, 37, 9, 11), (70, 37, 3, 3), {"padding": 1}),
    "tiles, groups": ((2, 12, 9, 8), (10, 6, 3, 2), {"groups": 2, "stride": 2, "dilation": (1, 2)}),
    "tiles, three axes": ((1, 5, 4, 7, 9), (6, 5, 2, 3, 2), {"stride": (1, 2, 3)}),
    "panels": ((2, 96, 5, 6), (128, 96, 3, 2), {"padding": (1, 0)}),
    "panels, groups": ((1, 192, 9), (192, 96, 1), {"groups": 2}),
    "phases": ((2, 7, 19, 20), (9, 7, 5, 3), {"stride": (3, 2), "padding": (2, 1)}),
    "phases, gaps": ((1, 6, 40), (5, 6, 4), {"stride": 2, "dilation": 3, "padding": 11}),
    "patches": ((2, 3, 8, 12), (8, 3, 4, 4), {"stride": 4}),
    "depthwise": ((2, 18, 7, 40), (18, 1, 3, 3), {"groups": 18, "padding": 1}),
    "few channels": ((2, 6, 9, 12), (4, 3, 3, 2), {"groups": 2, "stride": (2, 3)}),
    "from an image": ((2, 3, 12, 13), (7, 3, 5, 4), {"stride": 2, "padding": 2}),
    "a long window": ((2, 2, 4270), (2, 1, 71), {"groups": 2}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_conv_and_its_gradients_match_pytorch(name):
    assert_conv_like_torch(*CONVOLUTIONS[name])


@pytest.mark.parametrize("name", ["tiles", "depthwise"])
def test_conv_in_many_chunks_with_the_channels_last_in_memory(name, monkeypatch):
    monkeypatch.setattr(scheduling, "WORK_PER_CHUNK", 16)
    assert_conv_like_torch(*CONVOLUTIONS[name], "float64", is_turned=True)


@pytest.mark.parametrize("rim_is_read", [False, True])
def test_an_inputs_gradient_is_gathered_as_far_as_it_is_read(rim_is_read, on_graph):
    x, weight = whole((2, 6, 40), (7, 6, 3))
    cotangent, (_, expected, _) = by_torch(functional.conv1d, x, weight)

    def inside(*arrays):
        gradient = with_gradients(un.nn.conv)(*arrays)[1]
        return [gradient[..., 1:-1], *[gradient] * rim_is_read]

    graph = un.make_graph(inside, cotangent, x, weight)
    assert "+=" not in on_graph.stages(graph).loops
    assert_all_equal(graph(cotangent, x, weight), [expected[..., 1:-1], *[expected] * rim_is_read])


@pytest.mark.parametrize("groups", [1, 16])
def test_no_window_is_copied_and_nothing_is_left_to_numpy(groups, on_graph):
    x, weight = whole((2, 16, 30, 30), (16, 16 // groups, 5, 5))
    both = with_gradients(lambda *xs: un.nn.conv(*xs, padding=2, groups=groups))
    graph = un.make_graph(both, x, x, weight)
    assert "numpy" not in on_graph.stages(graph).loops
    assert allocated_by(lambda: graph(x, x, weight)) < 12 * x.nbytes


@pytest.mark.parametrize("groups", [1, 6])
def test_zero_beats_infinity_and_nan_in_the_gradients(groups):
    x, weight, cotangent = whole((2, 6, 13), (6, 6 // groups, 3), (2, 6, 11))
    x[0, 1, 2], x[1, 5, 12], weight[2, 0, 0], cotangent[1, 3, 10] = np.nan, np.inf, np.inf, -np.inf
    cotangent[0] = 0
    settings = {"stride": (1,), "dilation": (1,), "groups": groups}
    with np.errstate(invalid="ignore"):
        expected = [
            RECORDS["conv_transpose_no_nan"].reference(cotangent, weight, sizes=(13,), **settings),
            RECORDS["conv_weight_no_nan"].reference(x, cotangent, window=(3,), **settings),
        ]
    both = un.function(with_gradients(lambda *xs: un.nn.conv(*xs, groups=groups)))
    assert_all_equal(both(cotangent, x, weight)[1:], expected)


def test_a_long_sum_for_a_depthwise_weight_does_not_drift():
    x, weight = np.full((6, 2, 300, 300), 0.1, np.float32), np.ones((2, 1, 1, 1), np.float32)
    slope = un.function(un.grad(lambda w, x: un.sum(un.nn.conv(x, w, groups=2))))(weight, x)
    np.testing.assert_allclose(slope.numpy(), x[:, 0].sum(dtype=float), rtol=1e-5)


@pytest.mark.parametrize("groups", [1, 6])
def test_one_compilation_serves_every_batch_and_length(groups, monkeypatch):
    made, make = [], executable.Code
    monkeypatch.setattr(executable, "Code", lambda x: made.append(1) or make(x))

    def loss(conv, x, weight):
        return (conv(x, weight, stride=2, padding=1, groups=groups) ** 2).sum()

    specs = un.TensorSpec(("n", 6, "m"), float), un.TensorSpec((6, 6 // groups, 3), float)
    graph = un.make_graph(un.grad(lambda *xs: loss(un.nn.conv, *xs), (0, 1)), *specs)
    for n, m in [(1, 1), (3, 70), (40, 9)]:
        arrays = whole((n, 6, m), specs[1].shape, dtype=float)
        sources = [torch.tensor(x, requires_grad=True) for x in arrays]
        expected = torch.autograd.grad(loss(functional.conv1d, *sources), sources)
        assert_all_equal(graph(*arrays), [x.numpy() for x in expected])
    assert len(made) == 1


@pytest.mark.parametrize(
    ("name", "window", "settings"),
    [
        ("avg_pool", 2, {}),  # side by side, with a rest
        ("max_pool", 3, {"stride": 2, "padding": 1}),  # in phases
        ("avg_pool", 4, {"stride": (1, 3)}),
        ("avg_pool", 8, {"stride": 1}),  # in turn
    ],
)
def test_pooling_and_its_gradient_match_pytorch(name, window, settings):
    x = np.random.default_rng(0).permutation(2 * 3 * 11 * 75).reshape(2, 3, 11, 75).astype(float)
    theirs = getattr(functional, f"{name}2d")
    cotangent, expected = by_torch(lambda x: theirs(x, window, **settings), x)
    both = un.function(with_gradients(lambda x: getattr(un.nn, name)(x, window, **settings)))
    assert_all_equal(both(cotangent, x), expected)


def test_the_gradient_of_max_pool_shares_the_padded_input_and_the_maxima(on_graph):
    x, cotangent = whole((2, 3, 40, 40), (2, 3, 20, 20))
    both = with_gradients(lambda x: un.nn.max_pool(x, 3, stride=2, padding=1))
    text = on_graph.stages(un.make_graph(both, cotangent, x)).graph
    assert text.count("= update_slice(") == text.count("= max(") == 1


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(
    ("shape", "axes"), [((517, 301), (1, 0)), ((3, 21, 5, 70), (3, 2, 0, 1)), ((90, 6), (1, 0))]
)
def test_a_transposing_copy_is_turned_in_registers(shape, axes, dtype, on_graph):
    x = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
    graph = un.make_graph(lambda x: un.permute_dims(x[::-1][1:], axes), x)
    if dtype == "float32":  # a narrow vector holds too few of the others
        assert "unified.turn" in on_graph.stages(graph).llvm
    assert_all_equal([graph(x)], [x[::-1][1:].transpose(axes)])
