"""Convolution, pooling and the other layers: against PyTorch, and in the tails against mpmath."""

import mpmath
import numpy as np
import pytest
import torch
from scipy import special
from torch.nn import functional as F

import unified as un
from tests.unified.ops.like_torch import assert_like_torch, normal
from tests.unified.ops.support import assert_same, tensors
from unified.backends.numpy.kernels import convolutions as numpy_kernels
from unified.conformance._records import RECORDS


def assert_conv_like_torch(x, weight, settings, **options):
    theirs = getattr(F, f"conv{weight.ndim - 2}d")
    functions = [lambda x, w, fn=fn: fn(x, w, **settings) for fn in (un.nn.conv, theirs)]
    assert_like_torch(*functions, x, weight, **options)


@pytest.mark.filterwarnings("ignore:Using padding='same':UserWarning")
@pytest.mark.parametrize(
    ("x", "weight", "settings"),
    [
        ((2, 3, 11), (4, 3, 3), {"stride": 3, "padding": 4}),
        ((3, 9), (2, 3, 8), {"padding": "valid"}),
        ((2, 2, 6, 7), (3, 2, 2, 4), {"padding": "same", "dilation": (3, 1)}),
        ((2, 4, 6, 7), (8, 1, 3, 2), {"stride": [2, 3], "padding": (1, 0), "groups": 4}),
        (
            (1, 4, 5, 4, 6),
            (6, 2, 2, 3, 2),
            {"stride": (1, 2, 2), "dilation": (2, 1, 3), "groups": 2},
        ),
        ((0, 2, 5, 5), (3, 2, 3, 3), {"padding": 1}),
        ((2, 4, 8, 9), (4, 2, 5, 2), {"stride": (2, 3), "groups": 2}),
        ((2, 2, 9), (5, 2, 3), {"stride": 2}),
    ],
)
def test_conv_matches_pytorch(x, weight, settings):
    assert_conv_like_torch(*normal(x, weight), settings)


@pytest.mark.parametrize("stride", [(2, 1), (3, 4)])
def test_conv_matches_pytorch_on_every_backend(backend, stride):
    settings = {"stride": stride, "padding": (1, 2), "dilation": (1, 2), "groups": 2}
    assert_conv_like_torch(*normal((2, 4, 6, 7), (6, 2, 3, 2)), settings, mode=un.function)


def test_complex_conv_matches_pytorch():
    a, b, c, d = normal((2, 2, 6), (2, 2, 6), (3, 2, 2), (3, 2, 2))
    assert_conv_like_torch((a + 1j * b) / 2, (c + 1j * d) / 2, {"stride": 2})


def test_conv_in_chunks_of_the_batch(monkeypatch):
    monkeypatch.setattr(numpy_kernels, "_CHUNK_BYTES", 700)  # two samples
    assert_conv_like_torch(*normal((5, 2, 9), (4, 1, 3)), {"groups": 2})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_stays_in_its_group_and_its_windows(backend, dtype):
    x, weight = np.ones((1, 2, 4), dtype), np.ones((4, 1, 2), dtype)
    x[0, 0, 0] = weight[0, 0, 0] = np.nan
    y, back = un.vjp(lambda x, w: un.nn.conv(x, w, groups=2), *tensors(x, weight))
    for_x, for_weight = back(un.ones_like(y))
    nan = np.nan
    assert_same(y[0], np.array([[nan, nan, nan], [nan, 2, 2], [2, 2, 2], [2, 2, 2]], dtype))
    assert_same(for_x[0], np.array([[nan, nan, nan, 2], [2, 4, 4, 2]], dtype))
    assert_same(for_weight[:, 0], np.array([[nan, 3], [nan, 3], [3, 3], [3, 3]], dtype))


@pytest.mark.parametrize(
    ("x", "weight", "settings"),
    [
        ((2, 64, 6, 7), (64, 1, 3, 3), {"padding": 1, "groups": 64}),
        ((1, 64, 2100), (64, 1, 11), {"stride": 2, "groups": 64}),
        ((2, 6, 9, 8), (4, 3, 3, 2), {"stride": (2, 3), "dilation": (2, 1), "groups": 2}),
    ],
)
def test_conv_with_few_channels_in_a_group_on_every_backend(backend, x, weight, settings):
    assert_conv_like_torch(*normal(x, weight), settings, mode=un.function)


