"""The one place where a lower layer calls a higher one.

Some public methods of `Tensor`, `Dim`, `Graph` and `Context` do work that belongs to a higher
layer: `x + y` is an op, and `graph.save()` writes a file. They call it through this module, which
imports each function on first use. Type checkers see ordinary imports.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import unified as namespace
    from unified._autodiff.graphs import with_gradients
    from unified._files.graphs import save_graph
    from unified._graph.compiling import executable_for
    from unified._graph.dot import as_dot
    from unified._graph.layout import call_graph
    from unified._graph.library import FunctionLibrary
    from unified._graph.passes.optimising import optimise_keeping_gradients
    from unified._graph.text import as_text
    from unified._graph.trace import Trace
    from unified._onnx import export
    from unified._ops.indexing import getitem, with_item
    from unified._ops.inspection import API_VERSIONS
    from unified._runtime.numerics import run_checked
    from unified._tensor.weak import size_as_scalar
else:
    namespace = sys.modules["unified"]  # it is still being imported, so use its names only in calls

_MODULES = {
    "API_VERSIONS": "_ops.inspection",
    "FunctionLibrary": "_graph.library",
    "as_dot": "_graph.dot",
    "as_text": "_graph.text",
    "call_graph": "_graph.layout",
    "executable_for": "_graph.compiling",
    "export": "_onnx",
    "getitem": "_ops.indexing",
    "optimise_keeping_gradients": "_graph.passes.optimising",
    "run_checked": "_runtime.numerics",
    "save_graph": "_files.graphs",
    "size_as_scalar": "_tensor.weak",
    "with_gradients": "_autodiff.graphs",
    "with_item": "_ops.indexing",
}

__all__ = [
    "API_VERSIONS", "FunctionLibrary", "Trace", "as_dot", "as_text", "call_graph", "executable_for",
    "export", "getitem", "namespace", "optimise_keeping_gradients", "run_checked", "save_graph",
    "size_as_scalar", "with_gradients", "with_item",
]  # fmt: skip

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(f"unified.{_MODULES[name]}"), name))
