"""A changed rule as a `torch.autograd.Function`, a `jax.custom_vjp` or a `jax.custom_jvp`."""

from collections.abc import Callable
from functools import cache, partial
from itertools import cycle
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import torch

import unified as un
from unified.conformance import Mismatch, check_function

from .mutators import MUTATORS, Mutator
from .rules import RULES, Rule


class Library(NamedTuple):
    xp: ModuleType
    stop: Callable
    cast: Callable


TORCH = Library(torch, torch.Tensor.detach, torch.Tensor.to)
JAX = Library(jnp, jax.lax.stop_gradient, jnp.astype)


def gradients(lib, rule, mutator, cotangents, inputs):
    """Return the gradients that the changed rule gives."""
    cotangents = cotangents if isinstance(cotangents, tuple) else (cotangents,)
    cotangents = [mutator.cotangent(lib, g) for g in cotangents]
    terms = rule.backward(lib.xp, *cotangents, *mutator.inputs(lib, inputs))
    found = [sum(parts[1:], parts[0]) for parts in mutator.terms(terms)]
    found[0] = mutator.first_gradient(lib, found[0], inputs[0])
    found[-1] = mutator.gradient(lib, found[-1], inputs[-1])
    return tuple(mutator.unbroadcast(g, x.shape) for g, x in zip(found, inputs, strict=True))


def autograd_function(rule, mutator):
    class Planted(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            return rule.forward(torch, *inputs)

        @staticmethod
        def backward(ctx, *cotangents):
            return gradients(TORCH, rule, mutator, cotangents, ctx.saved_tensors)

    return un.wrap_torch(Planted.apply)


def pulled_by_jax(rule, mutator, inputs, cotangents):
    """JAX's cotangents are the conjugates of PyTorch's."""
    conjugated = partial(jax.tree.map, jnp.conj)
    return conjugated(gradients(JAX, rule, mutator, conjugated(cotangents), inputs))


def custom_vjp(rule, mutator):
    planted = jax.custom_vjp(lambda *inputs: rule.forward(jnp, *inputs))
    planted.defvjp(
        lambda *inputs: (planted(*inputs), inputs), partial(pulled_by_jax, rule, mutator)
    )
    return un.wrap_jax(planted)


def custom_jvp(rule, mutator):
    planted = jax.custom_jvp(lambda *inputs: rule.forward(jnp, *inputs))

    @planted.defjvp
    def _(inputs, tangents):
        outputs = planted(*inputs)
        pull = partial(pulled_by_jax, rule, mutator, inputs)
        return outputs, jax.vjp(pull, jax.tree.map(jnp.zeros_like, outputs))[1](tangents)[0]

    return un.wrap_jax(planted)


STYLES = (autograd_function, custom_vjp, autograd_function, custom_jvp)


class Fault(NamedTuple):
    rule: Rule
    mutator: Mutator
    style: Callable

    def __str__(self):
        return (
            f"{self.rule.name} as {self.style.__name__}: {self.mutator.kind}, {self.mutator.name}"
        )

    def mismatch(self, order=None):
        """Return what `check_function` raises, or None. It gets no reference and no domain."""
        try:
            check_function(
                self.style(self.rule, self.mutator),
                self.rule.signature,
                dtypes=["complex128"] if self.rule.is_complex else ["float64"],
                order=order or self.mutator.order,
                backends=["numpy"],
            )
        except Mismatch as error:
            return error
        return None


@cache
def catalogue():
    """Return each mutator on each rule that it applies to, in the styles by turns."""
    styles = cycle(STYLES)
    faults = []
    for mutator in MUTATORS:
        for rule in filter(mutator.applies, RULES):
            style = next(styles)
            is_possible = mutator.is_linear or style is not custom_jvp
            faults.append(Fault(rule, mutator, style if is_possible else custom_vjp))
    return faults
