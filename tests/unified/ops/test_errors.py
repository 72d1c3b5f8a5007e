"""Bad arguments raise the documented class, name the op, and change nothing."""

import numpy as np
import pytest

import unified as un
from tests.unified.ops.support import assert_same, numbered, tensors

# Each call gets floats `x` of the shape (2, 3), and the int8 vector `n`, which is [1, -1, 3].
CALLS = {
    un.ShapeError: [
        ("add", lambda x, n: x + x.T),
        ("add", lambda x, n: n.__iadd__(n[:, None])),
        ("greater", lambda x, n: x > x.T),
        ("pow", lambda x, n: x ** n[:2]),
        ("where", lambda x, n: un.where(x.T > 0, x, 0)),
        ("clip", lambda x, n: un.clip(x, x.T, 1)),
        ("clip", lambda x, n: un.clip(x, max=x.T)),
        ("matmul", lambda x, n: x @ x),
        ("matmul", lambda x, n: n @ x),
        ("matmul", lambda x, n: x @ 2),
        ("matmul", lambda x, n: x[:, None] @ un.ones((3, 3, 1))),
        ("max", lambda x, n: un.max(x[:0])),
        ("argmin", lambda x, n: un.argmin(x[:0], 0)),
        ("sum", lambda x, n: un.sum(x, (0, -2))),
        ("reshape", lambda x, n: x.reshape(4)),
        ("reshape", lambda x, n: x.reshape(-1, 4)),
        ("reshape", lambda x, n: x.reshape(-1, -1)),
        ("permute_dims", lambda x, n: un.permute_dims(x, [0])),
        ("broadcast_to", lambda x, n: un.broadcast_to(x, (3,))),
        ("squeeze", lambda x, n: un.squeeze(x, 0)),
        ("matrix_transpose", lambda x, n: n.mT),
        ("concat", lambda x, n: un.concat([x, x.T])),
        ("concat", lambda x, n: un.concat([])),
        ("stack", lambda x, n: un.stack([x, n])),
        ("zeros", lambda x, n: un.zeros((2, -1))),
        ("full", lambda x, n: un.full(2, n)),
        ("linspace", lambda x, n: un.linspace(x, x.T, 3)),
        ("asarray", lambda x, n: un.asarray([[1], [1, 2]])),
        ("asarray", lambda x, n: un.asarray([x, n])),
        ("getitem", lambda x, n: x[::0]),
        ("getitem", lambda x, n: x[[0, 1], [0, 1, 2]]),
        ("setitem", lambda x, n: x.__setitem__(0, [1, 2])),
        ("scatter_add", lambda x, n: un.scatter_add(x, 0, x)),
        ("take_along_axis", lambda x, n: un.take_along_axis(x, [0])),
        ("bias_add", lambda x, n: un.nn.bias_add(x, n[:1])),
        ("cross_entropy", lambda x, n: un.nn.cross_entropy(x, n)),
    ],
    un.DTypeError: [
        ("add", lambda x, n: x + "1"),
        ("add", lambda x, n: n.__iadd__(0.5)),
        ("subtract", lambda x, n: (x > 0) - (x > 0)),
        ("negative", lambda x, n: -(x > 0)),
        ("bitwise_and", lambda x, n: x & n),
        ("exp", lambda x, n: un.exp(None)),
        ("astype", lambda x, n: x.astype("text")),
        ("sum", lambda x, n: un.sum(x, 1.5)),
        ("ones", lambda x, n: un.ones(2.5)),
        ("getitem", lambda x, n: x[x]),
        ("getitem", lambda x, n: x[0.5]),
        ("getitem", lambda x, n: x[:0.5]),
        ("setitem", lambda x, n: x[0].__setitem__(0, 1)),
        ("take", lambda x, n: un.take(x, [0.5])),
        ("cross_entropy", lambda x, n: un.nn.cross_entropy(x, x[:, 0])),
    ],
    un.BoundsError: [
        ("mean", lambda x, n: un.mean(x, 2)),
        ("argmax", lambda x, n: un.argmax(x, -3)),
        ("flip", lambda x, n: un.flip(x, (0, 2))),
        ("expand_dims", lambda x, n: un.expand_dims(x, 3)),
        ("concat", lambda x, n: un.concat([x, x], axis=2)),
        ("stack", lambda x, n: un.stack([x, x], axis=-4)),
        ("softmax", lambda x, n: un.nn.softmax(x, 2)),
        ("getitem", lambda x, n: x[2]),
        ("getitem", lambda x, n: x[0, -4]),
        ("getitem", lambda x, n: x[0, 0, 0]),
        ("getitem", lambda x, n: x[..., ...]),
        ("getitem", lambda x, n: x[[0, 2]]),
        ("getitem", lambda x, n: x[:, n]),
        ("getitem", lambda x, n: x[:0][n]),
        ("getitem", lambda x, n: x[np.ones(3, bool)]),
        ("setitem", lambda x, n: x.__setitem__((0, n), 0)),
        ("setitem", lambda x, n: x.__setitem__(n > 0, 0)),
        ("take", lambda x, n: un.take(x, n, axis=1)),
        ("take_along_axis", lambda x, n: un.take_along_axis(x, n[None])),
        ("cross_entropy", lambda x, n: un.nn.cross_entropy(x, n[:2])),
        ("cross_entropy", lambda x, n: un.nn.cross_entropy(x, n[::2])),
    ],
    un.DomainError: [
        ("add", lambda x, n: n + 128),
        ("pow", lambda x, n: n**-1),
        ("pow", lambda x, n: 2**n),
        ("asarray", lambda x, n: un.asarray([-1], un.uint8)),
        ("full", lambda x, n: un.full(2, 300, un.int8)),
        ("setitem", lambda x, n: n.__setitem__(0, 128)),
    ],
}


@pytest.mark.parametrize(
    ("error", "op", "call"),
    [
        pytest.param(error, op, call, id=f"{error.__name__}-{op}")
        for error, calls in CALLS.items()
        for op, call in calls
    ],
)
def test_a_bad_call(mode, backend, error, op, call):
    floats, ints = numbered((2, 3)), np.array([1, -1, 3], "int8")
    x, n = tensors(floats, ints)
    with pytest.raises(error, match=f"^{op}: ") as raised:
        mode(call)(x, n)
    assert_same(x, floats)
    assert_same(n, ints)
    assert un.current_backend() is backend

    with un.backend("numpy"), pytest.raises(error) as on_numpy:
        call(*tensors(floats, ints))
    assert str(raised.value).startswith(str(on_numpy.value))


@pytest.mark.parametrize(
    "call",
    [
        lambda: un.function(3),
        lambda: un.get_backend(3),
        lambda: un.grad(3),
        lambda: un.grad(un.sin, argnums="x"),
        lambda: un.vmap(un.sin, chunk_size=1.5),
        lambda: un.cond(True, 1, 2),
        lambda: un.make_graph(3),
        lambda: un.define_op(3, {}),
        lambda: un.load(3),
        lambda: un.exp(None),
        lambda: un.sum([1.0], axis="0"),
        lambda: un.concat(3),
    ],
)
def test_an_argument_of_the_wrong_type_is_an_argument_error(call):
    with pytest.raises(un.DTypeError) as raised:
        call()
    assert type(raised.value) is un.ArgumentError


@pytest.mark.parametrize(
    "call", [lambda: un.bitwise_and(1.0, 2.0), lambda: un.exp(np.array(["text"]))]
)
def test_a_wrong_dtype_is_no_argument_error(call):
    with pytest.raises(un.DTypeError) as raised:
        call()
    assert type(raised.value) is un.DTypeError
