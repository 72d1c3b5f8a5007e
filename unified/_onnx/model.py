"""A whole model: its inputs, the named sizes that they give, and its outputs."""

import onnx
from onnx import helper

from unified._errors import UnsupportedOpError
from unified._graph.sizes import check_sizes_are_given
from unified._interface.dim import Dim, name_of
from unified._interface.dtypes import int64, real_dtype
from unified._interface.graph import Graph
from unified._onnx.builder import Builder, Refusal, port
from unified._onnx.emitter import emit_graph, prepared
from unified._onnx.value import Value
from unified._version import __version__

# ONNX Runtime cannot load the newest versions, which onnx would choose.
OPSET = 21
IR_VERSION = 10


def as_model(graph: Graph) -> onnx.ModelProto:
    """Return the model for a graph, or raise `UnsupportedOpError`."""
    check_sizes_are_given("to_onnx", graph)
    if not graph.outputs:
        raise UnsupportedOpError(f"to_onnx: {graph.name} has no outputs, and a model needs one.")
    builder = Builder({spec.name for spec in graph.inputs})
    outputs = [port(builder.names.fresh(spec.name), spec) for spec in graph.outputs]
    inputs = [Value(builder, spec.name, real_dtype(spec.dtype)) for spec in graph.inputs]
    _read_sizes(builder, graph, inputs)
    results = emit_graph(builder, prepared(graph), inputs)
    ports = [port(spec.name, spec) for spec in graph.inputs]
    model = helper.make_model(
        builder.finish(graph.name or "graph", ports, results, outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="unified",
        producer_version=__version__,
    )
    try:
        builder.store_constants(model.graph)
    except Refusal as refusal:
        raise UnsupportedOpError(f"to_onnx: {refusal}.") from None
    return model


def _read_sizes(builder: Builder, graph: Graph, inputs: list[Value]) -> None:
    """Take each name from its first axis, and check the others: ONNX Runtime does not."""
    others = []
    for spec, x in zip(graph.inputs, inputs, strict=True):
        for axis, size in enumerate(spec.shape):
            if isinstance(size, Dim):
                given = builder.node("Shape", [x], int64, start=axis, end=axis + 1).reshape()
                name = name_of(size)
                if name is None or builder.named_sizes.setdefault(name, given) is not given:
                    others.append((given, size, f"axis {axis} of {spec.name} is not {size}"))
    for given, size, message in others:
        builder.guard(~given.equals(builder.size(size)), message)
