"""Mutators that are wrong by 1% only when compiled: beside another op, or with a constant.

Each is a condition on a `Place`.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

import unified as un
from unified._interface.graph import Node
from unified._interface.replay import replay, run_node
from unified._interface.wrapper import stack_of

from .backend import Delegating
from .mutator import Mutator, when
from .surroundings import off

_NEIGHBOURS = {
    "an elementwise op": {"add", "subtract", "multiply", "negative", "exp", "where", "bitwise_xor"},
    "a view": {"permute_dims", "slice", "flip", "reshape"},
    "a reduction": {"sum", "max", "min", "any", "all"},
}


@dataclass(frozen=True)
class Place:
    """A node in its graph."""

    graph: un.Graph
    node: Node

    def producers(self):
        names = {spec.name for spec in self.node.inputs}
        return [node for node in self.graph.nodes if names & {x.name for x in node.outputs}]

    def consumers(self):
        names = {spec.name for spec in self.node.outputs}
        return [node for node in self.graph.nodes if names & {x.name for x in node.inputs}]

    def constants(self):
        return [np.asarray(node.attrs["value"]) for node in self.producers() if node.is_constant]

    def is_returned(self):
        return bool({x.name for x in self.node.outputs} & {x.name for x in self.graph.outputs})


class Fusing(Delegating):
    """Its kernels are right. Compiled, `op` is wrong in each place for which `condition` holds."""

    def __init__(self, op, condition):
        super().__init__(op)
        self._condition = condition

    def compile(self, graph):
        wrong = {
            node.outputs[self._op.output].name
            for node in graph.nodes
            if node.op == self._op.name and self._condition(Place(graph, node))
        }

        def spoil(node, stack, inputs):
            outputs = run_node(node, stack, inputs)
            for spec, handle in zip(node.outputs, outputs, strict=True):
                if spec.name in wrong:
                    with np.errstate(all="ignore"):
                        handle.native = np.asarray(off(handle.native))
            return outputs

        def run(*inputs):
            stack = stack_of(self)
            return stack.call(replay, graph, stack, list(map(stack.adopt, inputs)), spoil)

        return run


def _is_fed_by(ops, place):
    return any(node.op in ops for node in place.producers())


def _feeds(ops, place):
    return not place.is_returned() and any(node.op in ops for node in place.consumers())


def _is_used_and_returned(place):
    return place.is_returned() and bool(place.consumers())


def _has_constant_array(place):
    return any(len(np.unique(x)) > 1 for x in place.constants())


def _has_constant(value, place):
    return any(x.size and (x == value).all() for x in place.constants())


_mutator = partial(Mutator, backend=Fusing)
_ONE_OPERAND = when(lambda op: len(op.operands) < 2, "with a constant operand it is a constant")

MUTATORS = [
    *[
        _mutator("fusion", f"wrong when {role} {name}", partial(condition, ops))
        for role, condition in (("fed by", _is_fed_by), ("feeding", _feeds))
        for name, ops in _NEIGHBOURS.items()
    ],
    _mutator("fusion", "wrong when both used and returned", _is_used_and_returned),
    _mutator("constant", "wrong for a constant array", _has_constant_array, [_ONE_OPERAND]),
    *[
        _mutator(
            "constant",
            f"wrong for the constant {value}",
            partial(_has_constant, value),
            [
                _ONE_OPERAND,
                *[when(lambda op: not op.takes_kind("f"), "it takes no real float")]
                * (value == 0.5),
            ],
        )
        for value in (0, 1, -1, 2, 0.5)
    ],
]
