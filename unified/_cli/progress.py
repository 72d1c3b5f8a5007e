"""Showing on stderr how far a run has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from unified._cli.console import LiteralConsole
from unified._cli.streams import printable

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(backend: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Give a function to call before each op, with the number of ops done and the op's name."""
    console = LiteralConsole(stderr=True)
    show = _bar if console.is_interactive else _lines
    yield from show(console, printable(backend), total)


def _bar(console: LiteralConsole, backend: str, total: int) -> Iterator[Callable[[int, str], None]]:
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[op]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,  # a forked child would inherit the redirection, but not the bar
    ) as bar:
        task = bar.add_task(backend, total=total, op="")
        yield lambda done, op: bar.update(task, completed=done, op=op)


def _lines(
    console: LiteralConsole, backend: str, total: int
) -> Iterator[Callable[[int, str], None]]:
    """A log cannot be redrawn, so it gets a line now and then."""
    due = monotonic()

    def show(done: int, op: str) -> None:
        nonlocal due
        if monotonic() >= due:
            console.print(f"Checking {backend}: op {done + 1} of {total}, {op}", soft_wrap=True)
            due = monotonic() + _SECONDS_BETWEEN_LINES

    yield show
