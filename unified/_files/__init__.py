"""Files. `container` keeps arrays and a structure; `graphs` keeps a graph in one of those."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unified._graph.graph import Graph


def load_graph(
    path: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
) -> Graph:
    """Read what `Graph.save` wrote, from a path or an fsspec URL. No code in the file is run.

    A file that is damaged, too new or of another format is a `FormatError`. So is one with a
    custom op that has not been defined yet.
    """
    from unified._files.graphs import read_graph  # so that only those who load pay for it

    return read_graph(path, storage_options)
