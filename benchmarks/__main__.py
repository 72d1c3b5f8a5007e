"""Print the figure of each workload beside its peer's: python -m benchmarks [WORD ...]."""

import argparse
import sys

from rich.console import Console
from rich.table import Table

import unified as un

PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "µ"))


def readable(figure, unit):
    scale, prefix = next((pair for pair in PREFIXES if figure >= pair[0]), PREFIXES[-1])
    return f"{figure / scale:.3g} {prefix}{unit}"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows that hold all of these words")
    parser.add_argument("--chart", metavar="FILE", help="draw the gradients' rows, as .svg or .png")
    options = parser.parse_args()
    words, ratios = options.words, {}
    try:
        import jax

        from . import chart, files, gradients, graphs
    except ModuleNotFoundError as error:
        sys.exit(f'{error}. Install the peers with: pip install -e ".[bench]"')

    rows = [*gradients.ROWS, *graphs.ROWS, *files.ROWS]
    rows = [row for row in rows if all(word in " ".join(row[:4]) for word in words)]
    if not rows:
        parser.error(f"no row holds {' and '.join(words)}")
    table = Table("path", "workload", "ours", "peer", "its figure", "ratio")
    for row in rows:
        path = f"{row.backend}, {row.mode}"
        print(f"{path}: {row.workload}", file=sys.stderr)
        with un.backend(row.backend), jax.enable_x64(True):
            figures = row.measure()
        ours, theirs = (readable(figure, row.unit) for figure in figures)
        table.add_row(path, row.workload, ours, row.peer, theirs, f"{figures[0] / figures[1]:.2f}x")
        if row in gradients.ROWS:
            ratios[f"{path}: {row.workload} / {row.peer}"] = figures[0] / figures[1]
    Console(width=130).print(table)
    if options.chart and ratios:
        chart.draw(ratios, options.chart)


if __name__ == "__main__":
    main()
