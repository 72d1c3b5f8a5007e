"""Views, scalars and calls under `wrap_numpy`. The oracle is the same function on plain arrays."""

import copy
import dataclasses
import functools
import inspect
import math
import operator
import textwrap
from collections import namedtuple
from math import hypot, sin

import numpy as np
import pytest
from numpy import zeros
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import unified as un

pytestmark = pytest.mark.filterwarnings("ignore:Setting the shape")  # NumPy 2.5 deprecates that

GRID = np.arange(8.0)
TABLES = {"grid": GRID, "rows": [GRID[:4], GRID[4:]]}
Pair = namedtuple("Pair", "left right")
PROGRAMS = []


def program(fn):
    PROGRAMS.append(fn)
    return fn


def square(x):
    return np.outer(x[:4], x[4:]) + np.diag(1 + x[:4])


VIEWS = {
    "row": lambda a: a[1],
    "column": lambda a: a[:, -1],
    "steps": lambda a: a[::-1, 3:0:-2],
    "new axis": lambda a: a[None, 1:, ..., None],
    "transpose": lambda a: a.T,
    "ravel": np.ravel,
    "reshape": lambda a: a.reshape(2, 8)[:, 3:6],
    "reshape of a slice": lambda a: a[:, 1:].T.reshape(3, 2, 2),
    "reshape that copies": lambda a: a.T.reshape(16),
    "ravel of a transposed sum": lambda a: (a.T + 1).ravel(),
    "diagonal": lambda a: np.einsum("ii->i", a),
    "rot90": np.rot90,
    "split": lambda a: np.split(a, 2, axis=1)[1],
    "asarray": np.asarray,
    "array": np.array,
    "astype": lambda a: a.astype(float, copy=False),
    "fancy": lambda a: a[[0, 2]],
    "strided": lambda a: as_strided(a, (3, 2), (40, 8)),
    "real": lambda a: a.real,
}


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("start", [square, lambda x: np.ones((4, 4)), lambda x: square(x).T * 2])
@pytest.mark.parametrize("wrap", [lambda fn: fn, un.function], ids=["eager", "compiled"])
def test_a_view_reads_and_writes_through(name, start, wrap, agrees):
    def write(x):
        a = start(x)
        view = VIEWS[name](a)
        view[0] = x[5]
        a *= x[1]
        view += x[2]
        return np.append(a, view)

    agrees(write, wrap)


@program
def scalars_never_change(x):
    y = x[0] + 1
    previous = y
    y -= x[1]
    x[0] = 5
    return y * previous


@program
def arrays_without_axes_do(x):
    y = np.array(x[0])
    same = y
    y *= x[1]
    return same + 0


@program
def order_of_a_result_decides_on_views(x):
    b = square(x).T + 1
    b.ravel()[0] = 0
    c = square(x)[:, [0, 2]]
    c.ravel()[0] = 0
    d = np.zeros((2, 4), order="F")
    d.T.ravel()[1:] = x[1:]
    return np.concatenate([b.ravel(), c.ravel(), d.ravel()])


@program
def overlapping_update(x):
    x[1:] += x[:-1]
    x[::-1] = x
    return x


@program
def windows_follow_their_array(x):
    windows = sliding_window_view(x, 3)
    x *= x
    return windows.sum(1) + np.broadcast_to(x[:1], (6,))


@program
def outputs_and_flat(x):
    a, y = square(x), np.zeros_like(x)
    np.cumsum(x[:-1], out=y[1:])
    np.multiply(y, x, y)
    np.add(y, 1, out=y, where=GRID > 3)
    np.add.at(y, [0, 0, 2], x[:3])
    np.fill_diagonal(a[1:, 1:], x[7])
    a.flat[::5] += x[0]
    a.T.flat[1] = x[3]
    a[3].sort()
    y.shape = (2, 4)
    return np.vstack([a, y])


@program
def complex_parts(x):
    z = np.zeros(4, complex)
    z.real = x[:4]
    z.imag[1:] = x[5:]
    w = z.copy()
    w.imag[0] = np.inf
    return w.real + np.abs(z * z + complex(x[0], x[1]))


@program
def types_are_numpys(x):
    answers = [
        np.isscalar(x.sum()), np.isscalar(x), isinstance(x, np.ndarray), isinstance(x[0], float),
        isinstance(x[0], np.ndarray), type(x) is np.ndarray, type(float(x[0])) is float,
        x[1:].base is not None, x[::2].flags.c_contiguous, np.shares_memory(x, x[1:]),
    ]  # fmt: skip
    return x[0] * np.array(answers)


@program
def conversions(x):
    a, b, *_ = x.tolist()
    parts = [
        np.array([[x[1], -np.sin(x[0])], [2, a * b]]),
        np.mean([x, x * x], axis=0),
        np.r_[0, x, 1:3, 0:1:3j],
        np.c_[x, GRID],
        np.full(3, x[0]),
        np.float64(x[2]),
        np.fromiter((v * v for v in x), float),
        np.fromfunction(lambda i: i * x[0], (3,)),
        np.apply_along_axis(lambda row: row * x[0], 0, GRID),
        np.histogram(GRID, 3, weights=x)[0],
        copy.deepcopy(x),
    ]
    return np.concatenate([np.ravel(part) for part in parts])


