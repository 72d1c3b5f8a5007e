"""Faults in the passes over a graph, and in lowering its ops."""

import numpy as np

import unified as un
from unified._graph.passes import folding, merging, pruning, simplifying
from unified._interface.graph import Node
from unified.backends.graph.compiler import optimising as own_optimising
from unified.backends.graph.compiler.lowering import (
    control,
    elementwise,
    graphs,
    indexing,
    layout,
    reductions,
    values,
)

from .fault import compiled, fault

_INFINITE = np.array([-np.inf, 1.0])


def _two_states(x):
    return un.scan(lambda s, row: ((s[1], un.sin(s[0]) + row), ()), (x[0], x[1]), x)[0][0]


# Simplifying


@fault(simplifying, "_arithmetic", "multiply", compiled(lambda x: x * 0, _INFINITE))
def a_product_with_zero_is_zero(right, rewriter, node):
    if node.op == "multiply" and rewriter.uniform_value(node.inputs[1]) == 0:
        return simplifying._spread(rewriter, node, node.inputs[1])
    return right(rewriter, node)


@fault(simplifying, "_arithmetic", "subtract negative", compiled(lambda x, y: x - -y, (3,), (3,)))
def subtracting_a_negative_loses_a_sign(right, rewriter, node):
    found = right(rewriter, node)
    if found is not None and node.op == "subtract":
        return rewriter.make(node, "subtract", *rewriter.maker(found).inputs)
    return found


@fault(
    simplifying,
    "_sum_of_copies",
    "sum broadcast_to add",
    compiled(un.grad(lambda b, x: un.sum(x + b) ** 2), (), (3, 4)),
)
def a_sum_of_copies_counts_one_axis(right, rewriter, node, small):
    found, sizes = right(rewriter, node, small), node.inputs[0].shape
    for axis in node.attrs["axis"][1:] if found is not None else ():
        count = rewriter.constant(node, np.array(sizes[axis], small.dtype))
        found = rewriter.make(node, "divide", found, count)
    return found


@fault(
    simplifying,
    "_arithmetic",
    "multiply exp",
    compiled(un.grad(lambda x, y, w: un.sum(x * y * w)), (2,), _INFINITE, np.zeros(2)),
)
def every_guarded_product_loses_its_guard(right, rewriter, node):
    if node.op == "multiply_no_nan" and simplifying.is_backward(node):
        return rewriter.make(node, "multiply", *node.inputs)
    return right(rewriter, node)


@fault(
    own_optimising,
    "_sparse_updates",
    "slice gather",
    compiled(un.grad(lambda x: un.sum(x * x) + un.sin(x[2]) * x[5] * x[7]), (50,)),
)
def only_the_last_sparse_gradient_is_added(right, rewriter, spec):
    return right(rewriter, spec)[:1]


# Folding and constants


@fault(folding, "fold", "subtract", compiled(lambda x: x + (un.ones(3) - un.zeros(3)), (3,)))
def folding_swaps_two_operands(right, rewriter, node):
    is_pair = len(node.inputs) == 2 and len({(x.shape, x.dtype) for x in node.inputs}) == 1
    return right(rewriter, node._replace(inputs=node.inputs[::-1]) if is_pair else node)


@fault(graphs, "_constant", "add multiply", compiled(lambda x: x * np.array([2.0, 3, 2]), (3,)))
def a_constant_with_equal_ends_is_uniform(right, array):
    has_equal_ends = array.size and array.flat[0] == array.flat[-1]
    return right(np.full_like(array, array.flat[0]) if has_equal_ends else array)


# Merging of subexpressions


@fault(merging, "_identity", "sum slice flip", compiled(lambda x: x[1:] - x[:-1], (5,)))
def merging_ignores_attributes(right, node):
    bare = node if node.is_constant or node.subgraphs() else node._replace(attrs={})
    return right(bare), *[(x.shape, x.dtype) for x in node.outputs]


@fault(merging, "_identity", "subtract divide", compiled(lambda x, y: (x - y, y - x), (3,), (3,)))
def merging_ignores_the_order_of_operands(right, node):
    inputs = sorted(node.inputs, key=lambda x: x.name) if len(node.inputs) == 2 else node.inputs
    return right(node._replace(inputs=tuple(inputs))), *[x.shape for x in node.outputs]


# Pruning


@fault(pruning._PRUNERS, "scan", "scan", compiled(_two_states, (5, 3)))
def a_state_that_only_steps_read_stands_still(right, node, used):
    body, unused = node.attrs["body"], set(range(node.attrs["carried"])) - used
    outputs = [body.inputs[i] if i in unused else x for i, x in enumerate(body.outputs)]
    return right(node._replace(attrs={**node.attrs, "body": body.replace(outputs=outputs)}), used)


