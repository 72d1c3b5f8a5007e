"""Judging the gradient of a call, element by element, in the lanes where it is smooth."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

import unified as un
from unified._interface.dtypes import Array, float_info

from .. import _neighbours as near
from .. import _tolerances as tolerances
from .._differences import Disagreement
from .._dtypes import is_inexact, widest
from .._judge import Judge
from .._problem import Problem, noise_like
from .._rule_faults import find_rule_fault
from .domain import Domain
from .flaw import Element, Flaw, Refusal, raised, worst_element
from .plan import Call
from .rounding import allowance, largest_by_row, spread, usual
from .signature import Core, core_shape, flat, rows, summed_to
from .slopes import MARGIN, Slopes, as_real, measure
from .subject import Place, Subject, pullback_signature

_CONCLUSIVE = 1e-3  # a slope counts if it is known to this share of the largest beside it
_FLAT = 1e-8  # or, where the function is flat, to this share of its size
_STEP = 1e-7  # by which a single op's rule is tried
_CLOSE = 2e-3  # a point close by is this far away, as a share of each element


class _Usual(NamedTuple):
    """What the function is like on ordinary inputs, for a cotangent of weight 1."""

    slopes: Sequence[float]  # for each input
    size: float
    noise: float  # as a share of the size


class _Expected(NamedTuple):
    cotangents: list[Array]
    gradients: list[Array]
    tolerances: list[Array]  # infinite where a lane that is not smooth has a say
    is_smooth: Array  # for each lane


class Gradients:
    """Checks gradients. `plain` gives a call's results, and `typical` is an ordinary call."""

    def __init__(
        self, subject: Subject, plain: Callable[[Call], list[Array]], typical: Call
    ) -> None:
        self.subject, self._plain, self._typical = subject, plain, typical
        self._units = [usual(x) or 1.0 for x in typical.arrays]
        self._expected = cache(self._expected_of)
        self._widens = _runs_in_64_bits(subject, typical)
        self._usual = _Usual([0.0] * len(typical.arrays), 0.0, 0.0)
        found = self._measure(typical, self._cotangents(typical))
        with tolerances.silence():
            shares = found.noise / np.maximum(found.size, usual(found.size))
        self._usual = _Usual(
            [usual(largest_by_row(x)) for x in _by_input(found.slopes, typical)],
            usual(found.size),
            2 * usual(shares),
        )

    def check(self, call: Call, place: Place) -> bool:
        """Raise a `Flaw` if the gradient is wrong. Tell whether any lane could be judged."""
        expected = self._expected(call)
        element = self._wrong_element(call, place)
        if element is None or self._is_convention(call, place, element):
            return bool(expected.is_smooth.any())
        where = str(list(element.where)) if element.where else ""
        detail = (
            f"for {self._input_name(element.position)}{where} it is {element.actual:.12g}, and "
            f"finite differences give {element.expected:.12g}"
        )
        raise Flaw("gradient", detail, element, expected.cotangents)

    def derived(self) -> Gradients:
        """Return the check of the next order."""
        typical = self.lifted(self._typical)
        if typical is None:
            raise un.DomainError(
                "check_function: the function is too rough at the usual inputs for a derivative "
                "of a higher order. Pass a domain where it is smooth, or a lower order."
            )
        subject = self.subject.derived(len(typical.arrays) - len(self._typical.arrays))

        def plain(call: Call) -> list[Array]:
            try:
                return subject.at(call.arrays)
            except Exception as error:  # the order below has been checked
                raise Refusal from error

        return Gradients(subject, cache(plain), typical)

    def lifted(self, call: Call) -> Call | None:
        """Return a call of the pullback. A smooth lane stands in for each that is not."""
        expected = self._expected(call)
        if not expected.is_smooth.any():
            return None
        signature = pullback_signature(call.signature, self._plain(call))
        lanes = np.arange(len(expected.is_smooth))
        lanes[~expected.is_smooth] = expected.is_smooth.argmax()
        arrays = [x[lanes] for x in signature.in_rows([*call.arrays, *expected.cotangents])]
        if len(lanes) > 1:
            arrays[-1][-1] = 0  # a rule that tests for a zero cotangent loses its derivative there
        return replace(call, signature=signature, arrays=tuple(arrays), layout=near.plain)

    def _input_name(self, position: int) -> str:
        return f"{'x' if position < self._root_inputs else 'the cotangent x'}{position}"

    @property
    def _root_inputs(self) -> int:
        subject = self.subject
        while subject.parent is not None:
            subject = subject.parent
        return len(subject.domains)

    def _wrong_element(self, call: Call, place: Place) -> Element | None:
        cotangents, gradients, allowed, is_smooth = self._expected(call)

        def claim(call: Call) -> list[Array]:
            return self.subject.run(call, place, cotangents)

        try:
            actual = claim(call)
        except (un.UnsupportedOpError, un.TraceError):
            raise
        except Exception as error:
            is_missing = isinstance(error, un.MissingGradientError) and not self.subject.degree
            if is_missing:
                raise
            if not is_smooth.all():  # a rule may refuse a point that has no derivative
                raise Refusal from error
            raise raised(error, cotangents) from error
        if worst_element(actual, gradients, allowed, call.signature.inputs) is None:
            return None
        ranges = spread(claim, call, self.subject.domains)
        if ranges is None:
            return None
        widened = [
            np.asarray(tolerance + tolerances.NOISE_MARGIN * _largest_in_core(width, core))
            for tolerance, width, core in zip(allowed, ranges, call.signature.inputs, strict=True)
        ]
        element = worst_element(actual, gradients, widened, call.signature.inputs)
        if element is None or np.isfinite(element.actual):
            return element
        # Around a pole of the rule alone, its range says nothing of what a right one may give.
        return element._replace(tolerance=float(allowed[element.position][element.where]))

    def _is_convention(self, call: Call, place: Place, element: Element) -> bool:
        """Tell whether kinks inside add up to a smooth function, as in `relu(x) - relu(-x)`.

        Then the gradient is right close by, and each op's own rule is right here.
        """
        rng = np.random.default_rng(0)
        close = call.at(
            [_nearby(*x, rng) for x in zip(call.arrays, self.subject.domains, strict=True)]
        )
        try:
            if self._wrong_element(close, place) is not None:
                return False
        except (Flaw, Refusal):
            pass
        problem = self.subject.problem(replace(call.lane(element.lane), layout=near.plain))
        try:
            return not _has_wrong_rule(problem.in_float64() if self._widens else problem, place)
        except Exception:  # it stepped out of the domain, and found no excuse
            return False

    def _cotangents(self, call: Call) -> list[Array]:
        rng = np.random.default_rng(1)
        cotangents = []
        for y in filter(is_inexact, self._plain(call)):
            noise = np.ones(y.shape) if call.is_even else noise_like(rng, y).round(3)
            cotangents.append(call.layout(np.asarray(call.weight * noise).astype(y.dtype)).value())
        return cotangents

    def _measure(self, call: Call, cotangents: Sequence[Array]) -> Slopes:
        signature = pullback_signature(call.signature, self._plain(call))
        all_rows, count = signature.in_rows([*call.arrays, *cotangents]), len(call.arrays)
        inputs = [widest(x) if self._widens else x for x in all_rows[:count]]
        noise = max(self._usual.noise, tolerances.epsilon(inputs[0].dtype))
        return measure(
            self.subject.on_rows,
            inputs,
            self.subject.domains,
            all_rows[count:],
            self._units,
            lambda size: noise * np.maximum(size, abs(call.weight) * self._usual.size),
        )

    def _expected_of(self, call: Call) -> _Expected:
        cotangents = self._cotangents(call)
        if not all(call.lanes) or not all(
            any(x.size for x in xs) for xs in (call.arrays, cotangents)
        ):
            zeros = [np.zeros(x.shape) for x in call.arrays]
            return _Expected(cotangents, zeros, zeros, np.zeros(0, bool))
        try:
            found = self._measure(call, cotangents)
        except Exception as error:  # a lane that is singular in 64 bits only
            raise Refusal from error
        with tolerances.silence():
            allowed, is_smooth = self._tolerances(call, found, cotangents)
            slopes = np.nan_to_num(found.slopes, nan=0, posinf=0, neginf=0)
            allowed = np.where(is_smooth[:, None] & ~np.isnan(found.slopes), allowed, np.inf)
            gradients = _as_gradients(slopes, call, 1j)
            return _Expected(cotangents, gradients, _as_gradients(allowed, call, 1), is_smooth)

    def _tolerances(
        self, call: Call, found: Slopes, cotangents: Sequence[Array]
    ) -> tuple[Array, Array]:
        """Return the tolerance of each slope, and whether each lane is smooth."""
        weight, inputs = abs(call.weight), call.rows
        dtypes = call.dtype, *[w.dtype for w in cotangents]
        rounding = allowance(inputs, self._units, *dtypes, degree=self.subject.degree)
        rounding = np.maximum(rounding, tolerances.UNKNOWN_EPSILONS * self._usual.noise)
        relative = np.maximum(rounding, tolerances.FUNCTION_GRADIENT[bool(self.subject.degree)])
        size = np.maximum(found.size, weight * self._usual.size)
        limit = float(float_info(call.dtype).max) ** 0.75
        is_smooth = found.is_linear & (size < limit) & self._is_intact(call, rounding)
        if 1 in call.signature.sizes_of(call.arrays).values():
            is_smooth &= found.size > 0  # the spread of one number is 0, at the kink of a root
        allowed = []
        for x, slopes, uncertainty, unit, typical in zip(
            inputs,
            _by_input(found.slopes, call),
            _by_input(found.uncertainty, call),
            self._units,
            self._usual.slopes,
            strict=True,
        ):
            largest = np.maximum(largest_by_row(slopes), weight * typical)
            # A slope of 0 by symmetry comes out as the rounding of the terms that cancel.
            terms = size / np.maximum(largest_by_row(x), unit)
            is_known = uncertainty <= (_CONCLUSIVE * largest + _FLAT * terms)[:, None]
            is_smooth &= is_known.all(1) & (largest < limit)
            allowed.append(MARGIN * uncertainty + (relative * largest + rounding * terms)[:, None])
        return np.concatenate(allowed, 1), is_smooth

    def _is_intact(self, call: Call, rounding: Array) -> Array:
        """Tell in which lanes the results are those of 64 bits, whose slopes were measured."""
        is_intact = np.ones(len(rounding), bool)
        if self._widens and widest(call.arrays[0]).dtype != call.dtype:
            wide = self.subject.on_rows(list(map(widest, call.rows)))
            results = zip(self._plain(call), wide, self._plain(self._typical), strict=True)
            for (y, exact, typical), core in zip(results, call.signature.outputs, strict=True):
                error = abs(flat(widest(rows(y, core, call.lanes)) - widest(exact)))
                size = np.maximum(largest_by_row(exact), usual(typical))
                is_intact &= (error <= (np.minimum(rounding, 0.1) * size)[:, None]).all(1)
        return is_intact


