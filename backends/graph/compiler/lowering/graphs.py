"""Walking a graph: choosing the rule for each node, and which values to store."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import TypeAlias

import numpy as np

from unified import Graph, int64
from unified.extend import Node, ValueSpec, get_definition

from ...._shared.indices import makers_in
from ...._shared.types import Array, Size
from ..loops.expressions import OUTSIDE, Buffer, Position, estimate, is_native_dtype, is_small
from ..loops.statements import Copy, HostCall, Program, View
from .builder import Builder
from .host import host_function
from .values import ORIGIN, Lazy, Stored, Value, filled, row_major

# Called as rule(lowering, node, *operands). It gives one value, or a list of them.
Rule: TypeAlias = Callable[..., Value | Sequence[Value]]

# Of the inputs that are not row-major, by their positions. They count elements.
Strides: TypeAlias = Mapping[int, tuple[int, ...]]

RULES: dict[str, Rule] = {}
_CONDITIONS: dict[str, Callable[[Node], bool]] = {}

# A value that is read twice is computed twice, up to a cost that depends on how far off its
# memory would be: in the first caches, or beyond them.
_MAX_REPEATED_COST, _MAX_REPEATED_COST_IF_LARGE = 10, 14
_LARGE = 1 << 17
_ABOUT_ONCE = 1.25
# These keep the time per node, and Python's stack, within bounds.
_MAX_COST, _MAX_NESTING = 300, 24


def rule(*ops: str, when: Callable[[Node], bool] | None = None) -> Callable[[Rule], Rule]:
    """Make the decorated function the way to lower some ops; with `when`, only some nodes."""

    def register(function: Rule) -> Rule:
        _CONDITIONS.update(dict.fromkeys(ops, when) if when else {})
        RULES.update(dict.fromkeys(ops, function))
        return function

    return register


def is_native(node: Node) -> bool:
    """Tell whether a node becomes machine code, rather than a call of NumPy's kernel."""
    if node.op not in RULES or (node.op in _CONDITIONS and not _CONDITIONS[node.op](node)):
        return False
    specs = (*node.inputs, *node.outputs)
    return node.runs_subgraphs or all(is_native_dtype(spec.dtype) for spec in specs)


def lower_graph(graph: Graph, strides: Strides) -> Program:
    """Return the statements that compute a graph, with a loop for each value that is stored."""
    builder = Builder()
    inputs = [_argument(spec, strides.get(i)) for i, spec in enumerate(graph.inputs)]
    known: dict[str, int | Array] = {spec.name: i for i, spec in enumerate(graph.inputs)}
    known.update((x.outputs[0].name, x.attrs["value"]) for x in graph.nodes if x.is_constant)
    outputs: list[View] = []
    copies = []
    for spec, value in zip(graph.outputs, Lowering(builder, graph).run(inputs), strict=True):
        if spec.name not in known:
            known[spec.name] = len(inputs) + len(outputs)
            outputs.append(_argument(spec).view)
            copies.append(
                Copy(outputs[-1].buffer, builder.copy(value, 0, is_contiguous=True).view.buffer)
            )
    results = [known[spec.name] for spec in graph.outputs]
    return Program([x.view.buffer for x in inputs], outputs, results, [*builder.block, *copies])


def _argument(spec: ValueSpec, strides: tuple[int, ...] | None = None) -> Stored:
    span = prod(spec.shape)
    if strides is not None:
        span = 1 + sum(abs(step) * (n - 1) for n, step in zip(spec.shape, strides, strict=True))
    buffer = Buffer(spec.dtype, span, OUTSIDE)
    return Stored(View(buffer, ORIGIN, spec.shape, strides or row_major(spec.shape)), 0)


