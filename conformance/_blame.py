"""Finding the op at fault for an example that fails a property."""

from contextlib import suppress
from typing import NamedTuple

import unified as un

from ._case_properties import faulty_neighbour
from ._cases import Case
from ._compare import reference_backend
from ._gradient_properties import cotangent
from ._judge import Judge
from ._kernel_faults import find_kernel_fault
from ._problem import Problem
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
        for compiled in (False, True):
            fault = find_kernel_fault(problem, trial.backend, twin or reference, compiled=compiled)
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


def derivative_problem(trial: Trial, example: Example, order: int) -> Problem:
    """Return the problem that computes the derivative of some order for an example."""
    problem = trial.problem(example)
    weights = {"result": cotangent(trial, example)} if order else {}
    for _ in range(order):
        problem = problem.gradient(weights)
    return problem
