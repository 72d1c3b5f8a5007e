"""Random NumPy programs, as source, with views, aliases, updates in place, loops and branches.

Two things that cannot be compiled are never written. A name keeps one shape throughout. And a view
at an index that may be traced gets only a new name, which is not rebound and ends with its block.
"""

import linecache
import math
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

MAX_DEPTH = 3
# No sum of a few of the programs' other constants comes to one of these.
THRESHOLDS = ["0.1371", "-0.2713", "0.4519", "-0.0577"]
FACTORS = ["0.5", "-0.75", "0.25", "1.25"]

_file_numbers = count()


@dataclass(frozen=True)
class Program:
    """The source of a function named `program`, and what makes its arguments."""

    source: str
    shapes: tuple[tuple[int, ...], ...]
    seed: int

    def function(self):
        """Return the function, whose source `inspect` can find."""
        name = f"<program {next(_file_numbers)}>"
        linecache.cache[name] = len(self.source), None, self.source.splitlines(True), name
        namespace = {"__name__": "generated", "np": np, "math": math}
        exec(compile(self.source, name, "exec"), namespace)
        return namespace["program"]

    def arguments(self):
        """Return new arrays, with the same values each time."""
        rng = np.random.default_rng(self.seed)
        return [rng.uniform(-1, 1, shape) for shape in self.shapes]

    def __repr__(self):
        return f'Program("""\n{self.source}""", {self.shapes}, {self.seed})'


def programs():
    """Return a strategy for programs."""
    return st.randoms(use_true_random=False).map(lambda random: Writer(random).program())


class Index(NamedTuple):
    """An integer expression, from 0 to `high`."""

    source: str
    high: int

    def __str__(self):
        return self.source


class View(NamedTuple):
    """An array expression. It `moves` if its place depends on an `Index`; so may its sizes."""

    source: str
    shape: tuple[int | Index, ...]
    moves: bool = False

    def __str__(self):
        return self.source


def greatest(size):
    return size.high if isinstance(size, Index) else size


