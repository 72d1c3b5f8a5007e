"""Random programs that aim at fusion, views, guards and updates in place.

All values are small whole numbers, so every order of a sum gives the same bits, and a compiled
program must equal the eager NumPy backend exactly. `python -m` this module with a range of seeds
for a longer run than the tests make.
"""

import random
import sys
from math import prod

import numpy as np

import unified as un

LENGTHS = 1, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 31, 33, 40, 67, 130
DTYPES = "float64", "float64", "float32", "int32", "int64", "int8"
MAX_SIZE = 20_000


class Writer:
    """Runs ops that a seed picks. Choices depend on shapes alone, so each run makes the same."""

    def __init__(self, seed, values, depth=0):
        self.random, self.values, self.depth = random.Random(seed), list(values), depth
        self.dtype = values[0].dtype

    def run(self, steps):
        for _ in range(steps):
            step = self.random.choice(STEPS if self.depth < 2 else PLAIN_STEPS)
            found = step(self, self.pick())
            self.values += [] if found is None else found if type(found) is list else [found]
        return self

    def pick(self):
        return self.random.choice(self.values[-self.random.choice([1, 2, 4, 50]) :])

    def tamed(self, x):
        return un.astype(un.clip(x, -9, 9), self.dtype)

    def like(self, shape):
        """Return a value of some shape, made from an earlier one in any way that fits."""
        alike = [x for x in self.values if x.shape == shape]
        if alike and self.random.random() < 0.7:
            return self.random.choice(alike)
        x = self.pick()
        if not x.size or not prod(shape):
            return un.ones(shape, self.dtype)
        part = [n if self.random.random() < 0.8 else 1 for n in shape]
        flat = un.reshape(x, (-1,))
        flat = flat[: prod(part)] if x.size >= prod(part) else flat[np.arange(prod(part)) % x.size]
        return un.broadcast_to(un.reshape(flat, part), shape)

    def window(self, shape):
        def part(size):
            start, stop = sorted(self.random.randint(0, size) for _ in range(2))
            return self.random.choice(
                [slice(None)] * 3
                + [
                    slice(1, None),
                    slice(None, -1),
                    slice(1, -1),
                    slice(2, None),
                    slice(start, stop),
                ]
                + [
                    slice(None, None, -1),
                    slice(start, None, 2),
                    *[start % max(size, 1)] * (size > 0),
                ]
            )

        return tuple(map(part, shape))

    def indices(self, x):
        """Return a key that picks along some axes, by tensors or by constants."""
        shape = self.random.choice([(), (), (3,), (37,), (2, 5)])
        key = [slice(None)] * x.ndim
        for axis in self.random.sample(range(x.ndim), self.random.randint(1, min(x.ndim, 2))):
            size = x.shape[axis]
            if self.random.random() < 0.3:
                key[axis] = (
                    np.arange(prod(shape)).reshape(shape) * self.random.choice([1, 3]) % size
                )
            else:
                key[axis] = un.astype(self.like(shape), un.int64) * 7 % (2 * size) - size
        return tuple(key)

    def axes(self, x):
        return tuple(self.random.sample(range(x.ndim), self.random.randint(1, x.ndim)))

    def nested(self, values, steps=4):
        """Return a function that runs more steps on its arguments and on what is here."""
        seed, outer = self.random.random(), self.values[-3:]
        return lambda *given: Writer(seed, [*outer, *given], self.depth + 1).run(steps)


def binary(w, x):
    y = w.like(x.shape)
    op = w.random.choice([un.add, un.subtract, un.multiply, un.maximum, un.multiply_no_nan])
    return w.tamed(op(x, y)) if w.random.random() < 0.6 else un.where(x > y, -x, y)


def unary(w, x):
    return w.random.choice([un.negative, un.abs, un.sign, lambda x: w.tamed(x * x - 5)])(x)


def view(w, x):
    return x[w.window(x.shape)].copy()


def transpose(w, x):
    return un.permute_dims(x, w.random.sample(range(x.ndim), x.ndim))


def reshape(w, x):
    first = w.random.choice([n for n in range(1, 70) if x.size % n == 0])
    shapes = [(-1,), (first, -1), (-1, first), (1, *x.shape), (*x.shape[:1], 1, *x.shape[1:])]
    return un.reshape(x, w.random.choice(shapes)) if x.size and x.ndim < 5 else None


def outer(w, x):
    axis, length = w.random.randint(0, x.ndim), w.random.choice(LENGTHS)
    if x.size * length > MAX_SIZE or x.ndim > 4:
        return None
    x = un.expand_dims(x, axis=axis)
    return w.tamed(x - w.like((*x.shape[:axis], length, *x.shape[axis + 1 :])))


def reduce(w, x):
    if not x.ndim or not x.size:
        return None
    op = w.random.choice([un.sum, un.sum, un.sum, un.max, un.min])
    total = op(x, w.axes(x), keepdims=True)
    total = un.astype(total % 7, w.dtype)
    return w.random.choice(
        [lambda: total, lambda: un.squeeze(total, ()), lambda: w.tamed(x - total)]
    )()


def along_axis(w, x):
    if not x.ndim or not x.size:
        return None
    op = w.random.choice([un.argmax, un.argmin, un.cumulative_sum, un.sort, un.argsort])
    return un.astype(op(x, axis=w.random.randrange(x.ndim)) % 9, w.dtype)


