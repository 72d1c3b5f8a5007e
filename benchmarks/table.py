"""Printing rows with their figures, for a terminal or as Markdown."""

from rich.console import Console
from rich.table import Table

from .rows import ratio

COLUMNS = "Path", "Workload", "Ours", "Peer", "Its figure", "Ratio"
PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "µ"))


def readable(figure, unit):
    figure = float(f"{figure:.3g}")  # first, or 999.7 ms would read "1e+03 ms"
    scale, prefix = next((pair for pair in PREFIXES if figure >= pair[0]), PREFIXES[-1])
    return f"{figure / scale:.3g} {prefix}{unit}"


def print_plain(results):
    table = Table(*COLUMNS)
    for row, figures in results.items():
        table.add_row(f"{row.backend}, {row.mode}", *_cells(row, figures))
    Console(width=130).print(table)


def print_markdown(results):
    print("|", " | ".join(COLUMNS), "|")
    print("|---" * len(COLUMNS) + "|")
    for row, figures in results.items():
        print(f"| `{row.backend}`, {row.mode} |", " | ".join(_cells(row, figures)), "|")


def _cells(row, figures):
    ours, theirs = (readable(figure, row.unit) for figure in figures)
    return row.workload, ours, row.peer, theirs, f"{ratio(figures):.2f}x"