class Writer:
    """Writes one program. Of each list of choices the first is the simplest, for shrinking."""

    def __init__(self, random):
        self.between = random.randint
        self.lines, self.numbers = [], count()
        self.arrays, self.scalars, self.indices = [], ["s", "t"], []
        self.depth = self.loops = 0

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def one_in(self, n):
        return self.between(1, n) == n

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def write(self, line):
        self.lines.append("    " * (self.depth + 1) + line)

    def program(self):
        n = self.between(5, 7)
        shapes = [(n,), self.pick((n, n), (n, 3), (2, n))]
        shapes.append(self.pick(*shapes, (n, 2, 3), (2, n, n)))
        self.arrays = [View(name, shape) for name, shape in zip("abc", shapes, strict=True)]
        self.result_shape = self.pick(*shapes)
        self.write("s, t, n = 0.0, a[0], 0")
        for _ in range(self.between(0, 2)):
            self.new_array()
        for _ in range(self.between(2, 4)):
            self.statement()
        self.leave_function()
        source = "\n".join(["def program(a, b, c):", *self.lines, ""])
        return Program(source, tuple(shapes), self.between(0, 999))

    # Views

    def position(self, size):
        """Return an index along an axis, and whether it moves."""
        if not self.indices or self.one_in(4):
            return (f"n % {size}", True) if self.one_in(8) else (self.between(-1, size - 1), False)
        i = self.pick(*reversed(self.indices))
        if i.high >= size:
            return self.pick(f"{i} % {size}", f"min({i}, {size - 1})"), True
        return self.pick(i, i, f"{i} - 1", f"-1 - {i}", f"({i} + 2) % {size}"), True

    def window(self, size, length):
        """Return a slice of a length along an axis, and whether it moves."""
        room = size - greatest(length)
        starts = [i for i in self.indices if i.high <= room]
        if starts and not self.one_in(3):
            i = self.pick(*starts)
            return f"{i}:{i} + {length}", True
        start = self.between(0, room)
        if isinstance(length, Index):
            ends = f":{length}", f"{size} - {length}:", f"{start}:{start} + {length}"
            return self.pick(*ends), True
        step = self.between(1, min((size - 1 - start) // max(length - 1, 1), 3) or 1)
        last = start + (length - 1) * step
        if self.one_in(4):
            return f"{last}:{start - 1 if start else ''}:-{step}", False
        stop = last + 1 if last + 1 < size else ""
        return f"{start or ''}:{stop}{f':{step}' if step > 1 else ''}", False

    def rearranged(self, x):
        """Return all of an array in another layout, or its diagonal. Some layouts are copies."""
        size, shape = math.prod(x.shape), x.shape
        choices = [
            (f"np.flip({x}, {self.between(0, len(shape) - 1)})", shape),
            (f"{x}.T", shape[::-1]),
            (f"{x}.ravel()", (size,)),
            (f"{x}.reshape(-1)", (size,)),
            *[(f"{x}.reshape({k}, -1)", (k, size // k)) for k in (2, 3) if size % k == 0],
        ]
        if len(shape) == 2 and shape[0] == shape[1]:
            choices.append((f"np.einsum('ii->i', {x})", shape[:1]))
        if len(shape) == 3:
            choices.append((f"{x}.swapaxes(0, 1)", (shape[1], shape[0], shape[2])))
        return View(*self.pick(*choices), x.moves)

    def base(self):
        x = self.pick(*self.arrays)
        return self.rearranged(x) if self.one_in(3) else x

    def cut(self, x, shape):
        """Return a part of an array that has a shape, or None if it is too small."""
        if x.shape == shape and not self.one_in(4):
            return x
        wanted, items = list(shape), []
        for axis, size in enumerate(x.shape):
            can_skip = len(x.shape) - axis > len(wanted)
            if wanted and greatest(wanted[0]) <= size and not (can_skip and self.one_in(3)):
                items.append(self.window(size, wanted.pop(0)))
            else:
                items.append(self.position(size))
        key = ", ".join(str(item) for item, _ in items)
        moves = x.moves or any(moves for _, moves in items)
        return None if wanted else View(f"{x}[{key}]", shape, moves)

    def view_of_shape(self, shape):
        """Return a part of any array that has a shape, or None if none is found."""
        return next(filter(None, (self.cut(self.base(), shape) for _ in range(4))), None)

    def view(self, *, is_ragged=False):
        """Return a part of any array. Only if `is_ragged` may its sizes follow an index."""
        x = self.base()
        shape = []
        for size in x.shape[self.between(0, len(x.shape) - 1) :]:
            lengths = [i for i in self.indices if is_ragged and i.high <= size]
            if lengths and not self.one_in(3):
                i = self.pick(*lengths)
                shape.append(self.pick(i, Index(f"({size} - {i})", size)))
            else:
                shape.append(self.pick(size, size, self.between(1, size)))
        return self.cut(x, tuple(shape)) or x

    def element(self):
        x = self.base()
        if self.one_in(6):
            return f"{x}.flat[{self.position(math.prod(x.shape))[0]}]"
        return self.cut(x, ()).source

    # Expressions

    def scalar(self, depth=2):
        if not depth or self.one_in(3):
            return self.pick(self.element, self.element, lambda: self.pick(*self.scalars))()
        return self.pick(self.combination, self.reduction, self.math_call)(depth - 1)

    def combination(self, depth):
        x, y = self.scalar(depth), self.scalar(depth)
        forms = [f"(0.5 * {x} - 0.25 * {y})", f"({x} * np.cos({y}))", f"max({x}, {y} - 0.3)"]
        forms += [f"({x} / (1 + {y} ** 2))", *[f"({x} / ({i} + 1))" for i in self.indices[-1:]]]
        return f"({x} if {self.condition(0)} else {y})" if self.one_in(8) else self.pick(*forms)

    def math_call(self, depth):
        x = self.scalar(depth)
        forms = "math.sin({})", "math.tanh({})", "math.exp(-{} ** 2)", "math.hypot({}, 0.5)"
        guarded = "(math.sqrt({0}) if {0} > 0.1371 else 0.25)"
        return self.pick(*forms, "math.atan2({}, 2.0)", "float({})", guarded).format(x)

    def reduction(self, depth):
        x = self.view(is_ragged=True)
        forms = [f"0.125 * {x}.sum()", f"0.125 * np.sum({self.array(x.shape, depth)})"]
        if len(x.shape) == 1:
            forms.append(f"np.tanh({x} @ {self.view_of_shape(x.shape) or x})")
        if all(type(size) is int for size in x.shape):
            forms += [f"{x}.mean()", f"np.max({x})"]
        if self.indices:
            i = self.pick(*self.indices)
            forms.append(f"0.125 * np.sum({self.base()}[{i}:{i} + 2])")
        if self.one_in(3):
            mask = self.mask(x)
            forms = [f"0.125 * {x}[{mask}].sum()", f"np.max({x}[{mask}], initial=-0.9)"]
            forms.append(f"0.125 * np.sum({x}, where={mask})")
        return f"({self.pick(*forms)})"

    def array(self, shape, depth=2):
        """Return an expression that broadcasts to a shape."""
        x = self.view_of_shape(shape[1:] if self.one_in(6) else shape) or self.scalar(0)
        return str(x) if not depth or self.one_in(3) else self.computed(x, shape, depth - 1)

    def computed(self, x, shape, depth=1):
        """Return a new array that is made from `x`."""
        if self.one_in(3):
            return self.pick(f"np.sin({x})", f"np.tanh({x})", f"({x} * {self.pick(*FACTORS)})")
        y = self.scalar(depth) if self.one_in(3) else self.array(shape, depth)
        return self.pick(
            f"(0.5 * ({x} + {y}))",
            f"({x} * np.cos({y}))",
            f"np.maximum({x}, {y} - 0.3)",
            f"np.where({x} > {self.pick(*THRESHOLDS)}, {y}, -{x})",
        )

    def mask(self, x):
        y = self.view_of_shape(x.shape) if self.one_in(3) else None
        test = f"{y or x} {self.pick('>', '<')} {self.pick(*THRESHOLDS)}"
        return self.pick(test, test, f"~({test})", f"({test}) & ({x} < 0.7309)")

    def condition(self, depth=1):
        if depth and self.one_in(3):
            p, q = self.condition(depth - 1), self.condition(depth - 1)
            return self.pick(f"{p} and {q}", f"({p} or {q})", f"not ({p})", f"{p} and not ({q})")
        if self.indices and self.one_in(3):
            i, j, k = self.pick(*self.indices), self.pick(*self.indices), self.between(0, 4)
            return self.pick(f"{i} > {k}", f"{i} == {k}", f"{i} % 2 == 0", f"{i} + {j} != {k}")
        if self.one_in(8):
            return f"np.any({self.mask(self.view(is_ragged=True))})"
        x, limit = self.scalar(depth), self.pick(*THRESHOLDS)
        return self.pick(f"{x} > {limit}", f"{x} < {limit}", f"-0.6173 < {x} < {limit}")

    # Statements

    def statement(self):
        kinds = [self.assign, self.update, self.set_element, self.set_scalar, self.new_array]
        kinds += [self.rebind, self.rebind, self.masked_update, self.write_otherwise]
        if self.depth < MAX_DEPTH:
            compound = [self.branch, self.branch, self.range_loop, self.range_loop]
            compound += [self.row_loop, self.while_loop]
            kinds += compound * (2 if self.depth == 0 else 1 if self.depth == 1 else 0)
            kinds += [self.jump] * (1 + bool(self.loops)) + [self.branch]
        self.pick(*kinds)()

    def assign(self):
        x = self.view(is_ragged=True)
        target = x if x.source.endswith("]") else f"{x}[{self.pick(':', '...')}]"
        self.write(f"{target} = {self.array(x.shape)}")

    def update(self):
        x = self.view(is_ragged=True)
        target = x if x.source.endswith("]") or x.source.isidentifier() else f"{x}[...]"
        self.write(f"{target} {self.change(self.array(x.shape, 1))}")

    def change(self, value):
        return self.pick(f"+= 0.25 * np.sin({value})", f"*= np.cos({value})", f"-= 0.125 * {value}")

    def set_element(self):
        value = self.scalar()
        self.write(f"{self.element()} {self.pick(f'= {value}', self.change(value))}")

    def set_scalar(self):
        x, value = self.pick(*self.scalars), self.scalar()
        if self.one_in(4):
            self.scalars.append(self.name("u"))
            self.write(f"{self.scalars[-1]} = {self.pick(x, value)}")
        else:
            self.write(self.pick(f"{x} {self.change(value)}", f"{x} = {value}", "n += 1"))

    def new_array(self):
        x = self.view()
        fresh = self.pick(
            f"np.zeros({x.shape})",
            f"np.zeros_like({x})",
            f"{x}.copy()",
            self.computed(x, x.shape),
            f"np.linspace(-0.8, 0.9, {math.prod(x.shape)}).reshape({x.shape})",
        )
        x = self.pick(x, View(fresh, x.shape))
        self.arrays.append(x._replace(source=self.name("v")))
        self.write(f"{self.arrays[-1]} = {x}")

    def rebind(self):
        fixed = [x for x in self.arrays if not x.moves]
        x = self.pick(*fixed)
        y = self.pick(*[y for y in fixed if y.shape == x.shape and y != x] or [x])
        part = self.view_of_shape(x.shape) or x
        choices = [f"{x} = {self.computed(part, x.shape)}", f"{x} = {x} * 0.5"]
        choices += [f"{x} = {y}", f"{x}, {y} = {y}, {x}"] * (x != y)
        choices += [f"{x} = {part}"] * (not part.moves)
        self.write(self.pick(*choices))

    def masked_update(self):
        x = self.view(is_ragged=True)
        if self.one_in(4):  # the elements that are left out would give NaN
            chosen = f"{x}[{x} > 0.1371]"
            self.write(f"{chosen} = 0.5 * np.{self.pick('sqrt', 'log')}({chosen})")
            return
        mask = self.mask(x)
        if self.one_in(2):
            name = self.name("m")
            self.write(f"{name} = {mask}")
            mask = name
        y = self.view_of_shape(x.shape) or x
        change = self.pick(
            f"= np.sin({x}[{mask}])", f"= {self.scalar(1)}", self.change(f"{y}[{mask}]")
        )
        self.write(f"{x}[{mask}] {change}")
        if self.one_in(4):
            self.write(f"n += np.count_nonzero({mask})")

    def write_otherwise(self):
        x = self.view()
        y = self.view_of_shape(x.shape) or x
        choices = [
            f"np.sin({y}, out={x})",
            f"np.multiply({y}, np.cos({self.array(x.shape, 0)}), out={x})",
            f"{x}.flat[::{self.between(1, 3)}] = {self.scalar(1)}",
            f"{x}.flat = np.tanh({y})",
            f"{x}.fill({self.scalar(1)})",
        ]
        self.write(self.pick(*choices))

    @contextmanager
    def block(self, header, *, is_loop=False):
        """Indent what is written. The names that it makes are not used after it."""
        self.write(f"{header}:")
        outer = self.arrays[:], self.scalars[:], self.indices[:], self.depth, self.loops
        self.depth, self.loops = self.depth + 1, self.loops + is_loop
        yield
        self.arrays, self.scalars, self.indices, self.depth, self.loops = outer

    def body(self, most=2):
        for _ in range(self.between(1, most)):
            self.statement()

    def branch(self):
        headers = [f"if {self.condition()}"]
        headers += [f"elif {self.condition()}"] if self.one_in(4) else []
        for header in headers + ["else"] * self.one_in(2):
            with self.block(header):
                self.body()

    def jump(self):
        with self.block(f"if {self.condition()}"):
            if self.one_in(3):
                self.body(1)
            if self.loops and not self.one_in(4):
                self.write(self.pick("break", "continue"))
            else:
                self.leave_function()

    def leave_function(self):
        x = self.view_of_shape(self.result_shape) or f"np.zeros({self.result_shape})"
        others = ", ".join(x.source for x in self.arrays[:3])
        locals_ = "".join(f" + np.sum(np.sin({x}))" for x in self.arrays[3:])
        self.write(f"return s, t{locals_}, n, {x}, {others}")

    def range_loop(self):
        n = self.between(5, 7)
        ranges = [f"range({n})", f"range(1, {n})", f"range({n - 1}, -1, -1)"]
        ranges = [Index(x, n - 1) for x in (*ranges, f"reversed(range({n}))")]
        ranges.append(Index(f"range(0, {2 * n}, 2)", 2 * n - 2))
        if self.indices and not self.one_in(3):
            i = self.pick(*self.indices)
            ranges = [Index(x, i.high) for x in (f"range({i})", f"range({i}, -1, -1)")]
            ranges.append(Index(f"range({i} + 1, {n})", n - 1))
        steps, name = self.pick(*ranges), self.name("i")
        with self.block(f"for {name} in {steps}", is_loop=True):
            self.indices.append(Index(name, steps.high))
            self.body(3)

    def row_loop(self):
        x, item, i = self.base(), self.name("r"), self.name("i")
        is_counted = self.one_in(2)
        header = f"for {i}, {item} in enumerate({x})" if is_counted else f"for {item} in {x}"
        with self.block(header, is_loop=True):
            self.indices += [Index(i, x.shape[0] - 1)] * is_counted
            if len(x.shape) > 1:
                self.arrays.append(View(item, x.shape[1:], moves=True))
                self.write(f"{item} {self.change(self.array(x.shape[1:], 0))}")
            else:
                self.scalars.append(item)
                self.write(f"s {self.change(item)}")
            self.body()

    def while_loop(self):
        name, n = self.name("k"), self.between(4, 6)
        self.write(f"{name} = 0")
        test = self.pick(f"{name} < {n} and {self.condition()}", f"{name} < {n}", "True")
        with self.block(f"while {test}", is_loop=True):
            if test == "True":
                with self.block(f"if {name} >= {n} or {self.condition(0)}"):
                    self.write("break")
            self.write(f"{name} += 1")
            self.indices.append(Index(name, n))
            self.body()
