"""Saving and loading graphs."""

from unified._files import container
from unified._files.decoding import decode
from unified._files.encoding import encode
from unified._files.places import Options, Path, Place
from unified._interface.graph import Graph

GRAPH = container.Format("graph", version=1)


def save_graph(graph: Graph, path: Path, storage_options: Options = None) -> None:
    """Write a graph, or raise before anything is written."""
    place = Place("save", path, storage_options)
    with container.explained("save a graph to", place):
        structure, arrays = encode(graph)
        decode(structure, arrays)  # so that whatever saves also loads
        container.write(place, GRAPH, structure, arrays)


def read_graph(path: Path, storage_options: Options = None, *, needs_ops: bool = True) -> Graph:
    """Read a graph. Without `needs_ops`, the nodes of undefined ops are left unchecked."""
    place = Place("load_graph", path, storage_options)
    with container.explained("load a graph from", place):
        contents = container.read(place, GRAPH)
        return decode(contents.structure, contents.arrays, needs_ops=needs_ops)
