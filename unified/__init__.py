"""Write numerical code once; run and differentiate it on NumPy, a graph or XLA."""

import os as _os
import typing as _typing
from importlib import import_module as _import_module
from math import e, inf, nan, pi

# Imported first, because the methods of `Tensor` and the ops are written in terms of each other.
from unified._tensor.tensor import Tensor

# isort: split
from unified._autodiff.registry import (
    Backward,
    ForwardOperation,
    GradientRegistry,
    gradient_registry,
    register_gradient,
)
from unified._autodiff.tape import GradientTape
from unified._autodiff.tape_context import TapeContext
from unified._autodiff.transforms import grad, value_and_grad, vjp
from unified._errors import (
    AlreadyExistsError,
    ArgumentError,
    BackendError,
    BoundsError,
    DomainError,
    DTypeError,
    FormatError,
    GradientError,
    MeaningWarning,
    MissingGradientError,
    NotFoundError,
    NumericsError,
    ShapeError,
    TraceError,
    UnifiedError,
    UnsupportedOpError,
)
from unified._interface.context import Context, Device, Operation, TensorHandle
from unified._interface.dim import Dim
from unified._interface.dtypes import DType as _DType
from unified._interface.dtypes import bool_ as bool
from unified._interface.dtypes import (
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from unified._interface.dtypes import load_bfloat16 as _load_bfloat16
from unified._interface.plugins import get_backend, list_backends, register_backend
from unified._interface.resources import ResourceManager
from unified._interface.spec import TensorSpec
from unified._interface.switching import backend, current_backend, set_default_backend
from unified._interface.wrapper import WrapperContext
from unified._ops.arithmetic import (
    abs,
    add,
    clip,
    div_no_nan,
    divide,
    floor_divide,
    hypot,
    maximum,
    minimum,
    multiply,
    multiply_no_nan,
    negative,
    positive,
    pow,
    reciprocal,
    remainder,
    sign,
    square,
    subtract,
)
from unified._ops.comparison import (
    equal,
    greater,
    greater_equal,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    not_equal,
    where,
)
from unified._ops.complex_numbers import conj, imag, real
from unified._ops.creation import (
    arange,
    asarray,
    astype,
    empty,
    empty_like,
    eye,
    from_dlpack,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from unified._ops.data_types import can_cast, finfo, iinfo, isdtype, result_type
from unified._ops.floats import ceil, copysign, floor, nextafter, round, signbit, trunc
from unified._ops.identity import identity_n, stop_gradient
from unified._ops.indexing import scatter_add, take, take_along_axis
from unified._ops.inspection import __array_namespace_info__
from unified._ops.linear_algebra import matmul, tensordot, vecdot
from unified._ops.logic import (
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
)
from unified._ops.manipulation import (
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    concat,
    expand_dims,
    flip,
    matrix_transpose,
    moveaxis,
    permute_dims,
    reshape,
    squeeze,
    stack,
)
from unified._ops.reductions import (
    all,
    any,
    argmax,
    argmin,
    count_nonzero,
    max,
    mean,
    min,
    prod,
    sum,
)
from unified._ops.statistics import std, var
from unified._ops.transcendental import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    exp,
    expm1,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)
from unified._primitives.primitive import Primitive, primitives
from unified._support.trees import (
    tree_flatten,
    tree_leaves,
    tree_map,
    tree_map_with_path,
    tree_unflatten,
)
from unified._tensor.variable import Variable
from unified._version import __version__ as __version__

# To keep `import unified` quick, what a simple gradient does not need loads on first use (`_LAZY`).
if _typing.TYPE_CHECKING:
    from unified import distributed, extend, fft, linalg, nn, optim, random, special
    from unified._autodiff.custom_gradient import custom_gradient
    from unified._autodiff.define_op import define_op
    from unified._autodiff.forward import jvp
    from unified._batching.jacobians import hessian, jacobian
    from unified._batching.vmap import vmap
    from unified._bridges.as_jax import as_jax
    from unified._bridges.as_torch import as_torch
    from unified._bridges.wrap_jax import wrap_jax
    from unified._bridges.wrap_torch import wrap_torch
    from unified._control.branches import cond
    from unified._control.checkpoint import checkpoint
    from unified._control.scan import scan
    from unified._control.while_loop import while_loop
    from unified._files import load, load_graph, save
    from unified._graph.function import function
    from unified._graph.making import make_graph
    from unified._graph.manual import placeholder
    from unified._interface.graph import Graph
    from unified._interface.scopes import name_scope
    from unified._ops.cumulative import cumulative_prod, cumulative_sum, diff
    from unified._ops.einsum import einsum
    from unified._ops.grids import meshgrid, tril, triu
    from unified._ops.padding import pad
    from unified._ops.repeating import repeat, roll, tile
    from unified._ops.sets import (
        isin,
        nonzero,
        unique_all,
        unique_counts,
        unique_inverse,
        unique_values,
    )
    from unified._ops.sorting import argsort, searchsorted, sort, top_k
    from unified._ops.splitting import split, unstack
    from unified._runtime.default_float import default_float
    from unified._runtime.numerics import check_numerics
    from unified._runtime.placement import device
    from unified._runtime.precision import matmul_precision
    from unified._runtime.profiler import profile
    from unified._wrap_numpy.wrapping import wrap_numpy

# `scipy` is not in `__all__`, where it would hide the real one.
_NAMESPACES = (
    "distributed", "extend", "fft", "linalg", "nn", "optim", "random", "scipy", "special"
)  # fmt: skip
_LAZY = {
    "_autodiff.custom_gradient": "custom_gradient",
    "_autodiff.define_op": "define_op",
    "_autodiff.forward": "jvp",
    "_batching.jacobians": "hessian jacobian",
    "_batching.vmap": "vmap",
    "_bridges.as_jax": "as_jax",
    "_bridges.as_torch": "as_torch",
    "_bridges.wrap_jax": "wrap_jax",
    "_bridges.wrap_torch": "wrap_torch",
    "_wrap_numpy.wrapping": "wrap_numpy",
    "_control.branches": "cond",
    "_control.checkpoint": "checkpoint",
    "_control.scan": "scan",
    "_control.while_loop": "while_loop",
    "_files": "load load_graph save",
    "_graph.function": "function",
    "_interface.graph": "Graph",
    "_graph.making": "make_graph",
    "_interface.scopes": "name_scope",
    "_graph.manual": "placeholder",
    "_ops.cumulative": "cumulative_prod cumulative_sum diff",
    "_ops.einsum": "einsum",
    "_ops.grids": "meshgrid tril triu",
    "_ops.padding": "pad",
    "_ops.repeating": "repeat roll tile",
    "_ops.sets": "isin nonzero unique_all unique_counts unique_inverse unique_values",
    "_ops.sorting": "argsort searchsorted sort top_k",
    "_ops.splitting": "split unstack",
    "_runtime.default_float": "default_float",
    "_runtime.numerics": "check_numerics",
    "_runtime.placement": "device",
    "_runtime.precision": "matmul_precision",
    "_runtime.profiler": "profile",
}

__array_api_version__ = "2025.12"

newaxis = None
bfloat16: _DType

if not _typing.TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> _typing.Any:
        if name == "bfloat16":
            return _load_bfloat16()
        if name in _NAMESPACES:
            return _import_module(f"unified.{name}")
        for module, names in _LAZY.items():
            if name in names.split():
                return globals().setdefault(
                    name, getattr(_import_module(f"unified.{module}"), name)
                )
        raise AttributeError(f"module 'unified' has no attribute {name!r}")


def __dir__() -> list[str]:
    # Importing a subpackage, such as a backend, sets a global that is not for users.
    return sorted({*__all__, *[name for name in globals() if name.startswith("__")]})


# In a checkout, backends/, gradients/ and conformance/ stand beside this folder, not in it.
if not _os.path.isdir(_os.path.join(__path__[0], "backends")):
    __path__.append(_os.path.dirname(__path__[0]))

# fmt: off
__all__ = [
    # Backends
    "backend", "current_backend", "set_default_backend", "get_backend", "list_backends",
    "register_backend", "Context", "Device", "Operation", "TensorHandle", "WrapperContext",
    "Primitive", "primitives", "extend",
    # Tensors and trees
    "Tensor", "Variable", "tree_leaves", "tree_map", "tree_map_with_path", "tree_flatten",
    "tree_unflatten",
    # Gradients
    "grad", "value_and_grad", "vjp", "GradientTape", "TapeContext", "Backward", "ForwardOperation",
    "GradientRegistry", "gradient_registry", "register_gradient", "custom_gradient", "define_op",
    "identity_n", "stop_gradient", "jvp", "jacobian", "hessian", "vmap", "checkpoint",
    # Graphs
    "function", "make_graph", "placeholder", "name_scope", "Graph", "TensorSpec", "Dim", "cond",
    "scan", "while_loop", "load_graph",
    # Other libraries
    "as_jax", "as_torch", "wrap_jax", "wrap_torch", "wrap_numpy",
    # Runtime
    "save", "load", "profile",
    "device", "default_float", "check_numerics", "matmul_precision", "ResourceManager",
    # Dtypes and constants
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "bfloat16",
    "float16", "float32", "float64", "complex64", "complex128", "e", "inf", "nan", "newaxis", "pi",
    "can_cast", "finfo", "iinfo", "isdtype", "result_type", "__array_namespace_info__",
    # Creation
    "arange", "asarray", "astype", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like",
    "linspace", "ones", "ones_like", "zeros", "zeros_like", "meshgrid", "tril", "triu",
    # Arithmetic
    "abs", "add", "clip", "div_no_nan", "divide", "floor_divide", "hypot", "maximum", "minimum",
    "multiply", "multiply_no_nan", "negative", "positive", "pow", "reciprocal", "remainder", "sign",
    "square", "subtract", "conj", "imag", "real", "ceil", "copysign", "floor", "nextafter", "round",
    "signbit", "trunc",
    # Functions of floats
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "exp", "expm1",
    "log", "log10", "log1p", "log2", "logaddexp", "sin", "sinh", "sqrt", "tan", "tanh",
    # Comparisons and logic
    "equal", "greater", "greater_equal", "isfinite", "isinf", "isnan", "less", "less_equal",
    "not_equal", "where", "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_or",
    "bitwise_right_shift", "bitwise_xor", "logical_and", "logical_not", "logical_or", "logical_xor",
    # Reductions
    "all", "any", "argmax", "argmin", "count_nonzero", "max", "mean", "min", "prod", "sum", "std",
    "var", "cumulative_prod", "cumulative_sum", "diff",
    # Products
    "matmul", "tensordot", "vecdot", "einsum",
    # Rearranging and indexing
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "expand_dims", "flip",
    "matrix_transpose", "moveaxis", "permute_dims", "reshape", "squeeze", "stack", "repeat", "roll",
    "tile", "split", "unstack", "pad", "scatter_add", "take", "take_along_axis",
    # Sorting and sets
    "argsort", "searchsorted", "sort", "top_k", "isin", "nonzero", "unique_all", "unique_counts",
    "unique_inverse", "unique_values",
    # Further namespaces
    "linalg", "fft", "special", "nn", "optim", "random", "distributed",
    # Errors
    "AlreadyExistsError", "ArgumentError", "BackendError", "BoundsError", "DomainError",
    "DTypeError", "FormatError", "GradientError", "MissingGradientError", "NotFoundError",
    "MeaningWarning",
    "NumericsError", "ShapeError", "TraceError", "UnifiedError", "UnsupportedOpError",
]
# fmt: on
