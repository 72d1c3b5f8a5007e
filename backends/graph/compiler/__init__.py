"""The compiler from graphs to machine code. Its stages are a graph, loops, and LLVM's text."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from unified._errors import TraceError
from unified._graph.graph import Graph
from unified._graph.sizes import bound_sizes, specialised
from unified._interface.dim import Dim
from unified._interface.dtypes import Array
from unified._interface.host import host_backend
from unified._support.caching import BoundedCache
from unified._support.garbage import without_collections

from .executable import Executable
from .llvm.machine import module_text, processor
from .llvm.programs import Module
from .loops.fusion import fuse
from .loops.memory import plan_memory, with_sections
from .loops.merging import merge_buffers, swap_states
from .loops.printing import as_text
from .loops.scheduling import schedule
from .loops.statements import Program
from .lowering import is_native, lower_graph
from .lowering.host import BACKEND
from .optimising import optimised
from .sizes import Conditions, Numbers

# A graph with more nodes, those of its subgraphs included, runs as a NumPy program.
MAX_NODES = 50_000
_MAX_LAYOUTS = 64

Runner = Callable[[Sequence[Array]], Sequence[Array]]


class Stages(NamedTuple):
    """What the compiler makes of a graph, as text."""

    graph: str
    loops: str
    llvm: str


def stages(graph: Graph) -> Stages:
    """Return each stage for a graph, without making machine code."""
    simplified = optimised(graph)
    program = _as_loops(simplified)
    return Stages(str(simplified), as_text(program), module_text(_as_llvm(program).functions))


def _as_loops(graph: Graph) -> Program:
    program = lower_graph(graph)
    body = schedule(fuse(program.body), processor().vector_bytes)
    body = with_sections(merge_buffers(body))
    swap_states(body)
    return program._replace(body=body)


def _as_llvm(program: Program) -> Module:
    return Module(program, plan_memory(program))


class Compiled:
    """A graph as a function from a list of arrays to one, for any numbers in its named sizes."""

    @without_collections()
    def __init__(self, graph: Graph) -> None:
        self._graph = (
            graph._with()
        )  # the original holds this object, and a cycle would delay freeing
        self._is_named = any(type(size) is Dim for spec in graph.inputs for size in spec.shape)
        self._runners: BoundedCache[Runner] = BoundedCache(_MAX_LAYOUTS)
        self._last: tuple[object, Runner] = None, tuple
        self._simplified: Graph | None = None
        self._executable: Executable | None = None
        self._is_too_long = sum(1 for _ in graph._all_nodes()) > MAX_NODES
        if not self._is_too_long:
            try:
                self._simplified = optimised(graph)
            except TraceError:  # a composition needs a number for a name
                if not self._is_named:
                    raise
            else:
                self._conditions = Conditions(graph, self._simplified)

    def __call__(self, arrays: Sequence[Array]) -> Sequence[Array]:
        signature, (known, run) = [(x.shape, x.dtype) for x in arrays], self._last
        if signature != known:
            key = tuple(signature)
            run = self._runners.get(key) or self._runners.put(key, self._runner(arrays))
            self._last = signature, run
        return run(arrays)

    def _runner(self, arrays: Sequence[Array]) -> Runner:
        """Return the way to run on arrays like these, or raise if they do not fit the graph."""
        numbers = Numbers(bound_sizes(self._graph, arrays))
        if self._simplified is None and not self._is_too_long:
            return Compiled(specialised(self._graph, numbers.names))
        if self._simplified is not None and self._conditions.hold(numbers):
            self._executable = executable = self._executable or self._compiled(self._simplified)
            if executable is not None:
                return partial(executable.run, executable.layout(numbers))
        # Sizes that do not fit an op raise their error here.
        graph = specialised(self._graph, numbers.names) if numbers.names else self._graph
        program = host_backend().program(graph, BACKEND)
        return lambda arrays: program(*arrays)

    @without_collections()
    def _compiled(self, graph: Graph) -> Executable | None:
        """Return the machine code; or None if NumPy would do all the work, or there is too much."""
        nodes = list(graph._all_nodes())
        if len(nodes) > MAX_NODES or not (self._is_named or any(map(is_native, nodes))):
            return None
        program = _as_loops(graph)
        return Executable(program, _as_llvm(program))
