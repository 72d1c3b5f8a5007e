"""Functions of JAX and PyTorch as ours. The expected derivatives are formulas, or their own."""

import copy
import pickle
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import unified as un
from unified.conformance import Mismatch, check_function

X = np.array([0.3, -1.2, 2.0])
Z = X + 1j * X[::-1]
Pair = namedtuple("Pair", "left right")


@pytest.fixture(params=[(un.wrap_jax, jnp), (un.wrap_torch, torch)], ids=["jax", "torch"])
def library(request):
    return request.param


@pytest.fixture(params=[lambda fn: fn, un.function], ids=["eager", "compiled"])
def mode(request):
    return request.param


def test_trees_and_every_derivative(backend, library, mode):
    wrap, xp = library

    @wrap
    def model(tree, power, *, scale):
        y = scale * xp.sin(tree["x"].left) ** power
        return {"sum": y.sum() * tree["x"].right, "peak": y.argmax(), "name": "sine"}

    def loss(x):
        result = model({"x": Pair(x, np.array(2.0))}, 2, scale=0.5)
        assert result["name"] == "sine"
        assert result["peak"].dtype.kind == "i"
        return result["sum"]

    assert_allclose(mode(loss)(X), np.sum(np.sin(X) ** 2))
    assert_allclose(mode(un.grad(loss))(X), np.sin(2 * X))
    assert_allclose(mode(lambda x: un.jvp(loss, (x,), (x,))[1])(X), np.sin(2 * X) @ X)
    assert_allclose(mode(un.hessian(loss))(X), np.diag(2 * np.cos(2 * X)), atol=1e-15)
    twice = un.grad(lambda x: un.grad(loss)(x).sum())
    assert_allclose(mode(twice)(X), 2 * np.cos(2 * X))
    assert_allclose(mode(un.grad(lambda x: twice(x).sum()))(X), -4 * np.sin(2 * X))
    rows = np.stack([X, 2 * X])
    assert_allclose(mode(un.vmap(un.grad(loss)))(rows), np.sin(2 * rows))
    assert_allclose(mode(un.grad(lambda x: un.vmap(loss)(x).sum()))(rows), np.sin(2 * rows))


def test_complex_gradients_descend(library, mode):
    wrap, xp = library
    square = wrap(lambda z: z * z + 2 * xp.conj(z))
    loss = un.grad(lambda z: un.sum(un.real(square(z) * (2 + 1j))))
    assert_allclose(mode(loss)(Z), np.conj(2 * Z * (2 + 1j)) + 2 * (2 + 1j))
    tangent = mode(lambda z, v: un.jvp(square, (z,), (v,))[1])(Z, Z[::-1])
    assert_allclose(tangent, 2 * Z * Z[::-1] + 2 * np.conj(Z[::-1]))
    second = un.grad(lambda z: un.sum(un.imag(loss(z))))
    assert_allclose(mode(second)(Z), np.full(3, -2 - 4j))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_number_does_not_widen_an_array(backend, library, mode, dtype):
    scaled = library[0](lambda x, rate: x * rate)
    for rate in (0.5, 0.25):
        y, slope = mode(un.value_and_grad(lambda x, r: scaled(x, r).sum()))(un.ones(2, dtype), rate)
        assert y.dtype == slope.dtype == dtype
        assert slope.tolist() == [rate, rate]


def test_inside_a_loop(backend, library, mode):
    wrap, xp = library
    step = wrap(xp.sin)
    slope = mode(un.grad(lambda x: un.scan(lambda h, _: (step(h), None), x, None, 2)[0].sum()))
    assert_allclose(slope(X), np.cos(np.sin(X)) * np.cos(X))


def test_a_graph_that_holds_one_names_it(library, tmp_path):
    wrap, xp = library

    def my_sine(x):
        return xp.sin(x)

    graph = un.make_graph(wrap(my_sine), X)
    assert "my_sine" in str(graph)
    for store in (graph.save, graph.to_onnx, lambda path: pickle.dumps(graph)):
        with pytest.raises(un.UnifiedError, match="function my_sine"):
            store(tmp_path / "graph")
    assert not list(tmp_path.iterdir())
    with pytest.raises(un.TraceError, match=r"my_sine.*named sizes"):
        un.make_graph(wrap(my_sine), un.TensorSpec(("n",), un.float64))


@jax.custom_vjp
def jax_cube(x):
    return x**3


jax_cube.defvjp(lambda x: (x**3, x), lambda x, g: (7 * x * g,))


class TorchCube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        return 7 * ctx.saved_tensors[0] * g


@pytest.mark.parametrize(
    "cube", [un.wrap_jax(jax_cube), un.wrap_jax(jax.jit(jax_cube)), un.wrap_torch(TorchCube.apply)]
)
def test_the_rule_of_the_library_is_the_one_that_runs(cube):
    slope = un.grad(lambda x: cube(x).sum())
    assert_allclose(slope(X), 7 * X)
    assert_allclose(un.jvp(cube, (X,), (X,))[1], 7 * X * X)
    assert_allclose(un.hessian(lambda x: cube(x).sum())(X), 7 * np.eye(3))


