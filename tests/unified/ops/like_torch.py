"""Comparing a layer and its derivatives with PyTorch's."""

import numpy as np
import torch

import unified as un
from tests.unified.ops.support import tensors


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) for shape in shapes]


def assert_like_torch(ours, theirs, *arrays, mode=lambda fn: fn):
    """Compare the value, and two orders of gradients of a loss that is not linear."""

    def derivatives(*xs):
        first = un.grad(lambda xs: un.sum(un.real(un.sin(ours(*xs)))))
        second = un.grad(lambda xs: sum(un.sum(un.real(g * g)) for g in first(xs)))
        return [ours(*xs), *first(xs), *second(xs)]

    sources = [torch.tensor(x, requires_grad=True) for x in arrays]
    value = theirs(*sources)
    first = torch.autograd.grad(value.sin().real.sum(), sources, create_graph=True)
    second = torch.autograd.grad(
        sum((g * g).real.sum() for g in first), sources, materialize_grads=True
    )
    found = mode(derivatives)(*tensors(*arrays))
    for actual, expected in zip(found, [value, *first, *second], strict=True):
        expected = expected.detach().resolve_conj().numpy()
        atol = 1e-11 * abs(expected).max(initial=0)
        np.testing.assert_allclose(actual.numpy(), expected, rtol=0, atol=atol, strict=True)
