"""What backends, gradient rules and graph passes need beyond `unified`.

The built-in backends and rules use nothing else, so a plugin can do all that they do.
"""

import typing as _typing
from importlib import import_module as _import_module

from unified._autodiff.recording import ConsumingBackward, SparseBackward
from unified._extend.backends import adopt
from unified._interface.annotations import annotation
from unified._interface.context import next_serial_number
from unified._interface.definitions import Definition, fallback_operation, get_definition
from unified._interface.devices import as_device
from unified._interface.dtypes import as_dtype
from unified._interface.eager import host_handle, host_operation, quick_ufunc
from unified._interface.guard import kernel_failure
from unified._interface.host import HostContext, host_backend
from unified._interface.ownership import is_sole_holder, may_consume
from unified._interface.spec import ValueSpec
from unified._interface.traits import Linear
from unified._ops.complex_numbers import adjoint
from unified._support.source import user_source
from unified._tensor.composition import Composition
from unified._tensor.conversion import host_array

# What eager work does not need loads on first use, by the table below.
if _typing.TYPE_CHECKING:
    from unified._extend.batching import register_batching
    from unified._extend.compositions import composition
    from unified._extend.distributed import has_left_group, rendezvous
    from unified._extend.graphs import attrs_key
    from unified._extend.ops import apply, apply_many
    from unified._extend.rules import binary_backward, broadcast_reduced, times_slope, unbroadcast
    from unified._extend.sizes import size_bounds, size_minimum, size_names
    from unified._graph.lowering import lower
    from unified._graph.manual import finalize
    from unified._graph.passes.optimising import optimize
    from unified._graph.passes.rewriting import Rewriter, rewrite
    from unified._graph.sizes import bind_sizes, substitute_sizes
    from unified._interface.graph import Node
    from unified._primitives.custom import CustomOp
    from unified._support.caching import BoundedCache
    from unified._support.garbage import without_collections

_LAZY = {
    "BoundedCache": "_support.caching.BoundedCache",
    "CustomOp": "_primitives.custom.CustomOp",
    "Node": "_interface.graph.Node",
    "Rewriter": "_graph.passes.rewriting.Rewriter",
    "apply": "_extend.ops.apply",
    "apply_many": "_extend.ops.apply_many",
    "attrs_key": "_extend.graphs.attrs_key",
    "binary_backward": "_extend.rules.binary_backward",
    "bind_sizes": "_graph.sizes.bind_sizes",
    "broadcast_reduced": "_extend.rules.broadcast_reduced",
    "composition": "_extend.compositions.composition",
    "finalize": "_graph.manual.finalize",
    "has_left_group": "_extend.distributed.has_left_group",
    "lower": "_graph.lowering.lower",
    "optimize": "_graph.passes.optimising.optimize",
    "register_batching": "_extend.batching.register_batching",
    "rendezvous": "_extend.distributed.rendezvous",
    "rewrite": "_graph.passes.rewriting.rewrite",
    "size_bounds": "_extend.sizes.size_bounds",
    "size_minimum": "_extend.sizes.size_minimum",
    "size_names": "_extend.sizes.size_names",
    "substitute_sizes": "_graph.sizes.substitute_sizes",
    "times_slope": "_extend.rules.times_slope",
    "unbroadcast": "_extend.rules.unbroadcast",
    "without_collections": "_support.garbage.without_collections",
}

if not _typing.TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> _typing.Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, _, attribute = _LAZY[name].rpartition(".")
        return globals().setdefault(name, getattr(_import_module(f"unified.{module}"), attribute))


def __dir__() -> list[str]:
    return sorted({*__all__, *[name for name in globals() if name.startswith("__")]})


# fmt: off
__all__ = [
    # Ops
    "apply", "apply_many", "get_definition", "Definition", "Linear", "Composition", "CustomOp",
    "composition", "register_batching",
    # Gradient rules
    "times_slope", "adjoint", "unbroadcast", "broadcast_reduced", "binary_backward",
    "SparseBackward",
    "ConsumingBackward",
    # Graphs and passes
    "Node", "ValueSpec", "annotation", "lower", "optimize", "rewrite", "Rewriter",
    "without_collections",
    # Named sizes
    "bind_sizes", "substitute_sizes", "size_names", "size_bounds", "size_minimum",
    # Backends
    "fallback_operation", "next_serial_number", "adopt", "as_device", "as_dtype", "host_array",
    "kernel_failure", "user_source", "host_backend", "HostContext", "attrs_key", "BoundedCache",
    "rendezvous", "has_left_group", "finalize", "may_consume", "is_sole_holder",
    "host_handle", "host_operation", "quick_ufunc",
]
# fmt: on
