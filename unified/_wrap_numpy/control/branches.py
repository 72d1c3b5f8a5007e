"""`if`, `and`, `or`, `not` and `assert`, on conditions that may be traced."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import TraceError
from unified._graph.tracing import Traced, replayed, trace
from unified._ops.checks import ensure
from unified._support.source import at
from unified._tensor.tensor import Tensor
from unified._tensor.updates import write_back
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.failures import is_caught
from unified._wrap_numpy.arrays.knowledge import snapshot
from unified._wrap_numpy.arrays.values import Scalar, Value
from unified._wrap_numpy.control.merging import Layout, Maybe, Outcome, guard_containers, usable
from unified._wrap_numpy.control.places import (
    UNBOUND,
    Place,
    restore,
    values_of,
    variable,
    variables,
)
from unified._wrap_numpy.control.regions import attempted, end_path
from unified._wrap_numpy.session import Region, session

Part = Callable[[], Any]
Truth = bool | Scalar

_DELIBERATE = "_raised_at"  # an attribute of an exception that the program raised itself


def truth(value: Any) -> Truth:
    """Return `bool(value)`, or a scalar that stands for it."""
    if type(value) is bool:
        return value
    value = conversion.lifted(value)
    if not isinstance(value, Value) or value._at_hand() is not None:
        return bool(value)
    x = value._read()
    if is_known(x):
        return bool(value)
    if x.size != 1:
        return bool(np.zeros(x.shape))  # raises NumPy's error
    x = un.reshape(x, ()) if x.shape else x
    return Scalar(snapshot(x if x.dtype == bool else x != 0), True)


def negated(holds: Truth) -> Truth:
    """Return `not holds`."""
    return Scalar(~holds._tensor, True) if type(holds) is Scalar else not holds


def branch(holds: Truth, yes: Part, no: Part, bound: Part, live: Part) -> None:
    """Run an `if` statement. `bound` names what it binds, and `live` what is read later."""
    if type(holds) is Scalar:
        run_either(holds, yes, no, variables(bound), variables(live))
    else:
        (yes if holds else no)()


def either(holds: Truth, yes: Part, no: Part) -> Any:
    """Return `yes() if holds else no()`."""
    if type(holds) is not Scalar:
        return (yes if holds else no)()
    result = variable("the value")
    run_either(holds, lambda: result.set(yes()), lambda: result.set(no()), [result], [result])
    return usable(result.get())


def identical(a: Any, b: Any) -> Any:
    """Return `a is b`, where one may be a traced bool, or None on some paths."""
    for x, other in ((a, b), (b, a)):
        if type(x) is Maybe and other is None:
            return Scalar(~x.is_set, True)
        if type(x) is Scalar and x.__class__ is bool and other.__class__ is bool:
            return x == other
    return conversion.lifted(usable(a)) is conversion.lifted(usable(b))


def both(first: Any, second: Part) -> Any:
    """Return `first and second()`."""
    return either(truth(first), second, lambda: first)


def one_of(first: Any, second: Part) -> Any:
    """Return `first or second()`."""
    return either(truth(first), lambda: first, second)


def compared(left: Any, test: Callable[[Any, Any], Any], operand: Part, *others: Any) -> Any:
    """Return a chain such as `a < b <= c`, given a test and a right operand for each link."""
    right = operand()
    found = test(left, right)
    return both(found, lambda: compared(right, *others)) if others else found


def raised(make: Part) -> Any:
    """Return the exception of a `raise` statement, marked as the program's own."""
    if not session().regions:
        return make()
    try:
        error = make()
    except TraceError:  # its message shows a traced value
        error = Exception()
    error = error() if isinstance(error, type) else error
    if isinstance(error, Exception):
        setattr(error, _DELIBERATE, at())
    return error


def asserted(holds: Truth, *messages: Part) -> None:
    """Run an `assert` statement."""

    def fail() -> None:
        raise raised(lambda: AssertionError(*[message() for message in messages]))

    either(holds, lambda: None, fail)


def run_either(holds: Scalar, yes: Part, no: Part, bound: list[Place], live: list[Place]) -> None:
    """Trace two branches into one `cond`, and give the live variables its results."""
    paths, region = attempted(bound, live, partial(_traced, yes, no))
    for path, is_avoided in zip(paths, (~holds._tensor, holds._tensor), strict=True):
        if path.error is not None:
            if paths[0].error is not None and paths[1].error is not None:
                raise path.error
            _check_when_run(path.error, is_avoided)
    taken = [path for path in paths if path.error is None]
    layout = _layout_of(taken, region.places)
    runs = [partial(path.replayed, layout) for path in taken]
    tensors = un.cond(holds._tensor, *runs) if len(runs) == 2 else runs[0]()
    merged = layout.values(tensors)
    for place, value in merged.items():
        guard_containers(value, [path.outcome.values[place] for path in taken], region.born)
    restore({**taken[0].outcome.values, **merged})


def _check_when_run(error: Exception, is_avoided: Tensor) -> None:
    """A branch that only raises becomes a check."""
    place = getattr(error, _DELIBERATE)
    if is_caught(type(error)):
        raise TraceError(
            "wrap_numpy: this raises on a traced condition, and compiled code cannot go to an "
            f"`except` block. Use `if` and `else` in place of `try`.{place}"
        )
    ensure(is_avoided, f"the program raised {error!r}.{place}")


class _Path:
    """A traced branch, and its outcome or the exception that it raises."""

    def __init__(self, part: Part, region: Region, before: dict[Place, Any]) -> None:
        self.error: Exception | None = None
        try:
            self._body: Traced = trace("cond", partial(self._run, part, region, before))
        except Exception as error:
            if not hasattr(error, _DELIBERATE):
                raise
            self.error = error
        end_path(region, before)

    def _run(self, part: Part, region: Region, before: dict[Place, Any], _: Any) -> list[Tensor]:
        part()
        self.outcome = Outcome(values_of(region.places), region.born)
        self.changed = [x for x in region.places if self.outcome.values[x] is not before[x]]
        for place in self.changed:
            self.outcome.note(place)
        return list(self.outcome.tensors.values())

    def replayed(self, layout: Layout) -> list[Tensor]:
        """Run the branch in the active trace, and return the tensors of a layout."""
        outcome, body = self.outcome, self._body
        outputs = replayed(body.graph, body.captured)
        write_back(body.updated, outputs[len(body.results) :])
        own = outcome.tensors
        outcome.tensors = dict(zip(own, outputs, strict=False))
        try:
            return layout.tensors(outcome)
        finally:
            outcome.tensors = own


def _traced(
    yes: Part, no: Part, region: Region, before: dict[Place, Any]
) -> tuple[list[_Path], Region]:
    return [_Path(part, region, before) for part in (yes, no)], region


def _layout_of(paths: Sequence[_Path], places: list[Place]) -> Layout:
    layout = Layout(is_exact=False)
    for place in places:
        values = [path.outcome.values[place] for path in paths]
        if not any(place in path.changed for path in paths):
            continue
        if len(values) > 1 and values[0] is values[1]:
            continue
        for path, value in zip(paths, values, strict=True):
            layout.widen(place, value)
            if place not in path.changed:
                path.outcome.note(place, is_from_outside=True)
        if len(values) == 1 or any(value is UNBOUND or value is None for value in values):
            layout.open_values(place)
    for path in paths:
        layout.add_aliases(path.outcome)
    return layout
