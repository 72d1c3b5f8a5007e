"""Choosing how to run a graph on the arrays at hand: by which machine code, or by NumPy."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from unified import Dim, Graph, TraceError
from unified.extend import BoundedCache, bind_sizes, host_backend, substitute_sizes

from ..._shared.types import Array
from .arenas import NoArenaError
from .executable import Executable
from .lowering import Strides, is_native
from .lowering.host import BACKEND
from .optimising import optimised
from .pipeline import machine_code
from .sizes import Conditions, Numbers

# A graph with more nodes, those of its subgraphs included, runs as a NumPy program.
MAX_NODES = 30_000
# A larger input that is not contiguous gets code for its strides, rather than a copy at each call.
_MAX_COPIED_ELEMENTS = 1 << 14
_MAX_SIGNATURES, _MAX_VARIANTS = 64, 8

# Returns the outputs; or None, having done nothing, if an input is not contiguous.
Runner: TypeAlias = Callable[[Sequence[Array]], Sequence[Array] | None]

_shape_and_dtype = attrgetter("shape", "dtype")


class Compiled:
    """A graph as a function from a list of arrays to one, for any numbers in its named sizes."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph.replace()  # the original holds this object, and a cycle delays freeing
        self._is_named = any(type(size) is Dim for spec in graph.inputs for size in spec.shape)
        self._runners: BoundedCache[Runner] = BoundedCache(_MAX_SIGNATURES)
        self._variants: BoundedCache[Executable] = BoundedCache(_MAX_VARIANTS)
        self._last: tuple[object, Runner] | None = None
        self._needs_numbers = False
        self._simplified = self._worth_compiling(graph)
        self._conditions = Conditions(graph, self._simplified) if self._simplified else None

    def run(self, arrays: Sequence[Array]) -> Sequence[Array]:
        signature, last = list(map(_shape_and_dtype, arrays)), self._last
        if last is None or signature != last[0]:
            key = tuple(signature)
            run = self._runners.get(key) or self._runners.put(key, self._runner(arrays))
            last = self._last = signature, run
        try:
            outputs = last[1](arrays)
            return self._run_strided(last[1], arrays) if outputs is None else outputs
        except NoArenaError:  # the memory may be for a branch that is not taken
            if not any(node.runs_subgraphs for node in self._graph.nodes):
                raise
        return self._by_numpy(Numbers(bind_sizes(self._graph, arrays)))(arrays)

    def _worth_compiling(self, graph: Graph) -> Graph | None:
        """Return the graph to compile, unless it is too long, or NumPy would do all its work."""
        if _is_too_long(graph):
            return None
        try:
            simplified = optimised(graph)
        except TraceError:  # a composition needs a number for a name
            self._needs_numbers = self._is_named
            return None
        has_work = self._is_named or any(map(is_native, simplified.nodes))
        return simplified if has_work and not _is_too_long(simplified) else None

    def _runner(self, arrays: Sequence[Array]) -> Runner:
        """Return the way to run on arrays like these, or raise if they do not fit the graph."""
        numbers = Numbers(bind_sizes(self._graph, arrays))
        if self._needs_numbers:
            return Compiled(substitute_sizes(self._graph, numbers.names)).run
        if self._conditions is None or not self._conditions.hold(numbers):
            return self._by_numpy(numbers)
        executable = self._variant({})
        return partial(executable.run, executable.layout(numbers))

    def _by_numpy(self, numbers: Numbers) -> Callable[[Sequence[Array]], Sequence[Array]]:
        """Sizes that do not fit an op raise their error here."""
        graph = substitute_sizes(self._graph, numbers.names) if numbers.names else self._graph
        program = host_backend().program(graph, BACKEND)
        return lambda arrays: program(*arrays)

    def _variant(self, strides: Strides) -> Executable:
        assert self._simplified is not None
        key = tuple(strides.items())
        return self._variants.get(key) or self._variants.put(
            key, machine_code(self._simplified, strides)
        )

    def _run_strided(self, run: Runner, arrays: Sequence[Array]) -> Sequence[Array]:
        strides = {
            position: tuple([stride // x.itemsize for stride in x.strides])
            for position, x in enumerate(arrays)
            if not self._is_named and _is_better_left_in_place(x)
        }
        given = [
            x if i in strides else np.require(x, None, ("C", "A")) for i, x in enumerate(arrays)
        ]
        if strides:
            executable = self._variant(strides)
            starts = [x[(slice(1),) * x.ndim] if i in strides else x for i, x in enumerate(given)]
            outputs = executable.run(executable.layout(Numbers({})), given, starts)
        else:
            outputs = run(given)
        assert outputs is not None
        return outputs


def _is_too_long(graph: Graph) -> bool:
    return sum(1 for _ in graph.all_nodes()) > MAX_NODES


def _is_better_left_in_place(x: Array) -> bool:
    is_regular = x.flags.aligned and all(stride % x.itemsize == 0 for stride in x.strides)
    return x.size > _MAX_COPIED_ELEMENTS and is_regular and not x.flags.c_contiguous
