"""Common subexpression elimination: merging nodes with the same op, inputs and attributes."""

from collections.abc import Hashable, Sequence

from unified._graph.passes.rewriting import Rewriter, Rule
from unified._interface.annotations import MATMUL_PRECISION, annotation
from unified._interface.graph import Node
from unified._interface.spec import ValueSpec
from unified._support.caching import exact_key

# Larger constants are merged only if they are one array: comparing them would copy them.
_MAX_COMPARED_CONSTANT = 1 << 10


def merging() -> Rule:
    """Return a rule for one `rewrite`. It must come last: it assumes that nodes it leaves stay."""
    first: dict[Hashable, Node] = {}

    def merge(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
        twin = first.setdefault(_identity(node), node)
        return None if twin is node else twin.outputs

    return merge


def _identity(node: Node) -> Hashable:
    if node.is_constant:
        value = node.attrs["value"]
        return id(value) if value.size > _MAX_COMPARED_CONSTANT else exact_key(value)
    if node.has_effects:
        return node.name
    attrs = exact_key(dict(node.attrs)) if node.attrs else None
    precision = node.annotations and annotation(MATMUL_PRECISION, node.annotations)
    return node.op, attrs, precision or None, *[spec.name for spec in node.inputs]
