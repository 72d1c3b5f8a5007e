"""The programs that are timed. Each is written once, over any namespace `xp`."""

from itertools import pairwise

import numpy as np

CHAIN_STEPS = 200
CHAIN_OPS = 3 * CHAIN_STEPS
LONG = 4_000_000

SMALL_MLP = 128, (64, 128, 128, 10)
LARGE_MLP = 512, (784, 1024, 1024, 10)

# The sizes of distilgpt2.
VOCABULARY, POSITIONS, WIDTH, HEADS, LAYERS = 50257, 1024, 768, 12, 6
TOKENS = 128


def vectors(count, size):
    """Return `count` float64 arrays with values between 0.5 and 1."""
    return list(np.random.default_rng(0).uniform(0.5, 1, (count, size)))


def chain(xp, x, a, b):
    for _ in range(CHAIN_STEPS):
        x = xp.sin(x) * a + b
    return x


def rosenbrock(xp, x):
    return xp.sum(100 * (x[1:] - x[:-1] * x[:-1]) ** 2 + (1 - x[:-1]) ** 2)


def elementwise(xp, x, y):
    return xp.tanh(x) * y + (x * x - y) * (1 - x) * 0.5


def mlp_inputs(batch, sizes):
    """Return float32 parameters as [w, b, w, b, ...], a batch, and its one-hot targets."""
    rng = np.random.default_rng(0)
    params = []
    for fan_in, fan_out in pairwise(sizes):
        params += [rng.normal(0, fan_in**-0.5, (fan_in, fan_out)), rng.normal(0, 0.1, fan_out)]
    x = rng.normal(size=(batch, sizes[0]))
    targets = np.eye(sizes[-1])[rng.integers(sizes[-1], size=batch)]
    return [p.astype(np.float32) for p in params], x.astype(np.float32), targets.astype(np.float32)


def mlp_loss(xp, params, x, targets):
    for w, b in zip(params[:-2:2], params[1:-2:2], strict=True):
        x = xp.tanh(x @ w + b)
    logits = x @ params[-2] + params[-1]
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    log_p = shifted - xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True))
    return -xp.sum(targets * log_p) / x.shape[0]


def mlp_gradient_by_hand(params, x, targets):
    layers = [x]
    for w, b in zip(params[:-2:2], params[1:-2:2], strict=True):
        layers.append(np.tanh(layers[-1] @ w + b))
    logits = layers[-1] @ params[-2] + params[-1]
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    g = (weights / weights.sum(axis=1, keepdims=True) - targets) / len(x)
    gradients = []
    for depth in reversed(range(len(layers))):
        gradients[:0] = [layers[depth].T @ g, g.sum(axis=0)]
        if depth:
            g = (g @ params[2 * depth].T) * (1 - layers[depth] ** 2)
    return gradients


def gpt2_inputs():
    """Return random float32 parameters of the shapes of distilgpt2, and some tokens."""
    rng = np.random.default_rng(0)

    def random(*shape):
        return 0.02 * rng.standard_normal(shape, np.float32)

    def norm():
        return 1 + random(WIDTH), random(WIDTH)

    def linear(fan_in, fan_out):
        return random(fan_in * WIDTH, fan_out * WIDTH), random(fan_out * WIDTH)

    blocks = [
        (norm(), linear(1, 3), linear(1, 1), norm(), linear(1, 4), linear(4, 1))
        for _ in range(LAYERS)
    ]
    params = random(VOCABULARY, WIDTH), random(POSITIONS, WIDTH), blocks, norm()
    return params, rng.integers(VOCABULARY, size=TOKENS)


def gpt2_loss(xp, nn, params, tokens):
    def linear(x, weight, bias):
        return x @ weight + bias

    words, positions, blocks, last_norm = params
    length = len(tokens)
    is_visible = xp.arange(length) <= xp.arange(length)[:, None]
    x = words[tokens] + positions[:length]
    for norm_1, to_heads, from_heads, norm_2, up, down in blocks:
        heads = xp.reshape(linear(nn.layer_norm(x, *norm_1), *to_heads), (length, 3, HEADS, -1))
        queries, keys, values = xp.unstack(xp.permute_dims(heads, (1, 2, 0, 3)))
        scores = queries @ keys.mT * (WIDTH // HEADS) ** -0.5
        mixed = nn.softmax(xp.where(is_visible, scores, -xp.inf)) @ values
        x = x + linear(xp.reshape(xp.permute_dims(mixed, (1, 0, 2)), x.shape), *from_heads)
        x = x + linear(nn.gelu(linear(nn.layer_norm(x, *norm_2), *up), approximate=True), *down)
    logits = nn.layer_norm(x[:-1], *last_norm) @ words.T
    return xp.mean(nn.cross_entropy(logits, tokens[1:]))
