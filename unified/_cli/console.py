"""Rich, set up to print names and messages that others wrote."""

from rich import box
from rich.console import Console
from rich.table import Column, Table


class LiteralConsole(Console):
    """A console that finds no markup, emoji codes or things to highlight in a string."""

    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which means that a check failed


def table(*headers: str) -> Table:
    """Return an empty table that folds a long cell, where rich would cut it short."""
    columns = [Column(header, overflow="fold") for header in headers]
    # Rich replaces a box that it cannot encode with a full grid, which takes more room.
    rule = box.Box("    \n    \n -- \n    \n    \n -- \n    \n    \n", ascii=True)
    return Table(*columns, box=rule, show_edge=False, pad_edge=False, collapse_padding=True)
