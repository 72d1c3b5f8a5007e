"""Tracing the backward functions of custom gradients, so that a graph holds no Python code.

A sealed node has more inputs, at the end: the values that its backward function closed over. Its
attribute `backward` is a graph from those, the node's outputs and their gradients, to the gradient
of each argument. A function that cannot be traced stays as it is.
"""

from collections.abc import Collection, Sequence
from contextvars import ContextVar

from unified._errors import GradientError
from unified._graph.capture import CapturingTrace
from unified._graph.edits import rewired, without_dead_code
from unified._graph.trace import TracedHandle
from unified._interface.context import TensorHandle
from unified._interface.graph import Graph, Node
from unified._interface.scopes import Names
from unified._interface.spec import NamedSpec
from unified._interface.stack import Stack
from unified._ops.complex_numbers import as_gradient
from unified._ops.creation import zeros
from unified._primitives.markers import CUSTOM_GRADIENT, MAX_SEALED_ORDER
from unified._support.source import at
from unified._tensor.access import read
from unified._tensor.tensor import Tensor, box

_order: ContextVar[int] = ContextVar("unified.sealing", default=0)


def sealed(
    graph: Graph, captured: Sequence[Tensor], stack: Stack, outer: Collection[int] = ()
) -> tuple[Graph, list[Tensor]]:
    """Seal a graph whose last inputs are `captured`; its backward functions may capture more.

    `outer` has the serial numbers of the values of the graphs that this one is being sealed into.
    """
    if not any(map(is_unsealed, graph.nodes)):
        graph._closed_over = {}  # no Python function is left to hold any value
        return graph, list(captured)
    sealer = _Sealer(graph, captured, stack, outer)
    nodes = []
    for node in graph.nodes:
        nodes.append(sealer.attempt(node) if is_unsealed(node) else node)
        sealer.made.update((spec.name, spec) for spec in node.outputs)
    result = graph.replace(inputs=sealer.inputs, nodes=nodes)
    if not any(map(is_unsealed, nodes)):
        result._closed_over = {}
    return result, sealer.captured


def is_unsealed(node: Node) -> bool:
    """Tell whether a node holds a Python function as its gradient."""
    return node.op == CUSTOM_GRADIENT.name and not isinstance(node.attrs["backward"], Graph | None)


def refuse_unsealed(op: str, node: Node) -> None:
    """Raise for a node that cannot leave this process."""
    if is_unsealed(node):
        raise GradientError(
            f"{op}: the custom gradient of {node.attrs['label']} cannot be saved, since its "
            "backward function cannot be traced. Write that in ops, with no reading of values "
            f"and no update of a tensor from outside.{at(node.source)}"
        )


class _BackwardTrace(CapturingTrace):
    """May capture the values of the graph that is being sealed, though their trace has ended."""

    def __init__(self, label: str, caller: Stack, known: Collection[int]) -> None:
        super().__init__(label, caller)
        self._known = known

    def _capture(self, tensor: Tensor, handle: TensorHandle) -> Tensor:
        if not isinstance(handle, TracedHandle) or handle.serial_number not in self._known:
            return super()._capture(tensor, handle)
        self.captured.append(box(handle))
        self.stand_ins.append(tensor._standing_for(self.add_input(handle, "saved")))
        return self.stand_ins[-1]


class _Sealer:
    def __init__(
        self, graph: Graph, captured: Sequence[Tensor], stack: Stack, outer: Collection[int]
    ) -> None:
        self.inputs, self.captured = list(graph.inputs), list(captured)
        self.made = {spec.name: spec for spec in graph.inputs}
        self._stack = stack
        self._names = Names(graph._names())
        self._own = {serial: name for name, serial in graph._closed_over.items()}
        self._known = {*self._own, *outer}
        last = self.inputs[len(self.inputs) - len(captured) :]
        self._captured_as = dict(zip(map(id, captured), last, strict=True))

    def attempt(self, node: Node) -> Node:
        """Return the node sealed, or else as it is."""
        if _order.get() >= MAX_SEALED_ORDER:
            return node._replace(attrs={**node.attrs, "backward": None})
        token = _order.set(_order.get() + 1)
        try:
            backward, captured = sealed(*self._trace_backward(node), self._stack, self._known)
            return node if backward._closed_over else self._joined(node, backward, captured)
        except Exception:  # it may still work on real values; if not, it raises when it runs
            return node
        finally:
            _order.reset(token)

    def _trace_backward(self, node: Node) -> tuple[Graph, list[Tensor]]:
        arguments = node.inputs[node.attrs["count"] :][: node.attrs["arity"]]
        trace = _BackwardTrace(f"{node.attrs['label']}_backward", self._stack, self._known)

        def gradients(*seeds: Tensor) -> list[NamedSpec]:
            tensors = [
                zeros(x.shape, x.dtype) if g is None else as_gradient(g, x.dtype)
                for g, x in zip(node.attrs["backward"](*seeds), arguments, strict=True)
            ]
            return [trace.spec_of(read(tensor, trace.stack)) for tensor in tensors]

        try:
            seeds = [box(trace.add_input(spec, "gradient")) for spec in node.outputs]
            traced = trace.finish(trace.stack.call(gradients, *seeds))
            if traced.written:
                raise ValueError("a graph cannot update a tensor")
            return traced.graph, trace.captured
        finally:
            trace.close()

    def _joined(self, node: Node, backward: Graph, captured: list[Tensor]) -> Node:
        """Return the node that feeds `backward` what it captured."""
        count, names = len(node.outputs), Names(backward._names())
        outputs = {x.name: NamedSpec(x.shape, x.dtype, names.fresh("output")) for x in node.outputs}
        saved: dict[str, NamedSpec] = {}
        replacements = {}
        for tensor, spec in zip(captured, backward.inputs[count:], strict=True):
            name = self._name_of(tensor)
            replacements[spec.name] = outputs.get(name) or saved.setdefault(name, spec)
        backward = backward.replace(
            inputs=(*saved.values(), *outputs.values(), *backward.inputs[:count]),
            nodes=[rewired(inner, replacements) for inner in backward.nodes],
        )
        return node._replace(
            inputs=(*node.inputs, *[self.made[name] for name in saved]),  # none is made later
            attrs={**node.attrs, "backward": without_dead_code(backward)},
        )

    def _name_of(self, tensor: Tensor) -> str:
        """Return the graph's value for a tensor, which becomes an input if it is from outside."""
        if tensor._handle.serial_number in self._own:
            return self._own[tensor._handle.serial_number]
        if id(tensor) not in self._captured_as:
            spec = NamedSpec(tensor.shape, tensor.dtype, self._names.fresh("captured"))
            self._captured_as[id(tensor)] = self.made[spec.name] = spec
            self.inputs.append(spec)
            self.captured.append(tensor)
        return self._captured_as[id(tensor)].name
