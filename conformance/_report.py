"""What the conformance tools return, and raise."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Status = Literal["passed", "failed", "known", "skipped"]


class Mismatch(AssertionError):
    """Two results that should agree do not.

    `backend` is where it showed, `op` the first op at fault, and `source` the user's line that ran
    that op, as "file:line". The last two are None where no single op is at fault.
    """

    __module__ = "unified.conformance"
    example: str | None = None  # from `check_function`: a script that fails in the same way

    def __init__(
        self, message: str, backend: str | None = None, op: str | None = None, source: Any = None
    ) -> None:
        super().__init__(message)
        self.backend = backend
        self.op = op
        self.source = None if source is None else str(source)


@dataclass(frozen=True)
class Result:
    """The outcome of one check on one backend.

    `subject` is what was checked, and `op` the op at fault if it failed: that may be one that the
    subject is made of. "known" is a failure that the backend lists, with the reason in `message`.
    A check that fails in several ways has a result for each `cause`, with its `dtypes`.
    """

    backend: str
    subject: str
    property: str
    status: Status
    op: str | None = None
    message: str = ""
    example: str | None = None
    seconds: float = 0.0
    cause: str = ""
    dtypes: tuple[str, ...] = ()

    def __str__(self) -> str:
        blame = f" (at fault: {self.op})" if self.op not in (None, self.subject) else ""
        where = f" in {', '.join(self.dtypes)}" if self.dtypes else ""
        lines = [f"{self.status}: {self.subject}, {self.property}{where}, on {self.backend}{blame}"]
        details = f"{self.message}\n{self.example or ''}".strip()
        return "\n    ".join([*lines, *details.splitlines()])


@dataclass
class Report:
    """The results of a run. It is true if nothing failed."""

    results: list[Result] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether nothing failed."""
        return not self.failures

    @property
    def failures(self) -> list[Result]:
        """The checks that failed, each with its `op` and `example`."""
        return [result for result in self.results if result.status == "failed"]

    @property
    def known_differences(self) -> list[Result]:
        """The checks that failed in a way that their backend lists. They are not passes."""
        return [result for result in self.results if result.status == "known"]

    @property
    def counts(self) -> dict[str, int]:
        """The number of results with each status."""
        counted = Counter(result.status for result in self.results)
        return {status: counted[status] for status in ("passed", "failed", "known", "skipped")}

    def summary(self) -> str:
        """Return the counts in one line."""
        names = {"known": "known to differ"}
        counts = [f"{n} {names.get(status, status)}" for status, n in self.counts.items() if n]
        backends = ", ".join(dict.fromkeys(result.backend for result in self.results))
        return f"Checks on {backends}: {', '.join(counts)}." if counts else "No checks ran."

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain data, ready for JSON."""
        results = [asdict(result) | {"dtypes": list(result.dtypes)} for result in self.results]
        return {"passed": self.passed, "counts": self.counts, "results": results}

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [self.summary()]
        for first, *others in by_cause(self.failures):
            lines += [str(first), *[f"    {line}" for line in also_failing(others)]]
        return "\n".join(lines)


def by_cause(failures: Iterable[Result]) -> list[list[Result]]:
    """Group the failures that have one backend, op at fault and cause. The op's own come first."""
    groups: dict[tuple[str, str | None, str], list[Result]] = {}
    for failure in failures:
        groups.setdefault((failure.backend, failure.op, failure.cause), []).append(failure)
    return [sorted(group, key=lambda x: x.subject != x.op) for group in groups.values()]


def also_failing(others: Iterable[Result]) -> list[str]:
    """Return a line for each op with further failures of a cause, which names the properties."""
    names: dict[str, list[str]] = {}
    for result in others:
        names.setdefault(result.subject, []).append(result.property)
    return [f"also fails {subject}: {', '.join(found)}" for subject, found in names.items()]
