"""Dependency analysis: which outputs of a graph depend on which inputs.

Each value has a mark, an int whose bits stand for inputs. An op passes the bits on.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any

from unified._autodiff.registry import GradientRegistry, not_differentiable
from unified._control.structured import Structured
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.graph import Graph
from unified._interface.spec import Shaped
from unified._primitives.markers import ASSIGN, BARRIER, CUSTOM_GRADIENT, STOP_GRADIENT


def union(marks: Iterable[int]) -> int:
    """Return the bits that any of the marks has."""
    return reduce(or_, marks, 0)


def through_graph(registry: GradientRegistry | None, graph: Graph, marks: list[int]) -> list[int]:
    """Return the marks of the outputs: along differentiable paths, or with no registry, all."""
    key = ("dependencies", registry and registry._version)
    return [
        union(mark for index, mark in enumerate(marks) if needs >> index & 1)
        for needs in graph.cached(key, partial(_dependencies, registry, graph))
    ]


def _dependencies(registry: GradientRegistry | None, graph: Graph) -> list[int]:
    marks = {spec.name: 1 << index for index, spec in enumerate(graph.inputs)}
    for node in graph.nodes:
        given = [marks.get(spec.name, 0) for spec in node.inputs]
        if any(given):
            found = through_op(registry, node.op, given, node.attrs, node.outputs)
            marks.update(zip([spec.name for spec in node.outputs], found, strict=True))
    return [marks.get(spec.name, 0) for spec in graph.outputs]


def through_op(
    registry: GradientRegistry | None,
    name: str,
    marks: list[int],
    attrs: Mapping[str, Any],
    outputs: Sequence[Shaped],
) -> list[int]:
    """Like `through_graph`, for one op."""
    op = DEFINITIONS[name]
    if isinstance(op, Structured):
        found = op.propagate(
            partial(through_graph, registry), marks, attrs, decisions=registry is None
        )
    elif op is BARRIER:
        found = marks
    elif registry is None:
        found = [union(marks)] * len(outputs)
    elif op is STOP_GRADIENT or registry._rule_of(name) is not_differentiable:
        found = [0] * len(outputs)
    else:
        passed_on = attrs.get("count", 1) if op in (ASSIGN, CUSTOM_GRADIENT) else 0
        found = [union(marks[passed_on:])] * len(outputs)
    if registry is None:
        return found
    return [mark * (x.dtype in DIFFERENTIABLE) for mark, x in zip(found, outputs, strict=True)]
