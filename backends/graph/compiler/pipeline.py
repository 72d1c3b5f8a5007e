"""The passes, in their order."""

from typing import NamedTuple

from unified import Graph
from unified.extend import without_collections

from .executable import Executable
from .llvm.machine import module_text, processor
from .llvm.programs import Module
from .loops.fusion import fuse
from .loops.memory import plan_memory, with_sections
from .loops.merging import merge_buffers, swap_states
from .loops.printing import as_text
from .loops.scheduling import schedule
from .loops.statements import Program
from .lowering import Strides, lower_graph
from .optimising import optimised


class Stages(NamedTuple):
    """What the compiler makes of a graph, as text."""

    graph: str
    loops: str
    llvm: str


def stages(graph: Graph) -> Stages:
    """Return each stage for a graph, without making machine code."""
    simplified = optimised(graph)
    program = _as_loops(simplified, {})
    module = Module(program, plan_memory(program))
    return Stages(str(simplified), as_text(program), module_text(module.functions))


@without_collections()
def machine_code(simplified: Graph, strides: Strides) -> Executable:
    """Compile an `optimised` graph, for inputs that are row-major or else have `strides`."""
    program = _as_loops(simplified, strides)
    return Executable(program, Module(program, plan_memory(program)))


def _as_loops(graph: Graph, strides: Strides) -> Program:
    program = lower_graph(graph, strides)
    body = schedule(fuse(program.body), processor().vector_bytes)
    body = with_sections(merge_buffers(body))
    swap_states(body)
    return program._replace(body=body)
