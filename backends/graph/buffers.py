"""Deciding which ops of a program may write their result over an input."""

import inspect
from collections import Counter
from functools import cache

import numpy as np

import unified as un
from unified._graph.graph import Node

from .control import KERNEL_MAKERS
from .kernels import has_kernel, kernel_for, returns_new_array


def plan_overwrites(graph: un.Graph, last_uses: list[list[str]]) -> list[str | None]:
    """Return, for each node, the name of the input whose buffer it may overwrite, or None.

    That takes a buffer which the program itself made, and which no other live value can see.
    """
    buffer_of: dict[str, str] = {}  # each buffer goes by the name of the value that it was made for
    viewers: Counter[str] = Counter()
    plan = []
    for node, finished in zip(graph.nodes, last_uses, strict=True):
        is_free = [name for name in finished if buffer_of.get(name) == name and viewers[name] == 1]
        plan.append(_overwritten(node, is_free) if is_free else None)
        if node.op in KERNEL_MAKERS:  # any input may live on in an output, so none is freed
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


def _overwritten(node: Node, free: list[str]) -> str | None:
    if not _takes_out(node.op) or not (result := node.outputs[0]).shape:
        return None
    # An elementwise op can write over any input. The others update their first, if it is only that.
    is_elementwise = isinstance(kernel_for(node.op, "graph"), np.ufunc)
    names = [spec.name for spec in node.inputs]
    for spec in node.inputs if is_elementwise else node.inputs[:1]:
        fits = spec.shape == result.shape and spec.dtype == result.dtype
        if fits and spec.name in free and (is_elementwise or names.count(spec.name) == 1):
            return spec.name
    return None


@cache
def _takes_out(op: str) -> bool:
    if not has_kernel(op):
        return False
    kernel = kernel_for(op, "graph")
    if isinstance(kernel, np.ufunc):
        return kernel.signature is None  # matmul would copy an input that it is to overwrite
    return inspect.isfunction(kernel) and "out" in inspect.signature(kernel).parameters
