"""The properties of an op's derivatives.

The rules are shared, so a wrong one agrees with itself on every backend. These compare with finite
differences of the reference, and with formulas, always for random cotangents.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from ._compare import reference_backend
from ._dtypes import inner, is_inexact, widest
from ._problem import Outputs, Problem, noise_like
from ._records import Example
from ._stencil import derivative, in_64_bits, per_element, pulled_back
from ._trial import Trial, require_close

_COMPILED = 2  # examples whose gradient is also compiled; its ops have their own checks


def gradient(trial: Trial, examples: Sequence[Example], compiles: bool = True) -> None:
    """The gradient is that of finite differences: eager, compiled, and through a compiled call."""
    weights = [cotangent(trial, example) for example in examples]
    problems = [
        trial.problem(x).gradient({"result": w}) for x, w in zip(examples, weights, strict=True)
    ]
    count = _COMPILED * (compiles and trial.record.can_trace)
    compiled = trial.run_compiled(examples[:count], problems[:count])
    for index, (example, w, problem) in enumerate(zip(examples, weights, problems, strict=True)):
        runs = {"eager": _run_leaving_inputs(trial, problem)}
        if index < count:
            runs["compiled"] = compiled[index]
        if index == 0 and count:
            plain = trial.problem(example)
            call = replace(plain, fn=un.function(plain.fn))
            runs["through a compiled call"] = call.gradient({"result": w}).run(trial.backend)
        expected = pulled_back(partial(trial.expected, example), in_64_bits(example), w)
        for mode, found in runs.items():
            _require_derivatives(mode, problem, found, expected)


def low_precision_gradient(trial: Trial, examples: Sequence[Example]) -> None:
    """A float32 input has a float32 gradient, as accurate as that allows."""
    for example in examples:
        narrow = example.with_arrays(
            x.astype(np.float32) if x.dtype.kind == "f" else x for x in example.arrays
        )
        w = cotangent(trial, narrow)
        found = trial.problem(narrow).gradient({"result": w}).run(trial.backend)
        expected = pulled_back(partial(trial.expected, narrow), in_64_bits(narrow), w)
        _require_derivatives("in float32", trial.problem(narrow), found, expected)


def second_gradient(trial: Trial, examples: Sequence[Example]) -> None:
    """The gradient can be differentiated in turn: in the inputs, and in the cotangent."""
    rng = np.random.default_rng(2)
    for example in examples:
        plain, w = trial.problem(example), cotangent(trial, example)
        w.flat[:1] = 0  # a rule that tests for a zero cotangent loses its derivative there
        along = {index: noise_like(rng, plain.arrays[index]) for index in plain.floats}
        problem = slope_of_gradient(plain, w, along).gradient({})
        reference, arrays = partial(trial.expected, example), in_64_bits(example)
        expected = [*pulled_back(reference, arrays, w, along), derivative(reference, arrays, along)]
        _require_derivatives("second order", problem, problem.run(trial.backend), expected, order=2)


def slope_of_gradient(plain: Problem, w: Array, along: dict[int, Array]) -> Problem:
    """Return the gradient along a direction, as a function of the inputs and the cotangent."""

    def slope(*tensors: un.Tensor) -> Outputs:
        found = plain.gradient({"result": tensors[-1]}).fn(*tensors[:-1]).values()
        pairs = zip(found, along.values(), strict=True)
        return {"slope": sum(un.real(un.sum(g * v.conj().astype(g.dtype))) for g, v in pairs)}

    return Problem(slope, (*plain.arrays, w), (*plain.names, "the cotangent"))


def complex_gradient(trial: Trial, examples: Sequence[Example]) -> None:
    """For a complex input, each part of the gradient is the derivative in that part, to order 2."""
    gradient(trial, examples, compiles=False)  # its ops are compiled in their own trials
    second_gradient(trial, examples[:1])


def gradient_edges(trial: Trial, examples: Sequence[Example]) -> None:
    """At ties, kinks and special values, and in the tails, the gradient follows its formula."""
    weights = [abs(cotangent(trial, example)) for example in examples]
    problems = [
        trial.problem(x).gradient({"result": w}) for x, w in zip(examples, weights, strict=True)
    ]
    all_compiled = trial.run_compiled(examples, problems)
    for example, w, problem, compiled in zip(
        examples, weights, problems, all_compiled, strict=True
    ):
        formulas = _formulas(trial, example, w)
        for mode, found in (("eager", problem.run(trial.backend)), ("compiled", compiled)):
            for index, (name, actual) in zip(problem.floats, found.items(), strict=True):
                if formulas[index] is not None:
                    formula = np.ma.asarray(formulas[index])
                    expected = np.where(np.ma.getmaskarray(formula), actual, formula.data)
                    with tolerances.silence():
                        expected = expected.astype(problem.arrays[index].dtype)
                    tolerance = tolerances.for_formula(expected)
                    if expected.dtype == np.float32:
                        tolerance = tolerance + _cancellation(trial, example, w, index)
                    require_close(f"{mode}, the {name}", actual, expected, tolerance)


def _formulas(trial: Trial, example: Example, w: Array) -> Sequence[Any]:
    """Return the record's gradients, in 64 bits: in float32 a formula may overflow."""
    assert trial.record.gradient is not None
    wide = example.with_arrays(in_64_bits(example))
    with tolerances.silence():
        return trial.record.gradient(widest(w), *wide.args, **wide.kwargs)


