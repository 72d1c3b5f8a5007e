"""Training across processes. Until `initialize`, and after `shutdown`, the group is this process.

Every rank must call the same collectives in the same order. Their gradients are those of the sum
of all ranks' targets, so every rank must take the same gradients too.
"""

from unified._distributed.data_parallel import data_parallel
from unified._distributed.membership import alive, initialize, rank, shutdown, size
from unified._distributed.trees import all_gather, all_reduce, barrier, broadcast

# fmt: off
__all__ = [
    "initialize", "shutdown", "rank", "size", "alive",
    "all_reduce", "all_gather", "broadcast", "barrier", "data_parallel",
]
# fmt: on
