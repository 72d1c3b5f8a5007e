"""Passes over a graph that several backends run, beyond `optimize`."""

from collections import Counter
from collections.abc import Callable, Sequence

from unified import Graph
from unified.extend import Node, Rewriter, ValueSpec, optimize, rewrite, without_collections

UPDATES = frozenset({"update_slice", "scatter", "scatter_add"})
_PRODUCTS = ("matmul", "matmul_no_nan")


@without_collections()
def throughout(graph: Graph, improve: Callable[[Graph], Graph]) -> Graph:
    """Apply a pass to each subgraph of a graph, the innermost first, and then to the graph."""
    if any(node.runs_subgraphs for node in graph.nodes):
        graph = optimize(graph, simplify=False, fold=False)  # so as not to improve unused work
    return _inside_out(graph, improve)


def _inside_out(graph: Graph, improve: Callable[[Graph], Graph]) -> Graph:
    nodes = []
    for node in graph.nodes:
        if node.runs_subgraphs:
            inner = {key: _inside_out(x, improve) for key, x in node.subgraphs().items()}
            node = node._replace(attrs={**node.attrs, **inner})
        nodes.append(node)
    return improve(graph.replace(nodes=nodes))


def reads_first(graph: Graph) -> Graph:
    """Put off each update until the old value has been read, so that it can happen in place.

    What needs the update waits with it. Nodes that may raise keep their order.
    """
    if not any(node.op in UPDATES for node in graph.nodes):
        return graph
    reads_left = Counter(spec.name for node in graph.nodes for spec in node.inputs)
    ordered: list[Node] = []
    waiting: list[Node] = []
    for node in graph.nodes:
        reads_left.subtract(spec.name for spec in node.inputs)
        missing = {spec.name for x in waiting for spec in x.outputs}
        waits = _is_early(node, reads_left) or any(spec.name in missing for spec in node.inputs)
        (waiting if waits else ordered).append(node)
        if waiting:
            ready, waiting = _split(waiting, reads_left)
            ordered += ready
    return graph.replace(nodes=ordered + waiting)


_MAX_WAITING = 64  # they hold on to their inputs


def _is_early(node: Node, reads_left: Counter[str]) -> bool:
    return any(reads_left[x.name] and x.shape for x in updated_by(node)) and not node.must_run


def updated_by(node: Node) -> Sequence[ValueSpec]:
    """Return the inputs that a node may update in place."""
    if not node.runs_subgraphs:
        return node.inputs[:1] if node.op in UPDATES else ()
    if node.op != "cond":
        return node.inputs[: node.attrs.get("carried", len(node.outputs))]
    results = {(spec.shape, spec.dtype) for spec in node.outputs}
    return [spec for spec in node.inputs if (spec.shape, spec.dtype) in results]


def _split(nodes: list[Node], reads_left: Counter[str]) -> tuple[list[Node], list[Node]]:
    """Return the nodes that go now, and those that wait. Only the last one may raise."""
    if len(nodes) == _MAX_WAITING:
        return nodes, []
    ready, waiting = list[Node](), list[Node]()
    if nodes[-1].must_run:  # it cannot wait, and nor can what it needs
        needed = set[str]()
        for node in reversed(nodes):
            is_needed = not ready or any(spec.name in needed for spec in node.outputs)
            (ready if is_needed else waiting).insert(0, node)
            needed.update(spec.name for spec in node.inputs if is_needed)
        nodes, waiting = waiting, []
    missing, held = set[str](), Counter[str]()  # what the waiting nodes make, and what they read
    for node in nodes:
        is_early = _is_early(node, reads_left) or _is_early(node, held)
        if is_early or any(spec.name in missing for spec in node.inputs):
            waiting.append(node)
            missing.update(spec.name for spec in node.outputs)
            held.update(spec.name for spec in node.inputs)
        else:
            ready.append(node)
    return ready, waiting


def transposing_products(graph: Graph) -> Graph:
    """Apply `(a.mT @ b).mT = b.mT @ a`, which spares the gradient of `x @ w.T` a copy."""
    if not any(node.op in _PRODUCTS for node in graph.nodes):
        return graph
    uses = Counter(spec.name for node in graph.nodes for spec in node.inputs)
    uses.update(spec.name for spec in graph.outputs)

    def transposed(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
        if not _is_transpose(node) or uses[node.inputs[0].name] != 1:
            return None
        product = rewriter.maker(node.inputs[0])
        left = rewriter.maker(product.inputs[0]) if product and product.op in _PRODUCTS else None
        if product is None or left is None or not _is_transpose(left):
            return None
        b = product.inputs[1]
        right = rewriter.make(product, "permute_dims", b, axes=_swapping_last(len(b.shape)))
        return [rewriter.make(product, product.op, right, left.inputs[0])]

    return rewrite(graph, transposed)


def _is_transpose(node: Node) -> bool:
    return node.op == "permute_dims" and node.attrs["axes"] == _swapping_last(
        len(node.attrs["axes"])
    )


def _swapping_last(rank: int) -> tuple[int, ...]:
    return *range(rank - 2), rank - 1, rank - 2
