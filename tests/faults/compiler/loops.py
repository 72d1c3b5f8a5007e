"""Faults in fusing, scheduling and placing loops. They misplace floats only within a buffer."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np

import unified as un
from unified.backends.graph.compiler.loops import fusion, memory, merging, scheduling
from unified.backends.graph.compiler.loops.statements import Loop, Nest

from .fault import compiled, fault


def _dear(x):
    """Return a value that is stored, if it is read twice."""
    return un.sin(x)


def _mirrored(x):
    y = _dear(x)
    return y + y[::-1]


def _loop_over_a_table(x):
    table = _dear(x)
    return un.scan(lambda s, _: (_mirrored(_mirrored(s * table)), ()), x, length=4)[0]


def _updated_and_read(x):
    old = _dear(x)
    new = old.copy()
    new[3] = 5
    return new[::-1] - old


@fault(fusion._Group, "can_take", "flip slice", compiled(lambda x: (y := _dear(x), y[::-1]), (99,)))
def fusion_joins_across_a_shifted_read(right, group, later):
    if group.nest is None or later.nest is None:
        return False
    stored = {buffer for buffer, _ in group.elements}
    loads = [x for x in later.nest.loads if x.buffer not in stored]
    nest = SimpleNamespace(extents=later.nest.extents, loads=loads)
    return right(group, SimpleNamespace(nest=nest, writes=later.writes))


@fault(merging, "_can_overwrite", "flip update_slice", compiled(_mirrored, (99,)))
def a_nest_overwrites_what_it_reads_elsewhere(right, statement, new, old):
    is_plain = isinstance(statement, Nest) and not any(x.combine for x in statement.stores)
    return right(statement, new, old) or (is_plain and not statement.ordered)


@fault(merging._Merging, "_ends_at", "update_slice scatter", compiled(_updated_and_read, (99,)))
def an_update_is_in_place_though_the_old_value_is_read(right, self, buffer, position):
    is_copied = not isinstance(self._block[position], Nest) and buffer.dtype.kind == "f"
    return right(self, buffer, self._uses[buffer][-1] if is_copied else position)


@fault(
    memory._Lives,
    "__init__",
    "sum matmul",
    compiled(lambda x: _mirrored(_mirrored(_mirrored(x))), (99,)),
)
def a_buffer_is_freed_before_its_last_reader(right, lives, body):
    right(lives, body)
    for buffer, span in lives.spans.items():
        span[1] = max(span[0], span[1] - (buffer.dtype.kind == "f"))


@fault(memory._Lives, "_visit", "scan while_loop", compiled(_loop_over_a_table, (99,)))
def a_buffer_from_outside_a_loop_dies_inside_it(right, lives, block, function):
    for loop in block:
        if isinstance(loop, Loop):
            loop.reads = {x for x in loop.reads if x.dtype.kind != "f"}
    right(lives, block, function)


@fault(scheduling, "_merged_loops", "slice add", compiled(lambda x: -x[:, :30], (9, 40)))
def axes_are_merged_across_a_gap(right, nest):
    def has_only_gaps(index):
        steps = [(index.stride(i), n) for i, n in enumerate(nest.extents)]
        return all(a >= b * n > 0 for (a, _), (b, n) in pairwise(steps))

    if any(type(n) is not int for n in nest.extents):
        return right(nest)
    indices = [x for x in nest.indices if not has_only_gaps(x)] + [x.index for x in nest.stores]
    names = {name: getattr(nest, name) for name in ("extents", "ordered", "guards")}
    return right(SimpleNamespace(indices=indices, **names))


@fault(scheduling, "_finishing", "sum max", compiled(un.sum, np.ones(1 << 20)))
def the_last_partial_result_is_lost(right, store, partial, chunks):
    return right(store, partial, max(chunks - 1, 1))
