"""The loop that offers each node of a graph to some rules, in the order in which they run."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from unified._errors import ShapeError
from unified._graph.edits import rewired, with_distinct_outputs, without_dead_code
from unified._interface.definitions import get_definition
from unified._interface.dtypes import Array
from unified._interface.graph import CONSTANT, Graph, Node
from unified._interface.scopes import Names
from unified._interface.spec import ValueSpec, describe

# Returns the values that replace the outputs of a node, or None to leave it. The node's inputs are
# rewritten already. What a rule adds is offered to all rules again, so it must not lead back to the
# same node.
Rule: TypeAlias = "Callable[[Rewriter, Node], Sequence[ValueSpec] | None]"


def rewrite(graph: Graph, *rules: Rule) -> Graph:
    """Return a graph without dead code, with each node replaced by the first rule that fits.

    It calls `rule(rewriter, node)`, which returns a list of the values that replace the node's
    outputs, or None to leave it. The nodes that a rule adds are offered to all rules in turn. A
    graph with a custom backward function that could not be traced stays as it is.
    """
    if graph._has_closures:
        return graph
    rewriter = Rewriter(graph, rules)
    replaced: dict[str, ValueSpec] = {}
    for node in without_dead_code(graph).nodes:
        node = rewired(node, replaced)
        found = rewriter.add(node)
        if found is not node.outputs:
            replaced.update(zip([spec.name for spec in node.outputs], found, strict=True))
    outputs = [replaced.get(spec.name, spec) for spec in graph.outputs]
    result = without_dead_code(graph.replace(nodes=rewriter._nodes, outputs=outputs))
    return result if graph._layout is None else with_distinct_outputs(result)  # for users' tapes


class Rewriter:
    """The new graph so far, as a rule sees it and adds to it."""

    def __init__(self, graph: Graph, rules: Sequence[Rule]) -> None:
        self._graph = graph
        self._rules = rules
        self._nodes: list[Node] = []
        self._makers: dict[str, Node] = {}
        self._names: Names | None = None

    def maker(self, spec: ValueSpec) -> Node | None:
        """Return the node that makes a value, or None for an input of the graph."""
        return self._makers.get(spec.name)

    def uniform_value(self, spec: ValueSpec) -> Any:
        """Return the number that a value repeats, if it is a constant or a broadcast of one number.

        For any other value it returns None.
        """
        maker = self.maker(spec)
        if maker is not None and maker.op == "broadcast_to":
            return self.uniform_value(maker.inputs[0])
        if maker is None or not maker.is_constant:
            return None
        value = maker.attrs["value"]
        return value.flat[0] if value.size == 1 or (value.size and not any(value.strides)) else None

    def add(self, node: Node) -> Sequence[ValueSpec]:
        """Offer a node to the rules, or else append it. Return what stands for its outputs."""
        for rule in self._rules:
            count = len(self._nodes)
            found = rule(self, node)
            is_left = found is node.outputs and not (
                any(map(self.maker, found)) if found else len(self._nodes) > count  # only checks
            )
            if found is not None and not is_left:
                _check_replacement(rule, node, found)
                return found
        self._nodes.append(node)
        for spec in node.outputs:
            self._makers[spec.name] = node
        return node.outputs

    def make(self, like: Node, op: str, /, *inputs: ValueSpec, **attrs: Any) -> ValueSpec:
        """Add an op with one output, at the user's line and with the annotations of `like`."""
        (result,) = get_definition(op).output_types(inputs, attrs)
        spec = ValueSpec(*result, self.fresh(op))
        node = Node(spec.name, op, inputs, (spec,), attrs, like.source, like.annotations)
        return self.add(node)[0]

    def constant(self, like: Node, array: Array) -> ValueSpec:
        """Add a constant, at the user's line of `like`. Nothing may write to the array."""
        spec = ValueSpec(array.shape, array.dtype, self.fresh(CONSTANT))
        return self.add(Node(spec.name, CONSTANT, (), (spec,), {"value": array}, like.source))[0]

    def fresh(self, stem: str) -> str:
        """Return a name that no node or value has, in the old graph or the new."""
        if self._names is None:
            self._names = Names(self._graph._names())
        return self._names.fresh(stem)


def _check_replacement(rule: Rule, node: Node, found: Any) -> None:
    """Backends trust the shapes in a graph, so a rule must not change one."""
    is_fit = isinstance(found, tuple | list) and len(found) == len(node.outputs)
    if not is_fit or not all(map(_can_stand_for, found, node.outputs)):
        raise ShapeError(
            f"rewrite: expected the rule {getattr(rule, '__name__', rule)} to return None, or a "
            f"list with a value for each output of {node.op}: "
            f"{', '.join(map(describe, node.outputs))}; got {found!r:.200}."
        )


def _can_stand_for(new: Any, old: ValueSpec) -> bool:
    return isinstance(new, ValueSpec) and new.shape == old.shape and new.dtype == old.dtype
