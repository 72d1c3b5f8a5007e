"""The example plugin, which must be installed: pip install --no-deps -e examples/mlx_backend"""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import unified as un
from examples import digits
from unified.conformance import BackendSuite, check_gradients

if find_spec("mlx") is None and sys.platform != "linux":
    pytest.skip("MLX has no wheel for this platform", allow_module_level=True)

import mlx.core as mx

REQUIRED = [name for name, primitive in un.primitives().items() if primitive.required]


@pytest.fixture(autouse=True)
def without_fusing():
    """MLX runs a C++ compiler for a second or more on each kernel that it fuses."""
    mx.disable_compile()
    yield
    mx.enable_compile()


class TestMlx(BackendSuite):
    backend = "mlx"
    ops = (*REQUIRED, "softmax", "solve", "scan", "random.normal", "round_integers")
    examples = 0
    quick = True


def test_it_has_every_required_primitive_and_no_64_bit_floats():
    context = un.get_backend("mlx")
    assert [context.operation(name).name for name in REQUIRED] == REQUIRED
    assert un.get_backend("numpy").dtypes - context.dtypes == {un.float64, un.complex128}


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "int32", "int64", "uint64"])
@pytest.mark.parametrize("op", ["remainder", "floor_divide"])
def test_division_is_exact_on_random_bits(op, dtype):
    bits = np.frombuffer(np.random.default_rng(0).bytes(160_000), dtype).reshape(2, -1)
    with np.errstate(all="ignore"):
        expected = getattr(np, op)(*bits)
    with un.backend("mlx"):
        np.testing.assert_array_equal(getattr(un, op)(*bits).numpy(), expected, strict=True)


def test_no_integer_division_kills_the_process():
    script = """
import unified as un
with un.backend("mlx"):
    x, y = un.asarray([1, -2**63]), un.asarray([0, -1])
    print((x // y).tolist(), (x % y).tolist())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"[0, {-(2**63)}] [0, 0]\n"), done.stderr


@pytest.mark.parametrize(("op", "limit"), [("exp", 88.7), ("sin", 1e6), ("cos", 1e6)])
def test_functions_keep_their_digits_for_large_inputs(op, limit):
    x = np.linspace(-0.98 * limit, limit, 10_000, dtype=np.float32)
    with un.backend("mlx"):
        found = getattr(un, op)(x).numpy()
    np.testing.assert_allclose(found, getattr(np, op)(x.astype(np.float64)), rtol=2**-22)


def test_a_long_sum_keeps_growing():
    x = np.ones((3, 2, 100_000), np.float32)
    x[0, :, 0] = 2**24, 2**25  # beside these, one more is lost
    with un.backend("mlx"):
        found = un.sum(x, axis=(0, 2), keepdims=True).numpy()
    np.testing.assert_allclose(found, x.sum((0, 2), np.float64, keepdims=True), rtol=1e-4)


def test_it_learns_the_digits_as_numpy_does():
    data = digits.load_data()
    run, reference = (digits.train(name, *data, steps=250) for name in ("mlx", "numpy"))
    assert run.accuracy >= 0.96
    np.testing.assert_allclose(run.losses, reference.losses, rtol=1e-4)


def test_mlx_compiles_the_stretches_between_ops_on_the_host(monkeypatch):
    traces, compile = [], mx.compile

    def counting(fn):
        return compile(lambda *inputs: traces.append(fn) or fn(*inputs))

    monkeypatch.setattr(mx, "compile", counting)
    mx.enable_compile()
    step = un.function(lambda a, x, i: un.linalg.solve(a * 2 + 1, x)[i])
    a, x = np.float32([[1, 2], [3, 5]]), np.float32([1, 2])
    with un.backend("mlx"):
        step(a, x, np.array(0))
        first = len(traces)
        found = step(a, 3 * x, np.array(1)).item()
        with pytest.raises(un.BoundsError, match="index 2 is out of range"):
            step(a, x, np.array(2))
    assert found == pytest.approx(np.linalg.solve(a * 2 + 1, 3 * x)[1], rel=1e-5)
    assert len(traces) == first > 1


def test_a_custom_op_gets_mlx_arrays():
    def gradient(op):
        (y,) = op.outputs
        return lambda g: [g * y * (1 - y)]

    kernels = {"numpy": lambda x: 1 / (1 + np.exp(-x)), "mlx": mx.sigmoid}
    sigmoid = un.define_op("mlx_test_sigmoid", kernels, gradient, replace=True)
    assert check_gradients(sigmoid, np.float32([-1.5, 0.25]), backends=["mlx"], order=2).passed


def test_handles_do_not_share_memory_with_the_caller():
    context = un.get_backend("mlx")
    array, native = np.ones(2, np.float32), mx.ones(2)
    handles = [context.handle(array), context.from_native(native)]
    array[:] = native[:] = 0
    assert [un.Tensor(handle).tolist() for handle in handles] == [[1, 1], [1, 1]]


def test_a_native_dtype_that_the_backend_lacks():
    with pytest.raises(un.DTypeError, match="float64"):
        un.get_backend("mlx").from_native(mx.array([1.0], mx.float64))
