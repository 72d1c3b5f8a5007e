"""Running a loop of small steps as one kernel.

XLA's CPU runtime launches a kernel for every few ops, which takes far longer than arithmetic on a
few numbers. XLA can compile a whole loop to one kernel, but does so only if a step moves less than
1 kB in all. It marks those loops with an attribute, and we mark more of them in the same way.
"""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, jaxpr_as_fun

import unified as un
from unified.extend import Node

from .._shared.passes import UPDATES
from .in_place import as_call, in_order

# With more elements or multiplications, a kernel takes longer than its launch.
_MAX_SMALL = 512
_MIN_SIDE_FOR_A_LIBRARY = 8  # of a product of two matrices

# JAX's primitives that are known to work in such a kernel. Scatters, sorts and libraries do not.
_JOINABLE = frozenset(
    """abs acos acosh add and argmax argmin asin asinh atan atan2 atanh bitcast_convert_type
    broadcast_in_dim ceil clamp closed_call complex concatenate cond conj convert_element_type copy
    cos cosh div dynamic_slice dynamic_update_slice eq erf erfc exp exp2 expm1 floor
    gather ge gt imag integer_pow iota is_finite jit le log log1p logistic lt max min mul ne neg
    nextafter not optimization_barrier or pad pow real reduce reduce_and reduce_max reduce_min
    reduce_or reduce_prod reduce_sum rem reshape rev round rsqrt scan select_n shift_left
    shift_right_arithmetic shift_right_logical sign sin sinh slice split sqrt square squeeze stack
    stop_gradient sub tan tanh transpose while xla_metadata_value xor""".split()  # noqa: SIM905
)


def is_small_loop(node: Node) -> bool:
    """Tell whether a node is a loop in which every op does little work."""
    return node.op in ("scan", "while_loop") and all(map(is_small, node.subgraphs().values()))


def is_small(graph: un.Graph) -> bool:
    """Tell whether every op of a graph, and of its subgraphs, does little work."""
    nodes = [x for x in graph.all_nodes() if not x.is_constant and not x.runs_subgraphs]
    return all(_work(node) <= _MAX_SMALL for node in nodes)


def _work(node: Node) -> int:
    """A read or a write of a part costs only that part."""
    values = (*node.inputs, *node.outputs)
    if node.op in ("gather", "slice"):
        values = values[1:]
    elif node.op in UPDATES:
        values = values[1:-1]
    sizes = [prod(spec.shape) for spec in values]
    is_product = node.op in ("matmul", "matmul_no_nan")
    return int(sizes[-1] * node.inputs[0].shape[-1] if is_product else max(sizes, default=0))


def as_one_kernel(emit: Callable[[], Any]) -> Any:
    """Emit a loop, as one kernel if XLA can make one of all its ops."""
    traced, shapes = jax.make_jaxpr(emit, return_shape=True)()
    if _is_joinable(traced.jaxpr):
        # XLA ends the process if the marked call has an argument that it does not use. So it hands
        # all of them to an inner call, and none is a constant that XLA could move inside.
        run = jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, in_order(traced.consts)))
        outputs = as_call(partial(as_call, run), xla_cpu_small_call="true")
    else:
        outputs = jaxpr_as_fun(traced)()
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


def _is_joinable(jaxpr: Jaxpr) -> bool:
    return all(_is_known(x) and all(map(_is_joinable, _inside(x))) for x in jaxpr.eqns)


def _is_known(equation: JaxprEqn) -> bool:
    if equation.primitive.name != "dot_general":
        return equation.primitive.name in _JOINABLE
    operands: list[Any] = [x.aval for x in equation.invars]
    summed, batched = equation.params["dimension_numbers"]
    rows, columns = (
        prod(n for axis, n in enumerate(x.shape) if axis not in (*summed[i], *batched[i]))
        for i, x in enumerate(operands)
    )
    longest = max(rows, columns, prod(operands[0].shape[axis] for axis in summed[0]))
    is_by_library = min(rows, columns) > 1 and longest >= _MIN_SIDE_FOR_A_LIBRARY
    return not is_by_library and all(x.dtype.name in ("float32", "float64") for x in operands)


def _inside(equation: JaxprEqn) -> list[Jaxpr]:
    values = [y for x in equation.params.values() for y in (x if type(x) is tuple else [x])]
    opened = [x.jaxpr if isinstance(x, ClosedJaxpr) else x for x in values]
    return [x for x in opened if isinstance(x, Jaxpr)]
