"""Gradient rules by the name of their op."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

from unified._errors import AlreadyExistsError, ArgumentError, MissingGradientError
from unified._interface.context import TensorHandle
from unified._interface.definitions import Definition
from unified._tensor.boxes import boxes
from unified._tensor.tensor import Tensor


class ForwardOperation:
    """An op that has just run, as its gradient rule sees it.

    `skip_input_indices` lists the inputs that the tape is not following: their gradients are
    ignored, so a rule need not compute them, nor keep what only they need.
    """

    __slots__ = ("name", "attrs", "_inputs", "_outputs", "_followed")
    __module__ = "unified"

    def __init__(
        self,
        name: str,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        attrs: Mapping[str, Any],
        skip_input_indices: Sequence[int] = (),
    ) -> None:
        # A tape fills these in itself. It keeps handles, since most rules need few of the tensors.
        self.name = name
        self.attrs = attrs
        self._inputs: Sequence[TensorHandle] = [tensor.handle for tensor in inputs]
        self._outputs: Sequence[TensorHandle] = [tensor.handle for tensor in outputs]
        self._followed: Sequence[int] = [i not in skip_input_indices for i in range(len(inputs))]

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """The inputs, as they were when the op ran."""
        return boxes(self._inputs)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The outputs."""
        return boxes(self._outputs)

    @property
    def skip_input_indices(self) -> tuple[int, ...]:
        """The positions of the inputs that the tape is not following."""
        return tuple([index for index, serial in enumerate(self._followed) if not serial])


# From the gradient of each output to the gradient of each input, or None for none.
Backward: TypeAlias = Callable[..., Sequence[Tensor | None]]
# Sees the forward op once, and returns a closure that keeps only what the backward pass needs.
Rule: TypeAlias = Callable[[ForwardOperation], Backward]

AnyRule = TypeVar("AnyRule", bound=Rule)
OwnRule = TypeVar("OwnRule", bound=Callable[..., Any])

_next_version = itertools.count().__next__


def not_differentiable(op: ForwardOperation) -> Backward:
    """The rule of an op that passes no gradient. Tapes do not even record such an op."""
    count = len(op.inputs)
    return lambda *gradients: [None] * count


class GradientRegistry:
    """A table of gradient rules. A new one is empty; `un.gradient_registry.copy()` is not."""

    __module__ = "unified"

    def __init__(self) -> None:
        self._rules: dict[str, Rule] = {}
        self._version = _next_version()  # no two registries share one, so it can key a cache

    def register(self, name: str, rule: Rule, replace: bool = False) -> None:
        """Make `rule` the gradient rule of the op `name`, which must have none unless `replace`."""
        if not isinstance(name, str) or not callable(rule):
            raise ArgumentError(
                f"register: expected the name of an op and a rule; got {name!r} and {rule!r}."
            )
        self._load()
        if name in self._rules and not replace:
            raise AlreadyExistsError(
                f"register: the op {name!r} has a gradient rule already. Pass replace=True to "
                "replace it, or register yours in a copy of the registry."
            )
        self._set(name, rule)

    def register_not_differentiable(self, name: str, replace: bool = False) -> None:
        """Declare that the op `name` passes no gradient, so that it causes no error."""
        self.register(name, not_differentiable, replace)

    def lookup(self, name: str) -> Rule:
        """Return the rule of the op `name`, or raise `MissingGradientError`."""
        rule = self._table().get(name)
        if rule is None:
            raise missing_rule(name)
        return rule

    def copy(self) -> GradientRegistry:
        """Return an independent registry with the same rules."""
        registry = GradientRegistry()
        registry._rules.update(self._table())
        return registry

    def __contains__(self, name: str) -> bool:
        return name in self._table()

    def _set(self, name: str, rule: Rule | None) -> None:
        if rule is None:
            self._rules.pop(name, None)
        else:
            self._rules[name] = rule
        self._version = _next_version()

    def _table(self) -> dict[str, Rule]:
        return self._rules

    def _table_for(self, name: str) -> dict[str, Rule]:
        """Return a table that has the rule of one op, if there is one. It may lack other rules."""
        return self._rules

    def _rule_of(self, name: str) -> Rule | None:
        return self._table_for(name).get(name)

    def _load(self) -> None:
        """Bring in the rules that the registry starts with."""


class _SharedRegistry(GradientRegistry):
    _is_loaded = False
    _importing = threading.local()

    def _table(self) -> dict[str, Rule]:
        if not self._is_loaded:
            self._load()
            self._is_loaded = True
        return self._rules

    def _table_for(self, name: str) -> dict[str, Rule]:
        if not self._rules:
            self._import("unified.gradients")
        return self._rules if name in self._rules else self._table()

    def _load(self) -> None:
        self._import("unified.gradients.further")

    def _import(self, module: str) -> None:
        # That module is loading now, and registers its rules.
        if getattr(self._importing, "flag", False):
            return
        version, self._importing.flag = self._version, True
        try:
            import_module(module)
        finally:  # loading changes no rule, so it outdates no cache
            self._version, self._importing.flag = version, False


gradient_registry: GradientRegistry = _SharedRegistry()


def register_gradient(name: str, *, replace: bool = False) -> Callable[[AnyRule], AnyRule]:
    """Return a decorator that registers a rule for the op `name` in `un.gradient_registry`."""
    if not isinstance(name, str):
        raise ArgumentError(
            f'register_gradient: write @register_gradient("op name"); got {name!r}.'
        )

    def register(rule: AnyRule) -> AnyRule:
        gradient_registry.register(name, rule, replace)
        return rule

    return register


def own_gradient(op: Definition) -> Callable[[OwnRule], OwnRule]:
    """Return a decorator that makes a rule part of an op, to hold whatever the registry."""

    def attach(rule: OwnRule) -> OwnRule:
        op._own_gradient = rule
        return rule

    return attach


def missing_rule(name: str) -> MissingGradientError:
    """Return the error for an op that has no rule."""
    return MissingGradientError(
        f"{name}: the op has no gradient rule. Give it one with un.register_gradient({name!r}), or "
        f"call un.gradient_registry.register_not_differentiable({name!r}) if it passes none."
    )
