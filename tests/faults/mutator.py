"""What a mutator is, and the reasons for which one provably changes nothing in an op."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .ops import Op

SCALE = 1 + 1e-4
LARGE = 4096

# Returns why a mutator changes nothing in an op, or None if it may change something.
Reason = Callable[[Op], str | None]


@dataclass(frozen=True)
class Mutator:
    kind: str
    name: str
    mutate: Callable[..., Any]
    reasons: Sequence[Reason] = ()

    def why_harmless(self, op: Op) -> str | None:
        return next(filter(None, (reason(op) for reason in self.reasons)), None)


def when(condition: Callable[[Op], bool], why: str) -> Reason:
    return lambda op: why if condition(op) else None


def among(names: str, why: str) -> Reason:
    """An op that joins the library is not among the names, so it gets the fault."""
    return when(lambda op: op.name in names.split(), why)


NO_FLOAT_INPUT = when(lambda op: "f" not in op.takes, "it takes no float")
NO_FLOAT_RESULT = when(lambda op: "f" not in op.gives, "it gives no float")
NO_INTEGER_INPUT = when(lambda op: "i" not in op.takes, "it takes no integer")
NO_INTEGER_RESULT = when(lambda op: "i" not in op.gives, "it gives no integer")
NO_BOOL_RESULT = when(lambda op: "b" not in op.gives, "it gives no bool")
ONE_OPERAND = when(lambda op: len(op.operands) < 2, "it has no second operand")
NO_INDICES = when(lambda op: op.first_index is None, "it takes no index tensors")
