"""The built-in backends pass the suite: the whole fixed plan, and a few random examples."""

from unified.conformance import BackendSuite


class TestNumpy(BackendSuite):
    backend = "numpy"


class TestGraph(BackendSuite):
    backend = "graph"
    examples = 4


class TestJax(BackendSuite):
    backend = "jax"
    examples = 2
