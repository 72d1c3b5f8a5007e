"""Leaving out the guards of "zero beats infinity", until a NaN shows that one was needed.

A guard takes four times the instructions of its product. It changes the result only where that is
NaN, but for the sign of a zero, which is not specified.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from ..loops.expressions import Apply, Expression, Load, Within
from ..loops.statements import Nest
from .assembly import Register, Type

UNGUARDED = {"multiply_no_nan": "multiply", "divide_keeping_zeros": "divide"}
# Each gives NaN if any operand is NaN.
PASS_NAN_ON = frozenset({"add", "subtract", "multiply", "divide", "negative", "square", "sqrt"})
MIN_GUARDS = 2  # for one, the test takes as long


class Shortcut(NamedTuple):
    """The guards that a nest can leave out, and the stores whose values then tell of a NaN."""

    guards: frozenset[Expression]
    witnesses: list[int]


def shortcut_for(nest: Nest, axis: int) -> Shortcut | None:
    """Return the shortcut through the innermost loop, which is over `axis`, if there is one."""
    if nest.ordered or any(store.index.computed for store in nest.stores):
        return None
    stored = {(x.buffer, x.index): x.value for x in nest.stores if x.combine is None}

    def sources(x: Expression) -> list[Expression]:
        value = stored.get((x.buffer, x.index)) if isinstance(x, Load) else None
        return [*x.operands] if value is None else [*x.operands, value]

    def reached(roots: list[Expression]) -> set[Expression]:
        found: set[Expression] = set()
        while roots:
            if (x := roots.pop()) not in found:
                found.add(x)
                roots += sources(x)
        return found

    # A NaN would not show behind a comparison, for one. So what that reads keeps its guards.
    exact = reached([y for x in nest.expressions for y in _hiding_nan(x)])
    candidates = [x for x in nest.expressions if isinstance(x, Apply) and x.op in UNGUARDED]
    guards = frozenset(x for x in candidates if x.dtype.kind == "f" and x.axes >> axis & 1) - exact
    if len(guards) < MIN_GUARDS:
        return None
    kept = [(i, x.value) for i, x in enumerate(nest.stores) if not x.is_local]
    return Shortcut(guards, [i for i, value in kept if not guards.isdisjoint(reached([value]))])


def _hiding_nan(x: Expression) -> Sequence[Expression]:
    """Return the operands in which a NaN may change the result to something else than NaN."""
    if isinstance(x, Apply) and x.op == "where":
        return x.operands[:1]
    passes_on = isinstance(x, Apply) and UNGUARDED.get(x.op, x.op) in PASS_NAN_ON
    return () if passes_on or isinstance(x, Within) else x.operands


def has_nan(values: Sequence[Register]) -> Register:
    """Tell whether any lane of some values is NaN. One comparison tests two values of a type."""
    by_type: defaultdict[Type, list[Register]] = defaultdict(list)
    for value in values:
        by_type[value.type].append(value)
    found = []
    for group in by_type.values():
        pairs = zip(group[::2], [*group[1::2], group[-1]], strict=False)
        found.append(reduce(or_, [a.compare("uno", b) for a, b in pairs]).any())
    return reduce(or_, found)
