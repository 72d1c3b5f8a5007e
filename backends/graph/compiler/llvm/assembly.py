"""Writing LLVM's text with Python's operators. It is ten times as quick as `llvmlite.ir`.

No instruction gets a fast-math flag, so LLVM keeps every rounding as it is written here.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ...._shared.types import DType

Operand: TypeAlias = "Register | float"
_FLOAT_BITS = {"float": 32, "double": 64}


class Type(NamedTuple):
    """A scalar such as "double", "i64" or "ptr"; or with several lanes, a vector of them."""

    element: str
    lanes: int = 1

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_BITS

    @property
    def bits(self) -> int:
        """The width of one lane."""
        return _FLOAT_BITS.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        """The type as the names of intrinsics spell it, such as "v4f64"."""
        element = f"f{self.bits}" if self.is_float else self.element
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def of(self, element: str) -> Type:
        """Return as many lanes of another element."""
        return Type(element, self.lanes)


VOID, BOOL, I8, I32, I64, POINTER = map(Type, ("void", "i1", "i8", "i32", "i64", "ptr"))


def type_of(dtype: DType, lanes: int = 1) -> Type:
    """Return the type in which values of a dtype are computed. In memory, a bool is a byte.

    Half precision and complex numbers are only moved, as integers of their width.
    """
    if dtype.kind == "f" and dtype.itemsize > 2:
        return Type("double" if dtype.itemsize == 8 else "float", lanes)
    return Type("i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}", lanes)


def _binary(on_floats: str, on_ints: str, *, reflected: bool = False) -> Any:
    def operator(self: Register, other: Operand) -> Register:
        a, b = (self.like(other), self) if reflected else (self, other)
        return a.apply(on_floats if self.type.is_float else on_ints, b)

    return operator


def _comparison(on_floats: str, on_ints: str) -> Any:
    return lambda self, other: self.compare(on_floats if self.type.is_float else on_ints, other)


Operator: TypeAlias = "Callable[[Register, Operand], Register]"


class Register:
    """A value or a constant of a function. Operators take integers as signed."""

    __slots__ = ("function", "type", "name")

    def __init__(self, function: Function, type: Type, name: str) -> None:
        self.function, self.type, self.name = function, type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a register has no value yet: use select, or Function.when")

    def like(self, other: Operand) -> Register:
        """Return a register as it is, and a number as a constant of this one's type."""
        return other if isinstance(other, Register) else self.function.constant(self.type, other)

    def apply(self, instruction: str, other: Operand) -> Register:
        """Emit an instruction of two operands, such as "lshr"."""
        return self.function.emit(self.type, f"{instruction} {self}, {self.like(other).name}")

    def compare(self, predicate: str, other: Operand) -> Register:
        """Emit a comparison by one of LLVM's predicates, such as "ult"."""
        text = f"{'fcmp' if self.type.is_float else 'icmp'} {predicate} {self}"
        return self.function.emit(self.type.of("i1"), f"{text}, {self.like(other).name}")

    def select(self, if_true: Operand, if_false: Operand) -> Register:
        """Choose by this condition. At least one of the two must be a register."""
        model: Any = if_true if isinstance(if_true, Register) else if_false
        a, b = model.like(if_true), model.like(if_false)
        return self.function.emit(a.type, f"select {self}, {a}, {b}")

    def cast(self, instruction: str, element: str) -> Register:
        """Convert each lane by an instruction such as "bitcast", "sext" or "sitofp"."""
        target = self.type.of(element)
        return self.function.emit(target, f"{instruction} {self} to {target}")

    def intrinsic(self, name: str, *others: Operand) -> Register:
        """Call an intrinsic such as "fabs" or "fma", whose operands all have this type."""
        name = f"llvm.{name}.{self.type.suffix}"
        return self.function.call(name, self.type, self, *map(self.like, others))

    def lane(self, index: int) -> Register:
        """Return one lane as a scalar."""
        if self.type.lanes == 1:
            return self
        return self.function.emit(Type(self.type.element), f"extractelement {self}, i32 {index}")

    def shuffle(self, lanes: Sequence[int], other: Register | None = None) -> Register:
        """Pick lanes; those of `other` count on from this one's. -1 is a lane that nobody reads."""
        count, element = self.type.lanes, self.type.element
        if list(lanes) == list(range(count)):
            return self
        if len(lanes) == 1:
            return (
                self.lane(lanes[0])
                if other is None or lanes[0] < count
                else other.lane(lanes[0] - count)
            )
        width = count if other is None else max(count, other.type.lanes)
        first, second = (
            self._widened(width),
            other._widened(width) if other is not None else "poison",
        )
        picks = ", ".join(
            "i32 poison" if n < 0 else f"i32 {n if n < count else n - count + width}" for n in lanes
        )
        both = f"<{width} x {element}> {first}, <{width} x {element}> {second}"
        text = f"shufflevector {both}, <{len(lanes)} x i32> <{picks}>"
        return self.function.emit(Type(element, len(lanes)), text)

    def _widened(self, width: int) -> str:
        """Return the name of a vector that starts with these lanes, also if there is just one."""
        if self.type.lanes > 1:
            return self.shuffle([*range(self.type.lanes), *[-1] * (width - self.type.lanes)]).name
        text = f"insertelement <{width} x {self.type.element}> poison, {self}, i32 0"
        return self.function.emit(self.type, text).name

    def spread(self, lanes: int) -> Register:
        """Return a scalar in each of so many lanes, and a vector as it is."""
        return self if self.type.lanes == lanes else self.shuffle([0] * lanes)

    def any(self) -> Register:
        """Tell whether a condition holds in any lane."""
        if self.type.lanes == 1:
            return self
        return self.function.call(f"llvm.vector.reduce.or.{self.type.suffix}", BOOL, self)

    def at(self, index: Operand, element: str = "i8") -> Register:
        """Return the address that is so many elements on from this one."""
        if not isinstance(index, Register):
            if index == 0:
                return self
            index = self.function.constant(I64, index)
        return self.function.emit(POINTER, f"getelementptr {element}, {self}, {index}")

    def load(self, type: Type) -> Register:
        """Read from this address, which need only be aligned for one lane."""
        return self.function.emit(type, f"load {type}, {self}, align {_alignment(type)}")

    def store(self, value: Register, *, as_written: bool = False) -> None:
        """Write to this address; if `as_written`, by a plain store and nothing cleverer."""
        kind = "store volatile" if as_written else "store"
        self.function.do(f"{kind} {value}, {self}, align {_alignment(value.type)}")

    def __neg__(self) -> Register:
        return self.function.emit(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __invert__(self) -> Register:
        return self ^ -1

    __add__: Operator = _binary("fadd", "add")
    __radd__: Operator = _binary("fadd", "add", reflected=True)
    __sub__: Operator = _binary("fsub", "sub")
    __rsub__: Operator = _binary("fsub", "sub", reflected=True)
    __mul__: Operator = _binary("fmul", "mul")
    __rmul__: Operator = _binary("fmul", "mul", reflected=True)
    __truediv__: Operator = _binary("fdiv", "sdiv")
    __rtruediv__: Operator = _binary("fdiv", "sdiv", reflected=True)
    __and__: Operator = _binary("and", "and")
    __or__: Operator = _binary("or", "or")
    __xor__: Operator = _binary("xor", "xor")
    __lshift__: Operator = _binary("shl", "shl")
    __rshift__: Operator = _binary("ashr", "ashr")
    __lt__: Operator = _comparison("olt", "slt")
    __le__: Operator = _comparison("ole", "sle")
    __gt__: Operator = _comparison("ogt", "sgt")
    __ge__: Operator = _comparison("oge", "sge")
    equals: ClassVar[Operator] = _comparison("oeq", "eq")
    differs: ClassVar[Operator] = _comparison("une", "ne")


class Variable(NamedTuple):
    """A value that can change. LLVM keeps it in a register."""

    address: Register
    type: Type

    def get(self) -> Register:
        return self.address.load(self.type)

    def set(self, value: Operand) -> None:
        is_number = not isinstance(value, Register)
        self.address.store(self.address.function.constant(self.type, value) if is_number else value)  # type: ignore[arg-type]


class Routine(NamedTuple):
    """A function that all programs share. `write` fills it in, the first time that one needs it."""

    name: str
    result: Type
    parameters: tuple[Type, ...]
    write: Callable[..., Register | None]  # takes the parameters, and gives the result

    def written(self) -> Function:
        function = Function(self.name, self.result, self.parameters)
        function.leave(self.write(*function.parameters))
        return function

    def __call__(self, *arguments: Operand) -> Register:
        function = next(x.function for x in arguments if isinstance(x, Register))
        function.routines[self.name] = self
        given = [
            x if isinstance(x, Register) else function.constant(type, x)
            for x, type in zip(arguments, self.parameters, strict=True)
        ]
        return function.call(self.name, self.result, *given)


class Function:
    """One function. Instructions go to the end of `lines`, and those of `entry` come first."""

    def __init__(self, name: str, result: Type, parameters: Sequence[Type]) -> None:
        self.name, self.result = name, result
        self.parameters = [Register(self, x, f"%p{i}") for i, x in enumerate(parameters)]
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.routines: dict[str, Routine] = {}
        self._count = 0

    def __str__(self) -> str:
        head = f'define {self.result} @"{self.name}"({", ".join(map(str, self.parameters))}) #0 {{'
        return "\n".join([head, *self.entry, *self.lines, "}"])

    def emit(self, type: Type, instruction: str) -> Register:
        """Append an instruction that has a result."""
        self._count += 1
        self.lines.append(f"  %v{self._count} = {instruction}")
        return Register(self, type, f"%v{self._count}")

    def do(self, instruction: str) -> None:
        """Append an instruction that has none."""
        self.lines.append(f"  {instruction}")

    def constant(self, type: Type, value: Any) -> Register:
        """Return a number in every lane, or a list with one for each."""
        if type.lanes == 1:
            text = _literal(type, value[0] if isinstance(value, list) else value)
        elif isinstance(value, list):
            text = f"<{', '.join(f'{type.element} {_literal(type, x)}' for x in value)}>"
        else:
            text = f"splat ({type.element} {_literal(type, value)})"
        return Register(self, type, text)

    def vector(self, scalars: Sequence[Register]) -> Register:
        """Return scalars as the lanes of one value."""
        if len(scalars) == 1:
            return scalars[0]
        whole = Register(self, Type(scalars[0].type.element, len(scalars)), "poison")
        for index, scalar in enumerate(scalars):
            whole = self.emit(whole.type, f"insertelement {whole}, {scalar}, i32 {index}")
        return whole

    def call(self, name: str, result: Type, *arguments: Register) -> Register:
        """Call a function by name: one of this module, an intrinsic, or one of the C library."""
        if name not in self.declarations:
            types = ", ".join(str(x.type) for x in arguments)
            self.declarations[name] = f'declare {result} @"{name}"({types}) nounwind'
        text = f'call {result} @"{name}"({", ".join(map(str, arguments))})'
        if result != VOID:
            return self.emit(result, text)
        self.do(text)
        return Register(self, VOID, "")

    def leave(self, result: Register | None = None) -> None:
        """Return from the function."""
        self.do("ret void" if result is None or self.result == VOID else f"ret {result}")

    def reserve(self, type: Type, count: int = 1) -> Register:
        """Return the address of room on the stack."""
        with self.writing_to(self.entry):
            return self.emit(POINTER, f"alloca {type if count == 1 else f'[{count} x {type}]'}")

    def variable(self, start: Register) -> Variable:
        """Return a new variable, set to `start`."""
        variable = Variable(self.reserve(start.type), start.type)
        variable.set(start)
        return variable

    @contextmanager
    def writing_to(self, lines: list[str]) -> Iterator[None]:
        """Send instructions elsewhere for a while, such as ahead of a loop."""
        before, self.lines = self.lines, lines
        try:
            yield
        finally:
            self.lines = before

    def label(self) -> str:
        """Return a name for a block, which `start` then begins."""
        self._count += 1
        return f"b{self._count}"

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: Register, yes: str, no: str, *, rarely: bool = False) -> None:
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' * rarely
        self.do(f"br {condition}, label %{yes}, label %{no}{weights}")

    @contextmanager
    def when(self, condition: Register, *, rarely: bool = False) -> Iterator[None]:
        """Run the block's instructions only if a scalar condition holds."""
        inside, after = self.label(), self.label()
        self.branch(condition, inside, after, rarely=rarely)
        self.start(inside)
        yield
        self.jump(after)
        self.start(after)

    @contextmanager
    def repeat(self) -> Iterator[Callable[[Register], None]]:
        """Loop for ever. The block gets a function that leaves the loop if a condition holds."""
        top, after = self.label(), self.label()

        def stop_if(condition: Register) -> None:
            onward = self.label()
            self.branch(condition, after, onward)
            self.start(onward)

        self.jump(top)
        self.start(top)
        yield stop_if
        self.jump(top)
        self.start(after)

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: int = 1) -> Iterator[Register]:
        """Count up as `range` does, in 64 bits."""
        first, end = (
            x if isinstance(x, Register) else self.constant(I64, x) for x in (start, stop)
        )
        before, top, bottom, after = (self.label() for _ in range(4))
        self.jump(before)
        self.start(before)
        if isinstance(start, Register) or isinstance(stop, Register) or start >= stop:
            self.branch(first < end, top, after)
        else:
            self.jump(top)
        self.start(top)
        index = self.emit(I64, f"phi i64 [{first.name}, %{before}], [%{top}.next, %{bottom}]")
        yield index
        self.jump(bottom)
        self.start(bottom)
        self.do(f"%{top}.next = add nsw {index}, {step}")
        self.branch(Register(self, I64, f"%{top}.next") < end, top, after)
        self.start(after)


def _alignment(type: Type) -> int:
    """At most that of a complex64, which is moved as an i64."""
    return 8 if type.element == "ptr" else min(max(type.bits // 8, 1), 4)


def _literal(type: Type, value: Any) -> str:
    if type.is_float:  # as the bits of a double, also for a float
        number = float(np.float32(value) if type.element == "float" else value)
        return f"0x{struct.pack('>d', number).hex()}"
    if type.element == "ptr":
        return f"inttoptr (i64 {value} to ptr)" if value else "null"
    if type.element == "i1":
        return "true" if value else "false"
    half = 1 << (type.bits - 1)
    return str((int(value) + half) % (2 * half) - half)
