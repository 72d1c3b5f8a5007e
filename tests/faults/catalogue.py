"""Every mutator crossed with every op, and the trial of one fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import unified as un
from unified.conformance import run_suite
from unified.conformance._properties import PROPERTIES
from unified.conformance._report import Result
from unified.conformance._suite import SuiteRun, properties_of

from . import complex_numbers, fusion, kernel_edges, kernels, rule_edges, rules, surroundings
from .backend import Call
from .backward import Pass, mutated_rule
from .mutator import Mutator
from .ops import Op, describe, is_differentiable, kernel_names, rule_names

KERNEL_MUTATORS = [
    *kernels.MUTATORS,
    *kernel_edges.MUTATORS,
    *complex_numbers.OF_KERNELS,
    *surroundings.OF_KERNELS,
    *fusion.MUTATORS,
]
RULE_MUTATORS = [
    *rules.MUTATORS,
    *rule_edges.MUTATORS,
    *complex_numbers.OF_RULES,
    *surroundings.OF_RULES,
]
KINDS = list(dict.fromkeys(x.kind for x in (*KERNEL_MUTATORS, *RULE_MUTATORS, rules.LEAK)))

_LIKELIEST = {
    "layout": ("layouts", "gradient_layouts"),
    "size": ("sizes", "gradient_layouts"),
    "constant": ("constants",),
    "fusion": ("pairs",),
}


@dataclass(frozen=True)
class Fault:
    """`part` is "kernel" or "rule"."""

    op: Op
    part: str
    mutator: Mutator

    def __str__(self) -> str:
        output = f", output {self.op.output}" * (self.part == "kernel" and self.op.outputs > 1)
        return f"{self.op.name} {self.part}{output}: {self.mutator.name}"

    def why_harmless(self) -> str | None:
        return self.mutator.why_harmless(self.op)

    @contextmanager
    def planted(self) -> Iterator[un.Context]:
        """Give a backend on which the fault shows. A rule is restored afterwards."""
        if self.part == "kernel":
            yield self.mutator.backend(self.op, self.mutator.mutate)
            return
        name, registry = self.op.name, un.gradient_registry
        right = registry.lookup(name)
        registry.register(name, mutated_rule(self.op, right, self.mutator.mutate), replace=True)
        try:
            yield self.mutator.backend()
        finally:
            registry.register(name, right, replace=True)


@cache
def catalogue() -> dict[str, Fault]:
    """Return all faults by their descriptions, the harmless ones included."""
    faults = [
        Fault(describe(name, output), "kernel", mutator)
        for name in kernel_names()
        for output in range(describe(name).outputs)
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
    fault, blamed = catalogue()[description], set()
    with fault.planted() as backend:
        for failure in _failures(backend, fault):
            if failure.op == fault.op.name:
                return None
            blamed.add(failure.op)
    return f"the suite blames {', '.join(sorted(blamed))}" if blamed else "the suite passes"


def false_alarm(name: str) -> str | None:
    """Run the suite on an op whose mutators change nothing. A failure would pass for a catch."""
    right = {"kernel": Call.run} if name in kernel_names() else {}
    if name in rule_names() and is_differentiable(name):
        right["rule"] = Pass.run
    for part, run in right.items():
        control = Fault(describe(name), part, Mutator("control", "nothing changed", run))
        with control.planted() as backend:
            for failure in run_suite(backend, [name]).failures:
                return f"{control} ({failure.property}: {failure.message})"
    return None


def _failures(backend: un.Context, fault: Fault) -> Iterator[Result]:
    """Yield the failures of a default run as they come, the likeliest first.

    Its fixed plan comes first alone: most faults fail there, and nothing then needs shrinking.
    """
    orders = {found.name: found.order for found in PROPERTIES}
    names = properties_of(fault.op.name)
    if fault.part == "rule":
        names.sort(key=lambda name: not orders[name])
    likeliest = _LIKELIEST.get(fault.mutator.kind, ())
    names.sort(key=lambda name: name not in likeliest or orders[name] != (fault.part == "rule"))
    runs = SuiteRun(backend, examples=0), SuiteRun(backend)
    results = (run.result(fault.op.name, name) for run in runs for name in names)
    return (result for result in results if result.status == "failed")
