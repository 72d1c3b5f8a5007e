"""The properties of a function of `unified.scipy`.

SciPy's own calls are dear, so a derivative is measured along random directions, not by element.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from . import _transform_properties as transforms
from ._dtypes import inner, is_inexact
from ._gradient_properties import cotangent, slope_of_gradient
from ._properties import Property
from ._records import Example
from ._samples import Lanes
from ._scipy_trial import SciPyTrial
from ._stencil import STEP, in_64_bits, second_derivative
from ._trial import WRONG_TYPE, Violation, require_close


def value(trial: SciPyTrial, examples: Sequence[Example]) -> None:
    """The value, shape and dtype are SciPy's."""
    for example in examples:
        actual = trial.problem(example).run(trial.backend)["result"]
        _require_value("the result", trial, example, actual)


def compiled(trial: SciPyTrial, examples: Sequence[Example]) -> None:
    """So they are in a compiled function, whose gradient is that of finite differences."""
    for example in examples:
        problem = trial.problem(example)
        if is_smooth := example in trial.smooth:
            problem = problem.gradient({"result": cotangent(trial, example)}, with_values=True)
        with un.backend(trial.backend):  # not `run`, whose calls on zeros a solver may never end
            outputs = un.function(problem.fn)(*problem.tensors())
        found = {name: x.numpy() for name, x in outputs.items()}
        _require_value("compiled, the result", trial, example, found.pop("result"))
        if is_smooth:
            _require_gradients("compiled", trial, example, found)


def gradient(trial: SciPyTrial, examples: Sequence[Example]) -> None:
    """The gradient for each input is that of finite differences of SciPy's result."""
    for example in examples:
        problem = trial.problem(example).gradient({"result": cotangent(trial, example)})
        _require_gradients("eager", trial, example, problem.run(trial.backend))


def second_gradient(trial: SciPyTrial, examples: Sequence[Example]) -> None:
    """The gradient can be differentiated in turn: in the inputs, and in the cotangent."""
    for example in examples:
        w, reference = cotangent(trial, example), partial(trial.expected, example)
        if w.size > 1:
            w.flat[0] = 0  # a rule that tests for a zero cotangent loses its derivative there
        first, second = trial.directions(example), trial.directions(example, seed=1)
        problem = slope_of_gradient(trial.problem(example), w, first).gradient({})
        *for_inputs, for_cotangent = problem.run(trial.backend).values()
        bend = second_derivative(reference, in_64_bits(example), first, second)
        actual = sum(map(inner, for_inputs, second.values()))
        what = "the second derivative along two random directions"
        _require_weighted(what, trial, example, actual, w, bend, order=2)
        _require_tangent("the second gradient for the cotangent", trial, example, for_cotangent)


def jvp(trial: SciPyTrial, examples: Sequence[Example]) -> None:
    """The tangent is that of finite differences, along a random direction."""
    for example in examples:
        along = trial.directions(example)
        actual = transforms.tangent(trial.problem(example), along, trial.backend)
        _require_tangent("the tangent", trial, example, actual)


def _require_value(what: str, trial: SciPyTrial, example: Example, actual: Array) -> None:
    expected = trial.expected(example)
    require_close(what, actual, expected, trial.tolerance(example, expected))


def _require_gradients(
    mode: str, trial: SciPyTrial, example: Example, found: dict[str, Array]
) -> None:
    w, slopes = cotangent(trial, example), trial.slopes(example)
    for (name, g), (index, v) in zip(found.items(), trial.directions(example).items(), strict=True):
        if (g.shape, g.dtype) != (v.shape, v.dtype):
            raise Violation(f"{mode}, the {name} is not like that input", cause=WRONG_TYPE)
        what = f"{mode}, the {name} along a random direction"
        _require_weighted(what, trial, example, inner(g, v), w, slopes[index], order=1)


def _require_weighted(
    what: str,
    trial: SciPyTrial,
    example: Example,
    actual: float,
    w: Array,
    change: Array,
    order: int,
) -> None:
    tolerance = _tolerance(trial, example, np.abs(w * change).sum(), order)
    require_close(what, np.asarray(actual), np.asarray(inner(w, change)), tolerance)


def _require_tangent(what: str, trial: SciPyTrial, example: Example, actual: Array) -> None:
    expected = np.asarray(sum(trial.slopes(example).values()), trial.expected(example).dtype)
    require_close(what, actual, expected, _tolerance(trial, example, expected, order=1))


def _tolerance(trial: SciPyTrial, example: Example, expected: Array, order: int) -> Array:
    dtype = max((x.dtype for x in example.arrays), key=tolerances.epsilon)
    noise = trial.given.tolerance / STEP**order
    return tolerances.for_noisy_differences(noise, expected, order, dtype)


def _lanes(trial: SciPyTrial) -> Iterable[Example]:
    """Return one example, whose second lane is no further away than finite differences go."""
    for example in (trial.smooth or trial.planned)[:1]:
        lanes = Lanes(*example.arrays)
        lanes.second = [np.asarray(x + STEP) if is_inexact(x) else x for x in example.arrays]
        yield lanes


def _property(
    check: Callable[..., None], planned: Callable[[SciPyTrial], Iterable[Example]], **options: Any
) -> Property:
    return Property(check, lambda trial: list(planned(cast(SciPyTrial, trial))), **options)


SCIPY_PROPERTIES = [
    _property(value, lambda trial: trial.planned),
    _property(gradient, lambda trial: trial.smooth, random="smooth", order=1),
    _property(second_gradient, lambda trial: trial.smooth, order=2),
    _property(transforms.vmap, _lanes),
    _property(jvp, lambda trial: trial.smooth, order=1, is_forward=True),
    _property(compiled, lambda trial: trial.planned),
]
