"""A training loop frees what it makes by reference counts alone."""

import gc
import math
import sys
import tracemalloc

import jax
import numpy as np
import pytest

import unified as un

STEPS, WARM_UP, WINDOW, GAP = 1000, 100, 70, 200
SIZE, RATE = 64, 1e-3
SMALLEST_LEAK = 32 * GAP  # bytes: one small object per step

clear_method_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.unfreeze()
    gc.enable()


def growth(step):
    """Run all steps; return the bytes gained, the JAX arrays gained, and the objects in cycles."""
    in_cycles = 0

    def run(count):
        for _ in range(count):
            step()

    def level():
        """The graph backend's backlog rises and falls, so take the lowest point of a window."""
        nonlocal in_cycles
        lowest = math.inf
        for _ in range(WINDOW):
            step()
            # Python's method cache and free lists fill for thousands of steps, and would look like
            # a leak. Emptying them hides none of ours: whatever is collected is counted.
            clear_method_cache()
            in_cycles += gc.collect()
            lowest = min(lowest, tracemalloc.get_traced_memory()[0])
        return lowest

    run(WARM_UP)
    gc.freeze()
    arrays = len(jax.live_arrays())
    run(STEPS - 2 * WARM_UP - 2 * WINDOW - GAP)
    tracemalloc.start()
    try:
        run(WARM_UP)
        before = level()
        run(GAP)
        gained = level() - before
    finally:
        tracemalloc.stop()
    return gained, len(jax.live_arrays()) - arrays, in_cycles


def assert_trains_in_flat_memory(step, w):
    gained, arrays, in_cycles = growth(step)
    assert gained < SMALLEST_LEAK
    assert arrays <= 0
    assert in_cycles == 0
    np.testing.assert_allclose(w.numpy(), (1 - 2 * RATE) ** STEPS, rtol=1e-12)


def descent(loss, w):
    def step():
        with un.GradientTape() as tape:
            value = loss()
        w.assign_sub(RATE * tape.gradient(value, w))
        return value

    return step


@pytest.mark.usefixtures("no_collector")
class TestFlatMemory:
    def test_when_the_loss_is_read_at_each_step(self, mode):
        w = un.Variable(np.ones(SIZE))
        step = mode(descent(lambda: (w * w).sum(), w))
        assert_trains_in_flat_memory(lambda: step().item(), w)

    def test_when_a_tape_records_a_compiled_loss(self, backend):
        w = un.Variable(np.ones(SIZE))
        assert_trains_in_flat_memory(descent(un.function(lambda: (w * w).sum()), w), w)

    def test_when_nothing_is_read_on_the_graph_backend(self):
        with un.backend("graph"):
            w = un.Variable(np.ones(SIZE))
            assert_trains_in_flat_memory(descent(lambda: (w * w).sum(), w), w)

    @pytest.mark.parametrize("backend", ["jax"], indirect=True)
    def test_the_measure_sees_leaks_and_cycles(self, backend):
        kept = []

        def step():
            kept.append(un.asarray([1.0]))
            cycle = []
            cycle.append(cycle)

        gained, arrays, in_cycles = growth(step)
        assert gained > SMALLEST_LEAK
        assert arrays == in_cycles == STEPS - WARM_UP


def test_collecting_sums_on_graph_does_not_keep_what_was_summed():
    batch = np.ones(50_000)
    tracemalloc.start()
    try:
        with un.backend("graph"):
            sums = [un.sum(un.asarray(batch) * 2) for _ in range(30)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sums[0].item() == 100_000
    assert peak < 6 * batch.nbytes
