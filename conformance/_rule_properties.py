"""The properties of an op's own gradient rule, on inputs that no other property gives it.

Every backend shares the rule, and the ops that it is made of are checked one by one. So these run
on `numpy` whichever backend is tested, and compile nothing.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from ._compare import reference_backend
from ._dtypes import inner, widest
from ._gradient_properties import cotangent, infinite_cotangent, zero_cotangent
from ._problem import noise_like
from ._records import Example
from ._stencil import derivative, in_64_bits
from ._trial import Trial, require_close


def narrow_gradient(trial: Trial, examples: Sequence[Example]) -> None:
    """In each narrower dtype, the gradient is that of 64 bits, but for rounding."""
    for example in examples:
        w = cotangent(trial, example)
        wide = _gradients(trial, example.with_arrays(in_64_bits(example)), widest(w))
        for name, found in _gradients(trial, example, w).items():
            expected = wide[name].astype(found.dtype)
            tolerance = tolerances.for_narrow_gradient(expected, list(wide.values()))
            require_close(f"in {found.dtype}, the {name}", found, expected, tolerance)


def complex_zeros(trial: Trial, examples: Sequence[Example]) -> None:
    """Zero beats infinity and NaN in a complex gradient too, as a cotangent and as a slope."""
    on_reference = trial.on(reference_backend())
    zero_cotangent(on_reference, examples)
    infinite_cotangent(on_reference, examples)


def directional_gradient(trial: Trial, examples: Sequence[Example]) -> None:
    """At zeros and at any size, the gradient gives the derivative along a random direction."""
    rng = np.random.default_rng(4)
    for example in examples:
        w, reference = cotangent(trial, example), partial(trial.expected, example)
        found = _gradients(trial, example, w).items()
        for index, (name, actual) in zip(trial.problem(example).floats, found, strict=True):
            v = noise_like(rng, actual)
            change = derivative(reference, example.arrays, {index: v})
            tolerance = tolerances.for_differences(np.abs(w * change).sum(), 1, actual.dtype)
            along = np.asarray(inner(actual, v)), np.asarray(inner(w, change))
            require_close(f"the {name}, along a random direction", *along, tolerance)


def unbounded_gradient(trial: Trial, examples: Sequence[Example]) -> None:
    """Where an infinity spoils the result, a gradient is not finite, or is as it was without it."""
    for example in examples:
        w, arrays = cotangent(trial, example), example.arrays
        before = _gradients(trial, example, w)
        for index, name in zip(trial.problem(example).floats, before, strict=True):
            changed = [x.copy() for x in arrays]
            changed[index].flat[:1] = np.inf
            if np.isfinite(trial.expected(example, changed)).all():
                continue
            found = _gradients(trial, example.with_arrays(changed), w)[name]
            expected = np.where(np.isfinite(found), before[name], found)
            tolerance = tolerances.for_differences(before[name], 1, found.dtype)
            require_close(f"at an infinity, the {name}", found, expected, tolerance)


def _gradients(trial: Trial, example: Example, w: Array) -> dict[str, Array]:
    return trial.problem(example).gradient({"result": w}).run(reference_backend())
