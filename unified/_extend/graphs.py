"""What a backend needs to compile graphs."""

from collections.abc import Hashable, Mapping
from typing import Any

from unified._graph.library import program_key
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import Graph
from unified._support.caching import exact_key


def attrs_key(attrs: Mapping[str, Any]) -> Hashable:
    """Return a key under which to cache what is compiled for the attributes of an op.

    Unlike `==`, it tells 1 from 1.0 and 0.0 from -0.0. Subgraphs are equal if they compute the
    same, and no custom op was redefined in between.
    """
    return tuple(
        [
            (name, (DEFINITIONS.generation, program_key(x)) if type(x) is Graph else exact_key(x))
            for name, x in attrs.items()
        ]
    )
