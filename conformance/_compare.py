"""Comparing a user's function across backends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._interface.plugins import BUILT_IN
from unified._interface.switching import as_context
from unified._support.source import at, warn_user

from . import _tolerances as tolerances
from ._kernel_faults import Fault, find_kernel_fault, rounding_spread
from ._problem import Problem
from ._report import Mismatch, Report, Result

Backends = Iterable[str | un.Context] | str | un.Context | None


def compare_backends(
    fn: Callable[..., Any],
    *args: Any,
    backends: Backends = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Report:
    """Check that `fn(*args)` gives on each backend, eager and compiled, what it gives on NumPy.

    It raises `Mismatch`, naming the first op at fault. By default results may differ by rounding
    alone, however much the function magnifies it; `rtol` and `atol` set a fixed tolerance instead.
    """
    problem = Problem.of("compare_backends", fn, args, floats=False)
    comparison = Comparison("compare_backends", fn, problem, backends, rtol, atol)
    return Report(list(comparison.results(problem, "values")))


class Comparison:
    """Compares problems on some backends with the same problems on a reference."""

    def __init__(
        self,
        op: str,
        fn: Callable[..., Any],
        problem: Problem,
        backends: Backends,
        rtol: float | None,
        atol: float | None,
    ) -> None:
        for name, value in (("rtol", rtol), ("atol", atol)):
            if value is not None and not (isinstance(value, int | float) and value >= 0):
                raise un.DTypeError(
                    f"{op}: expected a number, 0 or more, as {name}; got {value!r}."
                )
        self.subject = getattr(fn, "__name__", type(fn).__name__)
        self.backends = _contexts(op, backends)
        self._op, self._rtol, self._atol = op, rtol, atol
        self._can_trace = True
        self.reference = reference_backend()
        try:
            self.values = problem.run(self.reference)
        except un.UnsupportedOpError:  # a custom op that has kernels for other backends only
            self.reference = self.backends[0]
            self.values = problem.run(self.reference)
        if not self.values:
            raise un.DTypeError(
                f"{op}: {self.subject} returns no tensor, so nothing can be checked."
            )

    def results(self, problem: Problem, what: str, *, needs: Any = None) -> Iterator[Result]:
        """Yield a result for each mode and each backend that has the dtype `needs`, or raise."""
        expected = problem.run(self.reference)
        for backend in self.backends:
            if needs is not None and needs not in backend.dtypes:
                continue
            for compiled in (False, True):
                check = f"{what}, {'compiled' if compiled else 'eager'}"
                if not compiled or self._can_trace:
                    self._compare(problem, expected, backend, compiled)
                skipped = compiled and not self._can_trace
                yield Result(backend.name, self.subject, check, "skipped" if skipped else "passed")

    def mismatch(self, backend: str, headline: str, fault: Fault | None) -> Mismatch:
        """Return the error that reports a difference, and the op at fault if there is one."""
        if fault is None:
            return Mismatch(f"{self._op}: {headline}.\nNo single op is at fault.", backend)
        blame = "" if fault.op is None else f"The first op at fault is {fault.op}: "
        message = f"{self._op}: {headline}.\n{blame}{fault.detail}.{at(fault.source)}"
        return Mismatch(message, backend, fault.op, fault.op and fault.source)

    def _compare(
        self, problem: Problem, expected: dict[str, Array], backend: un.Context, compiled: bool
    ) -> None:
        try:
            detail = self._difference(problem.run(backend, compiled=compiled), expected)
            is_rounding_possible = self._rtol is None and self._atol is None
        except un.TraceError as error:
            if not compiled:
                raise
            self._can_trace = False
            warn_user(f"{self._op}: {self.subject} is checked in eager mode only: {error}")
            return
        except un.UnsupportedOpError:
            raise
        except un.UnifiedError as error:
            detail, is_rounding_possible = f"it raised {type(error).__name__}: {error}", False
        if detail is None:
            return
        fault = find_kernel_fault(problem, backend, self.reference, compiled=compiled)
        if fault is None and is_rounding_possible and self._is_rounding(problem, backend, compiled):
            return
        where = f"on {backend.name!r}, {'compiled' if compiled else 'eager'}"
        if fault is None and _difference(problem.run(self.reference), expected, lambda *_: 0):
            detail += ". It differs between two runs on one backend too: it must be deterministic"
        headline = f"{self.subject} {where}, differs from {self.reference.name!r}: {detail}"
        raise self.mismatch(backend.name, headline, fault)

    def _difference(self, actual: dict[str, Array], expected: dict[str, Array]) -> str | None:
        def tolerance(name: str, x: Array) -> Any:
            if self._rtol is None and self._atol is None:
                return tolerances.in_epsilons(tolerances.PROGRAM_EPSILONS, x)
            rtol = self._rtol
            rtol = (
                tolerances.PROGRAM_EPSILONS * tolerances.epsilon(x.dtype) if rtol is None else rtol
            )
            with np.errstate(all="ignore"):
                return (x.dtype.kind == "f") * (
                    rtol * np.nan_to_num(abs(x.astype(np.float64)), posinf=0) + (self._atol or 0)
                )

        return _difference(actual, expected, tolerance)

    def _is_rounding(self, problem: Problem, backend: un.Context, compiled: bool) -> bool:
        """Tell whether rounding explains a difference that no one op does."""
        if self._is_within_spread(problem, backend, compiled):
            return True
        # In low precision, rounding now and then tips a value over a kink. In float64 it does not.
        is_narrow = any(problem.arrays[index].dtype != un.float64 for index in problem.floats)
        if not is_narrow or un.float64 not in backend.dtypes:
            return False
        try:
            return self._is_within_spread(problem.in_float64(), backend, compiled)
        except un.UnifiedError:
            return False

    def _is_within_spread(self, problem: Problem, backend: un.Context, compiled: bool) -> bool:
        spread = rounding_spread(problem, self.reference)

        def tolerance(name: str, x: Array) -> Any:
            close = tolerances.in_epsilons(tolerances.PROGRAM_EPSILONS, x)
            return close + tolerances.NOISE_MARGIN * spread[name]

        actual = problem.run(backend, compiled=compiled)
        return _difference(actual, problem.run(self.reference), tolerance) is None


def reference_backend() -> un.Context:
    """Return the backend that the others are measured against: the first that is built in."""
    return un.get_backend(BUILT_IN[0])


def _contexts(op: str, backends: Backends) -> Sequence[un.Context]:
    names = BUILT_IN if backends is None else backends
    contexts = [as_context(x) for x in ([names] if isinstance(names, str | un.Context) else names)]
    if not contexts:
        raise un.NotFoundError(f"{op}: expected at least one backend; got none.")
    return contexts


def _difference(
    actual: dict[str, Array], expected: dict[str, Array], tolerance: Callable[[str, Array], Any]
) -> str | None:
    if actual.keys() != expected.keys():
        return f"it returns {list(actual)}, and should return {list(expected)}"
    for name, wanted in expected.items():
        if detail := tolerances.difference(actual[name], wanted, tolerance(name, wanted)):
            return f"in the {name}, {detail}"
    return None
