"""A program as text that reads like Python. Buffers are flat, and have names that are made here."""

from collections import Counter
from collections.abc import Iterator

from .expressions import Apply, Axis, Buffer, Expression, Index, Load, Number, Position, Within
from .statements import (
    CHUNK,
    Block,
    Contraction,
    Copy,
    HostCall,
    If,
    Loop,
    Nest,
    Product,
    Program,
    Stacked,
    Statement,
    Tabulated,
    View,
)

_SYMBOLS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "less": "<", "less_equal": "<=",
    "equal": "==", "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|",
}  # fmt: skip


def as_text(program: Program) -> str:
    """Return a line for each statement, loop and store."""
    return "\n".join(_Printer(program).block(program.body))


def _indented(lines: Iterator[str] | list[str], levels: int = 1) -> list[str]:
    return ["    " * levels + line for line in lines]


class _Printer:
    def __init__(self, program: Program) -> None:
        self._names = {buffer: f"in{i}" for i, buffer in enumerate(program.inputs)}
        self._names.update({view.buffer: f"out{i}" for i, view in enumerate(program.outputs)})
        self._merged: set[int] = set()  # the axes of the present nest that have no loop
        self._shared: dict[Expression, str] = {}

    def block(self, block: Block) -> Iterator[str]:
        for statement in block:
            yield from self._statement(statement)

    def _statement(self, x: Statement) -> Iterator[str]:
        if isinstance(x, Nest):
            yield from self._nest(x)
        elif isinstance(x, Copy):
            yield f"{self._name(x.target)}[:] = {self._name(x.source)}"
        elif isinstance(x, Product):
            note = "  # zero beats NaN" if x.masks else ""
            yield f"{self._view(x.c)} = {self._view(x.a)} @ {self._view(x.b)}{note}"
        elif isinstance(x, Contraction):
            note, sign = "  # zero beats NaN" if x.masks else "", "=" if x.run is None else "+="
            yield f"{self._tabulated(x.c)} {sign} {self._tabulated(x.a)} @ {self._view(x.b)}{note}"
        elif isinstance(x, Stacked):
            parts = [f"{self._name(buffer)}[{size}*i:]" for buffer, size in x.parts]
            yield f"for i in range({x.count}):"
            yield f"    {x.routine.name}({', '.join([*map(str, x.sizes), *parts])})"
        elif isinstance(x, HostCall):
            inputs, outputs = (", ".join(map(self._view, end)) for end in (x.inputs, x.outputs))
            yield f"{outputs}{' = ' * bool(outputs)}numpy[{x.label!r}]({inputs})"
        elif isinstance(x, If):
            yield f"if {self._name(x.condition)}[0]:"
            yield from _indented(list(self.block(x.blocks[0])) or ["pass"])
            yield from ["else:", *_indented(self.block(x.blocks[1]))] if x.blocks[1] else []
        elif isinstance(x, Loop):
            steps = "count()" if x.steps is None else f"range({x.steps})"
            yield f"for {self._name(x.counter)}[0] in {steps}:"
            leave = [f"if not {self._name(x.condition)}[0]: break"] if x.condition else []
            yield from _indented([*self.block(x.blocks[0]), *leave, *self.block(x.blocks[1])])
            for old, new in [map(self._name, pair) for pair in x.swaps]:
                yield f"    {old}, {new} = {new}, {old}"
        else:
            yield from self.block(x.blocks[0])

    def _nest(self, nest: Nest) -> Iterator[str]:
        plan, axes = nest.schedule, [Axis(*pair) for pair in enumerate(nest.extents)]
        loops = axes if plan is None else plan.loops
        self._merged = {x.position for x in axes} - {x.position for x in loops}
        for level, (position, extent) in enumerate(loops):
            notes = ["in registers"] if plan is None else []
            notes += [f"{plan.lanes} lanes"] if plan and plan.vector == position else []
            notes += [f"{plan.chunks} chunks"] if plan and plan.shared == position else []
            note = f"  # {', '.join(notes)}" * bool(notes)
            yield f"{'    ' * level}for i{position} in range({extent}):{note}"
        uses = Counter(operand for x in nest.expressions for operand in x.operands)
        repeats = [x for x, count in uses.items() if count > 1 and isinstance(x, Apply)]
        self._shared, lines = {}, []
        waiting = sorted(repeats, key=lambda x: -x.number)
        for store in nest.stores:
            while waiting and waiting[-1].number <= store.value.number:
                text = self._expression(waiting[-1])
                name = self._shared[waiting.pop()] = f"t{len(self._shared)}"
                lines.append(f"{name} = {text}")
            element = f"{self._name(store.buffer)}[{self._index(store.index)}]"
            value = self._expression(store.value)
            method = "accumulate" if store.is_running else "reduce"
            value = f"{store.combine}.{method}({value})" if store.combine else value
            lines.append(f"{element} = {value}{'  # not stored' * store.is_local}")
        yield from _indented(lines, len(loops))

    def _expression(self, x: Expression) -> str:
        if x in self._shared:
            return self._shared[x]
        if isinstance(x, Number):
            return repr(x.value)
        if isinstance(x, Load):
            return f"{self._name(x.buffer)}[{self._index(x.index)}]"
        if isinstance(x, Position):
            return f"({self._index(x.index)})"
        operands = list(map(self._expression, x.operands))
        if isinstance(x, Within):
            return f"({operands[0]} if {x.low} <= i{x.axis.position} < {x.high} else {operands[1]})"
        assert isinstance(x, Apply)
        if x.op in _SYMBOLS:
            return f"({f' {_SYMBOLS[x.op]} '.join(operands)})"
        return f"{x.dtype if x.op == 'astype' else x.op}({', '.join(operands)})"

    def _index(self, index: Index) -> str:
        parts = []
        for factor, stride in index.terms:
            if not isinstance(factor, Axis):
                name = self._expression(factor)
            elif factor.position in self._merged:
                continue
            else:
                name = "chunk" if factor == CHUNK else f"i{factor.position}"
            weight = f"({stride})" if " " in str(stride) else stride
            parts.append(name if stride == 1 else f"{weight}*{name}")
        parts += [str(index.constant)] if index.constant != 0 or not parts else []
        return " + ".join(parts).replace("+ -", "- ")

    def _view(self, view: View) -> str:
        self._merged = set()
        start = "" if view.start == Index() else f"[{self._index(view.start)}:]"
        return f"{self._name(view.buffer)}{start}<{', '.join(map(str, view.shape))}>"

    def _tabulated(self, x: Tabulated) -> str:
        return f"{self._view(x.view)}[{self._name(x.rows)}, {self._name(x.columns)}]"

    def _name(self, buffer: Buffer) -> str:
        prefix = "b" if buffer.constant is None else "constant"
        return self._names.setdefault(buffer.root, f"{prefix}{len(self._names)}")
