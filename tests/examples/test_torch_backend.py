"""The example plugin, which must be installed: pip install --no-deps -e examples/torch_backend"""

import numpy as np
import pytest
import torch

import unified as un
from examples import digits
from unified.conformance import BackendSuite, check_gradients


class TestTorch(BackendSuite):
    backend = "torch"
    examples = 2
    quick = True


def test_it_has_every_required_primitive_and_every_dtype():
    context = un.get_backend("torch")
    required = [name for name, primitive in un.primitives().items() if primitive.required]
    assert [context.operation(name).name for name in required] == required
    assert context.dtypes == un.get_backend("numpy").dtypes


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize("op", ["sqrt", "remainder", "floor_divide"])
def test_the_mended_kernels_are_exact_on_random_bits(op, dtype):
    bits = np.frombuffer(np.random.default_rng(0).bytes(160_000), dtype).reshape(2, -1)
    inputs = bits[:1] if op == "sqrt" else bits
    with np.errstate(all="ignore"):
        expected = getattr(np, op)(*inputs)
    with un.backend("torch"):
        np.testing.assert_array_equal(getattr(un, op)(*inputs).numpy(), expected, strict=True)


def test_it_learns_the_digits_as_numpy_does():
    data = digits.load_data()
    run = digits.train("torch", *data)
    assert run.accuracy >= 0.96
    np.testing.assert_allclose(run.losses, digits.train("numpy", *data).losses, rtol=1e-9)


def test_a_custom_op_gets_torch_tensors():
    def gradient(op):
        (y,) = op.outputs
        return lambda g: [g * y * (1 - y)]

    kernels = {"numpy": lambda x: 1 / (1 + np.exp(-x)), "torch": torch.sigmoid}
    sigmoid = un.define_op("torch_test_sigmoid", kernels, gradient, replace=True)
    assert check_gradients(sigmoid, np.array([-1.5, 0.25]), backends=["torch"], order=2).passed


def test_handles_do_not_share_memory_with_the_caller():
    context = un.get_backend("torch")
    array, native = np.ones(2), torch.ones(2, requires_grad=True)
    handles = [context.handle(array[::-1]), context.from_native(native)]
    array[:] = native.data[:] = 0
    assert [un.Tensor(handle).tolist() for handle in handles] == [[1, 1], [1, 1]]


def test_a_custom_kernel_may_return_a_numpy_array():
    op = un.define_op("torch_test_cbrt", {"torch": lambda x: np.cbrt(x.numpy())}, replace=True)
    with un.backend("torch"):
        assert op(8.0).item() == 2


def test_a_native_dtype_that_the_library_lacks():
    with pytest.raises(un.DTypeError, match="float8"):
        un.get_backend("torch").from_native(torch.ones(2).to(torch.float8_e5m2))