@program
def vectorize(x):
    return np.vectorize(lambda v, w: math.sqrt(v) if v > 0.5 else v * w)(x, 2)


@program
def built_ins_and_math(x):
    out = zeros(6)
    out[0] = sin(x[0]) + math.log(x[1], 2) + hypot(x[2], 1) + math.floor(x[6])
    out[1] = max(x[0], x[1], 0.7) + min(x) + max(0, -x[2])
    out[2] = sum(x) + sum(v * v for v in x[:2]) + abs(-x[3]) + float(x[4]) * int(x[6])
    out[3] = functools.reduce(operator.mul, x) + round(x[1]) + pow(x[0], 2)
    out[4:] = list(map(math.exp, x[:2]))
    return out


@program
def constants_with_tensors(x):
    index = (3 * x).astype(int)
    made = GRID * 2
    made[0] = x[0]
    return (
        GRID[index] * x + TABLES["grid"][index] + GRID.dot(x) + made + TABLES["rows"][1].take(index)
    )


@program
def random_draws(x):
    rng, rows = np.random.default_rng(0), x.reshape(4, 2) * 1
    rng.shuffle(rows)
    return (
        rows[0] * rng.normal(x[0], x[1], 2) + rng.uniform(0, x[:2]) + rng.choice(rows, axis=1)[:2]
    )


@functools.cache
def cached_sine(v):
    return math.sin(v)


@program
def caches_and_sorting(x):
    with_nan = np.append(x, np.nan)
    return cached_sine(x[0]) + sorted(x)[2] + max(with_nan)


class Spring:
    def __init__(self, stiffness):
        self.__stiffness = stiffness
        self.force = np.zeros(2)

    @property
    def rate(self):
        return math.sqrt(self.__stiffness)

    def __call__(self, position):
        self.force[:] = np.array([position, self.rate])
        return self.force

    def __add__(self, other):
        return Spring(float(self.rate + other.rate))


class Damped(Spring):
    def __call__(self, position):
        return super().__call__(position) * math.cos(position)


@dataclasses.dataclass(frozen=True)
class Point:
    x: float
    y: float

    def __post_init__(self):
        object.__setattr__(self, "length", math.hypot(self.x, self.y))


@program
def methods_and_closures(x):
    scale = functools.partial(lambda a, b: math.exp(a) * b, x[3])
    pair = Pair(x[4], Point(x[5], x[6]).length)
    return scale((Spring(x[0]) + Spring(x[1]))(x[2]) + Damped(pair.left)(pair.right))


@pytest.mark.parametrize("fn", PROGRAMS, ids=lambda fn: fn.__name__)
def test_program(fn, mode, agrees):
    agrees(fn, mode)


@pytest.mark.parametrize("fn", PROGRAMS, ids=lambda fn: fn.__name__)
def test_program_without_source(fn, agrees):
    namespace = dict(globals(), program=lambda fn: fn)
    for definition in (square, Spring, Damped, fn):
        exec(textwrap.dedent(inspect.getsource(definition)), namespace)
    agrees(namespace[fn.__name__], lambda fn: fn)


def test_linear_algebra_raises_as_in_numpy(agrees):
    def factor(x):
        a = np.outer(x, x) - 0.01 * np.eye(8)
        try:
            return np.linalg.cholesky(a)
        except np.linalg.LinAlgError:
            return np.linalg.cholesky(a + np.eye(8))

    agrees(factor, lambda fn: fn)
    with pytest.raises(un.DomainError, match="cannot go to the `except` block"):
        un.function(un.wrap_numpy(factor))(GRID)
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        un.wrap_numpy(np.linalg.inv)(un.ones((2, 2)))


def test_math_raises_as_in_python():
    with pytest.raises(ValueError, match=r"math domain error|expected a nonnegative"):
        un.grad(un.wrap_numpy(lambda x: math.sqrt(x)))(-1.0)


def test_followed_values_are_formatted_as_numpys():
    def text(x):
        return ["%.3f" % x[0], f"{x[1]:.2e}", str(x), repr(x), repr(x[0]), f"{float(x[0])!r}"]  # noqa: UP031

    found = []
    un.grad(un.wrap_numpy(lambda x: found.extend(text(x)) or x.sum()))(GRID / 3)
    assert found == text(GRID / 3)


def test_python_numbers_stay_weak(mode):
    fn = un.wrap_numpy(lambda x: (x * math.sin(x[0]), x * float(x[0]), x * np.float64(x[0])))
    assert [y.dtype for y in mode(fn)(un.ones(2, un.float32))] == ["float32", "float32", "float64"]
