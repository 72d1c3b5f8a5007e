"""Attention, norms, transposed convolution and losses: against PyTorch, and at the edges."""

from functools import partial

import mpmath
import numpy as np
import pytest
import torch
from torch.nn import functional as F

import unified as un
from tests.unified.ops.like_torch import assert_like_torch, normal

KEYS = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]], bool)  # one query has none
LABELS = np.array([2, -100, 0, 3])


def torch_attention(q, k, v, mask=None, **settings):
    mask = torch.tensor(mask) if isinstance(mask, np.ndarray) else mask
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return F.scaled_dot_product_attention(q, k, v, mask, **settings)


def test_silu_matches_pytorch():
    assert_like_torch(un.nn.silu, F.silu, np.array([-30, -1.3, 0, 0.2, 30]))


def test_silu_keeps_its_tails(mode):
    x = [-700, -40, 40, 1e300]
    found = mode(un.vmap(un.value_and_grad(un.nn.silu)))(un.asarray([*x, -np.inf, np.inf]))
    gates = [1 / (1 + mpmath.exp(-mpmath.mpf(n))) for n in x]
    values = [float(n * p) for n, p in zip(x, gates, strict=True)]
    slopes = [float(p + n * p * (1 - p)) for n, p in zip(x, gates, strict=True)]
    np.testing.assert_allclose(
        un.stack(found).numpy(), [[*values, 0, np.inf], [*slopes, 0, 1]], 1e-13
    )


@pytest.mark.parametrize(("axis", "sizes"), [(-1, (4,)), ((1, 2), (3, 4))])
def test_rms_norm_matches_pytorch(axis, sizes):
    x, weight = normal((2, 3, 4), sizes)
    x[0] = 0
    theirs = lambda x, w: F.rms_norm(x, sizes, w, 1e-6)  # noqa: E731
    assert_like_torch(partial(un.nn.rms_norm, axis=axis), theirs, x, weight)


@pytest.mark.parametrize("size", [1e-20, 1e9, 1e10, 1e30])
def test_the_gradient_of_rms_norm_holds_at_any_size_in_float32(size):
    x = np.float32([1, -2, 3]) * np.float32(size)
    wide = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    F.rms_norm(wide, (3,), eps=1e-6)[0].backward()
    np.testing.assert_allclose(un.grad(lambda x: un.nn.rms_norm(x)[0])(x).numpy(), wide.grad, 1e-5)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("shape", [(4, 3), (1, 3, 5), (2, 3, 2, 2), (0, 3, 2)])
def test_batch_norm_matches_pytorch(shape, training):
    x, weight, bias, mean, var = normal(shape, *[3] * 4)
    given, settings = (
        [un.asarray(mean), un.asarray(abs(var))],
        {"training": training, "momentum": 0.3},
    )
    running = [torch.tensor(mean), torch.tensor(abs(var))]
    assert_like_torch(
        lambda x, *rest: un.nn.batch_norm(x, *given, *rest, **settings)[0],
        lambda x, *rest: F.batch_norm(x, *running, *rest, **settings),
        *(x, weight, bias),
    )
    _, *found = un.nn.batch_norm(x, *given, **settings)
    np.testing.assert_allclose(un.stack(found).numpy(), torch.stack(running), 1e-13)
    found[0] += 1
    np.testing.assert_array_equal(un.stack(given).numpy(), [mean, abs(var)])


@pytest.mark.parametrize(
    "settings",
    [{}, {"scale": -0.7}, {"is_causal": True}, {"mask": KEYS}, {"mask": KEYS[::2, None, None]}],
    ids=str,
)
def test_attention_matches_pytorch(settings):
    functions = [partial(fn, **settings) for fn in (un.nn.attention, torch_attention)]
    assert_like_torch(*functions, *normal((2, 2, 3, 5), (2, 1, 4, 5), (2, 1, 4, 2)))


def test_a_mask_of_floats_is_added_and_has_a_gradient():
    *qkv, bias = normal((3, 5), (4, 5), (4, 2), (3, 4))
    bias[0, 1] = -np.inf
    ours = lambda q, k, v, mask: un.nn.attention(q, k, v, mask=mask)  # noqa: E731
    assert_like_torch(ours, torch_attention, *qkv, bias)


