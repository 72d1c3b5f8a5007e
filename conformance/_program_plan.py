"""The programs that every run includes. A few random ones seldom meet what a compiler rewrites."""

from collections.abc import Iterator, Sequence

import numpy as np

import unified as un
from unified._interface.dtypes import Array, DType

from ._compare import Backends, compare_backends, contexts_of
from ._problem import Problem
from ._program_steps import EXPRESSIONS, STEPS
from ._programs import Program, assembled
from ._report import Report
from ._trial import Violation

_SHAPE = (5, 37)  # a row is too large for registers, and a loop over the rows takes an odd count
_STEPS_PER_PROGRAM = 7  # one long program compiles sooner than several
_IN_BODIES = "{a}[..., ::-1] * {b}"  # a step cannot write this over the state that it reads

# Each group is one program of `x0` and `x1`: some definitions, and its results.
_IDIOMS: list[tuple[str, list[str]]] = [
    # What compilers simplify, and ops that differ in one attribute or in their order.
    (
        "",
        [
            "x0 - -x1", "-x0 + x1", "-(-x0) * 1", "x0 - x1", "x1 - x0", "x0 / 4", "x0 / 3",
            "un.stack([(2 + un.sin(x0[0])) ** n for n in range(-4, 8)])",
            "x0[1:] * x0[:-1]", "un.flip(x0, axis=0) * un.flip(x0, axis=1)",
            "un.sum(x0[:, :5], axis=0) * un.sum(x0[:, :5], axis=1)",
            "x0[0, :3] * un.asarray([2, 3, 2], x0.dtype)",
        ],
    ),
    # Gradients that are sums of copies, of windows or of a few elements; and zero times infinity.
    (
        "",
        [
            "un.mean(x0 + x1[0, 0])", "un.mean(x0 + x1[1], axis=0)", "x0 * x0",
            "x0[1, 2] * x0[3, 5] * x0[1, 7]", "x1[2] * x1[4]", "x0[[3, 3], [0, 0]]",
            "un.where(x0 > 0, x0 * un.log(un.nn.relu(x0)), 0)", "(x0.T @ x1).T",
        ],
    ),
    # Views of what was put together; one index many times; values that are read out of step.
    (
        """\
patched = un.cos(x0)
patched[:, 1:-1] = x1[:, 2:]
again = un.broadcast_to(un.sum(x1 > 0.3137) % 37, (37,))
s = x0
for _ in range(4):
    s = un.sin(s)
    s = s * 0.5 + s[::-1, ::-1]""",
        [
            "un.concat([x0, x1], axis=1)[:, ::-1]", "un.concat([x1, -x0], axis=1)[:, 1::3]",
            "un.concat([x0, x1[:1]])[::-1].T", "patched[::-1, ::-2]",
            "un.scatter_add(x0[0], again, x1[0])", "un.sum(s, axis=0)",
        ],
    ),
    # States that trade places; and a value from outside that each step reads before it makes more.
    (
        """\
table = un.sin(x1)
def step(s, _):
    s = s * table
    for _ in range(3):
        s = un.sin(s)
        s = s * 0.5 + s[::-1]
    return s, ()
def turned(state, _):
    return (*state[1:], state[0]), ()""",
        [
            "un.sum(un.scan(step, x0, length=3)[0], axis=0)",
            "*un.scan(turned, (x0[0], x0[1], x1[0]), length=2)[0]",
            "*un.scan(turned, (x0[0, 0], x1[0, 0]), length=3)[0]",
        ],
    ),
    # One graph for sizes that it does not know.
    (
        """\
def named(x, y):
    s = un.sin(x) * y[0]
    return s + s[::-1, ::-1], un.sum(s, axis=0), un.max(s, axis=1), s @ y.T
graph = un.make_graph(named, *[un.TensorSpec(("m", "n"), x0.dtype)] * 2)""",
        ["*graph(x0, x1)", "*graph(x0[:2, :3], x1[:2, :3])"],
    ),
]  # fmt: skip

# `i` is 36, the last place in a row, but a compiler knows only that it is one of the 37.
_LAST = "i = (un.sum(x0 > 9) + 36) % 37"
_OUT_OF_BOUNDS = [
    ("unused = x0[0][i + i]", "-x1"),
    ("", "x0[0][i + 1]"),
    ("", "x0[0][-2 - i]"),
    ("", "un.scan(lambda s, x: (s + 1, x[s]), i - 3, x0)[1]"),
]

_GRADIENT = """\
def gradient(*inputs):
    return un.grad(lambda xs: sum(un.sum(un.sin(y)) for y in program(*xs)))(inputs)"""


class _Compared(Program):
    """A program whose values and gradient are compiled apart, so that each has dead code."""

    def check(self, backends: Backends = None) -> Report:
        scope = {"un": un, "program": self}
        exec(_GRADIENT, scope)
        reports = [
            compare_backends(fn, *self.inputs, backends=backends)  # type: ignore[arg-type]
            for fn in (self, scope["gradient"])
        ]
        return Report([result for report in reports for result in report.results])

    def script(self, *backends: str) -> str:
        start, _, call = super().script(*backends).rstrip().rpartition("\n")
        calls = f"{call}\n{call.replace('(program', '(gradient')}"
        return f"{start}\n\n{_GRADIENT}\n\n{calls}\n".replace("check_gradients", "compare_backends")


class _Refused(Program):
    """A program that must raise, since it has an index that is out of bounds."""

    def check(self, backends: Backends = None) -> Report:
        problem = Problem(lambda *xs: {"result": self(*xs)[0]}, self.inputs, ("x0", "x1"))
        for backend in contexts_of("programs", backends):
            try:
                problem.run(backend, compiled=True)
            except un.BoundsError:
                continue
            raise Violation("compiled, it should raise BoundsError, and does not")
        return Report()

    def script(self, *backends: str) -> str:
        start = super().script().rstrip().rpartition("\n")[0]
        call = "with un.backend({!r}):\n    un.function(program)(*inputs)  # should raise\n"
        return f"{start}\n{''.join(map(call.format, backends))}"


def planned_programs(dtype: DType) -> list[Program]:
    """Return every update, branch and loop of random programs, and what compilers rewrite."""
    inputs = list(
        (np.random.default_rng(0).integers(-2000, 2001, (2, *_SHAPE)) / 1000).astype(dtype)
    )
    return [
        *_every_step(inputs),
        *[_Compared(inputs, [lines], results) for lines, results in _IDIOMS],
        *[_Refused(inputs, [_LAST, line], [result]) for line, result in _OUT_OF_BOUNDS],
    ]


def _every_step(inputs: Sequence[Array]) -> Iterator[Program]:
    templates = STEPS[len(EXPRESSIONS) :]
    for first in range(0, len(templates), _STEPS_PER_PROGRAM):
        # Operands count back from the newest value, so these are the two inputs.
        chosen = enumerate(templates[first : first + _STEPS_PER_PROGRAM])
        yield assembled(inputs, [(x, n + 1, n, _IN_BODIES) for n, x in chosen], _Compared)