@pytest.mark.parametrize("once", [torch.autograd.function.once_differentiable, lambda fn: fn])
def test_a_backward_function_outside_autograd_gives_no_second_derivative(once):
    class Square(TorchCube):
        @staticmethod
        @once
        def backward(ctx, g):
            return (2 * ctx.saved_tensors[0] * g).detach()

    slope = un.grad(un.wrap_torch(Square.apply))
    assert slope(3.0) == 6
    with pytest.raises(un.GradientError, match="backward function of Square"):
        un.grad(slope)(3.0)


def test_jax_is_inlined_on_the_jax_backend():
    text = jax.jit(un.as_jax(un.grad(un.wrap_jax(jnp.sin)))).lower(0.5).as_text()
    assert "cosine" in text
    assert "callback" not in text


def test_jax_code_that_needs_values_runs_eagerly(backend):
    bent = un.wrap_jax(lambda x: x**2 if x > 0 else -x)
    assert [un.grad(bent)(x).item() for x in (3.0, -3.0)] == [6, -1]
    with pytest.raises(jax.errors.TracerBoolConversionError):
        un.function(bent)(un.ones(()))
    norm = un.wrap_jax(jnp.linalg.norm)
    assert_allclose([norm(X, order) for order in (1.0, 2.0)], [3.5, np.linalg.norm(X)])


def test_forward_mode_through_a_loop_of_jax():
    doubled = un.wrap_jax(lambda x: jax.lax.while_loop(lambda y: y < 10, lambda y: 2 * y, x))
    assert un.jvp(doubled, (1.0,), (1.0,))[1] == 16


def test_jax_keeps_its_own_precision_and_random_bits():
    noise = lambda key, x: x + jax.random.normal(key, (3,))  # noqa: E731
    key, x = jax.random.key(1), np.float32(X)
    assert_allclose(un.wrap_jax(noise)(key, x).numpy(), noise(key, x), rtol=1e-6, strict=True)
    assert not jax.config.jax_enable_x64


def test_an_optimiser_of_optax(backend, mode):
    adam, start = optax.adam(0.1), {"w": np.float32(X)}

    def train(init, update, step_with, params):
        def step(params, state):
            updates, state = update({"w": 2 * params["w"]}, state)
            return {"w": params["w"] + updates["w"]}, state

        state, step = init(params), step_with(step)
        for _ in range(3):
            params, state = step(params, state)
        return params["w"]

    ours = train(un.wrap_jax(adam.init), un.wrap_jax(adam.update), mode, start)
    assert_allclose(ours, train(adam.init, adam.update, jax.jit, start), rtol=1e-5)


def test_a_module_with_its_parameters(backend, mode):
    net = torch.nn.Sequential(
        torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1)
    ).double()
    params = {name: un.asarray(p.detach()) for name, p in net.named_parameters()}
    wrapped = un.wrap_torch(net)
    found = mode(un.grad(lambda params: wrapped(params, X).sum()))(params)
    assert all(p.grad is None for p in net.parameters())
    expected = net(torch.asarray(X))
    expected.backward()
    for name, p in net.named_parameters():
        assert_allclose(found[name], p.grad)
    assert_allclose(wrapped(X), expected.detach())
    with pytest.raises(un.NotFoundError, match=r"'0\.wieght'.*0\.weight"):
        wrapped({"0.wieght": X, "0.bias": X}, X)


def test_a_gradient_sees_the_random_numbers_of_its_value(backend, mode):
    drop = un.wrap_torch(lambda x: torch.nn.functional.dropout(x, 0.5))

    def masks(x):
        (first, second), pull = un.vjp(lambda x: (drop(x), drop(x)), x)
        return first, second, pull((x, 0 * x))[0]

    torch.manual_seed(0)
    expected = [torch.nn.functional.dropout(torch.ones(64).double(), 0.5) for _ in range(2)]
    torch.manual_seed(0)
    first, second, slope = mode(masks)(un.ones(64))
    assert_array_equal([first, second, slope], [*expected, expected[0]])


def test_statistics_move_once_per_call(backend, mode):
    norm, batch = torch.nn.BatchNorm1d(3).double(), np.stack([X, 3 * X])
    wrapped = un.wrap_torch(norm)
    mode(un.grad(lambda x: wrapped(x).sum()))(batch)
    assert_allclose(norm.running_mean, 0.2 * X)
    passed = {"running_mean": un.Variable(np.zeros(3), trainable=False)}
    mode(lambda x: wrapped(passed, x))(batch)
    assert_allclose(passed["running_mean"], 0.2 * X)
    assert_allclose(norm.running_mean, 0.2 * X)


