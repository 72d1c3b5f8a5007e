"""The statements of a program. Each says which buffers it reads and writes.

Until buffers are merged, each is written before anything reads it, and then stays as it is. A
loop's state is the exception. Every extent is at least 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...._shared.types import Array, DType, Size
from ..llvm.assembly import Routine
from .expressions import (
    Apply,
    Axis,
    Buffer,
    Expression,
    Index,
    Load,
    Position,
    Within,
    cost_of,
    is_small,
    walk,
)

Block: TypeAlias = "list[Statement]"

# In an index: which of the chunks that threads share is running.
CHUNK = Axis(64, 0)


class View(NamedTuple):
    """Some elements of a buffer, as an array. Strides count elements."""

    buffer: Buffer
    start: Index
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]

    @property
    def reads(self) -> set[Buffer]:
        """The buffers from which its start is computed."""
        return {x.buffer for x in walk(self.start.computed) if isinstance(x, Load)}


class Statement:
    """One step of a program."""

    reads: set[Buffer]
    writes: set[Buffer]
    blocks: Sequence[Block] = ()
    may_fail = False  # or never end. Such statements keep their order

    @property
    def work(self) -> Size:
        """Roughly the elementwise sums that would take as long."""
        return 1


class Store(NamedTuple):
    """`buffer[index] = value`. With `combine`, such as "add", a reduction over the other loops."""

    buffer: Buffer
    index: Index  # type: ignore[assignment]  # hides tuple.index
    value: Expression
    combine: str | None = None
    # Only later stores of the same nest read it, so it never reaches memory.
    is_local: bool = False
    # Of a reduction along the nest's last axis: the result so far is stored at every step.
    is_running: bool = False
    # Of a reduction: it goes on from what the buffer holds, rather than from the identity.
    accumulates: bool = False
    # Of a long sum: rounding errors are added up apart, in registers or so far on in the buffer.
    is_compensated: bool = False
    errors_at: Size | None = None


class Schedule(NamedTuple):
    """How a nest runs. An axis that has no loop was merged into a later one."""

    loops: tuple[Axis, ...]  # the outermost first
    vector: int | None  # the position of the axis that steps by `lanes`
    lanes: int
    shared: int | None = None  # the position of the axis that is cut into chunks, for threads
    chunks: int = 1

    def level_of(self, store: Store) -> int:
        """Return how many loops are outside those that a reduction runs over in registers."""
        if store.is_running:
            return len(self.loops) - 1
        kept = [i for i, axis in enumerate(self.loops) if store.index.stride(axis.position) != 0]
        return kept[-1] + 1 if kept else 0


class Nest(Statement):
    """Stores that run for each point of a box, in any order but along the `ordered` axes.

    At each point all values are computed before any is written. A store's value may read what an
    earlier one stores at that point.
    """

    schedule: Schedule | None = None

    def __init__(
        self, extents: Sequence[Size], stores: Sequence[Store], ordered: range = range(0)
    ) -> None:
        self.extents, self.stores, self.ordered = tuple(extents), list(stores), ordered
        roots = [x for store in stores for x in (store.value, *store.index.computed)]
        self.expressions = list(walk(roots))
        self.loads = [x for x in self.expressions if isinstance(x, Load)]
        self.reads = {load.buffer for load in self.loads}
        self.reads.update(store.buffer for store in stores if store.accumulates)
        self.reads.difference_update(store.buffer for store in stores if store.is_local)
        self.writes = {store.buffer for store in stores if not store.is_local}

    @property
    def is_straight(self) -> bool:
        """Whether it is so small that it needs no loop."""
        buffers = {store.buffer for store in self.stores}
        each = len(self.stores) // len(buffers)  # of its unrolled axes
        return not self.ordered and (not self.extents or is_small((*self.extents, each)))

    @property
    def guards(self) -> list[Within]:
        return [x for x in self.expressions if isinstance(x, Within)]

    @property
    def indices(self) -> list[Index]:
        """Every index that it computes."""
        own = [x.index for x in self.expressions if isinstance(x, Load | Position)]
        return own + [store.index for store in self.stores]

    @property
    def cost(self) -> int:
        """The work for one point."""
        arithmetic = sum(cost_of(x.op) for x in self.expressions if isinstance(x, Apply))
        return arithmetic + len(self.loads) + len(self.stores)

    @property
    def work(self) -> Size:
        return prod(self.extents) * self.cost


class Copy(Statement):
    """Copies a whole buffer. Most of these go when the two are merged."""

    def __init__(self, target: Buffer, source: Buffer) -> None:
        self.target, self.source = target, source
        self.reads, self.writes = {source}, {target}

    @property
    def work(self) -> Size:
        return self.source.size


class Product(Statement):
    """`c = a @ b` for stacks of float matrices. Along a row of `b` or `c`, the stride is 1.

    With `masks`, zero beats infinity and NaN in each term.
    """

    def __init__(self, c: View, a: View, b: View, masks: bool) -> None:
        self.c, self.a, self.b, self.masks = c, a, b, masks
        self.reads, self.writes = {a.buffer, b.buffer, *a.reads, *b.reads}, {c.buffer}

    @property
    def work(self) -> Size:
        return prod(self.c.shape) * self.a.shape[-1]


class Tabulated(NamedTuple):
    """A matrix for each group. Two tables of int64 say how far on each row and each column is."""

    view: View  # of the first element of each matrix
    rows: Buffer
    columns: Buffer


class Contraction(Statement):
    """`c[g, i, p] = a[g, i] @ b[g, :, p]`, where each element of `c` is the start of such a row.

    The second axis of `b` cuts its columns into panels, each as wide as a tile, or else has size 1.
    Along a row of `b` or `c`, the stride is 1. With a `run`, the rows are added to `c`. Those of
    different `p` may then meet, but only within so many values of `i`. `masks` is as in `Product`.
    """

    def __init__(self, c: Tabulated, a: Tabulated, b: View, masks: bool, run: Size | None) -> None:
        self.c, self.a, self.b, self.masks, self.run = c, a, b, masks, run
        self.writes = {c.view.buffer}
        self.reads = {a.view.buffer, b.buffer, *a.view.reads, *b.reads, *a[1:], *c[1:]}
        self.reads.update(() if run is None else self.writes)

    @property
    def work(self) -> Size:
        return prod(self.b.shape) * self.a.rows.size


class Stacked(Statement):
    """Calls a routine once for each of `count` items, which are equal parts of each buffer.

    The routine takes the sizes, and then where its parts start. It may write over all of them.
    """

    def __init__(
        self,
        routine: Routine,
        count: Size,
        sizes: Sequence[Size],
        parts: Sequence[tuple[Buffer, Size]],
        work_each: Size,
    ) -> None:
        self.routine, self.count, self.sizes, self.parts = routine, count, sizes, parts
        self.reads = self.writes = {buffer for buffer, _ in parts}
        self._work_each = work_each

    @property
    def work(self) -> Size:
        return self.count * self._work_each


class HostCall(Statement):
    """Calls Python, as `run(sizes, inputs, outputs)` with arrays, to fill the outputs or raise."""

    def __init__(
        self,
        label: str,
        run: Callable[[Any, list[Array], list[Array]], None],
        inputs: Sequence[View],
        outputs: Sequence[View],
        may_fail: bool = True,
    ) -> None:
        self.may_fail = may_fail
        self.label, self.run, self.inputs, self.outputs = label, run, inputs, outputs
        self.reads = {x for view in inputs for x in (view.buffer, *view.reads)}
        self.writes = {view.buffer for view in outputs}


class Fence(Statement):
    """Nothing moves across it. So what a checkpoint computes again is not computed early."""

    def __init__(self) -> None:
        self.reads, self.writes = set(), set()


class Compound(Statement):
    """A statement with blocks. Its `reads` and `writes` leave out the blocks' own buffers."""

    def __init__(self, depth: int, blocks: Sequence[Block], steering: list[Buffer]) -> None:
        self.depth, self.blocks, self.steering = depth, blocks, steering
        self.may_fail = isinstance(self, Loop) or any(x.may_fail for y in blocks for x in y)
        self.summarise()

    def summarise(self) -> None:
        """Work out `reads` and `writes`, which a change to the blocks outdates."""
        inner = [statement for block in self.blocks for statement in block]
        reads = {*self.steering, *[x for statement in inner for x in statement.reads]}
        self.reads = {x for x in reads if x.root.depth <= self.depth}
        self.writes = {x for s in inner for x in s.writes if x.root.depth <= self.depth}

    @property
    def work(self) -> Size:
        return sum(statement.work for block in self.blocks for statement in block)


