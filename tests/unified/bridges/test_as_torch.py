"""Our functions under PyTorch's autograd, checked by its finite differences and its own ops."""

import weakref

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import unified as un

# PyTorch's forward mode loads code that it has deprecated itself.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")


def model(xp, params, x):
    y = xp.tanh(x @ params["w"]) * xp.conj(x[:, 0])
    return y, xp.sum(xp.abs(y) ** 2), xp.argmax(xp.abs(y))


def inputs(dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(s, dtype=dtype, generator=generator).requires_grad_() for s in [3, (2, 3)]]


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("mode", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_two_orders_and_forward_mode(backend, mode, dtype):
    fn = un.as_torch(mode(lambda w, x: model(un, {"w": w}, x)))
    w, x = inputs(dtype)
    assert_close(fn(w, x), model(torch, {"w": w}, x))
    assert gradcheck(fn, (w, x), check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(lambda *xs: fn(*xs)[:2], (w, x), fast_mode=True)


@pytest.mark.parametrize(
    "transform",
    [
        torch.func.grad,
        torch.func.hessian,
        lambda f: torch.func.jacrev(torch.func.grad(f)),
        lambda f: lambda w, x: torch.func.vmap(torch.func.grad(f), (None, 0))(w, x[:, None]),
    ],
)
def test_the_transforms_of_torch_func(transform):
    ours = un.as_torch(lambda w, x: model(un, {"w": w}, x)[1])
    theirs = transform(lambda w, x: model(torch, {"w": w}, x)[1])
    assert_close(transform(ours)(*inputs()), theirs(*inputs()))


def test_the_first_order_runs_the_function_once_and_then_frees_its_values():
    seen = []

    @un.as_torch
    def masked_root(x):
        root = un.sqrt(x)
        seen.append(weakref.ref(root.handle))
        return un.where(x > 0, root, 0) + un.zeros(2)

    x = torch.tensor([-1.0, 4.0], requires_grad=True)
    y = masked_root(x)
    assert y.dtype == torch.float32
    y.sum().backward(retain_graph=True)
    y.sum().backward()
    assert x.grad.tolist() == [0, 0.5]
    assert [reference() for reference in seen] == [None]


def test_neither_side_sees_what_the_other_writes(backend):
    kept, x = un.Variable(un.zeros(64)), torch.ones(64, dtype=torch.float64)
    y = un.as_torch(kept.assign)(x)
    x += 1
    y += 2
    assert kept.tolist() == [1] * 64
    x.requires_grad_()
    y = un.as_torch(un.exp)(x)
    y.zero_()
    assert_close(torch.autograd.grad(un.as_torch(un.exp)(x).mul_(2).sum(), x)[0], 2 * x.exp())


def test_a_new_result_is_not_copied():
    addresses = []

    def doubled(x):
        y = 2 * x
        addresses.append(y.numpy().ctypes.data)
        return y

    assert [un.as_torch(doubled)(torch.ones(1000)).data_ptr()] == addresses


def test_trees_half_precision_and_a_round_trip():
    fn = un.as_torch(lambda tree, *, power: {"y": tree[0].T ** power, "note": "text"})
    x = torch.full((1, 2), 3, dtype=torch.bfloat16, requires_grad=True)
    result = fn([x], power=2)
    result["y"].sum().backward()
    assert (result["note"], x.grad.tolist(), x.grad.dtype) == ("text", [[6, 6]], torch.bfloat16)
    cube = un.wrap_torch(un.as_torch(lambda x: x**3))
    assert un.function(un.grad(un.grad(cube)))(2.0) == 12


def test_a_gradient_that_would_be_lost_or_wrong_is_an_error():
    w, x = inputs()
    with pytest.raises(un.DTypeError, match="requires grad"):
        un.as_torch(lambda x: x @ w)(x)
    scale = un.Variable(1.0, trainable=False)
    growing = un.as_torch(lambda x: un.sum(x * scale.assign_add(1)))
    with pytest.raises(un.GradientError, match="calls the function again"):
        torch.autograd.grad(growing(x), x, create_graph=True)
    with pytest.raises(un.GradientError, match="calls the function again"):
        torch.autograd.grad(1e-20 * growing(x), x, create_graph=True)
