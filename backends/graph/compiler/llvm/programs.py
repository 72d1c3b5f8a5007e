"""Emitting a whole program: a function for each section, and a kernel for each distinct loop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial, singledispatchmethod

from ...._shared.types import Size
from ..loops.expressions import Buffer, Index, is_small
from ..loops.memory import Plan
from ..loops.scheduling import MAX_CHUNKS, WORK_PER_CHUNK, chunks_for
from ..loops.statements import (
    Block,
    Compound,
    Contraction,
    Copy,
    HostCall,
    If,
    Loop,
    Nest,
    Product,
    Program,
    Section,
    Stacked,
    Statement,
    View,
    all_statements,
)
from . import calls
from .assembly import BOOL, I64, POINTER, VOID, Function, Register
from .contractions import contraction_chunks, emit_contraction
from .evaluation import Evaluator, Scope
from .memory import Frame, Place, read, stored_type, write
from .nests import LoopWriter, emit_straight, share_of
from .products import emit_product, product_chunks
from .steps import emit_run, runs
from .threads import SHARE
from .transposing import as_transpose, emit_transpose

MAIN = "main"
# The arguments of a program: these two, its inputs, and its outputs. The table has the offset of
# each slot of the arena, and then the value of each of `Module.sizes`.
ARENA, TABLE, FIRST_INPUT = range(3)
_WORK_PER_STEP = 64  # of a loop, at least: small statements do not use whole vectors


class Module:
    """The functions of a program, and what they need from their caller."""

    def __init__(self, program: Program, plan: Plan) -> None:
        self.plan = plan
        self.functions: list[Function] = []
        self.host_calls: list[HostCall] = []
        self.sizes: dict[Size, int] = {}
        self.constants: list[Buffer] = []  # whose addresses are in the code
        self.uses_threads = False
        outputs = [view.buffer for view in program.outputs]
        self.arguments = {x: i for i, x in enumerate([*program.inputs, *outputs], FIRST_INPUT)}
        self.variables = plan.on_stack - _addressed(program.body)
        self.readers = _count_readers(program.body)
        self.repeated = _repeated(program.body)
        self._kernels: dict[str, str] = {}
        self.add_section(program.body, MAIN)

    def add_section(self, block: Block, name: str = "") -> str:
        """Add a function that runs a block, and return its name."""
        function = Function(name or f"section{len(self.functions)}", BOOL, [POINTER])
        self.functions.append(function)
        _SectionWriter(self, function).finish(block)
        return function.name

    def add_kernel(self, function: Function) -> str:
        """Add a kernel, unless one has the same text. Return the name of the one that counts."""
        text = str(function)
        if text not in self._kernels:
            function.name = self._kernels[text] = f"kernel{len(self._kernels)}"
            self.functions.append(function)
        return self._kernels[text]


def _addressed(body: Block) -> set[Buffer]:
    """Return the buffers that must be in memory: a loop or Python uses them, or an index varies."""
    found: set[Buffer] = set()
    for x in all_statements(body):
        if isinstance(x, Nest) and x.is_straight:
            found.update(y.buffer for y in (*x.loads, *x.stores) if not _is_fixed(y.index))  # type: ignore[attr-defined]
        elif not isinstance(x, Compound | Copy):
            found.update(x.reads, x.writes)
    return found


def _count_readers(block: Block) -> Counter[Buffer]:
    """Count the statements that read each buffer themselves, and not through their blocks."""
    reads = [x.steering if isinstance(x, Compound) else x.reads for x in all_statements(block)]
    return Counter(buffer for buffers in reads for buffer in buffers)


def _repeated(body: Block) -> set[Statement]:
    """Return the statements that are inside a loop."""
    loops = [x for x in all_statements(body) if isinstance(x, Loop)]
    return {x for loop in loops for block in loop.blocks for x in all_statements(block)}


def _is_fixed(index: Index) -> bool:
    numbers = [index.constant, *[stride for _, stride in index.terms]]
    return not index.computed and all(type(number) is int for number in numbers)


class _KernelFrame(Frame):
    """A kernel gets a row of words, which hold its buffers and sizes in the order of their use."""

    def __init__(self) -> None:
        super().__init__(Function("kernel", VOID, [POINTER, I64]))
        self.wanted: list[Buffer | Size] = []

    def _find_buffer(self, buffer: Buffer) -> Register:
        return self._next_word(buffer).load(POINTER)

    def _find_size(self, size: Size) -> Register:
        return self._next_word(size).load(I64)

    def _next_word(self, wanted: Buffer | Size) -> Register:
        self.wanted.append(wanted)
        return self.function.parameters[0].at(len(self.wanted) - 1, "i64")


class _SectionWriter(Frame):
    def __init__(self, module: Module, function: Function) -> None:
        super().__init__(function)
        self._module, self._plan, (self._context,) = module, module.plan, function.parameters
        self._failed = function.label()
        self._arguments: dict[int, Register] = {}

    def finish(self, block: Block) -> None:
        function = self.function
        self._block(block)
        function.leave(function.constant(BOOL, False))
        function.start(self._failed)
        function.leave(function.constant(BOOL, True))

    def is_in_registers(self, buffer: Buffer) -> bool:
        return buffer in self._module.variables

    def _find_buffer(self, buffer: Buffer) -> Register:
        module, plan = self._module, self._plan
        if buffer in module.arguments:
            return self._argument(module.arguments[buffer])
        if buffer.constant is not None:
            module.constants.append(buffer)
            return self.function.constant(POINTER, buffer.constant.ctypes.data)
        if buffer in plan.on_stack:
            size = max(int(buffer.size), 1)
            if buffer in module.variables:
                return self.function.reserve(stored_type(buffer.dtype, size))
            return self.function.reserve(stored_type(buffer.dtype), size)
        if buffer in plan.slots:
            return self._argument(ARENA).at(self._from_table(plan.slots[buffer]))
        host, offset = plan.offsets[buffer]
        return self._argument(ARENA if host is None else module.arguments[host]).at(offset)

    def _find_size(self, size: Size) -> Register:
        sizes = self._module.sizes
        return self._from_table(len(self._plan.slot_bytes) + sizes.setdefault(size, len(sizes)))

    def _from_table(self, index: int) -> Register:
        return self._argument(TABLE).at(index, "i64").load(I64)

    def _argument(self, index: int) -> Register:
        if index not in self._arguments:
            self._arguments[index] = self._context.at(calls.ARGUMENTS + index, "i64").load(POINTER)
        return self._arguments[index]

    def _block(self, block: Block) -> None:
        module = self._module
        is_repeated = block and block[0] in module.repeated
        for part, is_run in runs(block) if is_repeated else [(block, False)]:
            if is_run:
                readers = _count_readers(part).items()
                private = {x for x, count in readers if count == module.readers[x]}
                emit_run(self, part, private & module.variables, partial(self._in_turn, part))
            else:
                self._in_turn(part)

    def _in_turn(self, block: Block) -> None:
        for statement in block:
            self._statement(statement)

    def _fail_if(self, condition: Register) -> None:
        onward = self.function.label()
        self.function.branch(condition, self._failed, onward, rarely=True)
        self.function.start(onward)

    def _scalar(self, buffer: Buffer) -> Register:
        return read(self, Place(buffer, None, [0]))

    def _record(self, words: Sequence[Register]) -> Register:
        record = self.function.reserve(I64, max(len(words), 1))
        for index, word in enumerate(words):
            record.at(index, "i64").store(word)
        return record

    def _run_kernel(self, emit: Callable[[Frame, Register], None], chunks: int, work: Size) -> None:
        frame = _KernelFrame()
        emit(frame, frame.function.parameters[1])
        frame.function.leave()
        name = self._module.add_kernel(frame.function)
        record = self._record(
            [self.address(x) if isinstance(x, Buffer) else self.size(x) for x in frame.wanted]
        )
        if chunks == 1:
            self.function.call(name, VOID, record, self.size(0))
            return
        self._module.uses_threads = True
        kernel = Register(self.function, POINTER, f'@"{name}"')
        is_worth_it = type(work) is int or self.size(work) >= 2 * WORK_PER_CHUNK
        if chunks <= MAX_CHUNKS:
            SHARE(kernel, record, 0, chunks, is_worth_it)
            return
        with self.function.loop(0, chunks, MAX_CHUNKS) as first:
            SHARE(kernel, record, first, first + MAX_CHUNKS, True)
            self._fail_if(calls.POLL(self._context))

    @singledispatchmethod
    def _statement(self, statement: Statement) -> None:
        raise NotImplementedError

    @_statement.register
    def _nest(self, nest: Nest) -> None:
        if nest.schedule is None:
            emit_straight(self, nest)
            return

        def emit(frame: Frame, chunk: Register) -> None:
            if axes := as_transpose(nest):
                emit_transpose(frame, nest, axes, chunk)
            else:
                LoopWriter(frame, nest, chunk).emit()

        self._run_kernel(emit, nest.schedule.chunks, nest.work)

    @_statement.register
    def _product(self, product: Product) -> None:
        def emit(frame: Frame, chunk: Register) -> None:
            starts = [_start_of(frame, view) for view in (product.c, product.a, product.b)]
            emit_product(frame, product, starts, chunk)

        self._run_kernel(emit, product_chunks(product), product.work)

    @_statement.register
    def _contraction(self, x: Contraction) -> None:
        def emit(frame: Frame, chunk: Register) -> None:
            starts = [_start_of(frame, view) for view in (x.c.view, x.a.view, x.b)]
            emit_contraction(frame, x, starts, chunk)

        self._run_kernel(emit, contraction_chunks(x), x.work)

    @_statement.register
    def _stacked(self, call: Stacked) -> None:
        chunks = chunks_for(call.work, call.count)

        def emit(frame: Frame, chunk: Register) -> None:
            with frame.function.loop(*share_of(frame.size(call.count), chunk, chunks)) as item:
                starts = [
                    frame.address(x).at(item * frame.size(size), stored_type(x.dtype).element)
                    for x, size in call.parts
                ]
                call.routine(*map(frame.size, call.sizes), *starts)

        self._run_kernel(emit, chunks, call.work)

    @_statement.register
    def _copy(self, copy: Copy) -> None:
        size = copy.source.size
        if is_small((size,)):
            source, target = (Place(x, None, range(size)) for x in (copy.source, copy.target))
            write(self, target, read(self, source))
        else:
            self._copy_memory(self.address(copy.target), self.address(copy.source), copy.source)

    @_statement.register
    def _host_call(self, call: HostCall) -> None:
        number = self.size(len(self._module.host_calls))
        self._module.host_calls.append(call)
        starts = [_start_of(self, view) for view in (*call.inputs, *call.outputs)]
        self._fail_if(calls.CALL_HOST(self._context, self._record([number, *starts])))

    @_statement.register
    def _section(self, section: Section) -> None:
        name = self._module.add_section(section.blocks[0])
        self._fail_if(self.function.call(name, BOOL, self._context))

    @_statement.register
    def _if(self, branch: If) -> None:
        function = self.function
        yes, no, after = (function.label() for _ in range(3))
        function.branch(self._scalar(branch.condition), yes, no)
        for label, block in zip((yes, no), branch.blocks, strict=True):
            function.start(label)
            self._block(block)
            function.jump(after)
        function.start(after)

    @_statement.register
    def _loop(self, loop: Loop) -> None:
        function, counter = self.function, Place(loop.counter, None, [0])
        homes = {buffer: self.address(buffer) for pair in loop.swaps for buffer in pair}
        addresses = {buffer: function.variable(home) for buffer, home in homes.items()}
        write(self, counter, self.size(0))
        with function.repeat() as stop_if:
            self._known.update((buffer, x.get()) for buffer, x in addresses.items())
            if loop.steps is not None:
                stop_if(self._scalar(loop.counter) >= self.size(loop.steps))
            if loop.condition is not None:
                self._block(loop.blocks[0])
                stop_if(~self._scalar(loop.condition))
            self._block(loop.blocks[1])
            for old, new in loop.swaps:
                addresses[old].set(self.address(new))
                addresses[new].set(self.address(old))
            write(self, counter, self._scalar(loop.counter) + 1)
            self._poll(loop.work + _WORK_PER_STEP)
        for state, _ in loop.swaps:
            with function.when(self.address(state).differs(homes[state])):
                self._copy_memory(homes[state], self.address(state), state)
        self._known.update(homes.items())

    def _poll(self, work: Size) -> None:
        """Let Python handle Ctrl-C, once enough work has been done since the last time."""
        budget = self._context.at(calls.BUDGET, "i64")
        left = budget.load(I64) - self.size(work)
        budget.store(left)
        with self.function.when(left < 0, rarely=True):
            self._fail_if(calls.POLL(self._context))

    def _copy_memory(self, target: Register, source: Register, like: Buffer) -> None:
        size = self.size(like.size * like.dtype.itemsize)
        self.function.call("memcpy", POINTER, target, source, size)


def _start_of(frame: Frame, view: View) -> Register:
    """Return the address of a view's first element."""
    evaluator = Evaluator(frame, [Scope(0, frame.function.lines, {})], {})
    return evaluator.address(view.buffer, view.start)
