"""The checkers on functions of PyTorch and JAX. `python -m tests.faults.foreign` has them all."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import unified as un
from unified.conformance import Mismatch, check_function, check_gradients

torch = pytest.importorskip("torch")

from tests.faults.foreign.mutators import RIGHT  # noqa: E402
from tests.faults.foreign.own_functions import OWN, REAL_FAULTS  # noqa: E402
from tests.faults.foreign.planting import Fault, autograd_function, catalogue  # noqa: E402
from tests.faults.foreign.rules import RULES  # noqa: E402

X = np.array([0.5, 2.0])


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x**3

    @staticmethod
    def backward(ctx, g):
        return g * 0


class Reversal(Cube):
    """Its forward function runs no op."""

    @staticmethod
    def forward(ctx, x):
        return x


cube = jax.custom_vjp(lambda x: x**3)
cube.defvjp(lambda x: (x**3, None), lambda _, g: (g * 0,))


@pytest.mark.parametrize(
    ("fn", "wrapper"),
    [
        (Cube.apply, "wrap_torch"),
        (lambda x: un.sin(Reversal.apply(x)), "wrap_torch"),
        (torch.sin, "wrap_torch"),
        (lambda x: un.sin(cube(x)), "wrap_jax"),
        (jax.nn.relu, "wrap_jax"),
        (jnp.sin, "wrap_jax"),
    ],
)
def test_a_foreign_function_that_gets_our_tensors_is_refused(fn, wrapper):
    with pytest.raises((un.GradientError, TypeError), match=f"un.{wrapper}"):
        check_gradients(fn, X, backends=["numpy"])
    with pytest.raises((un.GradientError, TypeError), match=f"un.{wrapper}"):
        check_function(fn, "()->()", backends=["numpy"])


@pytest.mark.parametrize(
    ("fn", "make", "wrap"),
    [(Cube.apply, torch.tensor, un.wrap_torch), (cube, jnp.asarray, un.wrap_jax)],
)
def test_foreign_arguments_are_refused_unless_the_function_is_ours(fn, make, wrap):
    def either(x):
        return x**3 if isinstance(x, un.Tensor) else fn(x)

    with pytest.raises(un.GradientError, match=f"un.{wrap.__name__}"):
        check_gradients(either, make(X), backends=["numpy"])
    with pytest.raises(Mismatch, match=r"it is -?0, and finite differences"):
        check_gradients(wrap(fn), make(X), backends=["numpy"])
    assert check_gradients(un.sin, make(X), backends=["numpy"]).passed


@pytest.mark.parametrize("fault", random.Random(0).sample(catalogue(), 8), ids=str)
def test_a_planted_fault_is_caught(fault):
    error = fault.mismatch()
    assert ("order 2" if fault.mutator.order == 2 else "the gradient of") in str(error)


def test_a_rule_passes_without_a_fault():
    (rule,) = [rule for rule in RULES if rule.name == "rms_norm"]
    assert Fault(rule, RIGHT, autograd_function).mismatch() is None


@pytest.mark.parametrize("name", ["torch.median", "torch.inv", "torch.det"])
def test_a_librarys_own_function_fails_only_if_it_is_wrong(name):
    (function,) = [function for function in OWN if function.name == name]
    is_wrong = name in REAL_FAULTS and REAL_FAULTS[name].is_still_there()
    assert (function.mismatch(order=1) is not None) == is_wrong


def sine_with(backward):
    kept = {}

    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            kept["x"] = x
            return x.sin()

        @staticmethod
        def backward(ctx, g):
            return backward(g, *ctx.saved_tensors, kept["x"])

    return un.wrap_torch(Sine.apply)


def sine_with_the_value(value):
    sine = jax.custom_jvp(lambda x: jnp.sin(x))
    sine.defjvp(lambda xs, vs: (value(xs[0]), jnp.cos(xs[0]) * vs[0]))
    return un.wrap_jax(sine)


@pytest.mark.parametrize(
    ("fn", "fault"),
    [
        (sine_with(lambda g, x, _: g.mul_(x.cos())), "writes to the gradient"),
        (sine_with(lambda g, x, _: g * x.data.cos_()), "changes what it has saved"),
        (sine_with(lambda g, _, x: g * x.cos()), "outside `ctx`"),
        (sine_with(lambda g, x, _: g.view(-1).view(x.shape) * x.cos()), "not contiguous"),
        (sine_with(lambda g, x, _: g.clamp(-100, 100) * x.cos()), "finite differences"),
        (sine_with(lambda g, x, _: g * (g.abs() > 1e-6) * x.cos()), "finite differences"),
        (sine_with(lambda g, x, _: g * x.cos() * (x.shape[-1] != 256)), "finite differences"),
        (sine_with_the_value(jnp.cos), "not the value of the function"),
    ],
)
def test_a_fault_that_shows_only_in_a_larger_program(fn, fault):
    with pytest.raises(Mismatch, match=fault) as caught:
        check_function(fn, "(n)->(n)", dtypes=["float64"], backends=["numpy"], examples=0)
    exec(caught.value.example, {"fn": sine_with(lambda g, x, _: g * x.cos())})
    with pytest.raises(AssertionError):
        exec(caught.value.example, {"fn": fn})
