"""Judging the results of a call: by the reference, or else by each lane computed alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array, DType, float_info, kind

from .. import _neighbours as near
from .. import _tolerances as tolerances
from .._dtypes import is_inexact, widest
from .flaw import Flaw, Refusal, raised, worst_element
from .plan import Call
from .rounding import allowance, largest_by_row, spread, usual
from .signature import rows
from .subject import Place, Subject

_ALONE = 6  # without a reference, up to so many lanes are computed one by one


class Values:
    """Checks results. `typical` is a call on which the function has values of its usual size."""

    def __init__(
        self, subject: Subject, reference: Callable[..., Any] | None, typical: Call
    ) -> None:
        self._subject, self._reference, self._typical = subject, reference, typical
        self._units = [usual(x) or 1.0 for x in typical.arrays]
        self.last_error: Exception | None = None  # that was taken for the end of the domain
        self.plain = cache(self._plain)
        self._expected = cache(self._expected_of)

    def check(self, call: Call, place: Place) -> bool:
        """Raise a `Flaw` if the results are wrong. Tell whether any element could be judged."""
        plain = self.plain(call)
        try:
            actual = self._subject.run(call, place)
        except (un.UnsupportedOpError, un.TraceError):
            raise
        except Exception as error:
            raise raised(error) from error
        _require_types(actual, [y.shape for y in plain], [y.dtype for y in plain])
        expected = self._expected(call)
        allowed = self._tolerances(call, plain, expected)
        if worst_element(actual, expected, allowed, call.signature.outputs):
            allowed = self._widened(allowed, call, expected)
        if element := worst_element(actual, expected, allowed, call.signature.outputs):
            source = "the reference gives" if self._reference else self._own_source(call)
            name = "the result" if len(actual) == 1 else f"result {element.position}"
            detail = (
                f"{name}{f' at {list(element.where)}' if element.where else ''} is "
                f"{element.actual!r}, and {source} {element.expected!r}"
            )
            raise Flaw("value", detail, element)
        return any(np.isfinite(x).any() for x in allowed)

    def _plain(self, call: Call) -> list[Array]:
        """Return the results on the home backend, with no views, once they fit the signature."""
        try:
            results = self._subject.at(call.arrays)
        except Exception as error:
            if self._may_refuse(call):
                self.last_error = error
                raise Refusal from error
            raise raised(error) from error
        if misfit := call.signature.misfit(call.arrays, results):
            has_no_lanes = not all(call.lanes) and not any(y.size for y in results)
            if has_no_lanes and self._reference is None:  # it might as well have raised
                raise Refusal
            shapes = ", ".join(str(x.shape) for x in call.arrays)
            raise _misfit(f"for inputs of the shapes {shapes}, {misfit}", results)
        if self._reference is not None and call.is_ordinary:
            self._require_dtypes(call, results)
        return results

    def _may_refuse(self, call: Call) -> bool:
        """Tell whether a call is outside the domain, by its values or by an axis too short."""
        if self._reference is not None:
            lanes = [self._reference_at(lane) for lane in zip(*_wide(call.rows), strict=True)]
            return any(x is None or not all(np.isfinite(widest(y)).all() for y in x) for x in lanes)
        sizes = call.signature.sizes_of(call.arrays)
        if not all(call.lanes) or any(n < 2 for name, n in sizes.items() if not name.isdigit()):
            return True
        if not call.is_ordinary:
            return True
        try:
            for lane in zip(*call.rows, strict=True) if call.lanes else ():
                self._subject.at(list(map(np.asarray, lane)))
        except Exception:  # so the leading axes are not to blame
            return True
        return False

    def _require_dtypes(self, call: Call, results: Sequence[Array]) -> None:
        """A result has the reference's dtype, or follows the inputs where the reference widens."""
        lane = next(zip(*call.rows, strict=True), None)
        found = [] if lane is None else self._reference_at(lane) or []
        for position, (actual, y) in enumerate(zip(results, found, strict=False)):
            ours, theirs = actual.dtype, y.dtype
            follows = tolerances.epsilon(ours) == tolerances.epsilon(call.dtype) or not is_inexact(
                y
            )
            if ours != theirs and not (_family(ours) == _family(theirs) and follows):
                detail = f"for {call.dtype}, a result is {ours}, and the reference's is {theirs}"
                assertion = f"results[{position}].dtype == {str(theirs)!r}"
                raise Flaw("dtype", detail, assertion=assertion)

    def _expected_of(self, call: Call) -> list[Array]:
        """Return what the results should be, in 64 bits, with NaN where that is not known."""
        return self._truth(call, self.plain(call))

    def _truth(self, call: Call, like: Sequence[Array]) -> list[Array]:
        inputs = call.rows
        cores = call.signature.outputs
        truth = [
            np.full_like(widest(rows(*x, call.lanes)), np.nan)
            for x in zip(like, cores, strict=True)
        ]
        count = len(inputs[0])
        if self._reference is not None:
            lanes = dict(enumerate(map(self._reference_at, zip(*_wide(inputs), strict=True))))
        else:
            if count > _ALONE:
                truth = list(map(widest, self._own(self._subject.on_rows, inputs, call) or truth))
            lanes = {
                index: self._own(self._subject.at, [x[index] for x in inputs], call)
                for index in range(0, count, -(-count // _ALONE) or 1)
            }
        for index, lane in lanes.items():
            if lane is not None:
                self._require_fit(call, lane, [y[index] for y in truth])
                for y, found in zip(truth, lane, strict=True):
                    y[index] = found
        return [y.reshape(plain.shape) for y, plain in zip(truth, like, strict=True)]

    def _own(
        self, run: Callable[[Sequence[Array]], list[Array]], inputs: Sequence[Array], call: Call
    ) -> list[Array] | None:
        """Run the function as its own reference. In the tails, a narrow float may overflow."""
        for arrays in [_wide(inputs)] * call.is_ordinary + [list(map(np.asarray, inputs))]:
            try:
                return run(arrays)
            except Exception:  # it insists on its dtype, or the lane is outside its domain
                continue
        return None

    def _own_source(self, call: Call) -> str:
        is_widened = call.is_ordinary and _wide(call.arrays)[0].dtype != call.dtype
        how = f"{'alone, ' * bool(call.lanes)}{'in 64 bits, ' * is_widened}"
        return f"the same inputs, {how}eager on {self._subject.home.name!r}, give"

    def _reference_at(self, lane: Sequence[Array]) -> list[Array] | None:
        assert self._reference is not None
        try:
            found = self._reference(*map(np.array, lane))
        except Exception as error:  # the lane is outside its domain
            self.last_error = error
            return None
        return list(map(np.asarray, un.tree_leaves(found)))

    def _require_fit(self, call: Call, found: Sequence[Array], like: Sequence[Array]) -> None:
        theirs, ours = ([np.shape(y) for y in results] for results in (found, like))
        if theirs != ours:
            source = "the reference" if self._reference else "the function on that lane alone"
            detail = f"one lane has results of the shapes {ours}, and {source} gives {theirs}"
            assertion = f"[y.shape[{len(call.lanes)}:] for y in results] == {theirs}"
            raise Flaw("shape", detail, assertion=assertion)

    def _tolerances(
        self, call: Call, plain: Sequence[Array], expected: Sequence[Array]
    ) -> list[Array]:
        """Return a share of each lane's largest result, or of a usual one if that is larger."""
        try:
            ordinary: Sequence[Array] = self.plain(self._typical)
        except (Flaw, Refusal):  # that call is reported in its turn
            ordinary = plain
        found = []
        for y, wanted, typical, core in zip(
            plain, expected, ordinary, call.signature.outputs, strict=True
        ):
            by_lane = rows(wanted, core, call.lanes)
            size = np.maximum(largest_by_row(by_lane), usual(typical))
            tolerance = size * allowance(call.rows, self._units, call.dtype, y.dtype)
            if is_inexact(y):
                is_huge = size > float(float_info(y.dtype).max) ** 0.75
                tolerance = np.where(is_huge, np.inf, tolerance + float(float_info(y.dtype).tiny))
            tolerance = np.where(is_inexact(y), tolerance, 0).reshape(call.lanes + (1,) * len(core))
            found.append(np.where(np.isfinite(wanted), tolerance, np.inf))
        return found

    def _widened(self, allowed: list[Array], call: Call, expected: list[Array]) -> list[Array]:
        """Add what rounding the inputs does, which is costly to find and seldom needed."""
        plain, call = self.plain(call), replace(call, layout=near.plain)
        ranges = spread(lambda x: self._truth(x, plain), call, self._subject.domains)
        widened = []
        for index, core in enumerate(call.signature.outputs):
            width = np.inf if ranges is None else ranges[index]
            width = np.broadcast_to(width, expected[index].shape)
            width = width.max(tuple(range(-len(core), 0)), keepdims=True, initial=0)
            widened.append(np.asarray(allowed[index] + tolerances.NOISE_MARGIN * width))
        return widened


def _require_types(
    actual: Sequence[Array], shapes: list[tuple[int, ...]], dtypes: list[DType]
) -> None:
    wanted = [(shape, str(dtype)) for shape, dtype in zip(shapes, dtypes, strict=True)]
    if (got := [(y.shape, str(y.dtype)) for y in actual]) != wanted:
        assertion = f"[(y.shape, str(y.dtype)) for y in results] == {wanted}"
        raise Flaw("type", f"the results are {got}, and should be {wanted}", assertion=assertion)


def _misfit(detail: str, results: Sequence[Array]) -> Flaw:
    assertion = f"[y.shape for y in results] != {[y.shape for y in results]}"
    return Flaw("signature", detail, assertion=assertion)


def _wide(arrays: Sequence[Array]) -> list[Array]:
    return [widest(np.asarray(x)) if is_inexact(x) else np.asarray(x) for x in arrays]


def _family(dtype: DType) -> str:
    return kind(dtype).replace("u", "i")
