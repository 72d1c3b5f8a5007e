"""What machine code leaves to NumPy's kernels."""

from collections.abc import Callable
from typing import Any

from unified import Graph, UnifiedError
from unified.extend import (
    CustomOp,
    Node,
    get_definition,
    host_backend,
    kernel_failure,
    size_names,
    substitute_sizes,
)

from ...._shared.kernels import quiet
from ...._shared.types import Array

BACKEND = "graph"


def host_function(graph: Graph) -> Callable[[Any, list[Array], list[Array]], None]:
    """Return what a `HostCall` runs to compute a graph."""
    nodes = [node for node in graph.all_nodes() if not node.is_constant]
    # A user's kernel may keep its inputs, and ours are views of memory that will be used again.
    is_users = any(isinstance(get_definition(node.op), CustomOp) for node in nodes)
    is_named = any(size_names(node.attrs) for node in nodes)
    program = None if is_named else host_backend().program(graph, BACKEND)

    def run(sizes: Any, inputs: list[Array], outputs: list[Array]) -> None:
        arrays = [x.copy() for x in inputs] if is_users else inputs
        results = _replayed(graph, sizes, arrays) if program is None else program(*arrays)
        for target, result in zip(outputs, results, strict=True):
            target[...] = result

    return run


def _replayed(graph: Graph, sizes: Any, arrays: list[Array]) -> list[Array]:
    """Run the kernels one by one, so that a new size needs no new program."""
    values = dict(zip([spec.name for spec in graph.inputs], arrays, strict=True))
    for node in graph.nodes:
        results = run_node(node, sizes, [values[spec.name] for spec in node.inputs])
        values.update(zip([spec.name for spec in node.outputs], results, strict=True))
    return [values[spec.name] for spec in graph.outputs]


def run_node(node: Node, sizes: Any, arrays: list[Array]) -> tuple[Array, ...]:
    """Return what NumPy's kernel makes of a node. An error quotes the user's line."""
    if node.is_constant:
        return (node.attrs["value"],)
    attrs = {key: substitute_sizes(value, sizes) for key, value in node.attrs.items()}
    try:
        result = quiet().run(host_backend().kernel_for(node.op, BACKEND), *arrays, **attrs)
    except MemoryError:
        raise
    except UnifiedError as error:
        raise node.blame(error) from None
    except Exception as error:
        raise node.blame(kernel_failure(BACKEND, node.op, error)) from error
    return result if type(result) is tuple else (result,)
