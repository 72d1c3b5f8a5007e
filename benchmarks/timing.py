"""Timing two functions in turns."""

import time

import numpy as np

import unified as un

ROUNDS = 20
ROUND_SECONDS = 0.08
BATCH_SECONDS = 0.002  # quick calls are timed in batches, to dwarf the cost of reading the clock
PAUSE_SECONDS = 0.1  # the worker threads of the last library spin for a while


def leaves(result):
    return result if isinstance(result, list | tuple) else (result,)


def waiting(fn):
    """Return `fn`, made to wait for asynchronous and lazy results."""
    sample = leaves(fn())[0]
    ours = isinstance(sample, un.Tensor)
    is_async = hasattr(sample.handle.native if ours else sample, "block_until_ready")

    def run():
        # One executable made all outputs, or made the last one last.
        last = leaves(fn())[-1]
        array = last.handle.native if ours else last
        if is_async:
            array.block_until_ready()

    return run


def check_agreement(ours, theirs):
    for a, b in zip(leaves(ours), leaves(theirs), strict=True):
        a, b = np.asarray(a), np.asarray(b)
        if a.dtype != b.dtype:
            raise AssertionError(f"the dtypes differ: {a.dtype} and {b.dtype}")
        tolerance = 1e-4 if a.dtype == np.float32 else 1e-10
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * np.abs(b).max())


def best_times(*functions, rounds=ROUNDS):
    """Return the best time of one call of each function, in seconds."""
    best = [float("inf")] * len(functions)
    batches = [max(1, int(BATCH_SECONDS / _seconds(fn, 1))) for fn in functions]
    for _ in range(rounds):
        for index, fn in enumerate(functions):
            time.sleep(PAUSE_SECONDS)
            end = time.perf_counter() + ROUND_SECONDS
            while time.perf_counter() < end:
                best[index] = min(best[index], _seconds(fn, batches[index]))
    return best


def best_single_times(*functions, rounds):
    """Return the best time of each function, where one call is long enough to time."""
    times = [[_seconds(fn, 1) for fn in functions] for _ in range(rounds)]
    return list(map(min, zip(*times, strict=True)))


def _seconds(fn, calls):
    start = time.perf_counter()
    for _ in range(calls):
        fn()
    return (time.perf_counter() - start) / calls
