"""Finding the first op whose result on one backend is not the reference's.

Each op is run again on the reference with the very inputs that it got, so rounding in earlier ops
cannot make it look wrong.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import unified as un
from unified._interface.context import Handles
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array
from unified._interface.guard import own_operation
from unified._interface.spec import describe
from unified._interface.stack import active_stack, root_stack
from unified._support.caching import exact_key
from unified._support.source import Source, running_rule, user_source

from . import _tolerances as tolerances
from ._dtypes import is_inexact, widest
from ._exact import or_more_exact
from ._known_differences import dtypes_of_call
from ._observer import Hook, Observer, Step
from ._problem import Problem
from ._records import RECORDS, rounding_of
from ._tolerances import Rounding

_NOISY_RUNS = 6


class Fault(NamedTuple):
    """An op at fault, the user's line that ran it, and what is wrong with it."""

    op: str | None
    source: Source | None
    detail: str
    dtypes: frozenset[str] = frozenset()  # in which its kernel ran, if that is what went wrong


class _Found(BaseException):  # so that no `except Exception` of the user's can swallow it
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


def find_kernel_fault(
    problem: Problem, backend: un.Context, reference: un.Context, *, compiled: bool, rtol: float = 0
) -> Fault | None:
    """Return the first op of `problem` that is wrong on `backend`, run alone or compiled alone.

    An op that is within `rtol` is never blamed.
    """
    for is_compiled in (False, True)[: 1 + compiled]:
        if fault := _fault_without_ops(problem, backend, is_compiled):
            return fault
    observer = Observer(_Shadow(reference, compiled, rtol).check)
    return _first_fault(lambda: problem.run(backend, under=observer))


def _fault_without_ops(problem: Problem, backend: un.Context, compiled: bool) -> Fault | None:
    """Return the fault of a backend that cannot even give the inputs back."""

    def copies(*tensors: un.Tensor) -> dict[str, un.Tensor]:
        return dict(zip(problem.names, un.identity_n(tensors), strict=True))

    try:
        found = replace(problem, fn=copies).run(backend, compiled=compiled).values()
        pairs = zip(found, problem.arrays, strict=True)
        detail = next(filter(None, (tolerances.difference(*pair, 0) for pair in pairs)), None)
    except un.UnifiedError as error:
        detail = f"it raised {type(error).__name__}"
    if detail is None:
        return None
    if compiled:
        return Fault(None, None, f"`compile` is wrong even for a function with no ops: {detail}")
    return Fault("asarray", None, f"the backend does not hold what it is given: {detail}")


def find_fault_in_parts(step: Step, reference: un.Context) -> Fault | None:
    """Return the first of the ops that a composition is made of that is wrong where it runs."""
    with Observer(_Shadow(reference, compiled=False).check):
        return _first_fault(step.run_parts)


def _first_fault(run: Callable[[], object]) -> Fault | None:
    try:
        run()
    except _Found as found:
        return found.fault
    except un.UnsupportedOpError as error:  # raised as the op is looked up, so no hook saw it
        op = str(error).partition(":")[0]
        return Fault(op, None, str(error)) if op in DEFINITIONS else None
    except Exception:  # it fails between ops, so none of them is to blame
        return None
    return None


class _Shadow:
    def __init__(self, reference: un.Context, compiled: bool, rtol: float = 0) -> None:
        self._reference = reference
        self._rtol = rtol
        self._compiled = compiled
        self._functions: dict[Hashable, Callable[..., Any]] = {}

    def check(self, step: Step) -> Handles:
        if step.is_marker:
            return step.run()
        arrays = [array.copy() for array in step.arrays()]
        outputs: Handles = ()
        try:
            outputs = step.run()
            detail = self._judge(step, arrays, outputs)
        except un.UnifiedError as error:
            self._expected(step, arrays)  # if the reference raises too, the error is no fault
            detail = f"it raised {type(error).__name__}: {error}"
        if detail is None:
            return outputs
        if _ran_as_parts(step, outputs):  # then one of them may be the real cause
            with Observer(self.check):
                step.run_parts()
        rule = running_rule()
        role = f", in the gradient of {rule[0]}" if rule else ""
        call = f"{step.op}({', '.join(map(describe, arrays))}){role}"
        raise _Found(Fault(step.op, user_source(), f"{call}: {detail}", dtypes_of_step(step)))

    def _judge(self, step: Step, arrays: list[Array], outputs: Handles) -> str | None:
        attempts = [[handle.numpy() for handle in outputs]]
        if any(tolerances.difference(*pair, 0) for pair in zip(step.arrays(), arrays, strict=True)):
            return "it changed its input"
        if self._compiled:
            key = (step.op, exact_key(dict(step.attrs)), *map(describe, arrays))
            function = self._functions.setdefault(key, un.function(step._replace(inputs=()).call))
            attempts.append([x.numpy() for x in function(*map(un.Tensor, step.inputs))])

        expected = self._expected(step, arrays)
        record = RECORDS.get(step.op)
        rounding = rounding_of(step.op)
        rounding = Rounding.FUNCTION if rounding is Rounding.CORRECT else rounding

        def reference(inputs: Sequence[Array]) -> Array:
            return self._expected(step, inputs)[0]

        for actual in attempts:
            if len(actual) != len(expected):
                return f"it gave {len(actual)} outputs, and should give {len(expected)}"
            for got, wanted in zip(
                _comparable(step, actual), _comparable(step, expected), strict=True
            ):
                tolerance = tolerances.for_op(rounding, wanted, arrays, reference)
                tolerance = record.magnified(tolerance, arrays) if record else tolerance
                tolerance = np.maximum(tolerance, tolerances.for_program(wanted, self._rtol))
                if len(expected) == 1 and tolerances.difference(got, wanted, tolerance):
                    widely = reference_for(step, self._reference)
                    wanted = or_more_exact(wanted, got, rounding, arrays, widely)
                if detail := tolerances.difference(got, wanted, tolerance):
                    return detail
        return None

    def _expected(self, step: Step, arrays: Sequence[Array]) -> list[Array]:
        # On the bare reference: the backend under test may be a wrapper, which would come along.
        return root_stack(self._reference).call(step.run_on, self._reference, arrays)


