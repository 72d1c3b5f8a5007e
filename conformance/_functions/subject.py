"""The function under test, or one of its derivatives, and the ways to run it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .. import _neighbours as near
from .._cases import Case
from .._dtypes import is_inexact
from .._problem import Outputs, Problem, call_between_zeros
from .._records import Example
from .domain import Domain
from .plan import Call
from .signature import Signature

_SMALL_BATCH, _LARGE_BATCH = 512, 8192
_MATRIX_WORK = 2**15  # the products in one batch of matrices
MAX_BATCH_ELEMENTS = 2**20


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

        def function(*tensors: un.Tensor) -> Outputs:
            return {f"result {index:03}": y for index, y in enumerate(fn(*tensors))}

        case = Case(Example(*arrays), list(map(call.layout, arrays)), is_passed_in=True)
        views = replace(case.problem(fn), fn=function)
        return Problem(function, arrays, views.names) if call.layout is near.plain else views

    def at(self, arrays: Sequence[Array]) -> list[Array]:
        """Return the outputs for some arrays, on the home backend."""
        with un.backend(self.home):
            return [y.numpy() for y in self.outputs(*map(un.asarray, arrays))]

    def on_rows(self, rows: Sequence[Array]) -> list[Array]:
        """Return the outputs for rows, which go in batches of a few sizes: each may be compiled."""
        count, elements = len(rows[0]), sum(x[0].size for x in rows)
        is_large = count > 4 * _SMALL_BATCH and elements * _LARGE_BATCH <= MAX_BATCH_ELEMENTS
        size = _LARGE_BATCH if is_large else _SMALL_BATCH
        # XLA on a CPU can deadlock when it shares out two large batches of factorisations at once.
        if work := max(x[0].size * min(x.shape[-2:]) * (x.ndim > 2) for x in rows):
            size = min(_SMALL_BATCH, max(_MATRIX_WORK // work, 1))
        batches = [
            self.at([x[np.arange(start, start + size) % count] for x in rows])
            for start in range(0, count, size)
        ]
        return [np.concatenate(parts)[:count] for parts in zip(*batches, strict=True)]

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
