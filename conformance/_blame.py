"""Finding the op at fault for an example that fails a property."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

import unified as un
from unified._interface.context import Handles
from unified._interface.stack import Stack

from ._attempts import Attempts, Death
from ._case_properties import faulty_neighbour
from ._cases import Case
from ._compare import reference_backend
from ._failure import failure_of
from ._gradient_properties import cotangent
from ._judge import Judge
from ._kernel_faults import dtypes_of_step, find_kernel_fault, lacks_own_kernel
from ._observer import Observer, Step
from ._problem import Problem, random_weights
from ._properties import Property
from ._records import Example
from ._trial import Trial


class Blame(NamedTuple):
    """The op at fault, if one was found, and the dtypes in which its kernel ran, if it is that."""

    op: str | None = None
    dtypes: frozenset[str] = frozenset()
    is_eager: bool = False  # whether it was seen to be wrong without compiling


def blame(trial: Trial, tested: Property, example: Example, twin: un.Context | None) -> Blame:
    """Return the op at fault, which may be one that the tested op, or its gradient, is made of."""
    reference = reference_backend()
    with suppress(Exception):  # a broken backend may fail here too; then the tested op stands
        problem = derivative_problem(trial, example, tested.order)
        # What fails on the reference too is in shared code, which may not even run on the backend.
        is_shared = failure_of(partial(tested.check, trial.on(reference), [example])) is not None
        backend, against = (
            (reference, reference) if is_shared else (trial.backend, twin or reference)
        )
        for compiled in (False, True):
            fault = find_kernel_fault(problem, backend, against, compiled=compiled)
            if fault:
                return Blame(fault.op, fault.dtypes, is_eager=not compiled)
        is_case = isinstance(example, Case)
        if tested.random == "smooth" or tested.order > (0 if is_case else 1):
            fault = (
                Judge(reference).examine(derivative_problem(trial, example, tested.order - 1)).fault
            )
            return Blame() if fault is None else Blame(fault.op, is_eager=True)
        if isinstance(example, Case):
            return Blame(faulty_neighbour(trial, example))
    return Blame()


def blame_in_program(problem: Callable[[], Problem], backend: un.Context) -> Blame:
    """Return the first kernel that is wrong in a program, or else in its gradient."""
    reference = reference_backend()
    with suppress(Exception):
        values = problem()
        weights = random_weights(values.run(reference), np.random.default_rng(0))
        for part in (values, values.gradient(weights)):
            if fault := find_kernel_fault(part, backend, reference, compiled=False):
                return Blame(fault.op, fault.dtypes, is_eager=True)
    return Blame()


def blame_for_crash(
    problem: Callable[[], Problem], backend: un.Context, attempts: Attempts
) -> Blame:
    """Return the op that kills the process, by running one op at a time until it dies again."""
    for is_compiled in (False, True):
        announcer = _Announcer(attempts, is_compiled)
        death = attempts.run(partial(announcer.follow, problem, backend))
        if isinstance(death, Death):
            return Blame(death.op, death.dtypes, is_eager=not is_compiled)
    return Blame()


class _Announcer(Observer):
    """Announces each kernel before it is looked up or run."""

    def __init__(self, attempts: Attempts, is_compiled: bool) -> None:
        super().__init__(self._run)
        self._attempts, self._is_compiled = attempts, is_compiled

    def follow(self, problem: Callable[[], Problem], backend: un.Context) -> None:
        with suppress(Exception):
            problem().run(backend, under=self)

    def _operation_over(self, below: Stack, name: str) -> un.Operation:
        self._attempts.announce(name)
        operation = super()._operation_over(below, name)
        self._attempts.announce(None)
        return operation

    def _run(self, step: Step) -> Handles:
        if step.is_marker:
            return step.run()
        if lacks_own_kernel(step):
            with _Announcer(self._attempts, self._is_compiled):
                return step.run_parts()
        self._attempts.announce(step.op, dtypes_of_step(step))
        outputs = step.run()
        for output in outputs:
            output.numpy()  # a lazy backend runs the kernel only now
        if self._is_compiled:
            for tensor in un.function(step._replace(inputs=()).call)(*map(un.Tensor, step.inputs)):
                tensor.numpy()
        self._attempts.announce(None)
        return outputs


def derivative_problem(trial: Trial, example: Example, order: int) -> Problem:
    """Return the problem that computes the derivative of some order for an example."""
    problem = trial.problem(example)
    weights = {"result": cotangent(trial, example)} if order else {}
    for _ in range(order):
        problem = problem.gradient(weights)
    return problem
