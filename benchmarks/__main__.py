"""Print the figure of each workload beside its peer's: python -m benchmarks [WORD ...]."""

import argparse
import sys

import unified as un

from .rows import median, ratio


def label(row):
    return f"{row.backend}, {row.mode}: {row.workload} / {row.peer}"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows that hold all of these words")
    parser.add_argument(
        "--runs", type=int, default=3, metavar="N", help="print the median of N runs (default: 3)"
    )
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    parser.add_argument("--chart", metavar="FILE", help="draw the gradients' rows, as .svg or .png")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error(f"--runs must be at least 1, not {options.runs}")
    try:
        import jax

        from . import (
            bridges,
            chart,
            everyday,
            files,
            gradients,
            graphs,
            growth,
            kernels,
            solvers,
            sparse,
            table,
            transforms,
        )
        from .outside import comparisons as outside
    except ModuleNotFoundError as error:
        sys.exit(f'{error}. Install the peers with: pip install -e ".[bench]"')

    modules = everyday, gradients, outside, kernels, graphs, transforms, growth, bridges
    modules += solvers, sparse, files
    rows = [row for module in modules for row in module.ROWS]
    runs = {row: [] for row in rows if all(word in " ".join(row[:4]) for word in options.words)}
    if not runs:
        parser.error(f"no row holds {' and '.join(options.words)}")
    # A row's runs lie far apart, so that a busy spell of the machine spoils only one of them.
    for run in range(1, options.runs + 1):
        everyday.times.cache_clear()
        outside.timing_of.cache_clear()
        kernels.timing_of.cache_clear()
        for row, figures in runs.items():
            print(f"[{run}/{options.runs}] {label(row)}", end=" ", file=sys.stderr, flush=True)
            with un.backend(row.backend), jax.enable_x64(True):
                figures.append(row.measure())
            print(f"{ratio(figures[-1]):.2f}x", file=sys.stderr)

    results = {row: median(figures) for row, figures in runs.items()}
    (table.print_markdown if options.markdown else table.print_plain)(results)
    drawn = [row for row in (*everyday.MEANS, *outside.MEANS, *gradients.ROWS) if row in results]
    if options.chart and drawn:
        chart.draw({label(row): ratio(results[row]) for row in drawn}, options.chart)


if __name__ == "__main__":
    main()
