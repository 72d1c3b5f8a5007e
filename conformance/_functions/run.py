"""Taking the calls of a plan through the checks, on every backend."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

import unified as un
from unified._interface.dtypes import DIFFERENTIABLE, DType
from unified._support.source import warn_user

from .._dtypes import is_inexact, widest
from .._foreign import is_about_wrapping, refusing_foreign_rules
from .._literals import literal
from .._report import Mismatch, Result
from .._wrapped import check_wrapped
from .flaw import Flaw, Refusal
from .gradients import Gradients
from .mismatch import mismatch, with_example
from .plan import TAME, Call, Plan
from .shrinking import shrunk
from .signature import Signature
from .subject import Place, Subject
from .tangents import check_tangents
from .values import Values

OP = "check_function"
_MAPPED = 5  # lanes
_WRAPPED = """\
import numpy as np
from unified.conformance import check_gradients

check_gradients(fn, {}, backends=["numpy"])"""


class _Stage(NamedTuple):
    """The check of the values, or of the derivatives of one order."""

    what: str
    check: Callable[[Call, Place], bool]
    subject: Subject
    calls: Callable[[], list[Call]]  # those of a higher order wait until the lower has passed


class Run:
    """The settings of one call of `check_function`."""

    def __init__(
        self,
        subject: Subject,
        signature: Signature,
        reference: Callable[..., Any] | None,
        backends: Sequence[un.Context],
        order: int,
        examples: int,
        seed: int,
    ) -> None:
        self._subject, self._signature, self._reference = subject, signature, reference
        self._backends, self._order, self._examples, self._seed = backends, order, examples, seed
        self._name = getattr(subject.fn, "__name__", type(subject.fn).__name__)
        self._can_trace = self._has_rule = True

    def results(self, dtype: DType, is_widest: bool) -> Iterator[Result]:
        """Check everything in one dtype."""
        backends = [backend for backend in self._backends if dtype in backend.dtypes]
        for backend in self._backends:
            if backend not in backends:
                lack = "the backend lacks the dtype"
                yield Result(backend.name, self._name, f"value, {dtype}", "skipped", message=lack)
        if not backends:
            return
        plan = self._plan(dtype, backends[0])
        typical = plan.typical()
        shapes = list(plan.basic_shapes())
        shapes += [*plan.more_shapes(), *plan.random(self._examples)] if is_widest else []
        calls = [plan.single(), typical, *plan.values(), *shapes]
        places = [Place(backend, mode) for backend in backends for mode in ("eager", "compiled")]
        places += [Place(backends[0], "vmap")] * is_widest

        values = Values(self._subject, self._reference, typical)
        stages = [_Stage("value", values.check, self._subject, lambda: calls)]
        # Most faults show in the first few calls, which compile little.
        first = calls[: len(calls) - len(shapes)]
        if not self._judged(stages[0], first, places[0]):
            raise un.DomainError(
                f"{OP}: no {dtype} value of {self._name} could be judged: it or its reference "
                "raises, or has no finite result. Say where they have, as in domain=(10, 20)."
            ) from values.last_error
        if dtype in DIFFERENTIABLE and any(map(is_inexact, values.plain(typical))):
            gradients = Gradients(self._subject, values.plain, typical)
            stages.append(_Stage("gradient", gradients.check, self._subject, lambda: calls))
            self._judged(stages[1], first, places[0])
            stages += self._higher_orders(gradients, stages[1]) if self._has_rule else []
        for place in places:
            for stage in stages:
                yield self._result(stage, dtype, place, is_first=place is places[0])
        if is_widest and self._has_rule and len(stages) > 1:
            check_tangents(self._name, self._subject, plan.single(), dtype)
            self._check_wrapped(plan.few_lanes())

    def _check_wrapped(self, call: Call) -> None:
        problem, home = self._subject.problem(call), self._subject.home
        try:
            check_wrapped(OP, home, lambda observer: problem.run(home, under=observer))
        except Mismatch as error:
            raise with_example(
                error, _WRAPPED.format(", ".join(map(literal, call.arrays)))
            ) from None

    def _higher_orders(self, gradients: Gradients, stage: _Stage) -> Iterator[_Stage]:
        for degree in range(2, self._order + 1):
            calls = cache(partial(_lifted, gradients, stage.calls))
            gradients = gradients.derived()
            stage = _Stage(
                f"derivative of order {degree}", gradients.check, gradients.subject, calls
            )
            yield stage

    def _plan(self, dtype: DType, backend: un.Context) -> Plan:
        """Return the plan with the tame values for which the function is most often finite."""
        plans = [Plan(self._signature, self._subject.domains, dtype, self._seed, x) for x in TAME]
        self._try_once(plans[0].single(), backend)
        shares = []
        for plan in plans:
            shares.append(self._finite_share(plan))
            if shares[-1] == 1:
                break
        return plans[shares.index(max(shares))]

    def _try_once(self, call: Call, backend: un.Context) -> None:
        """Refuse a foreign function, and move to a backend that has the function's kernels."""
        try:
            with refusing_foreign_rules(OP):
                self._subject.at(call.arrays)
        except un.UnsupportedOpError:
            self._subject = replace(self._subject, home=backend)
        except Exception as error:  # any other is reported with its call, if that is no excuse
            if is_about_wrapping(error):
                raise

    def _finite_share(self, plan: Plan) -> float:
        """Return the share of finite results; less than none if the function raises."""
        for score, call in ((1.0, plan.typical()), (0.5, plan.single())):
            with suppress(Exception):
                results = self._subject.at(call.arrays)
                finite = sum(np.isfinite(widest(y)).sum() for y in results)
                return score * float(
                    (finite / total) if (total := sum(y.size for y in results)) else 1
                )
        return -1

    def _result(self, stage: _Stage, dtype: DType, place: Place, *, is_first: bool) -> Result:
        """Run every call in the first place, and the basic ones in the others."""
        calls = [call for call in stage.calls() if is_first or call.is_basic]
        if place.mode == "vmap":  # few lanes, since an op may run once for each
            ordinary = [call for call in calls if len(call.lanes) == 1 and call.is_ordinary]
            calls = [call.at([x[:_MAPPED] for x in call.rows]) for call in ordinary[:1]]
        passed = Result(
            place.backend.name, self._name, f"{stage.what}, {dtype}, {place.mode}", "passed"
        )
        if self._judged(stage, calls, place):
            return passed
        if reason := self._obstacle(stage, place):
            return replace(passed, status="skipped", message=reason)
        if is_first:
            raise un.DomainError(
                f"{OP}: the {stage.what} of {self._name} could not be judged for any {dtype} "
                "input: it is too rough for finite differences. Pass a domain where it is smooth."
            )
        return replace(passed, status="skipped", message="no call could be judged")

    def _obstacle(self, stage: _Stage, place: Place) -> str | None:
        if place.mode != "eager" and not self._can_trace:
            return "the function cannot be traced"
        return None if self._has_rule or stage.what == "value" else "an op has no gradient rule"

    def _judged(self, stage: _Stage, calls: list[Call], place: Place) -> bool:
        """Check some calls, and tell whether any could be judged."""
        if self._obstacle(stage, place):
            return False
        judged = False
        for call in calls:
            try:
                judged |= stage.check(call, place)
            except Refusal:
                continue
            except Flaw as flaw:
                small = shrunk(lambda x: stage.check(x, place), call, flaw, stage.subject.domains)
                error = mismatch(self._name, stage.what, stage.subject, place, *small)
                raise error from small[1].__cause__
            except un.MissingGradientError as error:
                self._has_rule = False
                warn_user(f"{OP}: only the values of {self._name} are checked: {error}")
                return False
            except un.TraceError as error:
                if place.mode == "eager":
                    raise
                self._can_trace = False
                warn_user(f"{OP}: {self._name} is checked in eager mode only: {error}")
                return False
        return judged


def _lifted(gradients: Gradients, calls: Callable[[], list[Call]]) -> list[Call]:
    """Return the calls of the next order: one for each kind of values and each core shape."""
    found: dict[object, Call] = {}
    for call in calls():
        key = repr(call.signature.sizes_of(call.arrays)) if call.is_ordinary else call
        with suppress(Refusal):
            if call.lanes and key not in found and (lifted := gradients.lifted(call)):
                found[key] = lifted
    return list(found.values())
