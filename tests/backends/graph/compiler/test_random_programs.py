"""Compiled programs equal eager NumPy exactly, also where every threshold is passed."""

import pytest

from tests.backends.graph.compiler import fuzzing
from unified.backends.graph.compiler.loops import fusion, memory, scheduling
from unified.backends.graph.compiler.lowering import graphs, products


@pytest.mark.parametrize("seed", range(80))
def test_as_it_comes(seed):
    fuzzing.check(seed)


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_with_low_thresholds(seed, monkeypatch):
    """Small arrays then get chunks, compensated sums, BLAS, sections and lodging in outputs."""
    for module, name, value in [
        (scheduling, "WORK_PER_CHUNK", 16),
        (scheduling, "_MAX_PLAIN_TERMS", 2),
        (scheduling, "_CACHED_BYTES", 64),
        (products, "MAX_TILED_WORK", 4000),
        (memory, "_MAX_SECTION", 30),
        (memory, "_MIN_LODGER_BYTES", 64),
        (graphs, "_LARGE", 100),
        (fusion, "_MAX_EXPRESSIONS", 40),
    ]:
        monkeypatch.setattr(module, name, value)
    fuzzing.check(seed)
