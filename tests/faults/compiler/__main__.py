"""Try the compiler's faults on the conformance suite. Exit with 1 if it catches less than 90%."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from unified.conformance._suite import PROGRAMS

from . import FAULTS
from .fault import first_failure, trial

REQUIRED_PERCENT = 90


def main(arguments=None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.faults.compiler", description=__doc__)
    parser.add_argument("--fault", action="append", choices=FAULTS, metavar="NAME")
    names = parser.parse_args(arguments).fault or list(FAULTS)

    ops = sorted({op for name in names for op in FAULTS[name].ops})
    if alarm := first_failure([*ops, PROGRAMS]):
        print(f"The suite fails without a fault: {alarm.subject}, {alarm.message}")
        return 1

    survivors = []
    for name in names:
        changes_a_result, failure = _in_a_child(trial, name)
        if not changes_a_result:
            print(f"{name} changes nothing for its witness.")
            return 1
        if failure is None:
            survivors.append(name)
        verdict = "SURVIVES" if failure is None else f"{failure.subject}: {failure.property}"
        print(f"  {name:60}{verdict}", flush=True)

    caught = len(names) - len(survivors)
    print(f"\nCaught {caught} of {len(names)}. Survivors: {', '.join(survivors) or 'none'}")
    return int(100 * caught < REQUIRED_PERCENT * len(names))


def _in_a_child(fn, *args):
    """No spoiled code, cache or memory then outlasts its fault."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(fn, *args).result()


if __name__ == "__main__":
    sys.exit(main())
