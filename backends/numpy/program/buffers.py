"""Deciding which ops of a program may write their results over their inputs.

An op may write over an array that the program owns, if no other live value can see it. The program
owns what it has made, and what its caller has handed over. So a loop's state is copied at most
once, and then passes from step to step, and through inner loops and branches.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import unified as un
from unified.extend import Node, ValueSpec

from .aliases import (
    WHOLE_VIEWS,
    Positions,
    among,
    carried_by,
    is_fresh,
    to_be_updated,
    updated_inputs,
    viewed_inputs,
)
from .ops import FUSED, is_elementwise, takes_out

Overwrites = dict[str, str]  # from the name of an output to that of an input


class Ownership(NamedTuple):
    """What the caller of a graph hands over, and what it needs to own in return."""

    inputs: Positions = Positions()
    outputs: Positions = Positions()


class Step(NamedTuple):
    """How one node uses memory."""

    overwrites: Overwrites
    handed: Ownership = Ownership()  # to the body of a loop, or to each branch
    copied: Positions = Positions()  # the inputs that are handed over as copies


class Plan(NamedTuple):
    """A step for each node, and the outputs that are returned as copies."""

    steps: list[Step]
    copied: Positions


def plan_buffers(graph: un.Graph, last_uses: list[list[str]], ownership: Ownership) -> Plan:
    """Return how a graph uses memory, given the values that die at each of its nodes."""
    has_loops = any(node.op in _CONTROL_FLOW for node in graph.nodes)
    updated = to_be_updated(graph, ownership.outputs) if has_loops else set()
    buffers, steps = _Buffers(), []
    for position in ownership.inputs:
        buffers.add_own(graph.inputs[position].name)
    for node, finished in zip(graph.nodes, last_uses, strict=True):
        free = [name for name in finished if buffers.is_private(name)]
        own = Positions()
        if node.op in _CONTROL_FLOW:
            step, own = _handing_over(node, free, among(node, updated))
        else:
            # The layout of a view could change the order of a later sum, so it is only updated.
            if free and (node.op == FUSED or is_elementwise(node.op)):
                free = [name for name in free if not buffers.is_view(name)]
            step = Step(_overwritten(node, free) if free else {})
        steps.append(step)
        buffers.add_results(node, own)
        buffers.release(finished)
    private = _alone(graph.outputs, [x.name for x in graph.outputs if buffers.is_private(x.name)])
    return Plan(steps, ownership.outputs - private)


_CONTROL_FLOW = frozenset({"cond", "scan", "while_loop"})


def _handing_over(node: Node, free: list[str], updated: Positions) -> tuple[Step, Positions]:
    """Return the step of a loop or a branch, and the outputs that the program will own."""
    wanted, available = updated_inputs(node, updated), _alone(node.inputs, free)
    if node.op == "cond":  # nothing is copied ahead, since the branch that runs may not need it
        handed = Positions([position - 1 for position in wanted & available])
        return Step({}, Ownership(handed, updated)), updated
    stacked = Positions(range(carried_by(node), len(node.outputs)))
    return Step({}, Ownership(wanted, wanted), wanted - available), wanted | stacked


def _alone(specs: Sequence[ValueSpec], names: list[str]) -> Positions:
    """Return the positions of the values that have one of some names, and occur once."""
    counts, chosen = Counter(spec.name for spec in specs), set(names)
    return Positions([i for i, x in enumerate(specs) if x.name in chosen and counts[x.name] == 1])


class _Buffers:
    """The program's own arrays, each by the name of the value that it was made for."""

    def __init__(self) -> None:
        self._seen_by: dict[str, frozenset[str]] = {}  # the arrays that a live value may view
        self._viewers: Counter[str] = Counter()
        self._whole: dict[str, str] = {}  # the array of which a value is certain to be all

    def add_own(self, name: str) -> None:
        self._whole[name] = name
        self._add(name, frozenset([name]))

    def add_results(self, node: Node, own: Positions) -> None:
        if not node.is_constant and is_fresh(node):
            for spec in node.outputs:
                self.add_own(spec.name)
            return
        for position, viewed in enumerate(viewed_inputs(node)):
            name, inputs = node.outputs[position].name, [node.inputs[i].name for i in viewed]
            if position in own:
                self.add_own(name)
                continue
            self._add(name, frozenset().union(*[self._seen_by.get(x, ()) for x in inputs]))
            if node.op in WHOLE_VIEWS and inputs[0] in self._whole:
                self._whole[name] = self._whole[inputs[0]]

    def release(self, names: list[str]) -> None:
        for name in names:
            for buffer in self._seen_by.pop(name, ()):
                self._viewers[buffer] -= 1

    def is_private(self, name: str) -> bool:
        """Tell whether a value is all of an own array, which no other live value can see."""
        return name in self._whole and self._viewers[self._whole[name]] == 1

    def is_view(self, name: str) -> bool:
        return self._whole[name] != name

    def _add(self, name: str, buffers: frozenset[str]) -> None:
        self._seen_by[name] = buffers
        for buffer in buffers:
            self._viewers[buffer] += 1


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
