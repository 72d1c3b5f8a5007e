"""Checking a user's function on the suite's inputs."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import DIFFERENTIABLE, DType, as_dtype
from unified._support.source import warn_user

from .. import _tolerances as tolerances
from .._check_gradients import require_order
from .._compare import Backends, contexts_of, reference_backend
from .._dtypes import is_inexact, widest
from .._foreign import ForeignFunction, refusing_foreign_rules
from .._report import Report, Result
from .._suite import DEFAULT_EXAMPLES
from .domain import domains_of
from .flaw import Flaw, Refusal
from .gradients import Gradients
from .mismatch import mismatch
from .plan import TAME, Call, Plan
from .shrinking import shrunk
from .signature import Signature
from .subject import Place, Subject
from .values import Values

OP = "check_function"
Check = Callable[[Call, Place], bool]


def check_function(
    fn: Callable[..., Any],
    signature: str,
    *,
    reference: Callable[..., Any] | None = None,
    domain: Any = None,
    dtypes: Any = ("float32", "float64"),
    order: int = 1,
    backends: Backends = None,
    examples: int | None = None,
    seed: int = 0,
) -> Report:
    """Check the values of `fn`, and its derivatives up to `order`, on inputs that it draws itself.

    `signature` is a gufunc's, such as "(m,k),(k)->(m)", or "(),()->()" for elementwise; leading
    axes broadcast. `reference` gives the right values for NumPy arrays that have no leading axes.
    `domain` is an open interval `(low, high)`, or a list with one per input. `examples` random
    calls are added to a fixed plan. It raises `Mismatch`, with a small example that runs. Kinks,
    poles and inputs for which the function has no value are not judged.
    """
    parsed = Signature.parse(OP, signature)
    _require_function("fn", fn, len(parsed.inputs))
    if reference is not None:
        _require_function("reference", reference, len(parsed.inputs))
    require_order(OP, order)
    count = DEFAULT_EXAMPLES if examples is None else examples
    for name, number in (("examples", count), ("seed", seed)):
        if type(number) is not int or number < 0:
            raise un.ArgumentError(
                f"{OP}: expected a whole number, 0 or more, as {name}; got {number!r}."
            )
    subject = Subject(fn, domains_of(OP, domain, len(parsed.inputs)), reference_backend())
    run = _Run(subject, parsed, reference, contexts_of(OP, backends), order, count, seed)
    chosen, report = _dtypes(dtypes), Report()
    with tolerances.silence():
        warnings.filterwarnings("ignore", ".* has been traced")  # many shapes are tried on purpose
        for dtype in chosen:
            # What depends on shapes alone is tried in the widest dtype of each kind.
            is_widest = dtype == next(x for x in chosen if (x.kind == "c") == (dtype.kind == "c"))
            report.results += run.results(dtype, is_widest)
    if not report.counts["passed"]:
        raise un.DTypeError(
            f"{OP}: no backend has any of the dtypes {', '.join(map(str, chosen))}."
        )
    return report


class _Run:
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
        calls = [plan.single(), typical, *plan.values(), *plan.basic_shapes()]
        calls += [*plan.more_shapes(), *plan.random(self._examples)] if is_widest else []
        places = [Place(backend, mode) for backend in backends for mode in ("eager", "compiled")]
        places += [Place(backends[0], "vmap")] * is_widest

        values = Values(self._subject, self._reference, typical)
        yield from self._everywhere("value", values.check, self._subject, calls, places)
        if dtype not in DIFFERENTIABLE or not any(map(is_inexact, values.plain(typical))):
            return
        gradients: Gradients | None = Gradients(self._subject, values.plain, typical)
        for degree in range(1, self._order + 1):
            if gradients is None:
                break
            what = "gradient" if degree == 1 else f"derivative of order {degree}"
            yield from self._everywhere(what, gradients.check, gradients.subject, calls, places)
            if degree == self._order or not self._has_rule:
                break
            calls, gradients = list(_lifted(gradients, calls)), gradients.derived()

    def _plan(self, dtype: DType, backend: un.Context) -> Plan:
        """Return the plan with the tame values for which the function is most often finite."""
        plans = [Plan(self._signature, self._subject.domains, dtype, self._seed, x) for x in TAME]
        self._try_once(plans[0].single(), backend)
        shares = []
        for plan in plans:
            shares.append(self._finite_share(plan))
            if shares[-1] == 1:
                break
        if max(shares) == 0:
            raise un.DomainError(
                f"{OP}: {self._name} has no finite result for any of the usual inputs, so nothing "
                "can be checked. Say where it has, as in domain=(10, 20)."
            )
        return plans[shares.index(max(shares))]

    def _try_once(self, call: Call, backend: un.Context) -> None:
        """Refuse a foreign function, and move to a backend that has the function's kernels."""
        try:
            with refusing_foreign_rules(OP):
                self._subject.at(call.arrays)
        except un.UnsupportedOpError:
            self._subject = replace(self._subject, home=backend)
        except Exception as error:  # any other is reported with its call, if that is no excuse
            if isinstance(error, ForeignFunction) or hasattr(error, "__notes__"):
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

    def _everywhere(
        self, what: str, check: Check, subject: Subject, calls: list[Call], places: list[Place]
    ) -> Iterator[Result]:
        """Run every call in the first place, and the basic ones in the others."""
        for place in places:
            chosen = calls if place is places[0] else [x for x in calls if x.is_basic]
            if place.mode == "vmap":
                chosen = [x for x in chosen if len(x.lanes) == 1 and x.is_ordinary][:1]
            reason = self._why_skipped(what, check, subject, chosen, place)
            name = f"{what}, {calls[0].dtype}, {place.mode}"
            status: Any = "skipped" if reason else "passed"
            yield Result(place.backend.name, self._name, name, status, message=reason or "")

    def _why_skipped(
        self, what: str, check: Check, subject: Subject, calls: list[Call], place: Place
    ) -> str | None:
        if place.mode != "eager" and not self._can_trace:
            return "the function cannot be traced"
        if what != "value" and not self._has_rule:
            return "an op has no gradient rule"
        judged = 0
        for call in calls:
            try:
                judged += check(call, place)
            except Refusal:
                continue
            except Flaw as flaw:
                small = shrunk(lambda x: check(x, place), call, flaw, list(subject.domains))
                error = mismatch(self._name, what, subject, place, *small)
                raise error from small[1].__cause__
            except un.MissingGradientError as error:
                self._has_rule = False
                warn_user(f"{OP}: only the values of {self._name} are checked: {error}")
                return "an op has no gradient rule"
            except un.TraceError as error:
                if place.mode == "eager":
                    raise
                self._can_trace = False
                warn_user(f"{OP}: {self._name} is checked in eager mode only: {error}")
                return "the function cannot be traced"
        if not judged and place.mode == "eager":
            raise un.DomainError(
                f"{OP}: the {what} of {self._name} could not be judged for any {calls[0].dtype} "
                f"input: {_NOTHING_JUDGED[what == 'value']}. Pass a domain where that is not so."
            )
        return None if judged else "no call could be judged"


