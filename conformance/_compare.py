"""Comparing a user's function across backends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import unified as un
from unified._interface.dtypes import Array
from unified._interface.plugins import BUILT_IN
from unified._interface.switching import as_context
from unified._support.source import at, warn_user

from . import _tolerances as tolerances
from ._kernel_faults import Fault, find_kernel_fault, rounding_spread
from ._original import NotPlain, TwoWays, original_of
from ._problem import Problem
from ._report import Mismatch, Report, Result
from ._tolerances import Rounding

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
    A function from `wrap_numpy` must also give what its original gives on plain arrays.
    """
    problem = Problem.of("compare_backends", fn, args, floats=False)
    comparison = Comparison("compare_backends", fn, problem, backends, rtol, atol)
    plain = comparison.against_original(fn, args, problem)
    return Report([*plain, *comparison.results(problem, "values")])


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
            if value is not None and not (isinstance(value, Real) and float(value) >= 0):
                raise un.ArgumentError(
                    f"{op}: expected a number, 0 or more, as {name}; got {value!r}."
                )
        self.subject = getattr(fn, "__name__", type(fn).__name__)
        self.backends = contexts_of(op, backends)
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
        self._require_same(problem.run(self.reference), self.values, repr(self.reference.name))

    def _require_same(self, again: dict[str, Array], first: dict[str, Array], where: str) -> None:
        def tolerance(name: str, expected: Array) -> Array:
            return tolerances.for_op(Rounding.UNKNOWN, expected, (), lambda _: expected)

        if detail := _difference(again, first, tolerance):
            headline = (
                f"{self.subject} differs between two runs on {where}: {detail}. "
                "It must be deterministic, and update nothing that it closes over"
            )
            raise self.mismatch(self.reference.name, headline, None)

    def against_original(
        self, fn: Callable[..., Any], args: Sequence[Any], problem: Problem, has_aux: bool = False
    ) -> list[Result]:
        """Compare a function from `wrap_numpy` with its original. Any other has no result."""
        original = original_of(fn)
        if original is None:
            return []
        name, check = self.reference.name, "values, against plain NumPy"
        with un.backend(self.reference):
            call = TwoWays(self._op, fn, original, args, problem.variables, has_aux)
            try:
                self._compare_with_original(call)
            except NotPlain as error:
                reason = f"its original uses tensors as only wrap_numpy can: {error}"
                warn_user(f"{self._op}: {self.subject} is not compared with plain NumPy: {reason}")
                return [Result(name, self.subject, check, "skipped", message=reason)]
        return [Result(name, self.subject, check, "passed")]

    def _compare_with_original(self, call: TwoWays) -> None:
        def mismatch(detail: str) -> Mismatch:
            headline = f"{self.subject} differs from plain NumPy: {detail}"
            reference = "The reference is the original function, run on NumPy's own arrays."
            return Mismatch(f"{self._op}: {_sentence(headline)}\n{reference}", self.reference.name)

        ours = _Expected(call.problem, self.reference)
        try:
            plain = call.run_original(ours.values)
        except NotPlain:
            raise
        except Exception as error:
            detail = f"it returns a result, and should raise {type(error).__name__}: {error}"
            raise mismatch(detail) from error
        found = _difference(ours.values, plain, self._tolerance)
        if found is None or (self._rtol is None and self._atol is None and ours.is_near(plain)):
            return
        # Compiled, a random or stateful function repeats its first result, and has passed so far.
        self._require_same(call.run_original(ours.values), plain, "plain NumPy")
        raise mismatch(found)

    def results(self, problem: Problem, what: str) -> Iterator[Result]:
        """Yield a result for each backend and mode, or raise."""
        expected = _Expected(problem, self.reference)
        for backend in self.backends:
            for compiled in (False, True):
                check = f"{what}, {'compiled' if compiled else 'eager'}"
                if not compiled or self._can_trace:
                    self._compare(expected, backend, compiled)
                skipped = compiled and not self._can_trace
                yield Result(backend.name, self.subject, check, "skipped" if skipped else "passed")

    def mismatch(self, backend: str, headline: str, fault: Fault | None) -> Mismatch:
        """Return the error that reports a difference, and the op at fault if there is one."""
        if fault is None:
            return Mismatch(
                f"{self._op}: {_sentence(headline)}\nNo single op is at fault.", backend
            )
        blame = "" if fault.op is None else f"The first op at fault is {fault.op}: "
        message = f"{self._op}: {_sentence(headline)}\n{blame}{_sentence(fault.detail)}"
        message += "" if fault.source is None else at(fault.source)
        return Mismatch(message, backend, fault.op, fault.op and fault.source)

    def _compare(self, expected: "_Expected", backend: un.Context, compiled: bool) -> None:
        problem = expected.problem
        try:
            actual = problem.run(backend, compiled=compiled)
            detail = _difference(actual, expected.values, self._tolerance)
            may_be_rounding = self._rtol is None and self._atol is None
        except un.TraceError as error:
            if not compiled:
                raise
            self._can_trace = False
            warn_user(f"{self._op}: {self.subject} is checked in eager mode only: {error}")
            return
        except un.UnsupportedOpError:
            raise
        except un.UnifiedError as error:
            actual, may_be_rounding = {}, False
            detail = f"it raised {type(error).__name__}: {error}"
        # Eager, each op is looked at before rounding may excuse a difference. Compiled, that is
        # slow, and the ops have passed already.
        if detail is None or (compiled and may_be_rounding and expected.is_near(actual)):
            return
        fault = find_kernel_fault(
            problem, backend, self.reference, compiled=compiled, rtol=self._rtol or 0
        )
        may_be_rounding &= fault is None
        if may_be_rounding and (
            expected.is_near(actual) or expected.is_tipped(actual, backend, compiled)
        ):
            return
        where = f"on {backend.name!r}, {'compiled' if compiled else 'eager'}"
        headline = f"{self.subject} {where}, differs from {self.reference.name!r}: {detail}"
        raise self.mismatch(backend.name, headline, fault)

    def _tolerance(self, name: str, expected: Array) -> Any:
        return tolerances.for_program(expected, self._rtol, self._atol)


