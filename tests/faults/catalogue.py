"""Every mutator crossed with every op, and the trial of one fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import unified as un
from unified.conformance import run_suite

from . import kernel_edges, kernels, rule_edges, rules
from .backend import Delegating
from .backward import mutated_rule
from .mutator import Mutator
from .ops import Op, describe, is_differentiable, kernel_names, rule_names

KERNEL_MUTATORS = [*kernels.MUTATORS, *kernel_edges.MUTATORS]
RULE_MUTATORS = [*rules.MUTATORS, *rule_edges.MUTATORS]
KINDS = list(dict.fromkeys(x.kind for x in (*KERNEL_MUTATORS, *RULE_MUTATORS, rules.LEAK)))


@dataclass(frozen=True)
class Fault:
    """`part` is "kernel" or "rule"."""

    op: Op
    part: str
    mutator: Mutator

    def __str__(self) -> str:
        return f"{self.op.name} {self.part}: {self.mutator.name}"

    def why_harmless(self) -> str | None:
        return self.mutator.why_harmless(self.op)

    @contextmanager
    def planted(self) -> Iterator[un.Context]:
        """Give a backend on which the fault shows. A rule is restored afterwards."""
        if self.part == "kernel":
            yield Delegating(self.op, self.mutator.mutate)
            return
        name, registry = self.op.name, un.gradient_registry
        right = registry.lookup(name)
        registry.register(name, mutated_rule(self.op, right, self.mutator.mutate), replace=True)
        try:
            yield Delegating()
        finally:
            registry.register(name, right, replace=True)


@cache
def catalogue() -> dict[str, Fault]:
    """Return all faults by their descriptions, the harmless ones included."""
    faults = [
        Fault(op, "kernel", mutator)
        for op in map(describe, kernel_names())
        for mutator in KERNEL_MUTATORS
    ]
    faults += [
        Fault(op, "rule", mutator)
        for op in map(describe, rule_names())
        for mutator in (RULE_MUTATORS if is_differentiable(op.name) else [rules.LEAK])
    ]
    return {str(fault): fault for fault in faults}


def why_missed(description: str) -> str | None:
    """Run the suite on a fault. Return None if it fails and names the op, or else what it did."""
    fault = catalogue()[description]
    with fault.planted() as backend:
        try:
            report = run_suite(backend, ops=[fault.op.name])
        except un.NotFoundError:
            return "the suite has no record of the op"
    blamed = {failure.op for failure in report.failures}
    if fault.op.name in blamed:
        return None
    return (
        f"the suite blames {', '.join(sorted(map(str, blamed)))}" if blamed else "the suite passes"
    )
