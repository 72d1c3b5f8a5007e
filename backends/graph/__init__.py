"""The graph backend: ops become nodes, which run when a value is read."""

from .context import GraphContext


def create() -> GraphContext:
    return GraphContext()