_NOTHING_JUDGED = {
    True: "it or its reference raises, or has no finite result",
    False: "it is too rough for finite differences",
}


def _lifted(gradients: Gradients, calls: Iterable[Call]) -> Iterator[Call]:
    """Yield the calls of the next order: one for each kind of values and each core shape."""
    seen = set()
    for call in calls:
        key = call.is_ordinary and repr(call.signature.sizes_of(call.arrays))
        if (not key or key not in seen) and call.lanes:
            with suppress(Refusal):
                if lifted := gradients.lifted(call):
                    seen.add(key)
                    yield lifted


def _require_function(name: str, fn: Any, count: int) -> None:
    if not callable(fn):
        raise un.ArgumentError(f"{OP}: expected a function as {name}; got {fn!r:.60}.")
    try:
        inspect.signature(fn, follow_wrapped=False).bind(*range(count))
    except ValueError:  # it is written in C, and does not say
        return
    except TypeError as error:
        raise un.ArgumentError(
            f"{OP}: the signature has {count} input(s), which {name} does not take: {error}."
        ) from None


def _dtypes(given: Any) -> list[DType]:
    """Return the dtypes, the most precise first."""
    names = given if isinstance(given, list | tuple | set | frozenset) else [given]
    dtypes = list(dict.fromkeys(as_dtype(OP, name) for name in names))
    if not dtypes or un.bool in dtypes:
        raise un.DTypeError(f"{OP}: expected one or more dtypes of numbers; got {given!r}.")
    return sorted(dtypes, key=lambda x: (tolerances.epsilon(x) or 1, x.name))
