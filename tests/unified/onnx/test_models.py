"""Whole models at three batch sizes from one file each, against PyTorch."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import unified as un
from examples import digits, gpt2
from tests.unified.onnx.runtime import Exported, assert_close, exported, spec

BATCHES = (1, 3, 16)


def test_the_digits_perceptron():
    layers, images = digits.initial_layers(), digits.load_data()[1].images
    model = exported(lambda x: digits.predict(layers, x), spec("batch", 64))
    (w1, b1), (w2, b2) = (layer.values() for layer in layers)
    for batch in BATCHES:
        assert_close(model(images[:batch]), [np.tanh(images[:batch] @ w1 + b1) @ w2 + b2])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
def test_a_convolutional_network_and_its_gradients(dtype, tolerance):
    def loss(images, first, second, dense, labels):
        x = un.nn.max_pool(un.nn.relu(un.nn.conv(images, first, padding=1)), 2)
        x = un.nn.avg_pool(un.tanh(un.nn.conv(x, second, stride=2, padding=2, groups=2)), 2)
        return un.mean(un.nn.cross_entropy(un.reshape(x, (x.shape[0], -1)) @ dense, labels))

    def peer(images, first, second, dense, labels):
        x = functional.max_pool2d(functional.conv2d(images, first, padding=1).relu(), 2)
        x = functional.conv2d(x, second, stride=2, padding=2, groups=2).tanh()
        return functional.cross_entropy(functional.avg_pool2d(x, 2).flatten(1) @ dense, labels)

    rng = np.random.default_rng(0)
    weights = [rng.normal(0, 0.3, s).astype(dtype) for s in [(4, 1, 3, 3), (6, 2, 3, 3), (24, 5)]]
    ends = spec("batch", 1, 12, 12, dtype=dtype), spec("batch", dtype="int64")
    model = Exported(un.make_graph(loss, ends[0], *weights, ends[1]).gradients())
    for batch in BATCHES:
        images, labels = (
            rng.normal(size=(batch, 1, 12, 12)).astype(dtype),
            rng.integers(0, 5, batch),
        )
        sources = [torch.tensor(x, requires_grad=True) for x in (images, *weights)]
        value = peer(*sources, torch.tensor(labels))
        expected = [value.detach(), *torch.autograd.grad(value, sources)]
        assert_close(model(images, *weights, labels), [x.numpy() for x in expected], tolerance)


def test_a_gpt2_of_any_batch():
    import transformers  # seconds that the other files need not wait for

    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_head": 2, "n_embd": 8, "n_positions": 16, "vocab_size": 30}
    settings = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    peer = transformers.GPT2LMHeadModel(settings).eval().requires_grad_(False)
    for parameter in peer.parameters():  # the biases start at 0, where a fault could hide
        torch.nn.init.normal_(parameter, std=0.7)
    params = {name: un.asarray(x.numpy()) for name, x in peer.transformer.named_parameters()}
    config = gpt2.Config(*[getattr(settings, name) for name in gpt2.Config._fields])

    def logits(tokens):
        positions = un.arange(tokens.shape[0])
        return gpt2.transform(params, tokens, positions, config) @ params["wte.weight"].T

    model = exported(un.vmap(logits), spec("batch", 7, dtype="int64"))
    for batch in BATCHES:
        tokens = torch.randint(30, (batch, 7))
        assert_close(model(tokens.numpy()), [peer(tokens).logits.numpy()], 1e-5)