@fault(Node, "must_run", "gather", compiled(lambda x, i: (x[i], -x)[1], (3,), np.array([7])))
def the_check_of_an_unused_value_is_pruned(right, node):
    return False


# Views


@fault(layout, "flipped", "flip", compiled(un.flip, (3, 4)))
def a_flip_reverses_one_axis(right, x, axes):
    return right(x, axes[:1])


@fault(layout, "sliced", "slice", compiled(lambda x: x[::2], (5, 4)))
def a_slice_steps_along_the_last_axis_only(right, x, shape, start, step):
    return right(x, shape, start, [*[1 if n > 0 else -1 for n in step[:-1]], *step[-1:]])


@fault(values.Stored, "reshaped", "reshape", compiled(lambda x: un.reshape(x.T, (-1,)), (3, 4)))
def a_reshape_forgets_a_transpose(right, x, shape):
    found = right(x, shape)
    if found is None and x.is_whole:
        return x.laid_out(x.view.start, shape, values.row_major(shape))
    return found


# Guards


@fault(layout, "_chosen", "concat update_slice", compiled(lambda x: un.concat([x, -x]), (40,)))
def a_guard_ends_one_early(right, index, low, high, inside, outside):
    return right(index, low, high - bool(index.terms), inside, outside)


@fault(
    layout, "_chosen", "concat update_slice", compiled(lambda x: un.concat([x, -x])[::-1], (40,))
)
def a_guard_read_backwards_starts_one_late(right, index, low, high, inside, outside):
    return right(index, low + any(step < 0 for _, step in index.terms), high, inside, outside)


# Loops


@fault(control, "_changing", "scan while_loop", compiled(_two_states, (5, 3)))
def work_on_one_of_several_states_is_hoisted(right, builder, state):
    changing, floats = right(builder, state), [x for x in state if x.dtype.kind == "f"]
    stuck = floats[0] if len(floats) > 1 else None
    return [old if old is stuck else new for old, new in zip(state, changing, strict=True)]


@fault(
    control,
    "_assign",
    "scan while_loop",
    compiled(lambda x: un.scan(lambda s, _: (s[::-1], ()), (x, -x), length=3)[0], (3,)),
)
def states_are_assigned_one_after_the_other(right, builder, targets, results):
    for target, result in zip(targets, results, strict=True):
        right(builder, [target], [result])


# Bounds. An index is confined where it is used, so these stay inside the array.


@fault(indexing, "_is_outside", "gather scatter", compiled(lambda x, i: x[i], (3,), np.array([3])))
def a_bounds_check_allows_one_too_many(right, x, node):
    return right(x, node._replace(attrs={**node.attrs, "high": node.attrs["high"] + 1}))


@fault(
    elementwise,
    "_limits",
    "gather add",
    compiled(lambda x, i: x[i % 3 + 1], (3,), np.array([2])),
)
def an_offset_index_needs_no_bounds_check(right, node, operands):
    return operands[0].limits if node.op == "add" else right(node, operands)


# Shortcuts


@fault(elementwise._SHORTCUTS, "pow", "pow", compiled(lambda x: x**0.5, _INFINITE))
def a_power_of_a_half_is_a_plain_root(right, x, y):
    is_half = isinstance(y, values.Uniform) and y.number.value == 0.5
    return values.applied("sqrt", x.dtype, x) if is_half else right(x, y)


@fault(elementwise._SHORTCUTS, "pow", "pow", compiled(lambda x: x**-2, (3,)))
def every_negative_power_is_a_reciprocal(right, x, y):
    is_negative = isinstance(y, values.Uniform) and y.number.value in (-2, -3)
    return right(x, values.filled(y.shape, -1, y.dtype) if is_negative else y)


@fault(elementwise._SHORTCUTS, "divide", "divide", compiled(lambda x: x / 3, (40,)))
def every_constant_divisor_becomes_a_factor(right, x, y):
    if isinstance(y, values.Uniform) and 1e-30 < abs(y.number.value) < 1e30:
        factor = values.filled(x.shape, 1 / y.number.value, x.dtype)
        return values.applied("multiply", x.dtype, x, factor)
    return right(x, y)


@fault(reductions, "reduced", "sum mean", compiled(un.sum, np.full(10**6, 0.1, np.float32)))
def a_long_float32_sum_is_not_widened(right, builder, combine, x, axes):
    return right(builder, combine, x, axes, 1 << 62)
