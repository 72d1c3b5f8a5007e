"""The built-in backends pass the suite: `numpy` its whole plan, the others a seeded part of it.

`unified conformance` runs all of it.
"""

from zlib import crc32

import unified as un
from unified.conformance import BackendSuite
from unified.conformance._suite import selected_ops


def required_and_one_in(count):
    """Return the required primitives, and a fixed share of the other ops."""
    required = {name for name, primitive in un.primitives().items() if primitive.required}
    return tuple(op for op in selected_ops() if op in required or crc32(op.encode()) % count == 0)


class TestNumpy(BackendSuite):
    backend = "numpy"
    examples = 4


class TestGraph(BackendSuite):
    backend = "graph"
    ops = required_and_one_in(3)
    examples = 2
    quick = True


class TestJax(BackendSuite):
    backend = "jax"
    ops = required_and_one_in(12)
    examples = 1
    quick = True
