"""Try every fault on the conformance suite, and exit with 1 if it catches less than 98%."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from .catalogue import KINDS, catalogue, false_alarm, why_missed

REQUIRED_PERCENT = 98


def main(arguments=None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    ops = sorted({fault.op.name for fault in catalogue().values()})
    parser.add_argument("--op", action="append", choices=ops, metavar="NAME", help="repeatable")
    parser.add_argument("--kind", action="append", choices=KINDS, help="repeatable")
    parser.add_argument("--jobs", type=int, default=2, help="processes to use (default: 2)")
    options = parser.parse_args(arguments)
    chosen = [
        fault
        for fault in catalogue().values()
        if fault.op.name in (options.op or ops) and fault.mutator.kind in (options.kind or KINDS)
    ]
    faults = [fault for fault in chosen if not fault.why_harmless()]
    if options.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if not faults:
        parser.error("no fault of these kinds changes these ops")

    reasons = Counter(filter(None, (fault.why_harmless() for fault in chosen)))
    print(f"Left out, as they change nothing: {reasons.total()}")
    for reason, count in reasons.most_common():
        print(f"{count:6}  {reason}")

    names = sorted({fault.op.name for fault in faults})
    if alarms := list(filter(None, _mapped(false_alarm, names, options.jobs))):
        print("\nThe suite fails without a fault:", *alarms, sep="\n  ")
        return 1

    print(f"\nSurvivors among {len(faults)} faults:", flush=True)
    caught = Counter()
    misses = _mapped(why_missed, map(str, faults), options.jobs)
    for fault, miss in zip(faults, misses, strict=True):
        caught[fault.mutator.kind] += miss is None
        if miss is not None:
            print(f"  {fault} ({miss})", flush=True)

    print("\nCaught, with the right op named:")
    for kind, count in Counter(fault.mutator.kind for fault in faults).items():
        print(f"  {kind:14}{caught[kind]:5} of {count}")
    percent = 100 * caught.total() / len(faults)
    print(f"  {'all':14}{caught.total():5} of {len(faults)}: {percent:.2f}%")
    return int(percent < REQUIRED_PERCENT)


def _mapped(fn, items, jobs):
    if jobs == 1:
        yield from map(fn, items)
        return
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        yield from pool.map(fn, items, chunksize=8)


if __name__ == "__main__":
    sys.exit(main())
