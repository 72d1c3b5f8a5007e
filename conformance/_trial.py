"""One op on one backend: the means to run its examples, which all properties share."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase
from hypothesis.strategies import SearchStrategy

import unified as un
from unified._interface.dtypes import Array, DType

from . import _samples as samples
from . import _tolerances as tolerances
from ._cases import Case
from ._dtypes import ALL, without_bfloat16
from ._exact import or_more_exact
from ._known_differences import dtypes_of_call
from ._problem import Problem, call_between_zeros
from ._records import Example, Record

WRONG_VALUE = "a wrong value"
WRONG_ERROR = "a missing or wrong error"
WRONG_TYPE = "a wrong shape or dtype"


class Violation(Exception):
    """A property does not hold for one example."""

    def __init__(
        self, message: str, op: str | None = None, cause: str = WRONG_VALUE, manner: str = ""
    ) -> None:
        super().__init__(message)
        self.op = op  # the op at fault, if the property can tell
        self.cause = cause  # failures of one op with one cause are reported together
        self.manner = manner  # within a cause, each manner gets an example


def require_close(
    what: str, actual: Array, expected: Array, tolerance: Any, **options: Any
) -> None:
    """Raise a `Violation` that describes the worst element, unless the arrays agree."""
    if detail := tolerances.difference(actual, expected, tolerance, **options):
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            raise Violation(f"{what}: {detail}", cause=WRONG_TYPE)
        raise Violation(f"{what}: {detail}", manner=_manner(actual, expected, tolerance))


def _manner(actual: Array, expected: Array, tolerance: Any) -> str:
    if not tolerances.difference(actual, expected, tolerance):
        return "the sign of a zero"
    with tolerances.silence():
        is_same = np.array_equal(np.isfinite(actual), np.isfinite(expected))
    return "a number" if is_same else "an infinity or a NaN"


def search(
    strategy: SearchStrategy[Any], visit: Callable[[Any], Any], count: int, seed: int
) -> None:
    """Call `visit` on `count` values. If it raises, shrink the value and raise for the least."""
    if not count:
        return
    settings = hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )

    @hypothesis.seed(seed)
    @settings
    @hypothesis.given(strategy)
    def run(value: Any) -> None:
        visit(value)

    run()


def drawn(strategy: SearchStrategy[Any], count: int, seed: int) -> list[Any]:
    """Return the values that `search` would visit."""
    values: list[Any] = []
    search(strategy, values.append, count, seed)
    return values


class Trial:
    """A record, a backend, and the examples that the backend has the dtypes for."""

    can_shrink = True  # whether a failing example may be made smaller

    def __init__(self, record: Record, backend: un.Context, count: int, seed: int) -> None:
        self.record, self.backend, self.count, self.seed = record, backend, count, seed
        self.dtypes = [dtype for dtype in record.dtypes if dtype in backend.dtypes]
        floats = [dtype for dtype in self.dtypes if dtype in (un.float32, un.float64)]
        self.gradient_dtype: DType | None = floats[-1] if floats else None
        self._ahead: dict[tuple[Example, ...], Future[list[dict[str, Array]]]] = {}

    def on(self, backend: un.Context) -> "Trial":
        """Return the trial of the same op on another backend."""
        return Trial(self.record, backend, self.count, self.seed)

    def dtypes_of(self, example: Example) -> frozenset[str]:
        """Return the names of the dtypes that a report lists an example under."""
        try:
            result = self.expected(example)
        except Exception:  # the call is invalid on purpose
            result = None
        return dtypes_of_call(example.arrays, (*example.args, *example.kwargs.values()), result)

    @cached_property
    def planned(self) -> list[Example]:
        """The valid calls that every run includes."""
        return self.supported(
            list(samples.planned(self.record, self.dtypes)) if self.dtypes else []
        )

    def random(self, *, is_smooth: bool) -> tuple[SearchStrategy[Example], int]:
        """Return the strategy for more calls, and how many to draw. Gradients cost more each."""
        if is_smooth:
            assert self.gradient_dtype is not None
            return samples.strategy(
                self.record, [self.gradient_dtype], is_smooth=True
            ), self.count // 4
        return samples.strategy(self.record, self.dtypes[::-1]), self.count * bool(self.dtypes)

    def supported(self, examples: Sequence[Example]) -> list[Example]:
        """Return the examples whose inputs and result the backend can hold."""
        if self.backend.dtypes.issuperset(ALL):
            return list(examples)
        return [
            example
            for example in examples
            if all(
                x.dtype in self.backend.dtypes for x in (*example.arrays, self.expected(example))
            )
        ]

    def expected(self, example: Example, arrays: Sequence[Array] | None = None) -> Array:
        """Return the reference's result for an example, or for the same call on other arrays."""
        with tolerances.silence():
            arrays = example.arrays if arrays is None else arrays
            reference = partial(example.call, self.record.reference)
            if self.record.knows_bfloat16 or all(x.dtype != un.bfloat16 for x in arrays):
                return np.asarray(reference(arrays))
            return without_bfloat16(reference, arrays)

    def tolerance(self, example: Example, expected: Array) -> Array:
        """Return how far a result may be from the reference's."""
        tolerance = tolerances.for_op(
            self.record.rounding, expected, example.arrays, lambda xs: self.expected(example, xs)
        )
        return self.record.magnified(tolerance, example.arrays)

    def require_result(
        self,
        what: str,
        example: Example,
        actual: Array,
        expected: Array,
        tolerance: Any,
        **options: Any,
    ) -> None:
        """Like `require_close` for the op's result, but one that is more exact passes too."""
        if tolerances.difference(actual, expected, tolerance, **options):
            reference = partial(self.expected, example)
            expected = or_more_exact(
                expected, actual, self.record.rounding, example.arrays, reference
            )
            require_close(what, actual, expected, tolerance, **options)

    def problem(self, example: Example) -> Problem:
        """Return an example as a function of its arrays, with the one output "result"."""
        if isinstance(example, Case):
            problem = example.problem(self.record.function)
        else:
            arrays = tuple(example.arrays)
            names = tuple(f"input {index}" for index in range(len(arrays)))
            problem = Problem(
                lambda *xs: {"result": example.call(self.record.function, xs)}, arrays, names
            )
        self._name_after_op(problem.fn)
        return problem

    def _name_after_op(self, fn: Callable[..., Any]) -> None:
        """An error in a compiled function opens with the function's name."""
        fn.__name__ = fn.__qualname__ = self.record.name

    def compile_ahead(self, batches: Sequence[Sequence[Example]]) -> None:
        """Start on the `compiled_values` of each batch of examples, in another thread."""
        worker = ThreadPoolExecutor(1)
        for examples in batches:
            problems = list(map(self.problem, examples))
            self._ahead[tuple(examples)] = worker.submit(self.run_compiled, examples, problems)
        worker.shutdown(wait=False)

    def compiled_values(self, examples: Sequence[Example]) -> list[dict[str, Array]]:
        """Return the result of each example, compiled."""
        if ahead := self._ahead.pop(tuple(examples), None):
            return ahead.result()
        return self.run_compiled(examples, list(map(self.problem, examples)))

    def run_compiled(
        self, examples: Sequence[Example], problems: Sequence[Problem]
    ) -> list[dict[str, Array]]:
        """Run the problem of each example, compiled.

        One function with a part for each signature compiles far sooner than many functions. It is
        called as often as the commonest signature has examples.
        """
        groups: dict[str, list[int]] = {}
        found = {}
        for index, example in enumerate(examples):
            # One tensor twice is another signature, for which all parts would be compiled again.
            if isinstance(example, Case) and example.passes_one_twice:
                found[index] = problems[index].run(self.backend, compiled=True)
            else:
                groups.setdefault(example.signature, []).append(index)

        def together(inputs: list[list[un.Tensor]]) -> list[Any]:
            parts = [problems[group[0]].fn for group in groups.values()]
            return [part(*xs) for part, xs in zip(parts, inputs, strict=True)]

        self._name_after_op(together)
        compiled = un.function(together)
        with un.backend(self.backend):
            for turn in range(max(map(len, groups.values()), default=0)):
                chosen = [group[turn % len(group)] for group in groups.values()]
                results = call_between_zeros(compiled, [problems[i].tensors() for i in chosen])
                for index, result in zip(chosen, results, strict=True):
                    found[index] = {name: x.numpy() for name, x in result.items()}
        return [found[index] for index in range(len(examples))]
