"""The properties of an op under `vmap` and `jvp`.

Every backend shares their rules. So the first example runs on the backend that is tested, and the
others on `numpy`, which compiles nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from ._compare import reference_backend
from ._dtypes import is_inexact
from ._gradient_properties import cotangent
from ._problem import Problem, noise_like
from ._records import Example
from ._samples import Lanes
from ._stencil import derivative, in_64_bits
from ._trial import WRONG_ERROR, Trial, Violation, require_close


def vmap(trial: Trial, examples: Sequence[Example]) -> None:
    """Each lane is the reference's result, whether all arrays are mapped or only one."""
    for backend, example in _placed(trial, examples):
        for mapped in _choices(example, everything=backend is reference_backend()):
            lanes = _lanes(example, mapped)
            with un.backend(backend):
                if not trial.record.can_trace:
                    _require_refusal(trial, example, mapped)
                    continue
                if len(mapped) < len(example.arrays) and not _is_valid(trial, lanes[1]):
                    continue  # the arrays of two valid calls need not go together
                found = _mapped(trial, example, mapped, _stacked(lanes, mapped)).numpy()
            for lane, actual in zip(lanes, found, strict=True):
                expected = trial.expected(lane)
                what = f"a lane, with the arrays {mapped} mapped"
                trial.require_result(what, lane, actual, expected, trial.tolerance(lane, expected))


def vmap_gradient(trial: Trial, examples: Sequence[Example]) -> None:
    """The gradient through `vmap`, and `vmap` of the gradient, are those of each lane alone."""
    backend = reference_backend()
    for example in examples:
        floats, w = trial.problem(example).floats, cotangent(trial, example)
        for mapped in _choices(example, everything=True):
            lanes = _lanes(example, mapped)
            alone = [trial.problem(x).gradient({"result": w}).run(backend).values() for x in lanes]
            problem, inputs = trial.problem(example), _stacked(lanes, mapped)
            whole = Problem(
                lambda *xs, example=example, mapped=mapped: {
                    "result": _mapped(trial, example, mapped, xs)
                },
                tuple(inputs),
                problem.names,
            )
            outside = whole.gradient({"result": np.stack([w, w])}).run(backend)
            with un.backend(backend):
                each = problem.gradient({"result": w}).fn
                inside = _vmapped(each, mapped, list(map(un.asarray, inputs)))
            for index, name, *pair in zip(floats, outside, *alone, strict=True):
                expected = np.stack(pair)
                tolerance = tolerances.for_differences(expected, 1, expected.dtype)
                require_close(f"vmap of the {name}", inside[name].numpy(), expected, tolerance)
                if index not in mapped:
                    expected, tolerance = expected.sum(0), 2 * np.max(tolerance, initial=0)
                require_close(f"through vmap, the {name}", outside[name], expected, tolerance)


def jvp(trial: Trial, examples: Sequence[Example]) -> None:
    """The derivative in forward mode is that of finite differences, along a random direction."""
    rng = np.random.default_rng(5)
    for backend, example in _placed(trial, examples):
        problem = trial.problem(example)
        floats = {index: problem.arrays[index] for index in problem.floats}
        along = {index: noise_like(rng, x).astype(x.dtype) for index, x in floats.items()}
        actual = tangent(problem, along, backend)
        expected = derivative(partial(trial.expected, example), in_64_bits(example), along)
        dtypes = [x.dtype for x in (*floats.values(), actual) if is_inexact(x)]
        tolerance = tolerances.for_differences(expected, 1, max(dtypes, key=tolerances.epsilon))
        require_close("the tangent", actual, expected.astype(actual.dtype), tolerance)


def tangent(problem: Problem, along: dict[int, Array], backend: un.Context) -> Array:
    """Return what `jvp` gives for the result, as each float input moves in a direction."""

    def of_floats(*sources: un.Tensor) -> un.Tensor:
        given = dict(zip(along, sources, strict=True))
        inputs = [given.get(index, x) for index, x in enumerate(problem.tensors())]
        result: un.Tensor = problem.fn(*inputs)["result"]
        return result

    with un.backend(backend):
        primals = [problem.arrays[index] for index in along]
        found: Array = un.jvp(of_floats, primals, list(along.values()))[1].numpy()
    return found


def _placed(trial: Trial, examples: Sequence[Example]) -> Iterator[tuple[un.Context, Example]]:
    for index, example in enumerate(examples):
        yield reference_backend() if index else trial.backend, example


def _choices(example: Example, *, everything: bool) -> list[list[int]]:
    """Return the positions of the arrays to map: all of them, and then each one alone."""
    positions = list(range(len(example.arrays)))
    alone = [[index] for index in positions] if everything and len(positions) > 1 else []
    return [positions, *alone]


def _lanes(example: Example, mapped: Sequence[int]) -> list[Example]:
    assert isinstance(example, Lanes)
    pairs = enumerate(zip(example.arrays, example.second, strict=True))
    return [example, example.with_arrays(pair[index in mapped] for index, pair in pairs)]


def _stacked(lanes: Sequence[Example], mapped: Sequence[int]) -> list[Array]:
    columns = enumerate(zip(*[lane.arrays for lane in lanes], strict=True))
    return [np.stack(column) if index in mapped else column[0] for index, column in columns]


def _vmapped(fn: Callable[..., Any], mapped: Sequence[int], inputs: Sequence[Any]) -> Any:
    """One more mapped argument gives the size, also to an op that takes no array."""
    axes = [0 if index in mapped else None for index in range(len(inputs))]
    tensors = map(un.asarray, inputs)
    return un.vmap(lambda _, *xs: fn(*xs), (0, *axes))(np.zeros(2, np.float32), *tensors)


def _mapped(trial: Trial, example: Example, mapped: Sequence[int], inputs: Sequence[Any]) -> Any:
    return _vmapped(trial.problem(example).fn, mapped, inputs)["result"]


def _is_valid(trial: Trial, example: Example) -> bool:
    with suppress(un.DomainError):
        return bool(trial.problem(example).run(reference_backend()))
    return False


def _require_refusal(trial: Trial, example: Example, mapped: Sequence[int]) -> None:
    if len(mapped) == len(example.arrays):
        with suppress(un.TraceError):
            _mapped(trial, example, mapped, _stacked(_lanes(example, mapped), mapped))
            raise Violation(
                "its shape depends on values, so vmap should raise TraceError", cause=WRONG_ERROR
            )