def _cancellation(trial: Trial, example: Example, w: Array, index: int) -> Array:
    """Return how far a float32 gradient moves if its inputs are rounded otherwise.

    Near a zero of the slope that is far more than its own rounding. The tolerance for float64 has
    room for this already.
    """
    rng, step = np.random.default_rng(6), tolerances.NOISE_EPSILONS * tolerances.epsilon(un.float32)

    def moved(x: Array) -> Array:
        return np.asarray(widest(x) * (1 + step * noise_like(rng, x))) if is_inexact(x) else x

    def formula(call: Example, weights: Array) -> Array:
        return np.asarray(np.ma.getdata(_formulas(trial, call, weights)[index]), np.float64)

    with tolerances.silence():
        others = [
            formula(example.with_arrays(map(moved, example.arrays)), moved(w)) for _ in range(3)
        ]
        change = np.nan_to_num(np.abs(others - formula(example, w))).max(axis=0)
    return np.asarray(np.minimum(change, step * tolerances.largest(w)))  # a jump is no rounding


def zero_cotangent(trial: Trial, examples: Sequence[Example]) -> None:
    """A cotangent of zero gives zero, even where the slope is infinite or NaN."""
    for example in examples:
        zeros = np.zeros_like(trial.expected(example))
        for name, found in (
            trial.problem(example).gradient({"result": zeros}).run(trial.backend).items()
        ):
            require_close(f"with a cotangent of 0, the {name}", found, np.zeros_like(found), 0)


def nan_cotangent(trial: Trial, examples: Sequence[Example]) -> None:
    """A NaN in the cotangent reaches every input that the result depends on."""
    for example in examples:
        w = cotangent(trial, example) * np.nan
        found = trial.problem(example).gradient({"result": w}).run(trial.backend)
        reference = partial(trial.expected, example)
        effects = per_element(reference, in_64_bits(example), lambda change: abs(change).sum())
        for (name, actual), effect in zip(found.items(), effects, strict=True):
            elsewhere = 0 if trial.record.zero_beats_nan else actual
            expected = np.where(abs(effect) > 1e-6, np.nan, elsewhere).astype(actual.dtype)
            tolerance = tolerances.in_epsilons(0, expected)
            require_close(f"with a cotangent of NaN, the {name}", actual, expected, tolerance)


