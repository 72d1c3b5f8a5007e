"""`un.primitives()`, and inferring shapes without running anything."""

import numpy as np
import pytest

import unified as un

N = un.Dim("n")


def spec(*shape, dtype=un.float32):
    return un.TensorSpec(shape, dtype)


def test_the_table():
    table = un.primitives()
    required = {name for name, primitive in table.items() if primitive.required}
    assert required >= {"add", "multiply", "exp", "log", "tanh", "maximum"}
    assert required >= {"matmul", "sum", "max", "where"}
    assert len(required) <= 80
    assert [primitive.name for primitive in table.values()] == list(table)
    assert dict(table["sum"].attrs) == {"axis": tuple[int, ...], "keepdims": bool}
    with pytest.raises(TypeError):
        table["mine"] = table["add"]


def test_each_backend_has_each_primitive(backend):
    assert [backend.operation(name).name for name in un.primitives()] == list(un.primitives())


INDEX = spec("k", dtype=un.int64)


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "expected"),
    [
        ("exp", [spec("n")], {}, spec("n")),
        ("add", [spec("n", 1), spec("m")], {}, spec("n", "m")),
        ("less", [spec("n"), spec()], {}, spec("n", dtype=un.bool)),
        ("where", [spec("n", 1, dtype=un.bool), spec(3), spec()], {}, spec("n", 3)),
        ("astype", [spec("n")], {"dtype": un.int8}, spec("n", dtype=un.int8)),
        ("matmul", [spec("batch", 2), spec(2, 4)], {}, spec("batch", 4)),
        ("matmul", [spec("b", 1, 2, "k"), spec(5, "k", 3)], {}, spec("b", 5, 2, 3)),
        ("sum", [spec("n", "m")], {"axis": (1,), "keepdims": True}, spec("n", 1)),
        ("max", [spec("n", "m")], {"axis": (0,), "keepdims": False}, spec("m")),
        ("argmax", [spec("n", 3)], {"axis": 1}, spec("n", dtype=un.int64)),
        ("reshape", [spec("n", 2, 3)], {"shape": (3 * N, 2)}, spec(3 * N, 2)),
        ("permute_dims", [spec("n", 2, "m")], {"axes": (2, 0, 1)}, spec("m", "n", 2)),
        ("broadcast_to", [spec(1, 2)], {"shape": (N, 2)}, spec("n", 2)),
        ("concat", [spec("n", 2), spec("n", 2), spec(1, 2)], {"axis": 0}, spec(2 * N + 1, 2)),
        ("slice", [spec("n")], {"start": (1,), "stop": (N,), "step": (1,)}, spec(N - 1)),
        ("slice", [spec(2 * N)], {"start": (0,), "stop": (2 * N,), "step": (2,)}, spec("n")),
        ("gather", [spec("n", 3), INDEX], {}, spec("k", 3)),
        ("scatter_add", [spec("n", 3), spec("k", 3), INDEX], {}, spec("n", 3)),
    ],
)
def test_infer_with_named_sizes(name, inputs, attrs, expected):
    assert un.primitives()[name].infer(*inputs, **attrs) == (expected,)


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "error"),
    [
        ("add", [spec("n"), spec("m")], {}, un.ShapeError),
        ("add", [spec("n"), spec(3)], {}, un.ShapeError),
        ("add", [spec(None), spec(None)], {}, un.ShapeError),
        ("matmul", [spec(2, "n"), spec("m", 2)], {}, un.ShapeError),
        ("reshape", [spec("n", 2)], {"shape": (N,)}, un.ShapeError),
        ("concat", [spec("n", 2), spec("m", 2)], {"axis": 1}, un.ShapeError),
        ("max", [spec("n", 0)], {"axis": (1,), "keepdims": False}, un.ShapeError),
        ("sum", [spec("n")], {"axis": (1,), "keepdims": False}, un.BoundsError),
        ("add", [spec(2), spec(2, dtype=un.float64)], {}, un.DTypeError),
        ("add", [spec(2)], {}, un.DTypeError),
        ("sum", [spec(2)], {"axis": (0,)}, un.DTypeError),
        ("bitwise_and", [spec(2), spec(2)], {}, un.DTypeError),
    ],
)
def test_infer_raises_what_the_op_would(name, inputs, attrs, error):
    with pytest.raises(error, match=name):
        un.primitives()[name].infer(*inputs, **attrs)


def test_a_spec_is_a_value():
    first, second = un.TensorSpec(["n", 2], np.float32), un.TensorSpec((N, 2), un.float32)
    assert len({first, second}) == 1
    assert (first.shape, first.dtype, first.name, first.weak) == ((N, 2), un.float32, None, False)
    assert first != un.TensorSpec(("m", 2), un.float32)


@pytest.mark.parametrize(
    ("shape", "dtype", "error"),
    [((-1,), un.int8, un.ShapeError), ((1.5,), un.int8, un.DTypeError), ((), str, un.DTypeError)],
)
def test_an_invalid_spec(shape, dtype, error):
    with pytest.raises(error, match="TensorSpec"):
        un.TensorSpec(shape, dtype)
