"""Compiling a graph with `mx.compile`, in stretches between the ops that MLX has no kernel for."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

import mlx.core as mx

import unified as un
from unified.extend import Node, fallback_operation, optimize

from .kernels import KERNELS

Values = dict[str, un.TensorHandle]  # by their names in the graph


def compiled(context: un.Context, graph: un.Graph) -> Callable[..., tuple[un.TensorHandle, ...]]:
    """Return a function from a handle for each input of `graph` to one for each output."""
    graph = optimize(graph)
    # These go in as arguments, so that kernels that differ only in a number are compiled once.
    constants = {
        x.outputs[0].name: context.handle(x.attrs["value"]) for x in graph.nodes if x.is_constant
    }
    nodes = [node for node in graph.nodes if not node.is_constant]
    needed, steps = {spec.name for spec in graph.outputs}, []
    for has_kernel, group in groupby(reversed(nodes), lambda node: node.op in KERNELS):
        stretch = list(group)[::-1]
        if has_kernel:
            steps.insert(0, on_mlx(context, stretch, needed))
        else:
            steps.insert(0, partial(on_host, context, stretch))
        needed.update(spec.name for node in stretch for spec in node.inputs)

    def run(*inputs: un.TensorHandle) -> tuple[un.TensorHandle, ...]:
        values = constants | {spec.name: x for spec, x in zip(graph.inputs, inputs, strict=True)}
        for step in steps:
            step(values)
        return tuple(values[spec.name] for spec in graph.outputs)

    return run


def on_mlx(
    context: un.Context, nodes: Sequence[Node], needed: set[str]
) -> Callable[[Values], None]:
    """Return a step that adds those results of `nodes` to the values that are `needed` later."""
    made = {node.outputs[0].name for node in nodes}
    taken = sorted({spec.name for node in nodes for spec in node.inputs} - made)
    given = sorted(made & needed)

    @mx.compile
    def program(*inputs: mx.array) -> list[mx.array]:
        arrays = dict(zip(taken, inputs, strict=True))
        for node in nodes:
            operands = [arrays[spec.name] for spec in node.inputs]
            arrays[node.outputs[0].name] = KERNELS[node.op](*operands, **node.attrs)
        return [arrays[name] for name in given]

    def step(values: Values) -> None:
        results = program(*[values[name].native for name in taken])
        mx.eval(results)
        values.update(zip(given, map(context.from_native, results), strict=True))

    return step


def on_host(context: un.Context, nodes: Sequence[Node], values: Values) -> None:
    """Let the library run checks of indices, custom ops, and its `linalg`, `fft` and `special`."""
    for node in nodes:
        operands = [values[spec.name] for spec in node.inputs]
        results = fallback_operation(context, node.op).execute(*operands, **node.attrs)
        values.update(zip([spec.name for spec in node.outputs], results, strict=True))