def test_zero_beats_nan_in_the_gradients_of_a_depthwise_conv(mode):
    x, weight, g = normal((2, 64, 9), (64, 1, 5), (2, 64, 5))
    g[0], g[:, 3] = 0, 0
    sources = [torch.tensor(y, requires_grad=True) for y in (x, weight)]
    expected = torch.autograd.grad(F.conv1d(*sources, groups=64), sources, torch.tensor(g))
    x[0, 1, 4], weight[3, 0, 2] = np.nan, np.inf
    pull_back = mode(lambda g, *xs: un.vjp(lambda *xs: un.nn.conv(*xs, groups=64), *xs)[1](g))
    for actual, wanted in zip(pull_back(*tensors(g, x, weight)), expected, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted.numpy(), rtol=0, atol=1e-13)


def test_a_long_sum_for_a_depthwise_weight_does_not_drift(backend):
    x, weight = np.full((2, 64, 30_004), 0.1, np.float32), np.ones((64, 1, 5), np.float32)
    slope = un.grad(lambda w: un.sum(un.nn.conv(x, w, groups=64)))(un.asarray(weight))
    np.testing.assert_allclose(slope.numpy(), 6000, rtol=2e-5)


def test_conv_of_integer_pixels_takes_the_weights_dtype():
    x, weight = np.array([[[200, 100, 50]]], np.uint8), np.array([[[2, -0.5]]], np.float32)
    assert_same(un.nn.conv(x, weight), np.array([[[350, 175]]], np.float32))


@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
@pytest.mark.parametrize(
    ("shape", "ndim", "window", "settings"),
    [
        ((2, 3, 8), 1, 3, {}),
        ((2, 2, 7, 6), 2, 3, {"stride": 2, "padding": 1}),
        ((2, 7, 6), 2, (6, 5), {"stride": 1}),
        ((1, 2, 5, 4, 6), 3, (2, 3, 2), {"stride": (1, 2, 3), "padding": (1, 1, 0)}),
        ((0, 2, 4, 4), 2, 2, {}),
        ((1, 2, 9, 2), 2, (7, 4), {"stride": (4, 1), "padding": (3, 2)}),
    ],
)
def test_pooling_matches_pytorch(name, shape, ndim, window, settings):
    assert_like_torch(
        lambda x: getattr(un.nn, name)(x, window, **settings),
        lambda x: getattr(F, f"{name}{ndim}d")(x, window, **settings),
        *normal(shape),
    )


def test_max_pool_shares_ties_but_not_with_the_padding(mode):
    x = un.asarray([[[-np.inf, 5, 5, np.nan, 9, 1]]])
    y, back = un.vjp(mode(lambda x: un.nn.max_pool(x, 2, padding=1)), x)
    (slopes,) = back(un.ones_like(y))
    assert_same(y, [[[-np.inf, 5, np.nan, 1]]])
    assert_same(slopes, [[[1, 0.5, 0.5, 1, 0, 1]]])


