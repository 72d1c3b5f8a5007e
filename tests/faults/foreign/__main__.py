"""Try `check_function` on planted faults, on right rules, and on PyTorch's and JAX's functions.

It exits with 1 if less than 98% of the faults are caught, or if there is a false alarm.
"""

import argparse
import sys
from collections import Counter

from .mutators import RIGHT
from .own_functions import OWN, REAL_FAULTS
from .planting import STYLES, Fault, catalogue
from .rules import RULES

REQUIRED_PERCENT = 98


def planted(chosen) -> bool:
    faults = list(filter(chosen, catalogue()))
    print(f"Survivors among {len(faults)} faults:", flush=True)
    caught = Counter()
    for fault in faults:
        error = fault.mismatch()
        caught[fault.mutator.kind] += error is not None
        if error is None:
            print(f"  {fault}", flush=True)
    for kind, count in Counter(fault.mutator.kind for fault in faults).items():
        print(f"  {kind:18}{caught[kind]:4} of {count}")
    print(f"  {'all':18}{caught.total():4} of {len(faults)}")
    return 100 * caught.total() >= REQUIRED_PERCENT * len(faults)


def right(chosen) -> bool:
    """The faults count only if the same rules pass without them."""
    rules = [Fault(rule, RIGHT, style) for rule in RULES for style in dict.fromkeys(STYLES)]
    rules = list(filter(chosen, rules))
    print(f"False alarms among {len(rules)} right rules, to order 2:", flush=True)
    alarms = 0
    for rule in rules:
        if error := rule.mismatch(order=2):
            alarms += 1
            print(f"  {rule}: {error}", flush=True)
    print(f"  {alarms}")
    return not alarms


def own(chosen) -> bool:
    functions = [function for function in OWN if chosen(function.name)]
    print(f"Alarms among {len(functions)} functions of the libraries, to order 2:", flush=True)
    alarms = 0
    for function in functions:
        if error := function.mismatch(order=2):
            fault = REAL_FAULTS.get(function.name)
            is_real = fault is not None and fault.is_still_there()
            alarms += not is_real
            print(f"  {function.name}: {f'real: {fault.what}' if is_real else error}", flush=True)
    print(f"  {alarms} false")
    return not alarms


def main(arguments=None) -> int:
    parts = {part.__name__: part for part in (planted, right, own)}
    parser = argparse.ArgumentParser(prog="python -m tests.faults.foreign", description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="repeatable")
    parser.add_argument("--match", action="append", help="only what has this in its name")
    options = parser.parse_args(arguments)

    def chosen(item):
        return any(text in str(item) for text in options.match or [""])

    passed = [parts[name](chosen) for name in options.part or parts]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
