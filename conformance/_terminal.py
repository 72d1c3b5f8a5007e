"""A report as the command line prints it."""

from textwrap import indent

from rich.console import Console
from rich.table import Table
from rich.text import Text

from unified._cli.console import table
from unified._cli.streams import printable

from ._grouping import by_reason, columns, culprits, dtypes_in, grouped, rows
from ._report import Report, also_failing, by_cause

_STYLES = {"passed": "green", "failed": "bold red", "known": "yellow", "skipped": "dim"}


def show(console: Console, report: Report, *, seed: int, command: str) -> None:
    """Print the table, the failures and the known differences; and last, in view, the verdict."""

    def line(text: str = "", style: str = "") -> None:
        # Never wrapped, so that a script or a command can be copied and run.
        console.print(Text(printable(text), style), soft_wrap=True)

    console.print(_table(report))
    for number, (failure, *others) in enumerate(by_cause(report.failures), 1):
        line()
        line(f"Failure {number}: {failure.op} on {failure.backend}", _STYLES["failed"])
        line(f"  check: {failure.subject}, {failure.property}")
        if dtypes := dtypes_in([failure, *others]):
            line(f"  dtypes: {dtypes}")
        for further in also_failing(others):
            line(f"  {further}")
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
            subjects = ", ".join(dict.fromkeys(result.subject for result in part.results))
            line(f"  {name}: {subjects}")

    line()
    verdict = "passed" if report.passed else "failed"
    line(f"{verdict.upper()}. {report.summary()}", _STYLES[verdict])
    if report.failures:
        line(f"At fault: {culprits(report)}.")
    line(f"The seed was {seed}. To repeat this run:")
    line(f"  {command}")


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