class _Expected:
    """What a problem gives on the reference, and how far rounding can move that."""

    def __init__(self, problem: Problem, reference: un.Context) -> None:
        self.problem = problem
        self.values = problem.run(reference)
        self._reference = reference

    @cached_property
    def _spread(self) -> dict[str, float]:
        return rounding_spread(self.problem, self._reference)

    def is_near(self, actual: dict[str, Array]) -> bool:
        """Tell whether rounding explains how `actual` differs."""

        def tolerance(name: str, expected: Array) -> Any:
            return tolerances.for_program(expected) + tolerances.NOISE_MARGIN * self._spread[name]

        return _difference(actual, self.values, tolerance) is None

    def is_tipped(self, actual: dict[str, Array], backend: un.Context, compiled: bool) -> bool:
        """Tell whether narrow floats tipped a value over a kink, which float64 would not have."""
        problem = self.problem
        if all(
            problem.arrays[index].dtype in (un.float64, un.complex128) for index in problem.floats
        ):
            return False
        if _difference(actual, self.values, lambda _, x: tolerances.TIPPED * tolerances.largest(x)):
            return False
        try:
            wide = _Expected(problem.in_float64(), self._reference)
            return wide.is_near(wide.problem.run(backend, compiled=compiled))
        except un.UnifiedError:  # the function or the backend has no float64
            return False


def _sentence(text: str) -> str:
    return text if text.endswith(".") or "\n" in text else f"{text}."


def reference_backend() -> un.Context:
    """Return the backend that the others are measured against: the first that is built in."""
    return un.get_backend(BUILT_IN[0])


def contexts_of(op: str, backends: Backends) -> Sequence[un.Context]:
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
