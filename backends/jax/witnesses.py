"""Choosing the few values whose lack of a NaN shows that no guard was needed.

A plain product differs from a guarded one only where it is NaN, but for the sign of a zero. That
NaN flows on, mostly into something small such as a sum, and many flow into the same: the *witness*.
A guard is left out if it has a witness, and that costs less than all the guards that share it.
"""

from dataclasses import dataclass
from math import prod

import unified as un
from unified.extend import Node, ValueSpec

from .._shared.indices import makers_in
from .kernels.flags import MAX_FUSED
from .kernels.products import PLAIN, is_spelled_out
from .nan_flow import has_floats, keeps_nan_of, lasting_state, may_drop_nan

UNGUARDED = {"multiply_no_nan": "multiply", "divide_keeping_zeros": "divide"}
EXTREMA = ("max", "min")  # their guard is a second pass, since XLA's own may lose a NaN

# Costs are counted in guards of one element.
_PER_GUARD = 8
_PER_ELEMENT_READ = 3
_PER_KERNEL = 200
_STEPS_OF_A_WHILE_LOOP = 100
_STORED = frozenset({"matmul", "scatter_add", "sum", *PLAIN})


@dataclass(eq=False)
class Witness:
    """What it costs to look at a value for a whole call, and what that saves."""

    cost: int
    saving: int = 0
    is_needed: bool = False  # by a product that has no cheap guard

    @property
    def pays(self) -> bool:
        return self.is_needed or self.saving >= self.cost


def needs_witness(node: Node) -> bool:
    """Tell whether a node is a product that masks, and takes long to compile with its repair."""
    if node.op not in PLAIN or node.outputs[0].dtype.kind in "biu":
        return False
    size = prod(node.outputs[0].shape)
    is_small = node.op == "matmul_no_nan" and is_spelled_out(node.inputs[0].shape[-1], size)
    return size > 0 and not is_small


class Plan:
    """The witnesses of a graph that runs `runs` times. A NaN in one of `exits` reaches that one."""

    def __init__(self, graph: un.Graph, runs: int, exits: dict[str, Witness]) -> None:
        self.graph = graph
        self.offered: dict[str, Witness] = {}  # by the name of the value
        self.relying: dict[str, Witness] = {}  # by the name of the guarded node
        self.inner: dict[str, dict[str, Plan]] = {}
        self._runs, self._maker = runs, makers_in(graph)
        self._outputs = {spec.name for spec in graph.outputs}
        # A NaN in a value is sure to reach a witness; or all uses lead to one, and may drop it.
        self._sure = exits
        self._sole: dict[str, Witness | None] = dict.fromkeys(self._outputs)
        for node in reversed(graph.nodes):
            if node.runs_subgraphs:
                self._control(node)
            elif len(node.outputs) == 1 and not node.is_constant:
                self._op(node)
            else:
                self._sole.update(dict.fromkeys(x.name for x in node.inputs))

    def witnesses(self) -> list[Witness]:
        """Return those that pay, in this graph and its subgraphs."""
        inner = [
            x for plans in self.inner.values() for plan in plans.values() for x in plan.witnesses()
        ]
        return [x for x in self.offered.values() if x.pays] + inner

    def _op(self, node: Node) -> None:
        (result,), plain = node.outputs, node
        is_stored = node.op in _STORED or result.name in self._outputs
        if is_stored and (needs_witness(node) or has_floats(result)):
            self._offer(node, result)
        sure = self._sure.get(result.name)
        has_cheap_guard = node.op in UNGUARDED or (node.op in PLAIN and not needs_witness(node))
        witness = _better(sure, self._sole.get(result.name))
        if needs_witness(node):
            if witness is None:
                sure = witness = self.offered[result.name]
            witness.is_needed = True
            self.relying[node.name], plain = witness, node._replace(op=PLAIN[node.op])
        elif has_cheap_guard and has_floats(result) and witness is not None:
            self._rely(node, witness, prod(result.shape))
            plain = node._replace(op=PLAIN.get(node.op) or UNGUARDED[node.op])
        elif node.op in EXTREMA and (of_input := self._sure.get(node.inputs[0].name)):
            self._rely(node, of_input, _PER_ELEMENT_READ * prod(node.inputs[0].shape))
        if has_cheap_guard and sure is not witness:
            sure = None  # the guard may stay, though that witness does
        kept = {x.name for x in keeps_nan_of(self._maker, plain)}
        for x in node.inputs:
            if x.name in kept:
                self._reaches(x, sure)
            end = witness if x.name in kept or may_drop_nan(node) else None
            self._sole[x.name] = end if self._sole.get(x.name, end) is end else None

    def _control(self, node: Node) -> None:
        for result in filter(has_floats, node.outputs):
            self._offer(node, result)
        may_not_end = any(
            x.op == "while_loop" for x in self.graph.replace(nodes=[node]).all_nodes()
        )
        exits: dict[str, Witness] = {}
        if node.op == "scan" and not may_not_end:
            body, carried = node.attrs["body"], node.attrs["carried"]
            lasts = lasting_state(body, carried) + [True] * (len(node.outputs) - carried)
            for inner, result, is_lasting in zip(body.outputs, node.outputs, lasts, strict=True):
                if is_lasting and result.name in self._sure:
                    exits[inner.name] = self._sure[result.name]
        steps = _STEPS_OF_A_WHILE_LOOP if node.op == "while_loop" else node.attrs.get("length", 1)
        self.inner[node.name] = {
            key: Plan(graph, self._runs * max(steps, 1), exits.copy())
            for key, graph in node.subgraphs().items()
        }
        self._sole.update(dict.fromkeys(x.name for x in node.inputs))
        if may_not_end:  # on a wrong value, so what comes before it needs a witness before it
            self._sure, self._sole = {}, dict.fromkeys(self._sole)

    def _offer(self, node: Node, result: ValueSpec) -> None:
        size = prod(result.shape)
        if PLAIN.get(node.op, node.op) == "matmul":  # its first row and column tell
            size = prod(result.shape[:-2]) * sum(result.shape[-2:])
        cost = _PER_ELEMENT_READ * size + (_PER_KERNEL if size > MAX_FUSED else _PER_GUARD)
        self.offered[result.name] = Witness(self._runs * cost)
        self._reaches(result, self.offered[result.name])

    def _rely(self, node: Node, witness: Witness, saving: int) -> None:
        witness.saving += self._runs * (saving + _PER_GUARD)
        self.relying[node.name] = witness

    def _reaches(self, value: ValueSpec, witness: Witness | None) -> None:
        if found := _better(self._sure.get(value.name), witness):
            self._sure[value.name] = found


def _better(first: Witness | None, second: Witness | None) -> Witness | None:
    """Of equals take the first, which is further on, so that more guards share it."""
    if first is None or second is None:
        return first or second
    return min(first, second, key=lambda x: (not x.is_needed, 0 if x.pays else x.cost))
