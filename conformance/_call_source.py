"""Writing an example as one line of Python, which makes the call that a property checks."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._support.suggest import did_you_mean

from ._cases import Case
from ._dtypes import is_inexact
from ._gradient_properties import cotangent
from ._literals import MAX_SHOWN
from ._properties import Property
from ._records import RECORDS, Example, Record
from ._samples import Lanes
from ._scipy import is_scipy, names_under
from ._scipy_trial import scipy_function
from ._trial import Trial
from ._written import Writer, Written

_IMPORT = "from unified.conformance import function_of; "
_NAMESPACES = ("linalg", "fft", "special", "nn", "random")
# Everyday ops whose records pass their arguments in another form than a user does.
_SPELLINGS: dict[str, Callable[..., Any]] = {
    "concat": lambda xp, *parts, **options: xp.concat(list(parts), **options),
    "stack": lambda xp, *parts, **options: xp.stack(list(parts), **options),
    "einsum": lambda xp, *operands, subscripts: xp.einsum(subscripts, *operands),
    "slice": lambda xp, x, *, key: x[key],
    "gather": lambda xp, x, *indices, skip=0: x[(slice(None),) * skip + indices],
}


def function_of(op: str) -> Callable[..., Any]:
    """Return the function through which the suite calls an op, and which gives one tensor.

    A failure's example uses it for an op that has several results, or no public name.
    """
    if is_scipy(op) and op in names_under(op):
        return scipy_function(op)
    if op not in RECORDS:
        raise un.NotFoundError(
            f"function_of: the suite has no op called {op!r}.{did_you_mean(str(op), RECORDS)}"
        )
    return RECORDS[op].function


def call_source(
    trial: Trial, tested: Property, example: Example, *, is_compiled: bool, short: bool = False
) -> str:
    """Return source over `np` and `un`. With `short`, a large array is only described."""
    source = _CallWriter(trial, tested, example, short).source(is_compiled)
    return _IMPORT * ("function_of(" in source) + source


class _CallWriter:
    def __init__(self, trial: Trial, tested: Property, example: Example, short: bool) -> None:
        self._trial, self._tested, self._un = trial, tested, Writer(short=short)
        self._example = example
        self._case = example if isinstance(example, Case) else Case(example)
        self._arrays = trial.problem(example).arrays
        self._names = [f"x{index}" for index in range(len(self._arrays))]

    def source(self, is_compiled: bool) -> str:
        example, case, arrays = self._example, self._case, list(self._arrays)
        transforms = ["un.function"] * is_compiled
        if isinstance(example, Lanes) and arrays:
            arrays = [np.stack(pair) for pair in zip(arrays, example.second, strict=True)]
            transforms.append("un.vmap")
        shares_inputs = isinstance(example, Case) and case.shares_inputs
        if not (transforms or shares_inputs):
            return self._checked(self._arguments(arrays))

        body = self._checked(list(map(Written, self._names, self._arrays)))
        function = _function(self._names, body)
        for transform in transforms:
            function = f"{transform}({function})"
        function = function if transforms else f"({function})"
        if not (case.is_passed_in and shares_inputs):
            return str(self._un.call(function, *self._arguments(arrays)))
        # Views of one tensor, which must have a name before the function is called.
        names = [f"base{index}" for index in range(len(case.inputs))]
        views = case.operands(self._un, list(map(Written, names, case.inputs)))
        outer = _function(names, str(self._un.call(function, *views)))
        return str(self._un.call(f"({outer})", *map(self._tensor, case.inputs)))

    def _tensor(self, x: Array) -> Written:
        return Written(str(self._un.asarray(x)), x)

    def _arguments(self, arrays: Sequence[Array]) -> list[Written]:
        if self._case.is_passed_in:
            return self._case.operands(self._un, list(map(self._tensor, self._case.inputs)))
        return list(map(self._tensor, arrays))

    def _result(self, inputs: Sequence[Written]) -> str:
        case, call = self._case, partial(_spelling(self._trial.record), self._un)
        if case is not self._example or case.is_passed_in:
            return str(case.call(call, inputs))
        operands = case.operands(self._un, inputs[: len(case.inputs)])
        if case.consumer is None:
            return str(case.call(call, operands))
        like, others = self._trial.expected(case), inputs[len(case.inputs) :]
        if not case.keeps_all:
            result = Written(str(case.call(call, operands)), like)
            return str(case.consumer.make(self._un, result, *others))
        kept = [Written(f"a{index}", x) for index, x in enumerate(case.arrays)]
        steps = [f"{name} := {operand}" for name, operand in zip(kept, operands, strict=True)]
        steps.append(f"y := {case.call(call, kept)}")
        return f"({', '.join(steps)}, {case.consumer.make(self._un, Written('y', like), *others)})"

    def _checked(self, inputs: Sequence[Written]) -> str:
        """Return what the property looks at: the result, or a derivative of it."""
        if not self._tested.order:
            return self._result(inputs)
        every = list(zip(self._names, self._arrays, inputs, strict=True))
        body = self._result(
            [Written(name, x) if is_inexact(x) else given for name, x, given in every]
        )
        names = [name for name, x, _ in every if is_inexact(x)]
        sources = ", ".join(str(given) for _, x, given in every if is_inexact(x))
        along = [self._weights(np.ones_like(x)) for x in self._arrays if is_inexact(x)]
        if self._tested.is_forward:
            return f"un.jvp({_function(names, body)}, [{sources}], {along})[1]"
        w = self._weights(self._tested.weights(cotangent(self._trial, self._example)))
        if self._tested.order == 1:
            return f"un.vjp({_function(names, body)}, {sources})[1]({w})"
        first = f"list(un.vjp({_function(names, body)}, {', '.join(names)})[1]({w}))"
        return f"un.vjp({_function(names, first)}, {sources})[1]({along})"

    def _weights(self, w: Array) -> Written:
        """A long cotangent would fill pages, and a few of its values serve as well."""
        return self._tensor(w if w.size <= MAX_SHOWN else np.resize(w.flat[:7], w.shape))


def _function(names: Iterable[str], body: str) -> str:
    return f"lambda {', '.join(names)}".rstrip() + f": {body}"


def _spelling(record: Record) -> Callable[..., Written]:
    """Return what writes a call of the op. It takes a `Writer`, and then the op's arguments."""
    if record.name in _SPELLINGS:
        return _SPELLINGS[record.name]
    modules = {"un": un} | {f"un.{name}": getattr(un, name) for name in _NAMESPACES}
    public = (
        f"{prefix}.{name}"
        for name in (record.name.rpartition(".")[2], getattr(record.function, "__name__", ""))
        for prefix, module in modules.items()
        if getattr(module, name, None) is record.function
    )
    function = next(public, f"function_of({record.name!r})")
    return lambda writer, /, *args, **kwargs: writer.call(function, *args, **kwargs)
