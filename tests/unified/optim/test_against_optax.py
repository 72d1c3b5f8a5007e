"""The optimisers against optax: eager, compiled, and under each transform."""

import dataclasses
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import unified as un

STEPS = 4


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    w: object
    b: object
    unused: object = None


def tree_of(dtype, seed):
    rng = np.random.default_rng(seed)

    def normal(*shape):
        real, imag = rng.normal(size=(2, *shape))
        return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)

    return {"layers": [Layer(normal(2, 3), normal(3))], "gain": normal(), "empty": normal(0)}


def matrices(params):
    return un.tree_map(lambda x: x.ndim > 1, params)


PREFIX = {"layers": True, "gain": False, "empty": True}
RECIPES = {
    "sgd": lambda lib: lib.sgd(0.1),
    "momentum": lambda lib: lib.sgd(lambda step: 0.5 - 0.125 * step, momentum=0.9),
    "adamw": lambda lib: lib.adamw(0.1),
    "settings": lambda lib: lib.adamw(0.1, b1=0.0, b2=0.5, eps=0.3, weight_decay=0.2, mask=PREFIX),
    "schedules": lambda lib: lib.adamw(
        lambda step: 0.1 * step, weight_decay=lambda step: 0.5**step, mask=matrices
    ),
    "unclipped": lambda lib: lib.clip_by_global_norm(100.0),
    "chain": lambda lib: lib.chain(
        lib.clip_by_global_norm(1.5), lib.chain(lib.sgd(1.0, momentum=0.5)), lib.adamw(0.1, eps=1.0)
    ),
}


def stepper(lib, optimiser):
    def step(params, state, grads):
        updates, state = optimiser.update(grads, state, params)
        return lib.apply_updates(params, updates), state

    return step


def trained(lib, optimiser, dtype, mode=lambda fn: fn, given=None):
    """Return the parameters after some steps. `given` is a dtype to round the inputs to first."""

    def tree(seed):
        return un.tree_map(lambda x: x.astype(dtype), tree_of(given or dtype, seed))

    params, step = tree(0), mode(stepper(lib, optimiser))
    state = optimiser.init(params)
    for seed in range(1, STEPS + 1):
        params, state = step(params, state, tree(seed))
    return params


@cache
def from_optax(name, dtype, given=None):
    with jax.enable_x64():
        return trained(optax, RECIPES[name](optax), dtype, jax.jit, given)


def assert_close(found, expected, tolerance=1e-12):
    assert un.tree_flatten(found)[1] == un.tree_flatten(expected)[1]
    for x, y in zip(un.tree_leaves(found), un.tree_leaves(expected), strict=True):
        np.testing.assert_allclose(x.numpy(), np.asarray(y), tolerance, tolerance, strict=True)


@pytest.mark.parametrize("name", RECIPES)
def test_an_optimiser_gives_optaxs_parameters(name):
    assert_close(trained(un.optim, RECIPES[name](un.optim), "float64"), from_optax(name, "float64"))


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_narrow_and_complex_parameters_do_too(dtype):
    found = trained(un.optim, RECIPES["chain"](un.optim), dtype)
    assert_close(found, from_optax("chain", dtype), 1e-6)


@pytest.mark.parametrize("name", ["schedules", "chain"])
def test_a_compiled_step_is_traced_once(backend, name):
    traces = []

    def counted(step):
        return un.function(lambda *args: traces.append(None) or step(*args))

    found = trained(un.optim, RECIPES[name](un.optim), "float64", counted)
    assert_close(found, from_optax(name, "float64"))
    assert len(traces) == 1


@pytest.mark.parametrize("dtype", [un.float16, un.bfloat16], ids=str)
def test_half_precision_follows_float64_to_its_rounding(dtype):
    found = trained(un.optim, RECIPES["chain"](un.optim), dtype)
    assert {x.dtype for x in un.tree_leaves(found)} == {dtype}
    found = un.tree_map(lambda x: un.astype(x, un.float64), found)
    assert_close(found, from_optax("chain", "float64", dtype), STEPS * un.finfo(dtype).eps / 2)


def test_half_precision_keeps_eps_and_small_squares():
    params, grads = np.ones(3, "float16"), np.array([0, 1e-4, 300], "float16")
    ours, theirs = un.optim.adamw(0.1), optax.adamw(0.1)
    found, _ = ours.update(grads, ours.init(params), params)
    wide = params.astype("float32")
    expected, _ = jax.jit(theirs.update)(grads.astype("float32"), theirs.init(wide), wide)
    np.testing.assert_allclose(found.numpy(), np.asarray(expected, "float16"), 1e-3, strict=True)


def final_loss(lib, xp, scan, settings):
    """Train inside a loop, with the hyperparameters in a vector."""
    rate, b1, limit, momentum = (settings[i] for i in range(4))
    optimiser = lib.chain(
        lib.clip_by_global_norm(limit), lib.sgd(1.0, momentum=momentum), lib.adamw(rate, b1=b1)
    )
    step, start = stepper(lib, optimiser), xp.asarray([1.0, -2.0, 0.5])

    def body(carry, target):
        return step(*carry, target - carry[0] * xp.asarray([1.0, 3.0, 2.0])), None

    (params, _), _ = scan(body, (start, optimiser.init(start)), xp.asarray([0.3, 0.2, -1.0]))
    return xp.sum(params**2)


def test_hyperparameters_can_be_mapped_and_differentiated_through_a_scan():
    settings = np.array([[0.1, 0.9, 1.0, 0.5], [0.3, 0.5, 50.0, 0.1]])
    found = un.vmap(un.value_and_grad(lambda x: final_loss(un.optim, un, un.scan, x)))(settings)
    with jax.enable_x64():
        theirs = jax.value_and_grad(lambda x: final_loss(optax, jnp, jax.lax.scan, x))
        assert_close(found, jax.jit(jax.vmap(theirs))(settings), 1e-10)


def test_a_stack_of_models_trains_as_each_alone():
    optimiser = RECIPES["chain"](un.optim)
    params, step = tree_of("float64", 0), un.vmap(stepper(un.optim, optimiser))
    params = un.tree_map(lambda x: np.stack([x, x]), params)
    state = un.vmap(optimiser.init)(params)
    for seed in range(1, STEPS + 1):
        grads = un.tree_map(lambda x: np.stack([100 * x, x]), tree_of("float64", seed))
        params, state = step(params, state, grads)
    assert_close(un.tree_map(lambda x: x[1], params), from_optax("chain", "float64"))


def test_a_saved_state_resumes(tmp_path):
    def through_a_file(step):
        def resumed(params, state, grads):
            un.save(tmp_path / "state", state)
            return step(params, un.load(tmp_path / "state", like=state), grads)

        return resumed

    found = trained(un.optim, RECIPES["chain"](un.optim), "float64", through_a_file)
    assert_close(found, from_optax("chain", "float64"))


def test_variables_can_hold_the_model_the_state_and_the_rate(mode):
    rate = un.Variable(0.0, trainable=False)
    optimiser = un.optim.sgd(rate, momentum=0.9)
    params = un.tree_map(un.Variable, tree_of("float64", 0))
    state = un.tree_map(un.Variable, optimiser.init(params))

    @mode
    def step(grads):
        result = stepper(un.optim, optimiser)(params, state, grads)
        un.tree_map(un.Variable.assign, (params, state), result)

    for seed in range(1, STEPS + 1):
        rate.assign(0.625 - 0.125 * seed)
        step(tree_of("float64", seed))
    assert_close(params, from_optax("momentum", "float64"))