def infinite_cotangent(trial: Trial, examples: Sequence[Example]) -> None:
    """A slope of zero gives zero, even for an infinite cotangent."""
    for example in examples:
        problem, w = trial.problem(example), cotangent(trial, example)
        slopes = problem.gradient({"result": w}).run(trial.backend)
        for name, found in (
            problem.gradient({"result": np.full_like(w, np.inf)}).run(trial.backend).items()
        ):
            expected = np.where((slopes[name] == 0) & np.isnan(found), 0, found)
            require_close(f"with an infinite cotangent, the {name}", found, expected, 0)


def linear_gradient(trial: Trial, examples: Sequence[Example]) -> None:
    """For an op that is linear in each input, the gradient holds at special values and any size."""
    rng = np.random.default_rng(3)
    for example in examples:
        problem, w = trial.problem(example), cotangent(trial, example)
        tame = problem.at(
            {i: np.clip(np.nan_to_num(problem.arrays[i]), -3, 3) for i in problem.floats}
        )
        # A product's gradient depends on the other operand, so that must be finite.
        at = problem if trial.record.zero_beats_nan and not trial.record.is_product else tame
        found = at.gradient({"result": w}).run(trial.backend)
        arrays = in_64_bits(example.with_arrays(tame.arrays))
        for index, (name, actual) in zip(problem.floats, found.items(), strict=True):
            v = noise_like(rng, actual)
            shifted = [np.asarray(x + v) if i == index else x for i, x in enumerate(arrays)]
            change = trial.expected(example, shifted) - trial.expected(example, arrays)
            tolerance = tolerances.for_differences(np.abs(w * change).sum(), 1, actual.dtype)
            along = np.asarray(inner(actual, v)), np.asarray(inner(w, change))
            require_close(f"the {name}, along a random direction", *along, tolerance)


def rule_against_parts(trial: Trial, examples: Sequence[Example]) -> None:
    """A composition's own rule gives what differentiating the ops that it is made of gives."""
    without = un.gradient_registry.copy()
    without._set(trial.record.name, None)
    for example in examples:
        problem, w = trial.problem(example), cotangent(trial, example)
        # The parts may be far less accurate than the rule, so they need float64 from somewhere.
        backend = trial.backend if un.float64 in trial.backend.dtypes else reference_backend()
        with un.backend(backend), un.GradientTape(registry=without) as tape:
            tensors = problem.in_float64().tensors()
            sources = [tensors[index] for index in problem.floats]
            tape.watch(sources)
            parts = [g.numpy() for g in tape.gradient(problem.fn(*tensors)["result"], sources, w)]
        found = problem.gradient({"result": w}).run(trial.backend)
        _require_derivatives("the rule against the parts", problem, found, parts)


def cotangent(trial: Trial, example: Example) -> Array:
    """Return random weights for the result of an example; the same ones each time."""
    result = trial.expected(example)
    noise = noise_like(np.random.default_rng(1), result)
    return np.array(noise, result.dtype if is_inexact(result) else np.float64)


def _require_derivatives(
    what: str, problem: Problem, found: dict[str, Array], expected: Sequence[Array], order: int = 1
) -> None:
    dtypes = [problem.arrays[index].dtype for index in problem.floats]
    for (name, actual), wanted, dtype in zip(found.items(), expected, dtypes, strict=True):
        tolerance = tolerances.for_differences(wanted, order, max(dtypes, key=tolerances.epsilon))
        require_close(f"{what}, the {name}", actual, np.asarray(wanted, dtype), tolerance)


def _run_leaving_inputs(trial: Trial, problem: Problem) -> dict[str, Array]:
    with un.backend(trial.backend):
        tensors = problem.tensors()
        found = {name: tensor.numpy() for name, tensor in problem.fn(*tensors).items()}
        for name, tensor, array in zip(problem.names, tensors, problem.arrays, strict=True):
            require_close(f"the backward pass changed {name}", tensor.numpy(), array, 0)
    return found
