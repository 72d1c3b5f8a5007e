"""Faults in writing LLVM's text. None is inside a routine, which the whole process would share."""

import numpy as np

import unified as un
from unified.backends.graph.compiler.llvm import evaluation, nests, products, programs, reductions
from unified.backends.graph.compiler.loops.expressions import Apply

from .fault import compiled, fault


@fault(nests, "share_of", "exp add", compiled(un.exp, (1 << 18,)))
def the_last_chunk_does_nothing(right, steps, chunk, chunks):
    first, end = right(steps, chunk, chunks)
    return first, chunk.equals(chunks - 1).select(first, end)


@fault(nests.LoopWriter, "_pieces", "add sum", compiled(un.sum, (129,)))
def a_tail_of_one_element_is_lost(right, writer, axis, low, high):
    return right(writer, axis, low, high - (high == axis.extent and high - low == 1))


def _with_a_named_size():
    graph = un.make_graph(lambda x: un.sum(x), un.TensorSpec(("n",), un.float64))
    return graph(un.ones(67, un.float64))


@fault(nests.LoopWriter, "_scalar_tail", "add sum", _with_a_named_size)
def the_tail_of_a_named_size_starts_one_late(right, writer, axis, start, stop):
    return right(writer, axis, start + 1, stop)


@fault(
    nests.LoopWriter,
    "_evaluator",
    "scatter_add",
    compiled(lambda x, i: un.scatter_add(x, un.broadcast_to(i, (40,)), x), (40,), np.array(1)),
)
def the_load_of_a_scatter_is_hoisted(right, writer):
    evaluator = right(writer)
    evaluator._hoists = True
    return evaluator


@fault(
    programs._SectionWriter,
    "_copy_memory",
    "scan while_loop",
    compiled(lambda x: un.scan(lambda s, _: (s[::-1] * 2, ()), x, length=3)[0], (99,)),
)
def a_swapped_state_is_not_copied_home(right, writer, target, source, like):
    if any(target is address for address in writer._known.values()):
        right(writer, target, source, like)


@fault(reductions, "across_lanes", "sum max", compiled(un.sum, (7,)))
def the_odd_lane_of_a_reduction_is_lost(right, offsets, value, pick, combine):
    count = len(offsets)
    if len(set(offsets)) == 1 and count > 1 and count % 2:
        offsets, value = offsets[1:], pick(value, range(count - 1))
    return right(offsets, value, pick, combine)


@fault(reductions.Accumulator, "__init__", "max prod", compiled(un.max, -np.ones(131)))
def an_accumulator_pads_a_tail_with_zeros(right, accumulator, *args):
    right(accumulator, *args)
    accumulator._identity = accumulator._identity.like(0)


@fault(products, "tiles", "matmul", compiled(un.matmul, (19, 20), (20, 48)))
def the_last_rows_of_a_product_are_lost(right, type, rows):
    return right(type, rows) if rows == products.tile_rows() else lambda *arguments: None


@fault(products, "strips", "matmul", compiled(un.matmul, (24, 20), (20, 131)))
def the_last_columns_of_a_wide_product_are_lost(right, frame, n, width):
    strips = list(right(frame, n, width))
    return strips[:-1] or strips


@fault(products, "tiles", "matmul", compiled(un.matmul, (24, 300), (300, 48)))
def a_second_pass_over_the_terms_overwrites_the_first(right, type, rows):
    return lambda *arguments: right(type, rows)(*arguments[:-1], False)


@fault(evaluation.Evaluator, "_parts", "add gather", compiled(lambda x: -x.T, (300, 301)))
def a_step_of_an_index_has_16_bits(right, evaluator, index):
    steps, offsets, computed = right(evaluator, index)
    # Then the index only shrinks, and stays inside its buffer.
    is_safe = all(type(n) is int and n >= 0 for n in (index.constant, *dict(index.terms).values()))
    if is_safe:
        steps = [(a, evaluator._once(a, (x.name, "&"), x.__and__, 0xFFFF)) for a, x in steps]
    return steps, offsets, computed


@fault(evaluation.Evaluator, "_computed", "add multiply", compiled(lambda x: x * x + x, (99,)))
def a_product_and_a_sum_round_once(right, evaluator, x):
    if isinstance(x, Apply) and x.op == "add" and x.dtype.kind == "f":
        find = evaluator.vector if x.axes & evaluator._vector_axes else evaluator.value
        for product, term in (x.operands, x.operands[::-1]):
            if isinstance(product, Apply) and product.op == "multiply":
                a, b = map(find, product.operands)
                return a.intrinsic("fma", b, find(term))
    return right(evaluator, x)