class Lowering:
    """Lowers the nodes of one graph into the builder's innermost block."""

    def __init__(self, builder: Builder, graph: Graph) -> None:
        self.builder = builder
        self.checked: dict[tuple[Value, Size, Size], Value] = {}  # with the range that it passed
        self.maker = makers_in(graph)
        self._graph = graph
        self._values: dict[str, Value] = {}
        self._constants: dict[str, Node] = {}
        self._outputs = {spec.name for spec in graph.outputs}
        self._uses_left = Counter(spec.name for node in graph.nodes for spec in node.inputs)
        self._uses_left.update(self._outputs)
        self._last_readers = {spec.name: node for node in graph.nodes for spec in node.inputs}
        self._reads = _count_reads(graph)
        self._readers: defaultdict[Buffer, list[str]] = defaultdict(list)
        self._for_host: list[Node] = []  # neighbours share one call

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        """Return the graph's outputs, given its inputs."""
        for spec, value in zip(self._graph.inputs, inputs, strict=True):
            self._values[spec.name] = value
        for node in self._graph.nodes:
            if node.is_constant:
                self._constants[node.outputs[0].name] = node
            elif is_native(node):
                self._lower(node)
            else:
                self._for_host.append(node)
        self._call_host()  # even if nothing reads its results, it may be a check
        return [self._value(spec) for spec in self._graph.outputs]

    def subgraph(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        """Lower the body of a loop or a branch, whose block is open."""
        return Lowering(self.builder, graph).run(inputs)

    def only_reader(self, spec: ValueSpec) -> Node | None:
        """Return the node that reads a value, if there is no other use of it."""
        if self._uses_left[spec.name] != 1:
            return None
        return self._last_readers.get(spec.name)

    def release(self, x: Value) -> None:
        """Store the small values that still read from `x`, so that it can be updated in place."""
        if isinstance(x, Stored) and x.is_whole:
            for name in self._readers.pop(x.view.buffer, ()):
                value = self._values[name]
                if self._uses_left[name] and 2 * estimate(value.size) <= estimate(x.size):
                    copy = self.builder.copy(value, self.builder.depth_for(value))
                    self._values[name] = copy.limited(value.limits)

    def _lower(self, node: Node) -> None:
        if node.runs_subgraphs:  # it may update any input that is like one of its outputs
            results_like = {(spec.shape, spec.dtype) for spec in node.outputs}
            for spec in node.inputs:
                if (spec.shape, spec.dtype) in results_like:
                    self.release(self._value(spec))
        operands = [self._value(spec) for spec in node.inputs]
        self._uses_left.subtract(spec.name for spec in node.inputs)
        if operands and not get_definition(node.op).may_be_view:
            # What a loop does not change is computed once, ahead of it.
            depth = max(x.depth for x in operands)
            operands = [x if x.depth == depth else self.builder.cheap(x) for x in operands]
        results: Value | Sequence[Value]
        if _is_empty(node):
            results = [filled(spec.shape, 0, spec.dtype) for spec in node.outputs]
        else:
            results = RULES[node.op](self, node, *operands)
        values = [results] if isinstance(results, Value) else results
        for spec, value in zip(node.outputs, values, strict=True):
            self._bind(spec.name, self._placed(spec.name, value))

    def _placed(self, name: str, value: Value) -> Value:
        """Store a value now if that is cheaper than leaving it to its readers."""
        if not isinstance(value, Lazy):
            return value
        if value.cost > _MAX_COST or value.nesting > _MAX_NESTING:
            return self.builder.stored(value)
        if value.is_free:
            return value
        if name in self._outputs:
            return self.builder.contiguous(value)
        is_large = estimate(value.size) >= _LARGE
        limit = _MAX_REPEATED_COST_IF_LARGE if is_large else _MAX_REPEATED_COST
        is_dear = value.cost > limit or is_small(value.shape)
        return self.builder.stored(value) if is_dear and self._reads[name] > _ABOUT_ONCE else value

    def _bind(self, name: str, value: Value) -> None:
        self._values[name] = value
        for buffer in value.sources:
            self._readers[buffer].append(name)

    def _value(self, spec: ValueSpec) -> Value:
        if spec.name not in self._values:
            if spec.name in self._constants:
                self._values[spec.name] = _constant(self._constants[spec.name].attrs["value"])
            else:
                self._call_host()
        return self.builder.best(self._values[spec.name])

    def _call_host(self) -> None:
        nodes, self._for_host = self._for_host, []
        if not nodes:
            return
        made = {spec.name: spec for node in nodes for spec in node.outputs}
        taken = {x.name: x for node in nodes for x in node.inputs if x.name not in made}
        self._uses_left.subtract(spec.name for node in nodes for spec in node.inputs)
        constants = [self._constants[name] for name in taken if name in self._constants]
        inputs = [spec for name, spec in taken.items() if name not in self._constants]
        outputs = [spec for name, spec in made.items() if self._uses_left[name]]
        builder, depth = self.builder, self.builder.depth
        sources = [builder.stored(self._value(spec)).view for spec in inputs]
        targets = [builder.allocate(spec.shape, spec.dtype, depth) for spec in outputs]
        run = host_function(Graph(self._graph.name, inputs, [*constants, *nodes], outputs))
        label = ", ".join(dict.fromkeys(node.op for node in nodes))
        builder.add(HostCall(label, run, sources, [x.view for x in targets]), depth)
        for spec, target in zip(outputs, targets, strict=True):
            self._bind(spec.name, target)


def _is_empty(node: Node) -> bool:
    """An update of an empty array may still have an index to refuse."""
    op = get_definition(node.op)
    return op.output_count == 1 and not op.updates_first and 0 in node.outputs[0].shape


def _count_reads(graph: Graph) -> defaultdict[str, float]:
    """Return how often each value is read, looking through its views. A slice counts in part."""
    reads: defaultdict[str, float] = defaultdict(float, {x.name: 1 for x in graph.outputs})
    for node in reversed(graph.nodes):
        count: float = 1
        if node.inputs and get_definition(node.op).may_be_view:
            count, whole = reads[node.outputs[0].name], node.inputs[0].shape
            if node.op == "slice" and not is_small(whole):
                count *= max(
                    estimate(prod(node.outputs[0].shape)) / max(estimate(prod(whole)), 1), 0.1
                )
        for name in {spec.name for spec in node.inputs}:
            reads[name] += count
    return reads


def _constant(array: Array) -> Value:
    """Return a constant as a number, as a count, or else from memory."""
    dtype, shape = array.dtype, array.shape
    if is_native_dtype(dtype) and not array.size:
        return filled(shape, 0, dtype)
    # What was broadcast is stored once.
    distinct = array[tuple([slice(None) if stride else slice(1) for stride in array.strides])]
    flat = np.require(distinct, requirements=("C", "A")).reshape(-1)
    bits = flat.view(f"u{dtype.itemsize}") if is_native_dtype(dtype) else None
    if bits is not None and bits[0] == bits[-1] and (bits == bits[0]).all():
        return filled(shape, flat[0], dtype)
    limits = (int(flat.min()), int(flat.max()) + 1) if dtype.kind in "iu" else None
    is_count = dtype == int64 and limits == (0, array.size) and flat.size == array.size
    if is_count and (np.diff(flat) == 1).all():
        return Lazy(shape, dtype, lambda place: Position(*place), is_flat=True).limited(limits)
    steps = zip(distinct.shape, row_major(distinct.shape), strict=True)
    strides = tuple([0 if size == 1 else stride for size, stride in steps])
    view = View(Buffer(dtype, flat.size, OUTSIDE, flat), ORIGIN, shape, strides)
    return Stored(view, 0).limited(limits)