def _has_wrong_rule(problem: Problem, place: Place) -> bool:
    if Judge(place.backend).examine(problem).fault is not None:
        return True
    # The judge can make nothing of a slope of 0, as of `x**3` at 0. So ask each op directly.
    rng, problem = np.random.default_rng(0), problem.in_parts()
    direction = {i: noise_like(rng, problem.arrays[i]) for i in problem.floats}
    return find_rule_fault(problem, place.backend, Disagreement(direction, _STEP)) is not None


def _nearby(x: Array, domain: Domain, rng: np.random.Generator) -> Array:
    """Return values close by, among which there are no zeros and no ties."""
    step = _CLOSE * np.where(x == 0, usual(x) or 1, abs(widest(x)))
    moved = np.asarray(widest(x) + step * noise_like(rng, x)).astype(x.dtype)
    return np.where(domain.holds(moved), moved, x)


def _runs_in_64_bits(subject: Subject, call: Call) -> bool:
    try:
        subject.at(list(map(widest, call.arrays)))
    except Exception:  # something in it insists on its dtype
        return False
    return True


def _by_input(columns: Array, call: Call) -> list[Array]:
    widths = [as_real(x[:0]).shape[1] for x in call.rows]
    return np.split(columns, np.cumsum(widths)[:-1], 1)


def _as_gradients(columns: Array, call: Call, imaginary: complex) -> list[Array]:
    """Return numbers for each lane in the shapes of the inputs. `imaginary` weighs such parts."""
    found = []
    for x, part, core in zip(
        call.arrays, _by_input(columns, call), call.signature.inputs, strict=True
    ):
        if x.dtype.kind == "c":
            part = part[:, ::2] + part[:, 1::2] * imaginary
        found.append(summed_to(part.reshape((*call.lanes, *core_shape(x, core))), x.shape))
    return found


def _largest_in_core(x: Array, core: Core) -> Array:
    return np.asarray(x.max(tuple(range(-len(core), 0)), keepdims=True, initial=0))
