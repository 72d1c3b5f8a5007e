"""The suite as pytest tests."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import unified as un

from ._report import Report
from ._suite import DEFAULT_EXAMPLES, SuiteRun, properties_of, selected_ops, selected_properties


class BackendSuite:
    """Subclass it as `TestSomething` and set `backend`: pytest collects a test per op and property.

    `known_differences` maps "op", "op:property" or "op:property:dtype" to a reason; "*" stands for
    any. Such a failure is reported as expected, as are those that the backend's context lists under
    the same name. With `quick`, each property gets only an eighth of the fixed plan, which `seed`
    picks.
    """

    __module__ = "unified.conformance"

    backend: ClassVar[str | un.Context]
    known_differences: ClassVar[Mapping[str, str]] = {}
    ops: ClassVar[Sequence[str] | None] = None
    properties: ClassVar[Sequence[str] | None] = None
    examples: ClassVar[int] = DEFAULT_EXAMPLES
    seed: ClassVar[int] = 0
    quick: ClassVar[bool] = False

    _run: ClassVar[SuiteRun]

    def pytest_generate_tests(self, metafunc: Any) -> None:
        if metafunc.function.__name__ == "test_conformance":
            names = selected_properties(self.properties)
            ops = selected_ops(self.ops, names)
            cases = [(op, name) for op in ops for name in properties_of(op, names)]
            metafunc.parametrize(("op", "property"), cases)

    def test_conformance(self, op: str, property: str) -> None:
        import pytest

        suite = type(self)
        if not hasattr(suite, "backend"):
            pytest.fail(
                f"{suite.__name__} must set `backend` to a name or a Context.", pytrace=False
            )
        if "_run" not in vars(suite):
            suite._run = SuiteRun(
                suite.backend, suite.examples, suite.seed, suite.known_differences, suite.quick
            )
        results = suite._run.outcomes(op, property)
        if failures := Report(results).failures:
            pytest.fail("\n".join(map(str, failures)), pytrace=False)
        result = results[0]
        if result.status == "known":
            pytest.xfail(result.message.partition("\n")[0])
        if result.status == "skipped":
            pytest.skip(result.message)
