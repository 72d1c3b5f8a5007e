"""Checking that a traced backward function is linear in its cotangents, as transposing needs.

Each value gets a mark: 0 if it is all zeros, `LINEAR` if it is linear in the cotangents, and
`FIXED` if it is independent of them. The sum of a linear and a fixed value has both bits, and is
refused. A cotangent that went through `stop_gradient` in the name scope "edge_case" is
`LOOKED_AT`: it may only be used to compute boolean masks, as the rules of `linalg` do.
"""

from collections.abc import Sequence
from functools import partial

from unified._autodiff.flow import through_graph, union
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tape_context import gradients_of
from unified._control.structured import Structured
from unified._errors import GradientError
from unified._graph.edits import without_dead_code
from unified._graph.tracing import trace
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.graph import Graph, Node
from unified._interface.traits import Linear
from unified._primitives.markers import CUSTOM_GRADIENT, IDENTITY, STOP_GRADIENT, Marker
from unified._support.source import at
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor

LINEAR, FIXED, LOOKED_AT = 1, 2, 4


def as_linear(graph: Graph, count: int) -> Graph:
    """Return a graph to transpose, or raise unless it is linear in the first `count` inputs.

    A custom gradient that is applied to a cotangent is left out, since its rule may be another
    function than its transpose.
    """
    customs: set[int] = set()
    given = [LINEAR] * count + [FIXED] * (len(graph.inputs) - count)
    marks = _marks(customs, without_dead_code(graph, keep_checks=False), given)
    if any(mark & ~LINEAR for mark in marks):
        raise _not_linear("returns a gradient that is no multiple of it", at())
    return _without(customs, graph) if customs else graph


def _without(customs: set[int], graph: Graph) -> Graph:
    nodes = []
    for node in graph.nodes:
        if id(node) in customs:
            pairs = zip(node.inputs, node.outputs, strict=False)
            nodes += [Node(y.name, IDENTITY.name, (x,), (y,), {}, node.source) for x, y in pairs]
        else:
            inner = {key: _without(customs, x) for key, x in node.subgraphs().items()}
            nodes.append(node._replace(attrs={**node.attrs, **inner}))
    return graph.replace(nodes=nodes)


def _marks(customs: set[int], graph: Graph, given: list[int]) -> list[int]:
    marks = dict(zip([spec.name for spec in graph.inputs], given, strict=True))
    for node in graph.nodes:
        found = _node_marks(customs, node, [marks[spec.name] for spec in node.inputs])
        if any(mark & LINEAR and mark != LINEAR for mark in found):
            raise _not_linear(f"combines it with other values, in {node.op}", at(node.source))
        if node.op == CUSTOM_GRADIENT.name and LINEAR in found:
            customs.add(id(node))
        marks.update(zip([spec.name for spec in node.outputs], found, strict=True))
    return [marks[spec.name] for spec in graph.outputs]


def _node_marks(customs: set[int], node: Node, marks: list[int]) -> list[int]:
    if node.is_constant:
        return [FIXED * bool(node.attrs["value"].any())]
    op, count = DEFINITIONS[node.op], len(node.outputs)
    if isinstance(op, Structured):
        if "condition" in node.attrs:  # this raises if a loop compares its cotangents
            op.propagate(partial(_marks, customs), marks, node.attrs, decisions=True)
        return op.propagate(partial(_marks, customs), marks, node.attrs, decisions=False)
    if op is STOP_GRADIENT and LINEAR in marks:
        if "edge_case/" not in node.name:
            raise _not_linear("applies stop_gradient to it", at(node.source))
        return [LOOKED_AT]
    if isinstance(op, Marker):
        return list(op.passed_on(marks, node.attrs))
    if union(marks) & LOOKED_AT:
        return [
            LINEAR * (LINEAR in marks) | (FIXED if x.dtype == bool else LOOKED_AT)
            for x in node.outputs
        ]
    if all(mark == FIXED for mark in marks) or node.outputs[0].dtype not in DIFFERENTIABLE:
        is_linear = LINEAR not in marks
    elif op.linear is Linear.TOGETHER:
        floats = [m for m, x in zip(marks, node.inputs, strict=True) if x.dtype in DIFFERENTIABLE]
        return [union(floats or marks)]
    elif op.linear is not None:
        factors = marks if op.linear is Linear.EACH else marks[:1]
        if marks.count(LINEAR) <= min(factors.count(LINEAR), 1):
            return [min(factors)]
        is_linear = False
    elif LINEAR in marks:  # no trait tells, so trace its gradient rule, which takes longer
        is_linear = _is_linear_in(node, [i for i, mark in enumerate(marks) if mark == LINEAR])
    else:  # an op on the zeros that stand for a missing cotangent
        zeros = [i for i, x in enumerate(node.inputs) if not marks[i] and x.dtype in DIFFERENTIABLE]
        return [0 if _keeps_zeros(node, zeros) else FIXED] * count
    if not is_linear:
        raise _not_linear(f"applies {node.op} to it", at(node.source))
    return [LINEAR if LINEAR in marks else FIXED] * count


def _keeps_zeros(node: Node, positions: list[int]) -> bool:
    try:
        return bool(positions) and _is_linear_in(node, positions)
    except GradientError:
        return False


def _is_linear_in(node: Node, positions: list[int]) -> bool:
    """An op is linear in some inputs if their gradients use the cotangents, not the inputs."""
    arity = len(node.inputs)

    def gradients(values: Sequence[Tensor]) -> list[Tensor]:
        found = gradients_of(
            gradient_registry,
            lambda xs: apply_many(DEFINITIONS[node.op], *xs, **node.attrs),
            values[:arity],
            positions,
            dict(enumerate(values[arity:])),
        )
        return list(found.values())

    graph = trace(node.op, gradients, (*node.inputs, *node.outputs)).graph
    cotangents = range(arity, arity + len(node.outputs))
    marks = [2 * (i in positions) + (i in cotangents) for i in range(len(graph.inputs))]
    return all(mark == 1 for mark in through_graph(None, graph, marks))


def _not_linear(fault: str, place: str) -> GradientError:
    return GradientError(
        f"jvp: a backward function is not linear in its cotangent: it {fault}. So it is the "
        f"transpose of no derivative. Use un.vjp, or make it linear.{place}"
    )
