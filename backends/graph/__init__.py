"""The graph backend: ops become nodes, which run when a value is read.

It also owns the optimiser, and the generator of the NumPy programs that compiled functions run as.
"""

from .context import GraphContext


def create() -> GraphContext:
    return GraphContext()