class If(Compound):
    """Runs one of two blocks, by a bool."""

    def __init__(self, depth: int, condition: Buffer, yes: Block, no: Block) -> None:
        self.condition = condition
        super().__init__(depth, (yes, no), [condition])


class Loop(Compound):
    """Runs `body` with `counter` from 0 up to `steps`, for as long as `test` sets `condition`.

    Each of the limit and the test may be missing. The counter is the loop's own.
    """

    def __init__(
        self,
        depth: int,
        counter: Buffer,
        steps: Size | None,
        body: Block,
        test: Block,
        condition: Buffer | None,
    ) -> None:
        self.counter, self.steps, self.condition = counter, steps, condition
        self.swaps: list[tuple[Buffer, Buffer]] = []  # of the state: they trade places at each step
        super().__init__(depth, (test, body), [counter, condition] if condition else [counter])


class Section(Statement):
    """Statements that are a function of their own: LLVM is slow on a long one."""

    def __init__(self, block: Block) -> None:
        self.blocks = (block,)
        self.reads, self.writes = set(), set()

    @property
    def work(self) -> Size:
        return sum(statement.work for statement in self.blocks[0])


class Program(NamedTuple):
    """A whole graph. A result is the position of an input or an output, or a constant."""

    inputs: list[Buffer]
    outputs: list[View]
    results: list[int | Array]
    body: Block


def all_statements(block: Block) -> Iterator[Statement]:
    """Yield the statements of a block, and those of the blocks inside."""
    for statement in block:
        yield statement
        for inner in statement.blocks:
            yield from all_statements(inner)


def identity_of(combine: str, dtype: DType) -> Any:
    """Return the value from which a reduction starts."""
    if combine in ("add", "multiply"):
        return int(combine == "multiply")
    if dtype.kind == "b":
        return combine == "minimum"
    info: Any = None if dtype.kind == "f" else np.iinfo(dtype)
    least, most = (-np.inf, np.inf) if info is None else (info.min, info.max)
    return most if combine == "minimum" else least
