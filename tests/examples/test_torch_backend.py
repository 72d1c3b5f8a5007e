"""The example plugin, which must be installed: pip install --no-deps -e examples/torch_backend"""

import ast
from pathlib import Path

import numpy as np
import pytest
import torch

import unified as un
from examples import digits
from unified.conformance import BackendSuite, check_gradients

SOURCES = sorted((Path(digits.__file__).parent / "torch_backend/unified_torch").glob("*.py"))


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


def names_beyond_the_public_api(source):
    """Yield private names, imports from inside `unified`, and uses of PyTorch's gradients."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute | ast.Name):
            names = [ast.unparse(node)]
        elif isinstance(node, ast.FunctionDef):  # it could override a private method
            names = [node.name]
        else:
            continue
        for name in names:
            first, *rest = parts = name.split(".")
            if (
                any(part.startswith("_") and not part.endswith("__") for part in parts)
                or (first in ("un", "unified") and rest and rest[0] not in un.__all__)
                or any("grad" in part or part == "backward" for part in parts)
            ):
                yield name


def test_it_uses_only_public_names_and_has_no_gradient_code():
    assert SOURCES
    found = [name for x in SOURCES for name in names_beyond_the_public_api(x.read_text("utf-8"))]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        "from unified._interface import context",
        "import unified.backends.numpy",
        "un.backends",
        "tensor._handle",
        "class Mine(un.Context):\n    _is_trace = True",
        "class Mine(un.Context):\n    def _take(self, array): ...",
        "torch.autograd.Function",
        "loss.backward()",
    ],
)
def test_the_check_of_names_catches(source):
    assert list(names_beyond_the_public_api(source))