def test_an_update_in_place_reaches_the_argument_alone():
    x = un.asarray(X)
    twin = x.copy()
    rectify = un.wrap_torch(torch.nn.ReLU(inplace=True))
    rectify(x)
    assert_array_equal([x, twin], [np.maximum(X, 0), X])
    assert_array_equal(un.grad(lambda x: rectify(x).sum())(twin), X > 0)


@pytest.mark.parametrize("bridge", [un.wrap_torch, un.as_torch])
def test_without_pytorch(bridge, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(un.BackendError, match="pip install torch"):
        bridge(abs)


def test_an_unused_output_spoils_no_gradient(library, mode):
    wrap, xp = library
    with_metric = wrap(lambda x: ((2 * x).sum(), xp.sqrt(x).sum()))
    assert mode(un.grad(with_metric, has_aux=True))(un.zeros(2))[0].tolist() == [2, 2]


def test_a_backward_function_that_is_partly_outside_autograd():
    class Once(TorchCube):
        backward = staticmethod(torch.autograd.function.once_differentiable(TorchCube.backward))

    with pytest.raises(un.GradientError, match="has no derivative"):
        un.jvp(un.wrap_torch(lambda x: Once.apply(x) + x), (X,), (X,))


def test_a_derivative_sees_the_module_as_its_call_did(mode):
    torch.manual_seed(0)
    net = torch.nn.utils.spectral_norm(torch.nn.Linear(3, 3).double())
    twin, x = copy.deepcopy(net), torch.tensor(X, requires_grad=True)
    twin(x).sum().backward()
    _, pull = un.vjp(mode(un.wrap_torch(net)), X)
    net.eval()
    assert_allclose(pull(un.ones(3))[0], x.grad)
    assert_array_equal(net.weight_u, twin.weight_u)
    assert not net.training
    with torch.no_grad():
        net.weight_orig += 1
    with pytest.raises(un.GradientError, match="updated since"):
        pull(un.ones(3))


@pytest.mark.parametrize("names", [["0.weight"], ["1.weight"], ["0.weight", "1.weight"]])
def test_tied_parameters(names):
    net = torch.nn.Sequential(*[torch.nn.Linear(1, 1, bias=False) for _ in range(2)]).double()
    net[1].weight = net[0].weight
    wrapped = un.wrap_torch(net)
    slope = un.grad(lambda w: wrapped(dict.fromkeys(names, w), un.ones(1)).sum())
    assert slope(un.full((1, 1), 3.0)) == 6


def test_threads_share_a_module():
    net = torch.nn.Sequential(torch.nn.Linear(1, 64, bias=False), torch.nn.Dropout()).double()
    own, wrapped = net[0].weight, un.wrap_torch(net)

    def agrees(scale):
        y, pull = un.vjp(lambda w: wrapped({"0.weight": w}, un.ones(1)), un.full((64, 1), scale))
        return np.array_equal(y, scale * pull(un.ones(64))[0][:, 0])

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(agrees, np.arange(1.0, 100)))
    assert net[0].weight is own


def test_what_cannot_cross_is_an_error():
    with pytest.raises(un.UnifiedError, match="jax_enable_x64"):
        un.wrap_jax(lambda i: i + 1)(np.array([2**40]))
    nonzero = un.wrap_torch(lambda x: (x.nonzero(), x.shape))
    assert nonzero(X)[1] == (3,)
    with pytest.raises(
        un.ShapeError, match=r"returned int64\[0, 1\], and before that int64\[3, 1\]"
    ):
        nonzero(0 * X)


def test_a_function_that_refuses_made_up_values_compiles_after_an_eager_call():
    draw = un.wrap_torch(lambda x: torch.distributions.Pareto(1.0, 2.0).log_prob(x))
    with pytest.raises(ValueError, match="made-up values"):
        un.function(draw)(un.asarray(2.0))
    assert draw(un.asarray(2.0)) == un.function(draw)(un.asarray(2.0))


def test_a_wrong_forward_rule_is_found_and_a_wrong_backward_one_is_named():
    class Cube(TorchCube):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.save_for_forward(x)
            return x**3

        backward = staticmethod(lambda ctx, g: 3 * ctx.saved_tensors[0] ** 2 * g)
        jvp = staticmethod(TorchCube.backward)

    with pytest.raises(Mismatch, match="forward mode of Cube") as caught:
        check_function(un.wrap_torch(Cube.apply), "()->()", backends=["numpy"])
    exec(caught.value.example, {"fn": lambda x: x**3})
    with pytest.raises(AssertionError):
        exec(caught.value.example, {"fn": un.wrap_torch(Cube.apply)})
    with pytest.raises(Mismatch) as caught:
        check_function(un.wrap_torch(TorchCube.apply), "()->()", backends=["numpy"])
    assert caught.value.op == "TorchCube"
