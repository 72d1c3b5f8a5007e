"""Files. `container` keeps arrays and a structure; `graphs` and `trees` each build on it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unified._interface.graph import Graph


def save(
    path: str | os.PathLike[str], tree: Any, *, storage_options: Mapping[str, Any] | None = None
) -> None:
    """Write a tree as one safetensors file, to a path or an fsspec URL.

    Its leaves are tensors, variables, arrays, Python scalars, strings and None. A save that fails
    or is killed leaves the old file whole.
    """
    from unified._files.trees import save_tree  # so that only those who use files pay for them

    save_tree(path, tree, storage_options)


def load(
    path: str | os.PathLike[str],
    *,
    like: Any = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """Read what `save` wrote, or another tool's safetensors file as a flat dict of tensors.

    For a sharded checkpoint, give its `*.safetensors.index.json`. Tensors land on the active
    backend and device. A file names no classes, so named tuples and dataclasses come back as
    dicts, unless `like` is a tree to take the classes from. A file that is damaged, too new or of
    another format is a `FormatError`.
    """
    from unified._files.trees import read_tree

    return read_tree(path, like, storage_options)


def load_graph(
    path: str | os.PathLike[str], *, storage_options: Mapping[str, Any] | None = None
) -> Graph:
    """Read what `Graph.save` wrote, from a path or an fsspec URL. No code in the file is run.

    A file that is damaged, too new or of another format is a `FormatError`. So is one with a
    custom op that has not been defined yet.
    """
    from unified._files.graphs import read_graph

    return read_graph(path, storage_options)
