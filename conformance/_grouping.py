"""A report's results, grouped as the terminal and the web page show them."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

from ._known_differences import DTYPE_NAMES
from ._report import Report, Result

Key = TypeVar("Key")


def grouped(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, Report]:
    """Return a report for each value of `key`, in the order in which they first come."""
    groups: dict[Key, Report] = {}
    for result in results:
        groups.setdefault(key(result), Report()).results.append(result)
    return groups


def rows(report: Report) -> dict[str, list[Report]]:
    """Return for each op its results on each backend, in the order of `columns`."""
    cells = grouped(report.results, lambda result: (result.subject, result.backend))
    backends = columns(report)
    return {op: [cells.get((op, name), Report()) for name in backends] for op, _ in cells}


def columns(report: Report) -> dict[str, Report]:
    """Return the results of each backend."""
    return grouped(report.results, lambda result: result.backend)


def by_reason(report: Report) -> dict[tuple[str, str], Report]:
    """Return the known differences by backend and reason: one reason may cover many ops."""
    return grouped(report.known_differences, lambda x: (x.backend, x.message.partition("\n")[0]))


def dtypes_in(results: Iterable[Result]) -> str:
    """Name the dtypes in which any of some results failed."""
    found = {name for result in results for name in result.dtypes}
    return ", ".join(name for name in DTYPE_NAMES if name in found)


def culprits(report: Report) -> str:
    """Name the ops at fault, worst first. One wrong kernel fails every op that is made of it."""
    counts = Counter(f"{failure.op} on {failure.backend}" for failure in report.failures)
    return ", ".join(f"{culprit} ({count} failed)" for culprit, count in counts.most_common())
