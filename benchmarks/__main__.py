"""Print the time of each workload beside its peer's: python -m benchmarks [WORD ...]."""

import argparse
import sys

from rich.console import Console
from rich.table import Table

import unified as un

from .timing import best_times, check_agreement, waiting


def readable(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows that hold all of these words")
    words = parser.parse_args().words
    try:
        import jax

        from .cases import CASES
    except ModuleNotFoundError as error:
        sys.exit(f'{error}. Install the peers with: pip install -e ".[bench]"')

    cases = [case for case in CASES if all(word in " ".join(case[:4]) for word in words)]
    if not cases:
        parser.error(f"no row holds {' and '.join(words)}")
    table = Table("path", "workload", "ours", "peer", "its time", "ratio")
    for case in cases:
        path = f"{case.backend}, {case.mode}"
        print(f"{path}: {case.workload}", file=sys.stderr)
        with un.backend(case.backend), jax.enable_x64(True):
            functions = case.build()
            check_agreement(*functions)
            ours, theirs = best_times(*map(waiting, functions))
        times = [readable(t / case.ops) + "/op" * (case.ops > 1) for t in (ours, theirs)]
        table.add_row(path, case.workload, times[0], case.peer, times[1], f"{ours / theirs:.2f}x")
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
