"""Random programs: graphs of ops, loops, branches and updates, in which values are shared."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import unified as un
from unified._interface.dtypes import Array, as_dtype

from . import _tolerances as tolerances
from ._check_gradients import check_gradients
from ._compare import Backends
from ._literals import literal
from ._program_reference import REFERENCE
from ._program_steps import EXPRESSIONS, STEPS
from ._report import Report

_SHAPES = [(3,), (2, 3), (), (3, 3), (2, 1)]
# Too large for registers. Those of a group broadcast together, or make a matrix product.
_LARGE_SHAPES = [
    [(37,), (2, 37), ()],
    [(17, 3), (3,), (17, 1), (3, 3)],
    [(17, 17), (17,), (17, 1)],
    [(5, 67), (67,), (5, 1)],
    [(3, 11, 3), (11, 3), (3, 1, 1)],
    [(131, 2), (2,), (131, 1)],
    [(33, 35), (35,), (33, 1)],
    [(1031, 3), (3,), (1031, 1)],
    [(2053,), ()],
]
_LARGE_SHARE = 4  # one program in so many has them
_MAX_MAGNITUDE = 100  # keeps later steps well conditioned
_MAX_ELEMENTS = 36  # or twice those of the largest input


class Program:
    """A function of tensors, with `inputs` to call it on. Its repr is a script that checks it."""

    __module__ = "unified.conformance.strategies"
    __name__ = "program"

    def __init__(
        self, inputs: Sequence[Array], lines: Sequence[str], outputs: Sequence[str]
    ) -> None:
        self.inputs = tuple(inputs)
        parameters = ", ".join(f"x{index}" for index in range(len(inputs)))
        body = [part for line in lines for part in re.split("; |\n", line) if part]
        body.append(f"return [{', '.join(outputs)}]")
        self._source = "\n    ".join([f"def program({parameters}):", *body])
        self._function = self._defined_over(un)

    def __call__(self, *tensors: Any) -> list[un.Tensor]:
        outputs: list[un.Tensor] = self._function(*map(un.asarray, tensors))
        return outputs

    def reference(self) -> list[Array]:
        """Return the outputs for `inputs`, as NumPy and SciPy compute them."""
        with tolerances.silence():
            return [np.asarray(x) for x in self._defined_over(REFERENCE)(*self.inputs)]

    def check(self, backends: Backends = None) -> Report:
        """Compare values and gradients on the backends, eager and compiled, or raise `Mismatch`."""
        return check_gradients(self, *self.inputs, backends=backends)

    def script(self, *backends: str) -> str:
        """Return a script that does what `check` does."""
        inputs = "".join(f"    {literal(array)},\n" for array in self.inputs)
        chosen = f", backends={list(backends)!r}" if backends else ""
        return (
            "import numpy as np\nimport unified as un\n"
            "from unified.conformance import check_gradients\n\n"
            f"{self._source}\n\ninputs = [\n{inputs}]\n"
            f"print(check_gradients(program, *inputs{chosen}))\n"
        )

    def __repr__(self) -> str:
        return self.script()

    def _defined_over(self, namespace: Any) -> Any:
        scope = {"un": namespace}
        exec(compile(self._source, "<program>", "exec"), scope)
        return scope["program"]


def programs(
    *, max_inputs: int = 3, max_ops: int = 8, dtypes: Sequence[Any] = ("float64", "float32")
) -> st.SearchStrategy[Program]:
    """Return a strategy for random programs, which shrink to few ops on simple inputs.

    Call one on its `inputs`, compare it with its `reference()`, or `check()` it on the backends.
    """
    floats = [
        as_dtype("programs", dtype) for dtype in ([dtypes] if isinstance(dtypes, str) else dtypes)
    ]
    if max_inputs < 1 or max_ops < 1 or not floats or any(dtype.kind != "f" for dtype in floats):
        raise un.DTypeError("programs: expected at least one input, one op and one float dtype.")
    # Eighths, so that ties and kinks are hit; and other numbers, so that there is rounding.
    numbers = st.integers(-16, 16).map(lambda n: n / 8) | st.integers(-2000, 2000).map(
        lambda n: n / 1000
    )
    # Operands count back from the newest value, so that dropping a step leaves the others valid.
    steps = st.tuples(
        st.sampled_from(STEPS), st.integers(0, 3), st.integers(0, 5), st.sampled_from(EXPRESSIONS)
    )

    arrays = st.sampled_from(_SHAPES).flatmap(
        lambda shape: hnp.arrays(np.float64, shape, elements=numbers, fill=st.nothing())
    )
    small, large = st.lists(arrays, min_size=1, max_size=max_inputs), _large_inputs(max_inputs)

    @st.composite
    def program(draw: st.DrawFn) -> Program:
        dtype = draw(st.sampled_from(floats))
        is_large = draw(st.integers(1, _LARGE_SHARE)) == _LARGE_SHARE
        inputs = [x.astype(dtype) for x in draw(large if is_large else small)]
        # Left to itself, Hypothesis would make most lists short.
        least = draw(st.integers(1, max_ops))
        return assembled(inputs, draw(st.lists(steps, min_size=least, max_size=max_ops)))

    return program()


@st.composite
def _large_inputs(draw: st.DrawFn, max_inputs: int) -> list[Array]:
    """They have too many elements to draw one by one, so a seed decides those."""
    group = draw(st.sampled_from(_LARGE_SHAPES))
    others = draw(st.lists(st.sampled_from(group), max_size=max_inputs - 1))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    return [np.asarray(rng.integers(-2000, 2001, shape) / 1000) for shape in (*others, group[0])]


def assembled(
    inputs: Sequence[Array],
    steps: Sequence[tuple[str, int, int, str]],
    kind: type[Program] = Program,
) -> Program:
    """Return the program of those steps that are valid, as NumPy finds by running them."""
    values = {f"x{index}": array for index, array in enumerate(inputs)}
    max_size = max(_MAX_ELEMENTS, *[2 * x.size for x in inputs])
    lines: list[str] = []
    unused: dict[str, None] = {}
    for template, first, second, inner in steps:
        names = list(reversed(values))
        a, v = names[first % len(names)], f"v{len(lines)}"
        # Most shapes do not fit most steps, so simpler choices are tried before one is dropped.
        for expression, b in product((inner, EXPRESSIONS[1]), (names[second % len(names)], a)):
            f, g = (f"un.tanh({expression.format(a='s', b=x)})" for x in ("x", b))
            line = template.format(v=v, a=a, b=b, f=f, g=g)
            result = _result_of(line, v, values)
            if 0 < result.size <= max_size and np.all(abs(result) <= _MAX_MAGNITUDE):
                values[v] = result
                lines.append(line)
                used = re.findall(r"\w+", line)
                unused = {name: None for name in unused if name not in used} | {v: None}
                break
    return kind(inputs, lines, list(unused) or ["x0"])


def _result_of(line: str, name: str, values: dict[str, Array]) -> Array:
    """Return the value that a line gives to `name`, or an empty one if it is not valid."""
    scope = {"un": REFERENCE, **values}
    try:
        with tolerances.silence():
            exec(line, scope)
    except (ValueError, IndexError, TypeError):
        return np.zeros(0)
    return np.asarray(scope[name])
