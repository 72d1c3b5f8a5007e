"""Each op's conformance record in ONNX Runtime, and the manual's list of what is refused."""

import re
from pathlib import Path

import mpmath
import numpy as np
import pytest

import unified as un
from tests.unified.onnx.runtime import exported
from unified.conformance import _samples as samples
from unified.conformance._records import RECORDS
from unified.conformance._trial import Trial, require_close

MANUAL = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text("utf-8")
ROWS = re.findall(r"^\| (?:Factorisations|What needs singular values) \|(.*)", MANUAL, re.M)
REFUSED = set(re.findall(r"`(\w+)`", "".join(ROWS)))
TRACEABLE = sorted(name for name, record in RECORDS.items() if record.can_trace)

# The ops that ONNX Runtime lacks for a dtype, or for which it has another meaning.
EMULATED = {
    "float64": """expm1 log1p log2 log10 sin cos tan asin acos atan atan2 sinh cosh asinh acosh
        atanh hypot nextafter erf erfc erfinv log_ndtr log_ndtr_slope gammaln digamma polygamma
        fft irfft conv solve cholesky det astype""",
    "int8": "floor_divide remainder pow bitwise_left_shift bitwise_right_shift",
    "int64": "floor_divide remainder pow bitwise_right_shift sum prod cumulative_prod",
    "uint64": "negative floor_divide bitwise_right_shift where max argmin argsort matmul",
    "bool": "add maximum less where max argmax argsort matmul",
    "float16": "add nextafter sum argsort",
    "complex128": "multiply divide exp equal where matmul sum ifft",
}


def examples_of(record, dtype):
    """Return the planned examples, less the large ones, and those that Python cannot pass."""
    dtypes = [dtype if dtype in record.dtypes else record.dtypes[-1]]
    return [
        # The manual says that the sign of NaN is not read.
        example.with_arrays(np.where(x != x, abs(x), x).astype(x.dtype) for x in example.arrays)
        for example in [*samples.planned(record, dtypes), *samples.planned_again(record, dtypes)]
        if all(x.size < 1000 and x.dtype != un.bfloat16 for x in example.arrays)
    ]


def passable(x):
    return x.astype(un.float32) if x.dtype == un.bfloat16 else x


def expected_for(trial, example):
    if trial.record.name == "erfc" and example.arrays[0].dtype == un.float64:
        # SciPy's is 50 epsilons from the truth in the tail.
        (x,) = example.arrays
        exact = np.vectorize(lambda x: float(mpmath.erfc(x)), [float])(
            np.nan_to_num(x.clip(-30, 30))
        )
        return np.where(np.isnan(x), x, exact)
    return trial.expected(example)


def check(name, dtype):
    """One model has a part for each signature, and runs until each example has had a turn."""
    record, groups = RECORDS[name], {}
    trial = Trial(record, un.get_backend("numpy"), 0, 0)
    for example in examples_of(record, np.dtype(dtype)):
        groups.setdefault(example.signature, []).append(example)
    groups = dict(list(groups.items())[:: 4 if name.startswith("random") else 1])  # each is long
    firsts = [group[0] for group in groups.values()]
    model = exported(
        lambda parts: [
            passable(x.call(record.function, xs)) for x, xs in zip(firsts, parts, strict=True)
        ],
        [example.arrays for example in firsts],
    )
    for turn in range(max(map(len, groups.values()))):
        chosen = [group[turn % len(group)] for group in groups.values()]
        outputs = model(*[x for example in chosen for x in example.arrays])
        for example, actual, group in zip(chosen, outputs, groups.values(), strict=True):
            if turn < len(group):
                expected, signs = expected_for(trial, example), record.settles_zero_signs(example)
                tolerance = trial.tolerance(example, expected)
                require_close(
                    example.signature, actual, passable(expected), tolerance, signed_zeros=signs
                )


@pytest.mark.parametrize("name", sorted(set(TRACEABLE) - REFUSED))
def test_an_op_in_float32(name):
    check(name, "float32")


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_what_the_manual_lists_is_refused(name):
    with pytest.raises(un.UnsupportedOpError, match="cannot export"):
        check(name, "float32")


@pytest.mark.parametrize(
    ("dtype", "name"), [(dtype, name) for dtype in EMULATED for name in EMULATED[dtype].split()]
)
def test_an_op_in_another_dtype(dtype, name):
    assert np.dtype(dtype) in RECORDS[name].dtypes
    check(name, dtype)
