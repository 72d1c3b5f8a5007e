"""The graph backend: eager ops become nodes, and compiled functions become machine code."""

from .context import GraphContext


def create() -> GraphContext:
    return GraphContext()
