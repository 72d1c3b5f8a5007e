"""A reader and a writer of graph files that follow docs/files.md, and use none of the library's."""

import json
import zlib

import numpy as np

import unified as un

OPENING = rb'{"__metadata__":{"unified":"{\"checksum\":\"'


class RawFile:
    """The parts of a file, to be edited and written back under a checksum that matches."""

    def __init__(self, content):
        end = 8 + int.from_bytes(content[:8], "little")
        self.table, self.data = json.loads(content[8:end]), content[end:]
        self.facts = json.loads(self.table.pop("__metadata__")["unified"])

    @property
    def structure(self):
        return self.facts["structure"]

    @property
    def nodes(self):
        return self.structure["graph"]["nodes"]

    def packed(self, edit_text=lambda text: text):
        metadata = {"unified": edit_text(_dumped(self.facts | {"checksum": "0" * 8}))}
        head = _dumped({"__metadata__": metadata, **self.table}).encode()
        head += b" " * (-len(head) % 8)
        content = len(head).to_bytes(8, "little") + head + self.data
        return content.replace(OPENING + b"0" * 8, OPENING + b"%08x" % zlib.crc32(content), 1)


def _dumped(value):
    return json.dumps(value, separators=(",", ":"))


def all_nodes(graph):
    for node in graph.nodes:
        yield node
        for value in node.attrs.values():
            if isinstance(value, un.Graph):
                yield from all_nodes(value)


def exactly(value):
    """Return what is equal for two values only if their types, orders and bits are."""
    if isinstance(value, un.Graph):
        nodes = [(*x[:4], exactly(dict(x.attrs)), tuple(x.source)) for x in value.nodes]
        return value.name, value.inputs, nodes, value.outputs
    if isinstance(value, dict):
        return dict, [exactly(pair) for pair in value.items()]
    if isinstance(value, tuple | list):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, float | complex | np.ndarray | np.generic):
        array = np.asarray(value)
        return type(value), array.dtype, array.shape, array.tobytes()
    return type(value), value


def spec(*shape, dtype="float64", name=None):
    return un.TensorSpec(shape, dtype, name)


WEIGHTS = np.array([[0.5, -1.0], [0.25, 0.75], [-0.5, 1.5]])


@un.custom_gradient
def steep(x):
    """The identity, with `3 * x` for a slope."""
    return x + 0, lambda g: [g * 3 * x]


def model(x):
    """A bit of all that a file holds: weights, scopes, control flow and a custom gradient."""
    with un.name_scope("layer"):
        h = un.checkpoint(lambda a: un.tanh(a @ un.asarray(WEIGHTS)))(x)
    total, _ = un.scan(lambda carry, row: (carry * 0.5 + row, None), un.zeros(2, "float64"), h)
    signed = un.cond(un.sum(total) > 0, lambda t: t, lambda t: -t, total)
    _, y = un.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * 2), (0, signed), 5)
    return {"y": steep(y), "odd": un.reshape(x, (-1,))[1::2]}


def model_in_numpy(x):
    total = 0.5 ** np.arange(len(x))[::-1] @ np.tanh(x @ WEIGHTS)
    return {"y": 8 * total * np.sign(total.sum()), "odd": x.ravel()[1::2]}


def model_gradient(x):
    """The gradient of the sum of "y"."""
    y, h = model_in_numpy(x)["y"], np.tanh(x @ WEIGHTS)
    decay = 0.5 ** np.arange(len(x))[::-1]
    return (np.outer(decay, 3 * y * 8 * np.sign((decay @ h).sum())) * (1 - h**2)) @ WEIGHTS.T


def model_graph():
    return un.make_graph(model, spec("batch", 3))


def batch(size):
    return np.random.default_rng(size).normal(size=(size, 3))


def assert_is_the_model(graph, x):
    result, expected = graph(x), model_in_numpy(x)
    assert list(result) == ["y", "odd"]
    for key, value in expected.items():
        np.testing.assert_allclose(result[key].numpy(), value, rtol=1e-12, strict=True)
    gradient = un.grad(lambda x: un.sum(graph(x)["y"]))(un.asarray(x))
    np.testing.assert_allclose(gradient.numpy(), model_gradient(x), rtol=1e-11, strict=True)
