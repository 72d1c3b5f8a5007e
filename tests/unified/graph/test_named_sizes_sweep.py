"""Every op and every dispatched NumPy function, with each axis named in turn, against eager."""

import re
from functools import partial
from pathlib import Path

import pytest

import unified as un
from tests.unified.graph.named_cases import Case, namings
from tests.unified.numpy_calls.cases import TRACEABLE
from tests.unified.numpy_calls.support import prepared
from unified.conformance._records import RECORDS
from unified.conformance._samples import planned, planned_smooth

MANUAL = Path(__file__).parents[3] / "docs" / "sizes.md"

# For each op that refuses a call which is valid for some sizes, how its errors open.
REFUSING_OPS = {
    "qr": {"the gradient of qr"},
    "squeeze": {"squeeze"},
    "svd": {"the gradient of svd", "the gradient of qr"},  # which completes its full matrices
    "unstack": {"unstack"},
}
REFUSING_NUMPY_FUNCTIONS = {
    "accumulate", "apply_along_axis", "corrcoef", "cov", "delete", "fill_diagonal", "insert",
    "polyadd", "polyder", "polyint", "polysub", "polyval", "reduce", "sliding_window_view",
    "vander",
}  # fmt: skip
# Refused before they reach us, as any loop over a named axis is.
ITERATED_BY_NUMPY = {"np.concatenate(t)", "np.piecewise(v, v > 0, [np.exp])"}


def _examples(record):
    """Yield one small example for each kind of call."""
    dtype = un.float64 if un.float64 in record.dtypes else record.dtypes[-1]
    is_smooth = record.smooth is not None and dtype.kind in "fc"
    seen = set()
    for example in planned_smooth(record, dtype) if is_smooth else planned(record, [dtype]):
        shapes = [x.shape for x in example.arrays]
        kind = example.signature if not record.is_elementwise else None
        if any(shapes) and all(0 < n < 7 for shape in shapes for n in shape) and kind not in seen:
            seen.add(kind)
            yield example


def _cases_of_record(record):
    def factors(x, part=0, **options):  # the record's own blend of them needs a number
        return getattr(un.linalg, record.name)(x, **options)

    function = factors if record.name in ("eig", "eigh", "svd") else record.function
    for example in _examples(record):
        call = partial(lambda example, *arrays: example.call(function, arrays), example)
        for named in namings(example.arrays):
            yield Case(call, example.arrays, named, has_gradient=record.smooth is not None)


def _cases_of_expression(expression):
    fn, arrays = prepared(expression)
    for named in namings(arrays.values()):
        yield Case(lambda *xs: fn(dict(zip(arrays, xs, strict=True))), [*arrays.values()], named)


def _refusals(cases):
    """Check each case, and return how the errors open with which some are refused."""
    errors = [error for case in cases if (error := case.refusal()) is not None]
    assert all(isinstance(error, un.TraceError | un.ShapeError) for error in errors), errors
    return {str(error).partition(":")[0] for error in errors}


@pytest.mark.parametrize("name", [name for name, record in RECORDS.items() if record.can_trace])
def test_an_op_serves_every_size_or_refuses(name):
    assert _refusals(_cases_of_record(RECORDS[name])) == REFUSING_OPS.get(name, set())


def test_a_numpy_function_serves_every_size_or_refuses():
    refusals = set()
    for expression in TRACEABLE:
        if expression not in ITERATED_BY_NUMPY:
            refusals |= _refusals(_cases_of_expression(expression))
    ours = {opening for openings in REFUSING_OPS.values() for opening in openings}
    assert {name.rpartition(".")[2] for name in refusals - ours} == REFUSING_NUMPY_FUNCTIONS


def test_the_manual_lists_what_refuses():
    table = MANUAL.read_text("utf-8").partition("## Functions that refuse")[2]
    first_column = " ".join(re.findall(r"^\|(.*?)\|", table, re.M))
    assert set(re.findall(r"(\w+)`", first_column)) == {*REFUSING_OPS, *REFUSING_NUMPY_FUNCTIONS}
