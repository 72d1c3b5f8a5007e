"""A report as the command line prints it."""

from collections import Counter
from collections.abc import Callable, Iterable
from textwrap import indent
from typing import TypeVar

from rich.console import Console
from rich.table import Table
from rich.text import Text

from unified._cli.console import table
from unified._cli.streams import printable

from ._report import Report, Result

Key = TypeVar("Key")

_STYLES = {"passed": "green", "failed": "bold red", "known": "yellow", "skipped": "dim"}


def show(console: Console, report: Report, *, seed: int, command: str) -> None:
    """Print the table, the failures and the known differences; and last, in view, the verdict."""

    def line(text: str = "", style: str = "") -> None:
        # Never wrapped, so that a script or a command can be copied and run.
        console.print(Text(printable(text), style), soft_wrap=True)

    console.print(_table(report))
    for number, failure in enumerate(report.failures, 1):
        line()
        line(f"Failure {number}: {failure.op} on {failure.backend}", _STYLES["failed"])
        line(f"  check: {failure.subject}, {failure.property}")
        line(indent(failure.message, "  "))
        if failure.example and "\n" in failure.example:
            line("  This script repeats it:\n")
            line(failure.example.rstrip())  # not indented, or Python would refuse it
        elif failure.example:
            line(f"  example: {failure.example}")

    for (backend, reason), known in by_reason(report).items():
        line()
        line(f"Known difference on {backend}: {reason}", _STYLES["known"])
        for name, part in grouped(known.results, lambda result: result.property).items():
            subjects = ", ".join(result.subject for result in part.results)
            line(f"  {name}: {subjects}")

    line()
    verdict = "passed" if report.passed else "failed"
    line(f"{verdict.upper()}. {report.summary()}", _STYLES[verdict])
    if report.failures:
        line(f"At fault: {culprits(report)}.")
    line(f"The seed was {seed}. To repeat this run:")
    line(f"  {command}")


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


def culprits(report: Report) -> str:
    """Name the ops at fault, worst first. One wrong kernel fails every op that is made of it."""
    counts = Counter(f"{failure.op} on {failure.backend}" for failure in report.failures)
    return ", ".join(f"{culprit} ({count} failed)" for culprit, count in counts.most_common())


def _table(report: Report) -> Table:
    totals = columns(report)
    grid = table("Op", *map(printable, totals))
    for op, cells in rows(report).items():
        grid.add_row(Text(printable(op)), *map(_cell, cells))
    grid.add_section()
    grid.add_row("Total", *[_cell(total, "\n") for total in totals.values()])
    return grid


def _cell(report: Report, separator: str = ", ") -> Text:
    counts = [Text(f"{n} {status}", _STYLES[status]) for status, n in report.counts.items() if n]
    return Text(separator).join(counts)
