"""The function under test, or one of its derivatives, and the ways to run it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._cases import Case
from .._dtypes import is_inexact
from .._problem import Outputs, Problem, call_between_zeros
from .._records import Example
from .domain import Domain
from .plan import Call
from .signature import Signature

_LEAST_ROWS = 256


class Place(NamedTuple):
    """Where and how a call runs."""

    backend: un.Context
    mode: Literal["eager", "compiled", "vmap"] = "eager"


@dataclass(frozen=True, eq=False)
class Subject:
    """`fn` maps tensors to a tree of tensors. Finite differences of it run on `home`."""

    fn: Callable[..., Any]
    domains: Sequence[Domain]
    home: un.Context
    parent: Subject | None = None  # the subject whose pullback this is
    _compiled: dict[bool, Callable[..., Outputs]] = field(default_factory=dict)

    @property
    def degree(self) -> int:
        """How many times the user's function has been differentiated."""
        return 0 if self.parent is None else self.parent.degree + 1

    def outputs(self, *tensors: un.Tensor) -> list[un.Tensor]:
        return [un.asarray(leaf) for leaf in un.tree_leaves(self.fn(*tensors))]

    def pullback(self, *tensors: un.Tensor) -> list[un.Tensor]:
        """Return the inputs' gradients. After the inputs comes a cotangent per float output."""
        count = len(self.domains)
        _, pull = un.vjp(lambda *xs: list(filter(is_inexact, self.outputs(*xs))), *tensors[:count])
        return list(pull(list(tensors[count:])))

    def derived(self, cotangents: int) -> Subject:
        """Return the pullback as a subject: its gradient is a derivative of the next order."""
        return Subject(self.pullback, [*self.domains, *[Domain()] * cotangents], self.home, self)

    def run(self, call: Call, place: Place, cotangents: Sequence[Array] = ()) -> list[Array]:
        """Return the outputs of a call; or, given cotangents, the gradients of its inputs."""
        subject = self
        if place.mode == "vmap":
            subject = replace(self, fn=un.vmap(self.outputs))
        problem = subject.problem(call, cotangents)
        if place.mode == "compiled":
            compiled = self._compiled.setdefault(bool(cotangents), un.function(problem.fn))
            # Zeros show stale buffers, but a function is never called outside its domain.
            takes_zeros = all(domain.holds(np.zeros(())) for domain in self.domains)
            between = takes_zeros and self._takes_zeros(call)
            problem = replace(
                problem, fn=(lambda *xs: call_between_zeros(compiled, *xs)) if between else compiled
            )
        return list(problem.run(place.backend).values())

    def problem(self, call: Call, cotangents: Sequence[Array] = ()) -> Problem:
        """Return a call as the suite's tools take it, with its operands in their layout."""
        arrays, fn = (*call.arrays, *cotangents), self.pullback if cotangents else self.outputs
        case = Case(Example(*arrays), list(map(call.layout, arrays)), is_passed_in=True)

        def function(*tensors: un.Tensor) -> Outputs:
            return {f"result {index:03}": y for index, y in enumerate(fn(*tensors))}

        return replace(case.problem(fn), fn=function)

    def at(self, arrays: Sequence[Array]) -> list[Array]:
        """Return the outputs for some arrays, on the home backend."""
        with un.backend(self.home):
            return [y.numpy() for y in self.outputs(*map(un.asarray, arrays))]

    def on_rows(self, rows: Sequence[Array]) -> list[Array]:
        """Return the outputs for rows. Repeats fill them up, so that few shapes are compiled."""
        count, padded = len(rows[0]), _LEAST_ROWS
        while padded < count:
            padded *= 2
        return [y[:count] for y in self.at([x[np.arange(padded) % count] for x in rows])]

    def _takes_zeros(self, call: Call) -> bool:
        try:
            self.at(list(map(np.zeros_like, call.arrays)))
        except Exception:
            return False
        return True


def pullback_signature(signature: Signature, outputs: Sequence[Array]) -> Signature:
    """Return the signature of the pullback of a function that gave these outputs."""
    cores = [core for core, y in zip(signature.outputs, outputs, strict=True) if is_inexact(y)]
    return Signature((*signature.inputs, *cores), signature.inputs)
