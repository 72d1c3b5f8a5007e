"""Saving and loading 1 GB under TMPDIR, beside bare safetensors that is made as durable."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy

import unified as un

from .memory import traced_peak
from .rows import Row
from .timing import best_single_times

ARRAYS, SHAPE = 40, (2500, 2500)
BYTES = ARRAYS * SHAPE[0] * SHAPE[1] * 4


def synchronise(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def save_bare(path, arrays):
    draft = path.with_suffix(".tmp")
    safetensors.numpy.save_file(arrays, draft)
    synchronise(draft)
    draft.replace(path)
    synchronise(path.parent)


def load_and_wait(path):
    return [tensor.numpy() for tensor in un.load(path).values()]


def measured(measure, step):
    """Return `measure` of our function for a step, and of safetensors'."""
    rng = np.random.default_rng(0)
    tree = {f"layers.{i}.w": un.asarray(rng.random(SHAPE, np.float32)) for i in range(ARRAYS)}
    arrays = {name: tensor.numpy() for name, tensor in tree.items()}
    with tempfile.TemporaryDirectory() as folder:
        ours, bare = Path(folder, "ours"), Path(folder, "bare")
        saves = partial(un.save, ours, tree), partial(save_bare, bare, arrays)
        for save in saves:
            save()
        loads = partial(load_and_wait, ours), partial(safetensors.numpy.load_file, bare)
        return measure(*(saves if step == "save" else loads))


def times(ours, bare):
    return best_single_times(ours, bare, rounds=3)


def peak(ours, bare):
    return traced_peak(ours), BYTES


ROWS = [
    Row(backend, "files", f"{step} 1 GB", "safetensors", partial(measured, times, step))
    for backend in ("numpy", "jax")
    for step in ("save", "load")
] + [
    Row("numpy", "files", f"{step} 1 GB: peak", "the data", partial(measured, peak, step), "B")
    for step in ("save", "load")
]
