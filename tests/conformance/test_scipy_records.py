"""The functions of `unified.scipy` against SciPy, by their records.

Each is checked eagerly on `numpy`, and a share of them compiled. This checks everything everywhere:

    unified conformance --op scipy
"""

from importlib import import_module
from zlib import crc32

import numpy as np
import pytest
import scipy.special

import unified as un
import unified.scipy
from unified.conformance import function_of, run_suite
from unified.conformance._scipy import names_under
from unified.conformance._scipy.record import SCIPY_RECORDS, SciPyRecord
from unified.conformance._suite import selected_ops

NAMES = names_under("scipy")
EAGER = ["value", "gradient", "second_gradient", "vmap", "jvp"]
COMPILING = ["graph", "jax"]
TURNS = 8  # one in so many records is compiled on each backend


def _has_turn(name, backend):
    """The turn moves on with each release, and a commit always runs the same tests."""
    turn = crc32(un.__version__.encode()) + COMPILING.index(backend)
    return (crc32(name.encode()) + turn) % TURNS == 0


@pytest.mark.parametrize("name", NAMES)
def test_eagerly(name):
    report = run_suite("numpy", ops=[name], properties=EAGER)
    assert report.passed, str(report)


@pytest.mark.parametrize(
    ("name", "backend"), [(x, on) for on in COMPILING for x in NAMES if _has_turn(x, on)]
)
def test_compiled(name, backend):
    report = run_suite(backend, ops=[name], properties=["compiled"])
    assert report.passed, str(report)


@pytest.mark.parametrize("path", [*unified.scipy.__all__, "sparse.linalg"])
def test_every_public_name_has_a_record(path):
    module = import_module(f"unified.scipy.{path}")
    public = {f"scipy.{path}.{name}": getattr(module, name) for name in module.__all__}
    recorded = {id(x) for name, x in public.items() if name in NAMES}
    missing = [name for name, x in public.items() if id(x) not in recorded and _needs_record(x)]
    assert missing == []
    assert [x for x in NAMES if x.rpartition(".")[0] == f"scipy.{path}" and x not in public] == []


def _needs_record(x):
    is_error = isinstance(x, type) and issubclass(x, BaseException)
    return not (is_error or isinstance(x, type(un)))


@pytest.fixture
def planted():
    """Check a stand-in for `erf`, with something added to it, and name the failing properties."""
    name = "scipy.special.planted"

    def failing(extra, backend="numpy", **options):
        def use(sp, x):
            return scipy.special.erf(x) if sp is scipy else un.special.erf(x) + extra(x)

        SciPyRecord(name, use, [([0.3, -1.2],)], **options)
        report = run_suite(backend, ops=[name])
        for failure in report.failures:
            exec(failure.example, {"np": np, "un": un})
        return {failure.property for failure in report.failures}

    yield failing
    del SCIPY_RECORDS[name]


def _zero(x):
    """Zero, with a slope of one."""
    return x - un.stop_gradient(x)


def test_a_right_function_passes(planted):
    assert planted(lambda x: 0) == set()


def test_a_wrong_value_is_caught(planted):
    assert planted(lambda x: 1e-10) == {"value", "vmap", "compiled"}


def test_a_missing_nan_is_caught(planted):
    failing = planted(lambda x: un.where(x > 9, np.nan, 0 * x), edges=[([10.0],)])
    assert failing == {"value", "compiled"}


def test_a_wrong_first_derivative_is_caught(planted):
    assert planted(lambda x: 1e-7 * _zero(x)) == {"gradient", "second_gradient", "jvp", "compiled"}


def test_a_wrong_second_derivative_is_caught(planted):
    assert planted(lambda x: 1e-4 * _zero(x) ** 2) == {"second_gradient"}


def test_a_solver_s_tolerance_excuses_small_errors_only(planted):
    assert planted(lambda x: 1e-8 + 1e-7 * _zero(x), tolerance=1e-6) == set()
    assert planted(lambda x: 0.1 * _zero(x) ** 2, tolerance=1e-6) == {"second_gradient"}


def test_a_prefix_chooses_the_records_under_it():
    assert selected_ops(["scipy"]) == NAMES
    assert not set(selected_ops()) & set(NAMES)
    for prefix in {name.rpartition(".")[0] for name in NAMES}:
        assert selected_ops([prefix]) == [x for x in NAMES if x.startswith(f"{prefix}.")]


def test_an_unknown_name_is_refused():
    with pytest.raises(un.NotFoundError, match=r"no function called 'scipy\.stat'"):
        run_suite("numpy", ops=["scipy.stat"])
    with pytest.raises(un.NotFoundError, match="no op called 'scipy'"):
        function_of("scipy")
