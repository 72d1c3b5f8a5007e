"""The failures that a backend declares, by op, property and dtype."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import unified as un
from unified._support.suggest import did_you_mean

from ._dtypes import ALL

_ANY = "*"
DTYPE_NAMES = [dtype.name for dtype in ALL]


class _Entry(NamedTuple):
    op: str
    property: str
    dtypes: frozenset[str]  # empty for any
    reason: str


class KnownDifferences:
    """Reasons by "op", "op:property" or "op:property:dtype,dtype". A "*" stands for any."""

    def __init__(self, reasons: Mapping[str, str], properties: Sequence[str]) -> None:
        entries = [_parsed(key, reason, properties) for key, reason in reasons.items()]
        self._entries = sorted(
            entries, key=lambda x: (x.op == _ANY, x.property == _ANY, not x.dtypes)
        )

    def reason(self, op: str, property: str, dtypes: Collection[str] = ()) -> str | None:
        """Return the reason of the narrowest key that covers a call in these dtypes, if any."""
        for entry in self._entries:
            is_named = entry.op in (op, _ANY) and entry.property in (property, _ANY)
            if is_named and (not entry.dtypes or not entry.dtypes.isdisjoint(dtypes)):
                return entry.reason
        return None


def dtypes_of_call(operands: Iterable[Any], settings: Iterable[Any], result: Any) -> frozenset[str]:
    """Name the dtypes that a call counts under: those of its data, and any that it asks for.

    An op that takes indices or a condition gives the dtype of its data, which tells them apart.
    """
    given = {x.dtype.name for x in operands}
    if result is not None and (not given or result.dtype.name in given):
        given = {result.dtype.name}
    return frozenset(given | {x.name for x in settings if isinstance(x, np.dtype)})


def _parsed(key: str, reason: str, properties: Sequence[str]) -> _Entry:
    op, *rest = [part.strip() for part in key.split(":", 2)]
    name, listed = (*rest, _ANY, _ANY)[:2]
    if name != _ANY and name not in properties:
        hint = did_you_mean(name, properties)
        if name.partition(",")[0] in DTYPE_NAMES:
            hint = f" For every property in a dtype, write '{op}:*:{name}'."
        raise un.NotFoundError(f"the known difference {key!r} names no property.{hint}")
    dtypes = [] if listed == _ANY else [part.strip() for part in listed.split(",")]
    for dtype in dtypes:
        if dtype not in DTYPE_NAMES:
            raise un.NotFoundError(
                f"the known difference {key!r} has {dtype!r} where a dtype belongs."
                f"{did_you_mean(dtype, DTYPE_NAMES)} The dtypes are {', '.join(DTYPE_NAMES)}."
            )
    return _Entry(op, name, frozenset(dtypes), reason)
