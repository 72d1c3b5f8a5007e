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
    from unified._numpy.calls import call_numpy_function, call_numpy_ufunc, scipy_ufunc
    from unified._onnx import export
    from unified._ops.indexing import getitem, with_item
    from unified._ops.inspection import API_VERSIONS
    from unified._runtime.numerics import run_checked
    from unified._tensor.access import present_handle
    from unified._tensor.dispatch import apply_to_mixed, promoted_inputs
    from unified._tensor.plans.making import make_plan
    from unified._tensor.weak import size_as_scalar
else:
    namespace = sys.modules["unified"]  # it is still being imported, so use its names only in calls

_MODULES = {
    "_autodiff.graphs": ["with_gradients"],
    "_files.graphs": ["save_graph"],
    "_graph.compiling": ["executable_for"],
    "_graph.dot": ["as_dot"],
    "_graph.layout": ["call_graph"],
    "_graph.library": ["FunctionLibrary"],
    "_graph.passes.optimising": ["optimise_keeping_gradients"],
    "_graph.text": ["as_text"],
    "_numpy.calls": ["call_numpy_function", "call_numpy_ufunc", "scipy_ufunc"],
    "_onnx": ["export"],
    "_ops.indexing": ["getitem", "with_item"],
    "_ops.inspection": ["API_VERSIONS"],
    "_runtime.numerics": ["run_checked"],
    "_tensor.access": ["present_handle"],
    "_tensor.dispatch": ["apply_to_mixed", "promoted_inputs"],
    "_tensor.plans.making": ["make_plan"],
    "_tensor.weak": ["size_as_scalar"],
}

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"unified.{module}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
