"""Measuring the peak memory of a call."""

import tracemalloc
from itertools import accumulate
from unittest import mock

import jax
import numpy as np


def traced_peak(fn):
    """Return the most bytes that NumPy and Python hold at once during a second call of `fn`."""
    fn()
    return allocated_by(fn)


def allocated_by(fn):
    """Like `traced_peak`, for the one call that it makes."""
    tracemalloc.start()
    try:
        fn()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def arena_peak(fn):
    """Like `traced_peak`, plus the NumPy arrays that the first call of `fn` made and keeps.

    Those are the arena and the constants. The compiler's own Python objects are left out, as
    XLA's analysis leaves out XLA's. `fn` must not have run before.
    """
    tracemalloc.start()
    try:
        fn()
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        kept = sum(
            trace.size for trace in tracemalloc.take_snapshot().filter_traces([arrays]).traces
        )
    finally:
        tracemalloc.stop()
    return kept + allocated_by(fn)


def xla_peak(fn):
    """Return the bytes of temporaries and outputs of the largest executable that `fn` compiles."""
    analyses, compile_ = [], jax.stages.Lowered.compile

    def noting(*args, **kwargs):
        compiled = compile_(*args, **kwargs)
        analyses.append(compiled.memory_analysis())
        return compiled

    with mock.patch.object(jax.stages.Lowered, "compile", noting):
        fn()
    return max(x.temp_size_in_bytes + x.output_size_in_bytes for x in analyses)


def torch_peak(fn):
    """Return the most bytes that PyTorch's allocator holds at once for a call of `fn`."""
    from torch import profiler

    with profiler.profile(profile_memory=True) as profile:
        fn()
    events = [x for x in profile.profiler.kineto_results.events() if x.name() == "[memory]"]
    return max(accumulate(x.nbytes() for x in sorted(events, key=lambda x: x.start_ns())))
