"""What a mutator is, and the reasons for which one provably changes nothing in an op."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import unified as un

from .backend import Delegating
from .ops import Op

SCALE = 1 + 1e-4
HALF_SCALES = {un.float16: 1 + 2**-6, un.bfloat16: 1 + 2**-3}  # 16 epsilons; they round SCALE to 1
LARGE = 4096
SPECTRA = ("eig", "eigh", "eigvalsh", "svd", "svdvals")

# Returns why a mutator changes nothing in an op, or None if it may change something.
Reason = Callable[[Op], str | None]


@dataclass(frozen=True)
class Mutator:
    kind: str
    name: str
    mutate: Callable[..., Any]
    reasons: Sequence[Reason] = ()
    backend: type[Delegating] = Delegating  # the kind that it is planted in

    def why_harmless(self, op: Op) -> str | None:
        return next(filter(None, (reason(op) for reason in self.reasons)), None)


def when(condition: Callable[[Op], bool], why: str) -> Reason:
    return lambda op: why if condition(op) else None


def among(names: str, why: str) -> Reason:
    """An op that joins the library is not among the names, so it gets the fault."""
    return when(lambda op: op.name in names.split(), why)


def outside(names: str, why: str) -> Reason:
    """For a fault in a feature that only a few ops have."""
    return when(lambda op: op.name not in names.split(), why)


def has_repeated_values(op: Op, x: np.ndarray) -> bool:
    """Tell whether a matrix has an eigenvalue twice, or for an SVD a singular value."""
    find = {"eig": np.linalg.eigvals, "eigh": np.linalg.eigvalsh, "eigvalsh": np.linalg.eigvalsh}
    values = find.get(op.name, np.linalg.svdvals)(x[np.isfinite(x).all((-2, -1))])
    return bool((np.diff(np.sort(values)) == 0).any())


def never_takes(dtype) -> Reason:
    return when(lambda op: dtype not in op.takes, f"it takes no {dtype}")


def never_gives(dtype) -> Reason:
    return when(lambda op: dtype not in op.gives, f"it gives no {dtype}")


NO_FLOAT_INPUT = when(lambda op: not op.takes_kind("f"), "it takes no real float")
NO_FLOAT_RESULT = when(lambda op: not op.gives_kind("f"), "it gives no real float")
NO_COMPLEX_INPUT = when(lambda op: not op.takes_kind("c"), "it takes no complex number")
NO_COMPLEX_RESULT = when(lambda op: not op.gives_kind("c"), "it gives no complex number")
NO_INEXACT_INPUT = when(lambda op: not op.takes_kind("fc"), "it takes no float")
NO_INEXACT_RESULT = when(lambda op: not op.gives_kind("fc"), "it gives no float")
NO_INTEGER_INPUT = when(lambda op: not op.takes_kind("i"), "it takes no integer")
NO_INTEGER_RESULT = when(lambda op: not op.gives_kind("i"), "it gives no integer")
NO_BOOL_RESULT = when(lambda op: not op.gives_kind("b"), "it gives no bool")
ONE_OPERAND = when(lambda op: len(op.operands) < 2, "it has no second operand")
ROUNDING_IS_UNSEEN = among("isnan signbit", "rounding changes no sign, and no NaN")
NO_INDICES = when(lambda op: op.first_index is None, "it takes no index tensors")
