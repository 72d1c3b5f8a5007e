"""The error for a failing call: what is wrong, which op is at fault, and how to see it again."""

from contextlib import suppress
from dataclasses import replace

from unified._interface.context import Handles
from unified._primitives.markers import label_of
from unified._support.source import at, user_source

from .. import _neighbours as near
from .._judge import Judge
from .._kernel_faults import Fault, find_kernel_fault
from .._observer import Observer, Step
from .._report import Mismatch
from .flaw import Flaw
from .plan import Call
from .script import script
from .subject import Place, Subject


def mismatch(
    name: str, what: str, subject: Subject, place: Place, call: Call, flaw: Flaw
) -> Mismatch:
    """Return the error that says that the `what` of the function called `name` is wrong."""
    where = f"in {call.dtype} on {place.backend.name!r}, {place.mode}"
    lines = [f"check_function: the {what} of {name} is wrong {where}: {flaw}"]
    lines[0] += "." * (lines[0][-1] not in ".?")
    if call.layout is not near.plain:
        lines.append("It is right for the same values if they are no views.")
    elif call.lanes and all(call.lanes):
        lines.append("It fails only with leading axes, which the signature lets broadcast.")
    fault = _fault(subject, place, call, flaw)
    if fault is not None:
        blame = "" if fault.op is None else f"The first op at fault is {fault.op}: "
        lines.append(
            f"{blame}{fault.detail.rstrip('.')}.{at(fault.source) if fault.source else ''}"
        )
    if flaw.__cause__ is not None:
        lines.append("If it is not meant to take such inputs, say so with `dtypes` or `domain`.")
    op, source = (fault.op, fault.op and fault.source) if fault else (None, None)
    error = Mismatch("\n".join(lines), place.backend.name, op, source)
    return with_example(error, script(subject, call, place, flaw))


def with_example(error: Mismatch, example: str) -> Mismatch:
    """Add a script that fails in the same way to an error, and to its message."""
    error.example = example
    error.args = (f"{error}\nWith your function as `fn`, this shows it:\n\n{example}",)
    return error


def _fault(subject: Subject, place: Place, call: Call, flaw: Flaw) -> Fault | None:
    is_compiled = place.mode == "compiled"
    with suppress(Exception):  # a function that fails may fail here too
        if place.backend is not subject.home or is_compiled:
            problem = subject.problem(call, flaw.cotangents)
            if fault := find_kernel_fault(
                problem, place.backend, subject.home, compiled=is_compiled
            ):
                return fault
    with suppress(Exception):
        if flaw.cause == "gradient":
            problem = subject.problem(replace(call, layout=near.plain))
            if fault := Judge(subject.home).examine(problem.in_float64()).fault:
                return fault
    return _only_op(subject, call)


def _only_op(subject: Subject, call: Call) -> Fault | None:
    """Blame the op of a function that runs but one, however small or narrow its error."""
    faults = []

    def note(step: Step) -> Handles:
        detail = "it is the only op that the function runs"
        faults.append(Fault(label_of(step.op, step.attrs), user_source(), detail))
        return step.run()

    root = subject
    while root.parent is not None:
        root = root.parent
    plain = replace(call, arrays=call.arrays[: len(root.domains)], layout=near.plain)
    with suppress(Exception):
        root.problem(plain).run(root.home, under=Observer(note))
    return faults[0] if len(faults) == 1 else None