@pytest.mark.parametrize(
    "settings", [{"is_causal": True}, {"mask": np.arange(5) < 3}], ids=["causal", "mask"]
)
def test_nan_padding_changes_no_value_or_derivative_of_a_block(settings):
    x, weight = normal((3, 4), 4)
    labels = np.array([1, 3, 0, -100, -100])

    def ours(x, weight):
        x = un.nn.rms_norm(un.concat([x, un.full((2, 4), un.nan)]), weight)
        mixed = un.nn.silu(un.nn.attention(x, x, x, **settings))
        return un.nn.cross_entropy(mixed, labels, ignore_index=-100, label_smoothing=0.1)

    def theirs(x, weight):
        x = F.rms_norm(x, (4,), weight, 1e-6)
        mixed = F.silu(torch_attention(x, x, x, is_causal="is_causal" in settings))
        losses = F.cross_entropy(
            mixed, torch.tensor(labels[:3]), reduction="none", label_smoothing=0.1
        )
        return F.pad(losses, (0, 2))

    assert_like_torch(ours, theirs, x, weight)


def test_no_backend_lets_a_masked_nan_through(mode):
    q, k, v = normal((3, 5), (4, 5), (4, 2))
    mask = KEYS & [True, True, True, False]
    sources = [torch.tensor(x, requires_grad=True) for x in (q, k, v)]
    expected = torch_attention(*sources, mask).sum()
    q[1] = k[3] = v[3] = np.nan
    ours = un.value_and_grad(lambda qkv: un.sum(un.nn.attention(*qkv, mask=mask)))
    value, gradients = mode(ours)([q, k, v])
    assert value.item() == pytest.approx(expected.item(), rel=1e-12)
    for found, wanted in zip(gradients, torch.autograd.grad(expected, sources), strict=True):
        np.testing.assert_allclose(found.numpy(), wanted, 1e-12)


def test_half_precision_scores_do_not_overflow():
    q, k, v = (
        np.float16(x * size) for x, size in zip(normal(*[(4, 8)] * 3), (500, 500, 1), strict=True)
    )
    expected = torch_attention(*[torch.tensor(x).double() for x in (q, k, v)], is_causal=True)
    found = un.nn.attention(q, k, v, is_causal=True).numpy()
    np.testing.assert_allclose(found, expected.half(), 1e-3, strict=True)


@pytest.mark.parametrize(
    ("x", "weight", "settings"),
    [
        ((2, 3, 5), (3, 4, 3), {}),
        ((3, 4), (3, 2, 2), {"stride": 3, "output_padding": 2}),
        ((2, 2, 4), (2, 1, 3), {"dilation": 3, "padding": 1, "output_padding": 2}),
        (
            (2, 4, 3, 4),
            (4, 3, 3, 2),
            {"stride": 2, "padding": (2, 0), "output_padding": 1, "groups": 2},
        ),
        ((1, 2, 2, 3, 2), (2, 3, 2, 1, 3), {"stride": (1, 2, 3), "dilation": (2, 1, 2)}),
        ((0, 2, 3, 3), (2, 3, 4, 4), {"stride": 2, "padding": 1}),
    ],
)
def test_conv_transpose_matches_pytorch(x, weight, settings):
    theirs = getattr(F, f"conv_transpose{len(weight) - 2}d")
    functions = [partial(fn, **settings) for fn in (un.nn.conv_transpose, theirs)]
    assert_like_torch(*functions, *normal(x, weight))


@pytest.mark.parametrize("smoothing", [0.0, 0.2, 1.0])
@pytest.mark.parametrize("rows", [4, 0])
def test_cross_entropy_matches_pytorch(smoothing, rows):
    settings = {"ignore_index": -100, "label_smoothing": smoothing}
    assert_like_torch(
        lambda x: un.nn.cross_entropy(x, LABELS[:rows], **settings),
        lambda x: F.cross_entropy(x, torch.tensor(LABELS[:rows]), reduction="none", **settings),
        *normal((rows, 5)),
    )


def test_a_traced_smoothing_of_zero_leaves_masked_classes_out():
    loss = un.function(lambda x, share: un.nn.cross_entropy(x, 0, label_smoothing=share))
    logits = un.asarray([1.0, 1.0, -np.inf])
    assert loss(logits, 0.0).item() == pytest.approx(np.log(2))
    assert loss(logits, 0.1).item() == np.inf


def test_float32_layers_ask_for_no_float64():
    def loss(x, share):
        x, *_ = un.nn.batch_norm(x, x[0, :, 0], x[0, :, 0], training=True, momentum=share)
        x = un.nn.conv_transpose(un.nn.silu(un.nn.rms_norm(x, eps=share)), x, padding=1)
        x = un.nn.attention(x, x, x, is_causal=True)
        labels = un.zeros(x.shape[:-1], un.int32)
        return un.sum(un.nn.cross_entropy(x, labels, ignore_index=1, label_smoothing=share))

    graph = un.make_graph(un.grad(loss), un.ones((2, 2, 3), un.float32), np.float32(0.1))
    assert un.float64 not in {x.dtype for node in graph.nodes for x in node.outputs}
