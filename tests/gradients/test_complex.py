"""Complex gradients follow PyTorch's convention: stepping against one descends."""

import numpy as np
import pytest
import torch

import unified as un
from unified.conformance import Mismatch, check_gradients, compare_backends

Z = np.array([[0.5 + 1j, -1.5 + 0.25j], [0.3 - 0.7j, 2 + 0.1j]])
LOSSES = {
    "abs": lambda xp, z: xp.sum(xp.abs(z * z - 1j)),
    "matmul": lambda xp, z: xp.sum(xp.imag(z @ xp.conj(z) @ z)),
    "functions": lambda xp, z: xp.sum(xp.real(xp.log(z) * xp.tanh(z) / xp.sqrt(z) + z**z)),
    "prod": lambda xp, z: xp.real(xp.prod(z * (2 + 1j))),
    "through reals": lambda xp, z: xp.sum(xp.imag(xp.real(z) ** 2 * z)),
}


@pytest.mark.parametrize("name", LOSSES)
def test_against_pytorch(mode, name):
    theirs = torch.tensor(Z, requires_grad=True)
    LOSSES[name](torch, theirs).backward()
    found = mode(un.grad(lambda z: LOSSES[name](un, z)))(Z)
    np.testing.assert_allclose(found.numpy(), theirs.grad.resolve_conj().numpy(), rtol=1e-13)


@pytest.mark.parametrize("dtype", [un.bfloat16, un.float16, un.float32, un.float64])
def test_a_real_source_gets_a_real_gradient_of_its_dtype(mode, dtype):
    found = mode(un.grad(lambda x: abs(x * (3 + 4j)) * 2))(un.asarray(2, dtype))
    assert (found.dtype, found.item()) == (dtype, pytest.approx(10, rel=1e-6))


def test_a_complex_loss_is_refused():
    with pytest.raises(un.GradientError, match="real part"):
        un.grad(lambda z: z * z)(1j)


def test_a_python_complex_is_traced_as_a_weak_scalar(backend):
    scaled = un.function(lambda x, c: x * (c * 2))
    results = [scaled(un.ones(1, un.float32), c) for c in (1j, 2 - 1j)]
    assert [(x.dtype, x.item()) for x in results] == [(un.complex64, 2j), (un.complex64, 4 - 2j)]
    assert scaled.trace_count == 1


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_the_checker_takes_complex_inputs_and_outputs(dtype):
    def fn(z):
        return un.exp(z) @ z, abs(z)

    assert check_gradients(fn, Z.astype(dtype), order=2, backends=["numpy", "graph"]).passed
    assert compare_backends(fn, Z.astype(dtype)).passed


@pytest.mark.parametrize("argument", [Z, Z.real])
def test_the_checker_names_a_rule_that_forgets_to_conjugate(argument):
    @un.custom_gradient
    def sine(z):
        return un.sin(z), lambda g: [g * un.cos(z)]

    with pytest.raises(Mismatch) as caught:
        check_gradients(lambda x: un.sum(abs(sine(x * (1 + 1j)))), argument, backends=["numpy"])
    assert caught.value.op == "sine"
