"""Deciding which ops of a program may write their results over their inputs."""

from collections import Counter

import unified as un
from unified.extend import Node, ValueSpec

from .control import KERNEL_MAKERS
from .ops import FUSED, is_elementwise, is_expanded, returns_new_array, takes_out

Overwrites = dict[str, str]  # from the name of an output to that of an input


def plan_overwrites(graph: un.Graph, last_uses: list[list[str]]) -> list[Overwrites]:
    """Return, for each node, the inputs whose buffers its outputs may take.

    That takes a buffer which the program itself made, and which no other live value can see.
    """
    buffer_of: dict[str, str] = {}  # each buffer goes by the name of the value that it was made for
    viewers: Counter[str] = Counter()
    plan = []
    for node, finished in zip(graph.nodes, last_uses, strict=True):
        is_free = [name for name in finished if buffer_of.get(name) == name and viewers[name] == 1]
        plan.append(_overwritten(node, is_free) if is_free else {})
        # Any input may live on in an output of these, so none is freed.
        if node.op in KERNEL_MAKERS or is_expanded(node.op):
            viewers.update(buffer_of[spec.name] for spec in node.inputs if spec.name in buffer_of)
        for spec in node.outputs:
            if returns_new_array(node.op):
                buffer_of[spec.name] = spec.name
            elif node.inputs and node.inputs[0].name in buffer_of:
                buffer_of[spec.name] = buffer_of[node.inputs[0].name]
            if spec.name in buffer_of:
                viewers[buffer_of[spec.name]] += 1
        for name in finished:
            if name in buffer_of:
                viewers[buffer_of.pop(name)] -= 1
    return plan


def _overwritten(node: Node, free: list[str]) -> Overwrites:
    if node.op == FUSED:
        return _overwritten_in_group(node, free)
    if not takes_out(node.op) or not (result := node.outputs[0]).shape:
        return {}
    # An elementwise op can write over any input. The others update their first, if it is only that.
    takes_any = is_elementwise(node.op)
    names = [spec.name for spec in node.inputs]
    for spec in node.inputs if takes_any else node.inputs[:1]:
        is_alone = takes_any or names.count(spec.name) == 1
        if _fits(spec, result) and spec.name in free and is_alone:
            return {result.name: spec.name}
    return {}


def _overwritten_in_group(node: Node, free: list[str]) -> Overwrites:
    """An output may take the place of an input that no later node of the group reads."""
    nodes = node.attrs["nodes"]
    last_use = {x.name: index for index, inner in enumerate(nodes) for x in inner.inputs}
    made_at = {inner.outputs[0].name: index for index, inner in enumerate(nodes)}
    plan: Overwrites = {}
    for result in node.outputs:
        for spec in node.inputs:
            is_spent = spec.name in free and last_use[spec.name] <= made_at[result.name]
            if is_spent and _fits(spec, result) and spec.name not in plan.values():
                plan[result.name] = spec.name
                break
    return plan


def _fits(a: ValueSpec, b: ValueSpec) -> bool:
    return a.shape == b.shape and a.dtype == b.dtype
