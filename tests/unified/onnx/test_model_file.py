"""The file's inputs and outputs, what fails when it runs, and what is refused."""

import os
import sys

import numpy as np
import pytest

import unified as un
from tests.unified.onnx.runtime import FAILURE, Exported, assert_close, exported, spec


def test_inputs_have_the_specs_names_and_sizes():
    model = exported(lambda x, y: (un.concat([x, x]), y), spec("n", 2, name="rows"), spec(3))
    ports = [(x.name, x.shape) for x in model.session.get_inputs()]
    assert ports == [("rows", ["n", 2]), ("y", [3])]
    assert model.session.get_outputs()[0].shape == ["2*n", 2]
    assert (model.model.ir_version, model.model.opset_import[0].version) == (10, 21)


def test_an_output_may_be_an_input_a_constant_or_a_repeat():
    model = exported(lambda x, unused: (x, x, un.ones(2), *[x + 1] * 2), spec(), spec("n"))
    assert_close(model(2.0, []), [2.0, 2.0, [1.0, 1.0], 3.0, 3.0])


def test_an_input_may_have_the_name_of_an_inner_value():
    model = exported(lambda x, y: x + y, spec(name="add"), spec(name="add_1/Add"))
    assert model(1, 2) == [3]


def test_a_loaded_graph_exports(tmp_path):
    un.make_graph(lambda x: un.mean(un.nn.softplus(x)), spec("n")).save(tmp_path / "graph")
    model = Exported(un.load_graph(tmp_path / "graph").gradients())
    assert_close(model([0.0, 0.0]), [np.log(2), [0.25, 0.25]])


def test_a_constant_is_stored_once_and_a_filled_one_as_a_number():
    table = un.asarray(np.arange(10_000.0))

    def run(x):
        return un.cond(x > 0, lambda: table * x, lambda: table + un.ones((50, 10_000))[3]) + table

    model = exported(run, spec())
    assert model.model.ByteSize() < 1.1 * table.numpy().nbytes
    assert_close(model(-1.0), [2 * np.arange(10_000.0) + 1])


@pytest.mark.parametrize("size", [0, 1, 2, 7])
def test_arithmetic_on_named_sizes(size):
    def run(xp, x):
        return [
            x[::2],
            x[: x.shape[0] // 2],
            x[-3:],
            xp.flip(x)[:2],
            xp.arange(x.shape[0] % 3),
            xp.roll(x, 2),
        ]

    x = np.arange(float(size))
    assert_close(exported(lambda x: run(un, x), spec("n"))(x), run(np, x))


def put(x, i):
    x = x.copy()
    x[i, 0] = 1
    return x


@pytest.mark.parametrize("index", [3, -4, 2**62])
@pytest.mark.parametrize(
    "fn", [lambda x, i: x[i], lambda x, i: x[0, i], put, lambda x, i: (x[i], x)[1]]
)
def test_an_index_out_of_range_fails(fn, index):
    model, x = exported(fn, spec("n", 3), spec(dtype="int64")), np.arange(9.0).reshape(3, 3)
    assert_close(model(x, -3), [fn(x, -3)])
    with pytest.raises(FAILURE, match=r"index out of range at test_model_file\.py:\d+"):
        model(x, index)


@pytest.mark.parametrize(
    ("fn", "specs", "arrays", "message"),
    [
        (un.add, [spec("n"), spec("n")], [np.ones(3), np.ones(1)], "is not n"),
        (un.add, [spec("n"), spec("n")], [np.ones(3), np.ones(2)], "is not n"),
        (un.max, [spec("n")], [[]], "no element to pick"),
        (un.argmin, [spec("n")], [[]], "no element to pick"),
        (lambda x: x[2], [spec("n")], [[1, 2]], "at least 3"),
        (un.pow, [spec(dtype="int32")] * 2, [2, -1], "exponent out of range"),
        (
            lambda x: un.nn.max_pool(x, 4),
            [spec(1, 1, "n", dtype="float32")],
            [np.ones((1, 1, 3))],
            "window does not fit",
        ),
    ],
)
def test_a_run_fails_where_the_graph_raises(fn, specs, arrays, message):
    model = exported(fn, *specs)
    with pytest.raises(un.UnifiedError):
        model.graph(*[np.array(x, s.dtype) for x, s in zip(arrays, specs, strict=True)])
    with pytest.raises(FAILURE, match=message):
        model(*arrays)


@pytest.mark.parametrize(
    ("fn", "dtype", "message"),
    [
        (lambda x: un.linalg.eigh(x), "float64", "cannot export eigh: "),
        (lambda x: un.linalg.pinv(x), "float32", "cannot export pinv: it needs svd"),
        (lambda x: un.cond(x[0, 0] > 0, lambda: un.linalg.qr(x)[0], lambda: x), "float32", "qr"),
        (lambda x: un.tanh(x), "complex64", "tanh: .* on complex numbers"),
    ],
)
def test_a_refusal_names_the_op_and_the_line_and_keeps_the_old_file(fn, dtype, message, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"old")
    with pytest.raises(un.UnsupportedOpError, match=message) as caught:
        un.make_graph(fn, spec(2, 2, dtype=dtype)).to_onnx(path)
    assert f"test_model_file.py:{fn.__code__.co_firstlineno}: " in str(caught.value)
    assert (os.listdir(tmp_path), path.read_bytes()) == (["model.onnx"], b"old")


def test_a_custom_op_is_refused():
    op = un.define_op("cube_root_for_onnx", {"numpy": np.cbrt}, replace=True)
    with pytest.raises(un.UnsupportedOpError, match="cannot export cube_root_for_onnx"):
        exported(op, spec(2))


def test_what_no_output_needs_is_not_refused():
    assert exported(lambda x: (un.linalg.eigh(x), un.sum(x))[1], spec(1, 1))([[2]]) == [2]


def test_a_graph_without_outputs_is_refused():
    with pytest.raises(un.UnsupportedOpError, match="no outputs"):
        exported(lambda x: None, spec())


def test_a_model_past_the_limit_of_the_format_is_refused(monkeypatch):
    monkeypatch.setattr("unified._onnx.builder.MAX_BYTES", 50_000)
    with pytest.raises(un.UnsupportedOpError, match="Pass the largest tensors as inputs"):
        exported(lambda x: x * np.arange(10_000.0), spec())


def test_the_error_without_onnx_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(un.BackendError, match=r"unified-tensor\[onnx\]"):
        un.make_graph(un.exp, spec()).to_onnx(tmp_path / "model.onnx")


def test_a_path_must_be_one():
    with pytest.raises(un.DTypeError, match="to_onnx: expected a path"):
        un.make_graph(un.exp, spec()).to_onnx(3)


def test_storage_options_reach_the_file_system(tmp_path):
    graph = un.make_graph(un.exp, un.TensorSpec((2,), "float32"))
    graph.to_onnx(
        "dir://m.onnx", storage_options={"path": str(tmp_path), "target_protocol": "file"}
    )
    graph.to_onnx(tmp_path / "plain.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == (tmp_path / "plain.onnx").read_bytes()
