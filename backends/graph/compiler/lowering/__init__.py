"""The first stage: from the nodes of a graph to statements.

An elementwise op or a view makes no loop. It is a recipe that its readers inline, until it is
needed in memory, or is dear and read twice.
"""

from . import (  # noqa: F401
    control,
    convolutions,
    elementwise,
    indexing,
    layout,
    linalg,
    products,
    random,
    reductions,
    windows,
)
from .graphs import RULES, Strides, is_native, lower_graph

__all__ = ["RULES", "Strides", "is_native", "lower_graph"]
