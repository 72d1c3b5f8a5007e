"""A call of an op in its surroundings: where its operands come from, and where its result goes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import unified as un
from unified._interface.dtypes import Array

from ._neighbours import Consumer, Feed, plain
from ._problem import Outputs, Problem
from ._records import Example

CONSUMED = "next value"  # the output that a consumer gives; the op's own is "result"


class Case(Example):
    """An example whose operands are computed by `feeds`, and whose result goes to `consumer`.

    With `is_passed_in`, the feeds run before the function, so its arguments are views. With
    `keeps_all`, the function also returns the values before and after the op.
    """

    def __init__(
        self,
        example: Example,
        feeds: Sequence[Feed] | None = None,
        consumer: Consumer | None = None,
        *,
        is_passed_in: bool = False,
        keeps_all: bool = False,
    ) -> None:
        self.feeds = list(map(plain, example.arrays) if feeds is None else feeds)
        fed = example.with_arrays(feed.value() for feed in self.feeds)
        super().__init__(*fed.args, **fed.kwargs)
        self.consumer, self.is_passed_in, self.keeps_all = consumer, is_passed_in, keeps_all
        self.inputs = list({id(x): x for feed in self.feeds for x in feed.inputs}.values())

    @property
    def signature(self) -> str:
        """What a compiler sees. That includes the feeds, unless they run before the function."""
        return super().signature if self.is_passed_in else str(id(self))

    @property
    def passes_one_twice(self) -> bool:
        """Whether two arguments of the function are the same tensor."""
        return self.is_passed_in and len(set(map(id, self.feeds))) < len(self.feeds)

    @property
    def shares_inputs(self) -> bool:
        """Whether one tensor goes into several operands."""
        return len(self.inputs) < sum(len(feed.inputs) for feed in self.feeds)

    @property
    def sources(self) -> list[Array]:
        """The arrays that make the case: the operands, or the inputs if operands share some."""
        return list(self.inputs if self.shares_inputs else self.arrays)

    def with_sources(self, arrays: Sequence[Array]) -> "Case":
        """Return a case with the same kinds of feeds for other `sources`, and no consumer."""
        if not self.shares_inputs:
            pairs = zip(self.feeds, arrays, strict=True)
            return Case(self, [(feed.again or plain)(x) for feed, x in pairs])
        given = dict(zip(map(id, self.inputs), arrays, strict=True))
        # By identity, so that one feed for two operands stays one.
        feeds = {
            id(feed): feed._replace(inputs=tuple(given[id(x)] for x in feed.inputs))
            for feed in self.feeds
        }
        return Case(self, [feeds[id(feed)] for feed in self.feeds])

    def with_surroundings(self, feeds: Sequence[Feed], consumer: Consumer | None) -> "Case":
        """Return the same call, made in the same way, between other ops."""
        return Case(self, feeds, consumer, is_passed_in=self.is_passed_in, keeps_all=self.keeps_all)

    def operands(self, xp: Any, inputs: Sequence[Any]) -> list[Any]:
        """Return what the feeds make of other `inputs`, arrays or tensors."""
        given = dict(zip(map(id, self.inputs), inputs, strict=True))
        return [feed.make(xp, *[given[id(x)] for x in feed.inputs]) for feed in self.feeds]

    def problem(self, function: Callable[..., Any]) -> Problem:
        """Return the case as a function of its inputs, and of those of its consumer."""
        if self.is_passed_in:
            return _PassedIn(
                lambda *xs: {"result": self.call(function, xs)}, *_named(self.arrays), self
            )
        count, after = len(self.inputs), self.consumer

        def run(*tensors: un.Tensor) -> Outputs:
            operands = self.operands(un, tensors[:count])
            result = self.call(function, operands)
            outputs = {} if after is None else {CONSUMED: after.make(un, result, *tensors[count:])}
            if after is None or self.keeps_all:
                outputs["result"] = result
            if self.keeps_all:
                outputs |= {f"operand {index}": x for index, x in enumerate(operands)}
            return outputs

        return Problem(run, *_named([*self.inputs, *(after.inputs if after else ())]))

    def __repr__(self) -> str:
        notes = [
            f"operand {index} is {feed.name}" for index, feed in enumerate(self.feeds) if feed.name
        ]
        if self.is_passed_in:
            notes.append("passed in as such")
        if self.consumer is not None:
            notes.append(f"the result goes into {self.consumer.op}")
        if self.keeps_all:
            notes.append("the values between are returned")
        return super().__repr__() + (f"  # {'; '.join(notes)}" if notes else "")


@dataclass(frozen=True)
class _PassedIn(Problem):
    case: Case

    def tensors(self) -> list[un.Tensor]:
        return self.case.operands(un, list(map(un.asarray, self.case.inputs)))


def _named(arrays: Sequence[Array]) -> tuple[tuple[Array, ...], tuple[str, ...]]:
    return tuple(arrays), tuple(f"input {index}" for index in range(len(arrays)))