def reference_for(step: Step, reference: un.Context) -> Callable[[Sequence[Array]], Array]:
    """Return what computes an op's first result from other arrays, which may be wider."""
    record = RECORDS.get(step.op)
    if record is not None and record.is_elementwise and not step.attrs:
        return lambda arrays: np.asarray(record.reference(*arrays))  # it may take long doubles
    return lambda arrays: root_stack(reference).call(step.run_on, reference, arrays)[0]


def dtypes_of_step(step: Step) -> frozenset[str]:
    """Return the names of the dtypes that a report lists the call of a kernel under."""
    try:
        result = DEFINITIONS[step.op].infer(*step.inputs, **step.attrs)[0]
    except (un.UnifiedError, IndexError):  # its shape depends on values, or it has no result
        result = None
    return dtypes_of_call(step.inputs, step.attrs.values(), result)


def lacks_own_kernel(step: Step) -> bool:
    """Tell whether the op is a composition that the active backend leaves to the library."""
    return step.composition is not None and own_operation(active_stack().backend, step.op) is None


def _ran_as_parts(step: Step, outputs: Handles) -> bool:
    stack, is_left_to_us = active_stack(), lacks_own_kernel(step)
    if is_left_to_us and stack.wrapper is None:
        return True
    if step.composition is None or not (is_left_to_us or stack.backend.is_trusted):
        return False
    # A wrapper may run a composition its own way, and a trusted backend may accept one and take it
    # apart later. Only the results show that.
    try:
        parts = [x.numpy() for x in step.run_parts()]
    except un.UnifiedError:
        return not outputs
    return bool(outputs) and not any(
        tolerances.difference(x.numpy(), y, tolerances.for_program(y))
        for x, y in zip(outputs, parts, strict=False)
    )


def _comparable(step: Step, outputs: Sequence[Array]) -> Sequence[Array]:
    invariants = RECORDS[step.op].invariants if step.op in RECORDS else None
    with tolerances.silence():
        return outputs if invariants is None else invariants(*outputs)


def rounding_spread(
    problem: Problem, reference: un.Context, run: Hook = Step.run
) -> dict[str, float]:
    """Return how far each output moves when every rounded value is disturbed a little."""
    rng = np.random.default_rng(0)

    def disturbed(handle: un.TensorHandle) -> un.TensorHandle:
        if not is_inexact(handle):
            return handle
        size = tolerances.NOISE_EPSILONS * tolerances.epsilon(handle.dtype)
        with np.errstate(all="ignore"):
            values = handle.numpy() * rng.uniform(1 - size, 1 + size, handle.shape)
            return active_stack().constant(np.asarray(values, handle.dtype))

    def hook(step: Step) -> Handles:
        if step.is_marker or rounding_of(step.op) is Rounding.NONE or not step.inputs:
            return run(step)
        # Disturb the first input too, to model a sum in another order, or a fused multiply and add.
        inputs = [disturbed(step.inputs[0]), *step.inputs[1:]]
        return tuple(map(disturbed, run(step._replace(inputs=inputs))))

    plain = problem.run(reference, under=Observer(run))
    spread = dict.fromkeys(plain, 0.0)
    for _ in range(_NOISY_RUNS):
        for name, noisy in problem.run(reference, under=Observer(hook)).items():
            if name in plain and noisy.shape == plain[name].shape:
                with np.errstate(all="ignore"):
                    moved = np.asarray(widest(noisy) - widest(plain[name]))
                spread[name] = max(spread[name], tolerances.largest(moved))
    return spread