def concat(w, x):
    if not x.ndim or x.size > MAX_SIZE:
        return None
    axis, parts = w.random.randrange(x.ndim), [x]
    for _ in range(w.random.choice([1, 1, 2, 5])):
        length = w.random.choice([0, 1, 1, 2, x.shape[axis]])
        parts.append(w.like((*x.shape[:axis], length, *x.shape[axis + 1 :])))
    w.random.shuffle(parts)
    return un.concat(parts, axis=axis)


def shifted(w, x):
    if not x.ndim or not x.size:
        return None
    widths = [[(w.random.randint(0, 2), w.random.randint(0, 2)) for _ in x.shape] for _ in "ab"]
    a, b = (un.pad(x, width)[tuple(map(slice, x.shape))] for width in widths)
    return w.tamed(a - b + x)


def set_window(w, x):
    x, key = x.copy(), w.window(x.shape)
    old = x[key].copy()
    x[key] = w.like(old.shape) if w.random.random() < 0.5 else w.tamed(old + w.like(old.shape))
    return [old, x]


def gather(w, x):
    return (
        x[w.indices(x)].copy()
        if x.ndim and x.size and x.size * 37 // min(x.shape) < MAX_SIZE
        else None
    )


def scatter(w, x):
    if not x.ndim or not x.size or x.size * 37 // min(x.shape) > MAX_SIZE:
        return None
    x, key = x.copy(), w.indices(x)
    old = x[key].copy()
    if w.random.random() < 0.5:
        return [old, w.tamed(un.scatter_add(x, key, w.like(old.shape)))]
    x[key] = w.like(old.shape)
    return [old, x]


def matmul(w, x):
    n = w.random.choice(LENGTHS)
    if x.ndim < 2 or not 0 < x.size * n < 20 * MAX_SIZE or x.size // x.shape[-1] * n > MAX_SIZE:
        return None
    batch = w.random.choice([(), x.shape[:-2]])
    if prod(batch) * x.shape[-1] * n > MAX_SIZE:
        return None
    is_plain = w.random.random() < 0.5
    y = w.like((*batch, x.shape[-1], n)) if is_plain else w.like((*batch, n, x.shape[-1])).mT
    return un.astype((x @ y) % 7, w.dtype)


def cond(w, x):
    y = w.pick()

    def branch(steps):
        inner = w.nested([x, y], steps)
        return lambda: [(done := inner(y, x)).like(x.shape), done.like(y.shape)]

    return un.cond(w.like(()) > 0, branch(w.random.choice([0, 2])), branch(3))


def scan(w, x):
    state, length = [x, w.pick()], w.random.choice([1, 2, 3, 5])
    rows = [y for y in w.values if y.shape[:1] == (length,)][:2]
    inner = w.nested(state)

    def step(state, rows):
        done = inner(*rows, *state)
        y = done.pick()
        return [done.like(z.shape) for z in state], y if y.size * length < MAX_SIZE else y.sum() * 0

    state, ys = un.scan(step, state, rows, length, w.random.random() < 0.4)
    return [*state, un.astype(ys, w.dtype)]


def while_loop(w, x):
    state = [x, w.pick()]
    inner, limit = w.nested(state), w.random.choice([None, 2])

    def step(state):
        done = inner(*state[1:])
        return [state[0] + 1, *[done.like(z.shape) for z in state[1:]]]

    start = un.astype(w.like(()), un.int64) % 4
    return un.while_loop(lambda state: state[0] < 3, step, [start, *state], limit)[1:]


PLAIN_STEPS = [
    *[binary] * 4, unary, *[view] * 2, transpose, reshape, outer, *[reduce] * 2, along_axis, concat,
    shifted, *[set_window] * 2, gather, scatter, matmul,
]  # fmt: skip
STEPS = [*PLAIN_STEPS, cond, scan, while_loop]


def program(seed):
    """Return a function of tensors, and arrays for it."""
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    dtype, shapes = choose.choice(DTYPES), []
    while len(shapes) < 3:
        shape = tuple(choose.choices(LENGTHS, k=choose.choice([1, 1, 2, 2, 2, 3, 3, 4])))
        shapes += [shape] * choose.choice([1, 2]) if prod(shape) <= MAX_SIZE else []

    def fn(*inputs):
        writer = Writer(seed, inputs).run(14)
        return [
            writer.values[-1],
            writer.pick(),
            writer.pick(),
            writer.random.choice(writer.values),
        ]

    return fn, [rng.integers(-9, 10, shape).astype(dtype) for shape in shapes]


def check(seed):
    fn, arrays = program(seed)
    with un.backend("numpy"):
        expected = fn(*map(un.asarray, arrays))
    with un.backend("graph"):
        compiled, tensors = un.function(fn), list(map(un.asarray, arrays))
        for _ in range(2):  # the second call finds the arena dirty
            for found, wanted in zip(
                [*compiled(*tensors), *tensors], [*expected, *arrays], strict=True
            ):
                np.testing.assert_array_equal(np.asarray(found), np.asarray(wanted), strict=True)


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        try:
            check(seed)
        except Exception as error:
            print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:200]}")
