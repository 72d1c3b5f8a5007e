"""Giving each rank a GPU of its own. JAX takes most of the memory of every GPU that it sees."""

from collections.abc import Mapping
from glob import glob
from itertools import takewhile

_CUDA = "CUDA_VISIBLE_DEVICES"  # ROCm obeys it too
# ROCm's first list filters the machine's GPUs, and the others count among those that are left.
# So narrowing both would hide them all.
_FIRST = "ROCR_VISIBLE_DEVICES"
_OTHERS = (_CUDA, "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")


def gpus_of_ranks(environment: Mapping[str, str], count: int) -> list[dict[str, str]]:
    """Return the variables to set for each rank. Where GPUs are too few, ranks share them."""
    if count == 1:
        return [{}]
    names = [name for name in _OTHERS if name in environment] or [_FIRST] * (_FIRST in environment)
    lists = {name: _listed(environment[name]) for name in names} or {
        _CUDA: [str(number) for number in range(_nvidia_gpus() or count)]
    }
    return [
        {name: gpus[rank % len(gpus)] for name, gpus in lists.items() if gpus}
        for rank in range(count)
    ]


def _listed(text: str) -> list[str]:
    """Return the numbers or UUIDs in a list. As for CUDA, one such as -1 ends it."""
    return list(takewhile(lambda gpu: gpu[:1].isalnum(), map(str.strip, text.split(","))))


def _nvidia_gpus() -> int:
    return len(glob("/dev/nvidia[0-9]*"))
