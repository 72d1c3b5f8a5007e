"""Write numerical code once; run and differentiate it on NumPy, a graph or XLA."""

import os as _os
from math import e, inf, nan, pi

# First, because its methods and the ops are written in terms of each other.
from unified._tensor.tensor import Tensor

# isort: split
from unified import nn
from unified._autodiff.custom_gradient import custom_gradient
from unified._autodiff.define_op import define_op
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
    BackendError,
    BoundsError,
    DomainError,
    DTypeError,
    FormatError,
    GradientError,
    MissingGradientError,
    NotFoundError,
    NumericsError,
    ShapeError,
    TraceError,
    UnifiedError,
    UnsupportedOpError,
)
from unified._graph.function import function
from unified._graph.graph import Graph
from unified._interface.context import Context, Device, Operation, TensorHandle
from unified._interface.dim import Dim
from unified._interface.dtypes import bool_ as bool
from unified._interface.dtypes import (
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
from unified._interface.plugins import get_backend, list_backends, register_backend
from unified._interface.spec import TensorSpec
from unified._interface.switching import backend, current_backend, set_default_backend
from unified._interface.wrapper import WrapperContext
from unified._ops.arithmetic import (
    abs,
    add,
    clip,
    conj,
    div_no_nan,
    divide,
    floor,
    floor_divide,
    maximum,
    minimum,
    multiply,
    multiply_no_nan,
    negative,
    positive,
    pow,
    remainder,
    sign,
    square,
    subtract,
)
from unified._ops.comparison import (
    bitwise_and,
    bitwise_invert,
    bitwise_or,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
    where,
)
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
    result_type,
    zeros,
    zeros_like,
)
from unified._ops.identity import identity_n, stop_gradient
from unified._ops.indexing import scatter_add, take, take_along_axis
from unified._ops.linear_algebra import matmul
from unified._ops.manipulation import (
    broadcast_to,
    concat,
    expand_dims,
    flip,
    matrix_transpose,
    permute_dims,
    reshape,
    squeeze,
    stack,
)
from unified._ops.reductions import all, any, argmax, argmin, max, mean, min, sum
from unified._ops.transcendental import cos, exp, log, log1p, sin, sqrt, tanh
from unified._primitives.primitive import Primitive, primitives
from unified._support.trees import tree_leaves, tree_map
from unified._tensor.variable import Variable

__version__ = "0.1.0"

newaxis = None

# In a checkout, backends/, gradients/ and conformance/ stand beside this folder, not in it.
if not _os.path.isdir(_os.path.join(__path__[0], "backends")):
    __path__.append(_os.path.dirname(__path__[0]))

# fmt: off
__all__ = [
    # Backends
    "backend", "current_backend", "set_default_backend", "get_backend", "list_backends",
    "register_backend", "Context", "Device", "Operation", "TensorHandle", "WrapperContext",
    "Primitive", "primitives",
    # Tensors and trees
    "Tensor", "Variable", "tree_leaves", "tree_map",
    # Gradients
    "grad", "value_and_grad", "vjp", "GradientTape", "TapeContext", "Backward", "ForwardOperation",
    "GradientRegistry", "gradient_registry", "register_gradient", "custom_gradient", "define_op",
    "identity_n", "stop_gradient",
    # Graphs
    "function", "Graph", "TensorSpec", "Dim",
    # Dtypes and constants
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
    "float32", "float64", "e", "inf", "nan", "newaxis", "pi",
    # Creation
    "arange", "asarray", "astype", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like",
    "linspace", "ones", "ones_like", "result_type", "zeros", "zeros_like",
    # Elementwise
    "abs", "add", "clip", "conj", "div_no_nan", "divide", "floor", "floor_divide", "maximum",
    "minimum", "multiply", "multiply_no_nan", "negative", "positive", "pow", "remainder", "sign",
    "square", "subtract", "cos", "exp", "log", "log1p", "sin", "sqrt", "tanh", "bitwise_and",
    "bitwise_invert", "bitwise_or", "bitwise_xor", "equal", "greater", "greater_equal", "isfinite",
    "isinf", "isnan", "less", "less_equal", "logical_and", "logical_not", "logical_or", "not_equal",
    "where",
    # Reductions and products
    "all", "any", "argmax", "argmin", "max", "mean", "min", "sum", "matmul",
    # Rearranging and indexing
    "broadcast_to", "concat", "expand_dims", "flip", "matrix_transpose", "permute_dims", "reshape",
    "squeeze", "stack", "scatter_add", "take", "take_along_axis",
    # Neural networks
    "nn",
    # Errors
    "AlreadyExistsError", "BackendError", "BoundsError", "DomainError", "DTypeError", "FormatError",
    "GradientError", "MissingGradientError", "NotFoundError", "NumericsError", "ShapeError",
    "TraceError", "UnifiedError", "UnsupportedOpError",
]
# fmt: on