@pytest.mark.parametrize(
    ("shape", "window", "stride", "padding"),
    [
        ((70, 31, 33), (3, 3), (2, 2), (1, 1)),
        ((3, 6000), (2,), (3,), (1,)),
        ((2, 9, 15, 20), (2, 3, 2), (1, 1, 2), (0, 1, 1)),
        ((4, 30, 40), (9, 8), (5, 4), (4, 0)),
    ],
)
def test_max_pool_shares_ties_in_a_large_array(mode, shape, window, stride, padding):
    """The first plane has odd values. NumPy's kernel takes another way for that block."""
    x = np.round(*normal(shape))
    x[0].flat[:300:7], x[0].flat[40] = -np.inf, np.nan
    settings = {"window": window, "stride": stride, "padding": padding}
    y, pull_back = un.vjp(mode(lambda x: un.nn.max_pool(x, **settings)), un.asarray(x))
    (g,) = normal(y.shape)
    (expected,) = RECORDS["max_pool"].gradient(g[None], x[None], **settings)
    np.testing.assert_allclose(pull_back(un.asarray(g))[0].numpy(), expected[0], rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("name", "window", "stride"), [("avg_pool", 3, 2), ("avg_pool", 9, 1), ("max_pool", 3, 1)]
)
def test_pooling_matches_pytorch_on_every_backend(backend, name, window, stride):
    settings = {"stride": stride, "padding": 1}
    assert_like_torch(
        lambda x: getattr(un.nn, name)(x, window, **settings),
        lambda x: getattr(F, f"{name}2d")(x, window, **settings),
        *normal((2, 3, 40, 21)),
        mode=un.function,
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_kept_and_accumulates_in_float32(dtype):
    x = un.full((1, 1, 4096), 32, dtype)
    for actual, expected in [
        (un.nn.conv(x, un.full(x.shape, 2**-10, un.float32)), 128),
        (un.nn.avg_pool(x, 4096), 32),
        (un.nn.max_pool(x, 4096), 32),
        (un.grad(lambda x: un.sum(un.nn.max_pool(x, 4096)))(x), 2**-12),
        (un.nn.layer_norm(un.asarray([-512, 512] * 64, dtype), un.ones(128))[1], 1),
        (un.nn.gelu(un.asarray(1024, dtype), approximate=True), 1024),
        (un.max(un.nn.dropout(un.random.key(0), x, 0.5)), 64),
    ]:
        assert actual.dtype == x.dtype
        assert un.all(actual == expected)


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_gelu_matches_pytorch(form):
    functions = lambda x: un.nn.gelu(x, form == "tanh"), lambda x: F.gelu(x, approximate=form)
    assert_like_torch(*functions, np.linspace(-4, 4, 17))


@pytest.mark.parametrize("approximate", [False, True])
def test_gelu_in_the_tails(backend, approximate):
    def exact(x):
        inner = mpmath.sqrt(2 / mpmath.pi) * (x + mpmath.mpf("0.044715") * x**3)
        return x * ((1 + mpmath.tanh(inner)) / 2 if approximate else mpmath.ncdf(x))

    def orders(x):
        first = un.grad(lambda x: un.sum(un.nn.gelu(x, approximate)))
        return un.stack(
            [un.nn.gelu(x, approximate), first(x), un.grad(lambda x: first(x).sum())(x)]
        )

    near, far = [-30, -20, -8, 0, 1e-30, 8], [1e200, np.inf, -1e200, -np.inf]
    with mpmath.workdps(300):
        expected = [[float(d) for d in mpmath.diffs(exact, mpmath.mpf(x), 2)] for x in near]
    expected += [[x, 1, 0] if x > 0 else [0, 0, 0] for x in far]
    found = un.function(orders)(un.asarray(near + far))
    np.testing.assert_allclose(found.numpy().T, expected, rtol=1e-11, atol=1e-290)


def test_many_float32_round_as_closely_as_few():
    """NumPy's kernels take other ways for long arrays."""
    x = np.float32([*np.linspace(-16, 7, 40_000), 0, 1e-30, 1e30, np.inf, -np.inf, np.nan])
    x = x.reshape(2, -1).T
    for ours, exact, ulps in [
        (un.special.ndtr, special.ndtr, 1),
        (un.nn.sigmoid, special.expit, 4),
    ]:
        expected = exact(x.astype(float)).astype(np.float32)
        assert_same(ours(un.asarray(x.T).T), expected, ulps=ulps, floor=np.finfo("f").tiny)


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_gelu_of_many_float32(backend, form):
    x = np.linspace(-9, 9, 40_000, dtype=np.float32)
    source = torch.tensor(x.astype(float), requires_grad=True)
    inner = 2 * (2 / np.pi) ** 0.5 * (source + 0.044715 * source**3)
    value = source * (inner.sigmoid() if form == "tanh" else torch.erfc(-source / 2**0.5) / 2)
    (slope,) = torch.autograd.grad(value.sum(), source)
    y, pull_back = un.vjp(lambda x: un.nn.gelu(x, form == "tanh"), un.asarray(x))
    ulps = np.finfo("f").eps * np.where(x < 0, 8 + 2 * x * x, 4)  # the exponent is rounded
    assert np.all(abs(y.numpy() - value.detach().numpy()) <= ulps * abs(value.detach().numpy()))
    sizes = abs(slope.numpy()) + (abs(x + 0.75) < 0.5) / 4  # there its two terms cancel
    assert np.all(abs(pull_back(un.ones_like(y))[0].numpy() - slope.numpy()) <= ulps * sizes)


@pytest.mark.parametrize("shape", [(900, 50), (9, 5000)])
def test_layer_norm_and_cross_entropy_of_many_blocks_of_rows(shape):
    labels, (x,) = np.arange(shape[0]) % 50, normal(shape)
    assert_like_torch(un.nn.layer_norm, lambda x: F.layer_norm(x, shape[1:]), x)
    assert_like_torch(
        lambda x: un.nn.cross_entropy(x, labels),
        lambda x: F.cross_entropy(x, torch.tensor(labels), reduction="none"),
        x,
    )


def test_layer_norm_has_a_gradient_in_eps():
    assert_like_torch(
        lambda x, eps: un.nn.layer_norm(x, eps=eps),
        lambda x, eps: (x - x.mean(1, True)) / (x.var(1, False, keepdim=True) + eps).sqrt(),
        *normal((2, 5)),
        np.array(0.3),
    )


def test_layer_norm_matches_pytorch():
    assert_like_torch(
        lambda x, weight, bias: un.nn.layer_norm(x, weight, bias, axis=(2, 0), eps=0.1),
        lambda x, w, b: F.layer_norm(x.permute(1, 2, 0), (4, 2), w, b, 0.1).permute(2, 0, 1),
        *normal((2, 3, 4), (4, 2), (4, 2)),
    )


def test_layer_norm_of_constant_offset_and_huge_rows(backend):
    row, g = np.array([0.0, 1, 5]), np.array([1.0, -2, 4])
    x = np.stack([np.full(3, 0.1), np.full(3, 1e300), 1e15 + row, 1e200 * row])

    def with_gradient(x):
        return un.nn.layer_norm(x), un.grad(lambda x: un.sum(un.nn.layer_norm(x) * g))(x)

    def by_torch(row, eps, scale=1):
        source = torch.tensor(row, requires_grad=True)
        y = F.layer_norm(source, (3,), eps=eps)
        return y.detach().numpy(), torch.autograd.grad(y, source, torch.tensor(g))[
            0
        ].numpy() / scale

    rows = [*[by_torch(0 * row, 1e-5)] * 2, by_torch(row, 1e-5), by_torch(row, 0, 1e200)]
    found = [y.numpy() for y in un.function(with_gradient)(un.asarray(x))]
    np.testing.assert_allclose(np.stack(found, 1), rows, rtol=1e-13)


@pytest.mark.parametrize("label", [3, -1, 2**32 + 1])
def test_one_hot_refuses_a_label_out_of_range(mode, label):
    with pytest.raises(un.BoundsError, match=f"one_hot: label {label} is out of range"):
        mode(lambda labels: un.nn.one_hot(labels, 3))(un.asarray([0, label]))


def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask():
    key, x = un.random.key(0), un.ones(10_000, un.float32)
    y = un.nn.dropout(key, x, 0.2)
    assert set(y.tolist()) == {0, 1.25}
    assert un.mean(y == 0).item() == pytest.approx(0.2, abs=0.015)
    assert_same(un.grad(lambda x: un.sum(un.nn.dropout(key, x, 0.2)))(x), y.numpy())


def test_dropout_takes_a_traced_rate(backend):
    dropout, key, x = un.function(un.nn.dropout), un.random.key(0), np.float32([1, np.inf, -3, 7])
    assert_same(dropout(key, x, 0.4), un.nn.dropout(key, x, 0.4).numpy())
    assert_same(dropout(key, x, 0.0), x)
    assert_same(dropout(key, x, 1.0), np.zeros_like(x))
    assert_same(dropout(key, x, 1.5), x * np.nan)
    assert dropout.trace_count == 1


@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function])
def test_a_scaled_loss_keeps_the_small_gradients_of_half_logits(backend, wrap):
    slope = un.grad(lambda logits: 32768 * un.nn.cross_entropy(logits, [0]).sum())
    found = wrap(slope)(un.asarray([[18, 0, 0]], un.float16))
    np.testing.assert_allclose(found, 32768 * np.exp(-18) * np.array([[-2, 1, 1]]), rtol=1e-3)


@pytest.mark.parametrize(
    ("x", "weight"),
    [(np.uint8([200, 200]), np.uint16([1, 1])), (np.int8([100, 100]), np.int64([300, 1]))],
)
def test_conv_does_not_narrow_integer_weights(backend, x, weight):
    found = un.nn.conv(x[None], weight[None, None])
    np.testing.assert_array_equal(found[0], np.correlate(x, weight), strict=True)
