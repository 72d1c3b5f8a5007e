"""Deciding whether a gradient is wrong, by finite differences, and whose fault that is."""

from typing import NamedTuple

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._primitives.markers import ASSIGN, STOP_GRADIENT

from . import _tolerances as tolerances
from ._differences import Differences, Disagreement, nearby
from ._kernel_faults import Fault, rounding_spread
from ._observer import Hook, Observer, Step
from ._one_sided import OneSided
from ._problem import Problem, random_weights
from ._rule_faults import find_repeated_values, find_rule_fault


class Finding(NamedTuple):
    detail: str | None = None  # None if nothing is wrong
    fault: Fault | None = None
    is_conclusive: bool = True
    is_excused: bool = False  # it differs, by no more than rounding can cause


class Judge(NamedTuple):
    """Checks gradients against finite differences on one backend, whose ops `hook` runs."""

    backend: un.Context
    hook: Hook = Step.run
    rtol: float | None = None
    atol: float | None = None

    def examine(self, problem: Problem) -> Finding:
        """Return what is wrong with the gradient of `problem`, and the op at fault."""
        problem, rng = problem.in_parts(), np.random.default_rng(1)
        here = self._examine_at(problem, rng)
        if _is_a_wrong_rule(here.fault) or here == Finding():
            return here
        # Kinks can hide a fault, or add up to a smooth function with a gradient not its own.
        there = self._examine_at(nearby(problem, rng), rng)
        is_only_here = here.detail is not None and there.detail is None
        if is_only_here and (tie := find_repeated_values(problem, self.backend, self.hook)):
            return here._replace(fault=tie)
        if there.detail is None and (edge := self._examine_at(problem, rng, OneSided)).detail:
            return edge
        if there.detail is None or here.detail is None:
            return there._replace(detail=there.detail and f"close to the arguments, {there.detail}")
        return here if here.fault or not there.fault else here._replace(fault=there.fault)

    def _examine_at(
        self, problem: Problem, rng: np.random.Generator, method: type[Differences] = Differences
    ) -> Finding:
        weights = random_weights(self._evaluate(problem), rng)
        if not any(w.any() for w in weights.values()):
            return Finding(is_conclusive=False)
        gradients = self._gradients(problem, weights)
        finding = self._examine_for(problem, weights, gradients, rng, method)
        if finding.detail is not None:
            return finding
        # A scalar output has been tried with a cotangent of one sign only. With the opposite
        # cotangent, the gradient must change sign too.
        weights = {name: -w for name, w in weights.items()}
        opposite = self._gradients(problem, weights)
        if all(np.array_equal(g, -opposite[i], equal_nan=True) for i, g in gradients.items()):
            return finding
        return self._examine_for(problem, weights, opposite, rng, method)

    def _examine_for(
        self,
        problem: Problem,
        weights: dict[str, Array],
        gradients: dict[int, Array],
        rng: np.random.Generator,
        method: type[Differences],
    ) -> Finding:
        rtol = tolerances.FINITE_DIFFERENCES if self.rtol is None else self.rtol
        differences = method(problem, self._evaluate, weights, gradients, rtol)
        atol = dict.fromkeys(problem.floats, float(self.atol or 0))
        verdict = differences.verdict(rng, atol)
        if verdict.disagreement is None:
            return Finding(is_conclusive=verdict.is_conclusive)

        # A gradient that is 0 by symmetry comes out as rounding errors, which are no fault.
        if not differences.is_gross(verdict.disagreement):
            spread = rounding_spread(problem.gradient(weights), self.backend, self.hook).values()
            for position, noise in zip(problem.floats, spread, strict=True):
                atol[position] += tolerances.NOISE_MARGIN * noise
            verdict = differences.verdict(rng, atol)
        if verdict.disagreement is None:
            return Finding(is_conclusive=verdict.is_conclusive, is_excused=True)

        position, index, claimed, measured = differences.worst_element(verdict.disagreement)
        first, *others = weights.values()
        is_scalar = not others and first.size == 1
        unit = first.item() if is_scalar else 1.0
        detail = (
            f"at the worst element, {problem.names[position]}{list(index) if index else ''}, it is "
            f"{claimed / unit:.7g}, and finite differences give {measured / unit:.7g}"
        )
        detail += "" if is_scalar else " (both for one random cotangent)"
        if method is OneSided:  # each rule is right, and their product of 0 and infinity is not
            return Finding(f"on the edge of its domain, {detail}")
        return Finding(detail, self._blame(problem, verdict.disagreement))

    def _blame(self, problem: Problem, found: Disagreement) -> Fault | None:
        """Find the op at fault. One op may need a smaller step than the whole, so try several."""
        first = None
        for step in (found.step, found.step / 100, found.step / 10_000):
            fault = find_rule_fault(problem, self.backend, found._replace(step=step), self.hook)
            if _is_a_wrong_rule(fault):
                return fault
            first = first or fault
        return first

    def _gradients(self, problem: Problem, weights: dict[str, Array]) -> dict[int, Array]:
        found = self._evaluate(problem.gradient(weights)).values()
        return dict(zip(problem.floats, found, strict=True))

    def _evaluate(self, problem: Problem) -> dict[str, Array]:
        observer = None if self.hook is Step.run else Observer(self.hook)
        return problem.run(self.backend, under=observer)


def _is_a_wrong_rule(fault: Fault | None) -> bool:
    return fault is not None and fault.op not in (None, STOP_GRADIENT.name, ASSIGN.name)
