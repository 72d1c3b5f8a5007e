"""Random programs: graphs of ops in which values are shared and used many times."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import special

import unified as un
from unified._interface.dtypes import Array, as_dtype

from . import _tolerances as tolerances
from ._check_gradients import check_gradients
from ._compare import Backends
from ._literals import literal
from ._report import Report

# Each is finite wherever its operands are, and so are its derivatives. The simplest come first.
_EXPRESSIONS = [
    "{a} + {b}", "{a} * {b}", "{a} - {b}", "-{a}", "{a} * 0.3", "{a} / (1 + {b} * {b})", "{a} ** 3",
    "un.tanh({a})", "un.sin({a})", "un.cos({a})", "un.exp(-un.square({a}))", "un.abs({a})",
    "un.log(2 + {a} * {a})", "un.log1p({a} * {a})", "un.sqrt(1 + {a} * {a})",
    "(2 + un.sin({a})) ** un.cos({b})", "un.maximum({a}, {b})", "un.minimum({a}, {b})",
    "un.clip({a}, -1, 1)", "un.where({a} > 0.3, {b}, {a})", "un.nn.relu({a})",
    "un.sum({a})", "un.sum({a}, axis=0)", "un.mean({a}, axis=-1, keepdims=True)",
    "un.max({a}, axis=-1, keepdims=True)", "un.min({a})", "{a} @ {b}", "{a} @ {b}.T", "{a}.T",
    "un.reshape({a}, (-1, 3))", "un.broadcast_to({a}, (2, 3))", "un.concat([{a}, {b}])[1::2]",
    "un.stack([{a}, {b}])", "{a}[::-1]", "{a}[0]", "{a}[..., [2, 0, 0]]",
    "un.nn.softmax({a}, axis=-1)", "un.nn.log_softmax({a}, axis=0)",
    "un.nn.logsumexp({a}, axis=-1)", "un.atan({a})", "un.asinh({a})", "un.logaddexp({a}, {b})",
    "un.hypot({a}, 2 + un.sin({b}))", "un.prod({a}, axis=-1)", "un.cumulative_sum({a}, axis=0)",
    "un.cumulative_prod({a}, axis=-1)", "un.var({a}, axis=-1)", "un.sort({a}, axis=-1)",
    "un.roll({a}, 1)", "un.einsum('...i,...i->...', {a}, {b})",
    "un.imag(un.exp(1j * {a}) * ({b} + 2j))",
]  # fmt: skip
_UPDATES = ["{v} = {a}.copy(); {v}[..., 1] = un.sum({b})", "{v} = {a}.copy(); {v} += {b}"]
_STATEMENTS = [f"{{v}} = {expression}" for expression in _EXPRESSIONS] + _UPDATES

_SHAPES = [(3,), (2, 3), (), (3, 3), (2, 1)]
_MAX_MAGNITUDE = 100  # keeps later steps well conditioned
_MAX_ELEMENTS = 36

# What `un` stands for when a program runs on NumPy and SciPy.
_REFERENCE = SimpleNamespace(
    **{name: getattr(np, name) for name in un.__all__ if hasattr(np, name)},
    nn=SimpleNamespace(
        relu=lambda x: np.maximum(x, 0),
        softmax=special.softmax,
        log_softmax=special.log_softmax,
        logsumexp=special.logsumexp,
    ),
)


class Program:
    """A function of tensors, with `inputs` to call it on. Its repr is a script that checks it."""

    __module__ = "unified.conformance.strategies"
    __name__ = "program"

    def __init__(
        self, inputs: Sequence[Array], lines: Sequence[str], outputs: Sequence[str]
    ) -> None:
        self.inputs = tuple(inputs)
        parameters = ", ".join(f"x{index}" for index in range(len(inputs)))
        body = [part for line in lines for part in line.split("; ")]
        body.append(f"return [{', '.join(outputs)}]")
        self._source = "\n    ".join([f"def program({parameters}):", *body])
        self._function = self._defined_over(un)

    def __call__(self, *tensors: Any) -> list[un.Tensor]:
        outputs: list[un.Tensor] = self._function(*map(un.asarray, tensors))
        return outputs

    def reference(self) -> list[Array]:
        """Return the outputs for `inputs`, as NumPy and SciPy compute them."""
        with tolerances.silence():
            return [np.asarray(x) for x in self._defined_over(_REFERENCE)(*self.inputs)]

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
    steps = st.tuples(st.sampled_from(_STATEMENTS), st.integers(0, 3), st.integers(0, 5))

    @st.composite
    def program(draw: st.DrawFn) -> Program:
        dtype = draw(st.sampled_from(floats))
        arrays = st.sampled_from(_SHAPES).flatmap(
            lambda shape: hnp.arrays(np.float64, shape, elements=numbers, fill=st.nothing())
        )
        inputs = [x.astype(dtype) for x in draw(st.lists(arrays, min_size=1, max_size=max_inputs))]
        # Left to itself, Hypothesis would make most lists short.
        least = draw(st.integers(1, max_ops))
        return _assembled(inputs, draw(st.lists(steps, min_size=least, max_size=max_ops)))

    return program()


def _assembled(inputs: Sequence[Array], steps: Sequence[tuple[str, int, int]]) -> Program:
    """Return the program of those steps that are valid, as NumPy finds by running them."""
    values = {f"x{index}": array for index, array in enumerate(inputs)}
    lines: list[str] = []
    unused: dict[str, None] = {}
    for template, first, second in steps:
        names = list(reversed(values))
        a, b, v = names[first % len(names)], names[second % len(names)], f"v{len(lines)}"
        if not values[a].ndim and "axis" in template:  # NumPy lets a scalar have an axis
            continue
        line, scope = template.format(v=v, a=a, b=b), {"un": _REFERENCE, **values}
        try:
            with tolerances.silence():
                exec(line, scope)
        except (ValueError, IndexError, TypeError):
            continue
        result = np.asarray(scope[v])
        if 0 < result.size <= _MAX_ELEMENTS and np.all(abs(result) <= _MAX_MAGNITUDE):
            values[v] = result
            lines.append(line)
            for operand in (a, b) if "{b}" in template else (a,):
                unused.pop(operand, None)
            unused[v] = None
    return Program(inputs, lines, list(unused) or ["x0"])
